"""The simulations of `expert`. They differ from those of `zero` in two ways.

A node that has had many visits is handed to the exact solver, with an allowance of solver nodes in
proportion to those visits. So the solver works hardest on the lines that matter most, and its share
of the time is about the same at any budget.

A node's value is worked out afresh from those of its children, and is not the mean of all that
passed through it. So a move that has been refuted stops counting against its parent.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from baselines.games import hooks
from baselines.games.profile import Tuning
from baselines.search import alpha_beta
from baselines.search.fused_search import evaluate
from baselines.search.selection import Puct
from baselines.search.tree import (
    DRAW,
    HOPELESS,
    LOSS,
    UNPROVEN,
    WIN,
    Findings,
    Leaves,
    Tree,
    certainty,
    choose_child,
)
from uttt_env.kernels.bits import ONE, ZERO, f32, i64, is_raised, u64
from uttt_env.kernels.game import action_of, is_over, load, mover, play, result, store
from uttt_env.kernels.jit import GAME, Array, Bits, Index, Real, State, game_kernel, inline
from uttt_env.kernels.random import derive

_RETRY_GROWTH = 3.0  # After a failure, the solver waits for an allowance this many times larger.
_REFRESH_ALWAYS, _REFRESH_EVERY = 32, 4  # From 32 visits on, a value is refreshed every fourth.
_UNCERTAINTY = 0.3  # The final choice compares `value - _UNCERTAINTY / sqrt(visits)`.


class Worker(NamedTuple):
    """All that one thread needs to grow a tree. Several may share its pool of nodes."""

    tree: Tree
    rule: Puct
    tuning: Tuning
    evaluator: Any
    leaves: Leaves
    solver: alpha_beta.Memory
    usual_nodes: Array  # (cells + 1,) float64: what it takes to solve so many open cells
    nodes_left: Array  # (1,) int64: how many more the solver may take, over all its attempts


class Subtrees(NamedTuple):
    """Subtrees to grow, a row for each."""

    nodes: Array  # (subtrees,) uint64: their top nodes
    states: Array  # (subtrees, words) uint64: their positions
    quotas: Array  # (subtrees,) int64: the most simulations
    factors: Array  # (subtrees,) float32: the exploration factor of the node's parent
    cutoffs: Array  # (subtrees,) float32: the score below which a sibling is clearly better


@inline
def score_of(tree: Tree, index: Bits, factor: Real) -> Real:
    """A node's PUCT score: `value + factor * prior / (visits + 1)`."""
    return tree.values[index] + tree.weights[index] * factor


@inline
def set_proof(tree: Tree, index: Bits, proof: Index) -> None:
    tree.nodes[index].proof = proof
    tree.values[index] = HOPELESS if proof == LOSS else f32(proof - LOSS) / f32(2)


@inline
def _solve(state: State, solver: alpha_beta.Memory, expects_win: bool, stop: Array) -> Index:
    """The proof for a node, or UNPROVEN if the solver runs out of nodes."""
    lower, upper, beta = -1, 1, i64(expects_win)
    while lower < upper:
        alpha_beta.begin(solver, state, beta)
        bound = alpha_beta.resume(state, solver, stop)
        if bound == hooks.UNFINISHED:
            return UNPROVEN
        lower, upper = (np.sign(bound), upper) if bound >= beta else (lower, np.sign(bound))
        beta = 1 - beta
    return DRAW - lower


@inline
def try_to_prove(worker: Worker, index: Bits, state: State, stop: Array) -> bool:
    """Whether a node is proven, after an attempt by the solver if one is due.

    The root is never solved, since its result alone would not say which move to play.
    """
    tree, node = worker.tree, worker.tree.nodes[index]
    if node.proof != UNPROVEN:
        return True
    if is_over(state):
        set_proof(tree, index, DRAW - result(state))
        return True
    allowance = worker.tuning.solver_nodes_a_visit * (i64(node.visits) + 1)
    allowance = min(allowance, worker.nodes_left[0])
    needed = worker.usual_nodes[hooks.open_cells(state)]
    if allowance < needed or index == ZERO or allowance < needed * _RETRY_GROWTH**node.attempts:
        return False
    worker.solver.nodes_left[0] = allowance
    proof = _solve(state, worker.solver, tree.values[index] < 0.5, stop)
    worker.nodes_left[0] -= allowance - worker.solver.nodes_left[0]
    node.attempts += 1
    if proof != UNPROVEN:
        set_proof(tree, index, proof)
    return proof != UNPROVEN


@inline
def refresh(tuning: Tuning, tree: Tree, index: Bits) -> None:
    """Work out a node's proof, or else its value: the mean of the network's estimate and of the
    children's values, weighted by their visits. Moves that are proven to lose are left out."""
    node, best, is_open = tree.nodes[index], LOSS, False
    weights = f32(tuning.estimate_weight)
    total = tree.estimates[index] * weights
    for child in range(u64(node.first), u64(node.first) + u64(node.children)):
        proof = i64(tree.nodes[child].proof)
        best, is_open = max(best, proof), is_open or proof == UNPROVEN
        weight = f32(tree.nodes[child].visits) * f32(proof != LOSS)
        total, weights = total + weight * tree.values[child], weights + weight
    if best == WIN or not is_open:
        set_proof(tree, index, 2 * DRAW - best)
    else:
        floor = f32(0.5) * f32(best == DRAW)
        tree.values[index] = f32(1) - max(total / weights, floor)


@inline
def set_visits(tree: Tree, index: Bits, visits: Index) -> None:
    node = tree.nodes[index]
    node.visits, tree.weights[index] = visits, node.prior / (f32(visits) + f32(1))


@inline
def _expand(worker: Worker, index: Bits, state: State, depth: Bits, seed: Bits) -> None:
    """Have the network value a leaf and give it children."""
    tree, leaves = worker.tree, worker.leaves
    store(state, leaves.states, 0)
    tree.depths[0], leaves.streams[0] = depth, seed
    evaluate(worker.evaluator, worker.rule, state, tree, leaves, ONE)
    tree.estimates[index] = f32(0.5) + (f32(0.5) - f32(mover(state))) * leaves.outcomes[0]
    tree.values[index] = f32(1) - tree.estimates[index]
    if tree.nodes[index].proof != UNPROVEN:  # The evaluator has seen a move that wins.
        set_proof(tree, index, i64(tree.nodes[index].proof))


@inline
def _simulate(worker: Worker, top: Bits, state: State, seed: Bits, stop: Array) -> None:
    tree, index, depth = worker.tree, top, ZERO
    tree.paths[0, 0] = top
    while not try_to_prove(worker, index, state, stop):
        visits = u64(tree.nodes[index].visits)
        if visits == ZERO:
            _expand(worker, index, state, depth, seed)
            break
        index = choose_child(worker.rule, tree, index, visits)
        state, depth = play(state, u64(tree.nodes[index].move)), depth + ONE
        tree.paths[0, depth] = index
    set_visits(tree, index, tree.nodes[index].visits + 1)
    for ply in range(i64(depth) - 1, -1, -1):
        has_proven_child = tree.nodes[index].proof != UNPROVEN
        index = u64(tree.paths[0, ply])
        visits = tree.nodes[index].visits + 1
        set_visits(tree, index, visits)
        if has_proven_child or visits < _REFRESH_ALWAYS or visits % _REFRESH_EVERY == 0:
            refresh(worker.tuning, tree, index)


@game_kernel
def grow(worker: Worker, subtrees: Subtrees, seeds: Array, stop: Array) -> None:
    """Run each subtree's simulations. The pool must have room for them all.

    They end early if its top node is proven, or if that node's score falls below its cutoff.
    """
    tree = worker.tree
    for row in range(len(subtrees.nodes)):
        top, state = subtrees.nodes[row], load(GAME, subtrees.states, row)
        node, seed = tree.nodes[top], seeds[0] ^ top
        for _ in range(subtrees.quotas[row]):
            if node.proof != UNPROVEN or is_raised(stop):
                break
            _simulate(worker, top, state, derive(seed, node.visits), stop)
            if score_of(tree, top, subtrees.factors[row]) < subtrees.cutoffs[row]:
                break


@game_kernel
def report(tree: Tree, findings: Findings, row: int) -> None:
    """Choose a proven win, else the move with the best lower bound on its value."""
    root, best = tree.nodes[0], (-2, 0.0, 0.0)
    for child in range(u64(root.first), u64(root.first) + u64(root.children)):
        node = tree.nodes[child]
        action, floor = action_of(GAME, u64(node.move)), -1.0
        findings.visits[row, action], findings.priors[row, action] = node.visits, node.prior
        if node.proof != UNPROVEN:
            findings.values[row, action] = floor = (node.proof - LOSS) / 2
            findings.is_proven[row, action] = True
        elif node.visits > 0:
            findings.values[row, action] = tree.values[child]
            floor = tree.values[child] - _UNCERTAINTY / math.sqrt(node.visits)
        rank = (certainty(node), floor, node.visits + float(node.prior))
        if rank > best:
            best, findings.actions[row] = rank, action


@game_kernel
def prove_move(tuning: Tuning, tree: Tree, action: int, proof: int) -> None:
    """Record the exact result of one of the root's moves."""
    root = tree.nodes[0]
    for child in range(u64(root.first), u64(root.first) + u64(root.children)):
        if action_of(GAME, u64(tree.nodes[child].move)) == action:
            set_proof(tree, child, proof)
    refresh(tuning, tree, ZERO)
