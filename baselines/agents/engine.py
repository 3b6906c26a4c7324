"""Outside engines: programs that speak a line protocol on their standard streams."""

import collections
import contextlib
import copy
import os
import queue
import shlex
import shutil
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from typing import IO, Any

import numpy as np

from baselines.agents.tree_search import parse_seconds
from uttt_env.agent import NO_ACTION, BatchAgent, Choices, Turns
from uttt_env.errors import InputError
from uttt_env.games.description import Game
from uttt_env.games.position import Position, is_from_start
from uttt_env.threads import raise_if_cancelled

_MAX_LINE = 10_000  # bytes
_MAX_PROCESSES = 64  # for each agent


class Forfeit(Exception):
    """The engine hung, crashed or talked nonsense."""


def _pump(stream: IO[bytes], deliver: Callable[[str | None], object]) -> None:
    with stream:
        while line := stream.readline(_MAX_LINE):
            deliver(line.decode(errors="replace").strip())
    deliver(None)


def _end(child: subprocess.Popen[bytes], pipe: list[IO[bytes]], owner: int) -> None:
    if os.getpid() != owner:  # A forked copy must not end its parent's engine.
        return
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            child.kill()
        else:
            os.killpg(child.pid, signal.SIGKILL)  # Its own group, with whatever it started.
    for end in pipe:
        end.close()
    child.wait()


class Process:
    """A running engine, and the moves of its game that it knows of."""

    def __init__(self, command: list[str]) -> None:
        # We keep the engine's end of its input too, to see afterwards whether it ever read.
        pipe = [open(fd, mode, 0) for fd, mode in zip(os.pipe(), ("rb", "wb"), strict=True)]  # noqa: SIM115
        (self._unread, self._input), self._sent = pipe, 0
        try:
            self._child: Any = subprocess.Popen(
                command,
                stdin=pipe[0],
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            for end in pipe:
                end.close()
            raise InputError(
                f"Cannot start the engine {command[0]!r}: {getattr(error, 'strerror', error)}."
            ) from None
        self.close = weakref.finalize(self, _end, self._child, pipe, os.getpid())
        self.moves: list[int] = []
        self._lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._errors: collections.deque[str | None] = collections.deque(maxlen=4)
        lines = self._lines

        def keep(line: str | None) -> None:
            if line is None or lines.qsize() < 1000:  # An engine that floods must not fill memory.
                lines.put(line)

        streams = ((self._child.stdout, keep), (self._child.stderr, self._errors.append))
        self._pumps = [threading.Thread(target=_pump, args=pair, daemon=True) for pair in streams]
        for pump in self._pumps:
            pump.start()

    def send(self, text: str) -> None:
        self._sent += self._input.write(text.encode() + b"\n")

    def receive(self, deadline: float) -> str:
        """The next line that is not blank, by a `time.monotonic` deadline."""
        while (left := deadline - time.monotonic()) > 0:
            raise_if_cancelled()
            with contextlib.suppress(queue.Empty):
                line = self._lines.get(timeout=min(left, 0.1))
                if line is None:
                    raise self._failure()
                if line:
                    return line
        raise Forfeit("timed out")

    def _failure(self) -> Exception:
        """Why its output has ended. An engine that never read a byte never started."""
        self._input.close()
        try:
            fate = f"exit status {self._child.wait(1)}"
        except subprocess.TimeoutExpired:
            return Forfeit("crashed: it closed its output")
        self._pumps[1].join(0.5)
        fate = ", ".join([fate, *[line[:200] for line in list(self._errors) if line][-1:]])
        if len(self._unread.read(self._sent)) == self._sent:
            return InputError(f"The engine {self._child.args[0]!r} did not start: {fate}.")
        return Forfeit(f"crashed: {fate}")


class EngineAgent(BatchAgent):
    """Keeps a process for each game under way. They end with the games, or with this agent."""

    _one_game_at_a_time = True

    def __init__(self, protocol: str, command: str, timeout: float | str, spec: str) -> None:
        try:
            self._command = shlex.split(command, posix=sys.platform != "win32")
        except ValueError as error:
            raise InputError(f"Cannot read the command: {error}.") from None
        if not self._command:
            raise InputError(f"It needs a command, as in {protocol}:PROGRAM.")
        self._timeout, self._spec = parse_seconds("timeout", timeout), spec
        self._idle: list[Process] = []

    def __str__(self) -> str:
        return self._spec

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_idle": []}

    def _check_game(self, game: Game) -> None:
        if not shutil.which(self._command[0]):
            raise InputError(f"Cannot start the engine {self._command[0]!r}: no such program.")

    def _seconds_per_move(self) -> float:
        return 0.01

    @contextlib.contextmanager
    def _seated(self) -> Iterator["EngineAgent"]:
        seated = copy.copy(self)
        try:
            yield seated
        finally:
            seated._release()

    def _release(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _start(self) -> Process:
        """A process that is ready for a new game. One that cannot get so far is an InputError."""
        raise NotImplementedError

    def _ask(self, process: Process, position: Position) -> int:
        """Bring a process up to date from `process.moves`, and return its move."""
        raise NotImplementedError

    def _choose(self, turns: Turns) -> Choices:
        actions, faults = np.full(len(turns), NO_ACTION, np.int64), {}
        for row in range(len(turns)):
            position = turns.position(row)
            if not is_from_start(position):
                raise InputError(f"{self} needs a game's moves from the start, not only a board.")
            try:
                actions[row] = self._move(position)
            except Forfeit as fault:
                faults[row] = str(fault)
        return Choices(actions, faults)

    def _move(self, position: Position) -> int:
        moves = position.moves
        known = [p for p in self._idle if p.moves == moves[:-1]]
        process = known[0] if known else self._start()
        if known:
            self._idle.remove(process)
        try:
            action = self._ask(process, position)
        except BaseException:
            process.close()
            raise
        process.moves = [*moves, action]
        self._idle.append(process)
        if len(self._idle) > _MAX_PROCESSES:
            self._idle.pop(0).close()
        return action
