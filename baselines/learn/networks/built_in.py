"""The built-in network of `zero` and the experts, as the trainers see it."""

import os
from pathlib import Path

import numpy as np
from torch import Tensor

from baselines.agents.zero import ZeroAgent
from baselines.learn.data.arrays import Columns
from baselines.learn.networks.integer import Network
from baselines.learn.networks.seeding import seeded
from baselines.learn.networks.trainable import Batch, TrainableNetwork
from baselines.network.weights import load_weights
from uttt_env.agents.base import BatchAgent
from uttt_env.agents.contract import Contract
from uttt_env.agents.heads import SCORES, VALUE, Head, Heads
from uttt_env.agents.model import CHANNELS_LAST
from uttt_env.errors import InputError
from uttt_env.games.description import find_game


class BuiltInNetwork(TrainableNetwork):
    module: Network
    weights_file = "weights.safetensors"
    is_symmetric = True

    def __init__(
        self,
        game: str,
        seed: int,
        hidden: int,
        is_rich: bool,
        init: str | os.PathLike[str] | None,
        value_scale: float = 1.0,
    ) -> None:
        """`value_scale` turns the value that it learns into the expected result of a file."""
        self.game, self._value_scale = find_game(game), value_scale
        start = None if init is None else load_weights(init)
        if start and start.game.rules is not self.game.rules:  # Either UTTT can start the other.
            raise InputError(f"{init} was trained for {start.game.name}, not {game}.")
        if start:
            hidden, is_rich = max(hidden, start.hidden), is_rich or start.is_rich
        with seeded(seed):
            self.module = Network(self.game, hidden, is_rich)
        if start:
            self.module.copy_from(start.with_value_scaled(1 / value_scale))
        heads = Heads(Head("policy", SCORES), Head("value", VALUE), output_count=2)
        self.contract = Contract(self.game, CHANNELS_LAST, heads)
        self.identity = {"init": start and start.digest}

    def inputs(self, states: np.ndarray) -> Columns:
        features, kinds = self.module.encoder.encode(states)
        return {"features": features, "kinds": kinds.astype(np.int16)}

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        logits, before_tanh = self.module(batch.pop("features"), batch.pop("kinds").long())
        return {"policy": logits, "value": before_tanh.tanh()}

    def after_step(self) -> None:
        self.module.clamp_weights()

    def policy_agent(self) -> BatchAgent:
        return ZeroAgent(0, weights=self.module.weights())

    def write_weights(self, path: Path) -> None:
        self.module.weights().with_value_scaled(self._value_scale).save(path)
