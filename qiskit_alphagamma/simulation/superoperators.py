"""Qiskit's channels and Aer's errors as checked superoperator matrices."""

from typing import Any

import numpy as np
from qiskit.circuit import Gate
from qiskit.quantum_info import Choi, Operator, SuperOp
from qiskit_aer.noise import QuantumError

from ..operators.arrays import Array
from ..operators.limits import MAX_DENSE_QUBITS, format_bytes


def superoperator(noise: Any) -> Array:
    """The matrix of `SuperOp(noise)`."""
    width = noise.num_qubits
    if width is None:
        raise ValueError(f"noise has dimensions {noise.dim}; it must map n qubits to n qubits.")
    if 2 * width > MAX_DENSE_QUBITS:
        raise ValueError(
            f"noise acts on {width} qubits, and its matrix would need "
            f"{format_bytes(16 * 16**width)} of memory; the limit is {MAX_DENSE_QUBITS // 2} "
            "qubits. Attach narrower errors, or use DepolarizingChannel, which has no limit."
        )
    if hasattr(noise, "to_quantum_error"):
        noise = noise.to_quantum_error()
    if type(noise) is QuantumError:
        return _mixture(noise)
    choi = Choi(noise)
    if not (np.isfinite(choi.data).all() and choi.is_cptp(atol=1e-8, rtol=0)):
        raise ValueError(
            "noise is not a quantum channel: it must be completely positive and preserve the "
            "trace, to 1e-8. Normalise it."
        )
    return np.array(SuperOp(choi).data)


def _mixture(error: QuantumError) -> Array:
    """Aer builds a superoperator for each branch. Here, Kraus operators take one product in all."""
    dim = 2**error.num_qubits
    total = np.zeros((dim**2, dim**2), complex)
    operators = []
    for circuit, probability in zip(error.circuits, error.probabilities, strict=True):
        if all(isinstance(item.operation, Gate) for item in circuit.data):
            operators.append(np.sqrt(probability) * Operator(circuit).data)
        elif (
            len(circuit) == 1
            and circuit[0].name == "kraus"
            and [*circuit[0].qubits] == circuit.qubits
        ):
            operators.extend(np.sqrt(probability) * np.array(circuit[0].params))
        else:
            total += probability * SuperOp(circuit).data
    kraus = np.reshape(operators, (-1, dim, dim))
    total += np.tensordot(kraus.conj(), kraus, (0, 0)).swapaxes(1, 2).reshape(total.shape)
    return total
