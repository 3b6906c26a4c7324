"""The compiled game interface: all that environments and searches know about a game.

A state is a NamedTuple of uint64, one class a game; an array stores it as a row of those words.
A *move* is a number below 128 that suits the game's bitboards, and a *set* of moves or cells is a
(low word, high word) pair. An *action* is the public number of a move.

A game registers the six functions under "What a game provides" and makes one `Rules`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from uttt_env.kernels.bits import ONE, ZERO, has_bit, i64, lowest_bit, nth_bit, popcount, u64
from uttt_env.kernels.jit import Array, Bits, Index, State, generic, inline
from uttt_env.kernels.lanes import select
from uttt_env.kernels.random import below
from uttt_env.kernels.vectors import bit_spreader

# What a game provides


@generic
def legal_moves(state: State) -> Any:
    """The set of legal moves: empty exactly when the game is over."""


@generic
def play(state: State, move: Bits) -> State:
    """The state after a legal move. Turns always alternate."""


@generic
def mover(state: State) -> Bits:
    """The player to move, 0 or 1."""


@generic
def result(state: State) -> Index:
    """+1, 0 or -1 for the player to move, in a finished game."""


@generic
def planes(state: State) -> Any:
    """One set of cells for each plane of the observation: first my marks, then theirs."""


@generic
def swap_sides(state: State) -> State:
    """The same board with the players' marks exchanged, to observe it from the other seat."""


# What `Rules` derives from the game's numbering


@generic
def action_of(state: State, move: Bits) -> Index:
    """The action that a move stands for."""


@generic
def move_of(state: State, action: Index) -> Bits:
    """The move for an action that is in range."""


@generic
def action_count(state: State) -> Index:
    """The size of the action space."""


@generic
def write_observation(state: State, out: Array, row: Index) -> None:
    """Fill observation number `row` of an int8 array."""


@generic
def write_mask(state: State, out: Array, row: Index) -> None:
    """Fill action mask number `row` of an int8 array."""


PLAYS_IN_LANES: set[type] = set()


class Rules:
    """A game's compiled side: its state class, and the move for each action.

    The first `cells` actions are the cells of the board, row by row. `in_lanes` says that `play`
    and `legal_moves` also compile for states side by side (see `lanes`), and are harmless when a
    finished game is given any move.
    """

    def __init__(
        self, state: Any, moves: Sequence[int], cells: int, plane_count: int, in_lanes: bool = False
    ) -> None:
        if in_lanes:
            PLAYS_IN_LANES.add(state)
        self.blank = state(*[ZERO] * len(state._fields))
        self.plane_count = plane_count
        self.action_count = count = len(moves)
        self.moves = move_table = np.array(moves, np.uint64)
        action_table = np.zeros(128, np.uint8)
        action_table[move_table] = np.arange(count)
        layout = [(plane, move) for move in moves[:cells] for plane in range(plane_count)]
        spread_planes, size = bit_spreader(layout), len(layout)
        spread_moves = bit_spreader([(0, move) for move in moves])

        action_of.register(state)(lambda s, move: i64(action_table[move]))
        move_of.register(state)(lambda s, action: move_table[u64(action)])
        action_count.register(state)(lambda s: count)
        write_observation.register(state)(
            lambda s, out, row: spread_planes(planes(s), out, row * size)
        )
        write_mask.register(state)(
            lambda s, out, row: spread_moves((legal_moves(s),), out, row * count)
        )


# What follows from those


def _word_addresses(context: Any, builder: Any, array: Any, value: Any, row: Any, n: int) -> Any:
    fields = context.make_array(array)(context, builder, value)
    first = builder.mul(row, row.type(n))
    indices = [builder.add(first, row.type(word)) for word in range(n)]
    if context.enable_boundscheck:
        for end in (indices[0], indices[-1]):
            cgutils.do_boundscheck(context, builder, end, fields.nitems)
    return [builder.gep(fields.data, [index]) for index in indices]


@intrinsic
def load(typing: Any, like: Any, states: Any, row: Any) -> Any:
    """State number `row` of an array, as a state of the same game as `like`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = _word_addresses(context, builder, states, args[1], args[2], len(like))
        return context.make_tuple(builder, like, [builder.load(word) for word in words])

    return like(like, states, types.intp), emit


@intrinsic
def store(typing: Any, state: Any, states: Any, row: Any) -> Any:
    """Write a state to row `row` of an array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = _word_addresses(context, builder, states, args[1], args[2], len(state))
        for value, word in zip(cgutils.unpack_tuple(builder, args[0]), words, strict=True):
            builder.store(value, word)

    return types.void(state, states, types.intp), emit


@inline
def is_over(state: State) -> bool:
    low, high = legal_moves(state)
    return (low | high) == ZERO


@inline
def result_for(state: State, player: Index) -> Index:
    """+1, 0 or -1 for `player`, in a finished game."""
    return result(state) * (1 - 2 * i64(mover(state) ^ u64(player)))


@inline
def move_count(state: State) -> Bits:
    low, high = legal_moves(state)
    return popcount(low) + popcount(high)


@inline
def random_move(moves: Any, stream: Bits) -> Bits:
    """A uniform choice from a set. Which word holds it is a coin flip in UTTT: so, no branch."""
    low, high = moves
    in_low = popcount(low)
    n = below(stream, in_low + popcount(high))
    is_high = n >= in_low
    bit = nth_bit(select(is_high, high, low), select(is_high, n - in_low, n))
    return bit + (u64(is_high) << u64(6))


@generic
def random_legal_move(state: State, stream: Bits) -> Bits:
    """`random_move` of the legal moves. A game may register a quicker way to the same move."""


random_legal_move.register(object)(lambda state, stream: random_move(legal_moves(state), stream))


@inline
def pop_move(moves: Any) -> Any:
    """The lowest move of a set that is not empty, and the set without it."""
    low, high = moves
    in_low = low != ZERO
    move = select(in_low, lowest_bit(low), lowest_bit(high) + u64(64))
    return move, (low & (low - ONE), select(in_low, high, high & (high - ONE)))


@inline
def is_legal(state: State, action: Index) -> bool:
    """Whether any integer is a legal action."""
    if u64(action) >= u64(action_count(state)):
        return False
    low, high = legal_moves(state)
    move = move_of(state, action)
    return has_bit(select(move < u64(64), low, high), move & u64(63))
