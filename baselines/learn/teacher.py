"""The search that teaches the built-in network in self-play."""

import functools
from typing import Any

import numpy as np

from baselines.agents.zero import ZeroAgent
from baselines.games import endings_of
from baselines.learn.margins import value_of_margins
from baselines.learn.settings import PUCT, ZeroSettings
from baselines.network.weights import Weights, new_cache
from baselines.search.agent import blank_findings, choose_among_best
from baselines.search.solver import count_open_cells, exact_scores
from baselines.search.tree import Findings
from uttt_env.agents.scores import softmax
from uttt_env.games.description import Game

_EXPLORATION = 0.9  # more than is best for winning


class SelfPlayAgent(ZeroAgent):
    """Tries every move once, and teaches `softmax(log(prior) + value_sharpness * value)`.

    With few simulations that says more than the visit counts do (Danihelka et al. 2022). With the
    search "puct", it teaches the visit counts. Small endings are solved instead of searched.
    """

    first_play_reduction = 0.1

    def __init__(self, weights: Weights, settings: ZeroSettings, games: int) -> None:
        super().__init__(settings.simulations, weights=weights, c=_EXPLORATION)
        self._training, self._policy = settings, ZeroAgent(0, weights=weights)
        self._positions_to_keep = 2 * games * settings.simulations if weights.is_rich else 1

    @functools.cached_property
    def _cache(self) -> np.ndarray:
        """It is made where the games are played, and so is not sent to another process."""
        return new_cache(self._positions_to_keep)

    def evaluator(self, game: Game) -> Any:
        weights = self.chosen_weights.for_game(game)
        return weights.evaluator(prior_exponent=1.0, prove=True, explore=True, cache=self._cache)

    def search_states(
        self, game: Game, states: np.ndarray, seeds: np.ndarray, out: Findings, stop: np.ndarray
    ) -> None:
        if not self._training.solved_cells:
            super().search_states(game, states, seeds, out, stop)
            return
        is_solved = count_open_cells(game, states) <= self._training.solved_cells
        for rows, find in ((~is_solved, super().search_states), (is_solved, self._solve_states)):
            if rows.any():
                found = blank_findings(game, rows.sum())
                find(game, states[rows], seeds[rows], found, stop)
                for whole, part in zip(out, found, strict=True):
                    whole[rows] = part

    def _solve_states(
        self, game: Game, states: np.ndarray, seeds: np.ndarray, out: Findings, stop: np.ndarray
    ) -> None:
        self._policy.search_states(game, states, seeds, out, stop)
        scores = exact_scores(game, states, stop)
        values = value_of_margins(scores, endings_of(game), self._training.margin_weight)
        out.values[:], out.is_proven[:] = (1 + values) / 2, ~np.isnan(scores)
        is_best = scores == np.nanmax(scores, axis=1, keepdims=True)
        out.visits[:] = is_best
        out.actions[:] = choose_among_best(is_best * (1 + out.priors), seeds)

    def policy_targets(self, findings: Findings) -> np.ndarray:
        if self._training.search == PUCT:
            return super().policy_targets(findings)
        # A move stays untried if there are too many, or if another wins at once.
        values = np.where(
            np.isnan(findings.values),
            np.nanmin(findings.values, axis=1, keepdims=True),
            findings.values,
        )
        proofs = np.where(findings.is_proven, 2 * findings.values - 1, 0)
        sharpness = self._training.value_sharpness
        scores = np.log(findings.priors + 1e-30) + sharpness * (values + proofs)
        return softmax(np.where(findings.priors > 0, scores, -np.inf))
