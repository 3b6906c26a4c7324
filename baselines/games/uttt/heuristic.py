"""What minimax makes of an unfinished game: each side's chances of a line of boards.

It is part of a fixed baseline, so do not tune it.
"""

import numpy as np

from baselines.games.hooks import heuristic
from uttt_env.kernels.bits import ONE, ZERO, has_bit, i64, popcount, u64
from uttt_env.kernels.jit import Bits, Index, inline
from uttt_env.kernels.uttt import LINES, WON_SHIFT, Uttt, board_bits, counts_boards, is_free_move

_LINES = np.array(LINES, np.uint64)
_LINE_BOARDS = np.array([[b for b in range(9) if line >> b & 1] for line in LINES], np.uint64)
_FOR_MARKS = (1, 4, 14, 0)  # what a line that is still possible adds, by the marks already in it
_FREE_MOVE = 15


@inline
def _hold(marks: Bits, empty: Bits) -> Index:
    """Roughly the percentage chance of winning an open board: 0 if no line is left."""
    total = 0
    for line in _LINES:
        if line & ~(marks | empty) == ZERO:
            total += _FOR_MARKS[popcount(line & marks)]
    return min(20 + total, 70) if total else 0


@inline
def _prospects(low: Bits, high: Bits, state: Uttt) -> Index:
    """Each line of boards counts as the product of the holds on its three boards."""
    holds, total = ZERO, 0  # 7 bits for each board
    for board in range(9):
        empty = board_bits(state.open_low, state.open_high, board)
        hold = _hold(board_bits(low, high, board), empty) if empty else 0
        hold = 100 if has_bit(high >> WON_SHIFT, board) else hold
        holds |= u64(hold) << u64(7 * board)
        total += 3000 * hold * counts_boards(state)
    for line in range(8):
        product = ONE
        for place in range(3):
            product *= holds >> u64(7) * _LINE_BOARDS[line, place] & u64(127)
        total += i64(product)
    return total // 4000


@heuristic.register(Uttt)
def _heuristic(state: Uttt) -> Index:
    mine = _prospects(state.mine_low, state.mine_high, state)
    theirs = _prospects(state.theirs_low, state.theirs_high, state)
    return mine - theirs + _FREE_MOVE * is_free_move(state)
