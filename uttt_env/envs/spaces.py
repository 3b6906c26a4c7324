"""The spaces, and the forms of observation that training libraries ask for."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from uttt_env.games.description import Game

_INT8 = np.dtype(np.int8)


class Actions(spaces.Discrete):
    """`Discrete` with a quick masked `sample`, which otherwise costs more than a whole step.

    It draws the same actions for the same seed.
    """

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        if (
            type(mask) is np.ndarray
            and mask.dtype is _INT8
            and mask.ndim == 1
            and probability is None
        ):
            flags = mask.tobytes()
            allowed = flags.count(1)
            if allowed and len(flags) == self.n == allowed + flags.count(0):
                return mask.nonzero()[0][self.np_random.integers(allowed)]
        return super().sample(mask, probability)


def binary_box(shape: tuple[int, ...], dtype: Any = np.int8) -> spaces.Box:
    return spaces.Box(0, 1, shape, dtype)


class ObservationFormat(NamedTuple):
    keys: tuple[str, str] | None  # for the planes and the mask; None for the planes alone
    planes_type: Any = np.int8
    mask_type: Any = np.int8
    flat: bool = False
    channels_first: bool = False

    def space(self, game: Game) -> spaces.Space[Any]:
        shape: tuple[int, ...]
        shape = (int(np.prod(game.observation_shape)),) if self.flat else game.observation_shape
        if self.channels_first:
            shape = (shape[-1], *shape[:-1])
        planes = binary_box(shape, self.planes_type)
        if self.keys is None:
            return planes
        mask = binary_box((game.action_count,), self.mask_type)
        return spaces.Dict(list(zip(self.keys, (planes, mask), strict=True)))

    def pack(self, planes: np.ndarray, masks: np.ndarray) -> Any:
        """One observation, or a batch. It does not share memory with `masks`."""
        if self.channels_first:
            return np.moveaxis(planes, -1, -3).astype(self.planes_type, order="C")
        if self.keys is None:
            return planes
        planes = planes.reshape(*masks.shape[:-1], -1) if self.flat else planes
        return {
            self.keys[0]: planes.astype(self.planes_type, copy=False),
            self.keys[1]: masks.astype(self.mask_type),
        }


FORMATS = {
    "box": ObservationFormat(None),
    "channels_first": ObservationFormat(None, np.float32, channels_first=True),
    "dict": ObservationFormat(("observation", "action_mask")),
    "torchrl": ObservationFormat(("observation", "action_mask"), np.float32, bool),
    "tianshou": ObservationFormat(("obs", "mask"), mask_type=bool),
    "rllib": ObservationFormat(("observations", "action_mask"), np.float32, np.float32, flat=True),
}
