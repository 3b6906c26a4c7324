"""A game judged move by move."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from baselines.agents.searching import SearchAgent
from baselines.arena import report
from uttt_env.agent import Turns
from uttt_env.errors import InputError, check_seed, shown
from uttt_env.games.description import find_game
from uttt_env.games.position import Position, words_of
from uttt_env.games.record import GameRecord
from uttt_env.kernels.random import derive_seeds
from uttt_env.render.canvas import Canvas
from uttt_env.render.chart import Estimate, line_chart
from uttt_env.specs import AgentLike, make_agent

DEFAULT_JUDGE = "zero:2000"


class Mistake(NamedTuple):
    ply: int  # the move's index in the record
    position: Position  # before the move
    played: int
    better: int
    loss: float  # in expected score


@dataclass(frozen=True, repr=False)
class Review:
    """What a judge makes of a game."""

    record: GameRecord
    judge: str
    values: list[float]  # player 0's expected score before each move, and after the last
    mistakes: list[Mistake]  # from the largest down; the opening is left out

    def _table(self, count: int = 5) -> list[tuple[object, ...]]:
        rows: list[tuple[object, ...]] = [("move", "player", "played", "better", "score lost")]
        names = find_game(self.record.game).player_names
        for ply, at, played, better, loss in self.mistakes[:count]:
            rows.append(
                (
                    ply + 1,
                    names[at.to_move],
                    at.action_name(played),
                    at.action_name(better),
                    f"{loss:.2f}",
                )
            )
        return rows

    def _chart(self, cursor: int | None = None) -> Canvas:
        title = f"Expected score of {find_game(self.record.game).player_names[0]}, by {self.judge}"
        points = [Estimate(value, value, value) for value in self.values]
        return line_chart(
            title, "moves played", range(len(points)), points, (0, 1), cursor, (420, 280)
        )

    def __repr__(self) -> str:
        return f"Largest mistakes, by {self.judge}\n{report.text_table(self._table())}"

    def _repr_html_(self) -> str:
        return report.html_card(
            "Largest mistakes", report.html_table(self._table()), self._chart().svg()
        )


def as_searcher(agent: AgentLike) -> SearchAgent:
    judge = make_agent(agent)
    if not isinstance(judge, SearchAgent):
        raise InputError(
            f"{judge} does not search, so it has no values. Use mcts:10000 or zero:1000."
        )
    return judge


def review(record: GameRecord, judge: AgentLike = DEFAULT_JUDGE, *, seed: int = 0) -> Review:
    """Search every position of a game, for its course and its largest mistakes."""
    if not isinstance(record, GameRecord):
        raise InputError(f"Expected a GameRecord, not {shown(record)}.")
    searcher, game = as_searcher(judge), find_game(record.game)
    searcher._check_game(game)
    positions = [record.position(ply) for ply in range(len(record.moves) + 1)]
    playable = [position for position in positions if not position.is_over]
    values, best = [], []
    if playable:
        seeds = derive_seeds(np.uint64(check_seed(seed)), np.arange(len(playable)))
        findings = searcher._search(
            Turns(game, np.concatenate([words_of(p) for p in playable]), seeds)
        )
        best = findings.actions.tolist()
        for position, value in zip(
            playable, findings.values[range(len(best)), best].tolist(), strict=True
        ):
            values.append(1 - value if position.to_move else value)
        if np.isnan(values).any():
            raise InputError(f"{searcher} gives no values: it needs at least one simulation.")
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
