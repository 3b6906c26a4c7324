"""A player as a page: one file, which needs no network and no server."""

import base64
import dataclasses
import html
import json
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

from baselines.export.source import ExportedPlayer
from baselines.export.wasm import page_wasm
from baselines.reports.viewer import asset
from uttt_env.games.description import DRAWN_BLOCK, EMPTY, Game
from uttt_env.games.formats import pgn
from uttt_env.games.record import GameRecord
from uttt_env.render import board_picture
from uttt_env.render.view import View

_WEB = Path(__file__).with_name("web")
_SCRIPTS = ("board.js", "saved.js", "words.js", "play.js")
_STRONGEST_SECONDS = 2.0
_PERSON = "You"


class Level(NamedTuple):
    name: str
    simulations: int | None  # after the one that judges the root; None to go by the clock alone
    temperature: float = 0  # Above 0, the move is drawn from the priors to the power of 1 / this.


# Each is some 400 Elo above the one before, and the first is about 350 above `random`.
LEVELS = [
    Level("Beginner", 0, temperature=3),
    Level("Casual", 0, temperature=1.5),
    Level("Club player", 0, temperature=0.75),
    Level("Strong", 8),
    Level("Master", 200),
    Level("Strongest", None),
]


def _levels(player: ExportedPlayer) -> list[Level]:
    """With no policy to draw from, every level searches; and with no value, none does."""
    if not player.has_policy:
        counts = zip(LEVELS, (8, 24, 64, 200, 1000, None), strict=True)
        return [Level(level.name, simulations) for level, simulations in counts]
    if not player.has_value:
        temperatures = zip(LEVELS, (3, 1.5, 0.75, 0.4, 0.2, 0), strict=True)
        return [Level(level.name, 0, temperature) for level, temperature in temperatures]
    return LEVELS


def _board(game: Game) -> dict[str, Any]:
    """The package's picture of a board, in parts from which the page can draw any position.

    `blank` is the empty board's SVG. Each other part is an index, and what goes before that shape.
    """
    cells, blocks = range(game.side**2), range((game.side // game.block) ** 2)
    empty = View(
        side=game.side,
        block=game.block,
        pieces=game.pieces,
        owners=[EMPTY] * len(cells),
        block_owners=[EMPTY] * len(blocks),
        playable=[],
        last=None,
        caption="",
    )
    blank = board_picture.draw(empty).svg_parts()

    def part(**changes: Any) -> tuple[int, str]:
        shapes = board_picture.draw(dataclasses.replace(empty, **changes)).svg_parts()
        index = next(index for index, shape in enumerate(blank) if shapes[index] != shape)
        return index, "".join(shapes[index : index + len(shapes) - len(blank)])

    def only(owner: int, place: int, places: range) -> list[int]:
        return [owner if each == place else EMPTY for each in places]

    return {
        "blank": blank,
        "blocks": [
            [part(block_owners=only(owner, block, blocks)) for owner in (0, 1, DRAWN_BLOCK)]
            for block in blocks
        ],
        "last": [part(last=cell) for cell in cells],
        "playable": [part(playable=[cell]) for cell in cells],
        "pieces": [[part(owners=only(owner, cell, cells)) for owner in (0, 1)] for cell in cells],
        "boxes": [board_picture.cell_box(empty, cell) for cell in cells],
    }


def _pgn_tags(game: Game, players: tuple[str, str]) -> list[str]:
    """All but the result."""
    lines = pgn.write(GameRecord(game.name, moves=[], players=players)).splitlines()
    return [line for line in lines if line.startswith("[") and not line.startswith("[Result ")]


def playable_page(player: ExportedPlayer) -> str:
    game, name = player.game, player.name
    wasm = page_wasm(player)
    data = {
        "name": name,
        "game": {
            "side": game.side,
            "blocks": (game.side // game.block) ** 2,
            "pieces": game.pieces,
            "sideNames": game.player_names,
            "moveNames": game.action_names,
            "pass": game.pass_action,
        },
        "levels": [level._asdict() for level in _levels(player)],
        "seconds": player.seconds or _STRONGEST_SECONDS,
        "board": _board(game),
        "pgnTags": [_pgn_tags(game, (_PERSON, name)), _pgn_tags(game, (name, _PERSON))],
        "worker": (_WEB / "worker.js").read_text("utf-8"),
        "wasm": base64.b64encode(wasm).decode(),
    }
    return Template((_WEB / "page.html").read_text("utf-8")).substitute(
        title=html.escape(f"{player.cpp.title} against {name}"),
        rules=html.escape(game.rules_text),
        style=asset("page.css") + (_WEB / "play.css").read_text("utf-8"),
        # With no `<` in it, no name can end the script.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        script="\n".join((_WEB / file).read_text("utf-8") for file in _SCRIPTS),
    )
