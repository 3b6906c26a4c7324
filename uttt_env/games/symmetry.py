"""The 8 symmetries of the square, applied to actions and arrays.

Symmetry k mirrors left and right if k >= 4, then makes k % 4 quarter turns anticlockwise.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from uttt_env.errors import InputError, check_integer
from uttt_env.games.description import SYMMETRY_COUNT, find_game


def check_symmetry(symmetry: int) -> int:
    return check_integer("symmetry", symmetry, 0, SYMMETRY_COUNT - 1)


class Symmetry:
    """One of the board's 8 rotations and reflections, as for data augmentation.

    Number k mirrors left and right if k >= 4, then makes k % 4 quarter turns anticlockwise.
    `Position.transformed(k)` is the same for positions.
    """

    def __init__(self, game: str, number: int) -> None:
        self._game = find_game(game)
        self.number = check_symmetry(number)

    def __repr__(self) -> str:
        return f"Symmetry({self._game.name!r}, {self.number})"

    def inverse(self) -> "Symmetry":
        """The symmetry that undoes this one."""
        return Symmetry(self._game.name, self.number if self.number >= 4 else -self.number % 4)

    def action(self, actions: ArrayLike) -> Any:
        """Transform an action, or an array of them. A pass is unchanged."""
        array, count = np.asarray(actions), self._game.action_count
        if array.dtype.kind not in "iu" or ((array < 0) | (array >= count)).any():
            raise InputError(f"Actions must be whole numbers from 0 to {count - 1}.")
        images = self._game.symmetries[self.number][array]
        return images if array.ndim else int(images)

    def policy(self, values: ArrayLike) -> np.ndarray:
        """Transform masks, probabilities or any array whose last axis is the actions."""
        array = _with_tail(values, (self._game.action_count,))
        return array.take(self._game.inverse_symmetries[self.number], axis=-1)

    def observation(self, observations: ArrayLike) -> np.ndarray:
        """Transform an observation, or a batch of them, channels last or channels first."""
        side, _, planes = channels_last = self._game.observation_shape
        array = _with_tail(observations, channels_last, (planes, side, side))
        rows, columns = (-3, -2) if array.shape[-3:] == channels_last else (-2, -1)
        mirrored = np.flip(array, columns) if self.number >= 4 else array
        return np.rot90(mirrored, self.number, axes=(rows, columns)).copy()


def _with_tail(values: ArrayLike, *tails: tuple[int, ...]) -> np.ndarray:
    array = np.asarray(values)
    if not any(array.shape[-len(tail) :] == tail for tail in tails):
        wanted = " or ".join(map(str, tails))
        raise InputError(f"Expected an array whose shape ends in {wanted}, not {array.shape}.")
    return array
