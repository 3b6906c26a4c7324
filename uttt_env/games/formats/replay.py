"""From the moves that a file lists to a checked record."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from uttt_env.errors import IllegalMoveError, InputError, shown
from uttt_env.games import notation
from uttt_env.games.description import GAMES, Game, winner_of
from uttt_env.games.record import Ending, GameRecord
from uttt_env.kernels.states import FINISHED

_CLOSING_PASSES = 2  # Some programs end a game only once both players have passed.


def replayed(game: Game, actions: Any, board: str | None = None, **fields: Any) -> GameRecord:
    """The record of some actions, which are checked."""
    origin = notation.parse_board(game, board) if board else game.start
    try:
        moves, status = notation.replay(game, origin.copy(), actions)
    except IllegalMoveError:
        moves, status = notation.replay(game, origin.copy(), _without_last_passes(game, actions))
        if status < FINISHED:
            raise
    ending: Ending = "finished" if status >= FINISHED else "unfinished"
    return GameRecord(game.name, moves, winner_of(status), ending, board=board, **fields)


def _without_last_passes(game: Game, actions: Any) -> Any:
    for _ in range(_CLOSING_PASSES):
        if len(actions) and actions[-1] == game.pass_action:
            actions = actions[:-1]
    return actions


def with_opening_plies(record: GameRecord, text: str) -> GameRecord:
    """`text` is a file's count of the moves that the players were given. It may be empty."""
    if not (count := text.strip()):
        return record
    if not re.fullmatch("[0-9]{1,3}", count) or int(count) > len(record.moves):
        raise InputError(
            f"The opening plies must be a count from 0 to {len(record.moves)}, not {shown(text)}."
        )
    return replace(record, opening_plies=int(count))


def succeeds(read: Callable[..., object], *arguments: object) -> bool:
    try:
        read(*arguments)
    except InputError:
        return False
    return True


def read_as(game: Game, read: Callable[[Game], GameRecord]) -> GameRecord:
    """`read(game)`. If that fails, the error names any other game that would do."""
    try:
        return read(game)
    except InputError as error:
        others = [name for name, each in GAMES.items() if each is not game and succeeds(read, each)]
        if not others:
            raise
        raise type(error)(f"{error} It fits {' and '.join(others)}, not {game.name}.") from None
