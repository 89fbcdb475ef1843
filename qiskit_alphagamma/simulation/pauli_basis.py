"""Hermitian matrices as real vectors over Pauli strings, where channels are real matrices.

The basis is orthonormal, so Tr[AB] is a dot product and a channel's adjoint is its transpose.
Qubit 0 is the lowest digit in base 4.
"""

from functools import cache

import numpy as np

from ..operators.arrays import Array, dagger, qubit_count
from ..operators.stages import LocalChannel
from .gates import Fixed, Noise

_PAULIS = np.array([[1, 0, 0, 1], [0, 1, 1, 0], [0, -1j, 1j, 0], [1, 0, 0, -1]]) / np.sqrt(2)


def _on_each_digit(matrix: Array, rows: Array, num_qubits: int) -> Array:
    for _ in range(num_qubits):
        # Transforms the highest digit and makes it the lowest, so all come round once.
        rows = rows.reshape(len(rows), 4, -1).swapaxes(1, 2) @ matrix.T
    return rows.reshape(len(rows), -1)


def _paired_axes(num_qubits: int) -> list[int]:
    return [0, *(1 + axis + side for axis in range(num_qubits) for side in (0, num_qubits))]


def to_paulis(matrices: Array) -> Array:
    num_qubits = qubit_count(matrices.shape[1])
    bits = matrices.reshape(len(matrices), *[2] * (2 * num_qubits))
    return _on_each_digit(_PAULIS.conj(), bits.transpose(_paired_axes(num_qubits)), num_qubits).real


def from_paulis(rows: Array) -> Array:
    num_qubits = qubit_count(rows.shape[1]) // 2
    bits = _on_each_digit(_PAULIS.T, rows, num_qubits).reshape(len(rows), *[2] * (2 * num_qubits))
    return bits.transpose(np.argsort(_paired_axes(num_qubits))).reshape(
        -1, 2**num_qubits, 2**num_qubits
    )


@cache
def _basis(num_qubits: int) -> Array:
    return from_paulis(np.eye(4**num_qubits))


def transfer_matrix(gate: Fixed | Noise) -> Array:
    """The real matrix that takes Pauli coordinates through `gate`."""
    basis = _basis(len(gate.qubits))
    if isinstance(gate, Noise):
        return to_paulis(LocalChannel(gate.matrix, gate.qubits).act(basis)).T
    return to_paulis(gate.matrix @ basis @ dagger(gate.matrix)).T
