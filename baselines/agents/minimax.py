"""`minimax:3`: a fixed-depth search with a hand-written heuristic."""

import numpy as np

import baselines.kernels.heuristics  # noqa: F401  (registers each game's heuristic)
from baselines.agents.searching import SearchAgent, choose_among_best
from baselines.kernels.minimax import WON, value_moves
from baselines.kernels.tree import Findings
from uttt_env.agent import Turns
from uttt_env.errors import check_integer
from uttt_env.specs import write_spec

MAX_DEPTH = 30


class MinimaxAgent(SearchAgent):
    """Negamax with alpha-beta. Chooses uniformly among the moves of equal value.

    depth: plies, its own move included; a pass uses one
    """

    def __init__(self, depth: int = 3) -> None:
        self._depth = check_integer("depth", depth, 1, MAX_DEPTH)

    def __str__(self) -> str:
        return write_spec("minimax", self._depth)

    def _seconds_per_move(self) -> float:
        return 4e-7 * 5.0**self._depth

    def _search_rows(self, turns: Turns, findings: Findings, stop: np.ndarray) -> None:
        stack = np.zeros((self._depth, turns.states.shape[1]), np.uint64)
        untried, windows = (np.zeros((self._depth, 2), kind) for kind in (np.uint64, np.int64))
        values = np.full(findings.values.shape, -2 * WON)
        value_moves[turns.game.rules](
            turns.states, stack, untried, windows, values, findings.visits, stop
        )
        findings.actions[:] = choose_among_best(values, turns.seeds)
        # Heuristic values are squeezed into the range of a score, in order. They are no forecast.
        squeezed = np.where(np.abs(values) == WON, np.sign(values), values / (np.abs(values) + 50))
        findings.values[values >= -WON] = (1 + squeezed[values >= -WON]) / 2
