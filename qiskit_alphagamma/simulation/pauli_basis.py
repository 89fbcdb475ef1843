"""Hermitian matrices as real vectors over Pauli strings, where channels are real matrices.

The basis is orthonormal, so Tr[AB] is a dot product and a channel's adjoint is its transpose.
Qubit 0 is the lowest digit in base 4.
"""

from functools import cache, lru_cache, reduce
from typing import Any

import numpy as np

from ..operators.arrays import Array, Qubits, dagger, qubit_count
from ..operators.stages import LocalChannel
from .gates import Fixed, Noise
from .threads import plain

# The rows are I, X, −iY and Z, which are real. Their products differ from Pauli strings in phase.
_REAL_PAULIS = np.array([[1, 0, 0, 1], [0, 1, 1, 0], [0, -1, 1, 0], [1, 0, 0, -1]]) / np.sqrt(2)
# A tile of the kernel runs over this many bits besides those of a gate.
_TILE_BITS = 7


@cache
def _kernel() -> Any:
    """Numba loads slowly, so it waits for the first circuit."""
    from . import pauli_kernel

    return pauli_kernel


def _sums(steps: Array) -> Array:
    """The sum of each subset of `steps`, in binary order."""
    table = np.zeros((1, *steps.shape[1:]), np.int64)
    for step in steps:
        table = np.concatenate([table, table + step])
    return table


@lru_cache(maxsize=4096)
def _offsets(digits: Qubits, num_digits: int) -> tuple[Array, ...]:
    """The tables of the kernel for `digits`, among the lowest `num_digits`."""
    others = [digit for digit in range(num_digits) if digit not in digits]
    own, rest = (
        np.array([b << 2 * d for d in part for b in (1, 2)], int) for part in (digits, others)
    )
    return _sums(own), _sums(rest[:_TILE_BITS]), _sums(rest[_TILE_BITS:])


def multiply(rows: Array, matrix: Array, digits: Qubits, num_digits: int) -> None:
    """Apply `matrix`, or one for each row, to `digits` of the first 4^`num_digits` coordinates."""
    matrices = plain(matrix, float).reshape(-1, *matrix.shape[-2:])
    _kernel().multiply(rows, matrices, *_offsets(digits, num_digits))


def cross(left: Array, right: Array, digits: Qubits, num_digits: int) -> Array:
    """Each pair of rows as a matrix over `digits` of both, summed over the other digits."""
    sums = np.zeros((len(left), 4 ** len(digits), 4 ** len(digits)))
    _kernel().cross(left, right, *_offsets(digits, num_digits), sums)
    return sums


@lru_cache(maxsize=16)
def _layout(order: Qubits) -> tuple[Array, Array]:
    """The tables of `rearrange`, where digit i is qubit `order[i]`."""
    steps = [
        (1 << qubit + side * len(order), 1 + side << 2 * digit, 2 - side << 2 * digit)
        for digit, qubit in enumerate(order)
        for side in (0, 1)
    ]
    # A tile has the bits that are low in any of the three, and so fills whole cache lines.
    ordered = np.array(sorted(steps, key=min))
    return _sums(ordered[:12]), _sums(ordered[12:])


@lru_cache(maxsize=4)
def _signs(num_qubits: int) -> Array:
    """Tr[P(S + iA)] over the dot product of S + A and P's real form: −1 for 2 or 3 Ys, modulo 4."""
    counts = reduce(np.add.outer, [np.array([0, 0, 1, 0], np.int8)] * num_qubits).ravel()
    return 1 - (counts & 2)


def _on_each_digit(matrix: Array, rows: Array, num_qubits: int) -> None:
    twice = np.kron(matrix, matrix) if num_qubits > 1 else matrix
    for first in range(0, num_qubits - 1, 2):
        multiply(rows, twice, (first, first + 1), num_qubits)
    if num_qubits % 2:
        multiply(rows, matrix, (num_qubits - 1,), num_qubits)


def to_paulis(matrices: Array, order: Qubits | None = None) -> Array:
    """The coordinates of `matrices`. With an `order`, digit i is qubit `order[i]`."""
    count, num_qubits = len(matrices), qubit_count(matrices.shape[1])
    rows, flat = np.empty((count, 4**num_qubits)), plain(matrices, complex).reshape(count, -1)
    _kernel().rearrange(flat, rows, *_layout(order or tuple(range(num_qubits))), True)
    _on_each_digit(_REAL_PAULIS, rows, num_qubits)
    rows *= _signs(num_qubits)
    return rows


def from_paulis(rows: Array, order: Qubits | None = None, out: Array | None = None) -> Array:
    """The inverse of `to_paulis`. It overwrites `rows`."""
    num_qubits = qubit_count(rows.shape[1]) // 2
    rows *= _signs(num_qubits)
    _on_each_digit(_REAL_PAULIS.T, rows, num_qubits)
    out = np.empty((len(rows), 2**num_qubits, 2**num_qubits), complex) if out is None else out
    layout = _layout(order or tuple(range(num_qubits)))
    _kernel().rearrange(out.reshape(rows.shape), rows, *layout, False)
    return out


@cache
def _basis(num_qubits: int) -> Array:
    return from_paulis(np.eye(4**num_qubits))


def transfer_matrix(gate: Fixed | Noise) -> Array:
    """The real matrix that takes Pauli coordinates through `gate`."""
    basis = _basis(len(gate.qubits))
    if isinstance(gate, Noise):
        return to_paulis(LocalChannel(gate.matrix, gate.qubits).act(basis)).T
    return to_paulis(gate.matrix @ basis @ dagger(gate.matrix)).T
