"""The tree search as one compiled loop, for evaluators that are compiled too: `mcts` and `zero`.

Up to `SLOTS` trees grow in step, so that their leaves are judged together.
"""

from typing import Any

from baselines.search.tree import (
    Findings,
    Leaves,
    Settings,
    Tree,
    back_up,
    is_inner,
    plant,
    report,
    select_leaf,
    start_walk,
    step_down,
)
from uttt_env.kernels.bits import ONE, ZERO, is_raised, lowest_bit, u64
from uttt_env.kernels.game import action_count, load
from uttt_env.kernels.jit import GAME, Array, Bits, Index, State, game_kernel, generic, inline
from uttt_env.kernels.random import derive

SLOTS = 16


@generic
def evaluate(
    evaluator: Any, rule: Any, like: State, tree: Tree, leaves: Leaves, live: Bits
) -> None:
    """Set the outcome of each leaf whose bit is set in `live`.

    The evaluator is a NamedTuple, whose class picks the function.
    """


@inline
def _walk_in_turns(
    rule: Any, settings: Settings, tree: Tree, like: State, leaves: Leaves, walking: Bits
) -> None:
    """Take the slots whose bits are set down through the inner nodes, a level at a time.

    Each step of one walk waits on the step before. Steps of different walks overlap in the CPU.
    """
    while walking:
        waiting, walking = walking, ZERO
        while waiting:
            slot = lowest_bit(waiting)
            waiting &= waiting - ONE
            walking |= step_down(rule, settings, tree, like, leaves, slot) << slot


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
            walking = live = ZERO
            for root in range(count):
                row = u64(base) + root
                leaves.streams[root] = derive(seeds[row], simulation)
                start_walk(tree, root, load(GAME, states, row), leaves, slot=root)
                walking |= is_inner(tree.nodes[root]) << root
            if count > ONE:
                _walk_in_turns(rule, settings, tree, GAME, leaves, walking)
            for root in range(count):
                live |= u64(select_leaf(rule, settings, tree, GAME, leaves, slot=root)) << root
            evaluate(evaluator, rule, GAME, tree, leaves, live)
            for root in range(count):
                back_up(rule, settings, tree, GAME, leaves, slot=root)
        for root in range(count):
            report(GAME, tree, root, findings, u64(base) + root)
    return len(states)
