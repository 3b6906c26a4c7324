"""The files that a player's code opens, as Python's audit events show them."""

import contextlib
import functools
import importlib.util
import os
import sys
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from baselines.storage.contents import Place
from uttt_env.agents.users_code import LIBRARIES, OUR_PACKAGES
from uttt_env.kernels.cache import cache_directory

OUTSIDE = ""  # in place of a path: it has asked another program, whose files cannot be seen
_OUTSIDE_EVENTS = frozenset(
    ["socket.connect", "subprocess.Popen", "os.system", "os.posix_spawn", "sqlite3.connect"]
)
Listener = Callable[[str, bool], object]  # gets an absolute path, and whether it is written
_listeners: list[tuple[Listener, set[Place] | None]] = []


@functools.cache
def _nobodys_folders() -> tuple[str, ...]:
    ours = (str(Path(__file__).parents[2] / package) for package in OUR_PACKAGES)
    folders = (
        *LIBRARIES,
        *ours,
        str(cache_directory().absolute()),
        "/proc",
        "/sys",
        "/dev",
        "/etc",
    )
    return tuple(os.path.join(folder, "") for folder in folders)


def _is_a_librarys_import(frame: types.FrameType) -> bool:
    """A library's module that runs as the program, as Jupyter's kernel does, is no import."""
    is_imported = (
        frame.f_back is not None and "<frozen importlib" in frame.f_back.f_code.co_filename
    )
    return is_imported and frame.f_code.co_filename.startswith(LIBRARIES)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if not _listeners or (event != "open" and event not in _OUTSIDE_EVENTS):
        return
    path, is_written = OUTSIDE, False
    if event == "open":
        if isinstance(arguments[0], int):
            return
        path = os.path.abspath(os.fsdecode(arguments[0]))
        is_written = bool(arguments[2] & (os.O_WRONLY | os.O_CREAT))
        with contextlib.suppress(ValueError):
            path = importlib.util.source_from_cache(path) if path.endswith(".pyc") else path
        if path.startswith(_nobodys_folders()) or "__pycache__" in path:
            return
    callers = set()
    frame: types.FrameType | None = sys._getframe(1)
    while frame:
        # Libraries run programs of their own while they are imported, to learn about the machine.
        if path == OUTSIDE and _is_a_librarys_import(frame):
            return
        callers.add((frame.f_code.co_filename, frame.f_code.co_firstlineno))
        frame = frame.f_back
    for listener, code in list(_listeners):
        if code is None or not callers.isdisjoint(code):
            listener(path, is_written)


@functools.cache
def _install_hook() -> None:
    """Python cannot remove a hook, so there is one for all listeners."""
    _nobodys_folders()
    sys.addaudithook(_on_event)


@contextlib.contextmanager
def listening(listener: Listener, code: set[Place] | None) -> Iterator[None]:
    """Report what is opened during calls of this code; or with None, by anything at all."""
    _install_hook()
    _listeners.append(entry := (listener, code))
    try:
        yield
    finally:
        _listeners.remove(entry)
