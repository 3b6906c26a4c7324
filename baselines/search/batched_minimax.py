"""Negamax with alpha-beta on many positions in step, so that a model judges leaves in batches."""

from collections.abc import Callable

import numpy as np

from baselines.search.tree import Findings
from uttt_env.games.description import Game
from uttt_env.kernels.states import DRAWN, FINISHED
from uttt_env.threads import raise_if_cancelled

WON = 2.0  # above any value of a model


class BatchedMinimax:
    """`judge(states)` gives each unfinished state's value for its mover, from -1 to 1."""

    def __init__(self, game: Game, judge: Callable[[np.ndarray], np.ndarray]) -> None:
        self._game, self._judge = game, judge

    def value_moves(self, states: np.ndarray, depth: int, out: Findings) -> np.ndarray:
        """Each move's value, or -inf. Each gets a full window, so equal values are true ties."""
        rows, actions = self._game.masks(states).nonzero()
        window = np.full(len(rows), WON)
        values = np.full(out.visits.shape, -np.inf)
        children = self._after(states[rows], actions)
        scores, out.visits[rows, actions] = self._negamax(children, depth - 1, -window, window)
        values[rows, actions] = -scores
        return values

    def _after(self, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        self._game.play(states, np.arange(len(states)), np.ascontiguousarray(actions))
        return states

    def _negamax(
        self, states: np.ndarray, depth: int, alpha: np.ndarray, beta: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each state's value, exact within its window, and how many leaves that took."""
        raise_if_cancelled()
        statuses, movers = self._game.describe(states)
        is_open = statuses < FINISHED
        results = np.select([statuses == DRAWN, statuses - FINISHED == movers], [0, WON], -WON)
        if depth == 0:
            if is_open.any():
                results[is_open] = self._judge(states[is_open])
            return results, np.ones(len(states), np.int64)

        best, leaves = np.where(is_open, alpha, results), (~is_open).astype(np.int64)
        untried = self._game.masks(states).view(bool)
        while len(rows := np.flatnonzero(untried.any(axis=1) & (best < beta))):
            if depth == 1:  # The last ply goes all at once: large batches gain more than cut-offs.
                rows, actions = untried.nonzero()
            else:
                actions = untried[rows].argmax(axis=1)
            untried[rows, actions] = False
            children = self._after(states[rows], actions)
            values, counts = self._negamax(children, depth - 1, -beta[rows], -best[rows])
            np.maximum.at(best, rows, -values)
            np.add.at(leaves, rows, counts)
        return best, leaves
