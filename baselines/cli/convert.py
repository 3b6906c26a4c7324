"""The command that converts files of games."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import uttt_env
from baselines.cli import options as o
from uttt_env.errors import InputError
from uttt_env.files import check_output
from uttt_env.games.formats.numberings import NUMBERINGS
from uttt_env.render.plain_text import printable

_GAME_SUFFIXES = (".pgn", ".ggf", ".csv", ".tsv", ".txt")
_POSITIONS_SUFFIX = ".obf"


def convert(
    source: o.GameFile,
    target: Annotated[
        Path,
        Argument(
            help=f"Its ending is the format: {', '.join(_GAME_SUFFIXES)}, or .obf for positions."
        ),
    ],
    game: o.OptionalGame = None,
    skip_bad: Annotated[
        bool, Option("--skip-bad", help="Leave out the games that cannot be read, and list them.")
    ] = False,
    numbering: Annotated[
        str | None,
        Option(help=f"What moves written as numbers are: {', '.join(map(repr, NUMBERINGS))}."),
    ] = None,
    encoding: Annotated[
        str | None, Option(help="The source's encoding, such as cp1251. By default it is detected.")
    ] = None,
) -> None:
    """Write a file's games in another format, in UTF-8."""
    if (suffix := target.suffix.lower()) not in (*_GAME_SUFFIXES, _POSITIONS_SUFFIX):
        raise InputError(
            f"{target} must end in {', '.join(_GAME_SUFFIXES)} or {_POSITIONS_SUFFIX}."
        )
    check_output(target, [source])
    reader = uttt_env.read_games(
        source, game, skip_bad=skip_bad, numbering=numbering, encoding=encoding
    )
    records = list(reader)
    for problem in reader.problems:
        print(f"Skipped {problem}", file=sys.stderr)
    if not records:
        raise InputError(f"{source} holds no game that can be read.")
    if suffix == _POSITIONS_SUFFIX:
        uttt_env.write_positions(target, [record.position() for record in records])
    else:
        uttt_env.write_games(target, records)
    kind = "position" if suffix == _POSITIONS_SUFFIX else "game"
    count = f"{len(records):,} {kind}{'' if len(records) == 1 else 's'}"
    skipped = f", and skipped {reader.skipped:,}" if reader.skipped else ""
    print(printable(f"Wrote {count} to {target}{skipped}."))
