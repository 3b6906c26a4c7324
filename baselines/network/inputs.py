"""States as the network's inputs, and where each symmetry takes those."""

import functools
import math

import numpy as np

from baselines.games import PROFILES, profile_of
from baselines.games.profile import Inputs
from baselines.network import kernel, rich_kernel
from uttt_env.errors import InputError
from uttt_env.games.description import SYMMETRY_COUNT, Game

KINDS = 1024  # of move, that the network can tell apart: see `hooks.move_kind`
ILLEGAL_KIND = KINDS


def check_network(game: Game) -> Inputs:
    """The game's inputs. It refuses a game that the built-in network is not offered for."""
    inputs = profile_of(game).inputs
    if inputs is None:
        offered = ", ".join(name for name, profile in PROFILES.items() if profile.inputs)
        raise InputError(
            f"The built-in network, which zero and expert use, is not offered for {game.name}, "
            f"only for {offered}. Play with mcts, or with puct around a torch network, such as "
            f"baselines.make_network('mlp', '{game.name}')."
        )
    return inputs


class Encoder:
    def __init__(self, game: Game, is_rich: bool) -> None:
        inputs, rich_inputs = check_network(game), profile_of(game).rich_inputs
        if is_rich and rich_inputs is None:
            raise InputError(f"The rich network is not offered for {game.name}.")
        inputs = rich_inputs if is_rich and rich_inputs else inputs
        self.game, self.name, self.is_rich = game, inputs.name, is_rich
        self.bits = np.array([bit for plane in inputs.planes for bit, _ in plane])
        self.size = len(self.bits) + 1  # The last input is always on: its weights are the bias.
        self._input_of = np.zeros(self.bits.max() + 1, np.uint16)
        self._input_of[self.bits] = np.arange(len(self.bits))
        self.images = np.tile(np.arange(self.size)[:, None], SYMMETRY_COUNT)  # (size, symmetries)
        for plane in inputs.planes:
            input_at = {cell: self._input_of[bit] for bit, cell in plane if cell is not None}
            for cell, number in input_at.items():
                self.images[number] = [input_at[image] for image in game.symmetries[:, cell]]
        self.is_placed = np.array(
            [cell is not None for plane in inputs.planes for _, cell in plane]
        )

        # In each view, a pattern's row is `pattern_starts + inputs @ pattern_steps`.
        sizes = [math.prod(1 + len(digit) for digit in pattern) for pattern in inputs.patterns]
        self.pattern_rows = sum(sizes)
        self.pattern_starts = np.repeat(np.cumsum([0, *sizes])[:-1], SYMMETRY_COUNT)
        self.pattern_steps = np.zeros((self.size, len(self.pattern_starts)), np.uint16)
        for number, pattern in enumerate(inputs.patterns):
            lanes, unit = SYMMETRY_COUNT * number + np.arange(SYMMETRY_COUNT), 1
            for digit in pattern:
                for value, bit in enumerate(digit, 1):
                    self.pattern_steps[self.images[self._input_of[bit]], lanes] = value * unit
                unit *= 1 + len(digit)

    def words_of(self, chosen: np.ndarray) -> np.ndarray:
        """(words,) uint64: the bits of the inputs, other than the last, that `chosen` marks."""
        bits = np.zeros(64 * (self.bits.max() // 64 + 1), bool)
        bits[self.bits] = chosen
        return np.packbits(bits, bitorder="little").view("<u8").astype(np.uint64)

    def encode(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Inputs (count, size) bool, and each action's kind (count, actions) int64."""
        inputs = np.zeros((len(states), self.size), bool)
        inputs[:, -1] = True
        kinds = np.full((len(states), self.game.action_count), ILLEGAL_KIND)
        kernel.encode[self.game.rules](states, self._input_of, inputs, kinds)
        if self.is_rich:
            rich_kernel.encode[self.game.rules](states, self._input_of, inputs)
        return inputs, kinds


encoder_for = functools.cache(Encoder)
