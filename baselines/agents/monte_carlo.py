"""`mc:100`: flat Monte Carlo."""

import numpy as np

from baselines.search.agent import KernelSearchAgent, choose_among_best
from baselines.search.fused_search import SLOTS
from baselines.search.playouts import new_playouts, score_moves
from baselines.search.tree import Findings, new_leaves
from uttt_env.agents.specs import write_spec
from uttt_env.errors import check_integer
from uttt_env.games.description import Game

MAX_PLAYOUTS = 100_000_000


class MonteCarloAgent(KernelSearchAgent):
    """Runs random playouts after each legal move, and plays the move that scored best.

    playouts: how many for each move
    """

    width = SLOTS  # how many playouts run side by side

    def __init__(self, playouts: int = 100) -> None:
        self._playouts = check_integer("playouts", playouts, 1, MAX_PLAYOUTS)
        self.seconds_per_move = 5e-6 * self._playouts

    def __str__(self) -> str:
        return write_spec("mc", self._playouts)

    def search_states(
        self, game: Game, states: np.ndarray, seeds: np.ndarray, out: Findings, stop: np.ndarray
    ) -> None:
        scores = np.full(out.values.shape, -1.0)
        score_moves[game.rules](
            states=states,
            seeds=seeds,
            repeats=self._playouts,
            width=self.width,
            playouts=new_playouts(),
            leaves=new_leaves(game, SLOTS),
            scores=scores,
            stop=stop,
        )
        legal = scores >= 0
        out.visits[legal], out.values[legal] = self._playouts, scores[legal]
        out.actions[:] = choose_among_best(scores, seeds)
