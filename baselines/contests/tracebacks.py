"""Where an isolated player's own code was when it failed, or when its time ran out."""

import contextlib
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from baselines.storage.log import without_folders
from uttt_env.agents.users_code import OUR_PACKAGES

_LONGEST = 4000  # characters
_POLL_SECONDS = 0.03
# Where the code lies that is not the player's: ours, and Python's own.
_LIBRARIES = (
    *(str(Path(__file__).parents[2] / name) + os.sep for name in OUR_PACKAGES),
    os.path.dirname(os.__file__),
    "<frozen",
)


def own_frames(frames: Iterable[traceback.FrameSummary]) -> list[traceback.FrameSummary]:
    return [
        frame
        for frame in frames
        if not frame.filename.startswith(_LIBRARIES)
        and "site-packages" not in frame.filename
        and (frame.filename, frame.name) != ("<string>", "<module>")  # It starts the process.
    ]


def written(heading: str, frames: Iterable[traceback.FrameSummary], ending: str = "") -> str:
    """The player's own frames, as Python prints them. Of a long text, the end is kept."""
    if not (own := own_frames(frames)):
        return ""
    text = without_folders("".join(traceback.format_list(own))[-_LONGEST:]) + ending
    return f"{heading} (most recent call last):\n{text}".rstrip()


class Watchdog:
    """Says where a slow move is, since a player that is killed can no longer tell.

    It looks after half the limit, in case the machine is busy, and again when the time is up.
    """

    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell, self._lock = tell, threading.Lock()
        self._mover, self._times = threading.get_ident(), list[float]()
        threading.Thread(target=self._watch, name="uttt-watchdog", daemon=True).start()

    @contextlib.contextmanager
    def move(self, limit: float) -> Iterator[None]:
        now = time.monotonic()
        self._times = [now + limit / 2, now + limit]
        try:
            yield
        finally:
            with self._lock:  # So nothing is told of a move once it has been answered.
                self._times = []

    def _watch(self) -> None:
        while True:
            time.sleep(_POLL_SECONDS)
            with self._lock:
                if self._times and time.monotonic() > self._times[0]:
                    del self._times[0]
                    frames = traceback.extract_stack(sys._current_frames()[self._mover])
                    self._tell(written("Where its code was", frames))
