"""A contest's limits on time and memory, and the time that is not charged to a player."""

import contextlib
import re
import threading
import time
from collections.abc import Iterator
from typing import NamedTuple, Self

from uttt_env.errors import InputError, check_seconds, shown

_UNITS = {"k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}
_LEAST_MEMORY, _MOST_MEMORY = 2**24, 2**44


class Limits(NamedTuple):
    move_time: float | None = None  # seconds
    memory: int | None = None  # bytes

    @classmethod
    def read(cls, move_time: float | str | None, memory: int | str | None) -> Self:
        return cls(
            None if move_time is None else check_seconds("move_time", move_time),
            None if memory is None else _check_memory(memory),
        )

    def settings(self) -> dict[str, object]:
        """The limits that are set, as a log states them."""
        return {name: value for name, value in self._asdict().items() if value is not None}


def _check_memory(memory: object) -> int:
    size = memory
    if isinstance(memory, str):
        parts = re.fullmatch(r"(\d+\.?\d*|\.\d+)\s*([kmgt])(?:i?b)?", memory.strip().lower())
        size = float(parts[1]) * _UNITS[parts[2]] if parts else None
    if not isinstance(size, int | float) or not _LEAST_MEMORY <= size <= _MOST_MEMORY:
        raise InputError(
            f"memory must be a size from 16MB to 16TB, such as 500MB or 2GB, not {shown(memory)}."
        )
    return int(size)


class Forfeit(Exception):
    """A player's process hung, crashed or talked nonsense. The message is the record's reason."""

    seconds = 0.0  # how long it is known to have thought


class Timeout(Forfeit):
    def __init__(self, seconds: float = 0.0, limit: float | None = None) -> None:
        taken = f" after {seconds:.3f} s (the limit is {limit:g} s)" if limit else ""
        super().__init__(f"timed out{taken}")
        self.seconds = seconds


def may_be_chance(reason: str) -> bool:
    """Whether a forfeit may be the machine's doing, so that the same move could succeed again."""
    return reason.startswith(("timed out", "used too much memory", "crashed", "could not restart"))


class _Uncharged(threading.local):
    seconds = 0.0


_uncharged = _Uncharged()


def seconds_off_the_clock() -> float:
    """This thread's total so far, to leave out of a player's thinking time."""
    return _uncharged.seconds


@contextlib.contextmanager
def off_the_clock() -> Iterator[None]:
    began = time.perf_counter()
    try:
        yield
    finally:
        _uncharged.seconds += time.perf_counter() - began
