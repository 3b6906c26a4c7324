"""Batch policies as agents: `policy(observations, masks)` gives actions or scores."""

import warnings
import zlib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from uttt_env.agents import scores as scoring
from uttt_env.agents.asking import naming_the_position
from uttt_env.agents.base import (
    NO_ACTION,
    BatchAgent,
    Choices,
    actions_or_forfeit,
    as_array,
    check_turns,
    read_actions,
)
from uttt_env.errors import InputError, check_flag, check_integer, check_number, shown
from uttt_env.games.position_batch import MAX_POSITIONS, PositionBatch, game_of
from uttt_env.kernels.choices import GREEDY

Policy = Callable[[np.ndarray, np.ndarray], Any]


class Team(NamedTuple):
    """How to ask policies that take the same input together; see `agents.teams`."""

    # (agents, sizes, observations, masks) -> the scores of each agent for its own rows, joined
    score: Callable[[list[Any], list[int], np.ndarray, np.ndarray], np.ndarray]
    temperature: float  # of the draw from their logits, or GREEDY


def output_parts(output: Any) -> list[np.ndarray]:
    """The arrays of numbers that a model returned: one, or a tuple, list or dict of them."""
    if isinstance(output, Mapping):
        output = list(output.values())
    parts = output if isinstance(output, tuple | list) else [output]
    arrays = (as_array(part) for part in parts if hasattr(part, "shape"))
    return [array for array in arrays if array.dtype.kind in "biuf"]


def _actions_or_scores(output: Any, count: int, width: int) -> np.ndarray | None:
    """Of outputs such as `(logits, values)`, in either order, the one that names the moves."""
    whole = as_array(output)
    if whole.dtype.kind in "biuf" and whole.shape in ((count,), (count, width)):
        return whole
    parts = output_parts(output)
    # Beside other outputs, a float for each position is a value, and not an action.
    actions = [
        p for p in parts if p.shape == (count,) and (p.dtype.kind in "iu" or len(parts) == 1)
    ]
    likeliest_first = [
        *(part for part in actions if part is parts[0]),
        *(part for part in parts if part.shape == (count, width)),
        *actions,
    ]
    return likeliest_first[0] if likeliest_first else None


def describe_output(output: Any) -> str:
    if (whole := as_array(output)).dtype.kind in "biuf":
        return f"shape {whole.shape}"
    shapes = [str(part.shape) for part in output_parts(output)]
    return f"shapes {' and '.join(shapes)}" if shapes else shown(output)


class PolicyAgent(BatchAgent):
    """An agent made from `policy(observations, masks)`.

    Observations are int8 and masks are bool, both with a batch axis first. The policy returns
    actions (B,) or scores (B, actions), alone or among other outputs. Of scores, the agent plays
    the best legal one; with `sample`, it draws from them at `temperature`.

    scores: "logits" or "probabilities"; by default a few fixed positions decide
    """

    _gives_scores = False  # whether its latest answer was scores, and not actions
    _known_team: Team | None = None

    def __init__(
        self,
        policy: Policy,
        *,
        sample: bool = False,
        temperature: float = 1.0,
        name: str | None = None,
        scores: str | None = None,
        batch_size: int = 256,
    ) -> None:
        if not callable(policy):
            raise InputError(f"A policy must be callable, not {shown(policy)}.")
        self._policy = policy
        self._sample = check_flag("sample", sample)
        self._temperature = check_number("temperature", temperature, 1e-6, 1e6)
        self._kind = self.stated_scores = scoring.check_kind(scores)
        self._warnings_given: set[str] = set()
        self.batch_size = check_integer("batch_size", batch_size, 1, MAX_POSITIONS)
        self.name = name or getattr(policy, "__name__", type(policy).__name__)
        if sample and not name:
            self.name += ",sample=true" + (
                "" if temperature == 1 else f",temperature={temperature}"
            )

    def __str__(self) -> str:
        return self.name

    def __getstate__(self) -> dict[str, Any]:
        """A copy finds its team again, since a copy of the team would have no other members."""
        return vars(self) | {"_known_team": None}

    def fingerprint(self) -> str:
        """A plain function's own code. What it calls or reads shows only in its moves."""
        code = getattr(self._policy, "__code__", None)
        if code is None:
            return ""
        constants = [each for each in code.co_consts if isinstance(each, int | float)]
        return f"{zlib.crc32(repr((code.co_code, code.co_names, constants)).encode()):08x}"

    def act_batch(self, positions: PositionBatch, seeds: np.ndarray) -> np.ndarray:
        seeds = check_turns(positions, seeds)
        answer = self.ask(positions)
        if answer.ndim == 1:
            return actions_or_forfeit(self, positions, read_actions(self, answer, len(positions)))
        masks = positions.action_masks()
        if self._sample:
            shares = self._shares(positions, answer, masks, self._temperature)
            return self._with_odd_scores(
                positions, answer, masks, scoring.sample_rows(shares, seeds)
            )
        legal_scores = np.where(masks, answer, -np.inf)
        actions = legal_scores.argmax(axis=1)
        # This one test keeps the usual case quick. NaN shows in it, since `argmax` prefers NaN.
        if np.isfinite(legal_scores[np.arange(len(answer)), actions]).all():
            return actions
        return self._with_odd_scores(positions, answer, masks, actions)

    def policy_shares(self, positions: PositionBatch) -> np.ndarray | None:
        """Each action's probability, (B, actions); or None if the policy only names its moves."""
        answer, masks = self.ask(positions), positions.action_masks()
        if answer.ndim == 1:
            return None
        if np.isnan(answer[masks]).any():
            raise InputError(f"{self} returned NaN for a legal move.")
        return self._shares(positions, answer, masks, temperature=1)

    def ask(self, positions: PositionBatch) -> np.ndarray:
        """The policy's actions or scores, as an array of a valid shape."""
        count, width = len(positions), game_of(positions).action_count
        output = naming_the_position(
            self,
            lambda part, _: self._policy(part.observations(), part.action_masks()),
            positions,
            seeds=np.empty(count),
        )
        if (answer := _actions_or_scores(output, count, width)) is None:
            raise InputError(
                f"{self} returned {describe_output(output)} for {count} positions of "
                f"{positions.game}. Expected actions of shape ({count},) or scores of shape "
                f"({count}, {width})."
            )
        self._gives_scores, self._known_team = answer.ndim == 2, None
        return answer

    def _prefer_channels_first(self) -> None:
        """Its environment shows the learner such planes, so a model was likely trained on them."""

    def _team(self) -> Team | None:
        """How it can be asked together with the like members of a pool, if at all.

        This is found again each time that it has been asked alone, as it is when its team fails.
        """
        if self._known_team is None:
            self._known_team = self._find_team()
        return self._known_team

    def _find_team(self) -> Team | None:
        return None

    def _team_temperature(self) -> float | None:
        """None unless it is known to play its best score, or to draw from logits."""
        if not self._gives_scores:
            return None
        if not self._sample:
            return GREEDY
        return self._temperature if self._kind == scoring.LOGITS else None

    def _with_odd_scores(
        self, positions: PositionBatch, scores: np.ndarray, masks: np.ndarray, actions: np.ndarray
    ) -> np.ndarray:
        """The actions, after a look for rows of scores that are NaN or rule out every move."""
        nothing = 0 if self._kind == scoring.PROBABILITIES else -np.inf
        is_hopeless = ~(masks & (scores != nothing)).any(axis=1)
        if (is_hopeless := is_hopeless & (masks.sum(axis=1) > 1)).any():
            self._warn_once(
                f"gave every legal move the score {nothing}, so its move there is arbitrary",
                f"The first such position was {positions[int(is_hopeless.argmax())]!r}.",
            )
        if not self._sample:
            actions = np.where(masks, scoring.finite(scores), -np.inf).argmax(axis=1)
        has_nan = (np.isnan(scores) & masks).any(axis=1)
        faults = dict.fromkeys(np.flatnonzero(has_nan).tolist(), "returned NaN for a legal move")
        choices = Choices(np.where(has_nan, NO_ACTION, actions), faults)
        return actions_or_forfeit(self, positions, choices)

    def _shares(
        self, positions: PositionBatch, scores: np.ndarray, masks: np.ndarray, temperature: float
    ) -> np.ndarray:
        self._kind = kind = self._kind or self._guess_kind(positions.game)
        if kind == scoring.PROBABILITIES and (scores[masks] < 0).any():
            if self.stated_scores:
                raise InputError(
                    f'{self} returned a negative score, which scores="probabilities" rules out.'
                )
            self._warn_once(
                "seemed to give probabilities, but has now given a negative score",
                'If they are logits, pass scores="logits".',
            )
        return scoring.legal_shares(scores, masks, kind, temperature)

    def _guess_kind(self, game: str) -> str:
        # One position a call, as `act` asks: that is all that some policies can answer.
        probes = scoring.probe_positions(game)
        answers = [self.ask(probes[row : row + 1]) for row in range(len(probes))]
        rows = [row for row, answer in enumerate(answers) if answer.ndim == 2]
        if not rows:
            return scoring.LOGITS
        scores = np.concatenate([answers[row] for row in rows])
        guess = scoring.guess_kind(scores, probes[rows].action_masks())
        if not guess.is_sure:
            self._warn_once(
                f"gives scores from 0 to 1 that do not sum to 1, so they are read as {guess.kind}",
                'Say which they are with scores="logits" or scores="probabilities".',
            )
        return guess.kind

    def _warn_once(self, problem: str, detail: str) -> None:
        if problem not in self._warnings_given:
            self._warnings_given.add(problem)
            warnings.warn(f"{self} {problem}. {detail}", stacklevel=2)
