"""Users' features and states as checked arrays. Clean data is not copied."""

from typing import Any

import numpy as np
from qiskit.quantum_info import DensityMatrix, Statevector

from .operators.arrays import Array, chunks, dagger, real_dot
from .operators.states import density_matrices
from .operators.tolerances import LEAST_SQUARED_NORM

# States this close to valid are used as they are.
_EXACT = 1e-12
# States this close, as in single precision, are repaired. Others are refused.
_REPAIRABLE = 1e-5


def as_numbers(name: str, values: Any, *, allow_complex: bool = False) -> Array:
    """`values` in double precision."""
    if type(values) is np.ndarray and values.dtype == float:
        return values
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries. Drop or fill them.")
    if hasattr(values, "toarray"):
        raise TypeError(f"{name} is a sparse matrix. Convert it with {name}.toarray().")
    try:
        array = np.asarray(values)
        if array.dtype.kind in "mM":
            raise TypeError("it holds dates or durations")
        is_complex = array.dtype.kind == "c" or (allow_complex and array.dtype == object)
        array = array.astype(complex if is_complex else float, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must be a rectangular array of numbers, with none missing: {error}"
        ) from None
    if is_complex and not allow_complex:
        raise ValueError(f"{name} is complex, but must be real. Only states may be complex.")
    return array


def require_finite(name: str, array: Array) -> None:
    # The sum of squares allocates nothing, and is finite unless an entry is huge or not finite.
    flat = array.ravel("K")
    if not np.isfinite(np.vdot(flat, flat)) and not np.isfinite(array).all():
        where = tuple(np.argwhere(~np.isfinite(array))[0].tolist())
        raise ValueError(
            f"{name}{list(where)} is {array[where]}. Drop or fill NaN and infinite values."
        )


def _require_samples(array: Array) -> None:
    if array.size == 0:
        raise ValueError(f"X is empty, with shape {array.shape}. Pass at least one sample.")


def check_features(X: Any, num_features: int) -> Array:
    """`X` as (N, num_features). A flat array is one sample, or one feature if there is only one."""
    features = as_numbers("X", X)
    _require_samples(features)
    if features.ndim < 2 and num_features in (1, features.size):
        features = features.reshape(-1, num_features)
    if features.ndim != 2 or features.shape[1] != num_features:
        raise ValueError(
            f"X has shape {features.shape}, but the encoding takes {num_features} features. Pass "
            f"an array of shape (samples, {num_features})."
        )
    require_finite("X", features)
    return features


def require_amplitudes(features: Array) -> None:
    """Refuse rows that cannot be normalised."""
    for rows in chunks(*features.shape):
        squares = np.einsum("ij,ij->i", features[rows], features[rows])
        if squares.min() < LEAST_SQUARED_NORM or squares.max() > 1 / LEAST_SQUARED_NORM:
            valid = (squares >= LEAST_SQUARED_NORM) & (squares <= 1 / LEAST_SQUARED_NORM)
            row = rows.start + int(valid.argmin())
            fault = "too small or large to normalise" if features[row].any() else "a zero vector"
            raise ValueError(
                f"X[{row}] is {fault}, so amplitude encoding gives it no state. Drop the row, or "
                "shift or rescale the features."
            )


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
    _require_samples(states)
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
