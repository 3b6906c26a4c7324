"""What `puct` and `gumbel` share: a tree search that calls a user's network between its phases."""

import functools
import time
from typing import Any, NamedTuple

import numpy as np

from baselines.models.policy_value import PolicyValue, bad_value
from baselines.search import phased_search, tree
from baselines.search.agent import SearchAgent, as_searches, blank_findings
from baselines.search.results import SearchBatch, join_searches
from baselines.search.tree_agent import MAX_NODES, Budget
from uttt_env.agents.base import check_turns
from uttt_env.agents.options import takes_options_of
from uttt_env.agents.specs import write_spec
from uttt_env.errors import InputError, check_integer
from uttt_env.games.position import Position
from uttt_env.games.position_batch import PositionBatch, game_of, states_of
from uttt_env.kernels.random import derive_seeds
from uttt_env.threads import raise_if_cancelled

MAX_SIMULATIONS = 2_000_000  # A tree then takes about 0.7 GB.
_NODES_A_SIMULATION = 12  # room to start with; the pool grows if the trees need more
_NODES_AT_ONCE = MAX_NODES // 8  # Larger trees grow with fewer others beside them.
_NOISE_STREAM = 2**32  # past the streams that order each node's children
_FAULTS = {
    phased_search.BAD_LOGIT: "NaN or infinity as the score of a legal move",
    phased_search.NO_LEGAL_LOGIT: "-inf as the score of every legal move",
}


class Grown(NamedTuple):
    """Finished trees, and what their roots show."""

    rule: Any
    seeds: np.ndarray
    pool: tree.Tree
    findings: tree.Findings


def uniform_noise(seeds: np.ndarray, count: int) -> np.ndarray:
    """(len(seeds), count) numbers between 0 and 1. A row depends on its own seed alone."""
    streams = np.tile(_NOISE_STREAM + np.arange(count), len(seeds))
    bits = derive_seeds(np.repeat(seeds, count), streams).reshape(len(seeds), count)
    return ((bits >> np.uint64(12)) + 0.5) / 2**52


@takes_options_of(PolicyValue, without=("acceleration",))
class ModelSearchAgent(SearchAgent):
    """Define `rule`, `conclude` and `spec_options`.

    model: gives logits and values, or values alone: a function, a torch module, or a spec such as
        onnx:net.onnx, sb3:model.zip or py:file.py:net
    leaves: with fewer positions than this, the search fills each call of the model up to it
    precision: of a torch module's arithmetic, float32 or bfloat16; by default the latter on a GPU
        that has it. A module whose outputs go wrong in bfloat16 runs in float32
    compile: run a torch module through torch.compile
    """

    spec_name: str

    def __init__(
        self,
        budget: Budget,
        *,
        model: Any = None,
        leaves: int = 16,
        precision: str | None = None,
        compile: bool = False,
        **options: Any,
    ) -> None:
        if model is None:
            raise InputError(f"It needs a network, as in {self.spec_name}:100,model=onnx:net.onnx.")
        self._leaves = check_integer("leaves", leaves, 1, 4096)
        self.budget = budget
        acceleration = {"precision": precision, "compile": compile}
        self._network = PolicyValue(model, leaves=leaves, acceleration=acceleration, **options)
        self._trees_at_once = self._network.reader.batch_size
        self.repeatable = budget.seconds is None
        self.batch_size = self._trees_at_once if self.repeatable else None
        self.seconds_per_move = budget.seconds or 1e-5 * (budget.simulations + 1)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_stated" in state:  # It was pickled by version 0.2.
            self._network = PolicyValue(self._network.source, **vars(self).pop("_stated"))

    def rule(self, positions: PositionBatch, seeds: np.ndarray, simulations: int) -> Any:
        """The selection rule for these trees."""
        raise NotImplementedError

    def root_logits(self, logits: np.ndarray, masks: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        """The logits that the roots start from, given the network's."""
        return logits

    def conclude(self, positions: PositionBatch, grown: Grown) -> np.ndarray:
        """Settle `grown.findings.actions`, and return weights for the policy targets."""
        raise NotImplementedError

    def draw_moves(self, grown: Grown, policies: np.ndarray) -> None:
        """Put other moves in place of the best, if it has a temperature."""

    def spec_options(self) -> dict[str, object]:
        """The options that differ from their defaults."""
        raise NotImplementedError

    def __str__(self) -> str:
        options = self.budget.spec_values() | self.spec_options() | self._network.spec_options()
        return write_spec(self.spec_name, **options)

    def fingerprint(self) -> str:
        return self._network.model.fingerprint()

    def close(self) -> None:
        self._network.forget()

    def search_batch(self, positions: PositionBatch, seeds: np.ndarray) -> SearchBatch:
        seeds, seconds = check_turns(positions, seeds), self.budget.seconds
        if not len(positions):
            return SearchBatch(positions, np.zeros(0, np.int64))
        nodes = _NODES_A_SIMULATION * (self.budget.simulations + 1)
        size = 1 if seconds else max(1, min(self._trees_at_once, _NODES_AT_ONCE // nodes))
        parts = []
        with self._network.in_use(self, game_of(positions)) as contract:
            if contract.heads.policy is None and not self.budget.simulations:
                raise InputError(f"{self} has no policy to play: its model gives only values.")
            for start in range(0, len(positions), size):
                some, some_seeds = positions[start : start + size], seeds[start : start + size]
                if seconds:
                    grown = self.grow_in_time(some, some_seeds, seconds)
                else:
                    grown = self.grow(some, some_seeds, self.budget.simulations)
                policies = self.conclude(some, grown)
                # With no simulation spent on the move, the network's own estimate stands.
                values = grown.findings.values[range(len(some)), grown.findings.actions]
                root_values = np.where(np.isnan(values), grown.pool.estimates[: len(some)], values)
                self.draw_moves(grown, policies)
                parts.append(as_searches(some, grown.findings, policies, root_values))
        return join_searches(parts)

    def grow_in_time(self, positions: PositionBatch, seeds: np.ndarray, seconds: float) -> Grown:
        return self.grow(positions, seeds, MAX_SIMULATIONS, seconds)

    def grow(
        self, positions: PositionBatch, seeds: np.ndarray, simulations: int, seconds: float = np.inf
    ) -> Grown:
        """Search until each tree has had its simulations or is proven, or the time is up."""
        game, states, count = game_of(positions), states_of(positions), len(positions)
        leaves_a_tree = max(1, self._leaves // count)
        rule = self.rule(positions, seeds, simulations)
        slots, nodes = count * leaves_a_tree, _NODES_A_SIMULATION * min(simulations, 10_000)
        all_slots = slots + phased_search.SPARE_SLOTS
        pool = tree.new_tree(game, count * (nodes + 2 * game.action_count), all_slots)
        leaves = tree.new_leaves(game, all_slots)
        undo_log = phased_search.new_undo_log(game, leaves_a_tree)
        select = phased_search.select_leaves[game.rules]
        expand = phased_search.expand_leaves[game.rules]
        is_guess, deadline = np.empty(slots, bool), None
        phased_search.begin[game.rules](pool, count)

        while deadline is None or time.perf_counter() < deadline:
            raise_if_cancelled()
            # Fresh arrays each time, since a network may keep what it is given.
            observations = np.empty((slots, *game.observation_shape), np.int8)
            masks = np.empty((slots, game.action_count), np.int8)
            requests = phased_search.Requests(observations, masks, is_guess)
            asked = select(
                rule, pool, leaves, requests, states, simulations, leaves_a_tree, undo_log
            )
            if not asked:
                break
            inputs = leaves.states[:asked], observations[:asked], masks[:asked].view(bool)
            asked_about = functools.partial(_leaf_positions, positions, pool, asked)
            logits, values = self._network.judge(self, game, inputs, asked_about)
            if deadline is None:  # These are the roots.
                logits = self.root_logits(logits, positions.action_masks(), seeds)
            pool = tree.with_room(pool, asked * game.action_count)
            fault, slot = expand(rule, pool, leaves, is_guess, seeds, logits, values)
            if fault != phased_search.ALL_WELL:
                problem = _FAULTS.get(fault) or bad_value(values[slot])
                raise InputError(
                    f"{self} got {problem} in {_leaf_position(positions, pool, slot)!r}."
                )
            # The clock starts here, so that compiling and a network's warming up are not counted.
            deadline = deadline or time.perf_counter() + seconds

        findings = blank_findings(game, count)
        phased_search.report_all[game.rules](pool, findings)
        return Grown(rule, seeds, pool, findings)


def _leaf_positions(roots: PositionBatch, pool: tree.Tree, count: int) -> PositionBatch:
    return PositionBatch(_leaf_position(roots, pool, slot) for slot in range(count))


def _leaf_position(roots: PositionBatch, pool: tree.Tree, slot: int) -> Position:
    root, *path = pool.paths[slot, : int(pool.depths[slot]) + 1].tolist()
    position, moves = roots[root], game_of(roots).rules.moves.tolist()
    for move in pool.nodes["move"][path].tolist():
        position = position.play(moves.index(move))
    return position
