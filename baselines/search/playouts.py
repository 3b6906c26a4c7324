"""Uniformly random play: playouts, and flat Monte Carlo."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from baselines.search.fused_search import SLOTS, evaluate
from baselines.search.tree import Leaves, Tree
from uttt_env.kernels.bits import ONE, ZERO, is_raised, lowest_bit, nth_bit, popcount, u64
from uttt_env.kernels.game import (
    PLAYS_IN_LANES,
    action_of,
    is_over,
    legal_moves,
    load,
    move_count,
    mover,
    play,
    pop_move,
    random_legal_move,
    random_move,
    result_for,
    store,
)
from uttt_env.kernels.jit import GAME, INLINE_OPTIONS, Array, Bits, State, game_kernel, inline
from uttt_env.kernels.lanes import (
    deposit_lanes,
    has_wide_vectors,
    lane_of,
    load_lanes,
    popcount_lanes,
    select,
    true_lanes,
)
from uttt_env.kernels.random import advance, below, derive
from uttt_env.kernels.vectors import load_vector, store_vector


class Playouts(NamedTuple):
    """The evaluator of plain MCTS: one random playout for each leaf. This is its working memory."""

    scratch: Array  # (4, SLOTS) uint64, with the rows below


_LEGAL_LOW, _LEGAL_HIGH, _STREAM, _CHOSEN = range(4)  # what each lane draws from, and its choice


def new_playouts() -> Playouts:
    return Playouts(np.zeros((4, SLOTS), np.uint64))


@inline
def _finish(state: State, leaves: Leaves, lane: Bits) -> None:
    stream = leaves.streams[lane]
    while not is_over(state):
        stream = advance(stream)
        state = play(state, random_legal_move(state, stream))
    leaves.outcomes[lane] = result_for(state, 0)


def _one_by_one(playouts: Playouts, like: State, leaves: Leaves, live: Bits) -> None:
    while live:
        _finish(load(like, leaves.states, lowest_bit(live)), leaves, lowest_bit(live))
        live &= live - ONE


_few = inline(_one_by_one)


@inline
def _draw_lane_by_lane(scratch: Array, low: Bits, high: Bits, streams: Bits, live: Bits) -> None:
    """With no move in a high word, as nearly always in Othello, the draw is much shorter."""
    store_vector(scratch, _LEGAL_LOW * SLOTS, low)
    store_vector(scratch, _LEGAL_HIGH * SLOTS, high)
    store_vector(scratch, _STREAM * SLOTS, streams)
    has_high = true_lanes(high != ZERO) & live != ZERO
    while live:
        lane = lowest_bit(live)
        live &= live - ONE
        moves = scratch[_LEGAL_LOW, lane], scratch[_LEGAL_HIGH, lane]
        stream = scratch[_STREAM, lane]
        if has_high:
            scratch[_CHOSEN, lane] = random_move(moves, stream)
        else:
            scratch[_CHOSEN, lane] = nth_bit(moves[0], below(stream, popcount(moves[0])))


@inline
def _draw_in_vectors(low: Bits, high: Bits, streams: Bits) -> Bits:
    """`random_move` in every lane. One that has no legal move gets some move of the game."""
    in_low = popcount_lanes(low)
    n = (streams >> u64(32)) * (in_low + popcount_lanes(high) & u64(255)) >> u64(32)  # `below`
    is_low = n < in_low
    bit = deposit_lanes(ONE << (select(is_low, n, n - in_low) & u64(63)), select(is_low, low, high))
    return popcount_lanes(bit - ONE) & u64(63) | select(is_low, ZERO, u64(64))


def _player_of_lanes(count: int, draws_in_vectors: bool) -> Any:
    """A helper that plays out the live ones of `count` slots, from slot `first` on."""
    fewest = count // 4 + 1  # Fewer are quicker one after another than in mostly empty lanes.

    @inline
    def play_lanes(
        playouts: Playouts, like: State, leaves: Leaves, live: Bits, first: Bits
    ) -> None:
        live = live >> first & (ONE << u64(count)) - ONE
        if popcount(live) < fewest:
            _few(playouts, like, leaves, live << first)
            return
        wide = load_lanes(like, leaves.states, first, count)
        streams = load_vector(leaves.streams, first, count)
        low, high = legal_moves(wide)
        while popcount(live) >= fewest:
            streams = advance(streams)
            if draws_in_vectors:
                moves = _draw_in_vectors(low, high, streams)
            else:
                _draw_lane_by_lane(playouts.scratch, low, high, streams, live)
                moves = load_vector(playouts.scratch, _CHOSEN * SLOTS, count)
            wide = play(wide, moves)  # Finished lanes play rubbish, which nothing reads.
            low, high = legal_moves(wide)
            ended = true_lanes(low | high == ZERO) & live
            live ^= ended
            while ended:
                lane = lowest_bit(ended)
                ended &= ended - ONE
                leaves.outcomes[first + lane] = result_for(lane_of(wide, lane), 0)
        store_vector(leaves.streams, first, streams)
        while live:
            _finish(lane_of(wide, lowest_bit(live)), leaves, first + lowest_bit(live))
            live &= live - ONE

    return play_lanes


_HALF = SLOTS // 2
_narrow_half = _player_of_lanes(_HALF, draws_in_vectors=False)
_wide_half = _player_of_lanes(_HALF, draws_in_vectors=True)
_wide_whole = _player_of_lanes(SLOTS, draws_in_vectors=True)


def _in_narrow_vectors(playouts: Playouts, like: State, leaves: Leaves, live: Bits) -> None:
    """The states of all the slots would not fit in the registers."""
    for first in range(ZERO, u64(SLOTS), u64(_HALF)):
        _narrow_half(playouts, like, leaves, live, first)


def _in_wide_vectors(playouts: Playouts, like: State, leaves: Leaves, live: Bits) -> None:
    if live >> u64(_HALF):
        _wide_whole(playouts, like, leaves, live, ZERO)
    else:
        _wide_half(playouts, like, leaves, live, ZERO)


def play_out(playouts: Playouts, like: State, leaves: Leaves, live: Bits) -> None:
    """Play the unfinished states whose bits are set in `live` to the end, and note the outcomes.

    Each move of a playout waits on the one before, which leaves the CPU mostly idle, so they run
    side by side where the game allows. Each has its own stream: its moves are the same either way.
    `leaves.states` stays as it was.
    """


@overload(play_out, strict=False, jit_options=INLINE_OPTIONS)
def _choose_play_out(playouts: Any, like: Any, leaves: Any, live: Any) -> Any:
    if like.instance_class not in PLAYS_IN_LANES:
        return _one_by_one
    return _in_wide_vectors if has_wide_vectors() else _in_narrow_vectors


@evaluate.register(Playouts)
def _evaluate(
    playouts: Playouts, rule: Any, like: State, tree: Tree, leaves: Leaves, live: Bits
) -> None:
    play_out(playouts, like, leaves, live)


@game_kernel
def score_moves(
    states: Array,
    seeds: Array,
    repeats: int,
    width: int,
    playouts: Playouts,
    leaves: Leaves,
    scores: Array,
    stop: Array,
) -> None:
    """Set `scores[row, action]` to the mover's mean score over `repeats` playouts after each move.

    It runs `width` playouts at a time, at most `SLOTS`.
    """
    for row in range(len(states)):
        state = load(GAME, states, row)
        sign = 1 - 2 * int(mover(state) != ZERO)
        moves = legal_moves(state)
        for _ in range(move_count(state)):
            move, moves = pop_move(moves)
            child, seed = play(state, move), derive(seeds[row], move + ONE)
            total = 0.0
            if is_over(child):
                total += repeats * result_for(child, 0)
            else:
                for done in range(0, repeats, width):
                    if is_raised(stop):
                        return
                    count = min(width, repeats - done)
                    for lane in range(count):
                        store(child, leaves.states, lane)
                        leaves.streams[lane] = derive(seed, done + lane)
                    play_out(playouts, GAME, leaves, (ONE << u64(count)) - ONE)
                    for lane in range(count):
                        total += leaves.outcomes[lane]
            scores[row, action_of(state, move)] = (1 + sign * total / repeats) / 2
