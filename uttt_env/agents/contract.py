"""The contract of a model in a game: what it takes, and what its outputs mean.

`reader.Reader` finds and tests it, once. Matches, searches, pools of opponents, heat maps, the
trainers and the exports all go by it.
"""

import sys
from typing import Any, NamedTuple

import numpy as np

from uttt_env.agents import migrations
from uttt_env.agents import scores as scoring
from uttt_env.agents.base import as_array
from uttt_env.agents.heads import BOARD, Head, Heads, by_key, fits, row_shapes
from uttt_env.agents.options import SIGNED, WIN_DRAW_LOSS, ValueFor, outcome_order, value_bounds
from uttt_env.games.description import Game

__getattr__ = migrations.former_class  # Earlier releases' pickles look for their classes here.


class Prediction(NamedTuple):
    """A model's heads for B positions, in the numbers that it gave. They may lie in the model's
    own memory, so they last only until its next call."""

    policy: Any  # (B, actions) scores, (B,) actions, or None
    value: Any  # (B,), (B, 3) for three outcomes, or None

    def copy(self) -> "Prediction":
        return Prediction(*(None if head is None else head.copy() for head in self))


class Contract(NamedTuple):
    game: Game
    layout: str
    heads: Heads
    value_bounds: tuple[float, float] = SIGNED
    scores: str | None = None  # "logits" or "probabilities"; None if they may be either
    outcome_scores: str | None = None  # the same for a value's three outcomes
    outcomes: tuple[str, ...] = WIN_DRAW_LOSS
    value_for: ValueFor = "mover"

    def read_as(self, options: dict[str, Any]) -> "Contract":
        """With what these of the `ModelOptions` say that its numbers mean."""
        changes = {name: each for name, each in options.items() if name in ("scores", "value_for")}
        if "value_range" in options:
            changes["value_bounds"] = value_bounds(options["value_range"])
        if "outcomes" in options:
            changes["outcomes"] = outcome_order(options["outcomes"])
        return self._replace(**changes)

    def pick(self, output: Any, count: int) -> Prediction | None:
        """The heads among a model's outputs, which stay tensors if they are such; or None if the
        outputs are not as they were when the contract was made."""
        outputs, heads = by_key(output, self.game, count), self.heads
        if len(outputs) != heads.output_count:
            return None
        try:
            return Prediction(
                heads.policy and self._shaped(outputs, heads.policy, count),
                heads.value and self._shaped(outputs, heads.value, count),
            )
        except LookupError:
            return None

    def _shaped(self, outputs: Any, head: Head, count: int) -> Any:
        part = outputs[head.key]
        if not hasattr(part, "detach"):
            part = as_array(part)
        if not fits(tuple(part.shape), head.form, self.game, count):
            raise LookupError(head.key)
        row = row_shapes(head.form, self.game)[0]
        part = part if part.shape == (count, *row) else part.reshape(count, *row)
        if head.form != BOARD or self.game.pass_action is None:
            return part
        # A pass is only ever forced, so any score will do for it.
        if hasattr(part, "detach"):
            return sys.modules["torch"].nn.functional.pad(part, (0, 1))
        return np.pad(part, ((0, 0), (0, 1)))

    def win_draw_loss(self, value: Any) -> Any:
        """Three outcomes, in that order."""
        return value[:, [self.outcomes.index(outcome) for outcome in WIN_DRAW_LOSS]]

    def signs(self, states: np.ndarray | None = None) -> Any:
        """1 where the value is the mover's, and -1 where it is the other player's.

        states: needed only if the value is always for the same player
        """
        if self.value_for in ("mover", "last_mover"):
            return 1 if self.value_for == "mover" else -1
        assert states is not None
        player = 0 if self.value_for == "first_player" else 1
        return np.where(self.game.describe(states)[1] == player, 1, -1)

    def signed_values(self, value: Any, states: np.ndarray | None = None) -> Any:
        """(B,): the mover's expected result, from -1 to 1."""
        if value.ndim == 2:
            shares = self.win_draw_loss(value)
            if self.outcome_scores == scoring.LOGITS:
                shares = scoring.softmax(shares.astype(float))
            value = shares[:, 0] - shares[:, 2]
        elif self.value_bounds != SIGNED:
            low, high = self.value_bounds
            value = (2 * value - low - high) / (high - low)
        return value if self.value_for == "mover" else value * self.signs(states)
