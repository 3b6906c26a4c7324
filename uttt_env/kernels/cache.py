"""The on-disk cache of compiled kernels.

Numba's own cache misses edits to a callee in another file, fails where nothing is writable, and
keeps an index that two processes can corrupt. This one has no index: each compiled function is one
file, named by a hash of everything that the machine code depends on, and written atomically.
"""

import contextlib
import functools
import hashlib
import logging
import os
import pickle
import sys
import threading
import time
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import platformdirs
from numba.core import event
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

from uttt_env.files import write_atomically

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


@functools.cache
def source_digest(path: Path) -> str:
    """A hash of one source file, or of all those in a directory."""
    files = sorted(path.glob("*.py")) if path.is_dir() else [path]
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()


class KernelCache(NullCache):
    """Stores one kernel's compiled forms, keyed on the sources that it may call."""

    def __init__(self, name: str, sources: Iterable[Path]) -> None:
        self._name = name
        try:
            self._digests = [source_digest(path) for path in (Path(__file__).parent, *sources)]
        except OSError:  # Defined in a notebook cell: there is no source to key on.
            self._digests = []

    def _path(self, signature: Any, codegen: Any) -> Path:
        toolchain = (sys.version, numba.__version__, llvmlite.__version__, codegen.magic_tuple())
        flags = (numba.config.BOUNDSCHECK, str(numba.config.OPT))
        key = repr((self._digests, toolchain, flags, str(signature)))
        return cache_directory() / f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:24]}"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba's own cache refreshes the context here. That takes a second, and only compiling
        # or reference counting needs it.
        with contextlib.suppress(OSError, zlib.error):  # Missing or damaged: compile again.
            stored = zlib.decompress(self._path(sig, target_context.codegen()).read_bytes())
            return CompileResult._rebuild(target_context, *pickle.loads(stored))
        compile_log.info("compiling %s", self._name)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if not self._digests or cres.library.has_dynamic_globals:
            return
        with contextlib.suppress(OSError):  # A read-only machine runs without a cache.
            path = self._path(sig, cres.codegen)
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, zlib.compress(numba.core.serialize.dumps(cres._reduce()), 1))
