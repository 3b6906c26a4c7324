"""The one way that work runs on threads, made so that Ctrl-C still stops it.

Signals do not reach compiled code. So long work runs on worker threads and polls a one-byte `stop`
array, while the thread that asked for it waits where it can be interrupted. Workers live for one
call, which keeps forking safe.
"""

import contextlib
import itertools
import os
import queue
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from uttt_env.errors import InputError, check_integer, shown

Job = TypeVar("Job")
Result = TypeVar("Result")
Mailbox = queue.SimpleQueue[Callable[[], None]]
MAX_WORKERS = 10_000
_WORTH_SHARING = 0.002  # seconds of work
_WORTH_INTERRUPTING = 0.1
_NEVER = np.zeros(1, np.uint8)


class Cancelled(BaseException):
    """Unwinds a worker whose work is no longer wanted."""


class _Assignment(NamedTuple):
    """What a worker knows while it runs a job."""

    stop: np.ndarray  # (1,) uint8, which is set when the job should end
    mailbox: Mailbox | None  # for calls that the main thread must make; None to make them itself
    threads: Callable[[], int] | None  # how many it may share its work among just now; else one


def core_count() -> int:
    """The number of cores that this process may use. UTTT_THREADS can lower it."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limit = os.environ.get("UTTT_THREADS") or str(MAX_WORKERS)
    if not limit.isdecimal() or int(limit) < 1:
        raise InputError(f"UTTT_THREADS must be a whole number above 0, not {limit!r}.")
    return min(cores or 1, int(limit))


_NOT_A_WORKER = _Assignment(_NEVER, None, core_count)


class _ThisThread(threading.local):
    assignment = _NOT_A_WORKER
    is_submitting = False  # to an executor, which may then fork its workers


_this_thread = _ThisThread()
_torch_was_forked = False


def _after_fork() -> None:
    """torch's threads do not survive a fork, and a call that counts on them waits for ever."""
    global _torch_was_forked
    _torch_was_forked = "torch" in sys.modules
    if _torch_was_forked and _this_thread.is_submitting:  # Unpickling a job may already use torch.
        sys.modules["torch"].set_num_threads(1)
    _this_thread.is_submitting = False


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


@contextlib.contextmanager
def torch_threads(count: int | None = None) -> Iterator[None]:
    """Set how many threads torch uses for this thread's calls. After a fork that is always one."""
    torch, count = sys.modules.get("torch"), 1 if _torch_was_forked else count
    if torch is None or count is None:
        yield
        return
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _run_job(function: Callable[[Job], Result], job: Job, assignment: _Assignment) -> Result:
    outer, _this_thread.assignment = _this_thread.assignment, assignment
    try:
        with torch_threads(1 if assignment.threads is None else None):  # Such a job has one core.
            return function(job)
    finally:
        _this_thread.assignment = outer


class Workers:
    """A context in which jobs run, on threads of its own or on any `concurrent.futures` executor.

    On leaving it, the jobs that are still on this process's threads are stopped. The thread that
    waits for the jobs is their *main thread*. If none will wait, pass `in_background=True`.
    """

    def __init__(
        self, count: int | None, executor: Executor | None = None, in_background: bool = False
    ) -> None:
        if executor is not None and not hasattr(executor, "submit"):
            raise InputError(
                f"executor must be a concurrent.futures executor, not {shown(executor)}."
            )
        self.count = (
            core_count() if count is None else check_integer("workers", count, 1, MAX_WORKERS)
        )
        self._owns_executor, self._in_background = executor is None, in_background
        self._executor = executor or ThreadPoolExecutor(self.count, "uttt-worker")
        self.is_local = isinstance(self._executor, ThreadPoolExecutor)  # Jobs share our memory.
        self._stop, self._mailbox = np.zeros(1, np.uint8), Mailbox()
        self._pending: set[Future[Any]] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def stop(self) -> None:
        """Cancel every job. Unless they are in the background, wait until they have ended."""
        self._stop[0] = 1
        for future in self._pending.copy():
            future.cancel()
        if self.is_local and not self._in_background:
            wait(self._pending.copy())
        if self._owns_executor:
            self._executor.shutdown(wait=not self._in_background)

    def _threads_a_job(self) -> int:
        return max(1, self.count // max(1, len(self._pending)))

    def submit(self, function: Callable[[Job], Result], job: Job) -> Future[Result]:
        """Start `function(job)`. On this machine it may `share` its work among idle workers."""
        if self.is_local:
            mailbox = None if self._in_background else self._mailbox
            assignment = _Assignment(self._stop, mailbox, self._threads_a_job)
        else:
            assignment = _Assignment(_NEVER, None, None)
        _this_thread.is_submitting = True
        try:
            future = self._executor.submit(_run_job, function, job, assignment)
        finally:
            _this_thread.is_submitting = False
        self._pending.add(future)
        future.add_done_callback(self._pending.discard)
        future.add_done_callback(lambda _: self._mailbox.put(lambda: None))  # Wakes `attend`.
        return future

    def attend(self) -> None:
        """Wait a moment for a job to end, or make a call that one asks for."""
        raise_if_cancelled()
        with contextlib.suppress(queue.Empty):
            self._mailbox.get(timeout=0.1)()

    def next_done(self, futures: Iterable[Future[Result]]) -> Future[Result]:
        """Wait for one of these, and meanwhile make the calls that the jobs ask for."""
        while not (done := next((future for future in futures if future.done()), None)):
            self.attend()
        return done

    def run(
        self, function: Callable[[Job], Result], jobs: Iterable[Job]
    ) -> Generator[Result, None, None]:
        """The results as they finish. Only two jobs a worker are made ahead of time."""
        waiting = iter(jobs)
        futures = [self.submit(function, job) for job in itertools.islice(waiting, 2 * self.count)]
        while futures:
            done = self.next_done(futures)
            futures.remove(done)
            yield done.result()
            futures += [self.submit(function, job) for job in itertools.islice(waiting, 1)]


def on_main_thread(function: Callable[[], Result]) -> Result:
    """Call users' code on the thread that started the workers.

    It may not be thread-safe, or may count on that thread's state, such as `torch.no_grad()`.
    """
    if (mailbox := _this_thread.assignment.mailbox) is None:
        return function()
    answer: Future[Result] = Future()

    def call() -> None:
        try:
            answer.set_result(function())
        except Exception as error:
            answer.set_exception(error)

    mailbox.put(call)
    while not wait([answer], timeout=0.1).done:
        raise_if_cancelled()
    return answer.result()


def raise_if_cancelled() -> None:
    if _this_thread.assignment.stop[0]:
        raise Cancelled


def share(work: Callable[[slice, np.ndarray], object], count: int, seconds_each: float) -> None:
    """Call `work(rows, stop)` on slices that cover `range(count)`; on threads if that pays."""

    def work_on(rows: slice) -> None:
        work(rows, _this_thread.assignment.stop)
        raise_if_cancelled()

    assignment = _this_thread.assignment
    if count * seconds_each < (_WORTH_SHARING if count > 1 else _WORTH_INTERRUPTING):
        return work_on(slice(0, count))
    threads = min(count, assignment.threads() if assignment.threads else 1)
    if threads == 1 and assignment is not _NOT_A_WORKER:  # So Ctrl-C reaches it already.
        return work_on(slice(0, count))

    # Several slices a thread even out the load. Multiples of 8 keep the playout lanes full.
    size = -(-count // threads) if count < 64 * threads else count // (64 * threads) * 8
    slices = (slice(start, min(start + size, count)) for start in range(0, count, size))
    with Workers(threads) as workers:
        for future in [workers.submit(work_on, rows) for rows in slices]:
            workers.next_done([future]).result()
