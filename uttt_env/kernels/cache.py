"""The on-disk cache of compiled kernels.

Numba's own cache misses edits to a callee in another file, fails where nothing is writable, and
keeps an index that two processes can corrupt. This one has no index: each compiled function is one
file, named by a hash of everything that the machine code depends on, and written atomically.
"""

import contextlib
import hashlib
import logging
import os
import pickle
import sys
import threading
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import platformdirs
from numba.core import event

from uttt_env.files import write_atomically
from uttt_env.kernels import sources

try:  # These are private to Numba. Where they have moved, kernels compile on each run.
    from numba.core.caching import NullCache
    from numba.core.compiler import CompileResult
    from numba.core.serialize import dumps

    _CAN_CACHE = hasattr(CompileResult, "_rebuild") and hasattr(CompileResult, "_reduce")
except ImportError:
    NullCache, _CAN_CACHE = object, False

compile_log = logging.getLogger("uttt_env.compile")


class _CompileClock(event.Listener):
    """Adds up the time that each thread spends compiling or loading kernels, or waiting to."""

    def __init__(self) -> None:
        self.thread = threading.local()

    def on_start(self, _: Any) -> None:
        depth = getattr(self.thread, "depth", 0)
        if depth == 0:
            self.thread.began = time.perf_counter()
        self.thread.depth = depth + 1

    def on_end(self, _: Any) -> None:
        self.thread.depth -= 1
        if self.thread.depth == 0:
            self.thread.total = seconds_compiling() + time.perf_counter() - self.thread.began


_CLOCK = _CompileClock()
event.register("numba:compiler_lock", _CLOCK)


def seconds_compiling() -> float:
    """This thread's total so far, to leave out of an agent's thinking time."""
    return getattr(_CLOCK.thread, "total", 0.0)


def cache_directory() -> Path:
    """Where compiled kernels are kept."""
    for variable, below in (("UTTT_CACHE_DIR", ""), ("NUMBA_CACHE_DIR", "uttt-env")):
        if os.environ.get(variable):
            return Path(os.environ[variable], below)
    return platformdirs.user_cache_path("uttt-env", appauthor=False)


class _KernelCache(NullCache):
    """Stores one kernel's compiled forms. A failure here only means compiling again."""

    def __init__(self, function: Callable[..., Any], state_class: type | None) -> None:
        self._function, self._state_class = function, state_class
        self._name = f"{function.__module__}.{function.__qualname__}"

    def _path(self, signature: Any, codegen: Any) -> Path | None:
        classes = {
            self._state_class,
            *(getattr(kind, "instance_class", None) for kind in signature),
        }
        if (digests := sources.digests_for(self._function, classes)) is None:
            return None
        toolchain = (sys.version, numba.__version__, llvmlite.__version__, codegen.magic_tuple())
        flags = (numba.config.BOUNDSCHECK, str(numba.config.OPT))
        key = repr((digests, toolchain, flags, str(signature)))
        return cache_directory() / f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:24]}"

    def load_overload(self, *arguments: Any, **options: Any) -> Any:
        # Numba's own cache refreshes the context here. That takes a second, and only compiling
        # or reference counting needs it.
        with contextlib.suppress(Exception):  # The file is missing or damaged, or Numba changed.
            signature, context = arguments
            if path := self._path(signature, context.codegen()):
                stored = pickle.loads(zlib.decompress(path.read_bytes()))
                return CompileResult._rebuild(context, *stored)
        compile_log.info("compiling %s", self._name)
        return None

    def save_overload(self, *arguments: Any, **options: Any) -> None:
        with contextlib.suppress(Exception):  # Nothing is writable, or Numba changed.
            signature, compiled = arguments
            path = self._path(signature, compiled.codegen)
            if path and not compiled.library.has_dynamic_globals:
                path.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(path, zlib.compress(dumps(compiled._reduce()), 1))


def use_cache(dispatcher: Any, state_class: type | None) -> None:
    """Keep what Numba compiles for a function on disk. `state_class` is its game's, if any."""
    if _CAN_CACHE and isinstance(getattr(dispatcher, "_cache", None), NullCache):
        dispatcher._cache = _KernelCache(dispatcher.py_func, state_class)
