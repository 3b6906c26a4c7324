"""The base classes of agents that search: anyone's, and those that run a kernel."""

import functools

import numpy as np

from baselines.search.results import SearchBatch, SearchResult, best_valued, join_searches
from baselines.search.tree import Findings
from uttt_env.agents.asking import call_agent, in_batches
from uttt_env.agents.base import BatchAgent, check_turns, one_turn
from uttt_env.agents.scores import sample_rows
from uttt_env.agents.specs import AgentLike, make_agent
from uttt_env.errors import InputError, shown
from uttt_env.games.description import Game
from uttt_env.games.position import Position
from uttt_env.games.position_batch import PositionBatch, game_of, states_of
from uttt_env.threads import share

_WORTH_SKIPPING = 5e-4  # seconds: a longer search is not spent on a forced move


class SearchAgent(BatchAgent):
    """A `BatchAgent` that also reports a value for each move, for reviews, heat maps and data sets.
    Subclass it and define `search_batch`."""

    def search_batch(self, positions: PositionBatch, seeds: np.ndarray) -> SearchBatch:
        """Search each position. The arguments are those of `act_batch`."""
        raise NotImplementedError(
            f"{type(self).__name__} must define search_batch(positions, seeds)."
        )

    def act_batch(self, positions: PositionBatch, seeds: np.ndarray) -> np.ndarray:
        """The actions that `search_batch` chooses."""
        return _checked(self, self.search_batch(positions, seeds), len(positions)).actions

    def search(self, position: Position, seed: int = 0) -> SearchResult:
        """Search as `act` does, and report each move's visits and value."""
        positions, seeds = one_turn(position, seed)
        self.check_game(position.game)
        return _checked_copy(self, self.search_batch(positions, seeds), 1)[0]


def _checked(agent: SearchAgent, found: object, count: int) -> SearchBatch:
    if not isinstance(found, SearchBatch) or len(found) != count:
        raise InputError(
            f"The search_batch of {agent} must return a SearchBatch of {count} positions, "
            f"not {shown(found)}."
        )
    return found


def _checked_copy(agent: SearchAgent, found: object, count: int) -> SearchBatch:
    """The agent may fill the same `SearchBatch` again in its next call."""
    return join_searches([_checked(agent, found, count)], always_copy=True)


def make_searcher(agent: AgentLike, game: str) -> SearchAgent:
    """An agent that searches, checked to be able to play `game`."""
    searcher = make_agent(agent)
    if not isinstance(searcher, SearchAgent):
        raise InputError(
            f"{searcher} does not search, so it has no values. Use mcts:10000, zero:1000, or a "
            "SearchAgent of your own."
        )
    searcher.check_game(game)
    return searcher


def search_all(agent: SearchAgent, positions: PositionBatch, seeds: np.ndarray) -> SearchBatch:
    """An agent's searches, asked for in batches of the size that it likes."""
    parts = []
    for part, part_seeds in in_batches(agent, positions, seeds):
        copy_answer = functools.partial(_checked_copy, agent, count=len(part))
        parts.append(call_agent(agent, agent.search_batch, part, part_seeds, copy_answer))
    return join_searches(parts)


class KernelSearchAgent(SearchAgent):
    """A search that runs in compiled code, on as many cores as pay. Define `search_states`."""

    batch_size: int | None = None
    thread_safe = True

    def search_states(
        self, game: Game, states: np.ndarray, seeds: np.ndarray, out: Findings, stop: np.ndarray
    ) -> None:
        """Fill in `out`, on this thread."""
        raise NotImplementedError

    def policy_targets(self, findings: Findings) -> np.ndarray:
        """Weights for what a student should copy: here, the moves of the highest value."""
        return best_valued(findings.values)

    def search_batch(self, positions: PositionBatch, seeds: np.ndarray) -> SearchBatch:
        findings = self._find(positions, seeds)
        return as_searches(positions, findings, self.policy_targets(findings))

    def act_batch(self, positions: PositionBatch, seeds: np.ndarray) -> np.ndarray:
        if type(self).search_batch is not KernelSearchAgent.search_batch:
            return super().act_batch(positions, seeds)
        if self.seconds_per_move < _WORTH_SKIPPING:
            return self._find(positions, seeds).actions  # A move needs no training targets.
        seeds, masks = check_turns(positions, seeds), positions.action_masks()
        actions, has_choice = masks.argmax(axis=1), masks.sum(axis=1) > 1
        if has_choice.all():
            return self._find(positions, seeds).actions
        actions[has_choice] = self._find(positions[has_choice], seeds[has_choice]).actions
        return actions

    def _find(self, positions: PositionBatch, seeds: np.ndarray) -> Findings:
        seeds, game = check_turns(positions, seeds), game_of(positions)
        states, findings = states_of(positions), blank_findings(game, len(positions))

        def work(rows: slice, stop: np.ndarray) -> None:
            self.search_states(game, states[rows], seeds[rows], rows_of(findings, rows), stop)

        if self.thread_safe:
            share(work, len(positions), self.seconds_per_move)
        else:
            work(slice(None), np.zeros(1, np.uint8))
        return findings


def blank_findings(game: Game, count: int) -> Findings:
    shape = count, game.action_count
    return Findings(
        actions=np.zeros(count, np.int64),
        visits=np.zeros(shape, np.int64),
        values=np.full(shape, np.nan, np.float32),
        priors=np.zeros(shape, np.float32),
        is_proven=np.zeros(shape, bool),
    )


def as_searches(
    positions: PositionBatch,
    findings: Findings,
    policies: np.ndarray,
    root_values: np.ndarray | None = None,
) -> SearchBatch:
    """This skips the checks that are for users' arrays, which cost as much as a small search."""
    searches, actions = object.__new__(SearchBatch), findings.actions
    searches.positions, searches.actions, searches.visits = positions, actions, findings.visits
    searches.values, searches.priors = findings.values, findings.priors
    weights = np.where(positions.action_masks(), policies.astype(np.float64), 0)
    searches.policies = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    if root_values is None:
        root_values = findings.values[np.arange(len(actions)), actions]
    searches.root_values = root_values.astype(np.float32)
    return searches


def rows_of(findings: Findings, rows: slice) -> Findings:
    return Findings(*(array[rows] for array in findings))


def choose_among_best(scores: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """For each row, a uniform choice among the columns with the highest score."""
    return sample_rows(scores == scores.max(axis=1, keepdims=True), seeds)
