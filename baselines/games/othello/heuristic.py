"""What minimax makes of an unfinished game: a weight for each square.

It is part of a fixed baseline, so do not tune it.
"""

import numpy as np

from baselines.games.hooks import heuristic
from uttt_env.kernels.bits import u64
from uttt_env.kernels.jit import Array, Index, inline
from uttt_env.kernels.othello import Othello

_TOP_HALF = [
    [30, -12, 0, -1, -1, 0, -12, 30],
    [-12, -15, -3, -3, -3, -3, -15, -12],
    [0, -3, 0, -1, -1, 0, -3, 0],
    [-1, -3, -1, -1, -1, -1, -3, -1],
]


def row_weights(top_half: list[list[int]]) -> np.ndarray:
    """(8, 256): the total weight of each pattern of discs in each row of the bitboards."""
    weights = np.pad(top_half + top_half[::-1], 4 - len(top_half))
    return weights @ (np.arange(256) >> np.arange(8)[:, None] & 1)


@inline
def weighted_lead(state: Othello, weights: Array) -> Index:
    """The weight of the mover's discs less that of the others, for a table from `row_weights`."""
    total = 0
    for row in range(8):
        total += weights[row, state.mine >> u64(8 * row) & u64(255)]
        total -= weights[row, state.theirs >> u64(8 * row) & u64(255)]
    return total


_ROW_WEIGHTS = row_weights(_TOP_HALF)


@heuristic.register(Othello)
def _heuristic(state: Othello) -> Index:
    return weighted_lead(state, _ROW_WEIGHTS)
