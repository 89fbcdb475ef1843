"""Batches of mixed states through a noisy program, in the Pauli basis."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from ..operators.arrays import Array, Qubits
from ..operators.limits import require_dense
from ..operators.registers import embed_matrices, positions
from .angles import SourceGradient
from .gates import Gate, Rotation
from .pauli_basis import from_paulis, to_paulis, transfer_matrix

# Rz(θ) is exp(θ·_TURN) on the coordinates (I, X, Y, Z).
_TURN = np.zeros((4, 4))
_TURN[2, 1], _TURN[1, 2] = 1, -1
# Noise cannot be run backwards, so a gradient keeps states; past this much it recomputes them.
_KEPT_BYTES = 2**28


class _Turn(NamedTuple):
    generator: Array
    source: int
    scale: float

    def matrix(self, rows: Array, shared: Array) -> Array:
        value = (
            rows[:, self.source, None, None] if self.source < rows.shape[1] else shared[self.source]
        )
        angle, generator = self.scale * value, self.generator
        turned = np.sin(angle) * generator + (1 - np.cos(angle)) * (generator @ generator)
        return np.eye(len(generator)) + turned


@dataclass
class _Block:
    """Consecutive gates on a few qubits, applied to the state as one matrix."""

    qubits: Qubits
    factors: list[Array | _Turn]

    def add(self, factor: Array | _Turn, qubits: Qubits) -> None:
        bits = tuple(2 * digit + bit for digit in positions(qubits, self.qubits) for bit in (0, 1))
        matrix = factor.generator if isinstance(factor, _Turn) else factor
        if qubits != self.qubits:
            matrix = embed_matrices(matrix[None], bits, 2 * len(self.qubits))[0]
        if isinstance(factor, _Turn):
            self.factors.append(factor._replace(generator=matrix))
        elif self.factors and not isinstance(self.factors[-1], _Turn):
            self.factors[-1] = matrix @ self.factors[-1]
        else:
            self.factors.append(matrix)

    def matrices(self, rows: Array, shared: Array) -> list[Array]:
        return [f.matrix(rows, shared) if isinstance(f, _Turn) else f for f in self.factors]

    def matrix(self, rows: Array, shared: Array) -> Array:
        return reduce(lambda total, factor: factor @ total, self.matrices(rows, shared))

    def axes(self) -> list[int]:
        return [-1 - qubit for qubit in reversed(self.qubits)]

    def gather(self, tensor: Array) -> Array:
        """A state tensor (B, 4, …, 4) as (B, this block's digits, the rest)."""
        front = np.moveaxis(tensor, self.axes(), range(1, 1 + len(self.qubits)))
        return front.reshape(len(tensor), 4 ** len(self.qubits), -1)

    def apply(self, matrix: Array, tensor: Array) -> Array:
        front = (matrix @ self.gather(tensor)).reshape(tensor.shape)
        return np.moveaxis(front, range(1, 1 + len(self.qubits)), self.axes())


def _fuse(gates: tuple[Gate, ...]) -> list[_Block]:
    blocks: dict[int, _Block] = {}
    latest: dict[int, int] = {}
    transfers: dict[tuple[type, bytes], Array] = {}
    for number, gate in enumerate(gates):
        if isinstance(gate, Rotation):
            factor: Array | _Turn = _Turn(_TURN, gate.source, gate.scale)
        else:
            require_dense(
                2 * len(gate.qubits), "A wide gate on mixed states", "Decompose the gate."
            )
            key = type(gate), gate.matrix.tobytes()
            if key not in transfers:
                transfers[key] = transfer_matrix(gate)
            factor = transfers[key]
        earlier = {latest[qubit] for qubit in gate.qubits if qubit in latest}
        if earlier and set(gate.qubits) <= set(blocks[max(earlier)].qubits):
            blocks[max(earlier)].add(factor, gate.qubits)
            continue
        blocks[number] = block = _Block(gate.qubits, [])
        for single in [blocks.pop(i) for i in sorted(earlier) if len(blocks[i].qubits) == 1]:
            for absorbed in single.factors:
                block.add(absorbed, single.qubits)
        block.add(factor, gate.qubits)
        latest.update(dict.fromkeys(gate.qubits, number))
    return list(blocks.values())


class DensitySimulator:
    """Runs gates and noise on Hermitian matrices. `rows` and `shared` are the angles' sources."""

    def __init__(self, num_qubits: int, gates: tuple[Gate, ...]) -> None:
        require_dense(num_qubits, "Simulating noisy gates or mixed states")
        self.num_qubits = num_qubits
        self._blocks = _fuse(gates)

    def _tensor(self, matrices: Array | None, count: int) -> Array:
        if matrices is None:
            zero = np.array([1, 0, 0, 1]) / np.sqrt(2)
            state = reduce(np.multiply.outer, [zero] * self.num_qubits)
            return np.broadcast_to(state, (count, *state.shape))
        return to_paulis(matrices).reshape(count, *[4] * self.num_qubits)

    def run(self, rows: Array, shared: Array, matrices: Array | None) -> Array:
        """The channel applied to `matrices` (N, d, d), or to the zero state for None."""
        tensor = _forward(self._blocks, rows, shared, self._tensor(matrices, len(rows)))
        return from_paulis(tensor.reshape(len(rows), -1))

    def run_adjoint(self, rows: Array, shared: Array, matrices: Array) -> Array:
        """The adjoint channel applied to observables."""
        tensor = self._tensor(matrices, len(rows))
        for block in reversed(self._blocks):
            tensor = block.apply(block.matrix(rows, shared).swapaxes(-1, -2), tensor)
        return from_paulis(tensor.reshape(len(rows), -1))

    def differentiate(
        self, rows: Array, shared: Array, matrices: Array | None, observables: Array
    ) -> SourceGradient:
        """The gradient of Tr[observables[i] · run(matrices)[i]]."""
        gradient = SourceGradient(np.zeros(rows.shape), np.zeros(len(shared)))
        start, end = self._tensor(matrices, len(rows)), self._tensor(observables, len(rows))
        _backward(self._blocks, rows, shared, start, end, gradient)
        return gradient


def _forward(blocks: list[_Block], rows: Array, shared: Array, tensor: Array) -> Array:
    for block in blocks:
        tensor = block.apply(block.matrix(rows, shared), tensor)
    return tensor


def _backward(
    blocks: list[_Block],
    rows: Array,
    shared: Array,
    tensor: Array,
    cotangent: Array,
    gradient: SourceGradient,
) -> Array:
    """Add the derivatives of `blocks` to `gradient`, and return the cotangent before them."""
    if len(blocks) > 1 and len(blocks) * tensor.nbytes > _KEPT_BYTES:
        first, second = blocks[: len(blocks) // 2], blocks[len(blocks) // 2 :]
        middle = _forward(first, rows, shared, tensor)
        cotangent = _backward(second, rows, shared, middle, cotangent, gradient)
        return _backward(first, rows, shared, tensor, cotangent, gradient)

    inputs = [tensor]
    for block in blocks[:-1]:
        inputs.append(_forward([block], rows, shared, inputs[-1]))
    for block in reversed(blocks):
        state, matrices = inputs.pop(), block.matrices(rows, shared)
        suffixes = [np.eye(4 ** len(block.qubits))]
        for matrix in reversed(matrices):
            suffixes.append(suffixes[-1] @ matrix)
        whole = suffixes.pop()
        if any(isinstance(factor, _Turn) for factor in block.factors):
            cross = block.gather(state) @ block.gather(cotangent).swapaxes(1, 2)
            for factor, matrix in zip(block.factors, matrices, strict=True):
                cross, suffix = matrix @ cross, suffixes.pop()
                if isinstance(factor, _Turn):
                    slopes = factor.scale * np.einsum(
                        "...ij,...ji", suffix @ factor.generator, cross
                    )
                    if factor.source < rows.shape[1]:
                        gradient.rows[:, factor.source] += slopes
                    else:
                        gradient.shared[factor.source] += slopes.sum()
        cotangent = block.apply(whole.swapaxes(-1, -2), cotangent)
    return cotangent
