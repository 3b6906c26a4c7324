"""A player as one C++ file, for CodinGame or for a game of one's own."""

import json
import warnings

import uttt_env
from baselines.export.shorten import shorten
from baselines.export.source import CPP, ExportedPlayer, Limit, Packed, code_of, data_of, read_cpp
from baselines.export.wasm import bot_as_wasm

MAX_CHARACTERS = 100_000  # CodinGame's limit
_NODES = 8_000_000  # of 32 bytes. Only those in use take memory.
_FIRST_SECONDS = 0.5  # CodinGame allows at least 1 s for the first turn, start-up included.
_NO_LIMIT = 2**31 - 1


def thinking_seconds(player: ExportedPlayer) -> float:
    return player.seconds or player.cpp.bot_seconds


def _heading(player: ExportedPlayer) -> str:
    # As JSON, the name is one line of ASCII that ends in a quote, so it cannot leave the comment.
    return (
        f"// {json.dumps(player.name)}, a player of {player.game.name} with the weights "
        f"{player.digest}.\n// Exported by uttt-env {uttt_env.__version__}. "
        "Keep this file in UTF-8.\n\n"
    )


def _code(player: ExportedPlayer, packed: Packed) -> str:
    constants = {
        "NODES": _NODES,
        "FIRST_SECONDS": player.seconds or _FIRST_SECONDS,
        "SECONDS": thinking_seconds(player),
        "SIMULATIONS": _NO_LIMIT if player.simulations is None else player.simulations,
        "LAP": player.lap,
    }
    # The bot is checked as WebAssembly, which has no clock and no input.
    helpers = read_cpp(CPP / "think.hpp", player.cpp.folder / "codingame.hpp")
    helpers = ["#ifndef __wasm__", *helpers, "#endif\n"]
    return code_of(player, packed, constants, helpers, CPP / "bot.cpp")


def _checked(player: ExportedPlayer, bot: str) -> str:
    player.check(lambda: bot_as_wasm(bot), max(thinking_seconds(player), player.cpp.bot_seconds))
    return bot


def readable_bot(player: ExportedPlayer) -> str:
    """The code as it was written, with the weights unrounded, at any length."""
    packed = player.pack()
    return _checked(player, f"{_heading(player)}{_code(player, packed)}\n{data_of(packed.text)}")


def short_bot(player: ExportedPlayer) -> str:
    def whole(packed: Packed) -> str:
        return _heading(player) + shorten(_code(player, packed)) + data_of(packed.text)

    # Only the text's length depends on the rounding, so measure the rest around the longest text.
    longest = player.pack()._replace(text=" " * MAX_CHARACTERS)
    rest = whole(longest)  # Its line ends count twice, since an editor may make them CR LF.
    room = MAX_CHARACTERS - (len(rest) - len(longest.text)) - rest.count("\n")
    packed = player.pack(Limit(room, f"CodinGame's {MAX_CHARACTERS:,} characters"))
    if thinking_seconds(player) > player.cpp.bot_seconds:
        warnings.warn(
            f"This bot thinks for {1000 * thinking_seconds(player):,g} ms a move. On CodinGame, "
            f"more than {1000 * player.cpp.bot_seconds:g} ms risks losing on time.",
            stacklevel=4,
        )
    return _checked(player, whole(packed))
