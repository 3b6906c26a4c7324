"""`minimax:3`: a fixed-depth search with a hand-written heuristic."""

import numpy as np

import baselines.search.heuristics  # noqa: F401  (registers each game's heuristic)
from baselines.search.agent import KernelSearchAgent, choose_among_best
from baselines.search.minimax import WON, value_moves
from baselines.search.tree import Findings
from uttt_env.agents.specs import write_spec
from uttt_env.errors import check_integer
from uttt_env.games.description import Game

MAX_DEPTH = 30


class MinimaxAgent(KernelSearchAgent):
    """Negamax with alpha-beta. Chooses uniformly among the moves of equal value.

    depth: plies, its own move included; a pass uses one
    """

    def __init__(self, depth: int = 3) -> None:
        self._depth = check_integer("depth", depth, 1, MAX_DEPTH)
        self.seconds_per_move = 4e-7 * 5.0**self._depth

    def __str__(self) -> str:
        return write_spec("minimax", self._depth)

    def search_states(
        self, game: Game, states: np.ndarray, seeds: np.ndarray, out: Findings, stop: np.ndarray
    ) -> None:
        values = np.full(out.values.shape, -2 * WON)
        value_moves[game.rules](
            states=states,
            stack=np.zeros((self._depth, states.shape[1]), np.uint64),
            untried=np.zeros((self._depth, 2), np.uint64),
            windows=np.zeros((self._depth, 2), np.int64),
            values=values,
            counts=out.visits,
            stop=stop,
        )
        out.actions[:] = choose_among_best(values, seeds)
        # Heuristic values are squeezed into the range of a score, in order. They are no forecast.
        squeezed = np.where(np.abs(values) == WON, np.sign(values), values / (np.abs(values) + 50))
        out.values[values >= -WON] = (1 + squeezed[values >= -WON]) / 2
