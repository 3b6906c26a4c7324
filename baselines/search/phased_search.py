"""The tree search in two compiled phases, so that Python can judge the leaves between them.

`select_leaves` runs each tree on until it needs a network's opinion. `expand_leaves` takes the
opinions in. A leaf that is finished or proven needs none, and is backed up at once.

With few trees a call of the network would hold few leaves. So a tree may also *look ahead*: it
runs further simulations on guessed outcomes, notes the leaves that they reach, and undoes them.
Those leaves are judged in the same call, and are ready when the real simulations get there. The
search stays strictly sequential, so its result does not depend on how many leaves a call holds.
"""

from typing import Any, NamedTuple

import numpy as np

from baselines.search.tree import (
    NODE,
    SCAN,
    UNPROVEN,
    Findings,
    Leaves,
    Settings,
    Tree,
    back_up,
    enter,
    expand,
    extend_path,
    is_inner,
    plant,
    report,
    select_leaf,
    start_walk,
)
from uttt_env.games.description import Game
from uttt_env.kernels.bits import ONE, ZERO, i64, lowest_bit, u64
from uttt_env.kernels.elementary import exp
from uttt_env.kernels.game import action_of, load, mover, store, write_mask, write_observation
from uttt_env.kernels.jit import GAME, Array, Bits, Index, Real, State, game_kernel, inline
from uttt_env.kernels.random import derive
from uttt_env.kernels.vectors import prefetch

ALL_WELL, BAD_VALUE, BAD_LOGIT, NO_LEGAL_LOGIT = range(4)  # what `expand_leaves` finds
SPARE_SLOTS = 16  # extra slots, for walking this many trees together
_VALUE_LIMIT = np.float32(1.001)  # allows for rounding
_SMALLEST_PRIOR = np.float32(1e-30)
_GUESSES_A_LEAF = 3  # the most simulations that looking ahead spends for each leaf that it wants
_SLOTS_AHEAD, _PLIES_FETCHED = np.uint64(4), 4  # how soon, and how much of, a path is prefetched
_SETTINGS = Settings(expand_after=0, draw=0.5, solve=True)
_GUESSING = Settings(expand_after=0, draw=0.5, solve=False)
_SAVED_NODE = np.dtype(
    [("index", np.uint32), ("value", np.float32), ("weight", np.float32), ("node", NODE)],
    align=True,
)


class Requests(NamedTuple):
    """The leaves that the network is asked about. They fill the first slots of `Leaves`."""

    observations: Array  # (slots, side, side, planes) int8
    masks: Array  # (slots, actions) int8
    is_guess: Array  # (slots,) bool: whether only looking ahead has reached the leaf


def new_undo_log(game: Game, most_leaves: int) -> np.ndarray:
    """Room for the nodes that one tree changes while it looks ahead."""
    return np.empty(_GUESSES_A_LEAF * most_leaves * (game.max_plies + 1), _SAVED_NODE)


@inline
def _leaf_of(tree: Tree, slot: Bits) -> Bits:
    return u64(tree.paths[slot, tree.depths[slot]])


@inline
def _set_outcome(like: State, leaves: Leaves, slot: Bits, score: Real) -> None:
    """From the expected score of the leaf's mover."""
    value = 2 * score - 1
    leaves.outcomes[slot] = -value if mover(load(like, leaves.states, slot)) else value


@inline
def _request(like: State, leaves: Leaves, requests: Requests, slot: Bits, is_guess: bool) -> None:
    state = load(like, leaves.states, slot)
    write_observation(state, requests.observations, i64(slot))
    write_mask(state, requests.masks, i64(slot))
    requests.is_guess[slot] = is_guess


@inline
def _is_done(tree: Tree, root: Bits, simulations: Index) -> bool:
    """The root's first visit, which judges the root itself, is outside the budget."""
    return tree.nodes[root].visits > simulations or tree.nodes[root].proof != UNPROVEN


@inline
def _save_path(tree: Tree, slot: Bits, undo_log: Array, saved: Index) -> Index:
    for ply in range(tree.depths[slot] + ONE):
        index, entry = tree.paths[slot, ply], undo_log[saved]
        entry.index, entry.value, entry.weight = index, tree.values[index], tree.weights[index]
        node = tree.nodes[index]
        entry.node.total, entry.node.visits, entry.node.proof = node.total, node.visits, node.proof
        saved += 1
    return saved


@inline
def _undo(tree: Tree, undo_log: Array, saved: Index) -> None:
    for place in range(saved - 1, -1, -1):
        entry = undo_log[place]
        node = tree.nodes[entry.index]
        node.total, node.visits, node.proof = entry.node.total, entry.node.visits, entry.node.proof
        tree.values[entry.index], tree.weights[entry.index] = entry.value, entry.weight


@inline
def _look_ahead(
    rule: Any,
    tree: Tree,
    root: Bits,
    state: State,
    leaves: Leaves,
    requests: Requests,
    slot: Bits,
    end_slot: Bits,
    simulations: Index,
    undo_log: Array,
) -> Bits:
    """Request the leaves that the simulations after the one in `slot` seem likely to reach.

    Returns the first slot that is still free.
    """
    saved, is_open, is_new = 0, True, True
    for _ in range(_GUESSES_A_LEAF * (end_slot - slot)):
        leaf = _leaf_of(tree, slot)
        if is_open and tree.nodes[leaf].children:
            _set_outcome(state, leaves, slot, tree.estimates[leaf])
        elif is_open:  # Guess that the move to it changed nothing.
            parent = tree.paths[slot, tree.depths[slot] - ONE]
            _set_outcome(state, leaves, slot, 1 - tree.estimates[parent])
        saved = _save_path(tree, slot, undo_log, saved)
        back_up(rule, _GUESSING, tree, state, leaves, slot)
        slot += u64(is_new)
        is_new = False
        if slot == end_slot or _is_done(tree, root, simulations):
            break
        start_walk(tree, root, state, leaves, slot)
        is_open = select_leaf(rule, _GUESSING, tree, state, leaves, slot)
        node = tree.nodes[_leaf_of(tree, slot)]
        is_new = is_open and node.visits == 0 and node.children == 0
        if is_new:
            _request(state, leaves, requests, slot, is_guess=True)
    _undo(tree, undo_log, saved)
    return slot + u64(is_new)


@game_kernel
def begin(tree: Tree, count: int) -> None:
    plant(_SETTINGS, tree, u64(count))


@inline
def _prefetch_children(tree: Tree, index: Bits) -> None:
    first = i64(tree.nodes[index].first)
    last = first + i64(tree.nodes[index].children) - 1
    for quarter in range(5):  # A fixed count spares a branch, and usually reaches every line.
        prefetch(tree.nodes, first + (last - first) * quarter // 4)
    for numbers in (tree.values, tree.weights):
        prefetch(numbers, first)
        prefetch(numbers, max(last, first + SCAN - 1))  # A scan reads past the last child.
    prefetch(tree.estimates, index)


@inline
def _walk_together(
    rule: Any, tree: Tree, like: State, leaves: Leaves, first_slot: Bits, walking: Bits
) -> None:
    """Take the slots whose bits are set down through the inner nodes, a level at a time.

    Hundreds of trees do not fit in the CPU's cache. So one walk's next level is fetched while the
    others take their steps. Choosing a move and playing it are each a long chain of operations.
    In loops of their own, the CPU overlaps the chains of several walks.
    """
    while walking:
        choosing, playing, walking = walking, walking, ZERO
        while choosing:
            extend_path(rule, _SETTINGS, tree, first_slot + lowest_bit(choosing))
            choosing &= choosing - ONE
        while playing:
            lane = lowest_bit(playing)
            playing &= playing - ONE
            slot = first_slot + lane
            walking |= enter(tree, _leaf_of(tree, slot), like, leaves, slot) << lane
        fetching = walking
        while fetching:
            _prefetch_children(tree, _leaf_of(tree, first_slot + lowest_bit(fetching)))
            fetching &= fetching - ONE


@inline
def _copy_walk(tree: Tree, like: State, leaves: Leaves, source: Bits, slot: Bits) -> None:
    tree.depths[slot] = tree.depths[source]
    for ply in range(tree.depths[source] + ONE):
        tree.paths[slot, ply] = tree.paths[source, ply]
    store(load(like, leaves.states, source), leaves.states, slot)


@inline
def _run_to_new_leaf(
    rule: Any, tree: Tree, root: Bits, state: State, leaves: Leaves, slot: Bits, simulations: Index
) -> bool:
    """Go on from the walk in `slot`. Return whether it met a new leaf before its tree was done."""
    while not _is_done(tree, root, simulations):
        if select_leaf(rule, _SETTINGS, tree, state, leaves, slot):
            leaf = _leaf_of(tree, slot)
            if tree.nodes[leaf].children == 0:
                return True
            _set_outcome(state, leaves, slot, tree.estimates[leaf])  # It was judged ahead.
        back_up(rule, _SETTINGS, tree, state, leaves, slot)
        start_walk(tree, root, state, leaves, slot)
    return False


@game_kernel
def select_leaves(
    rule: Any,
    tree: Tree,
    leaves: Leaves,
    requests: Requests,
    states: Array,
    simulations: int,
    leaves_a_tree: int,
    undo_log: Array,
) -> Index:
    """Run each unfinished tree on to its next new leaf. Return the number of leaves requested.

    `tree` and `leaves` need `SPARE_SLOTS` more slots than `requests`.
    """
    slot, spare = ZERO, u64(len(requests.is_guess))
    for base in range(ZERO, u64(len(states)), u64(SPARE_SLOTS)):
        lanes, walking = min(u64(SPARE_SLOTS), u64(len(states)) - base), ZERO
        for lane in range(lanes):
            root = base + lane
            start_walk(tree, root, load(GAME, states, root), leaves, spare + lane)
            if is_inner(tree.nodes[root]) and not _is_done(tree, root, simulations):
                walking |= ONE << lane
                _prefetch_children(tree, root)
        _walk_together(rule, tree, GAME, leaves, spare, walking)
        for lane in range(lanes):
            root, state = base + lane, load(GAME, states, base + lane)
            _copy_walk(tree, GAME, leaves, spare + lane, slot)
            if not _run_to_new_leaf(rule, tree, root, state, leaves, slot, simulations):
                continue
            _request(GAME, leaves, requests, slot, is_guess=False)
            if leaves_a_tree > 1 and tree.depths[slot] > ZERO:
                end_slot = slot + u64(leaves_a_tree)
                slot = _look_ahead(
                    rule, tree, root, state, leaves, requests, slot, end_slot, simulations, undo_log
                )
            else:
                slot += ONE
    return i64(slot)


@inline
def _set_priors(like: State, tree: Tree, index: Bits, logits: Array, slot: Bits) -> Index:
    """The softmax of the logits over a node's children."""
    first = u64(tree.nodes[index].first)
    end, top, has_nan = first + u64(tree.nodes[index].children), np.float32(-np.inf), False
    for child in range(first, end):
        tree.weights[child] = logit = logits[
            slot, u64(action_of(like, u64(tree.nodes[child].move)))
        ]
        top, has_nan = max(top, logit), has_nan | (logit != logit)
    if has_nan or top == np.inf:
        return BAD_LOGIT
    if top == -np.inf:
        if end - first > ONE:
            return NO_LEGAL_LOGIT
        tree.weights[first] = top = np.float32(0)  # A forced move needs no opinion.
    total = np.float32(0)
    for child in range(first, end):
        tree.weights[child] = exp(tree.weights[child] - top)
        total += tree.weights[child]
    share = np.float32(1) / total
    for child in range(first, end):
        prior = max(tree.weights[child] * share, _SMALLEST_PRIOR)
        tree.nodes[child].prior = tree.weights[child] = prior
    return ALL_WELL


@inline
def _prefetch_path(tree: Tree, slot: Bits) -> None:
    """What expanding a slot's leaf and backing up will write to."""
    for ply in range(_PLIES_FETCHED):  # A fixed count spares a branch.
        index = i64(tree.paths[slot, max(0, i64(tree.depths[slot]) - ply)])
        prefetch(tree.nodes, index)
        prefetch(tree.values, index)
        prefetch(tree.weights, index)
    prefetch(tree.estimates, i64(_leaf_of(tree, slot)))


@game_kernel
def expand_leaves(
    rule: Any,
    tree: Tree,
    leaves: Leaves,
    is_guess: Array,
    seeds: Array,
    logits: Array,
    values: Array,
) -> tuple[Index, Index]:
    """Give each requested leaf its children, and back up the real simulations.

    `values` are from -1 to 1 for the mover. Returns ALL_WELL, or a fault and its slot.
    """
    for slot in range(u64(len(values))):
        if slot + _SLOTS_AHEAD < u64(len(values)):
            _prefetch_path(tree, slot + _SLOTS_AHEAD)
        if not abs(values[slot]) <= _VALUE_LIMIT:
            return BAD_VALUE, i64(slot)
        leaf, state = _leaf_of(tree, slot), load(GAME, leaves.states, slot)
        tree.estimates[leaf] = min(max(0.5 + values[slot] / 2, 0.0), 1.0)
        # The order of the children must not depend on when the leaf was judged.
        place = tree.depths[slot] << u64(8) | u64(tree.nodes[leaf].move if tree.depths[slot] else 0)
        expand(
            rule, tree, leaf, state, derive(seeds[tree.paths[slot, 0]], place), tree.estimates[leaf]
        )
        fault = _set_priors(GAME, tree, leaf, logits, slot)
        if fault != ALL_WELL:
            return fault, i64(slot)
        if not is_guess[slot]:
            _set_outcome(GAME, leaves, slot, tree.estimates[leaf])
            back_up(rule, _SETTINGS, tree, GAME, leaves, slot)
    return ALL_WELL, 0


@game_kernel
def report_all(tree: Tree, findings: Findings) -> None:
    for root in range(u64(len(findings.actions))):
        report(GAME, tree, root, findings, root)
