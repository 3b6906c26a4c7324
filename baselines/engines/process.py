"""Outside engines: programs that speak a line protocol on their standard streams."""

import collections
import contextlib
import os
import queue
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable
from typing import IO, Any

from uttt_env.errors import InputError
from uttt_env.render.plain_text import printable
from uttt_env.threads import raise_if_cancelled

_MAX_LINE = 10_000  # bytes; the rest of a longer line is dropped
_MAX_WAITING_LINES = 1000  # With so many unread, the engine has to wait.


class Forfeit(Exception):
    """The engine hung, crashed or talked nonsense."""


def _pump(stream: IO[bytes], deliver: Callable[[str | None], object]) -> None:
    with stream:
        while line := stream.readline(_MAX_LINE):
            deliver(line.decode(errors="replace").strip())
            while line and not line.endswith(b"\n"):
                line = stream.readline(_MAX_LINE)
    deliver(None)


def _end(
    child: subprocess.Popen[bytes], pipe: list[IO[bytes]], ended: threading.Event, owner: int
) -> None:
    if os.getpid() != owner:  # A forked copy must not end its parent's engine.
        return
    ended.set()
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
        ended = threading.Event()
        self.close = weakref.finalize(self, _end, self._child, pipe, ended, os.getpid())
        self.moves: list[int] = []
        self._lines: queue.Queue[str | None] = queue.Queue(_MAX_WAITING_LINES)
        self._errors: collections.deque[str | None] = collections.deque(maxlen=4)
        lines = self._lines

        def keep(line: str | None) -> None:
            while not ended.is_set():
                with contextlib.suppress(queue.Full):
                    return lines.put(line, timeout=0.1)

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
        fate = ", ".join(
            [fate, *[printable(line[:200]) for line in list(self._errors) if line][-1:]]
        )
        if len(self._unread.read(self._sent)) == self._sent:
            return InputError(f"The engine {self._child.args[0]!r} did not start: {fate}.")
        return Forfeit(f"crashed: {fate}")
