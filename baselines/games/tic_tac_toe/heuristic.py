"""What minimax makes of an unfinished game: the marks in lines that can still be completed.

It is part of a fixed baseline, so do not tune it.
"""

from baselines.games.hooks import heuristic
from uttt_env.kernels.bits import ZERO, popcount
from uttt_env.kernels.jit import Bits, Index, inline
from uttt_env.kernels.tic_tac_toe import LINES, TicTacToe

_FOR_MARKS = (0, 5, 20, 0)  # what such a line is worth, by the marks already in it


@inline
def _prospects(marks: Bits, blockers: Bits) -> Index:
    total = 0
    for line in LINES:
        if line & blockers == ZERO:
            total += _FOR_MARKS[popcount(line & marks)]
    return total


@heuristic.register(TicTacToe)
def _heuristic(state: TicTacToe) -> Index:
    return _prospects(state.mine, state.theirs) - _prospects(state.theirs, state.mine)
