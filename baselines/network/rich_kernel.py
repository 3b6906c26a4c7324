"""The evaluator of `expert-v2`: the network of `kernel`, with more to go on.

It has more inputs, and three more things reach its second layer:

- *Patterns.* Each way to fill a few cells, such as an edge, has a row in a table (Buro 1997).
- *The kinds of the legal moves*, weighted by the policy. That is a cheap look one ply ahead.
- *The policy's size*: the log of the sum of its exponentials, and its largest share.

A cache keeps its outputs. Many of a search's positions come up twice, or came up a move ago.
"""

from typing import Any, NamedTuple

from baselines.games.hooks import input_bits, move_kind, rich_input_bits
from baselines.network import kernel
from baselines.network.kernel import IntegerNetwork
from baselines.search import tree
from baselines.search.fused_search import evaluate
from uttt_env.kernels.bits import ONE, ZERO, f32, lowest_bit, u64
from uttt_env.kernels.elementary import exp, log
from uttt_env.kernels.game import action_of, legal_moves, load, move_count, mover, play, pop_move
from uttt_env.kernels.jit import GAME, Array, Bits, Index, Real, State, game_kernel, inline
from uttt_env.kernels.random import derive
from uttt_env.kernels.vectors import load_vector, prefetch, store_vector

SECOND = 32  # units in the value head's own layer
PATTERN_WIDTH = 8  # numbers in a row of the patterns' table
PATTERN_LANES = 128  # the most patterns, counting each view of one
PATTERN_SCALE = 128  # the integer for 1.0. A file has a byte for each entry.
EXTRAS = PATTERN_WIDTH + 2  # the patterns' sum, then the two measures of the policy
LOG_SUM_SCALE = 0.25
ROW_WORDS = 8  # in a row of the cache: a check, then the outputs
_MOST_KEPT_MOVES = 4 * (ROW_WORDS - 1) - 2  # The value takes 32 bits, and each prior 16.
_ODD_NUMBER = u64(0x9E3779B97F4A7C15)
PRIOR_UNIT = 65535  # Priors are rounded to its parts, whether they are kept or not.


class RichNetwork(NamedTuple):
    base: IntegerNetwork
    pattern_bits: Array  # (words,) uint64: the inputs that are in a pattern
    pattern_steps: Array  # (bits, PATTERN_LANES) uint16: what an input adds to each row number
    pattern_starts: Array  # (patterns * VIEWS,) uint32: each one's first row
    patterns: Array  # (rows, PATTERN_WIDTH) int16
    extra_weights: Array  # (EXTRAS, SECOND) float32
    kind_effects: Array  # (KINDS, SECOND) float32
    cache: Array  # (rows, ROW_WORDS) uint64; the rows are a power of two
    rows: Array  # (PATTERN_LANES,) uint16, scratch, as are the rest
    pattern_sum: Array  # (PATTERN_WIDTH,) int16
    levels: Array  # (SECOND,) float32
    kinds: Array  # (actions,) uint16, in the order of `legal_moves`
    logits: Array  # (actions,) float32, likewise
    place_of: Array  # (256,) uint8: each legal move's place in that order
    outputs: Array  # uint64: a row for the cache, and room for more moves
    value: Array  # (1,) float32, a view of `outputs`
    priors: Array  # (actions,) uint16, a view of `outputs`, in the order of `legal_moves`


@inline
def _pattern_place(net: RichNetwork, lane: Bits) -> Bits:
    return (u64(net.pattern_starts[lane]) + u64(net.rows[lane])) * u64(PATTERN_WIDTH)


@inline
def _find_patterns(net: RichNetwork, words: Any) -> None:
    """The table is larger than the CPU's cache, so its rows are fetched well before their use."""
    rows = load_vector(net.rows, 0, PATTERN_LANES) & 0
    for place in range(len(words)):
        word = words[place] & net.pattern_bits[place]
        while word:
            bit = u64(64 * place) + lowest_bit(word)
            rows += load_vector(net.pattern_steps, bit * u64(PATTERN_LANES), PATTERN_LANES)
            word &= word - ONE
    store_vector(net.rows, 0, rows)
    for lane in range(u64(len(net.pattern_starts))):
        prefetch(net.patterns, _pattern_place(net, lane))


@inline
def _sum_patterns(net: RichNetwork) -> None:
    total = load_vector(net.pattern_sum, 0, PATTERN_WIDTH) & 0
    for lane in range(u64(len(net.pattern_starts))):
        total += load_vector(net.patterns, _pattern_place(net, lane), PATTERN_WIDTH)
    store_vector(net.pattern_sum, 0, total)


@inline
def _fill_logits(net: RichNetwork, state: State, words: Any) -> bool:
    """Return whether a move wins by force within three plies, if the search asks for those."""
    moves, has_win = legal_moves(state), False
    for place in range(move_count(state)):
        move, moves = pop_move(moves)
        after = play(state, move)
        net.kinds[place] = kind = move_kind(state, words, move, after)
        logit = kernel.logit(net.base, u64(action_of(state, move)))
        net.logits[place] = logit + net.base.kind_bias[kind]
        has_win |= net.base.prove and kernel.is_lost_at_once(after)
    return has_win


@inline
def _value(net: RichNetwork, count: Bits, top: Real) -> Real:
    levels, total = load_vector(net.kind_effects, 0, SECOND) * f32(0), f32(0)
    for place in range(count):
        share = exp(net.logits[place] - top)
        levels += load_vector(net.kind_effects, u64(net.kinds[place]) * u64(SECOND), SECOND) * share
        total += share
    levels = levels * (f32(1) / total) + load_vector(net.base.second_bias, 0, SECOND)
    for unit in range(PATTERN_WIDTH):
        size = f32(net.pattern_sum[unit]) * f32(1 / PATTERN_SCALE)
        levels += load_vector(net.extra_weights, unit * SECOND, SECOND) * size
    log_sum = (top + log(total)) * f32(LOG_SUM_SCALE)
    levels += load_vector(net.extra_weights, PATTERN_WIDTH * SECOND, SECOND) * log_sum
    levels += load_vector(net.extra_weights, (EXTRAS - 1) * SECOND, SECOND) * (f32(1) / total)
    store_vector(net.levels, 0, levels)
    return kernel.value(net.base, net.levels)


@inline
def _judge(net: RichNetwork, state: State) -> bool:
    words, count, top, total = input_bits(state), move_count(state), f32(-1e30), f32(0)
    _find_patterns(net, words)
    kernel.fill_hidden(net.base, rich_input_bits(state, words))
    has_win = _fill_logits(net, state, words)
    for place in range(count):
        top = max(top, net.logits[place])
    _sum_patterns(net)
    net.value[0] = _value(net, count, top)
    for place in range(count):
        net.logits[place] = exp((net.logits[place] - top) * f32(net.base.prior_exponent))
        total += net.logits[place]
    for place in range(count):
        net.priors[place] = max(f32(1), net.logits[place] * (f32(PRIOR_UNIT) / total) + f32(0.5))
    return has_win


@inline
def _key(state: State) -> Bits:
    key = ZERO
    for place in range(len(state)):
        key = derive(key, state[place])
    return key


@inline
def _check(net: RichNetwork, key: Bits) -> Bits:
    for place in range(1, ROW_WORDS):
        key = (key ^ net.outputs[place]) * _ODD_NUMBER
        key ^= key >> u64(32)
    return key


@inline
def recall_or_judge(net: RichNetwork, state: State) -> bool:
    """Fill in the outputs. Return what `_fill_logits` does.

    Threads share the cache without a lock. A row that two wrote at once fails its check, as does
    the row of another position.
    """
    key = _key(state)
    start = (key & u64(len(net.cache) - 1)) * u64(ROW_WORDS)
    store_vector(net.outputs, 0, load_vector(net.cache, start, ROW_WORDS))
    if net.outputs[0] == _check(net, key):
        return False
    has_win = _judge(net, state)
    if move_count(state) <= _MOST_KEPT_MOVES and not has_win:
        net.outputs[0] = _check(net, key)
        store_vector(net.cache, start, load_vector(net.outputs, 0, ROW_WORDS))
    return has_win


@inline
def find_places(net: RichNetwork, state: State) -> None:
    moves = legal_moves(state)
    for place in range(move_count(state)):
        move, moves = pop_move(moves)
        net.place_of[move] = place


@inline
def _set_priors(
    net: RichNetwork, pool: tree.Tree, index: Index, state: State, has_win: bool, is_root: bool
) -> None:
    parent = pool.nodes[index]
    find_places(net, state)
    for child in range(u64(parent.first), u64(parent.first) + u64(parent.children)):
        node = pool.nodes[child]
        node.prior = f32(net.priors[net.place_of[node.move]]) * f32(1 / PRIOR_UNIT)
        pool.weights[child] = node.prior
        if has_win and kernel.is_lost_at_once(play(state, u64(node.move))):
            node.proof, parent.proof = tree.WIN, tree.LOSS
    if net.base.explore and is_root:
        kernel.explore_root(pool, index)


@evaluate.register(RichNetwork)
def _evaluate(
    net: RichNetwork, rule: Any, like: State, pool: tree.Tree, leaves: tree.Leaves, live: Bits
) -> None:
    """Judge each leaf, and give it children with their priors."""
    while live:
        slot = lowest_bit(live)
        live &= live - ONE
        state, depth = load(like, leaves.states, slot), pool.depths[slot]
        index = u64(pool.paths[slot, depth])
        has_win = recall_or_judge(net, state)
        value = net.value[0]
        leaves.outcomes[slot] = -value if mover(state) else value
        stream = derive(leaves.streams[slot], 0)
        tree.expand(rule, pool, index, state, stream, parent_value=0.5 + value / 2)
        _set_priors(net, pool, index, state, has_win, is_root=depth == 0)


@game_kernel
def encode(states: Array, input_of: Array, inputs: Array) -> None:
    """Add the rich inputs to a training batch that `kernel.encode` has filled."""
    for row in range(len(states)):
        state = load(GAME, states, row)
        kernel.set_inputs(rich_input_bits(state, input_bits(state)), input_of, inputs, row)
