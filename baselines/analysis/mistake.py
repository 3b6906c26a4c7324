"""A mistake, as reviews and diagnoses both list, draw and save it."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from baselines.reports import tables
from baselines.reports.report import Board
from baselines.reports.viewer import Frame, Replay, replay_of
from uttt_env.games.description import find_game
from uttt_env.games.position import Position, view_of
from uttt_env.games.record import GameRecord
from uttt_env.render import board_picture

_WARNING, _CALM = 1.0, 0.0  # the two ends of a heat map: orange and blue


class Mistake(NamedTuple):
    """A move that the judge would not have played, and what it cost."""

    ply: int  # the move's index in the record
    position: Position  # before the move
    played: int
    better: int
    loss: float  # the expected score after the better move, less that after the one played


def mistake_board(mistake: Mistake, heading: str) -> Board:
    """The board before the move."""
    ply, at, played, better, loss = mistake
    caption = (
        f"{heading} Move {ply + 1}, as {find_game(at.game).player_names[at.to_move]}: it played "
        f"{at.action_name(played)}, and {at.action_name(better)} was {loss:.2f} better."
    )
    marks = {played: (_WARNING, ["played"]), better: (_CALM, ["better"])}
    return Board(board_picture.draw(view_of(at), marks), caption, str(at))


def marked_replay(record: GameRecord, mistakes: Iterable[Mistake], remark: str = "") -> Replay:
    """A game in which the board after each of these mistakes has the better move marked too."""
    replay, known = replay_of(record), {(each.position, each.played): each for each in mistakes}
    for ply in range(record.opening_plies, len(record.moves)):
        if mistake := known.get((record.position(ply), record.moves[ply])):
            _, at, played, better, loss = mistake
            marks = {played: (_WARNING, []), better: (_CALM, ["better"])}
            picture = board_picture.draw(view_of(at.play(played)), marks)
            advice = f"{remark} {at.action_name(better)} was {loss:.2f} better.".lstrip()
            comment = f"{replay.frames[ply + 1].comment} {advice}"
            replay.frames[ply + 1] = Frame([picture], comment, is_mistake=True)
    return replay


def mistake_fields(mistake: Mistake) -> dict[str, Any]:
    at = mistake.position
    return {**mistake._asdict(), "position": at.board_string(), "player": at.to_move}


def mistake_rows(mistakes: list[Mistake]) -> tables.Rows:
    yield "ply", "player", "played", "better", "loss", "position"
    for ply, at, played, better, loss in mistakes:
        names = at.action_name(played), at.action_name(better)
        yield ply, at.to_move, *names, loss, at.board_string()
