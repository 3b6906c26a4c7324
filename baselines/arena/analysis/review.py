"""A game judged move by move."""

import contextlib
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from baselines.arena.reports import report, tables
from baselines.search.agent import make_searcher, search_all
from uttt_env.agents.specs import AgentLike
from uttt_env.errors import InputError, check_seed, shown
from uttt_env.games.description import find_game
from uttt_env.games.position import Position
from uttt_env.games.position_batch import PositionBatch
from uttt_env.games.record import GameRecord, record_to_json
from uttt_env.kernels.random import derive_seeds
from uttt_env.render.chart import Estimate, Line, LineChart

DEFAULT_JUDGE = "zero:2000"
_MISTAKES_SHOWN = 5


class Mistake(NamedTuple):
    """A move that the judge would not have played, and what it cost."""

    ply: int  # the move's index in the record
    position: Position  # before the move
    played: int
    better: int
    loss: float  # in expected score


@dataclass(frozen=True, repr=False)
class Review(report.Report):
    """What a judge makes of a game."""

    record: GameRecord
    judge: str
    values: list[float]  # player 0's expected score before each move, and after the last
    mistakes: list[Mistake]  # from the largest down; the opening is left out

    def _title(self) -> str:
        return f"Largest mistakes, by {self.judge}"

    def _tables(self) -> list[tables.Table]:
        rows: tables.Table = [("move", "player", "played", "better", "score lost")]
        names = find_game(self.record.game).player_names
        for ply, at, played, better, loss in self.mistakes[:_MISTAKES_SHOWN]:
            rows.append(
                (
                    ply + 1,
                    names[at.to_move],
                    at.action_name(played),
                    at.action_name(better),
                    f"{loss:.2f}",
                )
            )
        return [rows]

    def _chart(self) -> LineChart:
        title = f"Expected score of {find_game(self.record.game).player_names[0]}, by {self.judge}"
        points = [Estimate(value, value, value) for value in self.values]
        return LineChart(title, "moves played", [Line("", range(len(points)), points)], (0, 1))

    def _mistake_fields(self) -> list[dict[str, Any]]:
        return [
            {
                **mistake._asdict(),
                "position": mistake.position.board_string(),
                "player": mistake.position.to_move,
            }
            for mistake in self.mistakes
        ]

    def _fields(self) -> dict[str, Any]:
        record = {"game": self.record.game, "players": self.record.players}
        return {
            "version": 1,
            "record": record | record_to_json(self.record),
            "judge": self.judge,
            "values": self.values,
            "mistakes": self._mistake_fields(),
        }

    def _csv_rows(self) -> tables.Rows:
        yield "ply", "player", "played", "better", "loss", "position"
        for ply, at, played, better, loss in self.mistakes:
            names = at.action_name(played), at.action_name(better)
            yield ply, at.to_move, *names, loss, at.board_string()


def review(record: GameRecord, judge: AgentLike = DEFAULT_JUDGE, *, seed: int = 0) -> Review:
    """Search every position of a game, for its course and its largest mistakes."""
    if not isinstance(record, GameRecord):
        raise InputError(f"Expected a GameRecord, not {shown(record)}.")
    searcher = make_searcher(judge, record.game)
    positions = [record.position(ply) for ply in range(len(record.moves) + 1)]
    playable = [position for position in positions if not position.is_over]
    values, best = [], []
    if playable:
        seeds = derive_seeds(np.uint64(check_seed(seed)), np.arange(len(playable)))
        batch = PositionBatch(playable)
        with contextlib.closing(searcher):
            found = search_all(searcher, batch, seeds)
        if np.isnan(found.root_values).any():
            raise InputError(f"{searcher} gives no values: a judge must search and report them.")
        best, for_mover = found.actions.tolist(), found.root_values.astype(float)
        values = np.where(batch.to_move == 0, for_mover, 1 - for_mover).tolist()
    if positions[-1].is_over:
        values.append({0: 1.0, 1: 0.0, None: 0.5}[positions[-1].winner])

    mistakes = []
    for ply in range(record.opening_plies, len(record.moves)):
        loss = (values[ply] - values[ply + 1]) * (-1 if positions[ply].to_move else 1)
        if loss > 0 and record.moves[ply] != best[ply]:
            mistakes.append(Mistake(ply, positions[ply], record.moves[ply], best[ply], loss))
    return Review(
        record, str(searcher), values, sorted(mistakes, key=lambda mistake: -mistake.loss)
    )
