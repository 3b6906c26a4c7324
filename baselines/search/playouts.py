"""Uniformly random play: playouts, and flat Monte Carlo."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from baselines.search.fused_search import evaluate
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
from uttt_env.kernels.lanes import LANES, lane_of, load_lanes, true_lanes
from uttt_env.kernels.random import advance, below, derive
from uttt_env.kernels.vectors import load_vector, store_vector

# Fewer playouts than this are quicker one after another than in mostly empty lanes.
_FEWEST_IN_LANES = 3


class Playouts(NamedTuple):
    """The evaluator of plain MCTS: one random playout for each leaf. This is its working memory."""

    scratch: Array  # (3, LANES) uint64, with the rows below


_LEGAL_LOW, _LEGAL_HIGH, _CHOSEN = range(3)  # each lane's set of legal moves, and its choice


def new_playouts() -> Playouts:
    return Playouts(np.zeros((3, LANES), np.uint64))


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
def _draw_moves(scratch: Array, leaves: Leaves, live: Bits, has_high: bool) -> None:
    """With no move in a high word, as nearly always in Othello, the draw is much shorter."""
    while live:
        lane = lowest_bit(live)
        live &= live - ONE
        leaves.streams[lane] = stream = advance(leaves.streams[lane])
        low, high = scratch[_LEGAL_LOW, lane], scratch[_LEGAL_HIGH, lane]
        if has_high:
            scratch[_CHOSEN, lane] = random_move((low, high), stream)
        else:
            scratch[_CHOSEN, lane] = nth_bit(low, below(stream, popcount(low)))


def _side_by_side(playouts: Playouts, like: State, leaves: Leaves, live: Bits) -> None:
    if popcount(live) < _FEWEST_IN_LANES:
        _few(playouts, like, leaves, live)
        return
    wide, scratch = load_lanes(like, leaves.states), playouts.scratch
    low, high = legal_moves(wide)
    while popcount(live) >= _FEWEST_IN_LANES:
        store_vector(scratch, _LEGAL_LOW * LANES, low)
        store_vector(scratch, _LEGAL_HIGH * LANES, high)
        _draw_moves(scratch, leaves, live, true_lanes(high != ZERO) & live != ZERO)
        # Finished lanes play rubbish, which nothing reads.
        wide = play(wide, load_vector(scratch, _CHOSEN * LANES, LANES))
        low, high = legal_moves(wide)
        ended = true_lanes(low | high == ZERO) & live
        live ^= ended
        while ended:
            lane = lowest_bit(ended)
            ended &= ended - ONE
            leaves.outcomes[lane] = result_for(lane_of(wide, lane), 0)
    while live:
        _finish(lane_of(wide, lowest_bit(live)), leaves, lowest_bit(live))
        live &= live - ONE


def play_out(playouts: Playouts, like: State, leaves: Leaves, live: Bits) -> None:
    """Play the unfinished states whose bits are set in `live` to the end, and note the outcomes.

    Each move of a playout waits on the one before, which leaves the CPU mostly idle, so they run
    side by side where the game allows. Each has its own stream: its moves are the same either way.
    `leaves.states` stays as it was.
    """


@overload(play_out, strict=False, jit_options=INLINE_OPTIONS)
def _choose_play_out(playouts: Any, like: Any, leaves: Any, live: Any) -> Any:
    return _side_by_side if like.instance_class in PLAYS_IN_LANES else _one_by_one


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
