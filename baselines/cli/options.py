"""Options that several commands share."""

import contextlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from baselines.evaluation.cluster import dask_executor
from baselines.reports.result import Result, check_export_path, write_json
from uttt_env.files import check_output
from uttt_env.games.description import GAMES
from uttt_env.render.plain_text import printable

_SPEC_PUNCTUATION = re.compile(r"""[:,=\s"']""")
_MOST_WORDS_IN_A_PATH = 20
GAME_NAMES = ", ".join(GAMES)
OPENING_PLIES = ", ".join(f"{game.opening_plies} in {name}" for name, game in GAMES.items())
JUDGE_HELP = "The agent whose search values the moves. Each game has a default."
Spec = Annotated[str, Argument(help="An agent, such as mcts:1000. `uttt agents` lists them.")]
GameName = Annotated[str, Option(help=f"One of {GAME_NAMES}.")]
OptionalGame = Annotated[
    str | None, Option(help=f"The game, if the input does not name it: one of {GAME_NAMES}.")
]
Games = Annotated[int, Option(help="Games in a match: an even number.")]
Seed = Annotated[int, Option(help="The seed of all random choices.")]
Workers = Annotated[int | None, Option(help="Threads to use. By default, all cores.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
OpeningPlies = Annotated[
    int | None,
    Option(help=f"Random moves that open each game. By default {OPENING_PLIES}."),
]
Openings = Annotated[Path | None, Option(help="A file of positions or games to start from.")]
ShuffleOpenings = Annotated[
    bool,
    Option("--shuffle-openings", help="Pick the --openings at random, not in order."),
]
GameFile = Annotated[
    Path, Argument(help="A match log, a move list, or a PGN, GGF, CSV or WTHOR file.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Export = Annotated[
    list[Path] | None,
    Option(help="Also write a report, such as .json, .csv, .html or .md. May be repeated."),
]
Folder = Annotated[Path, Option(help="The folder to write to.")]


@contextlib.contextmanager
def placement(workers: int | None, scheduler: str | None) -> Iterator[dict[str, Any]]:
    """The `workers` and `executor` arguments for these options."""
    if scheduler is None:
        yield {"workers": workers, "executor": None}
    else:
        with dask_executor(scheduler) as (executor, threads):
            yield {"workers": threads if workers is None else workers, "executor": executor}


def paths_in(spec: str) -> Iterator[str]:
    """Each stretch of a spec that could name a file: weights, a model, code or an engine's book."""
    starts = [0, *(mark.end() for mark in _SPEC_PUNCTUATION.finditer(spec))]
    ends = [*(mark.start() for mark in _SPEC_PUNCTUATION.finditer(spec)), len(spec)]
    for place, start in enumerate(starts):
        for end in ends[place : place + _MOST_WORDS_IN_A_PATH]:
            if os.path.isfile(os.path.expanduser(spec[start:end])):
                yield spec[start:end]


@contextlib.contextmanager
def reporting(
    as_json: bool, exports: list[Path] | None, *in_use: Path | str | None
) -> Iterator[list[Result]]:
    """Check the export paths first; then print and save what the block appends.

    in_use: the command's other paths, and its agents' specs as text
    """
    inputs: list[Path | str | None] = []
    for used in in_use if exports else ():
        inputs += paths_in(used) if isinstance(used, str) else [used]
    paths = [check_output(check_export_path(path), inputs) for path in exports or ()]
    results: list[Result] = []
    with contextlib.redirect_stdout(sys.stderr):  # A policy's own printing must not spoil the JSON.
        yield results
    for result in results:
        try:
            if as_json:
                write_json(result._fields(), sys.stdout)
            else:
                print(printable(result))
        finally:  # The work is saved even if nothing can be printed.
            for path in paths:
                result.save(path)
