"""Othello on two bitboards. A square's bit is its action, and move 64 is the pass.

         a  b  c  d  e  f  g  h
    1    0  1  2  3  4  5  6  7
    2    8  9 10 11 12 13 14 15
         ...
    8   56 57 58 59 60 61 62 63

The four lines through a square are worked on at once, stacked in one vector. A smaller board
uses the middle of the same bitboards, and only leaves out the squares around it.
"""

from typing import Any, NamedTuple

import numpy as np

from uttt_env.kernels import game
from uttt_env.kernels.bits import ALL, ONE, ZERO, i64, nth_bit, popcount, u64
from uttt_env.kernels.jit import GAME, Array, Bits, Index, game_kernel, generic, inline
from uttt_env.kernels.lanes import look_up_row, restack_or, select, stack, true_lanes, unstack_or
from uttt_env.kernels.random import below

PASS = 64
CORNERS = u64(0x8100000000000081)
_INNER_COLUMNS = u64(0x7F7F7F7F7F7F7F7F)  # all but column h
_LINES = ((0, 1), (1, 0), (1, 1), (1, -1))  # (row step, column step), towards higher bits
_STEPS = tuple(u64(8 * down + across) for down, across in _LINES)
# A disc in column a or h cannot be flipped sideways. Leaving those out stops shifts from wrapping.
_FLIPPABLE = tuple(u64(0x7E7E7E7E7E7E7E7E) if across else ALL for _, across in _LINES)


def _ray(square: int, down: int, across: int) -> int:
    cells = ((square // 8 + k * down, square % 8 + k * across) for k in range(1, 8))
    return sum(1 << 8 * row + column for row, column in cells if 0 <= row < 8 and 0 <= column < 8)


# For each move, the squares seen along the 4 rising and the 4 falling directions. A pass sees none.
_RAYS = np.zeros((PASS + 1, 2, 4), np.uint64)
_RAYS[:PASS] = [
    [[_ray(square, sign * down, sign * across) for down, across in _LINES] for sign in (1, -1)]
    for square in range(PASS)
]


class Othello(NamedTuple):
    mine: Bits  # the discs of the player to move
    theirs: Bits
    placements: Bits  # the squares where the player to move may play
    status: Bits  # bit 0: the player to move; bit 1: that player must pass


@generic
def board_of(state: Othello) -> Bits:
    """The squares that this size of board has."""


board_of.register(Othello)(lambda state: ALL)


@inline
def neighbours(squares: Bits) -> Bits:
    """These squares and all that touch them."""
    row = squares | (squares & _INNER_COLUMNS) << ONE | (squares >> ONE) & _INNER_COLUMNS
    return row | row << u64(8) | row >> u64(8)


@inline
def _on_each_line(squares: Bits) -> Any:
    return stack(squares, (squares, squares, squares, squares))


@inline
def _placements(like: Bits, own: Any, other: Any) -> Bits:
    """The empty squares that end a run of their discs which starts at one of mine."""
    step, empty = stack(like, _STEPS), ~(own | other)
    double = step + step
    other &= stack(like, _FLIPPABLE)
    # Runs grow by one disc twice, then by an adjacent pair twice: six is the longest.
    pairs_up = other & (other << step)
    pairs_down = pairs_up >> step
    up, down = other & (own << step), other & (own >> step)
    up, down = up | other & (up << step), down | other & (down >> step)
    up, down = up | pairs_up & (up << double), down | pairs_down & (down >> double)
    up, down = up | pairs_up & (up << double), down | pairs_down & (down >> double)
    return unstack_or((up << step | down >> step) & empty)


@inline
def placements(mine: Bits, theirs: Bits) -> Bits:
    return _placements(mine, _on_each_line(mine), _on_each_line(theirs))


@inline
def _flips_on_each_line(mine: Bits, theirs: Bits, move: Bits) -> Any:
    """The discs that a move turns: on each ray, those before the first blocker, if it is mine."""
    step, rays = stack(mine, _STEPS), look_up_row(_RAYS, move)
    own, other = _on_each_line(mine), _on_each_line(theirs)

    # Rising, the first blocker is the lowest bit, and subtracting 1 marks all below it.
    ray = stack(mine, rays[:4])
    blockers = ray & ~other
    borrowed = blockers - ONE
    rising = select(blockers & ~borrowed & own == ZERO, ZERO, ray & other & borrowed)

    # Falling, it is the highest bit, so the blockers cast a shadow down the ray.
    ray = stack(mine, rays[4:])
    blockers = ray & ~other
    double = step + step
    shadow = blockers | blockers >> step
    shadow |= shadow >> double
    shadow |= shadow >> (double + double)
    falling = select(blockers & ~(shadow >> step) & own == ZERO, ZERO, ray & ~shadow)
    return rising | falling


@inline
def flips(mine: Bits, theirs: Bits, move: Bits) -> Bits:
    return unstack_or(_flips_on_each_line(mine, theirs, move))


@inline
def _settle(like: Othello, mine: Bits, theirs: Bits, squares: Bits, player: Bits) -> Othello:
    """A state of the same class as `like`, in which the mover passes if that is forced."""
    squares &= board_of(like)
    if true_lanes(squares == ZERO):
        replies = placements(theirs, mine) & board_of(like)
        player |= select((squares == ZERO) & (replies != ZERO), u64(2), ZERO)
    return type(like)(mine, theirs, squares, player)


@game.legal_moves.register(Othello)
def _legal_moves(state: Othello) -> Any:
    return state.placements, state.status >> ONE


@game.play.register(Othello)
def _play(state: Othello, move: Bits) -> Othello:
    by_line = _flips_on_each_line(state.mine, state.theirs, move)
    turned, everywhere = unstack_or(by_line), restack_or(by_line)
    placed = state.mine | select(move == u64(PASS), ZERO, ONE << (move & u64(63)))
    own, other = _on_each_line(state.theirs) ^ everywhere, _on_each_line(placed) | everywhere
    squares = _placements(turned, own, other)
    return _settle(state, state.theirs ^ turned, placed | turned, squares, ~state.status & ONE)


@game.random_legal_move.register(Othello)
def _random_legal_move(state: Othello, stream: Bits) -> Bits:
    """A pass is rare, so here a branch beats the general way."""
    if state.placements == ZERO:
        return u64(PASS)
    return nth_bit(state.placements, below(stream, popcount(state.placements)))


@game.mover.register(Othello)
def _mover(state: Othello) -> Bits:
    return state.status & ONE


@game.result.register(Othello)
def _result(state: Othello) -> Index:
    mine, theirs = popcount(state.mine), popcount(state.theirs)
    return i64(mine > theirs) - i64(mine < theirs)


@game.planes.register(Othello)
def _planes(state: Othello) -> Any:
    return (state.mine, ZERO), (state.theirs, ZERO), (state.placements, ZERO)


@game.swap_sides.register(Othello)
def _swap_sides(state: Othello) -> Othello:
    return type(state)(state.theirs, state.mine, state.placements, state.status)


@game_kernel
def set_up(owners: Array, player: int, out: Array) -> None:
    """Store the state with these owners of the squares (-1 for empty) and this player to move."""
    mine = theirs = ZERO
    for cell in range(len(owners)):
        mine |= u64(owners[cell] == player) << game.move_of(GAME, cell)
        theirs |= u64(owners[cell] == 1 - player) << game.move_of(GAME, cell)
    game.store(_settle(GAME, mine, theirs, placements(mine, theirs), u64(player)), out, 0)


RULES = game.Rules(Othello, moves=range(PASS + 1), cells=64, plane_count=3, in_lanes=True)
