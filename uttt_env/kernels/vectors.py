"""Fixed-size vectors for kernels: LLVM turns them into whatever SIMD the CPU has.

`+ - * & | ^ ~ << >> == != < >` work lane by lane, between two vectors or a vector and a number.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

from uttt_env.kernels.bits import call_llvm, cpu_has

LANE_INDEX = ir.IntType(32)


class Vector(types.Type):
    """The Numba type of `count` numbers of one `dtype`, held in registers."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        self.is_float = isinstance(dtype, types.Float)
        super().__init__(f"Vector_{dtype}_{count}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.count))


def broadcast(builder: Any, value: Any, kind: Any) -> Any:
    """Emit `value` in every lane of the LLVM type `kind`, unless it has that type already."""
    if value.type == kind:
        return value
    first = builder.insert_element(kind(ir.Undefined), value, LANE_INDEX(0))
    return shuffle(builder, first, first, [0] * kind.count)


def _define_operator(name: str, combine: Any, gives_truth: bool = False) -> None:
    class Typing(AbstractTemplate):
        def generic(self, args: Any, keywords: Any) -> Any:
            vectors = {arg for arg in args if isinstance(arg, Vector)}
            if len(vectors) != 1:
                return None
            (vector,) = vectors
            outcome = Vector(types.boolean, vector.count) if gives_truth else vector
            return outcome(*(arg if arg == vector else vector.dtype for arg in args))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = next(arg for arg in signature.args if isinstance(arg, Vector))
        kind = context.get_value_type(vector)
        return combine(builder, vector, *(broadcast(builder, arg, kind) for arg in args))

    for function in filter(None, (getattr(operator, f"__{i}{name}__", None) for i in ("", "i"))):
        infer_global(function)(Typing)
        for operands in (
            (Vector,),
            (Vector, Vector),
            (Vector, types.Number),
            (types.Number, Vector),
        ):
            lower_builtin(function, *operands)(emit)


def _instruction(unsigned: str, signed: str = "", real: str = "") -> Any:
    def combine(builder: Any, vector: Vector, *args: Any) -> Any:
        is_signed = signed and getattr(vector.dtype, "signed", False)
        return getattr(builder, real if vector.is_float else signed if is_signed else unsigned)(
            *args
        )

    return combine


def _comparison(relation: str) -> Any:
    compare = _instruction("icmp_unsigned", "icmp_signed", "fcmp_ordered")
    return lambda builder, vector, left, right: compare(builder, vector, relation, left, right)


def _extreme(relation: str) -> Any:
    compare = _comparison(relation)
    return lambda builder, vector, a, b: builder.select(compare(builder, vector, a, b), a, b)


_add, _larger, _smaller = _instruction("add", real="fadd"), _extreme(">"), _extreme("<")
for _name, _combine in {
    "add": _add,
    "sub": _instruction("sub", real="fsub"),
    "mul": _instruction("mul", real="fmul"),
    "and": _instruction("and_"),
    "or": _instruction("or_"),
    "xor": _instruction("xor"),
    "invert": _instruction("not_"),
    "lshift": _instruction("shl"),
    "rshift": _instruction("lshr", signed="ashr"),
}.items():
    _define_operator(_name, _combine)
for _name, _relation in {"eq": "==", "ne": "!=", "lt": "<", "gt": ">"}.items():
    _define_operator(_name, _comparison(_relation), gives_truth=True)


def shuffle(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    """Emit a constant choice of lanes from two vectors laid end to end."""
    indices = ir.Constant(ir.VectorType(LANE_INDEX, len(lanes)), [int(lane) for lane in lanes])
    return builder.shuffle_vector(first, second, indices)


def address(context: Any, builder: Any, array: Any, value: Any, index: Any, kind: Any) -> Any:
    """Emit the address of a vector at a flat `index`, checked if Numba's bounds checks are on."""
    fields = context.make_array(array)(context, builder, value)
    if context.enable_boundscheck:
        for end in (index, builder.add(index, index.type(kind.count - 1))):
            cgutils.do_boundscheck(context, builder, end, fields.nitems)
    return builder.bitcast(builder.gep(fields.data, [index]), kind.as_pointer())


@intrinsic(prefer_literal=True)
def load_vector(typing: Any, array: Any, index: Any, count: Any) -> Any:
    """`array.flat[index : index + count]`, for a constant `count`."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    vector = Vector(array.dtype, count.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = context.get_value_type(vector)
        return builder.load(address(context, builder, array, args[0], args[1], kind), align=1)

    return vector(array, types.intp, count), emit


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start to bring `array.flat[index]` into the CPU's cache, without waiting for it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        target = address(context, builder, array, args[0], args[1], ir.VectorType(ir.IntType(8), 1))
        to_read, to_level_2, is_data = LANE_INDEX(0), LANE_INDEX(2), LANE_INDEX(1)
        call_llvm(
            builder, "llvm.prefetch.p0", ir.VoidType(), [target, to_read, to_level_2, is_data]
        )

    return types.void(array, types.intp), emit


@intrinsic
def store_vector(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector to `array.flat[index:]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        target = address(context, builder, array, args[0], args[1], args[2].type)
        builder.store(args[2], target, align=1)

    return types.void(array, types.intp, Vector(array.dtype, vector.count)), emit


@intrinsic
def where(typing: Any, condition: Any, yes: Any, no: Any) -> Any:
    """The vector `yes` in lanes where the condition holds, else the number `no`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(args[0], args[1], broadcast(builder, args[2], args[1].type))

    return yes(condition, yes, yes.dtype), emit


@intrinsic
def clip(typing: Any, vector: Any, low: Any, high: Any) -> Any:
    """Each lane limited to the range from `low` to `high`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value, floor, ceiling = (broadcast(builder, arg, args[0].type) for arg in args)
        return _smaller(builder, vector, _larger(builder, vector, value, floor), ceiling)

    return vector(vector, vector.dtype, vector.dtype), emit


def _reducer(combine: Any) -> Any:
    """An intrinsic that folds a vector in halves: a fixed order, so every CPU rounds alike."""

    @intrinsic
    def reduce(typing: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value = args[0]
            while (half := value.type.count // 2) > 0:
                low = shuffle(builder, value, value, range(half))
                high = shuffle(builder, value, value, range(half, 2 * half))
                value = combine(builder, vector, low, high)
            return builder.extract_element(value, LANE_INDEX(0))

        return vector.dtype(vector), emit

    return reduce


reduce_sum, reduce_max, reduce_min = _reducer(_add), _reducer(_larger), _reducer(_smaller)


@intrinsic
def multiply_add(typing: Any, left: Any, right: Any) -> Any:
    """The products of two int16 vectors, summed to a few int32 lanes: most of a dot product."""
    lanes = 16 if cpu_has("avx512bw") and left.count % 32 == 0 else 8
    words, sums = Vector(types.int16, left.count), ir.VectorType(LANE_INDEX, lanes)

    def sum_pairs(builder: Any, parts: list[Any]) -> Any:
        if lanes == 16:
            return call_llvm(builder, "llvm.x86.avx512.pmaddw.d.512", sums, parts)
        if cpu_has("avx2"):
            return call_llvm(builder, "llvm.x86.avx2.pmadd.wd", sums, parts)
        products = builder.mul(*(builder.sext(p, ir.VectorType(LANE_INDEX, 16)) for p in parts))
        return builder.add(*(shuffle(builder, products, products, range(k, 16, 2)) for k in (0, 1)))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        total = sums(None)
        for start in range(0, words.count, 2 * lanes):
            parts = [shuffle(builder, arg, arg, range(start, start + 2 * lanes)) for arg in args]
            total = builder.add(total, sum_pairs(builder, parts))
        return total

    return Vector(types.int32, lanes)(words, words), emit


@intrinsic
def multiply_high(typing: Any, left: Any, right: Any) -> Any:
    """The upper halves of the products of two 16-bit vectors, read as unsigned."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wide = ir.VectorType(LANE_INDEX, left.count)
        products = builder.mul(*(builder.zext(arg, wide) for arg in args))
        return builder.trunc(builder.lshr(products, wide([16] * left.count)), args[0].type)

    return left(left, left), emit


def bit_spreader(sources: list[tuple[int, int]]) -> Any:
    """An intrinsic `spread(sets, out, start)` that writes single bits out as bytes of 0 or 1.

    `sets` is a tuple of (low word, high word) pairs. Byte `start + j` of `out` gets bit
    `sources[j][1]` of set `sources[j][0]`. It works 32 bytes at a time: shuffle the source bytes
    into place, keep one bit of each, and compare with zero.
    """
    byte, width = ir.IntType(8), min(32, len(sources))
    chunk = ir.VectorType(byte, width)
    offsets = sorted({*range(0, len(sources) - width, width), len(sources) - width})

    def as_bytes(builder: Any, pair: Any) -> Any:
        words = ir.VectorType(ir.IntType(64), 2)(ir.Undefined)
        for half in (0, 1):
            word = builder.extract_value(pair, half)
            words = builder.insert_element(words, word, LANE_INDEX(half))
        return builder.bitcast(words, ir.VectorType(byte, 16))

    @intrinsic
    def spread(typing: Any, sets: Any, out: Any, start: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            raw = [as_bytes(builder, pair) for pair in cgutils.unpack_tuple(builder, args[0])]
            for offset in offsets:
                wanted = sources[offset : offset + width]
                kept = chunk(None)
                for number, source in enumerate(raw):
                    placed = shuffle(builder, source, source, [bit // 8 for _, bit in wanted])
                    mask = chunk([(owner == number) << bit % 8 for owner, bit in wanted])
                    kept = builder.or_(kept, builder.and_(placed, mask))
                flags = builder.zext(builder.icmp_unsigned("!=", kept, chunk(None)), chunk)
                index = builder.add(args[2], args[2].type(offset))
                builder.store(flags, address(context, builder, out, args[1], index, chunk), align=1)

        return types.void(sets, out, types.intp), emit

    return spread
