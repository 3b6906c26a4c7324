"""States as the network's inputs, and where each symmetry takes those."""

import functools

import numpy as np

from baselines.games import PROFILES, profile_of
from baselines.games.profile import Inputs
from baselines.network import kernel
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
    def __init__(self, game: Game) -> None:
        inputs = check_network(game)
        self.game, self.name = game, inputs.name
        self.bits = np.array([bit for plane in inputs.planes for bit, _ in plane])
        self.size = len(self.bits) + 1  # The last input is always on: its weights are the bias.
        self._input_of = np.zeros(self.bits.max() + 1, np.uint16)
        self._input_of[self.bits] = np.arange(len(self.bits))
        self.images = np.tile(np.arange(self.size)[:, None], SYMMETRY_COUNT)  # (size, symmetries)
        for plane in inputs.planes:
            input_at = {cell: self._input_of[bit] for bit, cell in plane if cell is not None}
            for cell, number in input_at.items():
                self.images[number] = [input_at[image] for image in game.symmetries[:, cell]]

    def encode(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Inputs (count, size) bool, and each action's kind (count, actions) int64."""
        inputs = np.zeros((len(states), self.size), bool)
        inputs[:, -1] = True
        kinds = np.full((len(states), self.game.action_count), ILLEGAL_KIND)
        kernel.encode[self.game.rules](states, self._input_of, inputs, kinds)
        return inputs, kinds


encoder_for = functools.cache(Encoder)
