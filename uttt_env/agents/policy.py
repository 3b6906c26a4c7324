"""Batch policies as agents: `policy(observations, masks)` gives actions or scores."""

import functools
import warnings
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from uttt_env.agents import migrations
from uttt_env.agents import scores as scoring
from uttt_env.agents.asking import FAILURES
from uttt_env.agents.base import (
    NO_ACTION,
    BatchAgent,
    Choices,
    actions_or_forfeit,
    check_turns,
    read_actions,
)
from uttt_env.agents.contract import Contract
from uttt_env.agents.model import FunctionModel, Model, Policy, is_channels_first
from uttt_env.agents.options import VALUE_OPTIONS, takes_options_of
from uttt_env.agents.reader import Reader
from uttt_env.errors import InputError, check_flag, check_number, shown
from uttt_env.games.description import Game
from uttt_env.games.position_batch import PositionBatch, game_of
from uttt_env.kernels.choices import GREEDY


class Team(NamedTuple):
    """What policies must have in common to be asked together; see `agents.teams`."""

    contract: Contract
    input_types: Hashable
    temperature: float  # of the draw from their logits, or GREEDY


# One object for all teams that are equal, so that a pool compares them quickly.
_team_of = functools.lru_cache(maxsize=256)(Team)


@takes_options_of(Reader, without=VALUE_OPTIONS)
class PolicyAgent(BatchAgent):
    """An agent made from `function(observations, masks)`.

    Observations are int8 and masks are bool, both with a batch axis first. The policy returns
    actions (B,) or scores (B, actions), alone or among other outputs. Of scores, the agent plays
    the best legal one.

    name: in pools, records and results
    sample: draw from the scores, in place of playing the best
    temperature: of that draw
    """

    _known_team: Team | None = None
    _has_warned = False

    def __init__(
        self,
        function: Policy | Model,
        *,
        sample: bool = False,
        temperature: float = 1.0,
        name: str | None = None,
        **options: Any,
    ) -> None:
        if not callable(function):
            raise InputError(f"A policy must be callable, not {shown(function)}.")
        self.model = function if isinstance(function, Model) else FunctionModel(function)
        self._sample = check_flag("sample", sample)
        self._temperature = check_number("temperature", temperature, 1e-6, 1e6)
        self.reader = Reader(self.model, for_search=False, **options)
        self.batch_size, stated = self.reader.batch_size, self.reader.options
        in_name = ["sample=true"] * sample
        in_name += [f"temperature={temperature}"] * (sample and temperature != 1)
        in_name += [f"layout={stated.layout}"] * (stated.layout is not None)
        in_name += [f"policy={stated.policy}"] * (stated.policy is not None)
        self.name = name or ",".join([self.model.label, *in_name])

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _known_team=None)
        if "_sample" in state and not isinstance(state.get("reader"), Reader):
            self.model, options, size = migrations.former_policy(state)
            options |= {"batch_size": size, "fixed_batch": size is not None}
            self.reader = Reader(self.model, for_search=False, **options)

    def __str__(self) -> str:
        return self.name

    def fingerprint(self) -> str:
        return self.model.fingerprint()

    def act_batch(self, positions: PositionBatch, seeds: np.ndarray) -> np.ndarray:
        seeds = check_turns(positions, seeds)
        choices = self.choose(self.ask(positions), positions, seeds)
        return actions_or_forfeit(self, positions, choices)

    def choose(self, answer: np.ndarray, positions: PositionBatch, seeds: np.ndarray) -> Choices:
        """Its moves, given its own actions or scores for these positions."""
        if answer.ndim == 1:
            return read_actions(self, answer, len(positions))
        masks = positions.action_masks()
        if self._sample:
            shares = self._shares(positions, answer, masks, self._temperature)
            actions = scoring.sample_rows(shares, seeds)
        else:
            legal_scores = np.where(masks, answer, -np.inf)
            actions = legal_scores.argmax(axis=1)
            # This one test keeps the usual case quick. NaN shows in it, since `argmax` prefers NaN.
            if np.isfinite(legal_scores[np.arange(len(answer)), actions]).all():
                return Choices(actions, {})
            actions = np.where(masks, scoring.finite(answer), -np.inf).argmax(axis=1)
        self._warn_if_hopeless(positions, answer, masks)
        has_nan = (np.isnan(answer) & masks).any(axis=1)
        faults = dict.fromkeys(np.flatnonzero(has_nan).tolist(), "returned NaN for a legal move")
        return Choices(np.where(has_nan, NO_ACTION, actions), faults)

    def policy_shares(self, positions: PositionBatch, temperature: float = 1) -> np.ndarray | None:
        """Each action's probability, (B, actions); or None if the policy only names its moves."""
        answer, masks = self.ask(positions), positions.action_masks()
        if answer.ndim == 1:
            return None
        if np.isnan(answer[masks]).any():
            raise InputError(f"{self} returned NaN for a legal move.")
        return self._shares(positions, answer, masks, temperature)

    def move_shares(self, positions: PositionBatch) -> np.ndarray | None:
        """The probabilities with which it draws its moves; or None if it does not draw them."""
        return self.policy_shares(positions, self._temperature) if self._sample else None

    def ask(self, positions: PositionBatch) -> np.ndarray:
        """The policy's actions or scores. The array lasts only until the policy's next call."""
        try:
            return self.reader.read_at(positions).policy
        except FAILURES as error:
            self.reader.explain(error, self, positions)

    def prefer_channels_first(self) -> None:
        """Its environment shows the learner such planes, so a model was likely trained on them."""
        layouts = sorted(self.model.layouts, key=lambda layout: not is_channels_first(layout))
        self.model.layouts = tuple(layouts)

    def team(self, game: Game) -> Team | None:
        """What it must share with other members of a pool to be asked with them, if it can be."""
        types, known = self.model.input_types(), self._known_team
        if known and known.input_types is types and known.contract.game is game:
            return known
        contract = self.reader.contracts.get(game)
        if types is None or contract is None or type(self).act_batch is not PolicyAgent.act_batch:
            return None
        if self.reader.fixed_size or contract.heads.names_moves:
            return None
        if self._sample and contract.scores != scoring.LOGITS:
            return None
        self._known_team = _team_of(contract, types, self._temperature if self._sample else GREEDY)
        return self._known_team

    def _warn_if_hopeless(self, at: PositionBatch, scores: np.ndarray, masks: np.ndarray) -> None:
        kind = self.reader.contracts[game_of(at)].scores
        nothing = 0 if kind == scoring.PROBABILITIES else -np.inf
        is_hopeless = ~(masks & (scores != nothing)).any(axis=1)
        if (is_hopeless := is_hopeless & (masks.sum(axis=1) > 1)).any() and not self._has_warned:
            self._has_warned = True
            warnings.warn(
                f"{self} gave every legal move the score {nothing}, so its move there is "
                f"arbitrary. The first such position was {at[int(is_hopeless.argmax())]!r}.",
                stacklevel=2,
            )

    def _shares(
        self, positions: PositionBatch, scores: np.ndarray, masks: np.ndarray, temperature: float
    ) -> np.ndarray:
        kind = self.reader.contracts[game_of(positions)].scores or scoring.kind_of(scores, masks)
        if kind is None:
            raise InputError(f"{self} {scoring.UNKNOWN_KIND}")
        if kind == scoring.PROBABILITIES and (scores[masks] < 0).any():
            raise InputError(
                f"{self} returned a negative score, which probabilities rule out. If its scores "
                'are logits, pass scores="logits".'
            )
        return scoring.legal_shares(scores, masks, kind, temperature)
