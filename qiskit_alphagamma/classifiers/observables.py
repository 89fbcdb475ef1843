"""Users' observables as arrays, and the measurement that tells which of them is largest.

Operators are arrays (K, d) of eigenvalues where all are diagonal in one product basis, and
(K, d, d) otherwise. On more qubits than a state can have, they are multiples of one Pauli string
and the identity, given by their values (K, 2) where that string is +1 and −1.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from qiskit.quantum_info import Pauli, PauliList, SparseObservable, SparsePauliOp

from ..inputs import as_numbers, require_finite
from ..operators.arrays import Array, Qubits, dagger, qubit_count
from ..operators.limits import MAX_QUBITS, require_dense, require_memory, require_width

#: Loose enough for single precision; what passes is then made exact.
INPUT_TOLERANCE = 1e-6
WIDE_READOUTS = "On more, measure a parity or a single Pauli string."


class Observables(NamedTuple):
    """`operators` on the qubits `support`, out of the `width` that they were written for."""

    operators: Array
    #: For eigenvalues, the Pauli that is measured on each qubit of `support`.
    basis: str | None
    support: Qubits
    width: int


def hermitian(name: str, operators: Any) -> Array:
    """Users' `operators` as Hermitian matrices (K, d, d)."""
    if isinstance(operators, Iterable):
        operators = list(operators)
        # A short Pauli sum, or a gate, can stand for a matrix that no memory holds.
        require_dense(max((getattr(op, "num_qubits", 0) or 0 for op in operators), default=0), name)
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
    if not abs(matrices - dagger(matrices)).max() <= INPUT_TOLERANCE * abs(matrices).max():
        raise ValueError(f"{name} must be finite and Hermitian.")
    return (matrices + dagger(matrices)) / 2


def check_head(weights: Any, bias: Any, count: int, name: str = "weights") -> tuple[Array, Array]:
    """Users' linear map of `count` values, as a matrix and a bias with a row for each class.

    A single score is that of class 1, against 0 for class 0.
    """
    matrix = np.eye(count) if weights is None else np.atleast_2d(as_numbers(name, weights))
    if matrix.ndim != 2 or matrix.shape[1] != count or not matrix.size:
        raise ValueError(
            f"{name} has shape {matrix.shape}, but there are {count} values to weigh. Pass a row "
            f"for each class, as (classes, {count})."
        )
    offset = as_numbers("bias", 0.0 if bias is None else bias)
    if offset.shape not in ((), (len(matrix),)):
        raise ValueError(
            f"bias has shape {offset.shape}. Pass one number for each of the {len(matrix)} scores."
        )
    require_finite(name, matrix)
    require_finite("bias", offset := np.full(len(matrix), offset))
    if len(matrix) == 1:
        return np.vstack([np.zeros(count), matrix]), np.append(0.0, offset)
    return matrix, offset


def combine(name: str, given: Sequence[Any], weights: Array, bias: Array) -> Observables:
    """The operators Σ_j weights[k, j]·given[j] + bias[k], on the qubits that they read."""
    terms = [_as_pauli_sum(name, op) for op in given]
    if all(isinstance(op, SparsePauliOp) for op in terms):
        return _combine_paulis(name, terms, weights, bias)
    matrices = hermitian(name, terms)
    width = qubit_count(matrices.shape[1])
    operators = np.tensordot(weights, matrices, 1) + bias[:, None, None] * np.eye(2**width)
    return Observables(operators, None, tuple(range(width)), width)


def _as_pauli_sum(name: str, op: Any) -> Any:
    """`op` as a `SparsePauliOp`, unless it is a matrix."""
    if isinstance(op, SparseObservable):
        op = SparsePauliOp.from_sparse_observable(op)
    if isinstance(op, str) and not re.fullmatch("[+-]?[IXYZ]+", op):
        raise ValueError(f"{name}={op!r} is no Pauli label. Write one such as 'ZIX'.")
    is_sum = isinstance(op, str | Pauli | SparsePauliOp)
    return SparsePauliOp(op).simplify(atol=0) if is_sum else op


def _combine_paulis(
    name: str, sums: list[SparsePauliOp], weights: Array, bias: Array
) -> Observables:
    if len(widths := {each.num_qubits for each in sums}) > 1:
        raise ValueError(
            f"{name} act on {sorted(widths)} qubits. Give all one width, as in 'ZI' and 'IZ'."
        )
    real = [hermitian(name, each.coeffs[:, None, None] * np.eye(2))[:, 0, 0].real for each in sums]
    coefficients = np.hstack([np.outer(w, c) for w, c in zip(weights.T, real, strict=True)])
    x, z = (np.vstack([getattr(each.paulis, part) for each in sums]) for part in "xz")
    support = np.flatnonzero((x | z).any(axis=0)).tolist() or [0]
    x, z, dim = x[:, support], z[:, support], 2 ** len(support)
    bases = [set(column) - {"I"} or {"Z"} for column in np.array(list("IXZY"))[x + 2 * z].T]
    what = f"A readout of {len(weights)} classes"
    if any(len(basis) > 1 for basis in bases):
        require_dense(len(support), "An observable with two different Paulis on one qubit")
        require_memory(16 * len(weights) * dim**2, what, "Use fewer classes or qubits.")
        paulis = PauliList.from_symplectic(z, x)
        operators = np.array([SparsePauliOp(paulis, row).to_matrix() for row in coefficients])
        operators += bias[:, None, None] * np.eye(dim)
        return Observables(operators, None, tuple(support), widths.pop())
    basis, reads = "".join(b.pop() for b in bases), (x | z).any(axis=1)
    if len(support) > MAX_QUBITS and (x | z)[reads].all():
        values = bias[:, None] + coefficients @ np.where(reads[:, None], [1, -1], 1)
        return Observables(values, basis, tuple(support), widths.pop())
    require_width(len(support), "The readout", WIDE_READOUTS)
    require_memory(8 * len(weights) * dim, what, "Use fewer classes or qubits.")
    outcomes, values = np.arange(dim), np.repeat(bias[:, None], dim, axis=1)
    for mask, column in zip((x | z) @ 2 ** np.arange(len(support)), coefficients.T, strict=True):
        values += np.outer(column, 1 - 2.0 * (np.bitwise_count(outcomes & mask) & 1))
    return Observables(values, basis, tuple(support), widths.pop())


def largest_expectation(name: str, operators: Array, least_scale: float) -> tuple[Array, float]:
    """The effects I/K + (O_k − mean O)/s, and the least s ≥ `least_scale` that keeps them positive.

    Their likeliest class is that of the largest ⟨O_k⟩.
    """
    count, is_diagonal = len(operators), operators.ndim == 2
    excess = operators - operators.mean(axis=0)
    least = (excess if is_diagonal else np.linalg.eigvalsh(excess)).min()
    scale = max(least_scale, -count * float(least))
    if scale <= 1e-13 * abs(operators).max():
        raise ValueError(
            f"{name} is zero, or the same for every class, so it tells no classes apart. Pass "
            "another observable."
        )
    if is_diagonal:
        return np.maximum(1 / count + excess / scale, 0), scale
    return np.eye(operators.shape[1]) / count + excess / scale, scale
