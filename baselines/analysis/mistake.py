"""A mistake, as reviews and diagnoses both list and save it."""

from typing import Any, NamedTuple

from baselines.reports import tables
from uttt_env.games.position import Position


class Mistake(NamedTuple):
    """A move that the judge would not have played, and what it cost."""

    ply: int  # the move's index in the record
    position: Position  # before the move
    played: int
    better: int
    loss: float  # the expected score after the better move, less that after the one played


def mistake_fields(mistake: Mistake) -> dict[str, Any]:
    at = mistake.position
    return {**mistake._asdict(), "position": at.board_string(), "player": at.to_move}


def mistake_rows(mistakes: list[Mistake]) -> tables.Rows:
    yield "ply", "player", "played", "better", "loss", "position"
    for ply, at, played, better, loss in mistakes:
        names = at.action_name(played), at.action_name(better)
        yield ply, at.to_move, *names, loss, at.board_string()
