"""The result that a file states for a game, beside the one that its moves give."""

import re
from dataclasses import replace
from typing import NamedTuple

from uttt_env.errors import InputError
from uttt_env.games.description import find_game
from uttt_env.games.record import AGREED_DRAW, GameRecord, has_result

POINTS = {0: "1-0", 1: "0-1", None: "1/2-1/2"}
_SCORE = re.compile(r"(\d{1,3})\s*[-–]\s*(\d{1,3})")
_AT_THE_END = re.compile(r"(?<![-\w/])(?:\d{1,2}(?:[-–]|\s[-–]\s)\d{1,2}|1/2-1/2|½-½)\Z")


class Result(NamedTuple):
    winner: int | None  # None for a draw
    text: str  # as the file gives it
    reason: str = ""  # why the game stopped early, if the file says


def result_of_margin(margin: float, text: str, reason: str = "") -> Result:
    """`margin` is player 0's lead."""
    return Result(None if margin == 0 else int(margin < 0), text, reason)


def parse_result(text: str, reason: str = "") -> Result | None:
    """The result in `1-0`, `1/2-1/2` or `38-26`, with player 0 first. `*` and `0-0` state none."""
    score = _SCORE.fullmatch(text.strip().replace("1/2", "1").replace("½", "1"))
    if not score or int(score[1]) == int(score[2]) == 0:
        return None
    return result_of_margin(int(score[1]) - int(score[2]), text, reason)


def split_result(text: str) -> tuple[str, str]:
    """The text of a game's moves, and any result that follows them."""
    text = text.rstrip()
    result = _AT_THE_END.search(text, max(0, len(text) - 10))
    return (text[: result.start()], result[0]) if result else (text, "")


def with_result(record: GameRecord, result: Result | None) -> GameRecord:
    """A game that stops before its end takes the stated result."""
    if result is None or record.ending != "unfinished":
        return record
    reason = AGREED_DRAW if result.winner is None else result.reason
    return replace(record, winner=result.winner, reason=reason)


def with_checked_result(record: GameRecord, result: Result | None) -> GameRecord:
    """`with_result`, where a finished game must also have the stated winner.

    People count empty squares in different ways, so the score need not agree.
    """
    if result is not None and record.ending == "finished" and record.winner != result.winner:
        raise InputError(
            f"The result is given as {result.text}, but the moves end {result_text(record)}."
        )
    return with_result(record, result)


def as_forfeit(record: GameRecord, reason: str | None) -> GameRecord:
    """The game as lost by the player to move, if the file gives a reason for that."""
    if reason is None or record.ending != "unfinished":
        return record
    return replace(record, ending="forfeit", reason=reason, winner=1 - record.position().to_move)


def is_inverted_by_edax(record: GameRecord) -> bool:
    """Edax states the result for whoever moves first, even if that is White."""
    return record.tags.get("Site", "").lower() == "edax" and record.position(0).to_move == 1


def disc_margin(record: GameRecord) -> int | None:
    """Black's lead in discs, with the empty squares going to the winner, if it is known."""
    score = _SCORE.fullmatch(result_text(record))
    if not score or int(score[1]) + int(score[2]) != find_game(record.game).side ** 2:
        return None
    return int(score[1]) - int(score[2])


def result_text(record: GameRecord) -> str:
    """The discs, with the empty squares going to the winner; else `1-0` and so on, or `*`."""
    if record.ending == "unfinished":
        tag = record.tags.get("Result", "*")
        stated = parse_result(tag)
        if not has_result(record):
            return "*" if stated else tag  # A game that was cut down has lost its result.
        if stated and stated.winner == record.winner:
            return tag
    game = find_game(record.game)
    if game.pieces != "discs" or record.ending != "finished":
        return POINTS[record.winner]
    discs, squares = record.position().counts(), game.side**2
    black = {0: squares - discs[1], 1: discs[0], None: squares // 2}[record.winner]
    return f"{black}-{squares - black}"
