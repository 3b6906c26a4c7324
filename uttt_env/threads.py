"""Running compiled work on all cores, so that Ctrl-C still stops it.

Signals do not reach compiled code. So long work runs on other threads and polls a one-byte `stop`
array, while the calling thread waits where it can be interrupted. Threads live for one call, which
keeps forking safe.
"""

import contextlib
import os
import queue
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from typing import TypeVar

import numpy as np

from uttt_env.errors import InputError

T = TypeVar("T")
Mailbox = queue.SimpleQueue[Callable[[], None]]
_WORTH_SHARING = 0.002  # seconds of work
_WORTH_INTERRUPTING = 0.1
_worker = threading.local()
_NEVER = np.zeros(1, np.uint8)


class Cancelled(BaseException):
    """Unwinds a worker thread whose work is no longer wanted."""


def core_count() -> int:
    """The number of cores that this process may use, or the value of UTTT_THREADS."""
    if limit := os.environ.get("UTTT_THREADS"):
        if not limit.isdecimal() or int(limit) < 1:
            raise InputError(f"UTTT_THREADS must be a whole number above 0, not {limit!r}.")
        return int(limit)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextlib.contextmanager
def as_worker(stop: np.ndarray | None = None, home: Mailbox | None = None) -> Iterator[None]:
    """Mark this thread as one of a pool: its work stays on it, and ends when `stop` is set."""
    outer = vars(_worker).copy()
    _worker.stop, _worker.home = _NEVER if stop is None else stop, home
    try:
        yield
    finally:
        vars(_worker).clear()
        vars(_worker).update(outer)


def at_home(function: Callable[[], T]) -> T:
    """Call users' code on the thread that started the pool.

    It may not be thread-safe, or may count on that thread's state, such as `torch.no_grad()`.
    """
    home = getattr(_worker, "home", None)
    if home is None:
        return function()
    answer: Future[T] = Future()

    def errand() -> None:
        try:
            answer.set_result(function())
        except Exception as error:
            answer.set_exception(error)

    home.put(errand)
    while not wait([answer], timeout=0.1).done:
        raise_if_cancelled()
    return answer.result()


def raise_if_cancelled() -> None:
    stop = getattr(_worker, "stop", None)
    if stop is not None and stop[0]:
        raise Cancelled


def share(work: Callable[[slice, np.ndarray], object], count: int, seconds_each: float) -> None:
    """Call `work(rows, stop)` on slices that cover `range(count)`; on threads if that pays."""
    stop = getattr(_worker, "stop", None)
    seconds = count * seconds_each
    if stop is not None or seconds < (_WORTH_SHARING if count > 1 else _WORTH_INTERRUPTING):
        work(slice(0, count), _NEVER if stop is None else stop)
        raise_if_cancelled()
        return

    stop, threads = np.zeros(1, np.uint8), min(core_count(), count)
    # Several slices a thread even out the load. Multiples of 8 keep the playout lanes full.
    size = -(-count // threads) if count < 64 * threads else count // (64 * threads) * 8
    starts = iter(range(0, count, size))
    failures: list[BaseException] = []

    def run() -> None:
        try:
            with as_worker(stop):
                for start in starts:
                    work(slice(start, min(start + size, count)), stop)
                    raise_if_cancelled()
        except BaseException as failure:
            failures.append(failure)
            stop[0] = 1

    pool = [threading.Thread(target=run, daemon=True) for _ in range(threads)]
    try:
        for thread in pool:
            thread.start()
        for thread in pool:
            while thread.is_alive():
                thread.join(0.1)
    finally:
        stop[0] = 1
    if failures:
        raise failures[0]
