"""A vector type for kernels, and arithmetic on it that gives the same bits on every CPU.

Numba's auto-vectoriser does not come near the hardware's peak, so vectors are LLVM's own. LLVM splits
them into whatever registers the CPU has, and each lane is plain IEEE arithmetic at any width.
Operators work as on numbers. A number beside a vector is cast to its element type and repeated.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from broodswarm.core.jit import inlined
from broodswarm.core.protocols import Floats

LANES = 16

Vector = Any
"""A value of `VectorType`. It exists only inside kernels."""


def padded(size: int) -> int:
    """`size`, rounded up to whole vectors."""
    return -(-size // LANES) * LANES


def aligned_zeros(shape: tuple[int, ...]) -> Floats:
    """Zeros that start on a cache line: a load across two lines takes twice as long."""
    size = math.prod(shape)
    memory = np.zeros(size + LANES, np.float32)
    start = -memory.ctypes.data // memory.itemsize % LANES
    return memory[start : start + size].reshape(shape)


class VectorType(types.Type):
    def __init__(self, element: types.Type, width: int = LANES) -> None:
        self.element, self.width = element, width
        super().__init__(f"{element}x{width}")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        element = manager.lookup(kind.element).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.width))


def _common_type(*kinds: Any) -> Any:
    """The widest vector among the operands, or float32 if all are numbers."""
    vectors = [kind for kind in kinds if isinstance(kind, VectorType)]
    return max(vectors, key=lambda kind: kind.width, default=types.float32)


def _convert(context: Any, builder: Any, value: Any, source: Any, target: Any) -> Any:
    if source == target or not isinstance(target, VectorType):
        return context.cast(builder, value, source, target)
    empty = context.get_value_type(target)(ir.Undefined)
    number = context.cast(builder, value, source, target.element)
    first_lane = ir.VectorType(cgutils.int32_t, target.width)(None)
    return builder.shuffle_vector(
        builder.insert_element(empty, number, cgutils.int32_t(0)), empty, first_lane
    )


def _lanewise(emit: Callable[..., Any], *kinds: Any, element: Any = None) -> Any:
    """An intrinsic's signature and code: `emit(builder, *operands)` on operands of one type."""
    common = _common_type(*kinds)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        pairs = zip(values, kinds, strict=True)
        return emit(builder, *(_convert(context, builder, value, kind, common) for value, kind in pairs))

    return (VectorType(element, common.width) if element else common)(*kinds), generate


def _call(builder: Any, name: str, *operands: Any) -> Any:
    kind = operands[0].type
    suffix = f"v{kind.count}f32" if isinstance(kind, ir.VectorType) else "f32"
    signature = ir.FunctionType(kind, [operand.type for operand in operands])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, signature, f"{name}.{suffix}"), operands
    )


def _define_operator(symbol: Any, on_floats: str, on_integers: str, *comparison: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        name = on_floats if _common_type(a, b).element == types.float32 else on_integers

        def emit(builder: Any, x: Any, y: Any) -> Any:
            return getattr(builder, name)(*comparison, x, y)

        return _lanewise(emit, a, b, element=types.boolean if comparison else None)

    @overload(symbol, jit_options={"forceinline": True, "no_cfunc_wrapper": True})
    def on_vectors(a, b):  # type: ignore[no-untyped-def]  # Numba compares annotations with the lambda's
        return (lambda a, b: apply(a, b)) if isinstance(_common_type(a, b), VectorType) else None


_define_operator(operator.add, "fadd", "add")
_define_operator(operator.sub, "fsub", "sub")
_define_operator(operator.mul, "fmul", "mul")
_define_operator(operator.truediv, "fdiv", "udiv")
_define_operator(operator.and_, "and_", "and_")
_define_operator(operator.xor, "xor", "xor")
_define_operator(operator.rshift, "lshr", "lshr")
_define_operator(operator.lt, "fcmp_ordered", "icmp_signed", "<")
_define_operator(operator.ne, "fcmp_unordered", "icmp_signed", "!=")


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a × b + c in float32, rounded once."""
    return _lanewise(lambda builder, *abc: _call(builder, "llvm.fma", *abc), a, b, c)


@intrinsic
def sqrt(_: Any, x: Any) -> Any:
    return _lanewise(lambda builder, x: _call(builder, "llvm.sqrt", x), x)


@intrinsic
def magnitude(_: Any, x: Any) -> Any:
    return _lanewise(lambda builder, x: _call(builder, "llvm.fabs", x), x)


@intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    """`b` if either is NaN."""
    return _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b), a, b)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    """`b` if either is NaN."""
    return _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b), a, b)


@intrinsic
def zero_where(_: Any, mask: Any, x: Any) -> Any:
    return x(mask, x), lambda _, builder, __, values: builder.select(
        values[0], values[1].type(None), values[1]
    )


@intrinsic
def any_lane(_: Any, mask: Any) -> Any:
    bits = ir.IntType(mask.width)
    return _of(
        mask,
        types.boolean,
        lambda builder, x, _: builder.icmp_unsigned("!=", builder.bitcast(x, bits), bits(0)),
    )


def _of(source: Any, target: Any, emit: Callable[..., Any]) -> Any:
    """An intrinsic's signature and code: `emit(builder, value, LLVM type of the result)`."""
    return target(source), lambda context, builder, _, values: emit(
        builder, *values, context.get_value_type(target)
    )


@intrinsic
def bits_of(_: Any, x: Any) -> Any:
    return _of(x, VectorType(types.uint32, x.width), ir.IRBuilder.bitcast)


@intrinsic
def from_bits(_: Any, bits: Any) -> Any:
    return _of(bits, VectorType(types.float32, bits.width), ir.IRBuilder.bitcast)


@intrinsic
def to_floats(_: Any, integers: Any) -> Any:
    return _of(integers, VectorType(types.float32, integers.width), ir.IRBuilder.sitofp)


@intrinsic
def to_integers(_: Any, x: Any) -> Any:
    """Rounds toward zero. Every lane must fit in 31 bits."""
    return _of(x, VectorType(types.uint32, x.width), ir.IRBuilder.fptosi)


@intrinsic
def lane(_: Any, vector: Any, index: Any) -> Any:
    return vector.element(vector, types.intp), lambda _, builder, __, values: builder.extract_element(*values)


@intrinsic
def lane_numbers(_: Any) -> Any:
    kind = VectorType(types.uint32)
    return kind(), lambda context, *_: context.get_value_type(kind)(list(range(LANES)))


@intrinsic(prefer_literal=True)
def zeros(_: Any, width: Any) -> Any:
    """A vector of a constant width. One of several registers keeps that many operations in flight."""
    kind = VectorType(types.float32, width.literal_value)
    return kind(width), lambda context, *_: context.get_value_type(kind)(None)


def _address(context: Any, builder: Any, signature: Any, values: Any, kind: Any) -> Any:
    """Where (array, flat index), the first two arguments, point."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(
        builder.gep(data, [values[1]], inbounds=True), context.get_value_type(kind).as_pointer()
    )


@intrinsic
def load_like(_: Any, array: Any, index: Any, like: Any) -> Any:
    """As many elements as `like` has, from a flat index of a contiguous array. Nothing checks the bounds."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, like), align=4)

    return like(array, types.intp, like), generate


@intrinsic
def load_where(_: Any, array: Any, index: Any, mask: Any) -> Any:
    """Zero in the other lanes, whose memory is not touched."""
    kind = VectorType(types.float32, mask.width)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        zero = context.get_value_type(kind)(None)
        operands = [_address(context, builder, signature, values, kind), cgutils.int32_t(4), values[2], zero]
        function = ir.FunctionType(zero.type, [operand.type for operand in operands])
        name = f"llvm.masked.load.v{mask.width}f32.p0"
        return builder.call(cgutils.get_or_insert_function(builder.module, function, name), operands)

    return kind(array, types.intp, mask), generate


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, value), align=4)

    return types.void(array, types.intp, value), generate


@inlined
def load(array: Floats, index: int) -> Vector:
    return load_like(array, index, zeros(LANES))


@inlined
def peek(array: Floats, index: int) -> np.float32:
    """One element at a flat index, without Numba's test for a negative one."""
    return load_like(array, index, np.float32(0))


@inlined
def clamp(x: Vector, limit: float) -> Vector:
    """Within ±limit. NaN stays NaN."""
    return maximum(-limit, minimum(limit, x))


@inlined
def without_denormals(x: Vector) -> Vector:
    """Zero for what is about to decay into denormals, on which some CPUs are a hundred times slower."""
    return zero_where(magnitude(x) < 1e-30, x)


@inlined
def _quartic(s: Vector, s2: Vector, c1: float, c2: float, c3: float, c4: float) -> Vector:
    """1 + c1 s + ... + c4 s⁴, in Estrin's order: its chain of dependent steps is shorter than Horner's."""
    return fma(s2, fma(s2, c4, fma(s, c3, c2)), fma(s, c1, 1.0))


@inlined
def tanh(x: Vector) -> Vector:
    """Of a float32 or a vector, within 4e-7: an odd rational function, minimax on ±8.5 and constant beyond."""
    x = clamp(x, 8.5)
    s = x * x
    s2 = s * s
    p = _quartic(s, s2, 0.134158596, 3.53707909e-3, 2.12993909e-5, 1.43330334e-8)
    q = _quartic(s, s2, 0.467491865, 2.60344930e-2, 3.35377321e-4, 8.17189232e-7)
    return x * p / q


@inlined
def log(x: Vector) -> Vector:
    """Of a positive vector: x = m 2ᵉ with m near 1, and ln m = 2 artanh((m − 1) / (m + 1)) by its series."""
    root_half = 0x3F3504F3
    shifted = bits_of(x) + (0x3F800000 - root_half)
    exponent = to_floats((shifted >> 23) - 127)
    m = from_bits((shifted & 0x7FFFFF) + root_half)
    r = (m - 1.0) / (m + 1.0)
    s = r * r
    return fma(exponent, 0.693147181, (r + r) * _quartic(s, s * s, 1 / 3, 1 / 5, 1 / 7, 1 / 9))


@inlined
def sin(x: Vector) -> Vector:
    """Within ±π/2, to 4e-6, by its series."""
    s = x * x
    return x * _quartic(s, s * s, -1 / 6, 1 / 120, -1 / 5040, 1 / 362880)
