"""Othello's inputs: both sides' discs and moves, and a few counts."""

from typing import Any

from baselines.games.hooks import input_bits, is_cornered, move_kind
from baselines.games.profile import Inputs
from uttt_env.kernels.bits import ONE, ZERO, popcount, u64
from uttt_env.kernels.jit import Bits, inline
from uttt_env.kernels.othello import CORNERS, Othello, neighbours, placements

INPUTS = Inputs(
    "othello-1",
    [[(64 * word + square, square) for square in range(64)] for word in range(4)]
    + [[(256 + bit, None) for bit in range(64)]],
)


@inline
def one_hot(count: Bits, size: int, start: int) -> Bits:
    return ONE << u64(start) + min(count, u64(size - 1))


@input_bits.register(Othello)
def _input_bits(state: Othello) -> Any:
    replies, discs = placements(state.theirs, state.mine), popcount(state.mine | state.theirs)
    counts = (
        one_hot(popcount(state.placements), 15, 0)
        | one_hot(popcount(replies), 15, 15)
        # A side with very few discs can be wiped out.
        | one_hot(popcount(state.mine), 8, 30)
        | one_hot(popcount(state.theirs), 8, 38)
        | one_hot(discs >> u64(2), 16, 46)
        | one_hot(discs & ONE, 2, 62)
    )
    return state.mine, state.theirs, state.placements, replies, counts


@is_cornered.register(Othello)
def _is_cornered(state: Othello) -> bool:
    return popcount(state.mine) <= 3


@move_kind.register(Othello)
def _move_kind(state: Othello, words: Any, move: Bits, after: Othello) -> Bits:
    """The stage of the game, the replies left, the exposed discs made, and a corner given."""
    filled = after.mine | after.theirs
    exposed = popcount((after.theirs ^ state.mine) & neighbours(~filled))
    return (
        min(popcount(filled) >> u64(4), u64(3)) << u64(8)
        | min(popcount(after.placements), u64(15)) << u64(4)
        | min(exposed, u64(7)) << ONE
        | u64(after.placements & CORNERS != ZERO)
    )
