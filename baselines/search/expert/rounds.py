"""One tree on several threads, with no locks.

The search goes in rounds. A round's simulations are split among the root's children, as the
selection rule would send them if no value changed. Large quotas are split again, until all are
small. The resulting subtrees do not overlap, so each thread grows some of them alone. Then the
nodes above them are refreshed.

Values do change. A refuted move that still got its whole quota would waste it, and drag its
parent's value down. So work on a subtree ends once the rule would clearly prefer a sibling.
"""

from typing import NamedTuple

import numpy as np

from baselines.games.profile import Tuning
from baselines.search.expert.simulations import (
    Subtrees,
    Worker,
    refresh,
    score_of,
    set_visits,
    try_to_prove,
)
from baselines.search.tree import UNPROVEN, Tree, choose_child, exploration_factor
from uttt_env.games.description import Game
from uttt_env.kernels.bits import ZERO, f32, i64, u64
from uttt_env.kernels.game import load, play, store
from uttt_env.kernels.jit import GAME, Array, Bits, Index, Real, State, game_kernel, inline, kernel

_MOST_ROWS = 8192
_STEPS_IN_A_SPLIT = 64
_TOLERANCE = 0.03  # cutoff = best sibling's score - _TOLERANCE. The slack keeps threads busy.
NOBODY = -1


class Plan(NamedTuple):
    """A round's subtrees, a row for each. A node's row comes before those of its children."""

    nodes: Array  # (rows,) uint64
    states: Array  # (rows, words) uint64
    quotas: Array  # (rows,) int64: the simulations that go through the node
    factors: Array  # (rows,) float32, as in `Subtrees`
    cutoffs: Array  # (rows,) float32, as in `Subtrees`
    parents: Array  # (rows,) int64: the row of its parent
    unused: Array  # (rows,) int64: how many of its quota its children did not run
    visits: Array  # (rows,) int64: the node's visits before the round
    threads: Array  # (rows,) int64: who runs it; NOBODY if it was split further, or need not run
    loads: Array  # (threads,) int64: the simulations that each thread has been given


def new_plan(game: Game, threads: int) -> Plan:
    return Plan(
        nodes=np.zeros(_MOST_ROWS, np.uint64),
        states=np.zeros((_MOST_ROWS, len(game.rules.blank)), np.uint64),
        quotas=np.zeros(_MOST_ROWS, np.int64),
        factors=np.zeros(_MOST_ROWS, np.float32),
        cutoffs=np.full(_MOST_ROWS, -np.inf, np.float32),
        parents=np.zeros(_MOST_ROWS, np.int64),
        unused=np.zeros(_MOST_ROWS, np.int64),
        visits=np.zeros(_MOST_ROWS, np.int64),
        threads=np.zeros(_MOST_ROWS, np.int64),
        loads=np.zeros(threads, np.int64),
    )


def subtrees_of(plan: Plan, rows: np.ndarray) -> Subtrees:
    return Subtrees(*(getattr(plan, name)[rows] for name in Subtrees._fields))


@inline
def _best_sibling_score(tree: Tree, parent: Bits, index: Bits, factor: Real) -> Real:
    first, best = u64(tree.nodes[parent].first), f32(-np.inf)
    for sibling in range(first, first + u64(tree.nodes[parent].children)):
        if sibling != index:
            best = max(best, score_of(tree, sibling, factor))
    return best


@inline
def _split_among_children(
    like: State, worker: Worker, plan: Plan, row: Index, count: Index
) -> Index:
    """Add rows for a node's children after the first `count`, and return the new count."""
    tree, index, quota = worker.tree, plan.nodes[row], plan.quotas[row]
    state, start, given = load(like, plan.states, row), count, 0
    while given < quota:
        step = min(quota - given, 1 + quota // _STEPS_IN_A_SPLIT)
        child = choose_child(worker.rule, tree, index, u64(plan.visits[row] + given))
        place, node = start, tree.nodes[child]
        while place < count and plan.nodes[place] != child:
            place += 1
        if place == count:
            plan.nodes[place], plan.visits[place], plan.quotas[place] = child, node.visits, 0
            store(play(state, u64(node.move)), plan.states, place)
            count += 1
        plan.quotas[place] += step
        given += step
        # The child's bonus falls as if it had had these visits.
        tree.weights[child] = node.prior / (plan.visits[place] + plan.quotas[place] + 1)
    factor = exploration_factor(worker.rule, u64(plan.visits[row] + quota))
    for place in range(start, count):
        plan.parents[place], plan.factors[place] = row, factor
        plan.cutoffs[place] = _best_sibling_score(tree, index, plan.nodes[place], factor)
        plan.cutoffs[place] -= _TOLERANCE
    return count


@inline
def _assign(plan: Plan, count: Index) -> None:
    """Give out the largest subtrees first, each to the thread that has least so far."""
    waiting, bar = len(plan.loads), plan.quotas[0]
    for thread in range(len(plan.loads)):
        plan.loads[thread] = 0
    while bar > 0:
        for row in range(count):
            if plan.threads[row] == waiting and 2 * plan.quotas[row] > bar:
                idlest = 0
                for thread in range(len(plan.loads)):
                    idlest = thread if plan.loads[thread] < plan.loads[idlest] else idlest
                plan.threads[row] = idlest
                plan.loads[idlest] += plan.quotas[row]
        bar //= 2


@game_kernel
def plan_round(worker: Worker, states: Array, quota: int, plan: Plan, stop: Array) -> Index:
    """Plan a round of `quota` simulations from the root, `states[0]`. Return the number of rows."""
    tree, threads = worker.tree, len(plan.loads)
    plan.nodes[0], plan.visits[0], plan.quotas[0] = ZERO, tree.nodes[0].visits, quota
    store(load(GAME, states, 0), plan.states, 0)
    row, count = 0, 1
    while row < count:
        index, is_large = plan.nodes[row], plan.quotas[row] > quota // (3 * threads)
        node, has_room = tree.nodes[index], count + _STEPS_IN_A_SPLIT <= len(plan.nodes)
        plan.threads[row], plan.unused[row] = NOBODY, 0
        if node.proof != UNPROVEN:
            pass
        elif not (is_large and has_room and node.visits >= plan.quotas[row]):
            plan.threads[row] = threads  # It waits for `_assign`.
        elif not try_to_prove(worker, index, load(GAME, plan.states, row), stop):
            count = _split_among_children(GAME, worker, plan, row, count)
        row += 1
    _assign(plan, count)
    return count


@kernel
def finish_round(tuning: Tuning, tree: Tree, plan: Plan, count: int) -> Index:
    """Count a round's visits, and refresh the nodes that no thread had, from the deepest up.

    Returns the number of simulations that ran.
    """
    for row in range(count - 1, -1, -1):
        index = plan.nodes[row]
        if plan.threads[row] == NOBODY:
            set_visits(tree, index, i64(plan.visits[row] + plan.quotas[row] - plan.unused[row]))
            if tree.nodes[index].proof == UNPROVEN:
                refresh(tuning, tree, index)
        if row > 0:
            ran = i64(tree.nodes[index].visits) - plan.visits[row]
            plan.unused[plan.parents[row]] += plan.quotas[row] - ran
    return i64(tree.nodes[0].visits) - plan.visits[0]
