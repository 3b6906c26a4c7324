"""Running jobs on threads, or on any `concurrent.futures` executor."""

import contextlib
import itertools
import queue
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any, Self, TypeVar

import numpy as np

from uttt_env.errors import InputError, check_integer, require, shown
from uttt_env.threads import Mailbox, as_worker, core_count

J = TypeVar("J")
R = TypeVar("R")
MAX_WORKERS = 10_000


def _run(function: Callable[[J], R], job: J, stop: np.ndarray | None, home: Mailbox | None) -> R:
    with as_worker(stop, home):
        return function(job)


class Workers:
    """A context in which jobs run. On leaving it, those on this process's threads are stopped."""

    def __init__(self, count: int | None, executor: Executor | None) -> None:
        if executor is not None and not hasattr(executor, "submit"):
            raise InputError(
                f"executor must be a concurrent.futures executor, not {shown(executor)}."
            )
        self.count = (
            core_count() if count is None else check_integer("workers", count, 1, MAX_WORKERS)
        )
        self._own = executor is None
        self._executor = executor or ThreadPoolExecutor(self.count, "uttt-worker")
        self._stop, self._mailbox = np.zeros(1, np.uint8), Mailbox()
        self._pending: set[Future[Any]] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._stop[0] = 1
        for future in self._pending:
            future.cancel()
        if self._own:
            self._executor.shutdown()

    def submit(self, function: Callable[[J], R], job: J) -> Future[R]:
        local = isinstance(self._executor, ThreadPoolExecutor)
        future = self._executor.submit(
            _run, function, job, *((self._stop, self._mailbox) if local else (None, None))
        )
        self._pending.add(future)
        future.add_done_callback(lambda _: self._mailbox.put(lambda: None))  # Wakes `next_done`.
        return future

    def next_done(self, futures: Iterable[Future[R]]) -> Future[R]:
        """Wait for one of these, and meanwhile run the users' code that the jobs ask for."""
        while not (done := next((future for future in futures if future.done()), None)):
            with contextlib.suppress(queue.Empty):
                self._mailbox.get(timeout=0.2)()
        self._pending.discard(done)
        return done

    def run(self, function: Callable[[J], R], jobs: Iterable[J]) -> Generator[R, None, None]:
        """The results as they finish. Only a few jobs a worker are made ahead of time."""
        waiting = iter(jobs)
        futures = [self.submit(function, job) for job in itertools.islice(waiting, 2 * self.count)]
        while futures:
            done = self.next_done(futures)
            futures.remove(done)
            yield done.result()
            futures += [self.submit(function, job) for job in itertools.islice(waiting, 1)]


@contextlib.contextmanager
def dask_executor(address: str) -> Iterator[tuple[Executor, int]]:
    """An executor for a running Dask scheduler, and the number of threads that it has."""
    distributed = require("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=60)
        except TimeoutError:
            raise InputError(f"The Dask scheduler at {address} has no workers.") from None
        yield client.get_executor(pure=False), sum(client.nthreads().values())
