"""A register of float32 side by side, as a numba type.

numba vectorises only simple loops, and a longest run is not one. This type spells the vectors out
in portable LLVM, which becomes AVX, SSE or NEON as the processor allows. Memory is reached by
address and index, so that inner loops carry no array bookkeeping.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, overload, register_model

from fourierscat.core.compiling import compiled
from fourierscat.core.samples import Array

# The features that numba compiles for, and by which it keeps its caches apart.
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
MOST_LANES = 16
LANES = MOST_LANES if "+avx512f" in _FEATURES else 8  # as many as a register holds
_FLOAT_BYTES = 4  # addresses count bytes, and indices count float32
VECTOR_BYTES = LANES * _FLOAT_BYTES
_ALL_BUT_SIGN = 0x7FFFFFFF  # of a float32's bits
_FLOAT = ir.FloatType()
_INT = ir.IntType(32)
_VECTOR = ir.VectorType(_FLOAT, LANES)


class Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes_type: Lanes) -> None:
        super().__init__(manager, lanes_type, _VECTOR)


_LANES = Lanes()


def _element(builder: Any, address: Any, index: Any) -> Any:
    return builder.gep(builder.inttoptr(address, _FLOAT.as_pointer()), [index])


def _vector(builder: Any, address: Any, index: Any) -> Any:
    return builder.bitcast(_element(builder, address, index), _VECTOR.as_pointer())


def _splat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(ir.Undefined), value, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, LANES)(None))


def _abs(builder: Any, value: Any) -> Any:
    bits = ir.VectorType(_INT, LANES)
    cleared = builder.and_(builder.bitcast(value, bits), bits([_ALL_BUT_SIGN] * LANES))
    return builder.bitcast(cleared, _VECTOR)


def _code(signature: Any, build: Callable[..., Any]) -> Any:
    return signature, lambda _, builder, __, arguments: build(builder, *arguments)


@compiled(inline=True, inner=True)
def address_of(array: Array) -> Any:
    """Return where an array starts. The address does not keep the array alive."""
    return np.intp(array.ctypes.data)


@compiled(inline=True, inner=True)
def advance(address: int, n_floats: int) -> int:
    return address + _FLOAT_BYTES * n_floats


@intrinsic
def load(_: Any, address: Any, index: Any) -> Any:
    def build(builder: Any, address: Any, index: Any) -> Any:
        return builder.load(_vector(builder, address, index), align=_FLOAT_BYTES)

    return _code(_LANES(types.intp, types.intp), build)


@intrinsic
def load_one(_: Any, address: Any, index: Any) -> Any:
    """Load one number into every lane."""

    def build(builder: Any, address: Any, index: Any) -> Any:
        return _splat(builder, builder.load(_element(builder, address, index)))

    return _code(_LANES(types.intp, types.intp), build)


@intrinsic
def store(_: Any, address: Any, index: Any, value: Any) -> Any:
    def build(builder: Any, address: Any, index: Any, value: Any) -> None:
        builder.store(value, _vector(builder, address, index), align=_FLOAT_BYTES)

    return _code(types.void(types.intp, types.intp, _LANES), build)


@intrinsic
def splat(_: Any, value: Any) -> Any:
    return _code(_LANES(types.float32), _splat)


@intrinsic
def magnitude(_: Any, value: Any) -> Any:
    return _code(_LANES(_LANES), _abs)


@intrinsic
def where_above(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """Return `then` in the lanes where `left > right`, and `otherwise` in the rest."""

    def build(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", left, right), then, otherwise)

    return _code(_LANES(_LANES, _LANES, _LANES, _LANES), build)


@intrinsic
def add_exact_product(_: Any, total: Any, left: Any, right: Any) -> Any:
    """Add a product that needs no rounding, so that fusing the two steps changes nothing."""

    def build(builder: Any, total: Any, left: Any, right: Any) -> Any:
        product = builder.fmul(left, right, flags=["contract"])
        return builder.fadd(total, product, flags=["contract"])

    return _code(_LANES(_LANES, _LANES, _LANES), build)


def _define(python_operator: Callable, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        return _code(_LANES(_LANES, _LANES), lambda b, x, y: getattr(b, instruction)(x, y))

    @overload(python_operator)
    def choose(left, right):  # type: ignore[no-untyped-def]
        if left == right == _LANES:
            return lambda left, right: apply(left, right)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
