"""How a classifier's last measurement becomes a class."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..arguments import check_integer, check_qubits
from ..operators.arrays import Array, Qubits, dagger, frozen, qubit_count
from ..operators.dense import DenseEffects
from ..operators.diagonal import DiagonalEffects
from ..operators.effects import Effects
from ..operators.limits import MAX_QUBITS, require_circuit_width, require_memory, require_width
from ..operators.product_observable import ProductObservable
from ..operators.rotated import QubitTurns, RotatedEffects
from ..operators.stages import LocalChannel, pull_back_through
from .observables import (
    INPUT_TOLERANCE,
    WIDE_READOUTS,
    Observables,
    check_head,
    combine,
    hermitian,
    largest_expectation,
)

TO_Z_BASIS = {
    "X": np.array([[1, 1], [1, -1]]) / 2**0.5,
    "Y": np.array([[1, -1j], [1, 1j]]) / 2**0.5,
}


@dataclass(frozen=True, eq=False, repr=False)
class Readout:
    """A measurement of some qubits, with a class for each outcome. Build it with a class method.

    Attributes:
        indices: The measured qubits. The first is the lowest bit of an outcome.
        table: ``table[k, b]`` is the probability of class k given the outcome b. None for a
            measurement that is not made qubit by qubit, or on more than 24 qubits.
        basis: The Pauli that is measured on each of ``indices``, if they are read one by one.
        joint: Without a table, the effects on ``indices``, in any form. With a ``basis``, they
            follow the turn of each qubit from it to the Z basis.
        width: The number of qubits of an observable or POVM that was given without ``indices``.
        score_scale: The difference of two classes' scores, over that of their probabilities. The
            scores are the expectations that the readout was built from, or else the probabilities.
    """

    indices: Qubits
    table: Array | None = None
    basis: str | None = None
    joint: Effects | None = None
    width: int = 0
    score_scale: float = 1.0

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
        measured = check_qubits("indices", indices)
        if len(measured) > MAX_QUBITS:
            return cls._from_parity(measured, np.eye(2), "Z" * len(measured))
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
    def _from_parity(cls, indices: Qubits, table: Array, basis: str) -> Readout:
        require_circuit_width(len(indices), "The readout")
        return cls(indices, None, basis, ProductObservable.of_parity(table, len(indices)))

    @classmethod
    def observable(cls, op: Any, indices: Sequence[int] | None = None) -> Readout:
        """Class 1 where ⟨op⟩ is positive, with the probability ``(1 + ⟨op⟩/‖op‖)/2``.

        Args:
            op: A Pauli label, ``Pauli``, ``SparsePauliOp``, ``SparseObservable``, ``Operator`` or
                Hermitian matrix, in Qiskit's qubit order.
            indices: The qubits that it acts on; the lowest ones by default.
        """
        return readout_of("op", combine("op", [op], *check_head(None, None, 1)), indices)

    @classmethod
    def linear(
        cls,
        observables: Sequence[Any],
        weights: Any = None,
        bias: Any = None,
        *,
        indices: Sequence[int] | None = None,
    ) -> Readout:
        """The class with the largest of the scores ``weights @ ⟨observables⟩ + bias``.

        Of K classes, k has the probability ``1/K + (score k − the mean score)/s``, with the least s
        for which that is a measurement. A single score gives class 1 where it is positive.

        Args:
            observables: m of what `observable` takes, all on the same number of qubits.
            weights: Shape (K, m), as in ``torch.nn.Linear``. By default the identity.
            bias: Shape (K,). By default 0.
            indices: The qubits that the observables act on; the lowest ones by default.
        """
        if (
            isinstance(observables, str)
            or not hasattr(observables, "__len__")
            or not len(observables)
        ):
            raise ValueError(f"observables={observables!r} must be a list, such as ['IZ', 'ZI'].")
        head = check_head(weights, bias, len(observables))
        return readout_of("observables", combine("observables", observables, *head), indices)

    @classmethod
    def povm(cls, effects: Any, indices: Sequence[int] | None = None) -> Readout:
        """Class k has the probability ``Tr[effects[k] ρ]``.

        Args:
            effects: Two or more positive matrices that sum to the identity.
            indices: The qubits that they act on; the lowest ones by default.
        """
        matrices = hermitian("effects", effects)
        count, dim = matrices.shape[:2]
        measured = _measured(range(qubit_count(dim)) if indices is None else indices)
        if count < 2 or 2 ** len(measured) != dim:
            raise ValueError(
                f"effects has shape {matrices.shape}; for {len(measured)} qubits it needs two or "
                f"more matrices of size {2 ** len(measured)}."
            )
        least = np.linalg.eigvalsh(matrices).min()
        excess = abs(matrices.sum(axis=0) - np.eye(dim)).max()
        if max(-least, excess) > INPUT_TOLERANCE:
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
        effects = self.after_basis_change
        return effects if self.basis is None else self.before_basis_change(effects)

    @property
    def after_basis_change(self) -> Effects:
        """The effects on ``indices``, once each qubit is turned from its `basis` to the Z basis."""
        if self.table is None:
            assert self.joint is not None
            return self.joint
        return DiagonalEffects(self.table)

    @property
    def matrices(self) -> Array | None:
        """Without a table, the effects on ``indices`` as full matrices."""
        return None if self.joint is None else self.effects.matrices

    @property
    def num_classes(self) -> int:
        return self.effects.num_classes

    def scores_of(self, probabilities: Array) -> Array:
        """Of two classes, the second's score less the first's. Of more, each less their mean."""
        if self.num_classes == 2:
            return self.score_scale * (probabilities[:, 1] - probabilities[:, 0])
        return self.score_scale * (probabilities - 1 / self.num_classes)

    def probabilities_of(self, scores: Array) -> Array:
        """The class probabilities (N, K) of states that have these scores (N, K)."""
        excess = scores - scores.mean(axis=1, keepdims=True)
        return 1 / self.num_classes + excess / self.score_scale

    def before_basis_change(self, effects: Effects) -> Effects:
        """`effects` on ``indices`` as seen before each qubit is turned to the Z basis."""
        assert self.basis is not None
        turns = {q: TO_Z_BASIS[letter] for q, letter in enumerate(self.basis) if letter != "Z"}
        if effects.as_product_observable():
            stages = [LocalChannel(np.kron(u.conj(), u), (q,)) for q, u in turns.items()]
            return pull_back_through(stages, effects)
        return RotatedEffects(QubitTurns(turns), effects) if turns else effects

    def __repr__(self) -> str:
        return f"<Readout of {self.num_classes} classes on qubits {list(self.indices)}>"


def _measured(indices: Any) -> Qubits:
    measured = check_qubits("indices", indices)
    require_width(len(measured), "The readout", WIDE_READOUTS)
    return measured


def readout_of(
    name: str, observables: Observables, indices: Any = None, least_scale: float = 0.0
) -> Readout:
    """The readout of the largest expectation, with a `score_scale` of at least `least_scale`."""
    operators, basis, support, width = observables
    wires = range(width) if indices is None else check_qubits("indices", indices)
    if len(wires) != width:
        raise ValueError(f"indices={indices} must list the {width} qubits of {name}.")
    measured = tuple(wires[qubit] for qubit in support)
    effects, scale = largest_expectation(name, operators, least_scale)
    if basis is None:
        readout = Readout.povm(effects, measured)
    elif len(measured) > MAX_QUBITS and effects.shape[1] == 2:
        readout = Readout._from_parity(measured, effects, basis)
    else:
        readout = Readout(_measured(measured), frozen(effects), basis)
    return replace(readout, width=width if indices is None else 0, score_scale=scale)
