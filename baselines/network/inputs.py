"""States as the network's inputs, under any symmetry."""

import functools

import numpy as np

from baselines.kernels import network, othello_features, uttt_features
from baselines.kernels.features import KINDS
from uttt_env.errors import InputError
from uttt_env.games.description import SYMMETRY_COUNT, Game
from uttt_env.kernels import othello, uttt

ILLEGAL_KIND = KINDS
_INPUTS = {uttt.RULES: uttt_features.INPUTS, othello.RULES: othello_features.INPUTS}


class Encoder:
    def __init__(self, game: Game) -> None:
        if game.rules not in _INPUTS:
            raise InputError(f"No network inputs are defined for {game.name}.")
        inputs = _INPUTS[game.rules]
        self.game, self.name = game, inputs.name
        self.bits = np.array([bit for plane in inputs.planes for bit, _ in plane])
        self.size = len(self.bits)
        number = {bit: index for index, bit in enumerate(self.bits.tolist())}
        self._input_of = np.zeros((SYMMETRY_COUNT, self.bits.max() + 1), np.uint16)
        for plane in inputs.planes:
            bit_at = {cell: bit for bit, cell in plane}
            for bit, cell in plane:
                images = [bit] if cell is None else [bit_at[c] for c in game.symmetries[:, cell]]
                self._input_of[:, bit] = [number[image] for image in images]

    def encode(self, states: np.ndarray, symmetries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Inputs (count, size) float32, and each action's kind (count, actions) int64."""
        inputs = np.zeros((len(states), self.size), np.float32)
        kinds = np.full((len(states), self.game.action_count), ILLEGAL_KIND)
        encode = network.encode[self.game.rules]
        encode(states, symmetries, self._input_of, self.game.symmetries, inputs, kinds)
        return inputs, kinds


encoder_for = functools.cache(Encoder)
