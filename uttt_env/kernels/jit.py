"""The decorators that compile kernels. Nothing compiles before its first call.

Kernels never allocate, so they run without Numba's reference counting: callers pass every array.
The cache and the compilers use Numba's private classes, so the project bounds Numba's version.
"""

import types
from collections.abc import Callable
from typing import Any, TypeAlias

from numba import njit
from numba.extending import overload

from uttt_env.kernels import sources
from uttt_env.kernels.cache import KernelCache
from uttt_env.kernels.compiler import HelperCompiler, KernelCompiler

# Numba infers the machine types inside kernels; these names only say what a value means.
Bits: TypeAlias = Any  # uint64
Index: TypeAlias = Any  # an integer of any width
Real: TypeAlias = Any  # float32 or float64
State: TypeAlias = Any  # a game's NamedTuple of uint64
Array: TypeAlias = Any  # a C-contiguous array

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
INLINE_OPTIONS = {
    **_OPTIONS,
    "no_cpython_wrapper": True,
    "forceinline": True,
    "pipeline_class": HelperCompiler,
}

# Inside a `game_kernel`, a state of the game that it was compiled for. Only its type matters.
GAME: State = None


def inline(function: Callable[..., Any]) -> Any:
    """A helper for kernels. It cannot be called from Python."""
    sources.note(function)
    return njit(**INLINE_OPTIONS)(function)


def kernel(function: Callable[..., Any], state_class: type | None = None) -> Any:
    """A cached entry point that releases the GIL."""
    sources.note(function)
    compiled = njit(nogil=True, pipeline_class=KernelCompiler, **_OPTIONS)(function)
    compiled._cache = KernelCache(function, state_class)
    return compiled


class game_kernel(dict[Any, Any]):
    """An entry point written once for all games: `function[rules](...)` calls it for one game.

    Each game gets a copy of the function in which `GAME` is one of its states. Passing that state
    as an argument instead would cost several microseconds a call.
    """

    def __init__(self, function: Any) -> None:
        sources.note(function)
        self._function = function

    def __missing__(self, rules: Any) -> Any:
        names = {**self._function.__globals__, "GAME": rules.blank}
        copy = types.FunctionType(self._function.__code__, names)
        copy.__qualname__ += f".{type(rules.blank).__name__}"
        return self.setdefault(rules, kernel(copy, type(rules.blank)))


def generic(declaration: Callable[..., Any]) -> Any:
    """Like `functools.singledispatch`, resolved at compile time on a NamedTuple's class.

    A subclass inherits what is registered for its base, which lets two games share their rules.
    """
    implementations: dict[type, Callable[..., Any]] = {}

    @overload(declaration, jit_options=INLINE_OPTIONS, strict=False)
    def resolve(first: Any, *others: Any) -> Any:
        bases = first.instance_class.__mro__
        return next((implementations[base] for base in bases if base in implementations), None)

    def register(cls: type) -> Callable[[Any], Any]:
        def add(function: Callable[..., Any]) -> Callable[..., Any]:
            sources.note(function, registered_for=cls)
            return implementations.setdefault(cls, function)

        return add

    vars(declaration).update(register=register)
    return declaration
