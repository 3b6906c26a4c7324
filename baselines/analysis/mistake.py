"""A mistake, as reviews and diagnoses both list, draw and save it."""

from typing import Any, NamedTuple

from baselines.reports import tables
from baselines.reports.viewer import Frame
from uttt_env.games.position import Position, view_of
from uttt_env.render import board_picture
from uttt_env.render.canvas import Canvas

_WARNING, _CALM = 1.0, 0.0  # the two ends of a heat map: orange and blue


class Mistake(NamedTuple):
    """A move that the judge would not have played, and what it cost."""

    ply: int  # the move's index in the record
    position: Position  # before the move
    played: int
    better: int
    loss: float  # the expected score after the better move, less that after the one played


def mistake_picture(mistake: Mistake) -> Canvas:
    """The board before the move."""
    marks = {mistake.played: (_WARNING, ["played"]), mistake.better: (_CALM, ["better"])}
    return board_picture.draw(view_of(mistake.position), marks)


def mistake_frame(mistake: Mistake, comment: str) -> Frame:
    """For the viewer: the board after the move, with the better one marked too."""
    _, at, played, better, loss = mistake
    marks = {played: (_WARNING, []), better: (_CALM, ["better"])}
    picture = board_picture.draw(view_of(at.play(played)), marks)
    comment = f"{comment} {at.action_name(better)} was {loss:.2f} better."
    return Frame([picture], comment, is_mistake=True)


def mistake_fields(mistake: Mistake) -> dict[str, Any]:
    at = mistake.position
    return {**mistake._asdict(), "position": at.board_string(), "player": at.to_move}


def mistake_rows(mistakes: list[Mistake]) -> tables.Rows:
    yield "ply", "player", "played", "better", "loss", "position"
    for ply, at, played, better, loss in mistakes:
        names = at.action_name(played), at.action_name(better)
        yield ply, at.to_move, *names, loss, at.board_string()
