"""One process of an isolated Python player: starting it, its clock, and stopping it."""

import functools
import json
import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from baselines.contests import host
from baselines.contests.output_log import append_output
from baselines.engines.limits import Forfeit, Timeout
from baselines.engines.process import Process, describe_exit, kill_descendants
from uttt_env.errors import InputError
from uttt_env.games.position_batch import PositionBatch
from uttt_env.kernels.cache import cache_directory

FORKS = sys.platform == "linux"  # Elsewhere, forking a process that has loaded NumPy is unsafe.
TIME_TO_LOAD, _TIME_TO_COMPILE = 60.0, 600.0  # seconds
# The player's own process times its moves. It is stopped from outside only this much later.
_GRACE, _LAST_LOOK = 0.15, 0.05
_ONE_THREAD = ("UTTT_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


class Traits(NamedTuple):
    """What a player says of itself, once it has been loaded."""

    name: str
    fingerprint: str
    repeatable: bool
    needs_empty_board: bool
    threads: int
    contents: list[Any]  # the fields of its `Contents`


class Answer(NamedTuple):
    action: int
    fault: str  # why it forfeits, if it does
    seconds: float
    memory: str = ""  # where it has been seen to keep something between moves
    comment: str = ""  # what it said; or where its code was, if it failed or ran out of time
    retries: int = 0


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
    """After any `Forfeit` that a method raises, the player is stopped, and must be loaded again."""

    def __init__(
        self,
        game: str,
        memory: int | None,
        log: Path | None,
        warn: Callable[[str], None],
        opened: dict[str, bool],
    ) -> None:
        self._opened = opened  # gets each file that the player opens, and whether it writes it
        self._game, self._memory, self._log, self._warn = game, memory, log, warn
        self._process: Any = None
        self._last_seen = ""  # where its code was during a slow move
        self.is_loaded = self._is_running = False

    def close(self) -> None:
        self.is_loaded = self._is_running = False
        if process := self._process:
            self._process = None
            process.close()
            process.flush_log()

    def load(self, recipe: host.Recipe) -> Traits:
        try:
            if not self._process:
                self._start_host()
            self._process.send(f"\n{host.START}")
            self._is_running = True
            self._receive("started", TIME_TO_LOAD)
            self._process.send(host.encode(recipe))
            peak, *traits = self._receive("loaded", TIME_TO_LOAD)
            self._process.check_memory([peak])
        except Forfeit:
            self._stop()
            raise
        self.is_loaded = True
        return Traits(*traits)

    def new_game(self) -> None:
        """Have a player with a memory made afresh."""
        try:
            self._process.send(host.encode(host.NEW_GAME))
            self._receive("renewed", TIME_TO_LOAD)
        except Forfeit:
            self._stop()
            raise

    def _start_host(self) -> None:
        program = f"from baselines.contests.host import main; main({self._game!r}, {FORKS})"
        self._process = process = Process(
            [sys.executable, "-P", "-c", program],
            environment=_environment(),
            log=functools.partial(append_output, self._log) if self._log else None,
            seconds_to_leave=1 if FORKS else 0,
        )
        self._receive("ready", _TIME_TO_COMPILE)
        process.confirm_start()
        if self._memory:
            process.free_memory, process.memory_limit = max(process.resident_sizes()), self._memory

    def answers(
        self, positions: PositionBatch, seeds: np.ndarray, limit: float
    ) -> Iterator[Answer]:
        """An answer for each position in turn, with `limit` seconds for each."""
        self._process.send(host.encode((positions, seeds, limit)))
        try:
            for _ in range(len(positions)):
                peak, *fields = self._receive("move", limit)
                self._process.check_memory([peak])
                answer = Answer(*fields)
                if answer.seconds > limit:
                    fault = str(Timeout(answer.seconds, limit))
                    answer = answer._replace(fault=fault, comment=self._last_seen)
                yield answer
        except Forfeit:
            self._stop()
            raise

    def _receive(self, wanted: str, limit: float) -> list[Any]:
        """The fields of the next message of this kind. Time spent on compiling does not count."""
        began, self._last_seen = time.monotonic(), ""
        paused, paused_at = 0.0, math.nan  # NaN while it is not compiling
        parts: list[str] = []  # of a long message
        while True:
            allowance = min(paused, _TIME_TO_COMPILE) if math.isnan(paused_at) else _TIME_TO_COMPILE
            try:
                line = self._next_line(began + limit + _GRACE + allowance)
            except Timeout:
                timeout = Timeout(time.monotonic() - began - paused, limit)
                timeout.traceback = self._last_seen
                raise timeout from None
            if not line.startswith('["'):  # Something has printed while Python started.
                continue
            kind, *fields = json.loads(line)
            if kind == "part":
                parts.append(fields[0])
            elif kind == "last part":
                kind, *fields = json.loads("".join([*parts, fields[0]]))
                parts = []
            if kind == wanted:
                return fields
            if kind == "compiling":
                paused_at = time.monotonic()
            elif kind == "compiled" and not math.isnan(paused_at):
                paused_at, paused = math.nan, paused + time.monotonic() - paused_at
            elif kind == "slow":
                self._last_seen = fields[0] or self._last_seen
            elif kind == "warning":
                self._warn(fields[0])
            elif kind == "opened":
                self._opened[fields[0]] = fields[1] or self._opened.get(fields[0], False)
            elif kind == "failed":
                raise Forfeit(fields[0])
            elif kind == "ended":
                self._is_running = False
                raise Forfeit(f"crashed: {describe_exit(fields[0])}")

    def _next_line(self, deadline: float) -> str:
        try:
            return self._process.receive(deadline)
        except Timeout:  # It may be this process that was held up, as by Ctrl-Z.
            return self._process.receive(time.monotonic() + _LAST_LOOK)

    def _stop(self) -> None:
        """End the player. A supervisor stays, ready to start it again."""
        self.is_loaded = False
        if not FORKS or not self._process or not self._process.is_running():
            return self.close()
        if self._is_running:
            kill_descendants(self._process.pid)
            deadline = time.monotonic() + TIME_TO_LOAD
            try:
                while not self._process.receive(deadline).startswith('["ended"'):
                    pass
            except (Forfeit, InputError):
                self.close()
