"""A Dask cluster as an executor."""

import contextlib
import io
import logging
import pickle
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future
from typing import Any

import cloudpickle

from uttt_env.errors import InputError, require

# These log a traceback for each connection that drops.
_NOISY_LOGGERS = ("distributed", "distributed.client", "tornado.application", "concurrent.futures")
_CHECK_EVERY = 0.5  # seconds


def is_cluster(executor: Executor) -> bool:
    """Whether it is Dask's: ours, or one from a user's own `Client.get_executor`."""
    return hasattr(getattr(executor, "_client", None), "scatter")


def send_once(executor: Any, content: bytes) -> Any:
    """What to put in jobs so that they get `content`. A cluster sends it once to each worker."""
    if not is_cluster(executor):
        return content
    return executor._client.scatter(content, broadcast=True, hash=False)


def _pickled_job(job: Any) -> tuple[bytes, list[Any]]:
    """The job, and apart from it the things from `send_once`, which Dask must see to fill in."""
    sent, future_class = [], require("distributed", "dask").Future

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, thing: Any) -> int | None:
            if not isinstance(thing, future_class):
                return None
            sent.append(thing)
            return len(sent) - 1

    Pickler(file := io.BytesIO()).dump(job)
    return file.getvalue(), sent


def _load_and_call(pickled: bytes, *sent: Any) -> Any:
    """A job that cannot be loaded fails here. As a Dask message it would shut the worker down."""

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, place: int) -> Any:
            return sent[place]

    function, arguments, options = Unpickler(io.BytesIO(pickled)).load()
    return function(*arguments, **options)


class _WatchedExecutor(Executor):
    """Dask's executor, which can leave a job pending for ever when its scheduler is lost."""

    def __init__(self, client: Any) -> None:
        self._client, self._executor = client, client.get_executor(pure=False)
        self._pending: set[Future[Any]] = set()
        self._closed = threading.Event()
        threading.Thread(target=self._cancel_once_lost, daemon=True).start()

    def submit(
        self, function: Callable[..., Any], /, *arguments: Any, **options: Any
    ) -> Future[Any]:
        pickled, sent = _pickled_job((function, arguments, options))
        future = self._executor.submit(_load_and_call, pickled, *sent)
        self._pending.add(future)
        future.add_done_callback(self._pending.discard)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._closed.set()

    def _cancel_once_lost(self) -> None:
        while not self._closed.wait(_CHECK_EVERY):
            if self._client.status != "running":
                for future in self._pending.copy():
                    future.cancel()


@contextlib.contextmanager
def dask_executor(address: str) -> Iterator[tuple[Executor, int]]:
    """An executor for a running Dask scheduler, and the number of threads that it has."""
    distributed = require("distributed", "dask")
    with contextlib.ExitStack() as stack:
        for logger in map(logging.getLogger, _NOISY_LOGGERS):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL + 1)
        try:
            client = distributed.Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
        stack.enter_context(client)
        try:
            _wait_for_a_worker(client, address)
            yield stack.enter_context(_WatchedExecutor(client)), sum(client.nthreads().values())
        except distributed.KilledWorker:
            raise _interrupted(f"The workers of {address} keep dying, perhaps for memory") from None
        except Exception as error:
            is_cut_off = isinstance(error, CancelledError | distributed.comm.CommClosedError)
            if is_cut_off or client.status != "running":
                raise _interrupted(f"Lost the Dask scheduler at {address}") from None
            raise


def _wait_for_a_worker(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=60)
    except TimeoutError:
        raise InputError(f"The Dask scheduler at {address} has no workers.") from None


def _interrupted(cause: str) -> ConnectionError:
    return ConnectionError(
        f"{cause}. Work that is stored with --out is safe: to resume, run the same command again "
        "once the cluster is back, or without --scheduler."
    )
