"""What `puct` and `gumbel` share: a tree search that calls a user's network between its phases."""

import time
import warnings
from typing import Any, NamedTuple

import numpy as np

from baselines.models.policy_value import PolicyValue
from baselines.search import phased_search, tree
from baselines.search.agent import SearchAgent, as_searches, blank_findings
from baselines.search.results import SearchBatch, join_searches
from baselines.search.tree_agent import MAX_NODES, Budget
from uttt_env.agents import scores as scoring
from uttt_env.agents.asking import FAILURES, failure_in
from uttt_env.agents.base import check_turns
from uttt_env.agents.specs import write_spec
from uttt_env.errors import InputError, check_integer
from uttt_env.games.position import Position
from uttt_env.games.position_batch import PositionBatch, game_of, states_of
from uttt_env.kernels.random import derive_seeds
from uttt_env.threads import raise_if_cancelled

MAX_SIMULATIONS = 2_000_000  # A tree then takes about 0.7 GB.
DEFAULT_LEAVES, DEFAULT_BATCH_SIZE = 16, 256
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
    pool: tree.Tree
    findings: tree.Findings


def uniform_noise(seeds: np.ndarray, count: int) -> np.ndarray:
    """(len(seeds), count) numbers between 0 and 1. A row depends on its own seed alone."""
    streams = np.tile(_NOISE_STREAM + np.arange(count), len(seeds))
    bits = derive_seeds(np.repeat(seeds, count), streams).reshape(len(seeds), count)
    return ((bits >> np.uint64(12)) + 0.5) / 2**52


class ModelSearchAgent(SearchAgent):
    """Define `rule`, `conclude` and `spec_options`."""

    spec_name: str

    def __init__(
        self,
        budget: Budget,
        model: Any,
        scores: str | None,
        layout: str | None,
        leaves: int,
        batch_size: int,
    ) -> None:
        if model is None:
            raise InputError(f"It needs a network, as in {self.spec_name}:100,model=onnx:net.onnx.")
        self.budget, self._network = budget, PolicyValue(model, layout)
        self._stated = {"scores": scoring.check_kind(scores), "layout": layout}
        self._kind = scores or self._network.scores
        self._leaves = check_integer("leaves", leaves, 1, 4096)
        self._trees_at_once = check_integer("batch_size", batch_size, 1, 2**20)
        self.repeatable = budget.seconds is None
        self.batch_size = self._trees_at_once if self.repeatable else None
        self.seconds_per_move = budget.seconds or 1e-5 * (budget.simulations + 1)

    def rule(self, positions: PositionBatch, seeds: np.ndarray, simulations: int) -> Any:
        """The selection rule for these trees."""
        raise NotImplementedError

    def root_logits(self, logits: np.ndarray, masks: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        """The logits that the roots start from, given the network's."""
        return logits

    def conclude(self, positions: PositionBatch, grown: Grown) -> np.ndarray:
        """Settle `grown.findings.actions`, and return weights for the policy targets."""
        raise NotImplementedError

    def spec_options(self) -> dict[str, object]:
        """The options that differ from their defaults."""
        raise NotImplementedError

    def __str__(self) -> str:
        label = self._network.label
        options = {**self.budget.spec_values(), **self.spec_options(), **self._stated}
        return write_spec(self.spec_name, **options, model=f'"{label}"' if "," in label else label)

    def fingerprint(self) -> str:
        return self._network.fingerprint()

    def search_batch(self, positions: PositionBatch, seeds: np.ndarray) -> SearchBatch:
        seeds, seconds = check_turns(positions, seeds), self.budget.seconds
        if not len(positions):
            return SearchBatch(positions, np.zeros(0, np.int64))
        nodes = _NODES_A_SIMULATION * (self.budget.simulations + 1)
        size = 1 if seconds else max(1, min(self._trees_at_once, _NODES_AT_ONCE // nodes))
        parts = []
        with self._network.in_use():
            self._kind = self._kind or self._guess_kind(positions.game)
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
                parts.append(as_searches(some, grown.findings, policies, root_values))
        return join_searches(parts)

    def grow_in_time(self, positions: PositionBatch, seeds: np.ndarray, seconds: float) -> Grown:
        return self.grow(positions, seeds, MAX_SIMULATIONS, seconds)

    def grow(
        self, positions: PositionBatch, seeds: np.ndarray, simulations: int, seconds: float = np.inf
    ) -> Grown:
        """Search until each tree has had its simulations or is proven, or the time is up."""
        game, states, count = game_of(positions), states_of(positions), len(positions)
        leaves_a_tree, rule = (
            max(1, self._leaves // count),
            self.rule(positions, seeds, simulations),
        )
        slots, nodes = count * leaves_a_tree, _NODES_A_SIMULATION * min(simulations, 10_000)
        pool = tree.new_tree(game, count * (nodes + 2 * game.action_count), slots)
        leaves, undo_log = (
            tree.new_leaves(game, slots),
            phased_search.new_undo_log(game, leaves_a_tree),
        )
        select, expand = (
            phased_search.select_leaves[game.rules],
            phased_search.expand_leaves[game.rules],
        )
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
            legal = masks[:asked].view(bool)
            logits, values = self._judge(observations[:asked], legal, positions, pool)
            if deadline is None:  # These are the roots.
                logits = self.root_logits(logits, legal, seeds)
            pool = tree.with_room(pool, asked * game.action_count)
            fault, slot = expand(rule, pool, leaves, is_guess, seeds, logits, values)
            if fault != phased_search.ALL_WELL:
                problem = _FAULTS.get(
                    fault, f"the value {values[slot]:g}, which is not from -1 to 1,"
                )
                raise InputError(
                    f"{self} got {problem} in {_leaf_position(positions, pool, slot)!r}."
                )
            # The clock starts here, so that compiling and a network's warming up are not counted.
            deadline = deadline or time.perf_counter() + seconds

        findings = blank_findings(game, count)
        phased_search.report_all[game.rules](pool, findings)
        return Grown(rule, pool, findings)

    def _judge(
        self, observations: np.ndarray, masks: np.ndarray, roots: PositionBatch, pool: tree.Tree
    ) -> tuple[np.ndarray, np.ndarray]:
        """The network's logits and values for the leaves in the first slots."""
        scores, values = self._ask(
            observations, masks, lambda slot: _leaf_position(roots, pool, slot)
        )
        if self._kind == scoring.PROBABILITIES:
            with np.errstate(divide="ignore", invalid="ignore"):  # The kernel finds what is amiss.
                return np.log(scores), values
        return scores, values

    def _ask(
        self, observations: np.ndarray, masks: np.ndarray, position_of: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        try:
            output = self._network.call(observations, masks)
        except FAILURES as error:
            raise self._failure(observations, masks, position_of, error) from error
        try:
            return self._network.read(output, masks)
        except InputError as error:
            raise InputError(
                f"{self} cannot use its model in {position_of(0)!r}: {error}."
            ) from None

    def _failure(
        self, observations: np.ndarray, masks: np.ndarray, position_of: Any, error: BaseException
    ) -> Exception:
        """Name a position that the network fails in, if there is one that it fails in alone."""
        for slot in range(len(masks)):
            try:
                self._network.call(observations[slot : slot + 1], masks[slot : slot + 1])
            except InputError as cause:  # It is an adapter's word that the model does not fit.
                return InputError(f"{self} cannot use its model in {position_of(slot)!r}: {cause}")
            except FAILURES as cause:
                return failure_in(self, repr(position_of(slot)), cause)
        return failure_in(
            self, f"a batch of {len(masks)} that starts with {position_of(0)!r},", error
        )

    def _guess_kind(self, game: str) -> str:
        probes = scoring.probe_positions(game)
        masks = probes.action_masks()
        scores, _ = self._ask(probes.observations(), masks.copy(), probes.__getitem__)
        guess = scoring.guess_kind(scores, masks)
        if not guess.is_sure:
            warnings.warn(
                f"The model of {self} gives scores from 0 to 1 that do not sum to 1, so they are "
                f"read as {guess.kind}. Say which they are with scores=.",
                stacklevel=3,
            )
        return guess.kind


def _leaf_position(roots: PositionBatch, pool: tree.Tree, slot: int) -> Position:
    root, *path = pool.paths[slot, : int(pool.depths[slot]) + 1].tolist()
    position, moves = roots[root], game_of(roots).rules.moves.tolist()
    for move in pool.nodes["move"][path].tolist():
        position = position.play(moves.index(move))
    return position
