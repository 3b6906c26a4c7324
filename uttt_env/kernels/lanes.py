"""Operations that take one word, or a vector with one game's word in each lane.

A game whose `play` has no branches, and uses only these and the integer operators, compiles from
the same source for one state and for several states side by side.
"""

import functools
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from uttt_env.kernels.bits import call_llvm, cpu_has, emit_deposit, has_fast_pdep
from uttt_env.kernels.vectors import LANE_INDEX, Vector, address, broadcast, shuffle

_WORD = ir.IntType(64)


def _lanes_of(builder: Any, value: Any) -> list[Any]:
    if not isinstance(value.type, ir.VectorType):
        return [value]
    return [builder.extract_element(value, LANE_INDEX(i)) for i in range(value.type.count)]


def _from_lanes(builder: Any, words: list[Any]) -> Any:
    vector = ir.VectorType(words[0].type, len(words))(ir.Undefined)
    for lane, word in enumerate(words):
        vector = builder.insert_element(vector, word, LANE_INDEX(lane))
    return vector


def _concatenate(builder: Any, vectors: list[Any]) -> Any:
    while len(vectors) > 1:
        both = range(2 * vectors[0].type.count)
        vectors = [
            shuffle(builder, vectors[i], vectors[i + 1], both) for i in range(0, len(vectors), 2)
        ]
    return vectors[0]


def _words_like(kind: Any) -> Any:
    return Vector(types.uint64, kind.count) if isinstance(kind, Vector) else types.uint64


@intrinsic
def select(typing: Any, condition: Any, yes: Any, no: Any) -> Any:
    """`yes if condition else no` on words, without a branch: for conditions that are coin flips."""
    words = _words_like(condition)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = context.get_value_type(words)
        chosen = builder.select(args[0], *(broadcast(builder, arg, kind) for arg in args[1:]))
        chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
        return chosen

    return words(condition, _words_like(yes), _words_like(no)), emit


@intrinsic
def true_lanes(typing: Any, condition: Any) -> Any:
    """A word with bit i set where the condition holds in lane i."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(args[0], ir.IntType(getattr(condition, "count", 1)))
        return builder.zext(bits, _WORD)

    return types.uint64(condition), emit


@intrinsic
def look_up_row(typing: Any, table: Any, index: Any) -> Any:
    """Row `index` of a table of words with 8 columns, as a tuple."""
    row = types.UniTuple(_words_like(index), 8)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.VectorType(_WORD, 8)
        starts = [builder.mul(lane, _WORD(8)) for lane in _lanes_of(builder, args[1])]
        places = [address(context, builder, table, args[0], start, kind) for start in starts]
        if not isinstance(index, Vector):
            first = builder.bitcast(places[0], _WORD.as_pointer())
            columns = [builder.load(builder.gep(first, [_WORD(k)])) for k in range(8)]
        else:
            rows = _concatenate(builder, [builder.load(place, align=8) for place in places])
            columns = [shuffle(builder, rows, rows, range(k, 8 * index.count, 8)) for k in range(8)]
        return context.make_tuple(builder, row, columns)

    return row(table, _words_like(index)), emit


@intrinsic
def stack(typing: Any, like: Any, four: Any) -> Any:
    """Four values end to end in one vector, each with as many lanes as `like`."""
    words = _words_like(like)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = context.get_value_type(words)
        parts = [broadcast(builder, p, kind) for p in cgutils.unpack_tuple(builder, args[1])]
        return (_concatenate if isinstance(words, Vector) else _from_lanes)(builder, parts)

    return Vector(types.uint64, 4 * getattr(words, "count", 1))(like, four), emit


@intrinsic
def unstack_or(typing: Any, stacked: Any) -> Any:
    """The union of the four parts of a `stack`."""
    count = stacked.count // 4

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = args[0]
        for half in (2 * count, count):
            halves = (shuffle(builder, value, value, range(k, k + half)) for k in (0, half))
            value = builder.or_(*halves)
        return value if count > 1 else builder.extract_element(value, LANE_INDEX(0))

    return (Vector(types.uint64, count) if count > 1 else types.uint64)(stacked), emit


@intrinsic
def restack_or(typing: Any, stacked: Any) -> Any:
    """`unstack_or`, in all four parts of a stack, without leaving the vector registers."""
    lanes = range(stacked.count)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = args[0]
        for gap in (stacked.count // 4, stacked.count // 2):
            value = builder.or_(value, shuffle(builder, value, value, [i ^ gap for i in lanes]))
        return value

    return stacked(stacked), emit


@functools.cache
def has_wide_vectors() -> bool:
    """Whether the CPU has AVX-512's 32 registers, and counts the bits of a vector in one step."""
    return cpu_has("avx512vpopcntdq") and has_fast_pdep()


@intrinsic
def popcount_lanes(typing: Any, wide: Any) -> Any:
    """`popcount`, in each lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return call_llvm(builder, f"llvm.ctpop.v{wide.count}i64", args[0].type, args)

    return wide(wide), emit


@intrinsic
def deposit_lanes(typing: Any, values: Any, masks: Any) -> Any:
    """In each lane, the value's low bits moved to the mask's set bits. It needs `has_fast_pdep`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(*(_lanes_of(builder, arg) for arg in args), strict=True)
        words = [emit_deposit(builder, value, mask) for value, mask in pairs]
        return _from_lanes(builder, words)

    return values(values, masks), emit


@intrinsic(prefer_literal=True)
def load_lanes(typing: Any, like: Any, states: Any, first: Any, count: Any) -> Any:
    """`count` rows of `states`, a constant number, as one state of the same game as `like`."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    width, lanes = len(like), count.literal_value
    wide = types.NamedUniTuple(Vector(types.uint64, lanes), width, like.instance_class)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, start = ir.VectorType(_WORD, lanes * width), builder.mul(args[2], _WORD(width))
        rows = builder.load(address(context, builder, states, args[1], start, kind), align=8)
        fields = [shuffle(builder, rows, rows, range(k, kind.count, width)) for k in range(width)]
        return context.make_tuple(builder, wide, fields)

    return wide(like, states, types.uint64, count), emit


@intrinsic
def lane_of(typing: Any, wide: Any, lane: Any) -> Any:
    """One lane of a tuple of vectors, as a tuple of the same class."""
    narrow = types.NamedUniTuple(types.uint64, len(wide), wide.instance_class)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        fields = cgutils.unpack_tuple(builder, args[0])
        words = [builder.extract_element(field, args[1]) for field in fields]
        return context.make_tuple(builder, narrow, words)

    return narrow(wide, types.uint64), emit
