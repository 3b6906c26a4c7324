"""Batch policies as agents: `policy(observations, masks)` gives actions or scores."""

import contextlib
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from uttt_env.agent import NO_ACTION, AgentError, BatchAgent, Choices, Turns, blaming
from uttt_env.errors import InputError, check_flag, check_number, shown
from uttt_env.kernels.random import derive_seeds
from uttt_env.threads import at_home

Policy = Callable[[np.ndarray, np.ndarray], Any]


class PolicyAgent(BatchAgent):
    """An agent made from `policy(observations, masks)`.

    Observations are int8 and masks are bool, both with a batch axis first. The policy returns
    actions (B,) or scores (B, actions). Of scores, the agent plays the best legal one; with
    `sample`, it draws from them at `temperature`, as logits or as probabilities.
    """

    _batch_size = 256

    def __init__(
        self,
        policy: Policy,
        *,
        sample: bool = False,
        temperature: float = 1.0,
        name: str | None = None,
    ) -> None:
        if not callable(policy):
            raise InputError(f"A policy must be callable, not {shown(policy)}.")
        self._policy = policy
        self._sample = check_flag("sample", sample)
        self._temperature = check_number("temperature", temperature, 1e-6, 1e6)
        options = ",sample=true" + f",temperature={temperature}" * (temperature != 1)
        self._name = name or getattr(policy, "__name__", type(policy).__name__) + options * sample

    def __str__(self) -> str:
        return self._name

    def _fingerprint(self) -> str:
        """A plain function's own code. What it calls or reads is beyond us."""
        code = getattr(self._policy, "__code__", None)
        if code is None:
            return ""
        constants = [each for each in code.co_consts if isinstance(each, int | float)]
        return f"{zlib.crc32(repr((code.co_code, code.co_names, constants)).encode()):08x}"

    def _seconds_per_move(self) -> float:
        return 2e-5

    def _call(self, turns: Turns) -> Any:
        masks = turns.game.masks(turns.states).view(bool)
        observations = turns.game.observations(turns.states)
        with blaming(self, turns):
            return at_home(lambda: self._policy(observations, masks))

    def _answer(self, turns: Turns) -> np.ndarray:
        """The policy's actions or scores, as an array of a valid shape."""
        try:
            answer = self._call(turns)
        except AgentError as failure:
            raise self._locate(turns, failure) from failure.__cause__
        if hasattr(answer, "detach"):  # a torch tensor, perhaps on a GPU
            answer = answer.detach().cpu().double()
        count, width = len(turns), turns.game.action_count
        got = type(answer).__name__
        with contextlib.suppress(ValueError):
            array = np.asarray(answer)
            if array.dtype.kind in "biuf" and array.shape in ((count,), (count, width)):
                return array
            got = f"shape {array.shape}" if array.dtype.kind in "biuf" else shown(answer)
        raise InputError(
            f"{self} returned {got} for {count} positions of {turns.game.name}. "
            f"Expected actions of shape ({count},) or scores of shape ({count}, {width})."
        )

    def _locate(self, turns: Turns, failure: AgentError) -> AgentError:
        """Narrow a batch's failure down to one position, by halving."""
        while len(turns) > 1:
            for rows in np.array_split(np.arange(len(turns)), 2):
                try:
                    self._call(half := turns.subset(rows))
                except AgentError as narrower:
                    turns, failure = half, narrower
                    break
            else:
                return AgentError(f"{failure} (that is the first of a batch of {len(turns)})")
        return failure

    def _choose(self, turns: Turns) -> Choices:
        answer = self._answer(turns).astype(np.float64)
        if answer.ndim == 1:
            bad = ~(np.abs(answer) < 2**31) | (answer != np.round(answer))
            reasons = {
                i: f"returned {answer[i]:g}, which is not an action" for i in bad.nonzero()[0]
            }
            return Choices(np.where(bad, NO_ACTION, answer).astype(np.int64), reasons)
        masks = turns.game.masks(turns.states).view(bool)
        bad = (np.isnan(answer) & masks).any(axis=1)
        scores = np.where(masks, np.nan_to_num(answer).clip(-1e300, 1e300), -np.inf)
        if self._sample:
            actions = sample_rows(probabilities(answer, masks, self._temperature), turns.seeds)
        else:
            actions = scores.argmax(axis=1)
        reasons = dict.fromkeys(bad.nonzero()[0].tolist(), "returned NaN for a legal move")
        return Choices(np.where(bad, NO_ACTION, actions), reasons)


def softmax(scores: np.ndarray) -> np.ndarray:
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def probabilities(scores: np.ndarray, masks: np.ndarray, temperature: float = 1) -> np.ndarray:
    """Each legal action's share. A row of scores is logits, unless it is a distribution already."""
    scores = np.nan_to_num(scores).clip(-1e300, 1e300)
    are_shares = (scores.min(axis=1) >= 0) & (np.abs(scores.sum(axis=1) - 1) < 1e-3)
    logits = np.where(are_shares[:, None], np.log(scores.clip(1e-300)), scores)
    return softmax(np.where(masks, logits / temperature, -np.inf))


def sample_rows(weights: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """A column for each row, drawn in proportion to its weight by that row's seed."""
    totals = weights.cumsum(axis=1, dtype=np.float64)
    shares = ((derive_seeds(seeds, 0) >> np.uint64(32)) + 0.5) / 2**32
    return (totals < shares[:, None] * totals[:, -1:]).sum(axis=1)
