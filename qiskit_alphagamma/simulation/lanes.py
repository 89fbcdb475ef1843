"""Eight doubles as one value in compiled code, so that vectorisation is not left to luck.

LLVM maps the type to the widest registers that the processor has.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from ..operators.arrays import Array
from .compiling import inlined, signed

LANES = 8
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INDICES = ir.VectorType(ir.IntType(32), LANES)
_lanes = type("Lanes", (types.Type,), {})("Lanes")
register_model(type(_lanes))(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


@inlined
def first_line(memory: Array) -> int:
    """How many doubles of `memory`, at most seven, come before its first whole cache line."""
    return -(int(signed(memory.ctypes.data)) // 8) % LANES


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


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring what `load` would read into the cache. An index out of bounds is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, number = _address(context, builder, signature, arguments), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, number(0), number(2), number(1)])

    return types.none(array, types.int64), generate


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


def _times(_: Any, left: Any, right: Any) -> Any:
    return _lanes(_lanes, _lanes), lambda _, builder, __, arguments: builder.fmul(*arguments)


def _negative(_: Any, value: Any) -> Any:
    return _lanes(_lanes), lambda _, builder, __, arguments: builder.fneg(*arguments)


def _exchange(_: Any, value: Any, bit: Any) -> Any:
    """Lane i of the result is lane i XOR `bit`, which must be written as a constant."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        order = ir.Constant(_INDICES, [lane ^ bit.literal_value for lane in range(LANES)])
        return builder.shuffle_vector(arguments[0], arguments[0], order)

    return _lanes(_lanes, bit), generate


def _signs(_: Any, bit: Any) -> Any:
    """−1 in the lanes whose number has the constant `bit`, and 1 in the others."""
    values = [-1.0 if lane & bit.literal_value else 1.0 for lane in range(LANES)]
    return _lanes(bit), lambda *_: ir.Constant(_VECTOR, values)


times: Any = intrinsic(_times)
negative: Any = intrinsic(_negative)
exchange: Any = intrinsic(prefer_literal=True)(_exchange)
signs: Any = intrinsic(prefer_literal=True)(_signs)
prefetch: Any = intrinsic(_prefetch)
load: Any = intrinsic(_load)
store: Any = intrinsic(_store)
splat: Any = intrinsic(_splat)
fma: Any = intrinsic(_fma)
