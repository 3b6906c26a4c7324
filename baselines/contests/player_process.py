"""One process of an isolated Python player: starting it, its clock, and stopping it."""

import functools
import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from baselines.contests import host
from baselines.contests.output_log import append_output
from baselines.engines.limits import Forfeit, Timeout
from baselines.engines.process import Process, describe_exit, kill_descendants
from uttt_env.agents.base import Reply
from uttt_env.errors import InputError
from uttt_env.games.position_batch import PositionBatch
from uttt_env.kernels.cache import cache_directory

FORKS = sys.platform == "linux"  # Elsewhere, forking a process that has loaded NumPy is unsafe.
TIME_TO_LOAD, _TIME_TO_COMPILE = 60.0, 600.0  # seconds
# The player's own process times its moves. It is stopped from outside only this much later.
_GRACE, _LAST_LOOK = 0.15, 0.05
_ONE_THREAD = ("UTTT_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def _environment() -> dict[str, str]:
    return {
        **dict.fromkeys(_ONE_THREAD, "1"),  # Players that think at the same time get a core each.
        **os.environ,
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONUNBUFFERED": "1",  # Its last words are logged, even if it is killed.
        "UTTT_CACHE_DIR": str(cache_directory().absolute()),
    }


class PlayerProcess:
    """After any `Forfeit` that a method raises, the player is stopped, and must be loaded again.

    hear: is given each message that is about the player, and not about this process
    """

    def __init__(
        self, game: str, memory: int | None, log: Path | None, hear: Callable[[Any], None]
    ) -> None:
        self._game, self._memory, self._log, self._hear = game, memory, log, hear
        self._process: Any = None
        self.last_seen = ""  # where its code was during the latest move, if that was slow
        self.is_loaded = False

    def close(self) -> None:
        process, self._process, self.is_loaded = self._process, None, False
        if process:
            process.close()
            process.flush_log()

    def load(self, recipe: host.Recipe) -> host.Traits:
        if not self._process:
            self._start_host()
        self._process.send(f"\n{host.START}")
        self._receive("started", TIME_TO_LOAD)
        self._process.send(host.encode(recipe))
        traits = host.Traits(*self._receive("loaded", TIME_TO_LOAD))
        self.is_loaded = True
        return traits

    def new_game(self) -> None:
        """Have a player with a memory made afresh."""
        self._process.send(host.encode(host.NEW_GAME))
        self._receive("renewed", TIME_TO_LOAD)

    def _start_host(self) -> None:
        program = f"from baselines.contests.host import main; main({self._game!r}, {FORKS})"
        self._process = process = Process(
            [sys.executable, "-P", "-c", program],
            environment=_environment(),
            log=functools.partial(append_output, self._log) if self._log else None,
            seconds_to_leave=1 if FORKS else 0,
            longest_line=sys.maxsize,
        )
        self._receive("ready", _TIME_TO_COMPILE)
        process.confirm_start()
        if self._memory:
            process.free_memory, process.memory_limit = max(process.resident_sizes()), self._memory

    def replies(self, positions: PositionBatch, seeds: np.ndarray, limit: float) -> Iterator[Reply]:
        """A reply for each position in turn, with `limit` seconds for each."""
        self._process.send(host.encode((positions, seeds, limit)))
        for _ in range(len(positions)):
            reply = Reply(*self._receive("move", limit))
            if reply.seconds > limit:
                late = Timeout(reply.seconds, limit)
                reply = reply._replace(fault=str(late), comment=self.last_seen)
            yield reply

    def _receive(self, wanted: str, limit: float) -> list[Any]:
        """The fields of the next message of this kind. Time spent on compiling does not count."""
        began, self.last_seen = time.monotonic(), ""
        paused, paused_at = 0.0, None  # the seconds of compiling so far, and since when it is now
        try:
            while True:
                allowance = _TIME_TO_COMPILE if paused_at else min(paused, _TIME_TO_COMPILE)
                match message := self._next_message(began + limit + _GRACE + allowance):
                    case [kind, peak, *fields] if kind == wanted:
                        self._process.check_memory([peak])
                        return fields
                    case ["compiling"]:
                        paused_at = time.monotonic()
                    case ["compiled"] if paused_at:
                        paused, paused_at = paused + time.monotonic() - paused_at, None
                    case ["slow", place]:
                        self.last_seen = place or self.last_seen
                    case ["failed", reason]:
                        raise Forfeit(reason)
                    case ["ended", status]:
                        break
                    case _:
                        self._hear(message)
        except Forfeit as fault:
            seconds = time.monotonic() - began - paused
            self._stop()
            raise Timeout(seconds, limit) if isinstance(fault, Timeout) else fault from None
        self.is_loaded = False
        raise Forfeit(f"crashed: {describe_exit(status)}")

    def _next_message(self, deadline: float) -> Any:
        try:
            line = self._process.receive(deadline)
        except Timeout:  # It may be this process that was held up, as by Ctrl-Z.
            line = self._process.receive(time.monotonic() + _LAST_LOOK)
        try:
            return json.loads(line)
        except ValueError:  # It was cut off, or something has printed while Python started.
            return None

    def _stop(self) -> None:
        """End the player. A supervisor stays, ready to start it again."""
        self.is_loaded = False
        if not FORKS or not self._process.is_running():
            return self.close()
        kill_descendants(self._process.pid)
        deadline = time.monotonic() + TIME_TO_LOAD
        try:
            while not self._process.receive(deadline).startswith('["ended"'):
                pass
        except (Forfeit, InputError):
            self.close()
