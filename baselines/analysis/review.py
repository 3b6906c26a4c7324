"""A game judged move by move."""

import contextlib
import dataclasses
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from baselines.analysis.judging import judge_moves
from baselines.analysis.players import find_seat, player_label
from baselines.analysis.reviewed_game import reviewed_replay
from baselines.reports import report, tables
from baselines.reports.viewer import Replay
from baselines.search.agent import make_searcher
from baselines.search.results import SearchResult
from uttt_env.agents.base import NO_ACTION
from uttt_env.agents.specs import AgentLike
from uttt_env.errors import InputError, check_flag, check_seed, shown
from uttt_env.games.position import Position
from uttt_env.games.position_batch import PositionBatch
from uttt_env.games.record import GameRecord, record_to_json
from uttt_env.render.chart import Estimate, Line, LineChart, shortened

DEFAULT_JUDGE = "zero:2000"
_MISTAKES_SHOWN = 5


class HasRecord(Protocol):
    @property
    def record(self) -> GameRecord: ...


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


@dataclass(frozen=True, repr=False)
class Review(report.Report):
    """What a judge makes of a game."""

    record: GameRecord
    judge: str
    values: list[float]  # player 0's expected score before each move, and after the last
    mistakes: list[Mistake]  # from the largest down; the opening is left out
    side: int | None = None  # the seat that `mistakes` keeps to, if any
    # For each ply that is not the end of the game, the judge's view before that move. A mistake's
    # loss is the difference between the values there of the better move and the one played.
    searches: dict[int, SearchResult] = dataclasses.field(default_factory=dict, compare=False)
    solved_plies: list[int] = dataclasses.field(default_factory=list)  # Their values are exact.

    def _title(self) -> str:
        whose = "" if self.side is None else f" of {player_label(self.record, self.side)}"
        return f"Largest mistakes{whose}, by {self.judge}"

    def _tables(self) -> list[tables.Table]:
        rows: tables.Table = [("move", "player", "played", "better", "score lost")]
        for ply, at, played, better, loss in self.mistakes[:_MISTAKES_SHOWN]:
            rows.append(
                (
                    ply + 1,
                    player_label(self.record, at.to_move),
                    self._valued_move(ply, at, played),
                    self._valued_move(ply, at, better),
                    f"{loss:.2f}",
                )
            )
        return [rows] if self.mistakes else []

    def _valued_move(self, ply: int, at: Position, action: int) -> str:
        value = f" ({self.searches[ply].values[action]:.2f})" if ply in self.searches else ""
        return at.action_name(action) + value

    def _notes(self) -> list[str]:
        notes = [] if self.mistakes else ["It finds no mistake."]
        if any(self.record.players):
            notes.append(f"{player_label(self.record, 0)} v {player_label(self.record, 1)}.")
        if self.solved_plies:
            notes.append(f"From move {self.solved_plies[0] + 1} on, the values are exact.")
        return notes

    def _chart(self) -> LineChart:
        seat = self.side or 0
        player = shortened(player_label(self.record, seat), 32)
        scores = [1 - value if seat else value for value in self.values]
        line = Line("", range(len(scores)), [Estimate(score, score, score) for score in scores])
        return LineChart(f"Expected score of {player}", "moves played", [line], (0, 1))

    def _replays(self) -> list[Replay]:
        return [reviewed_replay(self)]

    def _fields(self) -> dict[str, Any]:
        record = {"game": self.record.game, "players": self.record.players}
        return {
            "version": 1,
            "record": record | record_to_json(self.record),
            "judge": self.judge,
            "values": self.values,
            "mistakes": list(map(mistake_fields, self.mistakes)),
            "side": self.side,
            "solved_plies": self.solved_plies,
        }

    def _csv_rows(self) -> tables.Rows:
        return mistake_rows(self.mistakes)


def record_of(game: GameRecord | HasRecord) -> GameRecord:
    record = getattr(game, "record", game)
    if not isinstance(record, GameRecord):
        raise InputError(f"Expected a GameRecord, or a game with a .record, not {shown(game)}.")
    return record


def review(
    record: GameRecord | HasRecord,
    judge: AgentLike = DEFAULT_JUDGE,
    *,
    seed: int = 0,
    side: int | str | None = None,
    exact: bool = True,
) -> Review:
    """Search every position of a game, for its course and its largest mistakes.

    record: a `GameRecord`, or anything that has one as `.record`, such as a notebook's board
    side: keep to one player's mistakes: a seat (0 or 1), a player's name, or a colour
    exact: whether the solver takes over from the judge near the end
    """
    record, seed, exact = record_of(record), check_seed(seed), check_flag("exact", exact)
    seat = None if side is None else find_seat(record, side)
    searcher = make_searcher(judge, record.game)
    if (end := record.position()).moves != record.moves:  # Forced passes were left out.
        record = dataclasses.replace(record, moves=end.moves)
    final = [{0: 1.0, 1: 0.0, None: 0.5}[end.winner]] if end.is_over else []
    plies = range(len(record.moves) + (not end.is_over))
    if not plies:
        return Review(record, str(searcher), final, [], seat)

    positions = PositionBatch(map(record.position, plies))
    played = np.array(record.moves + [NO_ACTION] * (not end.is_over))
    with contextlib.closing(searcher):
        judged = judge_moves(searcher, positions, played[:, None], seed, exact)
    found, losses = judged.searches, judged.losses(played).tolist()
    for_mover = found.root_values.astype(float)
    mistakes = [
        Mistake(ply, positions[ply], record.moves[ply], int(found.actions[ply]), losses[ply])
        for ply in range(record.opening_plies, len(record.moves))
        if losses[ply] > 0 and seat in (None, positions[ply].to_move)
    ]
    return Review(
        record=record,
        judge=str(searcher),
        values=np.where(positions.to_move == 0, for_mover, 1 - for_mover).tolist() + final,
        mistakes=sorted(mistakes, key=lambda mistake: -mistake.loss),
        side=seat,
        searches=dict(enumerate(found)),
        solved_plies=np.flatnonzero(judged.is_solved).tolist(),
    )
