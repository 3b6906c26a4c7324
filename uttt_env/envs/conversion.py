"""Lets Gymnasium's array wrappers, such as `NumpyToTorch`, carry what is not an array of numbers.

Left alone, they garble the text of `info["outcome"]`, and fail on arrays of objects
(`infos["outcome"]`, `infos["final_obs"]`) and on a position in `reset`'s options.
"""

from typing import Any

import numpy as np
from gymnasium.error import DependencyNotInstalled

from uttt_env.games.position import Position


def register_conversions() -> None:
    """Extend the wrappers' single-dispatch function. What it converted before is unchanged."""
    try:
        from gymnasium.wrappers.array_conversion import array_conversion
    except (ImportError, DependencyNotInstalled):  # Then nobody can use those wrappers.
        return
    convert_numbers = array_conversion.dispatch(np.ndarray)

    def convert_array(array: np.ndarray, xp: Any, device: Any = None) -> Any:
        if array.dtype != object:
            return convert_numbers(array, xp, device)
        converted = np.empty_like(array)
        for place, entry in np.ndenumerate(array):
            converted[place] = array_conversion(entry, xp, device)
        return converted

    def keep(value: Any, xp: Any, device: Any = None) -> Any:
        return value

    array_conversion.register(np.ndarray, convert_array)
    array_conversion.register(str, keep)
    array_conversion.register(Position, keep)
