"""State preparation and changes of basis, from `unitary` and `diagonal` gates alone.

Aer runs both gates as they are under its statevector and density matrix methods, and no device's
noise model names them. Aer gets `diagonal` wrong whenever it builds a superoperator from it. So
these gates never stand inside an error, and no `diagonal` is narrow enough to be fused with one.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import DiagonalGate, UnitaryGate

from ..operators.arrays import Array, dagger, index_bits, qubit_count
from ..operators.limits import require_dense, require_memory

# Takes Z to Y, so that it turns a diagonal of Z rotations into multiplexed Y rotations.
_Z_TO_Y = np.array([[1, 1], [1j, -1j]]) / np.sqrt(2)
# The default of Aer's option fusion_max_qubit.
_MAX_FUSED_QUBITS = 5
# A basis of at least 1/16 of the space is cheaper as one matrix than as reflections.
_DENSE_SHARE = 16
# A reflection holds 7 diagonal entries for each amplitude, as Python and as Rust objects.
_REFLECTION_BYTES = 7 * 96


def pad(array: Array, length: int) -> Array:
    """`array` with zeros appended to its first axis, up to `length`."""
    return np.concatenate([array, np.zeros((length - len(array), *array.shape[1:]), array.dtype)])


def apply_matrix(circuit: QuantumCircuit, matrix: Array, qubits: Sequence[int]) -> None:
    """Append a unitary `matrix`. On no qubits, it is a global phase and is left out."""
    if qubits:
        circuit.append(UnitaryGate(matrix, check_input=False), qubits, copy=False)


def apply_phases(circuit: QuantumCircuit, angles: Array, qubits: Sequence[int]) -> None:
    """Append diag(exp(i·angles))."""
    if not angles.any():
        return
    entries = np.exp(1j * angles).ravel()
    if len(qubits) <= _MAX_FUSED_QUBITS:
        apply_matrix(circuit, np.diag(entries), qubits)
    else:
        circuit.append(DiagonalGate(entries.tolist()), qubits, copy=False)


def rotate(circuit: QuantumCircuit, angles: Array, target: int, controls: Sequence[int]) -> None:
    """Append |0⟩ → cos θ_c |0⟩ + sin θ_c |1⟩ on `target`, where `controls` hold the value c."""
    if angles.any():
        apply_matrix(circuit, dagger(_Z_TO_Y), [target])
        apply_phases(circuit, np.outer(angles, [-1, 1]), [target, *controls])
        apply_matrix(circuit, _Z_TO_Y, [target])


def split_angles(weights: Array) -> Array:
    """The angles for `rotate` that share an amplitude in the ratio of `weights` (..., 2)."""
    amplitudes = np.sqrt(np.maximum(weights, 0))
    return np.arctan2(amplitudes[..., 1], amplitudes[..., 0])


def _tree_angles(weights: Array) -> list[Array]:
    """For each qubit, the angles that split `weights` (C, d) on it, given the higher qubits."""
    levels = range(qubit_count(weights.shape[1]))
    return [split_angles(weights.reshape(-1, 2, 2**level).sum(axis=2)) for level in levels]


def spread(
    circuit: QuantumCircuit, weights: Array, targets: Sequence[int], controls: Sequence[int] = ()
) -> None:
    """Append |0⟩ → Σ_b √weights[c, b] |b⟩ on `targets`, where `controls` hold the value c."""
    for level, angles in reversed(list(enumerate(_tree_angles(weights)))):
        rotate(circuit, angles, targets[level], [*targets[level + 1 :], *controls])


def prepare(
    circuit: QuantumCircuit, states: Array, targets: Sequence[int], controls: Sequence[int] = ()
) -> None:
    """Append |0⟩ → states[c] on `targets`, where `controls` hold the value c."""
    states = pad(states, 2 ** len(controls))
    spread(circuit, np.abs(states) ** 2, targets, controls)
    apply_phases(circuit, np.angle(states), [*targets, *controls])


def _reflect(circuit: QuantumCircuit, vector: Array, phase: float, qubits: Sequence[int]) -> None:
    """Append the unitary that multiplies `vector` by exp(i·phase) and fixes its complement."""
    apply_phases(circuit, -np.angle(vector), qubits)
    for level, angles in enumerate(_tree_angles(np.abs(vector[None]) ** 2)):
        rotate(circuit, -angles, qubits[level], qubits[level + 1 :])
    apply_phases(circuit, phase * np.eye(1, len(vector)), qubits)
    prepare(circuit, vector[None], qubits)


def change_basis(
    circuit: QuantumCircuit, basis: Array, qubits: Sequence[int], *, inverse: bool = False
) -> None:
    """Append a unitary that takes |a⟩ to the orthonormal row basis[a], or else its inverse.

    A few rows cost one Householder reflection each, and no d × d matrix.
    """
    rank, dim = basis.shape
    what = f"A circuit for {rank} states of {len(qubits)} qubits"
    remedy = "Use fewer qubits or fewer fitting samples."
    if _DENSE_SHARE * rank >= dim:
        require_dense(len(qubits), what, remedy)
        matrix = np.linalg.qr(basis.T, mode="complete").Q
        matrix[:, :rank] = basis.T
        apply_matrix(circuit, dagger(matrix) if inverse else matrix, qubits)
        return
    require_memory(_REFLECTION_BYTES * rank * dim, what, remedy)
    # LAPACK's form: basis.T = H_0 ⋯ H_(r−1) R, where H_a = I − scales[a]·v_a v_a† and R is ±1.
    packed, scales = np.linalg.qr(basis.T.astype(complex), mode="raw")
    vectors = np.triu(packed, 1) + np.eye(rank, dim)
    phases = np.angle(1 - scales * np.linalg.norm(vectors, axis=1) ** 2)
    low = qubits[: max(1, index_bits(rank))]
    signs = pad(np.angle(packed.diagonal()), 2 ** len(low))
    if inverse:
        for vector, phase in zip(vectors, phases, strict=True):
            _reflect(circuit, vector, -phase, qubits)
    apply_phases(circuit, signs, low)
    if not inverse:
        for vector, phase in zip(vectors[::-1], phases[::-1], strict=True):
            _reflect(circuit, vector, phase, qubits)
