"""Any measurement as a circuit that writes its outcome to ancillas (a Naimark dilation)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from qiskit import QuantumCircuit

from ..operators.arrays import Array, dagger, index_bits
from ..operators.effects import Effects
from ..operators.local import locate
from ..operators.low_rank import LowRankEffects
from .ideal_gates import apply_matrix, change_basis, pad, rotate, split_angles, spread

# The square root would blow an eigenvalue that is only rounding error up to 1e-8.
_NEGLIGIBLE_EIGENVALUE = 1e-13


def write_outcome(
    circuit: QuantumCircuit, effects: Effects, qubits: Sequence[int], ancillas: Sequence[int]
) -> None:
    """Append gates that leave `ancillas`, from |0⟩, at the value k with probability Tr[M_k ρ].

    `qubits` end in an unspecified basis, and are to be discarded.
    """
    support, core = locate(effects)
    qubits = [qubits[qubit] for qubit in support]
    if core.table is not None:
        spread(circuit, pad(core.table, 2 ** len(ancillas)).T, ancillas, qubits)
        return
    low_rank = core.as_low_rank()
    if low_rank is None:
        cores, outside = core.matrices, core.mean_eigenvalues()
    else:
        change_basis(circuit, low_rank.basis, qubits, inverse=True)
        cores, outside = _padded_cores(low_rank), low_rank.outside
    # The effects now are `cores` where the high qubits are 0, and `outside` elsewhere. A change of
    # basis on the low qubits commutes with the latter, so it needs no control.
    size = cores.shape[1]
    frame = np.eye(size)
    for bit, prefix, eigenvectors, inside in _decisions(square_roots(cores), len(ancillas) - 1, 0):
        apply_matrix(circuit, dagger(eigenvectors) @ frame, qubits[: index_bits(size)])
        frame = eigenvectors
        shares = pad(outside, 2 ** len(ancillas)).reshape(-1, 2, 2**bit).sum(axis=2)
        angles = np.zeros((len(shares), core.dim))
        angles[prefix] = split_angles(shares[prefix])
        angles[prefix, :size] = split_angles(inside)
        rotate(circuit, angles, ancillas[bit], [*qubits, *ancillas[bit + 1 :]])


def _padded_cores(effects: LowRankEffects) -> Array:
    """The cores, extended by the value outside them to fill a whole number of qubits."""
    cores = effects.outside[:, None, None] * np.eye(2 ** index_bits(effects.rank), dtype=complex)
    cores[:, : effects.rank, : effects.rank] = effects.cores
    return cores


def square_roots(matrices: Array) -> Array:
    values, columns = np.linalg.eigh(matrices)
    roots = np.sqrt(np.where(values > _NEGLIGIBLE_EIGENVALUE, values, 0))
    return (columns * roots[:, None, :]) @ dagger(columns)


def _decisions(isometry: Array, bit: int, prefix: int) -> Iterator[tuple[int, int, Array, Array]]:
    """Split an isometry with blocks (K, r, r) into two-outcome measurements, highest bit first.

    Each decides `bit` of the outcome where the higher bits are `prefix`, and is given by its
    eigenvectors (r, r) and the chances (r, 2) of 0 and 1 on each of them.
    """
    if len(isometry) == 1:
        return
    if len(isometry) <= 2**bit:
        yield from _decisions(isometry, bit - 1, 2 * prefix)
        return
    size = isometry.shape[1]
    zero, one = np.split(isometry.reshape(-1, size), [2**bit * size])
    eigenvectors = np.linalg.eigh(dagger(one) @ one).eigenvectors
    halves = zero @ eigenvectors, one @ eigenvectors
    chances = np.column_stack([np.linalg.norm(half, axis=0) ** 2 for half in halves])
    yield bit, prefix, eigenvectors, chances
    for value, half in enumerate(halves):
        if len(half) > size:
            # The polar factor is what is left to do. Unlike an inverse, it exists at any rank.
            left, _, right = np.linalg.svd(half, full_matrices=False)
            rest = (left @ right @ dagger(eigenvectors)).reshape(-1, size, size)
            yield from _decisions(rest, bit - 1, 2 * prefix + value)
