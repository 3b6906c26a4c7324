"""Exact Othello endgames: a null-window alpha-beta search with a hash table.

`probe` answers one question, whether the final margin is at least `beta`, with a bound that may say
more (fail-soft). The caller narrows in on the exact margin, and the table makes each question cheap
after the last. Moves that leave the fewest replies go first.
"""

from typing import Any

import numpy as np

from uttt_env.kernels.bits import ONE, ZERO, i64, is_raised, lowest_bit, popcount, u64
from uttt_env.kernels.jit import Array, Bits, Index, inline, kernel
from uttt_env.kernels.othello import CORNERS, PASS, flips, neighbours, placements

MAX_MOVES, MAX_PLIES = 40, 128
_LEAF_EMPTIES = 5  # At this many or fewer, ordering and the table cost more than they save.
_TABLE_EMPTIES = 7
_LOOKAHEAD_EMPTIES = 10  # From here up, see whether the table already refutes a move.
_NO_SCORE = -65
_QUADRANTS = (u64(0x0F0F0F0F), u64(0xF0F0F0F0), u64(0x0F0F0F0F << 32), u64(0xF0F0F0F0 << 32))

# A table row: the two bitboards, then as bytes the lower and upper bounds + 64, and the best move.
TABLE_WORDS = 3
# A frame of the search's stack, in `boards` and `frames`.
_MINE, _THEIRS = 0, 1
_BETA, _BEST, _BEST_MOVE, _MOVE, _LEFT = range(5)
FRAME_WORDS = 5


@inline
def final_margin(mine: Bits, theirs: Bits) -> Index:
    """The mover's lead, with the empty squares going to the winner."""
    lead = i64(popcount(mine)) - i64(popcount(theirs))
    return lead + np.sign(lead) * i64(popcount(~(mine | theirs)))


@inline
def _last_square(mine: Bits, theirs: Bits, beta: Index) -> Index:
    empty = ~(mine | theirs)
    square = lowest_bit(empty)  # With none left this is PASS, which flips nothing.
    lead = i64(popcount(mine)) - i64(popcount(theirs))
    turned = i64(popcount(flips(mine, theirs, square)))
    if turned:
        return lead + 2 * turned + 1
    turned = i64(popcount(flips(theirs, mine, square)))
    return lead - 2 * turned - 1 if turned else final_margin(mine, theirs)


def _one_square_more(deeper: Any) -> Any:
    """The leaf search for one more empty square than `deeper` handles, unrolled at compile time."""

    def search(mine: Bits, theirs: Bits, beta: Index) -> Index:
        empty, odd = ~(mine | theirs), ZERO
        for quadrant in _QUADRANTS:  # The last move in a region tends to be the good one.
            odd |= quadrant * (popcount(empty & quadrant) & ONE)
        for sign in range(1, -2, -2):  # The mover, and after a pass the other side.
            best, squares = _NO_SCORE, empty & neighbours(theirs)
            while squares:
                square = lowest_bit(squares & odd if squares & odd else squares)
                squares ^= ONE << square
                turned = flips(mine, theirs, square)
                if turned:
                    best = max(
                        best, -deeper(theirs ^ turned, mine | turned | ONE << square, 1 - beta)
                    )
                    if best >= beta:
                        break
            if best > _NO_SCORE:
                return sign * best
            mine, theirs, beta = theirs, mine, 1 - beta
        return final_margin(mine, theirs)

    search.__qualname__ = deeper.__qualname__ + "_more"
    return inline(search)


_leaf_search = _last_square
for _ in range(_LEAF_EMPTIES - 1):
    _leaf_search = _one_square_more(_leaf_search)


@inline
def _slot(table: Array, mine: Bits, theirs: Bits) -> Bits:
    mixed = mine * u64(0x9E3779B97F4A7C15) ^ (theirs ^ theirs >> u64(29)) * u64(0xC2B2AE3D27D4EB4F)
    return ((mixed >> u64(32)) * u64(len(table))) >> u64(32)


@inline
def _recall(table: Array, mine: Bits, theirs: Bits) -> Any:
    """The known lower and upper bounds, and the best move so far."""
    slot = _slot(table, mine, theirs)
    if table[slot, 0] != mine or table[slot, 1] != theirs:
        return -64, 64, PASS
    entry = i64(table[slot, 2])
    return (entry & 255) - 64, (entry >> 8 & 255) - 64, entry >> 16


@inline
def _remember(
    table: Array, mine: Bits, theirs: Bits, score: Index, beta: Index, move: Index
) -> None:
    lower, upper, old_move = _recall(table, mine, theirs)
    if score >= beta:
        lower = score
    else:
        upper, move = score, move if old_move == PASS else old_move
    slot = _slot(table, mine, theirs)
    table[slot, 0], table[slot, 1] = mine, theirs
    table[slot, 2] = lower + 64 | upper + 64 << 8 | move << 16


@inline
def _open(mine: Bits, theirs: Bits, beta: Index, table: Array, keys: Array, ply: Index) -> Any:
    """Return (score, 0) if a node needs no search. Otherwise list its moves and return their count.

    A key is a move plus 128 times how late to try it.
    """
    empties, favourite = popcount(~(mine | theirs)), PASS
    if empties <= _LEAF_EMPTIES:
        return _leaf_search(mine, theirs, beta), 0
    if empties >= _TABLE_EMPTIES:
        lower, upper, favourite = _recall(table, mine, theirs)
        if lower >= beta or upper < beta:
            return lower if lower >= beta else upper, 0
    squares, count = placements(mine, theirs), 0
    if squares == ZERO:
        keys[ply, 0] = PASS
        return final_margin(mine, theirs), int(placements(theirs, mine) != ZERO)
    while squares:
        square = lowest_bit(squares)
        squares &= squares - ONE
        turned = flips(mine, theirs, square)
        other, own = theirs ^ turned, mine | turned | ONE << square
        if empties >= _LOOKAHEAD_EMPTIES and -_recall(table, other, own)[1] >= beta:
            return -_recall(table, other, own)[1], 0
        replies = placements(other, own)
        lateness = u64(8) * (popcount(replies) + popcount(replies & CORNERS) + ONE)
        lateness += u64(2) * popcount(neighbours(own) & ~(own | other))
        lateness -= u64(7) * (CORNERS >> square & ONE)
        keys[ply, count] = square + lateness * u64(128) * u64(square != favourite)
        count += 1
    return 0, count


@inline
def _take_earliest(keys: Array, ply: Index, left: Index) -> Bits:
    place = 0
    for other in range(1, left):
        if keys[ply, other] < keys[ply, place]:
            place = other
    move = keys[ply, place] & u64(127)
    keys[ply, place] = keys[ply, left - 1]
    return move


@kernel
def probe(beta: int, table: Array, boards: Array, frames: Array, keys: Array, stop: Array) -> Index:
    """For `boards[0]`: a lower bound of at least `beta`, or an upper one below it."""
    ply, mine, theirs = 0, boards[0, _MINE], boards[0, _THEIRS]
    while not is_raised(stop):
        score, count = _open(mine, theirs, beta, table, keys, ply)
        if count:
            boards[ply, _MINE], boards[ply, _THEIRS] = mine, theirs
            frames[ply, _BETA], frames[ply, _BEST], frames[ply, _LEFT] = beta, _NO_SCORE, count
        else:
            while True:  # Hand the score up until a node has moves left that could matter.
                if ply == 0:
                    return score
                ply -= 1
                if -score > frames[ply, _BEST]:
                    frames[ply, _BEST], frames[ply, _BEST_MOVE] = -score, frames[ply, _MOVE]
                score, beta = frames[ply, _BEST], frames[ply, _BETA]
                mine, theirs = boards[ply, _MINE], boards[ply, _THEIRS]
                if score < beta and frames[ply, _LEFT]:
                    break
                if popcount(~(mine | theirs)) >= _TABLE_EMPTIES:
                    _remember(table, mine, theirs, score, beta, frames[ply, _BEST_MOVE])
        move = _take_earliest(keys, ply, frames[ply, _LEFT])
        frames[ply, _MOVE] = move
        frames[ply, _LEFT] -= 1
        turned = flips(mine, theirs, move)
        disc = ZERO if move == PASS else ONE << move
        mine, theirs, beta, ply = theirs ^ turned, mine | turned | disc, 1 - beta, ply + 1
    return 0
