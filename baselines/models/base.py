"""What the adapters for users' models share: fitting a model to a game, and playing it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from uttt_env.agents.asking import FAILURES
from uttt_env.agents.heads import OutputError
from uttt_env.agents.model import Model, in_layout
from uttt_env.agents.options import takes_options_of
from uttt_env.agents.policy import PolicyAgent
from uttt_env.agents.scores import probe_positions
from uttt_env.agents.specs import write_spec
from uttt_env.errors import InputError
from uttt_env.games.description import GAMES, Game, find_game

MAX_BYTES = 8 * 2**30  # of a model's file


def in_shape(observations: np.ndarray, layout: str, shape: Sequence[object]) -> np.ndarray:
    """Observations in a layout, if that fits the shape that a model declares for one of them."""
    array = in_layout(observations, layout)
    if len(shape) != array.ndim - 1 or any(
        isinstance(declared, int) and declared != size
        for declared, size in zip(shape, array.shape[1:], strict=True)
    ):
        planes = observations.shape[1:]
        raise OutputError(f"takes observations of shape {tuple(shape)}, not {planes}.")
    return array


@takes_options_of(PolicyAgent, without=("name",))
class ModelAgent(PolicyAgent):
    """Plays a model's policy. It tests the model in a game before playing it."""

    def __init__(self, model: Model, **options: Any) -> None:
        super().__init__(model, **options)
        temperature = options.get("temperature")
        self.name = write_spec(
            model.kind,
            model.label,
            sample=self._sample,
            temperature=None if temperature == 1 else temperature,
            **self.reader.options.given(),
        )

    def check_game(self, game: str) -> None:
        own = find_game(game)
        if own in self.reader.contracts:
            return
        if failure := self._failure_in(own):
            others = (other for other in GAMES.values() if other.rules is not own.rules)
            if fitting := next((other for other in others if not self._failure_in(other)), None):
                raise InputError(
                    f"{self} was made for another game: it fits {fitting.name}, not {game}."
                )
            cause = "it" if isinstance(failure, OutputError) else f"{type(failure).__name__}:"
            raise InputError(f"{self} cannot play {game}: {cause} {failure}") from failure
        try:
            self.reader.contract(own)
        except FAILURES as error:
            self.reader.explain(error, self, probe_positions(game))

    def _failure_in(self, game: Game) -> BaseException | None:
        start = probe_positions(game.name)[:1]
        try:
            self.reader.first_call(game, start.observations(), start.action_masks())
        except FAILURES as failure:
            return failure
        return None
