"""Conversions between batches of pure and mixed states."""

import numpy as np

from .arrays import Array, frozen, qubit_count
from .limits import require_dense

#: I, X, Y and Z.
PAULIS = frozen(np.array([np.eye(2), [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]]))


def state_entries(num_qubits: int, mixed: bool) -> int:
    """The complex numbers in one state vector, or in one density matrix."""
    return 1 << (2 * num_qubits if mixed else num_qubits)


def density_matrices(states: Array) -> Array:
    """Pure or mixed `states` as (N, d, d)."""
    if states.ndim == 3:
        return states
    require_dense(qubit_count(states.shape[1]), "Simulating mixed states")
    return states[:, :, None] * states[:, None, :].conj()


def ensembles(states: Array) -> Array:
    """Unnormalised vectors v (N, R, d) with ρ_i = Σ_r |v_ir⟩⟨v_ir|. R is 1 for pure states."""
    if states.ndim == 2:
        return states[:, None, :]
    weights, columns = np.linalg.eigh(states)
    return (columns * np.sqrt(np.maximum(weights, 0))[:, None, :]).swapaxes(1, 2)


def weighted_sums(states: Array, weights: Array) -> Array:
    """The operators Σ_i weights[i, k] ρ_i, shape (K, d, d)."""
    if states.ndim == 3:
        return np.tensordot(weights.T, states, 1)
    require_dense(qubit_count(states.shape[1]), "Summing states")
    return (weights.T[:, None, :] * states.T) @ states.conj()
