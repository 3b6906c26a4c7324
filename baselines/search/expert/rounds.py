"""One tree on several threads, with no locks.

The search goes in rounds. Each round's simulations are dealt out from the root, as the selection
rule would send them if no value changed, until every share is small. The shares lie in subtrees
that do not overlap, so each thread grows some of them alone. Then the nodes above are refreshed.

Values do change, and a refuted move that went on to get its whole share would waste it and drag its
parent's value down. So a share ends as soon as the rule would clearly prefer one of its siblings.
"""

from typing import NamedTuple

import numpy as np

from baselines.search.expert.growth import Grower, Tasks, is_settled, refresh, score_of, set_visits
from baselines.search.tree import UNPROVEN, Tree, choose_child, exploration_factor
from uttt_env.games.description import Game
from uttt_env.kernels.bits import ZERO, f32, i64, u64
from uttt_env.kernels.game import load, play, store
from uttt_env.kernels.jit import GAME, Array, Bits, Index, Real, State, game_kernel, inline, kernel

_MOST_SHARES = 8192
_STEPS_IN_A_DEAL = 64
_TOLERANCE = 0.03  # A share goes on while it is this close to its rival, which keeps threads busy.
NOBODY = -1


class Shares(NamedTuple):
    """A round's plan. A node's share comes before those of its children."""

    nodes: Array  # (shares,) uint64
    states: Array  # (shares, words) uint64
    quotas: Array  # (shares,) int64: the simulations that go through the node
    factors: Array  # (shares,) float32, as in `Tasks`
    rivals: Array  # (shares,) float32, as in `Tasks`
    parents: Array  # (shares,) int64: the share that it was dealt from
    unused: Array  # (shares,) int64: how many of its quota its children did not run
    visits: Array  # (shares,) int64: the node's visits before the round
    threads: Array  # (shares,) int64: who runs them; NOBODY if they were dealt on, or need not run
    loads: Array  # (threads,) int64: the simulations that each thread has been given


def new_shares(game: Game, threads: int) -> Shares:
    return Shares(
        nodes=np.zeros(_MOST_SHARES, np.uint64),
        states=np.zeros((_MOST_SHARES, len(game.rules.blank)), np.uint64),
        quotas=np.zeros(_MOST_SHARES, np.int64),
        factors=np.zeros(_MOST_SHARES, np.float32),
        rivals=np.full(_MOST_SHARES, -np.inf, np.float32),
        parents=np.zeros(_MOST_SHARES, np.int64),
        unused=np.zeros(_MOST_SHARES, np.int64),
        visits=np.zeros(_MOST_SHARES, np.int64),
        threads=np.zeros(_MOST_SHARES, np.int64),
        loads=np.zeros(threads, np.int64),
    )


def tasks_of(shares: Shares, rows: np.ndarray) -> Tasks:
    return Tasks(*(getattr(shares, name)[rows] for name in Tasks._fields))


@inline
def _best_sibling_score(tree: Tree, parent: Bits, index: Bits, factor: Real) -> Real:
    first, best = u64(tree.nodes[parent].first), f32(-np.inf)
    for sibling in range(first, first + u64(tree.nodes[parent].children)):
        if sibling != index:
            best = max(best, score_of(tree, sibling, factor))
    return best


@inline
def _deal_to_children(
    like: State, grower: Grower, shares: Shares, share: Index, count: Index
) -> Index:
    """Add shares for a node's children after the first `count`, and return the new count."""
    tree, index, quota = grower.tree, shares.nodes[share], shares.quotas[share]
    state, start, dealt = load(like, shares.states, share), count, 0
    while dealt < quota:
        step = min(quota - dealt, 1 + quota // _STEPS_IN_A_DEAL)
        child = choose_child(grower.rule, tree, index, u64(shares.visits[share] + dealt))
        place, node = start, tree.nodes[child]
        while place < count and shares.nodes[place] != child:
            place += 1
        if place == count:
            shares.nodes[place], shares.visits[place], shares.quotas[place] = child, node.visits, 0
            store(play(state, u64(node.move)), shares.states, place)
            count += 1
        shares.quotas[place] += step
        dealt += step
        # The child's bonus falls as if it had had these visits.
        tree.weights[child] = node.prior / (shares.visits[place] + shares.quotas[place] + 1)
    factor = exploration_factor(grower.rule, u64(shares.visits[share] + quota))
    for place in range(start, count):
        shares.parents[place], shares.factors[place] = share, factor
        shares.rivals[place] = _best_sibling_score(tree, index, shares.nodes[place], factor)
        shares.rivals[place] -= _TOLERANCE
    return count


@inline
def _assign(shares: Shares, count: Index) -> None:
    """Give out the largest shares first, each to the thread that has least so far."""
    waiting, bar = len(shares.loads), shares.quotas[0]
    for thread in range(len(shares.loads)):
        shares.loads[thread] = 0
    while bar > 0:
        for share in range(count):
            if shares.threads[share] == waiting and 2 * shares.quotas[share] > bar:
                idlest = 0
                for thread in range(len(shares.loads)):
                    idlest = thread if shares.loads[thread] < shares.loads[idlest] else idlest
                shares.threads[share] = idlest
                shares.loads[idlest] += shares.quotas[share]
        bar //= 2


@game_kernel
def deal(grower: Grower, states: Array, quota: int, shares: Shares, stop: Array) -> Index:
    """Plan a round of `quota` simulations from the root, `states[0]`. Return the shares' number."""
    tree, threads = grower.tree, len(shares.loads)
    shares.nodes[0], shares.visits[0], shares.quotas[0] = ZERO, tree.nodes[0].visits, quota
    store(load(GAME, states, 0), shares.states, 0)
    share, count = 0, 1
    while share < count:
        index, is_large = shares.nodes[share], shares.quotas[share] > quota // (3 * threads)
        node, has_room = tree.nodes[index], count + _STEPS_IN_A_DEAL <= len(shares.nodes)
        shares.threads[share], shares.unused[share] = NOBODY, 0
        if node.proof != UNPROVEN:
            pass
        elif not (is_large and has_room and node.visits >= shares.quotas[share]):
            shares.threads[share] = threads  # It waits for `_assign`.
        elif not is_settled(grower, index, load(GAME, shares.states, share), stop):
            count = _deal_to_children(GAME, grower, shares, share, count)
        share += 1
    _assign(shares, count)
    return count


@kernel
def gather(tree: Tree, shares: Shares, count: int) -> Index:
    """Count a round's visits, and refresh the nodes that no thread had, from the deepest up.

    Returns the number of simulations that ran.
    """
    for share in range(count - 1, -1, -1):
        index = shares.nodes[share]
        if shares.threads[share] == NOBODY:
            set_visits(
                tree, index, i64(shares.visits[share] + shares.quotas[share] - shares.unused[share])
            )
            if tree.nodes[index].proof == UNPROVEN:
                refresh(tree, index)
        if share > 0:
            ran = i64(tree.nodes[index].visits) - shares.visits[share]
            shares.unused[shares.parents[share]] += shares.quotas[share] - ran
    return i64(tree.nodes[0].visits) - shares.visits[0]
