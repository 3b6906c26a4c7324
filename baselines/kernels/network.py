"""The evaluator of `zero`: a small network in 16-bit integers, and the PUCT bonus (Rosin 2011).

    inputs -> hidden (clipped ReLU) -+-> a logit for each legal move, plus its kind's bias
                                     +-> second layer (ReLU) -> value (tanh)

Few inputs are on, so the first layer is a sum of rows. Integers halve the memory traffic, which is
the cost of that sum, and make it the same on every CPU.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from baselines.kernels import tree
from baselines.kernels.features import input_bits, is_cornered, move_kind
from baselines.kernels.playouts import Lanes
from uttt_env.kernels.bits import ONE, ZERO, lowest_bit, u64
from uttt_env.kernels.game import (
    action_of,
    is_over,
    legal_moves,
    load,
    move_count,
    mover,
    play,
    pop_move,
    result,
)
from uttt_env.kernels.jit import GAME, Array, Bits, Index, Real, State, game_kernel, inline
from uttt_env.kernels.random import derive
from uttt_env.kernels.vectors import clip, load_vector, multiply_add, reduce_sum, store_vector

BLOCK = 128  # hidden units summed at once, in registers
HIDDEN_LIMIT, WEIGHT_LIMIT = 8, 8
INPUT_SCALE, OUTPUT_SCALE = 512, 1024  # the integers for 1.0; so sums must stay within ±64
_UNSCALE = np.float32(1 / (INPUT_SCALE * OUTPUT_SCALE))
_TRY_FIRST = np.float32(1e4)


class Puct(NamedTuple):
    """A child's score is `mean + c * prior * sqrt(N) / (n + 1)`."""

    first: Array  # (bits + 1, hidden) int16: a row for each input bit, then the bias
    heads: Array  # (second + actions, hidden) int16: the second layer, then the policy
    head_bias: Array  # (second + actions,) float32
    value: Array  # (second + 1,) float32: weights, then the bias
    kind_bias: Array  # (KINDS,) float32
    active: Array  # (bits,) uint64, scratch: where the rows of the inputs that are on start
    hidden: Array  # (hidden,) int16, scratch
    c: float
    caution: float  # an unvisited child is valued this far below its parent
    prove: bool  # whether to look for moves that win by force within three plies
    explore: bool  # for self-play: try every root move once, and flatten the root's priors


@inline
def _fill_hidden(net: Puct, words: Any) -> None:
    width, count = u64(len(net.hidden)), ZERO
    for place in range(len(words)):
        word = words[place]
        while word:
            net.active[count] = (u64(64 * place) + lowest_bit(word)) * width
            word &= word - ONE
            count += ONE
    for start in range(ZERO, width, u64(BLOCK)):
        total = load_vector(net.first, u64(len(net.first) - 1) * width + start, BLOCK)
        for i in range(count):
            total += load_vector(net.first, net.active[i] + start, BLOCK)
        store_vector(net.hidden, start, clip(total, 0, HIDDEN_LIMIT * INPUT_SCALE))


@inline
def _head(net: Puct, row: Index) -> Real:
    width = len(net.hidden)
    weights = load_vector(net.heads, row * width, BLOCK)
    sums = multiply_add(weights, load_vector(net.hidden, 0, BLOCK))
    for start in range(BLOCK, width, BLOCK):
        weights = load_vector(net.heads, row * width + start, BLOCK)
        sums += multiply_add(weights, load_vector(net.hidden, start, BLOCK))
    return np.float32(reduce_sum(sums)) * _UNSCALE + net.head_bias[u64(row)]


@inline
def _value(net: Puct) -> Real:
    second = len(net.value) - 1
    total = net.value[second]
    for unit in range(second):
        total += max(_head(net, unit), np.float32(0)) * net.value[unit]
    return np.float32(math.tanh(total))


@inline
def _can_win_at_once(state: State) -> bool:
    moves = legal_moves(state)
    for _ in range(move_count(state)):
        move, moves = pop_move(moves)
        after = play(state, move)
        if is_over(after) and result(after) < 0:
            return True
    return is_over(state) and result(state) > 0


@inline
def _is_lost_at_once(state: State) -> bool:
    """Whether the mover has lost, or is cornered and each move lets the opponent win at once.

    Such traps, like Othello's early wipe-outs, are too rare for the policy to learn to look for.
    """
    count, moves = move_count(state), legal_moves(state)
    if count == ZERO or not is_cornered(state):
        return count == ZERO and result(state) < 0
    for _ in range(count):
        move, moves = pop_move(moves)
        if not _can_win_at_once(play(state, move)):
            return False
    return True


@inline
def _set_priors(
    net: Puct, pool: tree.Tree, index: Bits, state: State, words: Any, is_root: bool
) -> None:
    parent = pool.nodes[index]
    first, end = u64(parent.first), u64(parent.first) + u64(parent.children)
    exploring = net.explore and is_root
    top = np.float32(-1e30)
    for child in range(first, end):
        node = pool.nodes[child]
        move = u64(node.move)
        after = play(state, move)
        node.prior = _head(net, len(net.value) - 1 + action_of(state, move))
        node.prior += net.kind_bias[move_kind(state, words, move, after)]
        top = max(top, node.prior)
        if net.prove and _is_lost_at_once(after):
            node.proof, parent.proof = tree.WIN, tree.LOSS
    total, sharpness = np.float32(0), np.float32(0.8 if exploring else 1)
    for child in range(first, end):
        pool.weights[child] = math.exp((pool.nodes[child].prior - top) * sharpness)
        total += pool.weights[child]
    for child in range(first, end):
        pool.nodes[child].prior = pool.weights[child] = pool.weights[child] / total
        if exploring:
            pool.values[child] = _TRY_FIRST


@tree.evaluate.register(Puct)
def _evaluate(net: Puct, like: State, pool: tree.Tree, lanes: Lanes, live: Bits) -> None:
    while live:
        lane = lowest_bit(live)
        live &= live - ONE
        state, depth = load(like, lanes.states, lane), pool.depths[lane]
        index, words = u64(pool.paths[lane, depth]), input_bits(state)
        _fill_hidden(net, words)
        value = _value(net)
        lanes.outcomes[lane] = -value if mover(state) else value
        unvisited = np.float32(0.5 + value / 2 - net.caution)
        tree.expand(pool, index, state, derive(lanes.streams[lane], 0), unvisited, np.float32(0))
        _set_priors(net, pool, index, state, words, depth == 0)


@tree.urgency.register(Puct)
def _urgency(net: Puct, visits: Bits) -> Real:
    return np.float32(net.c) * np.float32(math.sqrt(np.float32(visits)))


@tree.standing.register(Puct)
def _standing(net: Puct, node: Any) -> tuple[Real, Real]:
    visits = np.float32(node.visits)
    return np.float32(node.total) / visits, node.prior / (visits + np.float32(1))


@tree.unvisited.register(Puct)
def _unvisited(net: Puct) -> tuple[Real, Real]:
    return np.float32(0), np.float32(0)  # Not reached: `evaluate` expands every leaf.


@game_kernel
def encode(
    states: Array, symmetries: Array, input_of: Array, image_of: Array, inputs: Array, kinds: Array
) -> None:
    """Fill a training batch, each state under its own symmetry.

    `input_of[symmetry, bit]` and `image_of[symmetry, action]` say where things go. `inputs` must
    come as zeros; `kinds` is only written for legal moves.
    """
    for row in range(len(states)):
        state, symmetry = load(GAME, states, row), symmetries[row]
        words, moves = input_bits(state), legal_moves(state)
        for place in range(len(words)):
            word = words[place]
            while word:
                inputs[row, input_of[symmetry, u64(64 * place) + lowest_bit(word)]] = 1
                word &= word - ONE
        for _ in range(move_count(state)):
            move, moves = pop_move(moves)
            kind = move_kind(state, words, move, play(state, move))
            kinds[row, image_of[symmetry, action_of(state, move)]] = kind
