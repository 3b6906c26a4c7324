"""The command that takes a player out of Python."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from baselines.export.api import PAGE_SUFFIX, write_player
from baselines.export.bot import thinking_seconds
from uttt_env.render.plain_text import printable


def export(
    agent: Annotated[str, Argument(help="zero, perhaps with weights=PATH, c= or time=.")],
    path: Annotated[Path, Argument(help="It ends in .cpp for a bot, or in .html for a page.")],
    game: Annotated[
        str | None,
        Option(help="By default that of the weights, or uttt with the shipped ones."),
    ] = None,
    name: Annotated[str, Option(help="What the page calls the player.")] = "zero",
    readable: Annotated[
        bool, Option("--readable", help="Write the C++ unshortened, for a game of your own.")
    ] = False,
) -> None:
    """Write a player as a web page, or as C++ for CodinGame."""
    file, player = write_player(agent, path, game, name, readable)
    text, rules = file.read_text("utf-8"), player.weights.game.name
    if file.suffix.lower() == PAGE_SUFFIX:
        about = f"a page of {len(text.encode()) / 1000:,.0f} kB that plays {rules}"
    else:
        about = (
            f"a bot of {len(text):,} characters that plays {rules}, "
            f"and thinks for {1000 * thinking_seconds(player):,g} ms a move"
        )
    print(printable(f"Wrote {file}: {about}."))
    if file.suffix.lower() != PAGE_SUFFIX and (other := player.cpp.codingame_rules):
        print(f"CodinGame's own rules differ. To play there, export with --game {other}.")
