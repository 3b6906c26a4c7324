"""The commands for use with other programs."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import uttt_env
from baselines.cli import options as o
from baselines.engines.serve import serve
from baselines.export.api import PAGE_SUFFIX, write_player
from baselines.export.bot import thinking_seconds
from uttt_env.errors import InputError
from uttt_env.files import check_output
from uttt_env.games.formats.numberings import NUMBERINGS
from uttt_env.render.plain_text import printable

_GAME_SUFFIXES = (".pgn", ".ggf", ".csv", ".tsv", ".txt")
_POSITIONS_SUFFIX = ".obf"


def export(
    agent: Annotated[
        str, Argument(help="zero, an ONNX file, py:FILE:MODULE, or puct around either.")
    ],
    path: Annotated[Path, Argument(help="It ends in .cpp for a bot, or in .html for a page.")],
    game: Annotated[str | None, Option(help="By default that of zero's weights, or uttt.")] = None,
    name: Annotated[str | None, Option(help="What the page calls the player.")] = None,
    readable: Annotated[
        bool, Option("--readable", help="Write the C++ unshortened, for a game of your own.")
    ] = False,
) -> None:
    """Write a player as a web page, or as C++ for CodinGame."""
    file, player = write_player(agent, path, game, name, readable)
    text, rules = file.read_text("utf-8"), player.game.name
    if file.suffix.lower() == PAGE_SUFFIX:
        about = f"a page of {len(text.encode()) / 1000:,.0f} kB that plays {rules}"
    else:
        effort = f"thinks for {1000 * thinking_seconds(player):,g} ms a move"
        if player.simulations == 0:
            effort = "follows its policy with no search"
        elif player.simulations:
            effort += f" or {player.simulations:,} simulations, whichever ends first"
        about = f"a bot of {len(text):,} characters that plays {rules}, and {effort}"
    print(printable(f"Wrote {file}: {about}."))
    if file.suffix.lower() != PAGE_SUFFIX and (other := player.cpp.codingame_rules):
        print(f"CodinGame's own rules differ. To play there, export with --game {other}.")


def engine(
    agent: o.Spec,
    protocol: Annotated[str, Option(help="gtp, nboard or codingame.")],
    game: Annotated[
        str | None, Option(help="By default othello; or for codingame, uttt-codingame.")
    ] = None,
    seed: o.Seed = 0,
) -> None:
    """Run an agent as an engine for another program, such as a GUI."""
    channel = sys.stdout
    with contextlib.redirect_stdout(sys.stderr):  # A policy's own printing is not protocol.
        for answer in serve(agent, protocol, game, seed, sys.stdin):
            print(answer, file=channel, flush=True)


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
