"""A user's model behind one call, and the layouts in which it may take observations."""

import contextlib
import math
import zlib
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

CHANNELS_LAST, CHANNELS_FIRST, FLAT = LAYOUTS = "channels_last", "channels_first", "flat"
Policy = Callable[[np.ndarray, np.ndarray], Any]


def in_layout(observations: np.ndarray, layout: str) -> np.ndarray:
    """A view of channels-last observations."""
    if layout == FLAT:
        return observations.reshape(len(observations), math.prod(observations.shape[1:]))
    return observations.transpose(0, 3, 1, 2) if layout == CHANNELS_FIRST else observations


class Model:
    """It only calls the user's code. `contract.Reader` makes sense of what that returns."""

    label: str  # its file, class or function, for names and messages
    layouts: tuple[str, ...] = (CHANNELS_LAST,)  # to try in this order, if none is stated
    scores: str | None = None  # "logits" or "probabilities", if its library settles that

    def __call__(self, observations: np.ndarray, masks: np.ndarray, layout: str) -> Any:
        """Its outputs for int8 observations, which come channels last, and bool masks."""
        raise NotImplementedError

    def fingerprint(self) -> str:
        raise NotImplementedError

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
        """Models for which this is equal, and not None, can use `score_together`."""
        return None

    def score_together(
        self,
        models: list[Any],
        sizes: list[int],
        inputs: tuple[np.ndarray, np.ndarray, str],
        run: Callable[[int, Callable[..., Any], Any], Any],
    ) -> np.ndarray:
        """The scores of each model for its own `sizes` rows of the `inputs`, joined.

        `run(number, function, arguments)` makes one model's call, and gives its scores.
        """
        raise NotImplementedError


class FunctionModel(Model):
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
