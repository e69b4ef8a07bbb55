"""Vector registers as Numba types, so that kernels read as scalar code and run LANES rows at once.

`Reals` is one double per lane. `Complexes` is a vector of real parts, then one of imaginary parts. Both have
+, - and *, and mix with each other and with plain floats. Kernels reach memory through bare pointers, which
index like arrays and must be aligned to a vector.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_jitable, register_model, type_callable

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
LANES = 8 if "+avx512f" in _FEATURES else 4

# Annotations for values that exist only in compiled code.
Reals: TypeAlias = Any
Complexes: TypeAlias = Any
Pointer: TypeAlias = Any

routine = register_jitable(error_model="numpy", no_rewrites=True)
inlined = register_jitable(error_model="numpy", no_rewrites=True, forceinline=True)
pasted = numba.njit(inline="always")  # has no code of its own, so its callees are optimised once less

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_FUSED = ("contract", "reassoc")  # lets sums of products become chains of fused multiply-adds


class _Lanes(types.Type):
    pass


_REALS, _COMPLEXES = _Lanes("Reals"), _Lanes("Complexes")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        super().__init__(manager, kind, _VECTOR if kind == _REALS else ir.ArrayType(_VECTOR, 2))


def _parts(builder: Any, value: Any) -> list[Any]:
    """The one or two vectors of a float, `Reals` or `Complexes`."""
    if isinstance(value.type, ir.ArrayType):
        return cgutils.unpack_tuple(builder, value)
    if value.type == _VECTOR:
        return [value]
    first = builder.insert_element(_VECTOR(None), value, cgutils.int32_t(0))
    return [builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, LANES)(None))]


def _whole(builder: Any, parts: list[Any]) -> Any:
    return parts[0] if len(parts) == 1 else cgutils.pack_array(builder, parts)


def _add(builder: Any, left: list[Any], right: list[Any]) -> list[Any]:
    sums = [builder.fadd(a, b, flags=_FUSED) for a, b in zip(left, right, strict=False)]
    return sums + left[len(sums) :] + right[len(sums) :]


def _subtract(builder: Any, left: list[Any], right: list[Any]) -> list[Any]:
    return _add(builder, left, [builder.fneg(part) for part in right])


def _multiply(builder: Any, left: list[Any], right: list[Any]) -> list[Any]:
    times = partial(builder.fmul, flags=_FUSED)
    if len(left) == 1 or len(right) == 1:
        return [times(a, b) for a in left for b in right]
    (a, b), (c, d) = left, right
    return _add(builder, [times(a, c), times(a, d)], [times(builder.fneg(b), d), times(b, c)])


def _define(symbol: Any, emit: Callable[..., list[Any]]) -> None:
    def result(left: Any, right: Any) -> Any:
        if isinstance(left, _Lanes) and (isinstance(right, _Lanes) or right == types.float64):
            return _COMPLEXES if _COMPLEXES in (left, right) else _REALS
        return None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _whole(builder, emit(builder, *(_parts(builder, value) for value in values)))

    type_callable(symbol)(lambda context: result)
    lower_builtin(symbol, _Lanes, _Lanes)(lower)
    lower_builtin(symbol, _Lanes, types.Float)(lower)


_define(operator.add, _add)
_define(operator.iadd, _add)
_define(operator.sub, _subtract)
_define(operator.mul, _multiply)


def _on_parts(result: Any, arguments: tuple[Any, ...], emit: Callable[..., list[Any]]) -> Any:
    """An intrinsic that maps the vectors of all its arguments to the vectors of its result."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _whole(builder, emit(builder, *(part for value in values for part in _parts(builder, value))))

    return result(*arguments), lower


def _llvm(name: str) -> Callable[..., list[Any]]:
    def emit(builder: Any, *vectors: Any) -> list[Any]:
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(vectors))
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f64")
        return [builder.call(function, vectors)]

    return emit


@intrinsic
def spread(typing: Any, number: Any) -> Any:
    """A float in every lane."""
    return _on_parts(_REALS, (types.float64,), lambda builder, vector: [vector])


@intrinsic
def opaque(typing: Any, value: Any) -> Any:
    """The same value, which the compiler may not trace back to a scalar and compute with as one."""
    return _on_parts(_REALS, (value,), _llvm("arithmetic.fence"))


@intrinsic
def join(typing: Any, real: Any, imag: Any) -> Any:
    """`Complexes` from two parts, each `Reals` or a float."""
    return _on_parts(_COMPLEXES, (real, imag), lambda builder, a, b: [a, b])


@intrinsic
def real(typing: Any, value: Any) -> Any:
    return _on_parts(_REALS, (value,), lambda builder, a, b: [a])


@intrinsic
def imag(typing: Any, value: Any) -> Any:
    return _on_parts(_REALS, (value,), lambda builder, a, b: [b])


@intrinsic
def conj(typing: Any, value: Any) -> Any:
    return _on_parts(_COMPLEXES, (value,), lambda builder, a, b: [a, builder.fneg(b)])


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded once."""
    return _on_parts(_REALS, (a, b, c), _llvm("fma"))


@intrinsic
def reciprocal(typing: Any, value: Any) -> Any:
    return _on_parts(_REALS, (value,), lambda builder, a: [builder.fdiv(_VECTOR([1.0] * LANES), a)])


@intrinsic
def rint(typing: Any, value: Any) -> Any:
    return _on_parts(_REALS, (value,), _llvm("rint"))


@intrinsic
def largest(typing: Any, value: Any) -> Any:
    """The largest lane of `Reals`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind, name = ir.FunctionType(ir.DoubleType(), [_VECTOR]), f"llvm.vector.reduce.fmax.v{LANES}f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

    return types.float64(value), lower


@intrinsic
def lane_sum(typing: Any, value: Any) -> Any:
    """The sum of the lanes of `Reals`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        double, name = ir.DoubleType(), f"llvm.vector.reduce.fadd.v{LANES}f64"
        function = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(double, [double, _VECTOR]), name
        )
        return builder.call(function, [double(-0.0), *values], fastmath=("reassoc",))

    return types.float64(value), lower


@intrinsic
def parity_sign(typing: Any, bits: Any) -> Any:
    """-1.0 if an odd number of bits are set, else 1.0."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sign_bit = builder.shl(builder.ctpop(values[0]), ir.IntType(64)(63))
        return builder.bitcast(builder.or_(sign_bit, ir.IntType(64)(0x3FF << 52)), ir.DoubleType())

    return types.float64(types.int64), lower


def _pointer_to(element: Any, source: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start = values[0]
        if isinstance(source, types.Array):
            start = context.make_array(source)(context, builder, start).data
        return builder.bitcast(start, context.get_value_type(signature.return_type))

    return types.CPointer(element)(source), lower


@intrinsic
def as_scalars(typing: Any, source: Any) -> Any:
    """An array or pointer as a pointer to plain numbers."""
    return _pointer_to(types.float64 if isinstance(source.dtype, _Lanes) else source.dtype, source)


@intrinsic
def as_reals(typing: Any, source: Any) -> Any:
    return _pointer_to(_REALS, source)


@intrinsic
def as_complexes(typing: Any, source: Any) -> Any:
    return _pointer_to(_COMPLEXES, source)


@intrinsic
def skip(typing: Any, pointer: Any, count: Any) -> Any:
    """The pointer `count` elements further on."""
    return pointer(pointer, types.int64), lambda _, builder, __, values: builder.gep(values[0], values[1:])


@intrinsic
def prefetch(typing: Any, pointer: Any, index: Any) -> Any:
    """Ask for the cache line of pointer[index], which need not exist."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        address = builder.bitcast(builder.gep(values[0], values[1:]), cgutils.voidptr_t)
        for_reading_data_soon = map(cgutils.int32_t, (0, 3, 1))
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *for_reading_data_soon])
        return context.get_dummy_value()

    return types.void(pointer, types.int64), lower


@intrinsic
def aligned(typing: Any, pointer: Any) -> Any:
    """The pointer moved up to the next 64-byte boundary."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.add(builder.ptrtoint(values[0], cgutils.intp_t), cgutils.intp_t(63))
        return builder.inttoptr(builder.and_(address, cgutils.intp_t(-64)), values[0].type)

    return pointer(pointer), lower
