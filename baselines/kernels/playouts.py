"""Uniformly random play: single moves, playouts, and flat Monte Carlo."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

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
from uttt_env.kernels.lanes import LANES, lane_of, load_lanes, true_lanes
from uttt_env.kernels.random import advance, below, derive
from uttt_env.kernels.vectors import load_vector, store_vector

# Fewer playouts than this are quicker one after another than in mostly empty lanes.
_FEWEST_IN_LANES = 3


class Lanes(NamedTuple):
    """Room for `LANES` states that are being judged."""

    states: Array  # (LANES, words) uint64
    streams: Array  # (LANES,) uint64: each playout's random numbers
    scratch: Array  # (3, LANES) uint64: the legal moves, low and high, and the move chosen
    outcomes: Array  # (LANES,) float32: the results for player 0


def new_lanes(words: int) -> Lanes:
    shapes = ((LANES, words), LANES, (3, LANES))
    states, streams, scratch = (np.zeros(shape, np.uint64) for shape in shapes)
    return Lanes(states, streams, scratch, np.zeros(LANES, np.float32))


@inline
def _finish(state: State, lanes: Lanes, lane: Bits) -> None:
    stream = lanes.streams[lane]
    while not is_over(state):
        stream = advance(stream)
        state = play(state, random_legal_move(state, stream))
    lanes.outcomes[lane] = result_for(state, 0)


def _one_by_one(like: State, lanes: Lanes, live: Bits) -> None:
    while live:
        _finish(load(like, lanes.states, lowest_bit(live)), lanes, lowest_bit(live))
        live &= live - ONE


_few = inline(_one_by_one)


@inline
def _draw_moves(lanes: Lanes, live: Bits, has_high: bool) -> None:
    """With no move in a high word, as nearly always in Othello, the draw is much shorter."""
    while live:
        lane = lowest_bit(live)
        live &= live - ONE
        lanes.streams[lane] = stream = advance(lanes.streams[lane])
        low, high = lanes.scratch[0, lane], lanes.scratch[1, lane]
        if has_high:
            lanes.scratch[2, lane] = random_move((low, high), stream)
        else:
            lanes.scratch[2, lane] = nth_bit(low, below(stream, popcount(low)))


def _side_by_side(like: State, lanes: Lanes, live: Bits) -> None:
    if popcount(live) < _FEWEST_IN_LANES:
        _few(like, lanes, live)
        return
    wide, scratch = load_lanes(like, lanes.states), lanes.scratch
    low, high = legal_moves(wide)
    while popcount(live) >= _FEWEST_IN_LANES:
        store_vector(scratch, 0, low)
        store_vector(scratch, LANES, high)
        _draw_moves(lanes, live, true_lanes(high != ZERO) & live != ZERO)
        wide = play(wide, load_vector(scratch, 2 * LANES, LANES))  # Finished lanes play rubbish.
        low, high = legal_moves(wide)
        ended = true_lanes(low | high == ZERO) & live
        live ^= ended
        while ended:
            lane = lowest_bit(ended)
            ended &= ended - ONE
            lanes.outcomes[lane] = result_for(lane_of(wide, lane), 0)
    while live:
        _finish(lane_of(wide, lowest_bit(live)), lanes, lowest_bit(live))
        live &= live - ONE


def play_out(like: State, lanes: Lanes, live: Bits) -> None:
    """Play the unfinished states whose bits are set in `live` to the end, and note the outcomes.

    Each move of a playout waits on the one before, which leaves the CPU mostly idle, so they run
    side by side where the game allows. Each has its own stream: its moves are the same either way.
    `lanes.states` stays as it was.
    """


@overload(play_out, strict=False, jit_options=INLINE_OPTIONS)
def _choose_play_out(like: Any, lanes: Any, live: Any) -> Any:
    return _side_by_side if like.instance_class in PLAYS_IN_LANES else _one_by_one


@game_kernel
def random_actions(states: Array, seeds: Array, actions: Array) -> None:
    for row in range(len(states)):
        state = load(GAME, states, row)
        actions[row] = action_of(state, random_legal_move(state, derive(seeds[row], 0)))


@game_kernel
def score_moves(
    states: Array,
    seeds: Array,
    playouts: int,
    width: int,
    lanes: Lanes,
    scores: Array,
    stop: Array,
) -> None:
    """Set `scores[row, action]` to the mover's mean score over playouts after each legal move.

    It runs `width` playouts at a time, at most `LANES`.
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
                total += playouts * result_for(child, 0)
            else:
                for done in range(0, playouts, width):
                    if is_raised(stop):
                        return
                    count = min(width, playouts - done)
                    for lane in range(count):
                        store(child, lanes.states, lane)
                        lanes.streams[lane] = derive(seed, done + lane)
                    play_out(GAME, lanes, (ONE << u64(count)) - ONE)
                    for lane in range(count):
                        total += lanes.outcomes[lane]
            scores[row, action_of(state, move)] = (1 + sign * total / playouts) / 2
