"""The tree of Monte Carlo tree search, for every game, selection rule and evaluator.

A simulation has two phases. `select_leaf` follows the selection rule from a root down to a leaf,
and `back_up` credits that path with the leaf's outcome. Between them an evaluator judges the leaf.

Any number of trees share one pool of nodes. They never interact: each gives the same result as it
would alone. A *slot* holds one simulation between its phases: its path, its leaf and its outcome.
"""

from typing import Any, NamedTuple

import numpy as np

from uttt_env.errors import InputError
from uttt_env.games.description import Game
from uttt_env.kernels.bits import ONE, ZERO, f64, i64, lowest_bit, u64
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
    result_for,
    store,
)
from uttt_env.kernels.jit import Array, Bits, Index, Real, State, generic, inline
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
        ("attempts", np.uint8),  # how often the exact solver has tried it
    ],
    align=True,
)
SCAN = 16  # Children are compared this many at a time, which reads past the last one.
_SCAN_LANES = np.arange(SCAN, dtype=np.int32)
TRY_FIRST = np.float32(1e4)  # a value above any value plus bonus
HOPELESS = np.float32(-1e6)  # the value of a proven loss
_NOT_A_CHILD = np.float32(-1e9)


class Tree(NamedTuple):
    """A pool of nodes. The first few are the roots.

    A child's score is `values[child] + weights[child] * exploration_factor`. Those two arrays stand
    apart from `nodes` so that siblings can be read as vectors.
    """

    nodes: Array  # (capacity,) NODE
    values: Array  # (capacity + SCAN,) float32
    weights: Array  # (capacity + SCAN,) float32
    estimates: Array  # (capacity + SCAN,) float32: a network's score for the mover, where kept
    used: Array  # (1,) uint64: the number of nodes taken
    paths: Array  # (slots, plies + 1) uint32: the nodes from a root to each slot's leaf
    depths: Array  # (slots,) uint64: where in its path each leaf is


POOL = ("nodes", "values", "weights", "estimates")  # the fields of a Tree with a row a node


class Leaves(NamedTuple):
    """The positions that are being judged, one in each slot."""

    states: Array  # (slots, words) uint64
    streams: Array  # (slots,) uint64: each simulation's random numbers
    outcomes: Array  # (slots,) float32: from -1 to 1, for player 0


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
    is_proven: Array  # (count, actions) bool: whether a value is exact. A mean can be 1 by luck.


def _new_pool(capacity: int) -> dict[str, np.ndarray]:
    """Untouched pages cost no memory, so a generous capacity is free."""
    try:
        numbers = {name: np.empty(capacity + SCAN, np.float32) for name in POOL[1:]}
        return {"nodes": np.empty(capacity, NODE), **numbers}
    except MemoryError:
        raise InputError("There is not enough memory for this many simulations.") from None


def new_tree(game: Game, capacity: int, slots: int) -> Tree:
    return Tree(
        **_new_pool(capacity),
        used=np.zeros(1, np.uint64),
        paths=np.zeros((slots, game.max_plies + 1), np.uint32),
        depths=np.zeros(slots, np.uint64),
    )


def with_room(tree: Tree, more_nodes: int) -> Tree:
    """The same trees, in a larger pool if this one cannot take so many more nodes."""
    used = int(tree.used[0])
    if used + more_nodes <= len(tree.nodes):
        return tree
    pool = _new_pool(2 * (used + more_nodes))
    for name, array in pool.items():
        array[:used] = getattr(tree, name)[:used]
    return tree._replace(**pool)


def new_leaves(game: Game, slots: int) -> Leaves:
    return Leaves(
        states=np.zeros((slots, len(game.rules.blank)), np.uint64),
        streams=np.zeros(slots, np.uint64),
        outcomes=np.zeros(slots, np.float32),
    )


# A selection rule is a NamedTuple, whose class picks these functions.


@generic
def choose_child(rule: Any, tree: Tree, index: Bits, visits: Bits) -> Bits:
    """The child of a node that a simulation follows. By default, the one with the highest score."""


@generic
def exploration_factor(rule: Any, child_visits: Bits) -> Real:
    """The parent's factor of the exploration bonus."""


@generic
def score_terms(rule: Any, node: Any) -> Any:
    """A visited node's value, and its weight: its own factor of the exploration bonus."""


@generic
def first_play_terms(rule: Any, parent_value: Real) -> Any:
    """The value and weight that new children start with, given the mover's expected score."""


@inline
def plant(settings: Settings, tree: Tree, count: Bits) -> None:
    """Empty the pool, and start `count` trees."""
    tree.used[0] = count
    for index in range(count):
        root = tree.nodes[index]
        root.total, root.children, root.proof = 0.0, 0, UNPROVEN
        root.visits = settings.expand_after


@inline
def expand(
    rule: Any, tree: Tree, index: Bits, state: State, stream: Bits, parent_value: Real
) -> None:
    """Give a node its children, shuffled, so that "the first of equals" is a fair choice."""
    value, weight = first_play_terms(rule, parent_value)
    first, count, moves = tree.used[0], move_count(state), legal_moves(state)
    tree.used[0] = first + count
    tree.nodes[index].first, tree.nodes[index].children = first, count
    for child in range(first, first + count):
        node = tree.nodes[child]
        node.total, node.visits, node.prior = 0.0, 0, 0.0
        node.children, node.proof, node.attempts = 0, UNPROVEN, 0
        tree.values[child], tree.weights[child] = value, weight
        stream = advance(stream)
        other = tree.nodes[first + below(stream, child - first + ONE)]
        node.move = other.move
        other.move, moves = pop_move(moves)


@inline
def has_child(node: Any, offset: Bits) -> Any:
    """For each of `SCAN` places from `offset` on, whether the node has a child there."""
    return load_vector(_SCAN_LANES, 0, SCAN) < u64(node.children) - offset


@inline
def _best_child(tree: Tree, node: Any, factor: Real) -> Bits:
    first, count = u64(node.first), u64(node.children)
    best, best_score = first, _NOT_A_CHILD
    for offset in range(ZERO, count, u64(SCAN)):
        at = first + offset
        scores = load_vector(tree.values, at, SCAN) + load_vector(tree.weights, at, SCAN) * factor
        scores = where(has_child(node, offset), scores, _NOT_A_CHILD)
        top = reduce_max(scores)
        if top > best_score:
            best, best_score = at + lowest_bit(true_lanes(scores == top)), top
    return best


@choose_child.register(object)
def _highest_scoring_child(rule: Any, tree: Tree, index: Bits, visits: Bits) -> Bits:
    return _best_child(tree, tree.nodes[index], exploration_factor(rule, visits))


@inline
def start_walk(tree: Tree, root: Bits, state: State, leaves: Leaves, slot: Bits) -> None:
    """Put a slot at a root, whose position is `state`."""
    tree.paths[slot, 0], tree.depths[slot] = root, ZERO
    store(state, leaves.states, slot)


@inline
def is_inner(node: Any) -> Bits:
    """1 if a simulation goes on to one of the node's children without any more work, else 0."""
    return u64(node.proof == UNPROVEN) & u64(node.children != 0) & u64(node.visits != 0)


@inline
def extend_path(rule: Any, settings: Settings, tree: Tree, slot: Bits) -> Bits:
    """Add a child to a slot's path, which ends at an inner node. Return that child."""
    depth = tree.depths[slot]
    index = u64(tree.paths[slot, depth])
    index = choose_child(rule, tree, index, u64(tree.nodes[index].visits - settings.expand_after))
    tree.paths[slot, depth + ONE], tree.depths[slot] = index, depth + ONE
    return index


@inline
def enter(tree: Tree, child: Bits, like: State, leaves: Leaves, slot: Bits) -> Bits:
    """Play the move to `child` in a slot's state. Return `is_inner` of that child."""
    node = tree.nodes[child]
    store(play(load(like, leaves.states, slot), u64(node.move)), leaves.states, slot)
    return is_inner(node)


@inline
def step_down(
    rule: Any, settings: Settings, tree: Tree, like: State, leaves: Leaves, slot: Bits
) -> Bits:
    """Move a slot from an inner node to a child. Return `is_inner` of that child."""
    return enter(tree, extend_path(rule, settings, tree, slot), like, leaves, slot)


@inline
def select_leaf(
    rule: Any, settings: Settings, tree: Tree, like: State, leaves: Leaves, slot: Bits
) -> bool:
    """Walk on from a slot's node to a leaf. Return whether that must be judged."""
    state, depth = load(like, leaves.states, slot), tree.depths[slot]
    index = u64(tree.paths[slot, depth])
    node = tree.nodes[index]
    while node.proof == UNPROVEN and not is_over(state):
        if node.children == 0 or node.visits == 0:
            if node.visits < settings.expand_after or settings.expand_after == 0:
                break
            expand(rule, tree, index, state, derive(leaves.streams[slot], 0), parent_value=0.5)
        index = choose_child(rule, tree, index, u64(node.visits - settings.expand_after))
        node = tree.nodes[index]
        state = play(state, u64(node.move))
        depth += ONE
        tree.paths[slot, depth] = index
    tree.depths[slot] = depth
    store(state, leaves.states, slot)
    if is_over(state):
        leaves.outcomes[slot] = result_for(state, 0)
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
def back_up(
    rule: Any, settings: Settings, tree: Tree, like: State, leaves: Leaves, slot: Bits
) -> None:
    """Credit each node on a slot's path with the leaf's outcome, or else with its proof."""
    depth = i64(tree.depths[slot])
    leaf = tree.nodes[tree.paths[slot, depth]]
    proven = leaf.proof != UNPROVEN
    # From here on the outcome is that of the player who moved into the leaf.
    outcome = (2.0 * mover(load(like, leaves.states, slot)) - 1.0) * leaves.outcomes[slot]
    if proven:
        outcome = f64(leaf.proof) - DRAW
    shortfall = (0.5 - settings.draw) * (outcome == 0)
    reward, other = 0.5 + outcome / 2 - shortfall, 0.5 - outcome / 2 - shortfall
    for ply in range(depth, -1, -1):
        index = tree.paths[slot, u64(ply)]
        node = tree.nodes[index]
        node.visits += 1
        node.total += reward
        tree.values[index], tree.weights[index] = score_terms(rule, node)
        if proven:
            if ply < depth:
                node.proof = _proof_from_children(tree, node)
            proven = node.proof != UNPROVEN
            if node.proof == LOSS:
                tree.values[index] = HOPELESS
            elif node.proof == DRAW:
                tree.values[index] = settings.draw
        reward, other = other, reward


@inline
def certainty(node: Any) -> Index:
    """1 for a proven win, -1 for a proven loss, and otherwise 0."""
    return int(node.proof == WIN) - int(node.proof == LOSS)


@inline
def report(like: State, tree: Tree, root_index: Bits, findings: Findings, row: Index) -> None:
    """Choose a proven win, else the most visited move that is not a proven loss."""
    root, best = tree.nodes[root_index], (-2, 0, 0.0, 0.0)
    for child in range(u64(root.first), u64(root.first) + u64(root.children)):
        node = tree.nodes[child]
        action, mean = action_of(like, u64(node.move)), node.total / max(node.visits, 1)
        findings.visits[row, action], findings.priors[row, action] = node.visits, node.prior
        if node.proof != UNPROVEN:
            findings.values[row, action] = (node.proof - LOSS) / 2
            findings.is_proven[row, action] = True
        elif node.visits > 0:
            findings.values[row, action] = mean
        rank = (certainty(node), i64(node.visits), mean, f64(node.prior))
        if rank > best:
            best, findings.actions[row] = rank, action
