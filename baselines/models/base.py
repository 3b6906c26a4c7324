"""What the adapters for users' models share: fitting a model to a game, and playing it."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from uttt_env.agents.base import AgentError
from uttt_env.agents.policy import PolicyAgent
from uttt_env.agents.scores import probe_positions
from uttt_env.agents.specs import write_spec
from uttt_env.errors import InputError, check_choice
from uttt_env.files import check_file
from uttt_env.games.description import GAMES, find_game

CHANNELS_LAST, CHANNELS_FIRST, FLAT = LAYOUTS = "channels_last", "channels_first", "flat"
_MAX_BYTES = 8 * 2**30


def check_layout(layout: str | None) -> str | None:
    return layout if layout is None else check_choice("layout", layout, LAYOUTS)


def in_layout(observations: np.ndarray, layout: str) -> np.ndarray:
    """A view of channels-last observations."""
    if layout == FLAT:
        return observations.reshape(len(observations), math.prod(observations.shape[1:]))
    return observations.transpose(0, 3, 1, 2) if layout == CHANNELS_FIRST else observations


def in_shape(observations: np.ndarray, shape: Sequence[object]) -> np.ndarray:
    """Observations in the first layout that fits a model's stated shape for one of them."""
    for layout in LAYOUTS:
        array = in_layout(observations, layout)
        if len(shape) == array.ndim - 1 and all(
            stated == size or not isinstance(stated, int)
            for stated, size in zip(shape, array.shape[1:], strict=True)
        ):
            return array
    raise InputError(f"it takes observations of shape {tuple(shape)}, not {observations.shape[1:]}")


def rows_in_batches_of(size: int, count: int) -> np.ndarray:
    """For a model with a fixed batch size: the rows of each batch. Repeats fill the last one."""
    return np.resize(np.arange(count), (math.ceil(count / size), size))


def joined_batches(batches: list[list[np.ndarray]], count: int) -> list[np.ndarray]:
    """Each output for all `count` rows, from the outputs for each of those batches."""
    return [
        np.concatenate([np.atleast_1d(part) for part in parts])[:count]
        for parts in zip(*batches, strict=True)
    ]


class Model:
    """A user's model behind one call: `model(observations, masks)` gives its outputs."""

    kind: str  # the name of its spec
    scores: str | None = None  # "logits" or "probabilities", if its library settles that

    def __init__(self, source: Any) -> None:
        """`source` is the model's file, or the object."""
        self.path: Path | None = None
        if isinstance(source, str | os.PathLike):
            self.path = check_file(source, _MAX_BYTES)
        self.label = os.fspath(source) if self.path else type(source).__name__

    def __call__(self, observations: np.ndarray, masks: np.ndarray) -> Any:
        raise NotImplementedError

    def fingerprint(self) -> str:
        raise NotImplementedError


class ModelAgent(PolicyAgent):
    """Plays a model's policy. It tries the model on a game before playing it."""

    def __init__(
        self,
        model: Model,
        sample: bool,
        temperature: float,
        scores: str | None,
        batch_size: int,
        **model_options: object,
    ) -> None:
        name = write_spec(
            model.kind,
            model.label,
            sample=sample,
            temperature=None if temperature == 1 else temperature,
            scores=scores,
            **model_options,
        )
        super().__init__(
            model,
            sample=sample,
            temperature=temperature,
            name=name,
            scores=scores or model.scores,
            batch_size=batch_size,
        )
        self.model = model
        self._games_tried: set[str] = set()

    def fingerprint(self) -> str:
        return self.model.fingerprint()

    def check_game(self, game: str) -> None:
        if game in self._games_tried:
            return
        if failure := self._failure_in(game):
            others = [
                name for name, other in GAMES.items() if other.rules is not find_game(game).rules
            ]
            if fitting := next((name for name in others if not self._failure_in(name)), None):
                raise InputError(
                    f"{self} was made for another game: it fits {fitting}, not {game}."
                )
            cause = failure.__cause__ or failure
            detail = cause if isinstance(cause, InputError) else f"{type(cause).__name__}: {cause}"
            raise InputError(f"{self} cannot play {game}: {detail}") from cause
        self._games_tried.add(game)

    def _failure_in(self, game: str) -> Exception | None:
        try:
            self.ask(probe_positions(game)[:1])
        except (AgentError, InputError) as failure:
            return failure
        return None
