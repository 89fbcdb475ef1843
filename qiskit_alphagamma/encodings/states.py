"""Inputs that are states already."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from qiskit.quantum_info import DensityMatrix, Statevector

from ..inputs import as_numbers, require_samples
from ..operators.arrays import Array, chunks, dagger, real_dot
from ..operators.states import density_matrices
from ..simulation.device_noise import DeviceNoise
from .encoding import Encoding

# States this close to valid are used as they are.
_EXACT = 1e-12
# States this close, as in single precision, are repaired. Others are refused.
_REPAIRABLE = 1e-5


class StateEncoding(Encoding):
    """State vectors or density matrices of `num_qubits`, used as they are."""

    num_features = None

    def __init__(self, num_qubits: int) -> None:
        self.num_qubits = num_qubits

    def check(self, X: Any) -> Array:
        return check_states(X, 2**self.num_qubits)

    def load(self, inputs: Array, weights: Array) -> Array:
        return inputs

    def feature_gradient(
        self, inputs: Array, weights: Array, states: Array, cotangents: Array
    ) -> Array:
        raise ValueError("This classifier takes states, so it has no gradient in features.")

    def under(self, devices: Sequence[DeviceNoise]) -> StateEncoding:
        return self


def check_states(X: Any, dim: int) -> Array:
    """`X` as normalised vectors (N, dim) or density matrices (N, dim, dim)."""
    if isinstance(X, Statevector | DensityMatrix):
        X = [X]
    elif getattr(X, "dtype", None) == np.dtype(object) and np.ndim(X) == 1:
        # A column of a DataFrame, with a state in each cell.
        X = list(X)
    if isinstance(X, list | tuple) and any(isinstance(s, Statevector | DensityMatrix) for s in X):
        X = [np.asarray(state) for state in X]
        if any(state.ndim == 2 for state in X):
            X = [density_matrices(state[None])[0] for state in X]
    states = as_numbers("X", X, allow_complex=True)
    require_samples(states)
    if states.ndim == 1:
        states = states[None]
    if states.shape[1:] not in ((dim,), (dim, dim)):
        raise ValueError(
            f"X has shape {states.shape}, but this classifier takes states of dimension {dim}. "
            f"Pass vectors (samples, {dim}) or density matrices (samples, {dim}, {dim})."
        )
    repair = _repaired_vectors if states.ndim == 2 else _repaired_matrices
    checked = states
    for rows in chunks(len(states), states[0].size):
        if (repaired := repair(states[rows], rows.start)) is not None:
            checked = states.copy() if checked is states else checked
            checked[rows] = repaired
    return checked


def _refuse_worst(errors: Array, values: Array, first_row: int, complaint: str) -> None:
    worst = int(errors.argmax())
    if not errors[worst] <= _REPAIRABLE:
        fault = complaint.format(values[worst]) if np.isfinite(errors[worst]) else _NOT_FINITE
        raise ValueError(f"X[{first_row + worst}] {fault}")


_NOT_FINITE = "holds NaN or an infinite value. Drop the row."


def _repaired_vectors(vectors: Array, first_row: int) -> Array | None:
    with np.errstate(invalid="ignore", over="ignore"):
        norms = np.sqrt(real_dot(vectors, vectors))
    complaint = (
        "has norm {:.6g}, but a state vector must be normalised. Divide it by its norm, or pass "
        "density matrices with shape (samples, d, d)."
    )
    _refuse_worst(abs(norms - 1), norms, first_row, complaint)
    return None if abs(norms - 1).max() <= _EXACT else vectors / norms[:, None]


def _repaired_matrices(matrices: Array, first_row: int) -> Array | None:
    with np.errstate(invalid="ignore"):
        skews = abs(matrices - dagger(matrices)).max(axis=(1, 2))
    _refuse_worst(
        skews, skews, first_row, "is not Hermitian, by {:.3g}, so it is no density matrix."
    )
    traces = np.trace(matrices, axis1=1, axis2=2).real
    complaint = "has trace {:.6g}, but a density matrix must be normalised. Divide it by its trace."
    _refuse_worst(abs(traces - 1), traces, first_row, complaint)
    if max(skews.max(), abs(traces - 1).max()) <= _EXACT and _are_positive(matrices):
        return None
    values, columns = np.linalg.eigh((matrices + dagger(matrices)) / 2)
    complaint = "has the eigenvalue {:.3g}, but a density matrix must be positive semidefinite."
    _refuse_worst(-values[:, 0], values[:, 0], first_row, complaint)
    values = np.maximum(values, 0)
    return columns * (values / values.sum(axis=1, keepdims=True))[:, None] @ dagger(columns)


def _are_positive(matrices: Array) -> bool:
    """Cholesky's test, which is several times faster than eigenvalues."""
    try:
        np.linalg.cholesky(matrices + _EXACT / 100 * np.eye(matrices.shape[1]))
    except np.linalg.LinAlgError:
        return False
    return True
