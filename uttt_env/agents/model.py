"""A user's model behind one call, and the layouts in which it may take observations."""

import contextlib
import math
import zlib
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

LAYOUTS = "channels_last", "channels_first", "flat", "flat_channels_first"
CHANNELS_LAST, CHANNELS_FIRST, FLAT, FLAT_CHANNELS_FIRST = LAYOUTS
# A model that flattens its input accepts both of such a pair, but was trained on one.
OTHER_ORDER = {CHANNELS_LAST: CHANNELS_FIRST, FLAT: FLAT_CHANNELS_FIRST}
OTHER_ORDER |= {second: first for first, second in OTHER_ORDER.items()}
Policy = Callable[[np.ndarray, np.ndarray], Any]


def is_channels_first(layout: str) -> bool:
    return layout in (CHANNELS_FIRST, FLAT_CHANNELS_FIRST)


def in_layout(observations: Any, layout: str) -> Any:
    """Channels-last observations in a layout. They may be an array or a tensor."""
    if is_channels_first(layout):
        observations = observations.swapaxes(1, 3).swapaxes(2, 3)
    if layout in (FLAT, FLAT_CHANNELS_FIRST):
        return observations.reshape(len(observations), math.prod(observations.shape[1:]))
    return observations


def in_other_order(observations: np.ndarray, layout: str) -> np.ndarray:
    """Observations that, in this layout and once flattened, are as in its `OTHER_ORDER`. So a
    model is tried in that order without being given a shape that it does not expect."""
    if is_channels_first(layout):
        planes = observations.reshape(in_layout(observations, CHANNELS_FIRST).shape)
        return np.ascontiguousarray(planes.transpose(0, 2, 3, 1))
    return in_layout(observations, CHANNELS_FIRST).reshape(observations.shape)


class Model:
    """It only calls the user's code. `reader.Reader` makes sense of what that returns."""

    kind: str  # the name of its spec, if it is a library's
    label: str  # its file, class or function, for names and messages
    layouts: tuple[str, ...] = LAYOUTS  # to try in this order, if none is stated
    contract: Any = None  # a trainer's tested `Contract`, if this is a copy of its network

    def __call__(self, observations: np.ndarray, masks: np.ndarray, layout: str) -> Any:
        """Its outputs for int8 observations, which come channels last, and bool masks."""
        raise NotImplementedError

    def fingerprint(self) -> str:
        raise NotImplementedError

    def beyond_fingerprint(self) -> list[object]:
        """Any data that decides its answers, and that its fingerprint leaves out."""
        return []

    def declared_options(self) -> dict[str, Any]:
        """The `ModelOptions` that its library or its file settles."""
        return {}

    def fixed_batch_size(self) -> int | None:
        """The number of rows that every call must have, if it was compiled for one."""
        return None

    def is_on_gpu(self) -> bool:
        return False

    def in_use(self) -> contextlib.AbstractContextManager[None]:
        """A context for many calls, which may spare each some work."""
        return contextlib.nullcontext()

    def weights_version(self) -> Hashable:
        """Something cheap that changes when it is trained, as far as that can be seen."""
        return None

    def input_types(self) -> Hashable:
        """Models for which this is equal, and not None, have `TorchModel.score_together`."""
        return None


class FunctionModel(Model):
    layouts = (CHANNELS_LAST,)

    def __init__(self, function: Policy) -> None:
        self.function = function
        self.label = getattr(function, "__name__", type(function).__name__)

    def __call__(self, observations: np.ndarray, masks: np.ndarray, layout: str) -> Any:
        if layout != CHANNELS_LAST:
            observations = np.ascontiguousarray(in_layout(observations, layout))
        return self.function(observations, masks)

    def fingerprint(self) -> str:
        """A plain function's own code. What it calls or reads shows only in its moves."""
        code = getattr(self.function, "__code__", None)
        if code is None:
            return ""
        constants = [each for each in code.co_consts if isinstance(each, int | float)]
        return f"{zlib.crc32(repr((code.co_code, code.co_names, constants)).encode()):08x}"
