"""A digest of all the code and all the data that an agent can reach, the same in every process.

It follows attributes, items, classes, closures, defaults, and the globals that the user's own code
names. A library's code stands for its version and the file that defines it.
"""

import functools
import hashlib
import io
import os
import sys
import threading
import types
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from baselines.models.python_files import location_of, python_files
from uttt_env.agents.base import Agent, BatchAgent
from uttt_env.agents.in_process import HandWritten
from uttt_env.agents.model import Model
from uttt_env.agents.users_code import (
    GENERATORS,
    LIBRARIES,
    OUR_PACKAGES,
    PLUMBING,
    all_code,
    is_ours_or_pythons,
    is_tensor,
    is_users,
    named,
    names_used,
    package_of,
    slots_of,
)
from uttt_env.errors import InputError
from uttt_env.files import file_digest

Place = tuple[str, int]  # of some code: its file and its first line
MISSING = "missing"  # in place of a file's digest
_PLAIN = frozenset({int, float, complex, bool, range, type(None), type(...), slice})
# What these hold makes no other player: a generator's state is chance, and the rest is plumbing.
_IGNORED = (*GENERATORS, *PLUMBING, threading.Thread, threading.Condition)
# Attributes of our own agents that change no move.
_BOOKKEEPING = {"batch_size", "concurrency", "seconds_per_move", "_has_warned", "_known_team"}
_MOST_THINGS, _LONGEST_PATH = 2_000_000, 300


class Contents(NamedTuple):
    """Both digests are blank for an agent with nothing of the user's in it."""

    code: str = ""  # begins with Python's version, on which the rest depends
    data: str = ""
    is_whole: bool = True  # whether all of it could be looked into


def digest_or_missing(path: str | os.PathLike[str]) -> str:
    try:
        return file_digest(path)
    except InputError:
        return MISSING


def read_contents(agent: BatchAgent) -> tuple[Contents, set[Place]]:
    """Its contents, and where the user's code among them lies."""
    given = [each for each in _given_to(agent) if not _is_option(each)]
    if not given:
        return Contents(), set()
    classes = [type(each) for each in given if isinstance(each, Agent)]
    functions = [each for each in given if isinstance(each, types.FunctionType)]
    walk = _Walk({package_of(each.__module__) for each in (*classes, *functions)})
    walk.run(agent)
    code = f"{sys.implementation.cache_tag} {walk.code.hexdigest()[:16]}"
    return Contents(code, walk.data.hexdigest()[:16], walk.is_whole), walk.users_code


def _is_option(thing: object) -> bool:
    return type(thing) in _PLAIN or isinstance(thing, str)


def _is_ours(thing: object) -> bool:
    """Our functions and kernels say so themselves, and our other objects by their class."""
    is_code = callable(thing) and not isinstance(thing, Agent)
    module = getattr(thing, "__module__", None) if is_code else type(thing).__module__
    return package_of(module) in OUR_PACKAGES


def _given_to(agent: BatchAgent) -> Iterator[object]:
    """The options, and the user's agents, functions and models, inside one of our agents.

    All else there is a cache or follows from these.
    """
    waiting: list[Any] = [agent]
    seen = set[int]()
    while waiting:
        thing = waiting.pop()
        if _is_option(thing):
            yield thing
        elif id(thing) not in seen:
            seen.add(id(thing))
            if isinstance(thing, Model):
                yield from thing.beyond_fingerprint()
            if isinstance(thing, HandWritten):
                waiting.append(thing.agent)
            elif isinstance(thing, list | tuple):
                waiting += thing
            elif isinstance(thing, types.MethodType) and _is_ours(thing):
                waiting.append(thing.__self__)
            elif not _is_ours(thing):
                if callable(thing) or isinstance(thing, Agent):
                    yield thing
            elif _is_ours(type(thing)) and not isinstance(thing, type):
                attributes = getattr(thing, "__dict__", {})
                waiting += [attributes[name] for name in sorted(attributes.keys() - _BOOKKEEPING)]


class _Walk:
    def __init__(self, own_packages: set[str]) -> None:
        self._own_packages = own_packages
        self.code, self.data = hashlib.sha256(), hashlib.sha256()
        self.users_code: set[Place] = set()
        self.is_whole = True
        self._seen: dict[int, tuple[int, object]] = {}  # Holding a thing keeps its id its own.
        self._file_digest = functools.cache(digest_or_missing)

    def run(self, agent: BatchAgent) -> None:
        waiting: list[Any] = [agent]
        for _ in range(_MOST_THINGS):
            if not waiting:
                return
            try:
                waiting += self._parts_of(waiting.pop())
            except Exception:  # Such as a connection, or a library's session.
                self.is_whole = False
        self.is_whole = False

    def _note(self, *facts: object) -> None:
        self.data.update(ascii(facts).encode())

    def _parts_of(self, thing: Any) -> Iterable[object]:
        """Note what a thing is by itself, and return what it holds."""
        kind = type(thing)
        if kind in _PLAIN or isinstance(thing, np.generic):
            self._note(thing)
        elif kind is str or isinstance(thing, Path):
            self._note_text(str(thing))
        elif kind in (bytes, bytearray):
            self.data.update(thing)
        elif kind is tuple:
            return self._items(thing)
        elif isinstance(thing, _IGNORED) or (isinstance(thing, io.IOBase) and thing.writable()):
            self._note(kind.__name__)
        elif id(thing) in self._seen:
            self._note("again", self._seen[id(thing)][0])
        else:
            self._seen[id(thing)] = len(self._seen), thing
            return self._parts_of_object(thing)
        return ()

    def _note_text(self, text: str) -> None:
        """Text may name a file that native code reads, or a variable of the environment."""
        may_be_path = len(text) < _LONGEST_PATH and ("." in text or os.sep in text)
        if may_be_path and not text.endswith((".log", ".jsonl")) and os.path.isfile(text):
            self._note(os.path.basename(text), self._file_digest(text))
        else:
            self._note(text, os.environ.get(text) if text.isupper() else None)

    def _items(self, items: Any) -> Iterable[object]:
        if _PLAIN.issuperset(map(type, items)):  # A large table most often holds numbers.
            self._note(items)
            return ()
        self._note(len(items))
        return list(items)

    def _parts_of_object(self, thing: Any) -> Iterable[object]:
        kind = type(thing)
        self._note(kind.__name__)
        if kind is list:
            return self._items(thing)
        if kind in (dict, types.MappingProxyType):
            return self._items([*thing, *thing.values()])
        if kind in (set, frozenset):
            return self._items(sorted(thing, key=repr))
        if isinstance(thing, np.ndarray):
            self._note(thing.shape, str(thing.dtype))
            if thing.dtype.hasobject:
                return list(thing.flat)
            self.data.update(np.ascontiguousarray(thing).reshape(-1).view(np.uint8).data)
            return ()
        if is_tensor(thing):
            self._note(tuple(thing.shape), str(thing.dtype))
            flat = thing.detach().cpu().contiguous().reshape(-1)
            return [flat.view(sys.modules["torch"].uint8).numpy()]
        if isinstance(thing, types.FunctionType):
            return self._parts_of_function(thing)
        if isinstance(thing, types.ModuleType):
            if is_users(thing.__name__, self._own_packages):
                return named(vars(thing))
            return self._library(thing.__name__, "")
        if isinstance(thing, type):
            if is_users(thing.__module__, self._own_packages):
                return [*thing.__bases__, *named(vars(thing))]
            return self._library(thing.__module__, thing.__qualname__)
        if isinstance(thing, types.MethodType):
            return [thing.__func__, thing.__self__]
        if isinstance(thing, property):
            return [thing.fget]
        if isinstance(thing, functools.cached_property):
            return [thing.func]
        if isinstance(thing, BatchAgent) and _is_ours(kind):
            self._note(str(thing), thing.fingerprint())
            return list(_given_to(thing))
        is_wrapper = callable(thing) and "__wrapped__" in getattr(thing, "__dict__", ())
        if isinstance(thing, staticmethod | classmethod) or (
            is_wrapper and not is_users(kind.__module__, self._own_packages)
        ):
            return [thing.__wrapped__]  # such as a cached or a compiled function
        return self._state_of(thing)

    def _state_of(self, thing: Any) -> Iterable[object]:
        """What pickling would store. An agent from a file would store only that file's name."""
        if isinstance(thing, Agent):
            slots = [getattr(thing, name, None) for name in slots_of(type(thing))]
            return [type(thing), *named(object.__getattribute__(thing, "__dict__")), *slots]
        if isinstance(thing, np.ufunc):
            return [thing.__name__]
        reduced = thing.__reduce_ex__(4)
        parts = [reduced] if isinstance(reduced, str) else list(reduced)
        # Its own way to be pickled may leave things out.
        if is_users(type(thing).__module__, self._own_packages):
            parts += [type(thing), *named(getattr(thing, "__dict__", {}))]
        return [list(part) if isinstance(part, Iterator) else part for part in parts]

    def _library(self, module: str, name: str) -> Iterable[object]:
        package = package_of(module)
        file = getattr(sys.modules.get(module), "__file__", None)
        self._note(package, name)
        if file and not is_ours_or_pythons(module):
            version = vars(sys.modules[package]).get("__version__")
            self._note(str(version), self._file_digest(file))
        return ()

    def _parts_of_function(self, function: types.FunctionType) -> Iterable[object]:
        parts: list[object] = [function.__defaults__, function.__kwdefaults__]
        for cell in function.__closure__ or ():
            parts += [] if cell == types.CellType() else [cell.cell_contents]
        namespace = function.__globals__
        if not is_users(namespace.get("__name__"), self._own_packages):
            self._library(namespace["__name__"], function.__qualname__)
            return parts
        for code in all_code(function.__code__):
            self.users_code.add((code.co_filename, code.co_firstlineno))
            constants = [each for each in code.co_consts if not isinstance(each, types.CodeType)]
            ordered = [sorted(map(repr, c)) if type(c) is frozenset else c for c in constants]
            self.code.update(ascii((code.co_code, code.co_names, ordered)).encode())
            parts += [each for each in constants if isinstance(each, str)]
        global_names, _, modules = names_used(function.__code__)
        parts += [namespace[name] for name in global_names if name in namespace]
        for module in modules:
            self._note_import(package_of(module))
        return [*parts, *named(vars(function))]

    def _note_import(self, package: str) -> None:
        """A module that a function imports when it is called, which may not have happened yet."""
        location = None if package in OUR_PACKAGES or not package else location_of(package)
        if location and (package in self._own_packages or not str(location).startswith(LIBRARIES)):
            self._note([self._file_digest(file) for file in python_files(location)])
