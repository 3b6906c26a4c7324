"""The flags that several commands share, and how a command calls the library and reports."""

import contextlib
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Argument, Option

from baselines.evaluation.cluster import dask_executor
from baselines.reports.result import Result, check_export_path, write_json
from uttt_env.files import check_output
from uttt_env.games.description import GAMES
from uttt_env.render.plain_text import printable

Command = Callable[..., None]
Found = TypeVar("Found", bound=Result)
_SPEC_PUNCTUATION = re.compile(r"""[:,=\s"']""")
_MOST_WORDS_IN_A_PATH = 20


def flag(kind: Any, meaning: str, *names: str, **details: Any) -> Any:
    return Annotated[kind, Option(*names, help=meaning, **details)]


GAME_NAMES = ", ".join(GAMES)
_OPENING_PLIES = ", ".join(f"{game.opening_plies} in {name}" for name, game in GAMES.items())
JUDGE_HELP = "The agent whose search values the moves. Each game has a default."
Spec = Annotated[str, Argument(help="An agent, such as mcts:1000. `uttt agents` lists them.")]
GameName = Annotated[str, Option(help=f"One of {GAME_NAMES}.")]
OptionalGame = Annotated[
    str | None, Option(help=f"The game, if the input does not name it: one of {GAME_NAMES}.")
]
Seed = Annotated[int, Option(help="The seed of all random choices.")]
Workers = Annotated[int | None, Option(help="Threads to use. By default, all cores.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
TrustLog = Annotated[
    bool,
    Option(
        "--trust-log", help="Resume even if it cannot be established that a player is the same."
    ),
]
GameFile = Annotated[
    Path, Argument(help="A match log, a move list, or a PGN, GGF, CSV or WTHOR file.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Export = Annotated[
    list[Path] | None,
    Option(
        metavar="FILE", help="Also write a report: .json, .csv, .html and so on. May be repeated."
    ),
]
Folder = Annotated[Path, Option(help="The folder to write to.")]

# The flag for each keyword of the library that means the same in most of its functions.
_FLAGS = {
    "game": GameName,
    "games": flag(int, "Games in a match: an even number."),
    "seed": Seed,
    "workers": Workers,
    "opening_plies": flag(int | None, f"Random moves to open a game. By default {_OPENING_PLIES}."),
    "openings": flag(Path | None, "A file of positions or games to start from."),
    "shuffle_openings": flag(bool, "Pick the --openings at random.", "--shuffle-openings"),
    "precision": flag(float, "Play until a rating is known to ± this many Elo."),
    "max_games": flag(int, "Stop a rating after this many games regardless."),
    "move_time": flag(
        str | None, "The limit for a move, such as 1s. A slower player forfeits.", metavar="TIME"
    ),
    "memory": flag(str | None, "Such as 1GB. A player that uses more forfeits.", metavar="SIZE"),
    "out": flag(Path | None, "A folder for the games' logs. The same command resumes."),
    "trust_log": TrustLog,
}


def flags_of(function: Callable[..., Result], **own_flags: Any) -> Callable[[Command], Command]:
    """Replace a command's `**flags` by those of `report`, and by one for each keyword of a
    library's function that is in `_FLAGS` or `own_flags`. Each has the function's default."""
    keywords = inspect.signature(function).parameters

    def with_flags(command: Command) -> Command:
        *declared, _ = inspect.signature(command).parameters.values()
        parameters = {each.name: each for each in declared}
        for name, annotation in (_FLAGS | own_flags).items():
            if name in keywords:
                parameters.setdefault(name, keywords[name].replace(annotation=annotation))
        for name, each in inspect.signature(report).parameters.items():
            if name in ("json", "export") or (name == "scheduler" and "executor" in keywords):
                parameters[name] = each
        command.__signature__ = inspect.Signature(list(parameters.values()))  # type: ignore[attr-defined]
        return command

    return with_flags


def report(
    function: Callable[..., Found],
    *arguments: Any,
    scheduler: Scheduler = None,
    json: Json = False,
    export: Export = None,
    outputs: Sequence[Path | None] = (),
    **options: Any,
) -> Found:
    """Check the paths to write, call the function, and print and save its result.

    outputs: other files that the command will write
    """
    in_use = [*arguments, *options.values()]
    for path in filter(None, outputs):
        in_use.append(check_output(path, _files_among(in_use)))
    paths = check_exports(export, in_use)
    with contextlib.ExitStack() as stack:
        # A policy's own printing must not spoil the JSON.
        stack.enter_context(contextlib.redirect_stdout(sys.stderr))
        if scheduler is not None:
            options |= stack.enter_context(placement(options["workers"], scheduler))
        result = function(*arguments, **options)
    try:
        if json:
            write_json(result._fields(), sys.stdout)
        else:
            print(printable(result))
    finally:  # The work is saved even if nothing can be printed.
        for path in paths:
            result.save(path)
    return result


@contextlib.contextmanager
def placement(workers: int | None, scheduler: str | None) -> Iterator[dict[str, Any]]:
    """The `workers` and `executor` arguments for these options."""
    if scheduler is None:
        yield {"workers": workers, "executor": None}
    else:
        with dask_executor(scheduler) as (executor, threads):
            yield {"workers": threads if workers is None else workers, "executor": executor}


def check_exports(exports: list[Path] | None, in_use: list[Any]) -> list[Path]:
    return [check_output(check_export_path(path), _files_among(in_use)) for path in exports or ()]


def _files_among(values: Iterable[object]) -> Iterator[Path | str]:
    """The paths among a command's arguments, and the files that its specs name."""
    for value in values:
        if isinstance(value, list):
            yield from _files_among(value)
        elif isinstance(value, str):
            yield from _paths_in(value)
        elif isinstance(value, Path):
            yield value


def _paths_in(spec: str) -> Iterator[str]:
    """Each stretch of a spec that could name a file: weights, a model, code or an engine's book."""
    starts = [0, *(mark.end() for mark in _SPEC_PUNCTUATION.finditer(spec))]
    ends = [*(mark.start() for mark in _SPEC_PUNCTUATION.finditer(spec)), len(spec)]
    for place, start in enumerate(starts):
        for end in ends[place : place + _MOST_WORDS_IN_A_PATH]:
            if os.path.isfile(os.path.expanduser(spec[start:end])):
                yield spec[start:end]
