"""From the moves and the result that a file states to a checked record.

A result is passed around as player 0's lead, of which only the sign counts: people count the empty
squares in different ways.
"""

import contextlib
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, TypeVar

from uttt_env.errors import IllegalMoveError, InputError, shown
from uttt_env.games import notation
from uttt_env.games.description import GAMES, Game, find_game, winner_of
from uttt_env.games.record import AGREED_DRAW, GameRecord, has_result
from uttt_env.kernels.states import FINISHED

Made = TypeVar("Made")
POINTS = {0: "1-0", 1: "0-1", None: "1/2-1/2"}
_SCORE = re.compile(r"(\d{1,3})\s*[-–]\s*(\d{1,3})")
_SCORE_AT_THE_END = re.compile(r"(?<![-\w/])(?:\d{1,2}(?:[-–]|\s[-–]\s)\d{1,2}|1/2-1/2|½-½)\Z")
_CLOSING_PASSES = 2  # Some programs end a game only once both players have passed.


def replayed(
    game: Game,
    actions: list[int],
    board: str | None = None,
    opening_plies: str = "",
    forfeit: str | None = None,
    **fields: Any,
) -> GameRecord:
    """The record of some actions, which are checked.

    opening_plies: the file's count of the moves that the players were given; it may be empty
    forfeit: the reason for which the player to move has lost, if the file gives one
    """
    origin = notation.parse_board(game, board) if board else game.start
    try:
        moves, status = notation.replay(game, origin.copy(), actions)
    except IllegalMoveError:
        for _ in range(_CLOSING_PASSES):
            actions = actions[:-1] if actions and actions[-1] == game.pass_action else actions
        moves, status = notation.replay(game, origin.copy(), actions)
        if status < FINISHED:
            raise
    count = opening_plies.strip() or "0"
    if not re.fullmatch("[0-9]{1,3}", count) or int(count) > len(moves):
        raise InputError(
            f"The opening plies must be a count from 0 to {len(moves)}, not {shown(count)}."
        )
    fields.update(board=game.format(origin) if board else None, opening_plies=int(count))
    if status >= FINISHED:
        return GameRecord(game.name, moves, winner_of(status), "finished", **fields)
    if forfeit is not None:  # The status of a game under way is its player to move.
        return GameRecord(game.name, moves, 1 - int(status), "forfeit", forfeit, **fields)
    return GameRecord(game.name, moves, None, "unfinished", **fields)


def readable(read: Callable[[Any], Made], candidates: Iterable[Any]) -> list[Made]:
    """What `read` gives for those of the candidates that it does not refuse."""
    made = []
    for candidate in candidates:
        with contextlib.suppress(InputError):
            made.append(read(candidate))
    return made


def read_as(game: Game, read: Callable[[Game], GameRecord]) -> GameRecord:
    """`read(game)`. If that fails, the error names any other game that would do."""
    try:
        return read(game)
    except InputError as error:
        if not (others := [record.game for record in readable(read, GAMES.values())]):
            raise
        raise type(error)(f"{error} It fits {' and '.join(others)}, not {game.name}.") from None


def split_score(text: str) -> tuple[str, str]:
    """The text of a game's moves, and any score that follows them."""
    text = text.rstrip()
    score = _SCORE_AT_THE_END.search(text, max(0, len(text) - 10))
    return (text[: score.start()], score[0]) if score else (text, "")


def lead_in(text: str) -> int | None:
    """The lead in `1-0`, `1/2-1/2` or `38-26`. `*` and `0-0` state none."""
    score = _SCORE.fullmatch(text.strip().replace("1/2", "1").replace("½", "1"))
    if not score or int(score[1]) == int(score[2]) == 0:
        return None
    return int(score[1]) - int(score[2])


def winner_by(lead: float) -> int | None:
    return None if lead == 0 else int(lead < 0)


def with_result(
    record: GameRecord, lead: float | None, text: str, name: str = "result", reason: str = ""
) -> GameRecord:
    """A game that stops early takes the result that `text` states. Any other must agree with it."""
    if lead is None:
        return record
    if not has_result(record):
        return replace(record, winner=winner_by(lead), reason=reason if lead else AGREED_DRAW)
    if record.winner != winner_by(lead):
        raise contradiction(record, text, name)
    return record


def contradiction(record: GameRecord, text: str, name: str) -> InputError:
    return InputError(f"The {name} is given as {text}, but the game ends {result_text(record)}.")


def is_inverted_by_edax(record: GameRecord) -> bool:
    """Edax states the result for whoever moves first, even if that is White."""
    return record.tags.get("Site", "").lower() == "edax" and record.position(0).to_move == 1


def result_text(record: GameRecord) -> str:
    """The discs, with the empty squares going to the winner; else `1-0` and so on, or `*`."""
    if record.ending == "unfinished":
        tag = record.tags.get("Result", "*")
        lead = lead_in(tag)
        if not has_result(record):
            return tag if lead is None else "*"  # A game that was cut down has lost its result.
        if lead is not None and winner_by(lead) == record.winner:
            return tag
    game = find_game(record.game)
    if game.pieces != "discs" or record.ending != "finished":
        return POINTS[record.winner]
    discs, squares = record.position().counts(), game.side**2
    black = {0: squares - discs[1], 1: discs[0], None: squares // 2}[record.winner]
    return f"{black}-{squares - black}"
