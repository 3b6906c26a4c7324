"""Whether a move has changed anything that an agent can reach.

A `Watch` starts from the agent, and follows attributes, items, classes, closures, defaults, and the
globals that the user's own code names. It notes what each place holds, to compare that later.
"""

import collections
import contextlib
import dataclasses
import dis
import enum
import functools
import operator
import os
import pickle
import random
import sys
import types
import zlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from uttt_env.agents import users_code
from uttt_env.agents.users_code import GENERATORS, OUR_PACKAGES, all_code, is_tensor, package_of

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
_IS_HEAP_TYPE = 1 << 9  # in a class's flags: it was made while the program ran
_QUICK_ITEMS = 300  # that are compared after every move
_MOST_PLACES, _MOST_BYTES = 300_000, 2**27
_BYTES_AN_ITEM = 64  # of an array, which take as long to compare as one item of a list


class Memory(NamedTuple):
    """Something that an agent keeps."""

    place: str  # such as `self.plan`
    is_shared: bool = False  # whether a new object of its class would have it too
    is_chance: bool = False  # whether it is only a random generator


@dataclasses.dataclass(frozen=True)
class _Itself:
    """Reads a container as it is, to be compared with a copy."""

    container: object

    def __call__(self) -> object:
        return self.container


class _Note(NamedTuple):
    read: Callable[[], object]
    held: object  # what `read` returned at first
    memory: Memory

    def has_changed(self) -> bool:
        try:
            return bool(self.read() != self.held)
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
        # Containers are compared with their copies in one call, which is quicker than reading each.
        containers = [note for note in self._quick if isinstance(note.read, _Itself)]
        others = [note for note in self._quick if not isinstance(note.read, _Itself)]
        self._containers = [note.read() for note in containers]
        self._copies = [note.held for note in containers]
        self._reads, self._held = [note.read for note in others], [note.held for note in others]
        self.has_slow_part = bool(self._slow)

    def quick_change(self) -> Memory | None:
        try:
            if (
                self._containers == self._copies
                and [*map(operator.call, self._reads)] == self._held
            ):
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

    def _note(self, read: Callable[[], object], held: object, items: int, memory: Memory) -> None:
        if self._quick_items + items < _QUICK_ITEMS:
            self._quick_items += items + 4  # A call costs as much as a few items.
            self._quick.append(_Note(read, held, memory))
        else:
            self._slow.append(_Note(read, held, memory))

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
        self._note(_Itself(names), dict(names), len(names), memory)
        for name, value in users_code.named(names):
            self._follow([value], memory._replace(place=f"{memory.place}.{name}"))

    def _visit_function(self, function: types.FunctionType, memory: Memory) -> None:
        namespace = function.__globals__
        if not users_code.is_users(namespace.get("__name__"), self._own_packages):
            return self._follow([getattr(function, "__wrapped__", None)], memory)
        names = {name for code in all_code(function.__code__) for name in code.co_names}
        for name in sorted(names):
            shared = Memory(f"the global {name}", is_shared=True)
            self._follow([namespace.get(name, sys.modules.get(name))], shared)
            if not isinstance(namespace.get(name), type | types.ModuleType):
                read = functools.partial(namespace.get, name)
                if name in namespace or name in _stored_globals(function.__code__):
                    self._note(read, read(), 0, shared)
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        for name, cell in cells:
            inner = memory._replace(place=f"the variable {name}")
            read = functools.partial(_contents_of, cell)
            self._note(read, read(), 0, inner)
            self._follow([read()], inner)
        defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        self._follow(defaults, memory._replace(place=f"a default of {function.__name__}"))
        self._visit_names(vars(function), memory)

    def _visit_contents(self, thing: Any, memory: Memory) -> None:
        """What an object holds apart from its attributes."""
        if isinstance(thing, tuple | frozenset):
            self._follow(thing, memory)
        elif isinstance(thing, dict | list | set | collections.deque):
            base: Any = next(
                c for c in (dict, list, set, collections.deque) if isinstance(thing, c)
            )
            if len(thing) > _QUICK_ITEMS:  # Most changes to a large table add to it.
                self._note(thing.__len__, len(thing), 0, memory)
            self._note(_Itself(thing), base(thing), len(thing), memory)
            self._follow(thing.values() if isinstance(thing, dict) else thing, memory)
        elif isinstance(thing, types.MappingProxyType):
            self._visit_names(thing, memory)
        elif isinstance(thing, np.ndarray):
            self._visit_array(thing, memory)
        elif is_tensor(thing):
            # torch counts the writes to a tensor, unless that was made for inference.
            read = thing.tolist if thing.is_inference() else lambda: thing._version
            self._note(read, read(), thing.numel() if thing.is_inference() else 0, memory)
        elif not _is_written_in_python(type(thing)):
            read = functools.partial(pickle.dumps, thing)
            try:
                held = read()
            except Exception:
                if not isinstance(thing, random.SystemRandom):
                    self._hide(memory, f"a {type(thing).__name__} that cannot be looked into")
            else:
                if isinstance(thing, GENERATORS):
                    self.generators.append(_Note(read, held, memory._replace(is_chance=True)))
                else:
                    self._note(read, held, len(held) // _BYTES_AN_ITEM, memory)

    def _visit_array(self, array: np.ndarray, memory: Memory) -> None:
        if array.dtype.hasobject:
            self._follow(array.flat, memory)
        if not array.flags.writeable:
            return
        if array.nbytes > _MOST_BYTES:
            return self._hide(memory, "which is too large to watch unless it is read-only")
        items = array.nbytes // _BYTES_AN_ITEM
        read = array.tobytes if items < _QUICK_ITEMS else lambda: zlib.crc32(array.tobytes())
        self._note(read, read(), items, memory)

    def _visit_attributes(self, thing: object, memory: Memory) -> None:
        if isinstance(thing, GENERATORS) or is_tensor(thing):
            return
        self._follow([type(thing)], memory)
        with contextlib.suppress(AttributeError):
            self._visit_names(object.__getattribute__(thing, "__dict__"), memory)
        for name in users_code.slots_of(type(thing)):
            inner = memory._replace(place=f"{memory.place}.{name}")
            read = functools.partial(getattr, thing, name, None)
            self._note(read, read(), 0, inner)
            self._follow([read()], inner)


def _widest_change(notes: Iterable[_Note]) -> Memory | None:
    """A place that has changed: a shared one, if any has."""
    changed = [note for note in notes if note.has_changed()]
    if not changed:
        return None
    read, held, memory = max(changed, key=lambda note: note.memory.is_shared)
    if isinstance(held, dict) and isinstance(now := read(), Mapping):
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


@functools.lru_cache(maxsize=1024)
def _stored_globals(code: types.CodeType) -> frozenset[str]:
    """The globals that some code assigns to, which may not exist yet."""
    steps = (step for each in all_code(code) for step in dis.get_instructions(each))
    return frozenset(step.argval for step in steps if step.opname == "STORE_GLOBAL")
