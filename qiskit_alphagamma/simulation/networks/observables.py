"""What a network measures: observables, as a chain of small tensors."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...operators.arrays import Array, Qubits, qubit_count
from ...operators.product_observable import ProductObservable
from ..pauli_basis import to_paulis

# Singular values below this share of the largest are the rounding error of the decomposition.
_RANK_TOLERANCE = 16 * np.finfo(float).eps
# An entry below this is the rounding error of one that is zero.
_ZERO = 1e-15
# A chain with wider links would cost more than the tensor that it stands for.
_MAX_LINK = 16


def without_rounding(tensor: Array) -> Array:
    """`tensor` with exact 0 and ±1 where it has them but for rounding, so its pattern shows."""
    nearest = np.rint(tensor)
    return np.where(abs(tensor - nearest) < _ZERO, nearest, tensor) + 0.0


def factorize(matrix: Array) -> tuple[Array, Array]:
    """(L, R) with L·R = `matrix` to rounding, and as few columns in L as its rank allows."""
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    rank = max(1, np.count_nonzero(values > _RANK_TOLERANCE * values[0]))
    return left[:, :rank] * values[:rank], right[:rank]


class Observables(NamedTuple):
    """K observables O_k = offsets[k]·I + Σ_j mixing[j, k]·B_j.

    The product of `cores` gives the coefficient of each Pauli string in each B_j. A core has the
    axes (link, one for each of the next `qubits`, link), and the first link is j.
    """

    qubits: Qubits
    cores: tuple[Array, ...]
    #: The Paulis, numbered I, X, Y, Z, that the cores' axes run over.
    paulis: tuple[int, ...]
    mixing: Array
    offsets: Array

    @classmethod
    def from_matrices(cls, matrices: Array, qubits: Qubits) -> Observables:
        coefficients = to_paulis(matrices) / np.sqrt(matrices.shape[1])
        return cls._chain(coefficients, qubits, (0, 1, 2, 3))

    @classmethod
    def from_diagonals(cls, table: Array, qubits: Qubits) -> Observables:
        for _ in range(qubit_count(table.shape[1])):
            # The Walsh transform of the highest bit, which then becomes the lowest.
            low, high = np.hsplit(table, 2)
            table = np.stack([low + high, low - high], axis=2).reshape(table.shape) / 2
        return cls._chain(table, qubits, (0, 3))

    @classmethod
    def from_product(cls, product: ProductObservable, qubits: Qubits) -> Observables:
        cores = without_rounding(to_paulis(product.factors) / np.sqrt(2)).reshape(-1, 1, 4, 1)
        return cls(qubits, tuple(cores), (0, 1, 2, 3), product.slopes[None], product.offsets)

    @classmethod
    def _chain(cls, coefficients: Array, qubits: Qubits, paulis: tuple[int, ...]) -> Observables:
        # Without the identity, a parity is one Pauli string, and two classes are one observable.
        traceless = np.where(abs(coefficients) < _ZERO / 8, 0, coefficients)
        traceless[:, 0] = 0
        mixing, rest = _factorize_columns(traceless)
        cores, size = [], len(paulis)
        while rest.shape[1] > size and len(rest) <= _MAX_LINK:
            core, following = _factorize_columns(rest.reshape(len(rest) * size, -1))
            cores.append(core.reshape(len(rest), size, -1))
            rest = following
        cores.append(rest.reshape(len(rest), *[size] * (len(qubits) - len(cores)), 1))
        return cls(qubits[::-1], tuple(cores), paulis, mixing.T, coefficients[:, 0])


def _factorize_columns(matrix: Array) -> tuple[Array, Array]:
    """`factorize`, which keeps rows and columns of zeros exactly so."""
    rows, columns = matrix.any(axis=1), matrix.any(axis=0)
    if not rows.any():
        return np.zeros((len(matrix), 1)), np.zeros((1, matrix.shape[1]))
    left, right = factorize(matrix[np.ix_(rows, columns)])
    wide_left, wide_right = np.zeros((len(matrix), len(right))), np.zeros_like(matrix[: len(right)])
    wide_left[rows], wide_right[:, columns] = left, right
    return wide_left, wide_right
