"""`expert:1000`: the strongest built-in player, which joins the network's search to the solver."""

import contextlib
import functools
import os

import numpy as np

from baselines.network.weights import ChosenWeights, Weights, shipped_weights
from baselines.search.agent import KernelSearchAgent, blank_findings
from baselines.search.expert.move_search import MoveSearch
from baselines.search.expert.shared_tree import SharedTree
from baselines.search.selection import Puct
from baselines.search.tree import Findings
from baselines.search.tree_agent import Budget, visit_targets
from uttt_env.agents.specs import write_spec
from uttt_env.errors import check_integer
from uttt_env.games.description import Game, find_game
from uttt_env.games.position import position
from uttt_env.games.position_batch import PositionBatch, states_of
from uttt_env.threads import Workers

MAX_SIMULATIONS, MAX_THREADS = 25_000_000, 64
_SIMULATIONS = range(1, MAX_SIMULATIONS + 1)
_RULE, _PRIOR_EXPONENT = Puct(c=0.42, first_play_reduction=0.18), 0.65
_SECONDS_A_SIMULATION = 4e-6


class ExpertAgent(KernelSearchAgent):
    """The strongest built-in player: a network's search, with the exact solver where it pays.

    simulations: how many for each move; 1000 if no time is given
    time: think this long in place of a count, such as 100ms
    threads: how many cores one search uses
    weights: a file from `uttt train`, in place of the shipped network
    """

    def __init__(
        self,
        simulations: int | None = None,
        *,
        time: float | str | None = None,
        threads: int = 1,
        weights: str | os.PathLike[str] | Weights | None = None,
    ) -> None:
        self.budget = Budget(simulations, time, default=1000, limits=_SIMULATIONS)
        self.threads = check_integer("threads", threads, 1, MAX_THREADS)
        self._weights = ChosenWeights(weights, player="expert")
        self.seconds_per_move = self.budget.seconds or _SECONDS_A_SIMULATION * (
            self.budget.simulations + 20
        )
        self.repeatable = self.budget.seconds is None

    def __str__(self) -> str:
        threads = None if self.threads == 1 else self.threads
        return write_spec(
            "expert", **self.budget.spec_values(), threads=threads, weights=self._weights.source
        )

    def fingerprint(self) -> str:
        return self._weights.fingerprint()

    def check_game(self, game: str) -> None:
        self._weights.for_game(find_game(game))

    def policy_targets(self, findings: Findings) -> np.ndarray:
        return visit_targets(findings)

    def search_states(
        self, game: Game, states: np.ndarray, seeds: np.ndarray, out: Findings, stop: np.ndarray
    ) -> None:
        weights = self._weights.for_game(game)
        if self.budget.seconds is not None:
            _compile(game, threads=min(self.threads, 2))
        _search(game, weights, self.budget, self.threads, states, seeds, out, stop)


def _search(
    game: Game,
    weights: Weights,
    budget: Budget,
    threads: int,
    states: np.ndarray,
    seeds: np.ndarray,
    out: Findings,
    stop: np.ndarray,
) -> None:
    simulations = budget.simulations
    if budget.seconds is not None:
        simulations = min(int(threads * budget.seconds / _SECONDS_A_SIMULATION), MAX_SIMULATIONS)
    new_evaluator = functools.partial(weights.evaluator, _PRIOR_EXPONENT, prove=True, explore=False)
    with Workers(threads - 1) if threads > 1 else contextlib.nullcontext() as helpers:
        shared = SharedTree(game, _RULE, new_evaluator, simulations, helpers, stop)
        for row in range(len(states)):
            MoveSearch(shared, budget, states[row], seeds[row]).run(out, row)


@functools.cache
def _compile(game: Game, threads: int) -> None:
    """Search an opening and an ending, so that no kernel compiles while a clock is running."""
    start = position(game.name)
    states = states_of(PositionBatch([start, position(game.name, start.playout().moves[:-4])]))
    budget = Budget(None, None, default=1000, limits=_SIMULATIONS)
    seeds, never = np.zeros(2, np.uint64), np.zeros(1, np.uint8)
    _search(
        game, shipped_weights(game), budget, threads, states, seeds, blank_findings(game, 2), never
    )
