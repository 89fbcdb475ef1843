"""How a classifier's last measurement becomes a class."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from qiskit.quantum_info import Pauli, SparseObservable, SparsePauliOp

from ..arguments import check_integer, check_qubits
from ..operators.arrays import Array, Qubits, dagger, frozen, qubit_count
from ..operators.dense import DenseEffects
from ..operators.diagonal import DiagonalEffects
from ..operators.effects import Effects
from ..operators.limits import require_dense, require_memory, require_width
from ..operators.rotated import QubitTurns, RotatedEffects

TO_Z_BASIS = {
    "X": np.array([[1, 1], [1, -1]]) / 2**0.5,
    "Y": np.array([[1, -1j], [1, 1j]]) / 2**0.5,
}
# Loose enough for single precision; what passes is then made exact.
_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False, repr=False)
class Readout:
    """A measurement of some qubits, with a class for each outcome. Build it with a class method.

    Attributes:
        indices: The measured qubits. The first is the lowest bit of an outcome.
        table: ``table[k, b]`` is the probability of class k given the outcome b. None for a
            measurement that is not made qubit by qubit.
        basis: With a table, the Pauli that is measured on each of ``indices``.
        joint: Without a table, the effects on ``indices``, in any form.
        width: The number of qubits of an observable or POVM that was given without ``indices``.
    """

    indices: Qubits
    table: Array | None = None
    basis: str | None = None
    joint: Effects | None = None
    width: int = 0

    @classmethod
    def qubits(cls, indices: Sequence[int], num_classes: int | None = None) -> Readout:
        """The class is the measured integer, first index lowest, modulo ``num_classes``."""
        measured = _measured(indices)
        outcomes = 2 ** len(measured)
        count = (
            outcomes
            if num_classes is None
            else check_integer("num_classes", num_classes, 2, outcomes)
        )
        return cls._from_classes(measured, np.arange(outcomes) % count, count)

    @classmethod
    def parity(cls, indices: Sequence[int]) -> Readout:
        """The class is the parity of the measured bits."""
        measured = _measured(indices)
        return cls._from_classes(measured, np.bitwise_count(np.arange(2 ** len(measured))) % 2, 2)

    @classmethod
    def from_function(
        cls, f: Callable[[int], int], indices: Sequence[int], num_classes: int | None = None
    ) -> Readout:
        """The class is the integer ``f(b)`` for the measured integer b, first index lowest."""
        measured = _measured(indices)
        values = [f(outcome) for outcome in range(2 ** len(measured))]
        classes = np.array(
            [
                check_integer(f"f({b})", int(v) if isinstance(v, bool | np.bool_) else v)
                for b, v in enumerate(values)
            ]
        )
        least = int(classes.max()) + 1
        if num_classes is None and len(set(values)) < 2:
            raise ValueError(
                f"f returns {values[0]} for every outcome; it must give two classes or more."
            )
        count = (
            least
            if num_classes is None
            else check_integer("num_classes", num_classes, max(2, least))
        )
        return cls._from_classes(measured, classes, count)

    @classmethod
    def _from_classes(cls, indices: Qubits, classes: Array, count: int) -> Readout:
        require_memory(
            8 * count * len(classes), f"A readout of {count} classes", "Use fewer classes."
        )
        return cls(
            indices,
            frozen((classes == np.arange(count)[:, None]).astype(float)),
            "Z" * len(indices),
        )

    @classmethod
    def observable(cls, op: Any, indices: Sequence[int] | None = None) -> Readout:
        """Class 1 where ⟨op⟩ is positive, with the probability ``(1 + ⟨op⟩/‖op‖)/2``.

        Args:
            op: A Pauli label, ``Pauli``, ``SparsePauliOp``, ``SparseObservable``, ``Operator`` or
                Hermitian matrix, in Qiskit's qubit order.
            indices: The qubits that it acts on; the lowest ones by default.
        """
        if isinstance(op, SparseObservable):
            op = SparsePauliOp.from_sparse_observable(op)
        if not isinstance(op, str | Pauli | SparsePauliOp):
            (matrix,) = _hermitian("op", [op])
            return cls.povm(
                _two_effects(matrix, np.eye(len(matrix)), np.linalg.eigvalsh(matrix)), indices
            )
        if isinstance(op, str) and not re.fullmatch("[+-]?[IXYZ]+", op):
            raise ValueError(f"op={op!r} is no Pauli label. Write one such as 'ZIX'.")
        terms = SparsePauliOp(op).simplify(atol=0)
        coefficients = _hermitian("op", [np.diag([c, c]) for c in terms.coeffs])[:, 0, 0].real
        x, z = terms.paulis.x, terms.paulis.z
        support = np.flatnonzero((x | z).any(axis=0)).tolist() or [0]
        letters = np.array(list("IXZY"))[x + 2 * z][:, support]
        bases = [set(column) - {"I"} or {"Z"} for column in letters.T]
        wires = range(terms.num_qubits) if indices is None else check_qubits("indices", indices)
        if len(wires) != terms.num_qubits:
            raise ValueError(f"indices={indices} must list the {terms.num_qubits} qubits of op.")
        measured = _measured([wires[qubit] for qubit in support])
        width = terms.num_qubits if indices is None else 0
        if any(len(basis) > 1 for basis in bases):
            require_dense(len(support), "An observable with two different Paulis on one qubit")
            matrix = SparsePauliOp(
                ["".join(row[::-1]) for row in letters], coefficients
            ).to_matrix()
            return replace(cls.observable(matrix, measured), width=width)
        outcomes, values = np.arange(2 ** len(support)), np.zeros(2 ** len(support))
        for mask, coefficient in zip(
            (letters != "I") @ 2 ** np.arange(len(support)), coefficients, strict=True
        ):
            values += coefficient * (1 - 2.0 * (np.bitwise_count(outcomes & mask) & 1))
        table = frozen(_two_effects(values, np.ones(1), values))
        return cls(measured, table, "".join(basis.pop() for basis in bases), width=width)

    @classmethod
    def povm(cls, effects: Any, indices: Sequence[int] | None = None) -> Readout:
        """Class k has the probability ``Tr[effects[k] ρ]``.

        Args:
            effects: Two or more positive matrices that sum to the identity.
            indices: The qubits that they act on; the lowest ones by default.
        """
        matrices = _hermitian("effects", effects)
        count, dim = matrices.shape[:2]
        measured = _measured(range(qubit_count(dim)) if indices is None else indices)
        if count < 2 or 2 ** len(measured) != dim:
            raise ValueError(
                f"effects has shape {matrices.shape}; for {len(measured)} qubits it needs two or "
                f"more matrices of size {2 ** len(measured)}."
            )
        least = np.linalg.eigvalsh(matrices).min()
        excess = abs(matrices.sum(axis=0) - np.eye(dim)).max()
        if max(-least, excess) > _TOLERANCE:
            raise ValueError(
                f"effects must be positive and sum to the identity, but their least eigenvalue is "
                f"{least:.3g} and their sum is off by {excess:.3g}. Normalise them."
            )
        width = len(measured) if indices is None else 0
        if max(-least, excess) > 1e-14:
            matrices = matrices - min(least, 0) * np.eye(dim)
            values, columns = np.linalg.eigh(matrices.sum(axis=0))
            root = columns / np.sqrt(values) @ dagger(columns)
            matrices = root @ matrices @ root
        diagonals = matrices.diagonal(axis1=1, axis2=2)
        if np.count_nonzero(matrices) == np.count_nonzero(diagonals):
            return cls(measured, frozen(diagonals.real.copy()), "Z" * len(measured), width=width)
        return cls(measured, joint=DenseEffects(frozen(matrices)), width=width)

    @cached_property
    def effects(self) -> Effects:
        """The effects on ``indices``."""
        if self.table is None:
            assert self.joint is not None
            return self.joint
        return self.before_basis_change(DiagonalEffects(self.table))

    @property
    def matrices(self) -> Array | None:
        """Without a table, the effects on ``indices`` as full matrices."""
        return None if self.joint is None else self.joint.matrices

    @property
    def num_classes(self) -> int:
        return self.effects.num_classes

    def before_basis_change(self, effects: Effects) -> Effects:
        """`effects` on ``indices`` as seen before each qubit is turned to the Z basis."""
        assert self.basis is not None
        turns = {q: TO_Z_BASIS[letter] for q, letter in enumerate(self.basis) if letter != "Z"}
        return RotatedEffects(QubitTurns(turns), effects) if turns else effects

    def __repr__(self) -> str:
        return f"<Readout of {self.num_classes} classes on qubits {list(self.indices)}>"


def _measured(indices: Any) -> Qubits:
    measured = check_qubits("indices", indices)
    require_width(len(measured), "The readout")
    return measured


def _hermitian(name: str, operators: Any) -> Array:
    try:
        matrices = np.array(
            [op.to_matrix() if hasattr(op, "to_matrix") else op for op in operators], complex
        )
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must be made of numeric square matrices of one size: {error}"
        ) from None
    if matrices.ndim != 3 or not 2 <= matrices.shape[1] == matrices.shape[2] == 2 ** qubit_count(
        matrices.shape[1]
    ):
        raise ValueError(f"{name} has shape {matrices.shape[1:]}; it must be 2ⁿ × 2ⁿ for n qubits.")
    require_dense(qubit_count(matrices.shape[1]), name)
    if not abs(matrices - dagger(matrices)).max() <= _TOLERANCE * abs(matrices).max():
        raise ValueError(f"{name} must be finite and Hermitian.")
    return (matrices + dagger(matrices)) / 2


def _two_effects(observable: Array, identity: Array, eigenvalues: Array) -> Array:
    norm = abs(eigenvalues).max()
    if norm == 0:
        raise ValueError("op is zero, so it tells no classes apart. Pass another observable.")
    return np.array([identity - observable / norm, identity + observable / norm]) / 2
