"""`expert-v2` and `expert`: the strongest players, which join a network's search to the solver."""

import contextlib
import functools
import os
from typing import Any

import numpy as np

from baselines.agents.zero import ZeroAgent
from baselines.games import profile_of
from baselines.games.profile import Tuning
from baselines.network.weights import ChosenWeights, Weights, new_cache
from baselines.search.agent import KernelSearchAgent, blank_findings
from baselines.search.expert.move_search import MoveSearch
from baselines.search.expert.shared_tree import SharedTree
from baselines.search.tree import Findings
from baselines.search.tree_agent import Budget, visit_targets
from uttt_env.agents.specs import write_spec
from uttt_env.errors import check_integer
from uttt_env.games.description import Game, find_game
from uttt_env.games.position import position
from uttt_env.games.position_batch import PositionBatch, states_of
from uttt_env.threads import Workers

MAX_SIMULATIONS, MAX_THREADS = 25_000_000, 64
_SECONDS_A_SIMULATION = 4e-6
_SEARCHES_IN_THE_CACHE = 24  # A match plays several games in turn, and each needs its last search.


class ExpertAgent(KernelSearchAgent):
    """A network's search, with the exact solver where it pays. `expert-v2` is stronger.

    simulations: how many for each move; 1000 if no time is given
    time: think this long in place of a count, such as 100ms
    threads: how many cores one search uses
    weights: a file from `uttt train`, in place of the shipped network
    """

    _name, _fewest_simulations = "expert", 1

    def __init__(
        self,
        simulations: int | None = None,
        *,
        time: float | str | None = None,
        threads: int = 1,
        weights: str | os.PathLike[str] | Weights | None = None,
    ) -> None:
        limits = range(self._fewest_simulations, MAX_SIMULATIONS + 1)
        self.budget = Budget(simulations, time, default=1000, limits=limits)
        self.threads = check_integer("threads", threads, 1, MAX_THREADS)
        self._weights = ChosenWeights(weights, player=self._name)
        self.seconds_per_move = self.budget.seconds or _SECONDS_A_SIMULATION * (
            self.budget.simulations + 20
        )
        self.repeatable = self.budget.seconds is None
        self._caches: dict[str, np.ndarray] = {}  # of a rich network's outputs, by game

    def __str__(self) -> str:
        threads = None if self.threads == 1 else self.threads
        return write_spec(
            self._name, **self.budget.spec_values(), threads=threads, weights=self._weights.source
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: each for name, each in vars(self).items() if name != "_caches"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _caches={})

    def close(self) -> None:
        self._caches.clear()

    def fingerprint(self) -> str:
        return self._weights.fingerprint()

    def check_game(self, game: str) -> None:
        self._weights.for_game(find_game(game))

    def policy_targets(self, findings: Findings) -> np.ndarray:
        return visit_targets(findings)

    def _tuning(self, game: Game) -> Tuning:
        return Tuning()

    def search_states(
        self, game: Game, states: np.ndarray, seeds: np.ndarray, out: Findings, stop: np.ndarray
    ) -> None:
        weights, simulations = self._weights.for_game(game), self.budget.simulations
        if simulations == 0:
            ZeroAgent(0, weights=weights).search_states(game, states, seeds, out, stop)
            return
        if self.budget.seconds is not None:
            _compile(game, weights.is_rich, threads=min(self.threads, 2))
            most = int(self.threads * self.budget.seconds / _SECONDS_A_SIMULATION)
            simulations = min(most, MAX_SIMULATIONS)
        if weights.is_rich and game.name not in self._caches:
            self._caches[game.name] = new_cache(_SEARCHES_IN_THE_CACHE * simulations)
        tuning = self._tuning(game)
        new_evaluator = functools.partial(
            weights.evaluator,
            tuning.prior_exponent,
            prove=True,
            explore=False,
            cache=self._caches.get(game.name),
        )
        threads = self.threads
        with Workers(threads - 1) if threads > 1 else contextlib.nullcontext() as helpers:
            shared = SharedTree(game, tuning, new_evaluator, simulations, helpers, stop)
            for row in range(len(states)):
                MoveSearch(shared, self.budget, states[row], seeds[row]).run(out, row)


class ExpertV2Agent(ExpertAgent):
    """The strongest built-in player: the search of `expert`, retuned, around a richer network.

    simulations: how many for each move; 0 plays the policy alone; 1000 if no time is given
    time: think at most this long in place of a count, such as 100ms; in Othello a clear move
        takes less
    threads: how many cores one search uses
    weights: a file from `uttt train`, in place of the shipped network
    """

    _name, _fewest_simulations = "expert-v2", 0

    def _tuning(self, game: Game) -> Tuning:
        return profile_of(game).tuning


@functools.cache
def _compile(game: Game, is_rich: bool, threads: int) -> None:
    """Search an opening and an ending, so that no kernel compiles while a clock is running."""
    start = position(game.name)
    states = states_of(PositionBatch([start, position(game.name, start.playout().moves[:-4])]))
    seeds, never = np.zeros(2, np.uint64), np.zeros(1, np.uint8)
    agent = (ExpertV2Agent if is_rich else ExpertAgent)(threads=threads)
    agent.search_states(game, states, seeds, blank_findings(game, 2), never)
