"""Fixed-depth negamax with alpha-beta, on an explicit stack: cached recursive kernels can crash."""

from typing import Any

from baselines.games.hooks import heuristic
from uttt_env.kernels.bits import ZERO, is_raised
from uttt_env.kernels.game import (
    action_of,
    is_over,
    legal_moves,
    load,
    move_count,
    play,
    pop_move,
    result,
    store,
)
from uttt_env.kernels.jit import GAME, Array, Index, State, game_kernel, inline

WON = 1_000_000  # above any heuristic value


@inline
def _negamax(
    state: State, depth: Index, stack: Array, untried: Array, windows: Array, stop: Array
) -> Any:
    """The exact value of searching `depth` plies, and the number of positions judged."""
    ply, judged, alpha, beta = 0, 0, -WON, WON
    while not is_raised(stop):
        if ply < depth and not is_over(state):
            store(state, stack, ply)
            untried[ply, 0], untried[ply, 1] = legal_moves(state)
            windows[ply, 0], windows[ply, 1] = alpha, beta
        else:
            value = WON * result(state) if is_over(state) else heuristic(state)
            judged += 1
            while True:  # Hand the value up until a node has moves left that could matter.
                if ply == 0:
                    return value, judged
                ply -= 1
                value = windows[ply, 0] = max(windows[ply, 0], -value)
                if value < windows[ply, 1] and (untried[ply, 0] | untried[ply, 1]) != ZERO:
                    break
        move, rest = pop_move((untried[ply, 0], untried[ply, 1]))
        untried[ply, 0], untried[ply, 1] = rest
        state, alpha, beta = play(load(state, stack, ply), move), -windows[ply, 1], -windows[ply, 0]
        ply += 1
    return 0, judged


@game_kernel
def value_moves(
    states: Array,
    stack: Array,
    untried: Array,
    windows: Array,
    values: Array,
    counts: Array,
    stop: Array,
) -> None:
    """Search `len(stack)` plies. Each first move gets a full window, so equal values are ties."""
    for row in range(len(states)):
        state = load(GAME, states, row)
        moves = legal_moves(state)
        for _ in range(move_count(state)):
            move, moves = pop_move(moves)
            value, judged = _negamax(
                play(state, move), len(stack) - 1, stack, untried, windows, stop
            )
            values[row, action_of(state, move)], counts[row, action_of(state, move)] = (
                -value,
                judged,
            )
