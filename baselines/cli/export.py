"""The command that takes a player out of Python."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from baselines.export.api import PAGE_SUFFIX, write_player
from baselines.export.bot import thinking_seconds
from uttt_env.render.plain_text import printable


def export(
    agent: Annotated[
        str, Argument(help="zero, an ONNX file, py:FILE:MODULE, or puct around either.")
    ],
    path: Annotated[Path, Argument(help="It ends in .cpp for a bot, or in .html for a page.")],
    game: Annotated[
        str | None,
        Option(help="By default that of zero's weights, or else uttt."),
    ] = None,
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
