"""The evaluator of `zero`: a small network in 16-bit integers.

    inputs -> hidden, in 8 views -+-> a logit for each legal move, plus its kind's bias
                                  +-> summed over the views -> second layer -> value (tanh)

Each view is the same layer (a clipped ReLU, squared) on the board turned by one symmetry. Inputs
are binary, so that layer is a sum of rows, and a leaf shares most of them with a recent one.
Integers make the update exact, halve its memory traffic, and are the same on every CPU.
"""

from typing import Any, NamedTuple

import numpy as np

from baselines.games.hooks import input_bits, is_cornered, move_kind
from baselines.search import tree
from baselines.search.fused_search import evaluate
from uttt_env.kernels.bits import ONE, ZERO, lowest_bit, u64
from uttt_env.kernels.elementary import exp, tanh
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
from uttt_env.kernels.lanes import popcount_lanes
from uttt_env.kernels.random import derive
from uttt_env.kernels.vectors import (
    clip,
    load_vector,
    multiply_add,
    multiply_high,
    reduce_min,
    reduce_sum,
    store_vector,
)

VIEWS = 8
BLOCK = 128  # hidden units summed at once, in registers
SCAN = 32  # remembered positions that are compared with a new one at once
_SCAN_LANES = np.arange(SCAN, dtype=np.uint64)
HIDDEN_LIMIT, WEIGHT_LIMIT = 4, 8
LEAK = 0.125  # the second layer's slope below zero; with none, most of its units die in training
INPUT_SCALE, OUTPUT_SCALE = 512, 1024  # the integers for 1.0; so sums must stay within ±64
_CEILING = HIDDEN_LIMIT * INPUT_SCALE - 1  # Eight of its squares fit in 16 bits.
_UNSCALE = np.float32(1 / (256 * OUTPUT_SCALE))
_EXPLORING_EXPONENT = 0.8


class IntegerNetwork(NamedTuple):
    """The weights, one thread's working memory, and how a search uses the network."""

    first: Array  # (inputs + 1, hidden) int16
    first_rows: Array  # (bits, VIEWS) uint32: where an input bit's row starts, in each view
    policy: Array  # (actions, hidden) int16
    policy_rows: Array  # (actions, VIEWS) uint32
    kind_bias: Array  # (KINDS,) float32
    second: Array  # (second, hidden) int16
    second_bias: Array  # (second,) float32
    value: Array  # (second + 1,) float32: weights, then the bias
    placed: Array  # (words,) uint64: the inputs that have a place, and so differ between views
    seen: Array  # (words, slots) uint64: those inputs of the last few positions, at most 256
    sums: Array  # (slots, VIEWS, hidden) int16: the rows of those inputs, summed
    oldest: Array  # (1,) uint64: the slot to fill next
    changes: Array  # (bits,) uint64, scratch: bits that came on, went off, and have no place
    hidden: Array  # (VIEWS + 1, hidden) int16, scratch, with 256 for 1.0: each view, then the sum
    prior_exponent: float  # The priors are the policy to this power. Below 1, it flattens them.
    prove: bool  # whether to look for moves that win by force within three plies
    explore: bool  # whether to call `explore_root`


@inline
def _list_changes(net: IntegerNetwork, word: Bits, place: Index, count: Bits) -> Bits:
    while word:
        net.changes[count] = u64(64 * place) + lowest_bit(word)
        word &= word - ONE
        count += ONE
    return count


@inline
def _nearest(net: IntegerNetwork, words: Any) -> Bits:
    """The remembered position that differs in the fewest inputs."""
    best, slots = ~ZERO, u64(net.seen.shape[1])
    for start in range(ZERO, slots, u64(SCAN)):
        distances = popcount_lanes(load_vector(net.seen, start, SCAN) ^ words[0] & net.placed[0])
        for place in range(1, len(words)):
            seen = load_vector(net.seen, u64(place) * slots + start, SCAN)
            distances += popcount_lanes(seen ^ words[place] & net.placed[place])
        numbers = load_vector(_SCAN_LANES, 0, SCAN) + start
        best = min(best, reduce_min(distances << u64(8) | numbers))
    return best & u64(255)


@inline
def fill_hidden(net: IntegerNetwork, words: Any) -> None:
    """Update the sums of the nearest remembered position, and keep them in place of the oldest."""
    width, added = u64(net.hidden.shape[1]), ZERO
    near, slot = _nearest(net, words), net.oldest[0]
    net.oldest[0] = (slot + ONE) % u64(net.seen.shape[1])
    for place in range(len(words)):
        came_on = words[place] & net.placed[place] & ~net.seen[place, near]
        added = _list_changes(net, came_on, place, added)
    changed = added
    for place in range(len(words)):
        changed = _list_changes(net, net.seen[place, near] & ~words[place], place, changed)
        net.seen[place, slot] = words[place] & net.placed[place]
    listed = changed
    for place in range(len(words)):
        listed = _list_changes(net, words[place] & ~net.placed[place], place, listed)
    for start in range(ZERO, width, u64(BLOCK)):
        common = load_vector(net.first, u64(len(net.first) - 1) * width + start, BLOCK)
        for i in range(changed, listed):
            common += load_vector(net.first, net.first_rows[net.changes[i], 0] + start, BLOCK)
        for view in range(u64(VIEWS)):
            total = load_vector(net.sums, (near * u64(VIEWS) + view) * width + start, BLOCK)
            for i in range(added):
                total += load_vector(net.first, net.first_rows[net.changes[i], view] + start, BLOCK)
            for i in range(added, changed):
                total -= load_vector(net.first, net.first_rows[net.changes[i], view] + start, BLOCK)
            store_vector(net.sums, (slot * u64(VIEWS) + view) * width + start, total)
            level = clip(total + common, 0, _CEILING) << 3  # 2**12 for 1.0; its square has 2**8
            store_vector(net.hidden, view * width + start, multiply_high(level, level))
        total = load_vector(net.hidden, start, BLOCK)
        for view in range(ONE, u64(VIEWS)):
            total += load_vector(net.hidden, view * width + start, BLOCK)
        store_vector(net.hidden, u64(VIEWS) * width + start, total)


@inline
def _products(net: IntegerNetwork, weights: Array, row: Index, view: Index) -> Any:
    """Partial sums of the dot product of a row of `hidden` with the weights from `row` on."""
    width = net.hidden.shape[1]
    units = load_vector(net.hidden, view * width, BLOCK)
    sums = multiply_add(load_vector(weights, row, BLOCK), units)
    for start in range(BLOCK, width, BLOCK):
        units = load_vector(net.hidden, view * width + start, BLOCK)
        sums += multiply_add(load_vector(weights, row + start, BLOCK), units)
    return sums


@inline
def logit(net: IntegerNetwork, action: Bits) -> Real:
    sums = _products(net, net.policy, net.policy_rows[action, 0], 0)
    for view in range(1, VIEWS):
        sums += _products(net, net.policy, net.policy_rows[action, view], view)
    return np.float32(reduce_sum(sums)) * _UNSCALE


@inline
def value(net: IntegerNetwork, biases: Array) -> Real:
    count, width = net.second.shape
    total = net.value[count]
    for unit in range(count):
        level = np.float32(reduce_sum(_products(net, net.second, unit * width, VIEWS))) * _UNSCALE
        level += biases[unit]
        total += max(level, level * np.float32(LEAK)) * net.value[unit]
    return tanh(total)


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
def is_lost_at_once(state: State) -> bool:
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
def explore_root(pool: tree.Tree, index: Bits) -> None:
    """For self-play: flatten a root's priors, and have each of its moves tried once."""
    first, total = u64(pool.nodes[index].first), np.float32(0)
    end = first + u64(pool.nodes[index].children)
    for child in range(first, end):
        pool.weights[child] = pool.nodes[child].prior ** np.float32(_EXPLORING_EXPONENT)
        total += pool.weights[child]
    for child in range(first, end):
        pool.nodes[child].prior = pool.weights[child] = pool.weights[child] / total
        pool.values[child] = tree.TRY_FIRST


@inline
def _set_priors(
    net: IntegerNetwork, pool: tree.Tree, index: Bits, state: State, words: Any, is_root: bool
) -> None:
    parent = pool.nodes[index]
    first, end = u64(parent.first), u64(parent.first) + u64(parent.children)
    top = np.float32(-1e30)
    for child in range(first, end):
        node = pool.nodes[child]
        move = u64(node.move)
        after = play(state, move)
        node.prior = logit(net, u64(action_of(state, move)))
        node.prior += net.kind_bias[move_kind(state, words, move, after)]
        top = max(top, node.prior)
        if net.prove and is_lost_at_once(after):
            node.proof, parent.proof = tree.WIN, tree.LOSS
    total, exponent = np.float32(0), np.float32(net.prior_exponent)
    for child in range(first, end):
        pool.weights[child] = exp((pool.nodes[child].prior - top) * exponent)
        total += pool.weights[child]
    for child in range(first, end):
        pool.nodes[child].prior = pool.weights[child] = pool.weights[child] / total
    if net.explore and is_root:
        explore_root(pool, index)


@evaluate.register(IntegerNetwork)
def _evaluate(
    net: IntegerNetwork, rule: Any, like: State, pool: tree.Tree, leaves: tree.Leaves, live: Bits
) -> None:
    """Judge each leaf, and give it children with their priors."""
    while live:
        slot = lowest_bit(live)
        live &= live - ONE
        state, depth = load(like, leaves.states, slot), pool.depths[slot]
        index, words = u64(pool.paths[slot, depth]), input_bits(state)
        fill_hidden(net, words)
        estimate = value(net, net.second_bias)
        leaves.outcomes[slot] = -estimate if mover(state) else estimate
        stream = derive(leaves.streams[slot], 0)
        tree.expand(rule, pool, index, state, stream, parent_value=0.5 + estimate / 2)
        _set_priors(net, pool, index, state, words, is_root=depth == 0)


@inline
def set_inputs(words: Any, input_of: Array, inputs: Array, row: Index) -> None:
    for place in range(len(words)):
        word = words[place]
        while word:
            inputs[row, input_of[u64(64 * place) + lowest_bit(word)]] = 1
            word &= word - ONE


@game_kernel
def encode(states: Array, input_of: Array, inputs: Array, kinds: Array) -> None:
    """Fill a training batch. `inputs` must come as zeros; `kinds` is written for legal moves."""
    for row in range(len(states)):
        state = load(GAME, states, row)
        words, moves = input_bits(state), legal_moves(state)
        set_inputs(words, input_of, inputs, row)
        for _ in range(move_count(state)):
            move, moves = pop_move(moves)
            kind = move_kind(state, words, move, play(state, move))
            kinds[row, action_of(state, move)] = kind
