"""`mc:100`: flat Monte Carlo."""

import numpy as np

from baselines.agents.searching import SearchAgent, choose_among_best
from baselines.kernels.playouts import new_lanes, score_moves
from baselines.kernels.tree import Findings
from uttt_env.agent import Turns
from uttt_env.errors import check_integer
from uttt_env.kernels.lanes import LANES
from uttt_env.specs import write_spec

MAX_PLAYOUTS = 100_000_000


class MonteCarloAgent(SearchAgent):
    """Runs random playouts after each legal move, and plays the move that scored best.

    playouts: how many for each move
    """

    _width = LANES

    def __init__(self, playouts: int = 100) -> None:
        self._playouts = check_integer("playouts", playouts, 1, MAX_PLAYOUTS)

    def __str__(self) -> str:
        return write_spec("mc", self._playouts)

    def _seconds_per_move(self) -> float:
        return 5e-6 * self._playouts

    def _search_rows(self, turns: Turns, findings: Findings, stop: np.ndarray) -> None:
        scores, lanes = np.full(findings.values.shape, -1.0), new_lanes(turns.states.shape[1])
        score_moves[turns.game.rules](
            turns.states, turns.seeds, self._playouts, self._width, lanes, scores, stop
        )
        legal = scores >= 0
        findings.visits[legal], findings.values[legal] = self._playouts, scores[legal]
        findings.actions[:] = choose_among_best(scores, turns.seeds)
