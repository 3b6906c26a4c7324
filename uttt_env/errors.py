"""The errors that bad input raises, and the checks that raise them."""

import difflib
import importlib
import numbers
import re
from collections.abc import Iterable
from types import ModuleType
from typing import Any


class InputError(ValueError):
    """An argument, option or file that cannot be used. The message says why."""


class NotationError(InputError):
    """Text that is not a move or a board, or a board that no game can reach."""


class IllegalMoveError(InputError):
    """A well-formed move that the position does not allow."""


class IllegalMoveWarning(UserWarning):
    """A player lost a game by forfeit."""


class MissingExtraError(ImportError):
    """An optional dependency is not installed. The message says what to install."""


def shown(value: object, limit: int = 60) -> str:
    """A value for a one-line message."""
    text = " ".join(repr(value).split("\n"))
    return text if len(text) <= limit else text[: limit - 3] + "..."


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among the known ones, with the nearest as a suggestion."""
    names = sorted(known)
    nearest = difflib.get_close_matches(str(name)[:100].lower(), names, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {shown(name)}.{hint} Known: {', '.join(names) or 'none'}.")


def check_choice(kind: str, name: Any, known: Iterable[str]) -> str:
    if not isinstance(name, str) or name not in known:
        raise unknown(kind, name, known)
    return name


def check_integer(name: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise InputError(f"{name} must be a whole number, not {shown(value)}.")
    if not low <= int(value) <= high:
        raise InputError(f"{name} must be from {low:,} to {high:,}, not {shown(int(value))}.")
    return int(value)


def check_number(name: str, value: Any, low: float, high: float) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or value != value:
        raise InputError(f"{name} must be a number, not {shown(value)}.")
    if value < low or not value <= high:
        raise InputError(f"{name} must be from {low:g} to {high:g}, not {shown(value)}.")
    return float(value)


def check_seconds(name: str, duration: float | str) -> float:
    """Seconds from a number, or from text such as `100ms` or `2s`."""
    if isinstance(duration, str):
        match = re.fullmatch(r"(-?(?:\d+\.?\d*|\.\d+))\s*(ms|s|m)", duration.strip().lower())
        if not match:
            raise InputError(
                f"{name} must be a duration such as 100ms or 2s, not {shown(duration)}."
            )
        duration = float(match[1]) * {"ms": 1e-3, "s": 1.0, "m": 60.0}[match[2]]
    return check_number(f"{name}, in seconds,", duration, 1e-4, 3600)


def check_flag(name: str, value: Any) -> bool:
    if value not in (True, False):
        raise InputError(f"{name} must be True or False, not {shown(value)}.")
    return bool(value)


def check_seed(seed: Any) -> int:
    return check_integer("seed", seed, 0, 2**64 - 1)


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs {error.name}, from the '{extra}' extra of uttt-env: "
            f'run pip install ".[{extra}]" in your clone.'
        ) from None
