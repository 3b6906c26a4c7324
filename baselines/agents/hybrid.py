"""`hybrid:0.8`: minimax early, flat Monte Carlo late."""

import numpy as np

from baselines.agents.minimax import MinimaxAgent
from baselines.agents.monte_carlo import MonteCarloAgent
from baselines.search.agent import KernelSearchAgent, blank_findings
from baselines.search.tree import Findings
from uttt_env.agents.specs import write_spec
from uttt_env.errors import check_number
from uttt_env.games.description import Game

_DEPTH, _PLAYOUTS = 3, 100


class HybridAgent(KernelSearchAgent):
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
        self.seconds_per_move = (self._early.seconds_per_move + self._late.seconds_per_move) / 2
        self._options = {
            "depth": depth != _DEPTH and depth,
            "playouts": playouts != _PLAYOUTS and playouts,
        }

    def __str__(self) -> str:
        return write_spec("hybrid", self._switch, **self._options)

    def search_states(
        self, game: Game, states: np.ndarray, seeds: np.ndarray, out: Findings, stop: np.ndarray
    ) -> None:
        filled = game.observations(states)[..., :2].sum(axis=(1, 2, 3))
        is_early = filled / game.side**2 <= self._switch
        for agent, is_its_turn in ((self._early, is_early), (self._late, ~is_early)):
            if len(rows := is_its_turn.nonzero()[0]):
                found = blank_findings(game, len(rows))
                agent.search_states(game, states[rows], seeds[rows], found, stop)
                for whole, part in zip(out, found, strict=True):
                    whole[rows] = part
