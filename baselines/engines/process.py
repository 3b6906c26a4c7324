"""A program that speaks a line protocol on its standard streams, with its deadline and memory."""

import contextlib
import io
import math
import os
import queue
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable, Mapping
from typing import IO, Any

import psutil

from baselines.engines.limits import Forfeit, Timeout
from uttt_env.errors import InputError
from uttt_env.render.plain_text import printable
from uttt_env.threads import raise_if_cancelled

_MAX_LINE = 10_000  # bytes
_MAX_WAITING_LINES = 1000  # With so many unread, the program has to wait.
_POLL_SECONDS = 0.05  # between looks at its memory, and at Ctrl-C


def _pump(target: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=arguments, daemon=True)
    thread.start()
    return thread


def _pump_lines(
    stream: IO[bytes], longest: int, lines: queue.SimpleQueue[str | None], ended: threading.Event
) -> None:
    with stream:
        while line := stream.readline(longest):
            while lines.qsize() >= _MAX_WAITING_LINES:
                if ended.wait(0.001):
                    return
            lines.put(line.decode(errors="replace").strip())
            while line and not line.endswith(b"\n"):
                line = stream.readline(longest)
    lines.put(None)


def _pump_errors(
    stream: io.BufferedReader, tail: bytearray, log: Callable[[bytes], None] | None
) -> None:
    with stream:
        while chunk := stream.read1(2**16):
            tail[:] = (tail + chunk)[-_MAX_LINE:]
            if log:
                log(chunk)


def _descendants(pid: int) -> list[psutil.Process]:
    try:
        return psutil.Process(pid).children(recursive=True)
    except psutil.Error:
        return []


def kill_descendants(pid: int) -> None:
    for process in _descendants(pid):
        with contextlib.suppress(psutil.Error):
            process.kill()


def describe_exit(status: int) -> str:
    """Python gives death by a signal as a negative status."""
    if status < 0:
        return f"killed by signal {-status} ({signal.strsignal(-status)})"
    return f"exit status {status}"


def _end(
    child: subprocess.Popen[bytes],
    pipe: list[IO[bytes]],
    ended: threading.Event,
    owner: int,
    seconds_to_leave: float,
) -> None:
    if os.getpid() != owner:  # A forked copy must not end its parent's engine.
        return
    ended.set()
    try:
        if seconds_to_leave:
            pipe[1].close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(seconds_to_leave)
    finally:
        if child.returncode is None:
            kill_descendants(child.pid)
        with contextlib.suppress(OSError):
            if sys.platform == "win32":
                child.kill()
            else:
                os.killpg(child.pid, signal.SIGKILL)  # Its own group, with whatever it started.
        for end in pipe:
            end.close()
        child.wait()


class Process:
    """A running program. `close` ends it with all that it started, as does losing this object.

    log: is given all that it writes to standard error
    seconds_to_leave: how long it has to end by itself, once `close` has closed its input
    longest_line: in bytes; the rest of a longer one is dropped
    """

    memory_limit: int | None = None  # in bytes, for it and all that it starts
    free_memory = 0  # bytes of each of those processes that do not count

    def __init__(
        self,
        command: list[str],
        cwd: str | None = None,
        environment: Mapping[str, str] | None = None,
        log: Callable[[bytes], None] | None = None,
        seconds_to_leave: float = 0,
        longest_line: int = _MAX_LINE,
    ) -> None:
        # We keep the program's end of its input too, to see afterwards whether it ever read.
        pipe = [open(fd, mode, 0) for fd, mode in zip(os.pipe(), ("rb", "wb"), strict=True)]  # noqa: SIM115
        (self._unread, self._input), self._sent = pipe, 0
        try:
            self._child: Any = subprocess.Popen(
                command,
                stdin=pipe[0],
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=cwd,
                env=environment,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            for end in pipe:
                end.close()
            raise InputError(
                f"Cannot start the engine {command[0]!r}: {getattr(error, 'strerror', error)}."
            ) from None
        ended = threading.Event()
        self.close = weakref.finalize(
            self, _end, self._child, pipe, ended, os.getpid(), seconds_to_leave
        )
        self.pid: int = self._child.pid
        self._lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._errors, self._last_line = bytearray(), ""
        self._error_pump = _pump(_pump_errors, self._child.stderr, self._errors, log)
        _pump(_pump_lines, self._child.stdout, longest_line, self._lines, ended)

    def is_running(self) -> bool:
        return self._child.poll() is None

    def confirm_start(self) -> None:
        """It has answered, so whatever goes wrong from now on is a forfeit."""
        self._unread.close()

    def send(self, text: str) -> None:
        data = memoryview(text.encode() + b"\n")
        self._sent += len(data)
        with contextlib.suppress(OSError):  # If it has ended, `receive` says why.
            while data:
                data = data[self._input.write(data) :]

    def receive(self, deadline: float) -> str:
        """The next line that is not blank, by a `time.monotonic` deadline."""
        next_look = time.monotonic() + _POLL_SECONDS
        while (left := deadline - time.monotonic()) > 0:
            raise_if_cancelled()
            if self.memory_limit and (now := time.monotonic()) > next_look:
                self.check_memory(self.resident_sizes())
                # A look takes longer the more processes the machine has. It must not hog a core.
                next_look = now + max(_POLL_SECONDS, min(0.5, 20 * (time.monotonic() - now)))
            try:
                line = self._lines.get(timeout=min(left, _POLL_SECONDS))
            except queue.Empty:
                continue
            if line is None:
                raise self._failure()
            if line:
                self._last_line = line
                return line
        raise Timeout

    def resident_sizes(self, with_descendants: bool = True) -> list[int]:
        """The bytes in memory of the program, and of each process that it has started."""
        sizes, others = [], _descendants(self.pid) if with_descendants else []
        for pid in [self.pid, *(process.pid for process in others)]:
            with contextlib.suppress(psutil.Error):
                sizes.append(psutil.Process(pid).memory_info().rss)
        return sizes

    def check_memory(self, sizes: list[int]) -> None:
        """Raise Forfeit if processes of these sizes exceed the limit."""
        used = sum(max(0, size - self.free_memory) for size in sizes)
        if self.memory_limit and used > self.memory_limit:
            size, limit = math.ceil(used / 2**20), self.memory_limit // 2**20
            raise Forfeit(f"used too much memory: {size:,} MB (the limit is {limit:,} MB)")

    def flush_log(self) -> None:
        """After its end, wait until its last words have been read."""
        self._error_pump.join(0.5)

    def _failure(self) -> Exception:
        """Why its output has ended. A program that never read a byte never started."""
        self._input.close()
        try:
            fate = describe_exit(self._child.wait(1))
        except subprocess.TimeoutExpired:
            return Forfeit("crashed: it closed its output")
        self.flush_log()
        complaint = self._errors.decode(errors="replace").strip().rpartition("\n")[2]
        has_read = self._unread.closed or len(self._unread.read(self._sent)) < self._sent
        if last_words := complaint or ("" if has_read else self._last_line):
            fate += f", {printable(last_words[:200])}"
        if has_read:
            return Forfeit(f"crashed: {fate}")
        return InputError(f"The engine {self._child.args[0]!r} did not start: {fate}.")
