"""Whether a move has changed anything that an agent can reach.

A `Watch` starts from the agent, and follows attributes, items, classes, closures, defaults, and the
globals that the user's own code names. It notes what each place holds, to compare that later.
"""

import builtins
import collections
import contextlib
import enum
import functools
import itertools
import os
import pickle
import random
import sys
import types
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from uttt_env.agents import users_code
from uttt_env.agents.users_code import GENERATORS, OUR_PACKAGES, is_tensor, package_of

# These run a model or a compiled function, and keep only caches.
_RUNTIMES = ("numba", "onnxruntime", "jax", "jaxlib")
_PLAIN = frozenset({int, float, complex, bool, str, bytes, range, object, type(None)})
_CONSTANT = (
    np.generic,
    np.ufunc,
    enum.Enum,
    os.PathLike,
    *users_code.PLUMBING,
    types.MethodDescriptorType,
    types.WrapperDescriptorType,
)
_CONTAINERS: Any = dict, list, set, collections.deque
_IS_HEAP_TYPE = 1 << 9  # in a class's flags: it was made while the program ran
_QUICK_ITEMS = 300  # that are compared after every move
_MOST_PLACES, _MOST_BYTES = 300_000, 2**27
_BYTES_AN_ITEM = 64  # of an array, which take as long to compare as one item of a list


class Memory(NamedTuple):
    """Something that an agent keeps."""

    place: str  # such as `self.plan`
    is_shared: bool = False  # whether a new object of its class would have it too
    is_chance: bool = False  # whether it is only a random generator


class _Note(NamedTuple):
    readings: Iterator[object]  # Each is what the place holds at that moment.
    held: Any  # the first reading, or a copy of it
    memory: Memory

    def has_changed(self) -> bool:
        try:
            return [next(self.readings)] != [self.held]  # In a list, even an array equals itself.
        except Exception:  # An array has been replaced, and its comparison has no truth value.
            return True


class Watch:
    """What an agent can reach, as it was when this was made.

    The nearest places are quick to compare. The rest, such as an opening book, are slow.
    """

    def __init__(self, agent: object) -> None:
        self.hidden: Memory | None = None  # something that cannot be looked into
        self._quick: list[_Note] = []
        self._slow: list[_Note] = []
        self.generators: list[_Note] = []
        self._agent, self._quick_items = agent, 0
        self._own_packages = [package_of(type(agent).__module__)]
        self._waiting = collections.deque([(agent, Memory("self"))])
        seen: dict[tuple[int, bool], object] = {}  # It holds each object, so no id is used again.
        while self._waiting and len(seen) < _MOST_PLACES:
            thing, memory = self._waiting.popleft()
            if (key := (id(thing), memory.is_shared)) not in seen:
                seen[key] = thing
                self._visit(thing, memory)
        if self._waiting:
            self._hide(self._waiting[0][1], "which is too large to watch")
        # So all quick places are read and compared with no step of Python for each.
        self._readings = zip(*(note.readings for note in self._quick), strict=True)
        self._held = tuple(note.held for note in self._quick)
        self.has_slow_part = bool(self._slow)

    def quick_change(self) -> Memory | None:
        try:
            if next(self._readings) == self._held:
                return None
        except Exception:  # See `has_changed`.
            pass
        return _widest_change(self._quick)

    def slow_change(self) -> Memory | None:
        return _widest_change(self._slow)

    def shared_change(self, is_thorough: bool) -> Memory | None:
        notes = self._quick + self._slow if is_thorough else self._quick
        return _widest_change(note for note in notes if note.memory.is_shared)

    def draw(self) -> Memory | None:
        """A random generator that has been drawn from."""
        return _widest_change(self.generators)

    def _note(self, note: _Note, items: int = 0) -> None:
        if self._quick_items + items < _QUICK_ITEMS:
            self._quick_items += items + 4  # A place costs as much as a few items.
            self._quick.append(note)
        else:
            self._slow.append(note)

    def _follow(self, things: Iterable[Any], memory: Memory) -> None:
        for thing in things:  # A large table most often holds numbers, or tuples of them.
            kind = type(thing)
            if kind not in _PLAIN and not (kind is tuple and _PLAIN.issuperset(map(type, thing))):
                self._waiting.append((thing, memory))

    def _hide(self, memory: Memory, reason: str) -> None:
        self.hidden = self.hidden or memory._replace(place=f"{memory.place}, {reason}")

    def _visit(self, thing: Any, memory: Memory) -> None:
        kind = type(thing)
        if isinstance(thing, _CONSTANT) or thing is sys.stdout or thing is sys.stderr:
            return
        if isinstance(thing, type):
            for cls in thing.__mro__:
                if users_code.is_users(cls.__module__, self._own_packages):
                    self._visit_names(vars(cls), Memory(cls.__name__, is_shared=True))
        elif isinstance(thing, types.ModuleType):
            if users_code.is_users(thing.__name__, self._own_packages):
                self._visit_names(vars(thing), Memory(thing.__name__, is_shared=True))
        elif isinstance(thing, types.FunctionType):
            self._visit_function(thing, memory)
        elif isinstance(thing, types.MethodType | types.BuiltinMethodType):
            if getattr(random, thing.__name__, None) is not thing:  # as for `random.choice`
                self._follow([thing.__self__, getattr(thing, "__func__", None)], memory)
        elif isinstance(thing, property):
            self._follow([thing.fget, thing.fset], memory)
        elif isinstance(thing, functools.partial):
            self._follow([thing.func, *thing.args, *thing.keywords.values()], memory)
        elif kind.__name__ in ("staticmethod", "classmethod", "_lru_cache_wrapper"):
            self._follow([thing.__wrapped__], memory)
        elif thing is self._agent or not _keeps_only_caches(kind):
            self._visit_contents(thing, memory)
            self._visit_attributes(thing, memory)

    def _visit_names(self, names: Mapping[str, object], memory: Memory) -> None:
        """A namespace: the attributes of an object, a class or a module."""
        self._note(_Note(itertools.repeat(names), dict(names), memory), len(names))
        for name, value in users_code.named(names):
            self._follow([value], memory._replace(place=f"{memory.place}.{name}"))

    def _visit_variable(self, read: Callable[[], object], memory: Memory) -> None:
        if not isinstance(value := read(), types.ModuleType):
            self._note(_note_of(read, memory))
        self._follow([value], memory)

    def _visit_function(self, function: types.FunctionType, memory: Memory) -> None:
        namespace = function.__globals__
        if not users_code.is_users(namespace.get("__name__"), self._own_packages):
            return self._follow([getattr(function, "__wrapped__", None)], memory)
        global_names, assigned, modules = users_code.names_used(function.__code__)
        for name in global_names:
            # A move may be the first to set it, even if it has a builtin's name.
            if name in namespace or name in assigned or not hasattr(builtins, name):
                shared = Memory(f"the global {name}", is_shared=True)
                self._visit_variable(functools.partial(namespace.get, name), shared)
        self._follow(map(sys.modules.get, modules), memory)
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        for name, cell in cells:
            inner = memory._replace(place=f"the variable {name}")
            self._visit_variable(functools.partial(_contents_of, cell), inner)
        defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        self._follow(defaults, memory._replace(place=f"a default of {function.__name__}"))
        self._visit_names(vars(function), memory)

    def _visit_contents(self, thing: Any, memory: Memory) -> None:
        """What an object holds apart from its attributes."""
        if isinstance(thing, tuple | frozenset):
            self._follow(thing, memory)
        elif isinstance(thing, _CONTAINERS):
            base = next(each for each in _CONTAINERS if isinstance(thing, each))
            if len(thing) > _QUICK_ITEMS:  # Most changes to a large table add to it.
                self._note(_note_of(thing.__len__, memory))
            self._note(_Note(itertools.repeat(thing), base(thing), memory), len(thing))
            self._follow(thing.values() if isinstance(thing, dict) else thing, memory)
        elif isinstance(thing, types.MappingProxyType):
            self._visit_names(thing, memory)
        elif isinstance(thing, np.ndarray):
            self._visit_array(thing, memory)
        elif is_tensor(thing) and thing.is_inference():  # torch counts the writes to any other.
            self._note(_note_of(thing.tolist, memory), thing.numel())
        elif is_tensor(thing):
            self._note(_note_of(lambda: thing._version, memory))
        elif not (_is_written_in_python(type(thing)) or isinstance(thing, random.SystemRandom)):
            self._visit_pickle(thing, memory)

    def _visit_pickle(self, thing: object, memory: Memory) -> None:
        try:
            note = _note_of(functools.partial(pickle.dumps, thing), memory)
        except Exception:
            return self._hide(memory, f"a {type(thing).__name__} that cannot be looked into")
        if isinstance(thing, GENERATORS):
            self.generators.append(note._replace(memory=memory._replace(is_chance=True)))
        else:
            self._note(note, len(note.held) // _BYTES_AN_ITEM)

    def _visit_array(self, array: np.ndarray, memory: Memory) -> None:
        if array.dtype.hasobject:
            self._follow(array.flat, memory)
        if not array.flags.writeable:
            return
        if array.nbytes > _MOST_BYTES:
            return self._hide(memory, "which is too large to watch unless it is read-only")
        items = array.nbytes // _BYTES_AN_ITEM
        read = array.tobytes if items < _QUICK_ITEMS else lambda: zlib.crc32(array.tobytes())
        self._note(_note_of(read, memory), items)

    def _visit_attributes(self, thing: object, memory: Memory) -> None:
        if isinstance(thing, GENERATORS) or is_tensor(thing):
            return
        self._follow([type(thing)], memory)
        with contextlib.suppress(AttributeError):
            self._visit_names(object.__getattribute__(thing, "__dict__"), memory)
        for name in users_code.slots_of(type(thing)):
            inner = memory._replace(place=f"{memory.place}.{name}")
            self._visit_variable(functools.partial(getattr, thing, name, None), inner)


def _note_of(read: Callable[[], object], memory: Memory) -> _Note:
    return _Note(itertools.starmap(read, itertools.repeat(())), read(), memory)


def _widest_change(notes: Iterable[_Note]) -> Memory | None:
    """A place that has changed: a shared one, if any has."""
    changed = [note for note in notes if note.has_changed()]
    if not changed:
        return None
    readings, held, memory = max(changed, key=lambda note: note.memory.is_shared)
    if isinstance(held, dict) and isinstance(now := next(readings), Mapping):
        for name in now:
            if str(name).isidentifier() and (name not in held or now[name] is not held[name]):
                return memory._replace(place=f"{memory.place}.{name}")
    return memory


def _keeps_only_caches(kind: type) -> bool:
    return package_of(kind.__module__) in OUR_PACKAGES + _RUNTIMES


def _is_written_in_python(kind: type) -> bool:
    """Whether its objects have nothing but their attributes."""
    makers = (vars(cls).get("__new__") for cls in kind.__mro__)
    native = next(maker for maker in makers if isinstance(maker, types.BuiltinFunctionType))
    return native is object.__new__ and kind.__flags__ & _IS_HEAP_TYPE != 0


def _contents_of(cell: types.CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # The variable has no value yet.
        return None
