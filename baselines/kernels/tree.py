"""Monte Carlo tree search (Kocsis and Szepesvári 2006), for every game and every evaluator.

A simulation follows the child with the highest `value + urgency * weight` down to a leaf, has the
evaluator judge it, and credits the path. The evaluator also defines the two factors of that bonus,
so one loop serves both UCT with playouts and PUCT with a network.

Up to `LANES` trees share one pool of nodes and grow in step, so that their leaves are judged
together. They never interact: each gives the same result as it would alone.
"""

from typing import Any, NamedTuple

import numpy as np

from baselines.kernels.playouts import Lanes
from uttt_env.kernels.bits import ONE, ZERO, f64, i64, is_raised, lowest_bit, u64
from uttt_env.kernels.game import (
    action_count,
    action_of,
    is_over,
    legal_moves,
    load,
    move_count,
    mover,
    play,
    pop_move,
    result,
    result_for,
    store,
)
from uttt_env.kernels.jit import GAME, Array, Bits, Index, Real, State, game_kernel, generic, inline
from uttt_env.kernels.lanes import true_lanes
from uttt_env.kernels.random import advance, below, derive
from uttt_env.kernels.vectors import load_vector, reduce_max, where

# A node's results are those of the player who moved into it. A proof is that result plus DRAW.
UNPROVEN, LOSS, DRAW, WIN = 0, 1, 2, 3
NODE = np.dtype(
    [
        ("total", np.float64),  # the sum of rewards, each from 0 to 1
        ("visits", np.uint32),
        ("first", np.uint32),  # the first child; its siblings follow it
        ("prior", np.float32),
        ("move", np.uint8),
        ("children", np.uint8),
        ("proof", np.uint8),
    ],
    align=True,
)
SCAN = 16  # Children are compared this many at a time, which reads past the last one.
_SCAN_LANES = np.arange(SCAN, dtype=np.int32)
_HOPELESS = np.float32(-1e6)  # the value of a proven loss
_NOT_A_CHILD = np.float32(-1e9)


class Tree(NamedTuple):
    """Node number `lane` is the root of that lane's tree."""

    nodes: Array  # (capacity,) NODE
    values: Array  # (capacity + SCAN,) float32, apart from `nodes` to be read as vectors
    weights: Array  # (capacity + SCAN,) float32
    used: Array  # (1,) uint64: the number of nodes taken
    paths: Array  # (LANES, plies + 1) uint32: the nodes of each lane's current simulation
    depths: Array  # (LANES,) uint64: where in its path each leaf is


class Settings(NamedTuple):
    expand_after: int  # visits before a node gets children; 0 if the evaluator adds them itself
    draw: float  # the reward for a draw
    solve: bool  # whether to back up proofs


class Findings(NamedTuple):
    """What searches saw, a row for each position."""

    actions: Array  # (count,) int64: the move to play
    visits: Array  # (count, actions) int64
    values: Array  # (count, actions) float32: the mover's expected score, or NaN if unknown
    priors: Array  # (count, actions) float32


# The evaluator: a NamedTuple, whose class picks these four.


@generic
def evaluate(evaluator: Any, like: State, tree: Tree, lanes: Lanes, live: Bits) -> None:
    """Set the outcome for player 0, from -1 to 1, of each live lane's state."""


@generic
def urgency(evaluator: Any, child_visits: Bits) -> Real:
    """The parent's factor of the exploration bonus."""


@generic
def standing(evaluator: Any, node: Any) -> Any:
    """A visited node's value, and its own factor of the exploration bonus."""


@generic
def unvisited(evaluator: Any) -> Any:
    """The value and weight that new children start with."""


@inline
def expand(tree: Tree, index: Bits, state: State, stream: Bits, value: Real, weight: Real) -> None:
    """Give a node its children, shuffled, so that "the first of equals" is a fair choice."""
    first, count, moves = tree.used[0], move_count(state), legal_moves(state)
    tree.used[0] = first + count
    tree.nodes[index].first, tree.nodes[index].children = first, count
    for child in range(first, first + count):
        node = tree.nodes[child]
        node.total, node.visits, node.prior, node.children, node.proof = 0.0, 0, 0.0, 0, UNPROVEN
        tree.values[child], tree.weights[child] = value, weight
        stream = advance(stream)
        other = tree.nodes[first + below(stream, child - first + ONE)]
        node.move = other.move
        other.move, moves = pop_move(moves)


@inline
def _best_child(tree: Tree, node: Any, factor: Real) -> Bits:
    first, count = u64(node.first), u64(node.children)
    best, best_score = first, _NOT_A_CHILD
    for offset in range(ZERO, count, u64(SCAN)):
        at = first + offset
        scores = load_vector(tree.values, at, SCAN) + load_vector(tree.weights, at, SCAN) * factor
        scores = where(load_vector(_SCAN_LANES, 0, SCAN) < count - offset, scores, _NOT_A_CHILD)
        top = reduce_max(scores)
        if top > best_score:
            best, best_score = at + lowest_bit(true_lanes(scores == top)), top
    return best


@inline
def _descend(
    evaluator: Any, settings: Settings, tree: Tree, lanes: Lanes, lane: Bits, state: State
) -> bool:
    """Walk from the root to a leaf. Return whether the evaluator has to judge it."""
    index, depth = lane, ZERO
    node = tree.nodes[index]
    while node.proof == UNPROVEN and not is_over(state):
        if node.children == 0:
            if node.visits < settings.expand_after or node.visits == 0:
                break
            value, weight = unvisited(evaluator)
            expand(tree, index, state, derive(lanes.streams[lane], 0), value, weight)
        index = _best_child(
            tree, node, urgency(evaluator, u64(node.visits - settings.expand_after))
        )
        node = tree.nodes[index]
        state = play(state, u64(node.move))
        depth += ONE
        tree.paths[lane, depth] = index
    tree.depths[lane] = depth
    store(state, lanes.states, lane)
    if is_over(state):
        lanes.outcomes[lane] = result_for(state, 0)
        if settings.solve:
            node.proof = DRAW - result(state)
        return False
    return node.proof == UNPROVEN


@inline
def _proof_from_children(tree: Tree, node: Any) -> Index:
    """One winning reply proves a loss. Otherwise every reply must be proven."""
    best, unproven = LOSS, False
    for child in range(u64(node.first), u64(node.first) + u64(node.children)):
        proof = i64(tree.nodes[child].proof)
        best, unproven = max(best, proof), unproven or proof == UNPROVEN
    return UNPROVEN if unproven and best != WIN else 2 * DRAW - best


@inline
def _back_up(evaluator: Any, settings: Settings, tree: Tree, lane: Bits, outcome: Real) -> None:
    """Credit a lane's path with an outcome for the player who moved into its leaf."""
    depth = i64(tree.depths[lane])
    proven = tree.nodes[tree.paths[lane, depth]].proof != UNPROVEN
    if proven:
        outcome = f64(tree.nodes[tree.paths[lane, depth]].proof) - DRAW
    shortfall = (0.5 - settings.draw) * (outcome == 0)
    reward, other = 0.5 + outcome / 2 - shortfall, 0.5 - outcome / 2 - shortfall
    for ply in range(depth, -1, -1):
        index = tree.paths[lane, u64(ply)]
        node = tree.nodes[index]
        node.visits += 1
        node.total += reward
        tree.values[index], tree.weights[index] = standing(evaluator, node)
        if proven:
            if ply < depth:
                node.proof = _proof_from_children(tree, node)
            proven = node.proof != UNPROVEN
            if node.proof == LOSS:
                tree.values[index] = _HOPELESS
            elif node.proof == DRAW:
                tree.values[index] = settings.draw
        reward, other = other, reward


@inline
def _report(state: State, tree: Tree, lane: Bits, findings: Findings, row: Index) -> None:
    """Choose a proven win, else the most visited move that is not a proven loss."""
    root, best = tree.nodes[lane], (-2, 0, 0.0, 0.0)
    for child in range(u64(root.first), u64(root.first) + u64(root.children)):
        node = tree.nodes[child]
        action, mean = action_of(state, u64(node.move)), node.total / max(node.visits, 1)
        findings.visits[row, action], findings.priors[row, action] = node.visits, node.prior
        if node.proof != UNPROVEN:
            findings.values[row, action] = (node.proof - LOSS) / 2
        elif node.visits > 0:
            findings.values[row, action] = mean
        certainty = int(node.proof == WIN) - int(node.proof == LOSS)
        rank = (certainty, i64(node.visits), mean, f64(node.prior))
        if rank > best:
            best, findings.actions[row] = rank, action


@game_kernel
def search(
    evaluator: Any,
    settings: Settings,
    tree: Tree,
    lanes: Lanes,
    width: int,
    states: Array,
    seeds: Array,
    begin: int,
    end: int,
    findings: Findings,
    stop: Array,
) -> Index:
    """Run simulations `begin` to `end` for each position, in groups of `width`.

    With `begin` above 0 it carries on with the trees of the last call, which must be one group.
    Returns the number of positions done: fewer than all if stopped, or if the pool is full.
    """
    for base in range(0, len(states), width):
        count = u64(min(width, len(states) - base))
        if begin == 0:
            tree.used[0] = count
            for lane in range(count):
                root = tree.nodes[lane]
                root.total, root.children, root.proof = 0.0, 0, UNPROVEN
                root.visits, tree.paths[lane, 0] = settings.expand_after, lane
        for simulation in range(begin, end):
            if is_raised(stop) or tree.used[0] + count * action_count(GAME) > len(tree.nodes):
                return base
            live = ZERO
            for lane in range(count):
                row = u64(base) + lane
                lanes.streams[lane] = derive(seeds[row], simulation)
                is_open = _descend(evaluator, settings, tree, lanes, lane, load(GAME, states, row))
                live |= u64(is_open) << lane
            evaluate(evaluator, GAME, tree, lanes, live)
            for lane in range(count):
                sign = 2.0 * mover(load(GAME, lanes.states, lane)) - 1.0
                _back_up(evaluator, settings, tree, lane, sign * lanes.outcomes[lane])
        for lane in range(count):
            _report(GAME, tree, lane, findings, u64(base) + lane)
    return len(states)
