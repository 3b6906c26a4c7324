"""The command that fills the cache of compiled code."""

import contextlib
import logging
import subprocess
import sys
from typing import Annotated

from typer import Option

from baselines.cli import options as o
from baselines.cli import warm_up
from baselines.progress import progress_bar
from baselines.reports.result import write_json
from uttt_env.games.description import GAMES, find_game
from uttt_env.kernels import cache
from uttt_env.render.plain_text import printable
from uttt_env.threads import core_count


def _compile_side_by_side(games: list[str]) -> None:
    """Numba compiles one kernel at a time, so each set of rules gets a process of its own.

    Whatever such a process fails to do is left for `_compile_games`, which says what went wrong.
    """
    one_of_each = {find_game(game).rules: game for game in games}.values()
    if len(one_of_each) == 1 or core_count() == 1:
        return
    command = [sys.executable, "-P", "-m", "baselines.cli", "compile", "--keep-stale", "--game"]
    quiet = subprocess.DEVNULL
    with contextlib.ExitStack() as stack, progress_bar("Compiling", len(one_of_each)) as update:
        processes = {}
        for game in one_of_each:
            process = subprocess.Popen([*command, game], stdout=quiet, stderr=quiet)
            processes[game] = stack.enter_context(process)
            stack.callback(process.terminate)
        for done, (game, process) in enumerate(processes.items()):
            update(done, game)
            process.wait()


def _compile_games(games: list[str]) -> None:
    parts = [(game, *part) for game in games for part in warm_up.parts_of(game)]
    with progress_bar("Compiling", len(parts)) as update:
        cache.compile_log.setLevel(logging.WARNING)  # The bar says it already.
        for done, (game, name, use) in enumerate(parts):
            update(done, f"{game}: {name}")
            use()
    if cache.unsaved_kernels:
        kernel, reason = next(iter(cache.unsaved_kernels.items()))
        raise OSError(f"The cache is not complete. {kernel} could not be stored: {reason}")


def compile_ahead(
    game: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Only this game. May be repeated. By default, all."),
    ] = None,
    keep_stale: Annotated[
        bool, Option("--keep-stale", help="Keep the files that other versions have cached.")
    ] = False,
    json: o.Json = False,
) -> None:
    """Compile the games and agents now, so that no later run waits.

    It also removes what other versions of this package, Python or Numba have cached.
    """
    games = [find_game(name).name for name in dict.fromkeys(game or GAMES)]
    cache.check_cache()
    before = cache.own_files()
    removed = [] if keep_stale else before.stale
    for path in removed:  # First, since they may be what fills the disk.
        path.unlink(missing_ok=True)
    _compile_side_by_side(games)
    _compile_games(games)
    files = cache.own_files().current
    directory, size = cache.cache_directory(), sum(path.stat().st_size for path in files)
    added = len(set(files) - set(before.current))
    if json:
        counts = {"files": len(files), "bytes": size, "added": added, "removed": len(removed)}
        write_json({"directory": str(directory), "games": games, **counts}, sys.stdout)
    else:
        print(printable(f"Ready: {', '.join(games)}. The cache is {directory}."))
        print(
            f"It holds {len(files):,} kernels in {size / 1e6:.1f} MB. "
            f"Added: {added:,}. Stale files removed: {len(removed):,}."
        )
