"""The on-disk cache of compiled kernels.

Numba's own cache misses edits to a callee in another file, fails where nothing is writable, and
keeps an index that two processes can corrupt. This one has no index: each compiled function is one
file, written atomically, and named `function-edition-key`. The key is a hash of everything that
the machine code depends on. The edition is a hash of only our sources and the toolchain, so that
files from before an upgrade can be told from those for another CPU.
"""

import contextlib
import hashlib
import logging
import os
import pickle
import re
import sys
import tempfile
import threading
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite
import numba
import platformdirs
from numba.core import event
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from uttt_env.files import write_atomically
from uttt_env.kernels import sources

# Version 0.1.0 named its files without an edition.
_FILE_NAME = re.compile(r"(?P<package>\w+)\.[\w.]+(?:-(?P<edition>[0-9a-f]{8}))?-[0-9a-f]{24}")
_ZLIB_HEADER = b"\x78\x01"  # how each file starts
_TOOLCHAIN = (sys.version, numba.__version__, llvmlite.__version__)

unsaved_kernels: dict[str, str] = {}  # why each of those that this process compiled was not stored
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


def _hash(parts: Any, digits: int) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:digits]


def _edition(package: str) -> str:
    return _hash((sources.own_digests(package), _TOOLCHAIN), 8)


def check_cache() -> None:
    """Raise OSError, with the reason, if compiled kernels cannot be kept."""
    directory = cache_directory()
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        raise OSError(
            f"Cannot write to the cache {directory}: {error.strerror}. "
            "Set UTTT_CACHE_DIR to another folder."
        ) from None


class CacheFiles(NamedTuple):
    current: list[Path]  # for any CPU
    stale: list[Path]  # made by another version of this package, or of the toolchain


def own_files() -> CacheFiles:
    """The files that hold our own kernels. Users' kernels, and all other files, are not listed."""
    found = CacheFiles(current=[], stale=[])
    packages = set(sources.OWN_PACKAGES) & set(sys.modules)
    for path in sorted(cache_directory().iterdir()):
        name = _FILE_NAME.fullmatch(path.name)
        if name and name["package"] in packages and _holds_a_kernel(path):
            is_current = name["edition"] == _edition(name["package"])
            (found.current if is_current else found.stale).append(path)
    return found


def _holds_a_kernel(path: Path) -> bool:
    with contextlib.suppress(OSError):
        if path.is_file() and not path.is_symlink():
            with path.open("rb") as file:
                return file.read(len(_ZLIB_HEADER)) == _ZLIB_HEADER
    return False


class KernelCache(NullCache):
    """Stores one kernel's compiled forms. A failure here only means compiling again.

    `state_class` is that of the kernel's game, if it has one.
    """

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
        flags = (numba.config.BOUNDSCHECK, str(numba.config.OPT))
        key = _hash((digests, _TOOLCHAIN, codegen.magic_tuple(), flags, str(signature)), 24)
        return cache_directory() / f"{self._name}-{_edition(self._name.partition('.')[0])}-{key}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba's own cache refreshes the context here. That takes a second, and only compiling
        # or reference counting needs it.
        with contextlib.suppress(Exception):  # The file is missing or damaged.
            if path := self._path(signature, context.codegen()):
                stored = pickle.loads(zlib.decompress(path.read_bytes()))
                return CompileResult._rebuild(context, *stored)
        compile_log.info("compiling %s", self._name)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            path = self._path(signature, compiled.codegen)
            if path and not compiled.library.has_dynamic_globals:
                path.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(path, zlib.compress(dumps(compiled._reduce()), 1))
            else:
                unsaved_kernels[self._name] = "it depends on more than its source files"
        except Exception as error:  # For example, nothing is writable.
            unsaved_kernels[self._name] = str(error)
