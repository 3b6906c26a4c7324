"""`gumbel:32,model=...`: Gumbel search around any network. It suits small budgets."""

import time
from typing import Any

import numpy as np

from baselines.agents.model_search import MAX_SIMULATIONS, Grown, ModelSearchAgent, uniform_noise
from baselines.search.gumbel import Gumbel, conclude, new_rule
from baselines.search.tree_agent import Budget, overruled_by_proofs
from uttt_env.agents.options import takes_options_of
from uttt_env.agents.scores import softmax
from uttt_env.errors import check_flag, check_integer, check_number
from uttt_env.games.position_batch import PositionBatch, game_of

_DEFAULTS: dict[str, Any] = {"considered": 16, "c_visit": 50.0, "c_scale": 0.1, "rescale": True}
_FIRST_BUDGET, _BUDGET_GROWTH = 16, 8  # under a time limit


@takes_options_of(ModelSearchAgent)
class GumbelAgent(ModelSearchAgent):
    """Gumbel search (Danihelka et al. 2022) around your own network, backing up proven results.

    simulations: how many for each move; 0 plays the policy alone; 32 if no time is given
    noise: add Gumbel noise at the root, as self-play needs
    considered: the most moves that sequential halving starts with
    c_visit: moves are ranked by logit + (c_visit + the most visits) * c_scale * value
    c_scale: see c_visit
    rescale: stretch each position's values to run from 0 to 1 first
    time: think this long in place of a count, such as 100ms
    """

    spec_name = "gumbel"

    def __init__(
        self,
        simulations: int | None = None,
        *,
        noise: bool = False,
        considered: int = _DEFAULTS["considered"],
        c_visit: float = _DEFAULTS["c_visit"],
        c_scale: float = _DEFAULTS["c_scale"],
        rescale: bool = _DEFAULTS["rescale"],
        time: float | str | None = None,
        **options: Any,
    ) -> None:
        self._noise = check_flag("noise", noise)
        self._constants: dict[str, Any] = {
            "considered": check_integer("considered", considered, 1, 128),
            "c_visit": check_number("c_visit", c_visit, 0, 10_000),
            "c_scale": check_number("c_scale", c_scale, 0, 100),
            "rescale": check_flag("rescale", rescale),
        }
        budget = Budget(simulations, time, default=32, limits=range(MAX_SIMULATIONS + 1))
        super().__init__(budget, **options)

    def spec_options(self) -> dict[str, object]:
        changed = {
            name: value for name, value in self._constants.items() if value != _DEFAULTS[name]
        }
        return {"noise": self._noise} | {
            name: str(value).lower() for name, value in changed.items()
        }

    def rule(self, positions: PositionBatch, seeds: np.ndarray, simulations: int) -> Gumbel:
        noise = np.zeros((len(seeds), game_of(positions).action_count), np.float32)
        if self._noise:
            children = int(positions.action_masks().sum(axis=1).max())
            noise[:, :children] = -np.log(-np.log(uniform_noise(seeds, children)))
        return new_rule(simulations, noise, **self._constants)

    def grow_in_time(self, positions: PositionBatch, seeds: np.ndarray, seconds: float) -> Grown:
        """Halving needs to know its budget. So it searches afresh while a larger one still fits."""
        self.grow(positions, seeds, 0)  # Compile before the clock starts.
        deadline, simulations = time.perf_counter() + seconds, _FIRST_BUDGET
        while True:
            began = time.perf_counter()
            grown = self.grow(positions, seeds, simulations, deadline - began)
            now = time.perf_counter()
            fitting = int(0.9 * simulations * (deadline - now) / (now - began))
            was_cut_short = grown.findings.visits.sum() < simulations
            if fitting < 1.5 * simulations or was_cut_short or simulations == MAX_SIMULATIONS:
                return grown
            # A trial that is not the last must leave most of the time for the one that is.
            is_last = fitting <= 4 * _BUDGET_GROWTH * simulations
            simulations = min(fitting if is_last else _BUDGET_GROWTH * simulations, MAX_SIMULATIONS)

    def conclude(self, positions: PositionBatch, grown: Grown) -> np.ndarray:
        logits = np.full(grown.findings.values.shape, -np.inf, np.float32)
        conclude[game_of(positions).rules](grown.rule, grown.pool, grown.findings, logits)
        return overruled_by_proofs(softmax(logits), grown.findings)
