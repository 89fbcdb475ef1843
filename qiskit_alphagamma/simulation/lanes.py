"""Eight doubles as one value in compiled code, so that vectorisation is not left to luck.

LLVM maps the type to the widest registers that the processor has.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from ..operators.arrays import Array

LANES = 8
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INDICES = ir.VectorType(ir.IntType(32), LANES)
_lanes = type("Lanes", (types.Type,), {})("Lanes")
register_model(type(_lanes))(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def aligned(count: int) -> Array:
    """`count` doubles, not initialised, that start on a cache line."""
    memory = np.empty(count + LANES)
    start = -(memory.ctypes.data // 8) % LANES
    return memory[start : start + count]


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [arguments[1]])


def _load(_: Any, array: Any, index: Any) -> Any:
    """The doubles from 8·index on, in a contiguous array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return _lanes(array, types.int64), generate


def _store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """The inverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)

    return types.none(array, types.int64, _lanes), generate


def _splat(_: Any, number: Any) -> Any:
    """`number` in every lane."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        empty = ir.Constant(_VECTOR, ir.Undefined)
        first = builder.insert_element(empty, arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, empty, ir.Constant(_INDICES, [0] * LANES))

    return _lanes(types.float64), generate


def _fma(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """left·right + addend, in one instruction where there is one."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        name = f"llvm.fmuladd.v{LANES}f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)

    return _lanes(_lanes, _lanes, _lanes), generate


load: Any = intrinsic(_load)
store: Any = intrinsic(_store)
splat: Any = intrinsic(_splat)
fma: Any = intrinsic(_fma)
