"""The tree search as one compiled loop, for evaluators that are compiled too: `mcts` and `zero`.

Up to `LANES` trees grow in step, so that their leaves are judged together.
"""

from typing import Any

from baselines.search.tree import (
    Findings,
    Leaves,
    Settings,
    Tree,
    back_up,
    plant,
    report,
    select_leaf,
)
from uttt_env.kernels.bits import ZERO, is_raised, u64
from uttt_env.kernels.game import action_count, load
from uttt_env.kernels.jit import GAME, Array, Bits, Index, State, game_kernel, generic
from uttt_env.kernels.random import derive


@generic
def evaluate(
    evaluator: Any, rule: Any, like: State, tree: Tree, leaves: Leaves, live: Bits
) -> None:
    """Set the outcome of each leaf whose bit is set in `live`.

    The evaluator is a NamedTuple, whose class picks the function.
    """


@game_kernel
def search(
    evaluator: Any,
    rule: Any,
    settings: Settings,
    tree: Tree,
    leaves: Leaves,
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
            plant(settings, tree, count)
        for simulation in range(begin, end):
            if is_raised(stop) or tree.used[0] + count * action_count(GAME) > len(tree.nodes):
                return base
            live = ZERO
            for root in range(count):
                row = u64(base) + root
                leaves.streams[root] = derive(seeds[row], simulation)
                state = load(GAME, states, row)
                is_open = select_leaf(rule, settings, tree, root, state, leaves, slot=root)
                live |= u64(is_open) << root
            evaluate(evaluator, rule, GAME, tree, leaves, live)
            for root in range(count):
                back_up(rule, settings, tree, GAME, leaves, slot=root)
        for root in range(count):
            report(GAME, tree, root, findings, u64(base) + root)
    return len(states)
