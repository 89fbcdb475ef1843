"""Classical conditions as the values of bits for which they hold."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
from qiskit.circuit import CASE_DEFAULT, Clbit, IfElseOp, QuantumCircuit
from qiskit.circuit.classical import expr, types

from ..operators.arrays import Array

#: Values of some classical bits, by their indices.
Assignment: TypeAlias = dict[int, int]

_MAX_BITS = 16
_BINARY: dict[str, Callable[[Any, Any], Any]] = {
    **{"BIT_AND": operator.and_, "BIT_OR": operator.or_, "BIT_XOR": operator.xor},
    **{"LOGIC_AND": operator.and_, "LOGIC_OR": operator.or_},
    **{"EQUAL": operator.eq, "NOT_EQUAL": operator.ne},
    **{"LESS": operator.lt, "LESS_EQUAL": operator.le},
    **{"GREATER": operator.gt, "GREATER_EQUAL": operator.ge},
}


def branches(
    operation: Any, index: Mapping[Clbit, int], written: set[int]
) -> Iterator[tuple[QuantumCircuit, list[Assignment]]]:
    """Each body of an `if_test` or `switch`, and the disjoint assignments under which it runs.

    Only the bits in `written` have been measured. The others are 0.
    """
    is_if = isinstance(operation, IfElseOp)
    subject = operation.condition if is_if else operation.target
    tree = expr.lift_legacy_condition(subject) if isinstance(subject, tuple) else expr.lift(subject)
    used = {index[bit] for variable in expr.iter_vars(tree) for bit in _bits(variable)}
    bits = sorted(used & written)
    if len(bits) > _MAX_BITS:
        raise ValueError(
            f"The instruction '{operation.name}' depends on {len(bits)} measured bits; the limit "
            f"is {_MAX_BITS}. Split its condition."
        )
    rows = np.arange(2 ** len(bits))
    columns = {bit: rows >> place & 1 for place, bit in enumerate(bits)}
    values = _evaluate(tree, lambda bit: columns.get(index[bit], 0 * rows)) + 0 * rows
    cases = (
        zip([(1,), (0,)], operation.blocks, strict=False) if is_if else operation.cases_specifier()
    )
    for labels, body in cases:
        runs = values >= 0 if CASE_DEFAULT in labels else np.isin(values, labels)
        yield body, list(_assignments(runs, bits))
        values = np.where(runs, -1, values)


def _bits(variable: Any) -> list[Clbit]:
    if variable.standalone:
        raise ValueError(
            f"A condition reads the classical variable '{variable.name}', which is not supported. "
            "Write it on the measured bits themselves."
        )
    return [variable.var] if isinstance(variable.var, Clbit) else list(variable.var)


def _evaluate(tree: Any, column: Callable[[Clbit], Array]) -> Any:
    """The integer value of `tree` in each row, where `column` gives those of a bit."""
    name = tree.op.name if hasattr(tree, "op") else type(tree).__name__
    if isinstance(tree, expr.Var):
        return sum(column(bit) << place for place, bit in enumerate(_bits(tree)))
    if tree.type.kind in (types.Bool, types.Uint):
        mask = 2 ** getattr(tree.type, "width", 1) - 1
        if isinstance(tree, expr.Value):
            return int(tree.value)
        if isinstance(tree, expr.Index):
            return _evaluate(tree.target, column) >> _evaluate(tree.index, column) & 1
        if isinstance(tree, expr.Cast):
            operand = _evaluate(tree.operand, column)
            return 1 * (operand != 0) if tree.type.kind is types.Bool else operand & mask
        if name in ("BIT_NOT", "LOGIC_NOT"):
            return _evaluate(tree.operand, column) ^ mask
        if name in _BINARY:
            return 1 * _BINARY[name](_evaluate(tree.left, column), _evaluate(tree.right, column))
    raise ValueError(
        f"A condition uses '{name.lower()}' on {tree.type}, which is not supported. Write it with "
        "comparisons, and logical and bitwise operators."
    )


def _assignments(holds: Array, bits: list[int]) -> Iterator[Assignment]:
    """Disjoint assignments that cover the true rows of a table whose index has `bits`."""
    if holds.all():
        yield {}
    elif holds.any():
        low, high = np.split(holds, 2)
        if np.array_equal(low, high):
            yield from _assignments(low, bits[:-1])
            return
        for value, half in enumerate((low, high)):
            yield from ({**rest, bits[-1]: value} for rest in _assignments(half, bits[:-1]))
