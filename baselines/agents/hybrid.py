"""`hybrid:0.8`: minimax early, flat Monte Carlo late."""

import numpy as np

from baselines.agents.minimax import MinimaxAgent
from baselines.agents.monte_carlo import MonteCarloAgent
from baselines.agents.searching import SearchAgent, blank_findings
from baselines.kernels.tree import Findings
from uttt_env.agent import Turns
from uttt_env.errors import check_number
from uttt_env.specs import write_spec

_DEPTH, _PLAYOUTS = 3, 100


class HybridAgent(SearchAgent):
    """Plays as minimax until enough of the board is filled, and then as flat Monte Carlo.

    switch: minimax plays while the share of filled cells is at most this
    depth: of minimax
    playouts: of Monte Carlo, for each move
    """

    def __init__(
        self, switch: float = 0.8, *, depth: int = _DEPTH, playouts: int = _PLAYOUTS
    ) -> None:
        self._switch = check_number("switch", switch, 0, 1)
        self._early, self._late = MinimaxAgent(depth), MonteCarloAgent(playouts)
        self._options = {
            "depth": depth != _DEPTH and depth,
            "playouts": playouts != _PLAYOUTS and playouts,
        }

    def __str__(self) -> str:
        return write_spec("hybrid", self._switch, **self._options)

    def _seconds_per_move(self) -> float:
        return (self._early._seconds_per_move() + self._late._seconds_per_move()) / 2

    def _search_rows(self, turns: Turns, findings: Findings, stop: np.ndarray) -> None:
        filled = turns.game.observations(turns.states)[..., :2].sum(axis=(1, 2, 3))
        early = filled / turns.game.side**2 <= self._switch
        for agent, rows in ((self._early, early.nonzero()[0]), (self._late, (~early).nonzero()[0])):
            if len(rows):
                part = turns.subset(rows)
                found = blank_findings(part)
                agent._search_rows(part, found, stop)
                for whole, some in zip(findings, found, strict=True):
                    whole[rows] = some
