"""`puct:200,model=...`: AlphaZero's search around any network."""

from typing import Any

import numpy as np

from baselines.agents.model_search import MAX_SIMULATIONS, Grown, ModelSearchAgent, uniform_noise
from baselines.search.selection import Puct
from baselines.search.tree_agent import Budget, visit_targets
from uttt_env.agents.options import takes_options_of
from uttt_env.agents.scores import sample_rows, softmax
from uttt_env.errors import check_number
from uttt_env.games.position_batch import PositionBatch

_DEFAULTS = {"c": 0.8, "first_play_reduction": 0.1, "noise": 0.0, "alpha": 1.0, "temperature": 0.0}


@takes_options_of(ModelSearchAgent)
class PuctAgent(ModelSearchAgent):
    """AlphaZero's search around your own network, backing up proven results.

    simulations: how many for each move; 0 plays the policy alone; 200 if no time is given
    c: the exploration constant, for scores from 0 to 1
    first_play_reduction: an unvisited move is valued this far below its position
    noise: the share of Dirichlet noise in the root's priors, such as 0.25 for self-play
    alpha: the concentration of that noise
    temperature: draw the move in proportion to visits ** (1 / temperature); 0 plays the best
    time: think this long in place of a count, such as 100ms
    """

    spec_name = "puct"
    _temperature = 0.0  # also for an agent that was pickled before it had one

    def __init__(
        self,
        simulations: int | None = None,
        *,
        c: float = _DEFAULTS["c"],
        first_play_reduction: float = _DEFAULTS["first_play_reduction"],
        noise: float = _DEFAULTS["noise"],
        alpha: float = _DEFAULTS["alpha"],
        temperature: float = _DEFAULTS["temperature"],
        time: float | str | None = None,
        **options: Any,
    ) -> None:
        self._rule = Puct(
            c=check_number("c", c, 0, 100),
            first_play_reduction=check_number("first_play_reduction", first_play_reduction, -1, 1),
        )
        self._noise = check_number("noise", noise, 0, 1)
        self._alpha = check_number("alpha", alpha, 0.01, 100)
        self._temperature = check_number("temperature", temperature, 0, 100)
        budget = Budget(simulations, time, default=200, limits=range(MAX_SIMULATIONS + 1))
        super().__init__(budget, **options)

    def spec_options(self) -> dict[str, object]:
        options = {**self._rule._asdict(), "noise": self._noise, "alpha": self._alpha}
        options["temperature"] = self._temperature
        return {name: value for name, value in options.items() if value != _DEFAULTS[name]}

    def rule(self, positions: PositionBatch, seeds: np.ndarray, simulations: int) -> Puct:
        return self._rule

    def root_logits(self, logits: np.ndarray, masks: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        if not self._noise:
            return logits
        from scipy.special import gammaincinv

        gammas, uniform = np.zeros(masks.shape), uniform_noise(seeds, masks.shape[1])
        gammas[masks] = gammaincinv(self._alpha, uniform[masks]) + 1e-300
        with np.errstate(divide="ignore", invalid="ignore"):  # The kernel finds any NaN.
            priors = softmax(np.where(masks, logits, -np.inf))
            priors[masks.sum(axis=1) == 1] = 1
            noise = self._noise * gammas / gammas.sum(axis=1, keepdims=True)
            return np.log((1 - self._noise) * priors + noise).astype(np.float32)

    def conclude(self, positions: PositionBatch, grown: Grown) -> np.ndarray:
        return visit_targets(grown.findings)

    def draw_moves(self, grown: Grown, policies: np.ndarray) -> None:
        if self._temperature:
            weights = (policies / policies.max(axis=1, keepdims=True)) ** (1 / self._temperature)
            grown.findings.actions[:] = sample_rows(weights, grown.seeds)
