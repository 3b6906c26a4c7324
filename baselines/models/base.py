"""What the adapters for users' models share: fitting a model to a game, and playing it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from uttt_env.agents.base import AgentError
from uttt_env.agents.heads import OutputError
from uttt_env.agents.model import LAYOUTS, Model, in_layout
from uttt_env.agents.policy import PolicyAgent
from uttt_env.agents.scores import probe_positions
from uttt_env.agents.specs import write_spec
from uttt_env.errors import InputError, check_integer
from uttt_env.files import check_file
from uttt_env.games.description import GAMES, find_game

_MAX_BYTES = 8 * 2**30
CPU_BATCH_SIZE, GPU_BATCH_SIZE = 256, 4096


def default_batch_size(model: Model, is_fixed: bool) -> int:
    """A GPU needs large calls. But if every call is padded to this size, a small one pays too."""
    return GPU_BATCH_SIZE if model.is_on_gpu() and not is_fixed else CPU_BATCH_SIZE


def check_batch_size(batch_size: int | None) -> int:
    """A search's `batch_size`. Until its model is loaded, the default is that of a CPU."""
    return (
        CPU_BATCH_SIZE if batch_size is None else check_integer("batch_size", batch_size, 1, 2**20)
    )


def in_shape(observations: np.ndarray, shape: Sequence[object]) -> np.ndarray:
    """Observations in the first layout that fits a model's stated shape for one of them."""
    for layout in LAYOUTS:
        array = in_layout(observations, layout)
        if len(shape) == array.ndim - 1 and all(
            stated == size or not isinstance(stated, int)
            for stated, size in zip(shape, array.shape[1:], strict=True)
        ):
            return array
    raise OutputError(f"takes observations of shape {tuple(shape)}, not {observations.shape[1:]}.")


class LibraryModel(Model):
    """A model of some library, which may come from a file."""

    kind: str  # the name of its spec

    def __init__(self, source: Any) -> None:
        """`source` is the model's file, or the object."""
        self.path: Path | None = None
        if isinstance(source, str | os.PathLike):
            self.path = check_file(source, _MAX_BYTES)
        self.label = os.fspath(source) if self.path else type(source).__name__


class ModelAgent(PolicyAgent):
    """Plays a model's policy. It tries the model on a game before playing it."""

    def __init__(
        self, model: LibraryModel, *, spec_options: dict[str, object] | None = None, **options: Any
    ) -> None:
        """`options` are those of `PolicyAgent`. `spec_options` only show in its name."""
        name = write_spec(
            model.kind,
            model.label,
            sample=options["sample"],
            temperature=None if options["temperature"] == 1 else options["temperature"],
            **{option: options.get(option) for option in ("scores", "layout", "policy")},
            **(spec_options or {}),
        )
        if options.get("batch_size") is None:
            options["batch_size"] = default_batch_size(model, options.get("fixed_batch", False))
        super().__init__(model, name=name, **options)
        self._games_tried: set[str] = set()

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
            if (cause := failure.__cause__) is None:
                detail = f"it{str(failure).removeprefix(str(self))}"
            else:
                detail = f"{type(cause).__name__}: {cause}"
            raise InputError(f"{self} cannot play {game}: {detail}") from cause
        self._games_tried.add(game)

    def _failure_in(self, game: str) -> Exception | None:
        try:
            self.ask(probe_positions(game)[:1])
        except (AgentError, InputError) as failure:
            return failure
        return None
