"""Othello for the exact search. A score is the mover's final lead in discs.

Moves that leave the fewest replies go first, and the last five squares have a search of their own.
"""

from typing import Any

import numpy as np

from baselines.games import hooks
from baselines.games.hooks import TOP_SCORE, UNFINISHED
from uttt_env.kernels.bits import ONE, ZERO, i64, lowest_bit, popcount, u64
from uttt_env.kernels.game import is_over
from uttt_env.kernels.jit import Bits, Index, inline
from uttt_env.kernels.othello import CORNERS, Othello, board_of, flips, neighbours

_LEAF_EMPTIES = 5  # At this many or fewer, ordering and the table cost more than they save.
_NO_SCORE = -TOP_SCORE - 1
_QUADRANTS = (u64(0x0F0F0F0F), u64(0xF0F0F0F0), u64(0x0F0F0F0F << 32), u64(0xF0F0F0F0 << 32))


@inline
def final_margin(board: Bits, mine: Bits, theirs: Bits) -> Index:
    """The mover's lead, with the empty squares going to the winner."""
    lead = i64(popcount(mine)) - i64(popcount(theirs))
    return lead + np.sign(lead) * i64(popcount(board & ~(mine | theirs)))


@inline
def _last_square(board: Bits, mine: Bits, theirs: Bits, beta: Index) -> Index:
    empty = board & ~(mine | theirs)
    square = lowest_bit(empty)  # With none left this is PASS, which flips nothing.
    lead = i64(popcount(mine)) - i64(popcount(theirs))
    turned = i64(popcount(flips(mine, theirs, square)))
    if turned:
        return lead + 2 * turned + 1
    turned = i64(popcount(flips(theirs, mine, square)))
    return lead - 2 * turned - 1 if turned else final_margin(board, mine, theirs)


def _one_square_more(deeper: Any) -> Any:
    """The leaf search for one more empty square than `deeper` handles, unrolled at compile time."""

    def search(board: Bits, mine: Bits, theirs: Bits, beta: Index) -> Index:
        empty, odd = board & ~(mine | theirs), ZERO
        for quadrant in _QUADRANTS:  # The last move in a region tends to be the good one.
            odd |= quadrant * (popcount(empty & quadrant) & ONE)
        for sign in range(1, -2, -2):  # The mover, and after a pass the other side.
            best, squares = _NO_SCORE, empty & neighbours(theirs)
            while squares:
                square = lowest_bit(squares & odd if squares & odd else squares)
                squares ^= ONE << square
                turned = flips(mine, theirs, square)
                if turned:
                    after = mine | turned | ONE << square
                    best = max(best, -deeper(board, theirs ^ turned, after, 1 - beta))
                    if best >= beta:
                        break
            if best > _NO_SCORE:
                return sign * best
            mine, theirs, beta = theirs, mine, 1 - beta
        return final_margin(board, mine, theirs)

    search.__qualname__ = deeper.__qualname__ + "_more"
    return inline(search)


_leaf_search = _last_square
for _ in range(_LEAF_EMPTIES - 1):
    _leaf_search = _one_square_more(_leaf_search)


@hooks.open_cells.register(Othello)
def _open_cells(state: Othello) -> Bits:
    return popcount(board_of(state) & ~(state.mine | state.theirs))


@hooks.table_thresholds.register(Othello)
def _table_thresholds(state: Othello) -> Any:
    return u64(7), u64(10)


@hooks.table_key.register(Othello)
def _table_key(state: Othello) -> Any:
    return state.mine, state.theirs, ZERO


@hooks.quick_bounds.register(Othello)
def _quick_bounds(state: Othello, summary: Bits) -> Any:
    if is_over(state):
        margin = final_margin(board_of(state), state.mine, state.theirs)
        return margin, margin
    squares = i64(popcount(board_of(state)))
    return -squares, squares


@hooks.leaf_bound.register(Othello)
def _leaf_bound(state: Othello, beta: Index) -> Index:
    if hooks.open_cells(state) > _LEAF_EMPTIES:
        return UNFINISHED
    return _leaf_search(board_of(state), state.mine, state.theirs, beta)


@inline
def fewest_replies_first(state: Othello, after: Othello, corners: Bits) -> Bits:
    """The replies, with corners counted twice, and the empty squares beside the mover's discs."""
    replies = popcount(after.placements) + popcount(after.placements & corners)
    exposure = popcount(neighbours(after.theirs) & board_of(after) & ~(after.mine | after.theirs))
    takes_corner = u64((after.theirs & ~state.mine & corners) != ZERO)
    return u64(8) * (replies + ONE) + u64(2) * exposure - u64(7) * takes_corner


@hooks.order_key.register(Othello)
def _order_key(
    state: Othello, summary: Bits, move: Bits, after: Othello, next_summary: Bits
) -> Bits:
    return fewest_replies_first(state, after, CORNERS)
