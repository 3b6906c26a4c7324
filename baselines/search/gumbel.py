"""The selection rule of Danihelka et al. 2022, "Policy improvement by planning with Gumbel".

At the root, sequential halving shares the simulations among the most promising moves. Below it,
each simulation takes the move whose share of the visits lags furthest behind the improved policy,
`softmax(logits + sigma(completed values))`. A move's *completed value* is its mean, or for a move
that was never visited the *mixed value*: its parent's estimate, blended with its siblings' means.

In `Tree`, a child's value is its mean and its weight is its prior.
"""

from typing import Any, NamedTuple

import numpy as np

from baselines.search import tree
from baselines.search.tree import SCAN, Findings, Tree
from uttt_env.kernels.bits import ONE, ZERO, f64, i64, lowest_bit, u64
from uttt_env.kernels.elementary import exp, log
from uttt_env.kernels.game import action_of
from uttt_env.kernels.jit import GAME, Array, Bits, Index, Real, game_kernel, inline
from uttt_env.kernels.lanes import select, true_lanes
from uttt_env.kernels.vectors import load_vector, reduce_max, store_vector, where

f32 = np.float32
_SMALLEST_RANGE = f32(5e-9)  # of completed values, below which rescaling stops stretching them
_UNVISITED = f32(-1)  # in place of a child's mean
_NO_SCORE = f32(-1e30)
# A proven draw could take all of a node's visits for ever, and leave a winning sibling unexamined.
# So one in this many goes to a move that is still open.
_OPEN_MOVE_EVERY = 8


class Gumbel(NamedTuple):
    """`sigma(q) = (c_visit + the most visits of any move) * c_scale * q`."""

    simulations: int  # the whole budget, which the halving is planned for
    considered: int  # the most moves that the root looks at
    c_visit: float
    c_scale: float
    rescale: bool  # whether q is stretched so that each node's completed values run from 0 to 1
    noise: Array  # (trees, actions) float32: a Gumbel variable for each child of a root, or zeros
    noisy_logits: Array  # (trees, actions + SCAN) float32, scratch: those plus the logits
    visited: Array  # (actions,) uint32, scratch: the visited children of one node
    improved: Array  # (actions + SCAN,) float32, scratch: their weights in the improved policy


def new_rule(simulations: int, noise: np.ndarray, **constants: Any) -> Gumbel:
    trees, actions = noise.shape
    return Gumbel(
        simulations=simulations,
        noise=noise,
        noisy_logits=np.empty((trees, actions + SCAN), np.float32),
        visited=np.empty(actions, np.uint32),
        improved=np.empty(actions + SCAN, np.float32),
        **constants,
    )


class Completion(NamedTuple):
    """What turns the values of one node's children into terms of their logits."""

    mixed_value: Real
    highest: Real  # of the completed values
    scale: Real  # `sigma(q) = scale * (q - highest)`, up to a constant


@inline
def _mean(pool: Tree, child: Bits) -> Real:
    return max(pool.values[child], f32(0))  # A proven loss is stored far below 0.


# Children are read `SCAN` at a time. A loop over each would end at a point that the CPU cannot
# predict, and whether a child has visits is a coin flip.


@inline
def _is_unvisited(pool: Tree, index: Bits, offset: Bits) -> Any:
    """For `SCAN` places among a node's children: whether there is one, and it has no visits."""
    node = pool.nodes[index]
    values = load_vector(pool.values, u64(node.first) + offset, SCAN)
    return tree.has_child(node, offset) & (values == _UNVISITED)


@inline
def _list_visited(rule: Gumbel, pool: Tree, index: Bits) -> Bits:
    """Put a node's visited children in `rule.visited`, and return how many there are."""
    node, visited = pool.nodes[index], ZERO
    for offset in range(ZERO, u64(node.children), u64(SCAN)):
        lanes = true_lanes(tree.has_child(node, offset) ^ _is_unvisited(pool, index, offset))
        while lanes:
            rule.visited[visited] = u64(node.first) + offset + lowest_bit(lanes)
            visited, lanes = visited + ONE, lanes & (lanes - ONE)
    return visited


@inline
def _best_unvisited(pool: Tree, index: Bits, scores: Array, start: Bits) -> tuple[Bits, Real]:
    """The first unvisited child with the highest score, and that score; or else `_NO_SCORE`.

    The children's scores begin at `scores.flat[start]`.
    """
    first = u64(pool.nodes[index].first)
    best, best_score = first, _NO_SCORE
    for offset in range(ZERO, u64(pool.nodes[index].children), u64(SCAN)):
        some = load_vector(scores, start + offset, SCAN)
        some = where(_is_unvisited(pool, index, offset), some, _NO_SCORE)
        top = reduce_max(some)
        best = select(top > best_score, first + offset + lowest_bit(true_lanes(some == top)), best)
        best_score = max(top, best_score)
    return best, best_score


@inline
def _unvisited_priors(rule: Gumbel, pool: Tree, index: Bits) -> Real:
    """Their sum. It is taken in the children's order, since rounding can decide a move."""
    node, total = pool.nodes[index], f32(0)
    for offset in range(ZERO, u64(node.children), u64(SCAN)):
        priors = load_vector(pool.weights, u64(node.first) + offset, SCAN)
        store_vector(rule.improved, 0, where(_is_unvisited(pool, index, offset), priors, f32(0)))
        for lane in range(SCAN):
            total += rule.improved[lane]
    return total


@inline
def _complete(rule: Gumbel, pool: Tree, index: Bits, visited: Bits) -> Completion:
    visits = most_visits = priors = weighted_means = highest = f32(0)
    lowest = f32(1)
    for place in range(visited):
        child = rule.visited[place]
        count, mean = f32(pool.nodes[child].visits), _mean(pool, child)
        visits, most_visits = visits + count, max(most_visits, count)
        priors += pool.weights[child]
        weighted_means += pool.weights[child] * mean
        lowest, highest = min(lowest, mean), max(highest, mean)
    mixed_value = pool.estimates[index]
    if visited:
        mixed_value = (mixed_value + visits * weighted_means / priors) / (f32(1) + visits)
    lowest, highest = min(lowest, mixed_value), max(highest, mixed_value)
    scale = (f32(rule.c_visit) + most_visits) * f32(rule.c_scale)
    if rule.rescale:
        scale /= max(highest - lowest, _SMALLEST_RANGE)
    return Completion(mixed_value, highest, scale)


@inline
def _sigma(completion: Completion, value: Real) -> Real:
    return completion.scale * (value - completion.highest)


@inline
def _completed_value(completion: Completion, pool: Tree, child: Bits) -> Real:
    return _mean(pool, child) if pool.nodes[child].visits else completion.mixed_value


@inline
def _visits_to_match(rule: Gumbel, moves: Index, simulation: Index) -> Index:
    """Sequential halving: this simulation goes to the best move that has exactly so many visits."""
    remaining = min(rule.considered, moves)
    if remaining == 1:
        return simulation
    phases, visits = 1, 0
    while 1 << phases < remaining:
        phases += 1
    while True:
        sweeps = max(1, rule.simulations // (phases * remaining))
        if simulation < sweeps * remaining:
            return visits + simulation // remaining
        simulation, visits = simulation - sweeps * remaining, visits + sweeps
        remaining = max(2, remaining // 2)


@inline
def _choose_at_root(rule: Gumbel, pool: Tree, root: Bits, simulation: Index) -> Bits:
    """Of the moves whose turn it is, the one with the highest `noise + logit + sigma`."""
    first, count = u64(pool.nodes[root].first), u64(pool.nodes[root].children)
    if simulation == 0:
        for place in range(count):
            logit = log(pool.weights[first + place])
            rule.noisy_logits[root, place] = rule.noise[root, place] + logit
    wanted = _visits_to_match(rule, i64(count), simulation)
    if wanted == 0:  # The unvisited moves all have the same sigma.
        row_start = root * u64(rule.noisy_logits.shape[1])
        return _best_unvisited(pool, root, rule.noisy_logits, row_start)[0]
    best, best_score = first, _NO_SCORE
    visited = _list_visited(rule, pool, root)
    completion = _complete(rule, pool, root, visited)
    for place in range(visited):
        child = u64(rule.visited[place])
        score = rule.noisy_logits[root, child - first] + _sigma(completion, _mean(pool, child))
        score += _NO_SCORE * f32(pool.nodes[child].visits != wanted)
        best, best_score = select(score > best_score, child, best), max(score, best_score)
    return best


@inline
def _choose_below_root(rule: Gumbel, pool: Tree, index: Bits, child_visits: Index) -> Bits:
    """The child with the highest `improved policy - visits / (1 + all visits)`.

    Unvisited children have the same completed value, so one exponential serves them all, and only
    the one with the highest prior can be the best.
    """
    best, best_prior = _best_unvisited(pool, index, pool.weights, u64(pool.nodes[index].first))
    if child_visits == 0:
        return best

    unvisited_priors = _unvisited_priors(rule, pool, index)
    visited = _list_visited(rule, pool, index)
    completion = _complete(rule, pool, index, visited)
    unvisited_factor = exp(_sigma(completion, completion.mixed_value))
    total = unvisited_priors * unvisited_factor
    for place in range(visited):
        child = rule.visited[place]
        rule.improved[place] = pool.weights[child] * exp(_sigma(completion, _mean(pool, child)))
        total += rule.improved[place]
    # Each score is multiplied by `total`, which spares a division for each child.
    best_score = best_prior * unvisited_factor if best_prior > 0 else _NO_SCORE
    shuns_draws = child_visits % _OPEN_MOVE_EVERY == 0
    per_visit = total / f32(1 + child_visits)
    for place in range(visited):
        child = u64(rule.visited[place])
        score = rule.improved[place] - per_visit * f32(pool.nodes[child].visits)
        proof = pool.nodes[child].proof
        score += _NO_SCORE * f32((proof == tree.LOSS) | (proof == tree.DRAW) & shuns_draws)
        best, best_score = select(score > best_score, child, best), max(score, best_score)
    return best


@tree.choose_child.register(Gumbel)
def _choose_child(rule: Gumbel, pool: Tree, index: Bits, visits: Bits) -> Bits:
    child_visits = i64(visits) - 1  # The first visit judged the node itself.
    if index < u64(len(rule.noise)):
        return _choose_at_root(rule, pool, index, child_visits)
    return _choose_below_root(rule, pool, index, child_visits)


@tree.score_terms.register(Gumbel)
def _score_terms(rule: Gumbel, node: Any) -> tuple[Real, Real]:
    return f32(node.total) / f32(node.visits), node.prior


@tree.first_play_terms.register(Gumbel)
def _first_play_terms(rule: Gumbel, parent_value: Real) -> tuple[Real, Real]:
    return _UNVISITED, f32(0)


@game_kernel
def conclude(rule: Gumbel, pool: Tree, findings: Findings, improved_logits: Array) -> None:
    """Choose each root's move, and write the logits of its improved policy.

    The move is a proven win; else the best of those that survived the halving, if it is not a
    proven loss.
    """
    for root in range(u64(len(rule.noise))):
        node = pool.nodes[root]
        completion = _complete(rule, pool, root, _list_visited(rule, pool, root))
        best = (-2, 0, 0.0)
        for child in range(u64(node.first), u64(node.first) + u64(node.children)):
            action = action_of(GAME, u64(pool.nodes[child].move))
            sigma = _sigma(completion, _completed_value(completion, pool, child))
            improved_logits[root, action] = logit = log(pool.weights[child]) + sigma
            score = f64(logit + rule.noise[root, child - u64(node.first)])
            rank = (tree.certainty(pool.nodes[child]), i64(pool.nodes[child].visits), score)
            if rank > best:
                best, findings.actions[root] = rank, action
