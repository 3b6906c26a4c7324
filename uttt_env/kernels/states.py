"""Entry points that read and advance stored states. `states` is a (count, words) uint64 array."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from uttt_env.kernels import game
from uttt_env.kernels.bits import ZERO, i64, is_raised, u64
from uttt_env.kernels.game import is_legal, is_over, load, move_of, mover, play, store
from uttt_env.kernels.jit import GAME, Array, Bits, Index, State, game_kernel, inline
from uttt_env.kernels.random import derive
from uttt_env.kernels.readouts import write_planes

# A state's status in one number: the player to move, or FINISHED plus the winner (2 for a draw).
ILLEGAL, FINISHED, DRAWN = -1, 2, 4
NO_ACTION = -1


@inline
def status_of(state: State) -> Index:
    if not is_over(state):
        return i64(mover(state))
    outcome = game.result_for(state, 0)
    return DRAWN if outcome == 0 else FINISHED + (outcome < 0)


@game_kernel
def describe(states: Array, statuses: Array, movers: Array) -> None:
    for row in range(len(states)):
        state = load(GAME, states, row)
        statuses[row], movers[row] = status_of(state), mover(state)


@game_kernel
def observe(states: Array, from_other_seat: bool, observations: Array) -> None:
    for row in range(len(states)):
        state = load(GAME, states, row)
        write_planes(game.swap_sides(state) if from_other_seat else state, observations, row)


@game_kernel
def mask(states: Array, masks: Array) -> None:
    for row in range(len(states)):
        game.write_mask(load(GAME, states, row), masks, row)


@game_kernel
def observe_one(words: Array, observation: Array, action_mask: Array) -> None:
    state = load(GAME, words, 0)
    write_planes(state, observation, 0)
    game.write_mask(state, action_mask, 0)


@game_kernel
def play_one(words: Array, action: int) -> Index:
    """Play in place and return the status; or return ILLEGAL and change nothing."""
    state = load(GAME, words, 0)
    if not is_legal(state, action):
        return ILLEGAL
    state = play(state, move_of(state, action))
    store(state, words, 0)
    return status_of(state)


@intrinsic
def _view_from(typing: Any, buffer: Any, offset: Any, number_type: Any) -> Any:
    """`np.frombuffer(buffer, number_type, offset=offset)`, which kernels cannot call."""
    array = types.Array(number_type.instance_type, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source = context.make_array(buffer)(context, builder, args[0])
        view = context.make_array(array)(context, builder)
        size = context.get_constant(types.intp, array.dtype.bitwidth // 8)
        view.data = builder.bitcast(builder.gep(source.data, [args[1]]), view.data.type)
        view.nitems = length = builder.udiv(builder.sub(source.nitems, args[1]), size)
        view.shape, view.strides = (cgutils.pack_array(builder, [each]) for each in (length, size))
        view.itemsize = size
        return view._getvalue()

    return array(buffer, types.intp, number_type), emit


@game_kernel
def play_packed(packed: Array, action: int) -> Index:
    """`play_one` for a packed state, whose list of legal actions it also brings up to date.

    A packed state is a bytearray, which Python copies and reads far more quickly than an array.
    `packed[1 : packed[0]]` are the legal actions in order, and the state's words come last.
    With NO_ACTION, only the list is written.
    """
    words = _view_from(packed, len(packed) - 8 * len(GAME), np.uint64)
    state = load(GAME, words, 0)
    if action != NO_ACTION:
        if not is_legal(state, action):
            return ILLEGAL
        state = play(state, move_of(state, action))
        store(state, words, 0)
    # The mask is written where the list belongs, and then squeezed into it from the left.
    listed, count = _view_from(packed, 1, np.int8), u64(0)
    game.write_mask(state, listed, 0)
    for candidate in range(u64(game.action_count(state))):
        is_allowed = listed[candidate]
        listed[count] = candidate
        count += u64(is_allowed)
    packed[0] = 1 + i64(count)
    return status_of(state)


@game_kernel
def play_rows(states: Array, rows: Array, actions: Array, statuses: Array) -> None:
    """`play_one` for some rows. `actions` and `statuses` go with `rows`."""
    for i in range(len(rows)):
        state = load(GAME, states, rows[i])
        statuses[i] = ILLEGAL
        if is_legal(state, actions[i]):
            state = play(state, move_of(state, actions[i]))
            store(state, states, rows[i])
            statuses[i] = status_of(state)


@game_kernel
def play_batch(states: Array, moves: Array, plies: Array, actions: Array) -> Index:
    """Play an action in each unfinished game, in place, and add it to that game's `moves`.

    Returns the first row whose action is illegal, or -1.
    """
    for row in range(len(states)):
        state = load(GAME, states, row)
        if is_legal(state, actions[row]):
            store(play(state, move_of(state, actions[row])), states, row)
            moves[row, plies[row]] = actions[row]
            plies[row] += 1
        elif not is_over(state):
            return row
    return -1


@inline
def _random_move(state: State, seed: Bits) -> Bits:
    return game.random_legal_move(state, derive(seed, 0))


@game_kernel
def random_actions(states: Array, seeds: Array, actions: Array) -> None:
    for row in range(len(states)):
        state = load(GAME, states, row)
        actions[row] = game.action_of(state, _random_move(state, seeds[row]))


@game_kernel
def random_playout(words: Array, seed: Bits, actions: Array) -> Index:
    """List random actions from a state to the end of its game, and return how many there are."""
    state, count = load(GAME, words, 0), 0
    while not is_over(state):
        move = _random_move(state, derive(seed, count))
        actions[count] = game.action_of(state, move)
        state, count = play(state, move), count + 1
    return count


@game_kernel
def replay(words: Array, actions: Array, implied: int, played: Array) -> tuple[Index, Index, Index]:
    """Play actions in place until one is illegal, listing them in `played`.

    The action `implied`, if any, is also played wherever the list leaves it out.
    Returns how many of `actions` were legal, the length of `played`, and the status.
    """
    state = load(GAME, words, 0)
    used = count = 0
    while used < len(actions):
        action = actions[used]
        if is_legal(state, action):
            used += 1
        elif is_legal(state, implied):
            action = implied
        else:
            break
        state = play(state, move_of(state, action))
        played[count] = action
        count += 1
    store(state, words, 0)
    return used, count, status_of(state)


@game_kernel
def perft(stack: Array, untried: Array, stop: Array) -> Index:
    """Count the sequences of `len(stack)` plies from `stack[0]`."""
    total, ply = ZERO, 0
    untried[0, 0], untried[0, 1] = game.legal_moves(load(GAME, stack, 0))
    while ply >= 0 and not is_raised(stop):
        state = load(GAME, stack, ply)
        if ply == len(stack) - 1:
            total += game.move_count(state)
            ply -= 1
        elif (untried[ply, 0] | untried[ply, 1]) == ZERO:
            ply -= 1
        else:
            move, rest = game.pop_move((untried[ply, 0], untried[ply, 1]))
            untried[ply, 0], untried[ply, 1] = rest
            ply += 1
            state = play(state, move)
            store(state, stack, ply)
            untried[ply, 0], untried[ply, 1] = game.legal_moves(state)
    return total
