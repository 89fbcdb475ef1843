"""Long sums of features, taken out of a circuit's angles and computed as preprocessing.

With PCA folded into a feature map by hand, each angle holds hundreds of features, but only through
a few sums z = Ax. In z, the circuit is short for SymPy, the provers, the transpiler and QPY alike.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterExpression, ParameterVector

from ..operators.arrays import Array, frozen
from ..simulation.binding import bound_values, probe_values, require_binding
from ..simulation.expressions import Call, Sum, Term, read, to_qiskit
from ..simulation.flattening import (
    AMPLITUDE_NAMES,
    expansion,
    is_standard,
    operations,
    parameters_of,
    to_circuit,
    with_contents,
)

#: Up to this many features in one sum, a circuit is left as it is.
_MAX_SHORT_SUM = 12
# Two sums are one, scaled, if their coefficients agree this closely.
_SAME_SUM = 1e-14


@dataclass(frozen=True, eq=False)
class LinearSums:
    """The sums z = `matrix` x of `features` x, which a circuit has as its parameters."""

    features: tuple[Parameter, ...]
    matrix: Array

    def written_into(self, circuit: QuantumCircuit, sums: Sequence[Parameter]) -> QuantumCircuit:
        """`circuit` in the features again, in place of its parameters `sums`."""
        values = [
            sum(float(row[j]) * self.features[j] for j in np.flatnonzero(row))
            for row in self.matrix
        ]
        return circuit.assign_parameters(dict(zip(sums, values, strict=True)), strict=False)


def separate_sums(
    circuit: QuantumCircuit, features: Sequence[Parameter], weights: Sequence[Parameter]
) -> tuple[QuantumCircuit, tuple[Parameter, ...], LinearSums] | None:
    """`circuit` in sums of its features, their parameters, and the sums. None if all are short."""
    if len(features) <= _MAX_SHORT_SUM:
        return None
    index = {parameter: i for i, parameter in enumerate([*features, *weights])}
    if not any(_has_long_sum(op, index, len(features)) for op, _ in operations(circuit)):
        return None
    rewriter = _Rewriter(index, features, weights)
    leaves = [(rewriter.operation(op), qubits) for op, qubits in operations(circuit)]
    sums = LinearSums(tuple(features), frozen(np.array(rewriter.rows)))
    return to_circuit(leaves, circuit.num_qubits), tuple(rewriter.sums), sums


def _has_long_sum(operation: Any, index: dict[Parameter, int], num_features: int) -> bool:
    def is_long(tree: Sum) -> bool:
        terms = [term for _, term in tree.terms]
        count = sum(not isinstance(term, Call) and term < num_features for term in terms)
        inner = (each for term in terms if isinstance(term, Call) for each in term.arguments)
        return count > _MAX_SHORT_SUM or any(map(is_long, inner))

    if operation.name in AMPLITUDE_NAMES or len(parameters_of(operation)) <= _MAX_SHORT_SUM:
        return False
    if is_standard(operation):
        angles = [each for each in operation.params if isinstance(each, ParameterExpression)]
        return any(is_long(read(angle, index)) for angle in angles)
    return any(_has_long_sum(op, index, num_features) for op, _ in operations(expansion(operation)))


class _Rewriter:
    """Replaces the features in each sum by one new parameter, and checks the angle that results."""

    def __init__(
        self, index: dict[Parameter, int], features: Sequence[Parameter], weights: Sequence[Any]
    ) -> None:
        self._index, self._num_features = index, len(features)
        name = "sum"
        while any(weight.name.startswith(f"{name}[") for weight in weights):
            name += "_"
        self.sums, self.rows = ParameterVector(name), list[Array]()
        self._features, self._weights = set(features), list(weights)
        #: The probes of the old variables, and of the new ones: the weights, then the sums.
        self._probes = probe_values(len(index))
        self._new_probes = self._probes[:, len(features) :]
        self._new_index = {weight: i for i, weight in enumerate(weights)}

    def operation(self, operation: Any) -> Any:
        if self._features.isdisjoint(parameters_of(operation)):
            return operation
        if not is_standard(operation):
            contents = operations(expansion(operation))
            return with_contents(operation, [(self.operation(op), on) for op, on in contents])
        angles = [
            self._angle(each) if isinstance(each, ParameterExpression) else each
            for each in operation.params
        ]
        return operation.base_class(*angles, label=operation.label)

    def _angle(self, angle: ParameterExpression) -> Any:
        tree = self._tree(read(angle, self._index))
        short = to_qiskit(tree, list(self._new_index))
        if isinstance(short, ParameterExpression):
            found = bound_values(short, self._new_index, self._new_probes)
            require_binding(angle, self._index, self._probes, found)
        return short

    def _tree(self, tree: Sum) -> Sum:
        row, terms = np.zeros(self._num_features), list[tuple[float, Term]]()
        for coefficient, term in tree.terms:
            if isinstance(term, Call):
                arguments = tuple(map(self._tree, term.arguments))
                terms.append((coefficient, Call(term.function, arguments)))
            elif term < self._num_features:
                row[term] = coefficient
            else:
                terms.append((coefficient, term - self._num_features))
        if row.any():
            scale = float(row[abs(row).argmax()])
            terms.append((scale, len(self._weights) + self._number(row / scale)))
        return Sum(tuple(terms), tree.constant)

    def _number(self, row: Array) -> int:
        for number, known in enumerate(self.rows):
            if (abs(known - row) <= _SAME_SUM * abs(row)).all():
                return number
        self.rows.append(row)
        self.sums.resize(len(self.rows))
        self._new_index[self.sums[-1]] = len(self._new_index)
        values = self._probes[:, : self._num_features] @ row
        self._new_probes = np.column_stack([self._new_probes, values])
        return len(self.rows) - 1
