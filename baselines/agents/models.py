"""What the adapters for users' models share: fitting observations to a model's input."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from uttt_env.agent import AgentError, Turns
from uttt_env.errors import InputError
from uttt_env.files import check_file, file_digest
from uttt_env.games.description import Game
from uttt_env.policy import PolicyAgent
from uttt_env.specs import write_spec

_MAX_BYTES = 8 * 2**30


def fit(observations: np.ndarray, shape: Sequence[object]) -> np.ndarray:
    """Observations in the layout that a model states: channels last or first, or flat."""
    count, side, _, planes = observations.shape
    layouts = {
        (side, side, planes): observations,
        (planes, side, side): observations.transpose(0, 3, 1, 2),
        (math.prod(observations.shape[1:]),): observations.reshape(count, -1),
    }
    for layout, array in layouts.items():
        if len(layout) == len(shape) and all(
            n == m or not isinstance(n, int) for n, m in zip(shape, layout, strict=True)
        ):
            return array
    raise InputError(f"it takes observations of shape {tuple(shape)}, not {observations.shape[1:]}")


class ModelAgent(PolicyAgent):
    """An agent that defines `_scores`. It tries its model on a game before playing it."""

    def __init__(self, kind: str, source: Any, sample: bool, temperature: float) -> None:
        self._path: Path | None = None
        if isinstance(source, str | os.PathLike):
            self._path = check_file(source, _MAX_BYTES)
        label = os.fspath(source) if self._path else type(source).__name__
        name = write_spec(kind, label, sample=sample, temperature=temperature != 1 and temperature)
        super().__init__(self._scores, sample=sample, temperature=temperature, name=name)
        self._fits: set[str] = set()

    def _scores(self, observations: np.ndarray, masks: np.ndarray) -> Any:
        raise NotImplementedError

    def _fingerprint(self) -> str:
        return file_digest(self._path) if self._path else ""

    def _check_game(self, game: Game) -> None:
        if game.name not in self._fits:
            try:
                self._answer(Turns(game, game.start, np.zeros(1, np.uint64)))
            except (AgentError, InputError) as error:
                cause = error.__cause__ or error
                raise InputError(
                    f"{self} cannot play {game.name}; was it made for another game? {cause}"
                ) from cause
            self._fits.add(game.name)
