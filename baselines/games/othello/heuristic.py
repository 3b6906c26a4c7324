"""What minimax makes of an unfinished game: a weight for each square.

It is part of a fixed baseline, so do not tune it.
"""

import numpy as np

from baselines.games.hooks import heuristic
from uttt_env.kernels.bits import u64
from uttt_env.kernels.jit import Index
from uttt_env.kernels.othello import Othello

_TOP_HALF = [
    [30, -12, 0, -1, -1, 0, -12, 30],
    [-12, -15, -3, -3, -3, -3, -15, -12],
    [0, -3, 0, -1, -1, 0, -3, 0],
    [-1, -3, -1, -1, -1, -1, -3, -1],
]
# The total weight of each pattern of discs in each row.
_ROW_WEIGHTS = np.array(_TOP_HALF + _TOP_HALF[::-1]) @ (np.arange(256) >> np.arange(8)[:, None] & 1)


@heuristic.register(Othello)
def _heuristic(state: Othello) -> Index:
    total = 0
    for row in range(8):
        total += _ROW_WEIGHTS[row, state.mine >> u64(8 * row) & u64(255)]
        total -= _ROW_WEIGHTS[row, state.theirs >> u64(8 * row) & u64(255)]
    return total
