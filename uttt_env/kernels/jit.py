"""The decorators that compile kernels. Nothing compiles before its first call.

Kernels never allocate, so they run without Numba's reference counting: callers pass every array.
"""

import inspect
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

from numba import njit
from numba.extending import overload

from uttt_env.kernels.cache import KernelCache

# Numba infers the machine types inside kernels; these names only say what a value means.
Bits: TypeAlias = Any  # uint64
Index: TypeAlias = Any  # an integer of any width
Real: TypeAlias = Any  # float32 or float64
State: TypeAlias = Any  # a game's NamedTuple of uint64
Array: TypeAlias = Any  # a C-contiguous array

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
INLINE_OPTIONS = {**_OPTIONS, "no_cpython_wrapper": True, "forceinline": True}

# Inside a `game_kernel`, a state of the game that it was compiled for. Only its type matters.
GAME: State = None


def inline(function: Callable[..., Any]) -> Any:
    """A helper for kernels. It cannot be called from Python."""
    return njit(**INLINE_OPTIONS)(function)


def kernel(function: Callable[..., Any], *sources: Path) -> Any:
    """A cached entry point that releases the GIL."""
    compiled = njit(nogil=True, **_OPTIONS)(function)
    name = f"{function.__module__}.{function.__qualname__}"
    compiled._cache = KernelCache(name, (Path(inspect.getfile(function)).parent, *sources))
    return compiled


class game_kernel(dict[Any, Any]):
    """An entry point written once for all games: `function[rules](...)` calls it for one game.

    Each game gets a copy of the function in which `GAME` is one of its states. Passing that state
    as an argument instead would cost several microseconds a call.
    """

    def __init__(self, function: Any) -> None:
        self._function = function

    def __missing__(self, rules: Any) -> Any:
        names = {**self._function.__globals__, "GAME": rules.blank}
        copy = types.FunctionType(self._function.__code__, names)
        copy.__qualname__ += f".{type(rules.blank).__name__}"
        return self.setdefault(rules, kernel(copy, rules.source))


def generic(declaration: Callable[..., Any]) -> Any:
    """Like `functools.singledispatch`, resolved at compile time on a NamedTuple's class."""
    implementations: dict[type, Callable[..., Any]] = {}

    @overload(declaration, jit_options=INLINE_OPTIONS, strict=False)
    def resolve(first: Any, *others: Any) -> Any:
        return implementations.get(first.instance_class, implementations.get(object))

    def register(cls: type) -> Callable[[Any], Any]:
        return lambda function: implementations.setdefault(cls, function)

    vars(declaration).update(register=register, implementations=implementations)
    return declaration
