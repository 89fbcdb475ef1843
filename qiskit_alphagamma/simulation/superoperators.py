"""Qiskit's channels and Aer's errors as checked superoperator matrices."""

from typing import Any

import numpy as np
import scipy  # It loads scipy.linalg on first use.
from qiskit import QuantumCircuit
from qiskit.circuit import Gate
from qiskit.quantum_info import Choi, Kraus, Operator, Pauli, Stinespring, SuperOp
from qiskit_aer.noise import PauliError, PauliLindbladError, QuantumError

from ..operators.arrays import Array, Qubits
from ..operators.limits import MAX_DENSE_QUBITS, format_bytes
from ..operators.registers import embed_matrices
from ..operators.representations import kraus_operators
from ..operators.stages import LocalChannel
from .gates import Noise

_TOLERANCE = 1e-8
_NO_CHANNEL = (
    "noise is not a quantum channel: it must be completely positive and preserve the trace, to "
    f"{_TOLERANCE:g}. Normalise it."
)
# Operators with at most one entry in this many are multiplied as sparse matrices.
_SPARSITY = 16


def factors(noise: Any) -> list[Noise]:
    """`noise` as channels to apply one after another, each on as few of its qubits as is known."""
    if not isinstance(noise, PauliLindbladError):
        matrix = superoperator(noise)
        return [Noise(tuple(range(noise.num_qubits)), matrix)]
    # The generators act independently: P with rate λ is applied with the chance (1 − exp(−2λ))/2.
    merged: dict[Qubits, Array] = {}
    for generator, rate in zip(noise.generators, noise.rates, strict=True):
        support = np.flatnonzero(generator.x | generator.z)
        if len(support) and rate:
            if not rate > 0:
                raise ValueError(f"noise has the rate {rate}; a channel's rates are at least 0.")
            chance = -np.expm1(-2 * rate) / 2
            term = Pauli((generator.z[support], generator.x[support]))
            matrix = superoperator(PauliError(["I" * len(support), term], [1 - chance, chance]))
            qubits = tuple(support.tolist())
            merged[qubits] = matrix @ merged[qubits] if qubits in merged else matrix
    return [Noise(*item) for item in merged.items()]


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
    if isinstance(noise, PauliLindbladError):
        noise = noise.to_pauli_error()
    if isinstance(noise, PauliError):
        if not noise.is_cptp():
            raise ValueError(_NO_CHANNEL)
        roots = np.sqrt(np.maximum(noise.probabilities, 0))[:, None, None]
        return _from_kraus(roots * noise.paulis.to_matrix(array=True))
    if type(noise) is QuantumError:
        return _mixture(noise)
    if isinstance(noise, Stinespring) and not isinstance(noise.data, tuple):
        noise = Kraus(noise)
    if isinstance(noise, Kraus) and not isinstance(noise.data, tuple):
        # Operators that are the same on both sides make a completely positive map.
        stacked = np.concatenate(noise.data)
        _require_identity(stacked.conj().T @ stacked)
        return _from_kraus(np.array(noise.data))
    choi = Choi(noise)
    _require_identity(np.einsum("iaja->ij", choi.data.reshape([2**width] * 4)))
    if not (np.isfinite(choi.data).all() and scipy.linalg.ishermitian(choi.data, atol=_TOLERANCE)):
        raise ValueError(_NO_CHANNEL)
    try:
        # Many times quicker than the eigenvalues.
        scipy.linalg.cholesky(choi.data + _TOLERANCE * np.eye(4**width), overwrite_a=True)
    except scipy.linalg.LinAlgError:
        raise ValueError(_NO_CHANNEL) from None
    return np.array(SuperOp(choi).data)


def _require_identity(matrix: Array) -> None:
    if not abs(matrix - np.eye(len(matrix))).max() <= _TOLERANCE:
        raise ValueError(_NO_CHANNEL)


def _from_kraus(operators: Array) -> Array:
    dim = operators.shape[1]
    rows = operators.reshape(-1, dim**2)
    if _SPARSITY * np.count_nonzero(rows) <= rows.size:
        from scipy.sparse import csr_array

        rows = csr_array(rows)
        products = (rows.conj().T @ rows).toarray()
    else:
        products = rows.conj().T @ rows
    return products.reshape([dim] * 4).swapaxes(1, 2).reshape(dim**2, dim**2)


def _mixture(error: QuantumError) -> Array:
    """Aer builds a superoperator for each branch. Here, Kraus operators take one product in all."""
    branches = zip(error.circuits, error.probabilities, strict=True)
    return _from_kraus(np.concatenate([np.sqrt(p) * _branch(circuit) for circuit, p in branches]))


def _branch(circuit: QuantumCircuit) -> Array:
    """Kraus operators of a circuit of gates, resets and Kraus maps."""
    width, dim = circuit.num_qubits, 2**circuit.num_qubits
    operators = np.eye(dim, dtype=complex)[None]
    for item in circuit.data:
        operation, qubits = item.operation, tuple(circuit.find_bit(q).index for q in item.qubits)
        if item.name == "barrier":
            continue
        if item.name == "kraus":
            own = operation.params
        elif item.name == "reset":
            own = [[[1, 0], [0, 0]], [[0, 1], [0, 0]]]
        elif isinstance(operation, Gate):
            own = [Operator(operation).data]
        else:
            own = kraus_operators(LocalChannel(SuperOp(operation).data, qubits))
        products = embed_matrices(np.array(own, complex), qubits, width)[:, None] @ operators
        rows = products.reshape(-1, dim**2)
        # No channel needs more than d² operators, and these have the same Gram matrix.
        rows = np.linalg.qr(rows).R if len(rows) > dim**2 else rows
        operators = rows.reshape(-1, dim, dim)
    return operators
