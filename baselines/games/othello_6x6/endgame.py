"""What Othello's exact search needs besides, to solve the 6x6 board from its start.

Far from the end a badly ordered move is costly, so there a shallow search orders the moves. And
in the first plies, mirror images share their entry in the table.
"""

from typing import Any

import numpy as np

from baselines.games import hooks
from baselines.games.othello.endgame import fewest_replies_first
from uttt_env.games.description import find_game
from uttt_env.kernels.bits import ONE, ZERO, i64, lowest_bit, popcount, u64
from uttt_env.kernels.jit import Bits, Index, inline
from uttt_env.kernels.othello import flips, neighbours, placements
from uttt_env.kernels.othello_6x6 import BOARD, SQUARES, Othello6x6

_CORNERS = u64(sum(1 << SQUARES[cell] for cell in (0, 5, 30, 35)))
_EDGES = BOARD & ~u64(0x00003C3C3C3C0000)
_IMAGES = np.zeros((8, 64), np.uint64)  # of each square, under each symmetry
_IMAGES[:, SQUARES] = np.take(SQUARES, find_game("othello-6x6").symmetries[:, :36])
_MOST_DISCS_TO_MIRROR = 6
_UNBOUNDED = 1000  # beyond any estimate


@inline
def _prospects(mine: Bits, theirs: Bits) -> Index:
    """One side's share of an estimate, in quarters of a disc. The weights come from a linear
    regression on solved positions, and affect only the solver's speed."""
    empty, moves = BOARD & ~(mine | theirs), placements(mine, theirs) & BOARD
    risky = neighbours(empty & _CORNERS)
    stable = mine & _CORNERS
    for _ in range(3):  # A run along an edge that starts in a corner can never be flipped.
        beside = stable << ONE | stable >> ONE | stable << u64(8) | stable >> u64(8)
        stable |= mine & _EDGES & beside
    return (
        7 * i64(popcount(moves & ~risky))
        + 12 * i64(popcount(moves & _CORNERS))
        + 20 * i64(popcount(mine & _CORNERS))
        + 9 * i64(popcount(stable))
        + 3 * i64(popcount(mine))
        - 7 * i64(popcount(mine & risky))
        - 6 * i64(popcount(mine & neighbours(empty)))
    )


@inline
def _estimate(mine: Bits, theirs: Bits, alpha: Index, beta: Index) -> Index:
    return _prospects(mine, theirs) - _prospects(theirs, mine)


def _one_ply_more(deeper: Any) -> Any:
    """Alpha-beta for one more ply than `deeper` searches, unrolled at compile time."""

    def search(mine: Bits, theirs: Bits, alpha: Index, beta: Index) -> Index:
        moves = placements(mine, theirs) & BOARD
        while True:  # With no move it passes once: the lowest bit of nothing is PASS.
            placed, turned = moves & ~(moves - ONE), flips(mine, theirs, lowest_bit(moves))
            alpha = max(alpha, -deeper(theirs ^ turned, mine | turned | placed, -beta, -alpha))
            moves ^= placed
            if moves == ZERO or alpha >= beta:
                return alpha

    search.__qualname__ = deeper.__qualname__ + "_more"
    return inline(search)


_two_plies = _one_ply_more(_one_ply_more(_estimate))
_four_plies = _one_ply_more(_one_ply_more(_two_plies))


@hooks.order_key.register(Othello6x6)
def _order_key(
    state: Othello6x6, summary: Bits, move: Bits, after: Othello6x6, next_summary: Bits
) -> Bits:
    """The opponent's estimate, plus a little for each reply, since fewer are quicker to refute."""
    empties, widest = hooks.open_cells(after), i64(_UNBOUNDED)
    if empties < 9:
        return fewest_replies_first(state, after, _CORNERS)
    if empties < 14:
        value = _estimate(after.mine, after.theirs, -widest, widest)
    elif empties < 19:
        value = _two_plies(after.mine, after.theirs, -widest, widest)
    else:
        value = _four_plies(after.mine, after.theirs, -widest, widest)
    replies = popcount(after.placements) + popcount(after.placements & _CORNERS)
    return u64(value + widest + 1) + u64(8) * replies


@inline
def _image(discs: Bits, symmetry: Index) -> Bits:
    image = ZERO
    while discs:
        image |= ONE << _IMAGES[symmetry, lowest_bit(discs)]
        discs &= discs - ONE
    return image


@hooks.table_key.register(Othello6x6)
def _table_key(state: Othello6x6) -> Any:
    key = state.mine, state.theirs, ZERO
    if popcount(state.mine | state.theirs) <= _MOST_DISCS_TO_MIRROR:
        for symmetry in range(1, len(_IMAGES)):
            image = _image(state.mine, symmetry), _image(state.theirs, symmetry), ZERO
            key = image if image < key else key
    return key
