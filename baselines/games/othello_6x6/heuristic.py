"""What minimax makes of an unfinished game: a weight for each square, as on the full board.

It is part of a fixed baseline, so do not tune it.
"""

from baselines.games.hooks import heuristic
from baselines.games.othello.heuristic import row_weights, weighted_lead
from uttt_env.kernels.jit import Index
from uttt_env.kernels.othello_6x6 import Othello6x6

_TOP_HALF = [
    [30, -12, 0, 0, -12, 30],
    [-12, -15, -3, -3, -15, -12],
    [0, -3, -1, -1, -3, 0],
]
_ROW_WEIGHTS = row_weights(_TOP_HALF)


@heuristic.register(Othello6x6)
def _heuristic(state: Othello6x6) -> Index:
    return weighted_lead(state, _ROW_WEIGHTS)
