"""Single machine instructions that Numba has no name for, and the k-th set bit."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, overload

from uttt_env.kernels.jit import INLINE_OPTIONS, Bits, Index, inline

u64: Any = np.uint64  # Mixing uint64 with a signed integer silently gives int64 or float64.
i64: Any = np.int64
f32: Any = np.float32
f64: Any = np.float64
ZERO, ONE, ALL = u64(0), u64(1), u64(2**64 - 1)
_WORD = ir.IntType(64)


def call_llvm(builder: Any, name: str, result: Any, arguments: Any) -> Any:
    """Emit a call to an LLVM intrinsic."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def cpu_has(feature: str) -> bool:
    """Whether Numba is compiling for a CPU with this LLVM feature."""
    return f"+{feature}" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


def has_fast_pdep() -> bool:
    """`pdep` needs BMI2, and AMD ran it in slow microcode before Zen 3."""
    cpu = cpu_target.target_context.codegen().magic_tuple()[1]
    return cpu_has("bmi2") and not cpu.startswith(("bdver", "znver1", "znver2"))


@intrinsic
def popcount(typing: Any, bits: Any) -> Any:
    """The number of set bits."""
    return types.uint64(types.uint64), lambda context, builder, _, args: builder.ctpop(args[0])


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The index of the lowest set bit; 64 if there is none."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.false_bit)

    return types.uint64(types.uint64), emit


@intrinsic
def is_raised(typing: Any, flag: Any) -> Any:
    """Read a one-byte array that another thread may set, afresh each time."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        return cgutils.is_true(builder, builder.load_atomic(data, "monotonic", 1))

    return types.boolean(flag), emit


def emit_deposit(builder: Any, value: Any, mask: Any) -> Any:
    """Emit `pdep`."""
    return call_llvm(builder, "llvm.x86.bmi.pdep.64", _WORD, [value, mask])


@intrinsic
def _deposit(typing: Any, value: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit_deposit(builder, *args)

    return types.uint64(types.uint64, types.uint64), emit


def _nth_bit_pdep(bits: Bits, n: Index) -> Bits:
    return lowest_bit(_deposit(ONE << n, bits))


def _nth_bit_portable(bits: Bits, n: Index) -> Bits:
    for _ in range(n):
        bits &= bits - ONE
    return lowest_bit(bits)


def nth_bit(bits: Bits, n: Index) -> Bits:
    """The index of set bit number `n`, counting from 0 at the low end."""


@overload(nth_bit, strict=False, jit_options=INLINE_OPTIONS)
def _choose_nth_bit(bits: Any, n: Any) -> Any:
    return _nth_bit_pdep if has_fast_pdep() else _nth_bit_portable


@inline
def has_bit(bits: Bits, index: Index) -> bool:
    return (bits >> u64(index)) & ONE != ZERO
