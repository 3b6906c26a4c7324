"""The exact search of an ending, for every game: null-window alpha-beta with a hash table.

A *probe* answers one question, whether the final score is at least `beta`, with a bound that may
say more (fail-soft). The table makes each question cheap after the last. A probe keeps all its
state in a `Memory`, so it can run out of nodes and be resumed.

What it needs from a game is in `baselines.games.hooks`.
"""

from typing import Any, NamedTuple

import numpy as np

from baselines.games.hooks import (
    TOP_SCORE,
    UNFINISHED,
    leaf_bound,
    open_cells,
    order_key,
    quick_bounds,
    summarise,
    summary_after,
    table_key,
    table_thresholds,
)
from uttt_env.games.description import Game
from uttt_env.kernels.bits import ONE, ZERO, i64, is_raised, u64
from uttt_env.kernels.game import action_of, legal_moves, load, move_count, play, pop_move, store
from uttt_env.kernels.jit import GAME, Array, Bits, Index, State, game_kernel, generic, inline
from uttt_env.kernels.vectors import prefetch

_NO_MOVE = 255
_MOST_MOVES = 81
_MOST_PLIES = 128
_PLACE_BITS = u64(7)  # An entry of `Memory.order` holds a child's place below its order key.
_FRAME = np.dtype(
    [(name, np.int64) for name in ("row", "beta", "best", "best_move", "moves_left")], align=True
)


class NoGuide(NamedTuple):
    """Moves are tried in the order of the game's `order_key` alone."""

    unused: int = 0


class Memory(NamedTuple):
    """The table and the stack. Row 0 is the root, and each ply has rows for its node's children."""

    # A row of the table is a key, then a word with a byte each for the lower bound, the upper
    # bound and the best move, and the generation above them.
    table: Array  # (size, 4) uint64
    generation: Array  # (1,) uint64: raising it empties the table
    states: Array  # (rows, words) uint64
    summaries: Array  # (rows,) uint64
    moves: Array  # (rows,) uint8: the move that led to each
    order: Array  # (plies, moves) uint64: the children that have not been tried
    frames: Array  # (plies,) _FRAME
    ply: Array  # (1,) int64: where an unfinished probe stands
    nodes_left: Array  # (1,) int64
    guide: Any  # a NamedTuple, whose class picks `reorder`


@generic
def reorder(guide: Any, memory: Memory, state: State, ply: Bits, count: Bits) -> None:
    """Call `put_off` for those of a node's `count` listed children that look bad for its mover."""


reorder.register(NoGuide)(lambda guide, memory, state, ply, count: None)


def new_memory(game: Game, table_size: int, guide: Any) -> Memory:
    rows = 1 + _MOST_PLIES * _MOST_MOVES
    return Memory(
        table=np.zeros((table_size, 4), np.uint64),
        generation=np.ones(1, np.uint64),
        states=np.empty((rows, len(game.rules.blank)), np.uint64),
        summaries=np.empty(rows, np.uint64),
        moves=np.empty(rows, np.uint8),
        order=np.empty((_MOST_PLIES, _MOST_MOVES), np.uint64),
        frames=np.empty(_MOST_PLIES, _FRAME),
        ply=np.zeros(1, np.int64),
        nodes_left=np.zeros(1, np.int64),
        guide=NoGuide() if guide is None else guide,
    )


@inline
def slot_of(key: Any, size: Index) -> Bits:
    """Where a key belongs in a table of any size."""
    mixed = key[0] * u64(0x9E3779B97F4A7C15)
    mixed ^= (key[1] ^ key[1] >> u64(29)) * u64(0xC2B2AE3D27D4EB4F)
    mixed ^= (key[2] ^ key[2] >> u64(31)) * u64(0xD6E8FEB86659FD93)
    return ((mixed >> u64(32)) * u64(size)) >> u64(32)


@inline
def _prefetch_row(memory: Memory, state: State) -> None:
    prefetch(memory.table, u64(4) * slot_of(table_key(state), len(memory.table)))


@inline
def _recall(memory: Memory, state: State) -> Any:
    """The known lower and upper bounds, and the best move so far."""
    key, table = table_key(state), memory.table
    slot = slot_of(key, len(table))
    entry = i64(table[slot, 3])
    differences = table[slot, 0] ^ key[0] | table[slot, 1] ^ key[1] | table[slot, 2] ^ key[2]
    if differences | u64(entry >> 24) ^ memory.generation[0]:
        return -TOP_SCORE, TOP_SCORE, _NO_MOVE
    return (entry & 255) - TOP_SCORE, (entry >> 8 & 255) - TOP_SCORE, entry >> 16 & 255


@inline
def _remember(memory: Memory, state: State, score: Index, beta: Index, move: Index) -> None:
    lower, upper, old_move = _recall(memory, state)
    if score >= beta:
        lower = score
    else:
        upper, move = score, move if old_move == _NO_MOVE else old_move
    key, table = table_key(state), memory.table
    slot = slot_of(key, len(table))
    table[slot, 0], table[slot, 1], table[slot, 2] = key
    entry = lower + TOP_SCORE | upper + TOP_SCORE << 8 | move << 16
    table[slot, 3] = u64(entry) | memory.generation[0] << u64(24)


@inline
def first_row(ply: Bits) -> Bits:
    return ONE + ply * u64(_MOST_MOVES)


@inline
def put_off(memory: Memory, ply: Bits, place: Bits, amount: Bits) -> None:
    """Add to the order key of a listed child, unless the table has put that child first."""
    if memory.order[ply, place] >> _PLACE_BITS:
        memory.order[ply, place] += amount << _PLACE_BITS


@inline
def _open(like: State, memory: Memory, ply: Bits) -> Any:
    """List the moves of the node at `ply` that need a search. Return a bound and their number.

    The bound is the best of the other moves. With nothing listed, it answers the node's question.
    """
    frame = memory.frames[ply]
    state, summary = load(like, memory.states, frame.row), memory.summaries[u64(frame.row)]
    beta, cells, hash_move = frame.beta, open_cells(state), _NO_MOVE
    best = leaf_bound(state, beta)
    if best != UNFINISHED:
        return best, 0
    for_node, for_children = table_thresholds(state)
    if cells >= for_node:
        lower, upper, hash_move = _recall(memory, state)
        if lower >= beta or upper < beta:
            return lower if lower >= beta else upper, 0
    best, count, moves = -TOP_SCORE, ZERO, legal_moves(state)
    if cells >= for_children:  # Fetching all their rows at once is quicker than one by one.
        for _ in range(move_count(state)):
            move, moves = pop_move(moves)
            _prefetch_row(memory, play(state, move))
        moves = legal_moves(state)
    for _ in range(move_count(state)):
        move, moves = pop_move(moves)
        after = play(state, move)
        next_summary = summary_after(state, summary, move, after)
        lower, upper = quick_bounds(after, next_summary)
        if cells >= for_children:
            known = _recall(memory, after)
            lower, upper = max(lower, known[0]), min(upper, known[1])
        if -upper >= beta:
            return -upper, 0
        if -lower < beta:
            best = max(best, -lower)
            continue
        row = first_row(ply) + count
        store(after, memory.states, row)
        if for_node < cells < for_children:
            _prefetch_row(memory, after)
        memory.summaries[row], memory.moves[row] = next_summary, move
        key = order_key(state, summary, move, after, next_summary) * u64(i64(move) != hash_move)
        memory.order[ply, count] = key << _PLACE_BITS | count
        count += ONE
    if count > ONE:
        reorder(memory.guide, memory, state, ply, count)
    return best, i64(count)


@inline
def _take_earliest(memory: Memory, ply: Bits) -> Bits:
    """Remove the next move to try from a node's list, and return the row of its child."""
    frame, order = memory.frames[ply], memory.order
    frame.moves_left -= 1
    earliest = order[ply, u64(frame.moves_left)]
    for place in range(u64(frame.moves_left)):  # One pass of a bubble sort, with no branch.
        other = order[ply, place]
        earliest, order[ply, place] = min(earliest, other), max(earliest, other)
    return first_row(ply) + (earliest & (ONE << _PLACE_BITS) - ONE)


@inline
def begin(memory: Memory, state: State, beta: Index) -> None:
    """Set up a probe for `resume`."""
    store(state, memory.states, 0)
    memory.summaries[0], memory.ply[0] = summarise(state), 0
    memory.frames[0].row, memory.frames[0].beta = 0, beta


@inline
def resume(like: State, memory: Memory, stop: Array) -> Index:
    """A lower bound of at least `beta`, or an upper one below it. UNFINISHED if cut short."""
    ply = u64(memory.ply[0])
    lower, upper = quick_bounds(load(like, memory.states, 0), memory.summaries[0])
    if lower == upper:
        return lower
    while memory.nodes_left[0] > 0 and not is_raised(stop):
        memory.nodes_left[0] -= 1
        frame = memory.frames[ply]
        frame.best, frame.moves_left = _open(like, memory, ply)
        frame.best_move = _NO_MOVE
        while frame.moves_left == 0:  # Hand the score up, until a node has moves that matter.
            if ply == ZERO:
                return frame.best
            score, move = -frame.best, memory.moves[u64(frame.row)]
            ply -= ONE
            frame = memory.frames[ply]
            if score > frame.best:
                frame.best, frame.best_move = score, move
            if score >= frame.beta:
                frame.moves_left = 0
            state = load(like, memory.states, frame.row)
            if frame.moves_left == 0 and open_cells(state) >= table_thresholds(state)[0]:
                _remember(memory, state, frame.best, frame.beta, frame.best_move)
        child = memory.frames[ply + ONE]
        child.row, child.beta = _take_earliest(memory, ply), 1 - frame.beta
        ply += ONE
    memory.ply[0] = ply
    return UNFINISHED


@game_kernel
def probe(memory: Memory, states: Array, beta: int, is_new: bool, stop: Array) -> Index:
    """Begin a probe of `states[0]`, or else resume the last one."""
    if is_new:
        begin(memory, load(GAME, states, 0), beta)
    return resume(GAME, memory, stop)


@game_kernel
def score_moves(memory: Memory, states: Array, out: Array, stop: Array) -> None:
    """Write the exact score of each legal action of each state. It is for small endings."""
    for row in range(len(states)):
        state, score = load(GAME, states, row), 0
        moves = legal_moves(state)
        for _ in range(move_count(state)):
            move, moves = pop_move(moves)
            lower, upper = -TOP_SCORE, TOP_SCORE
            while lower < upper:  # Each probe starts from the last bound, as in MTD(f).
                beta = max(score, lower + 1)
                begin(memory, play(state, move), beta)
                score = resume(GAME, memory, stop)
                if score == UNFINISHED:
                    return
                lower, upper = (score, upper) if score >= beta else (lower, score)
            out[row, action_of(state, move)] = -score


@game_kernel
def count_open_cells(states: Array, out: Array) -> None:
    for row in range(len(states)):
        out[row] = open_cells(load(GAME, states, row))
