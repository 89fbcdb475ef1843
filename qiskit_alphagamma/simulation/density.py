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
from .pauli_basis import cross, from_paulis, multiply, to_paulis, transfer_matrix

# Rz(θ) is exp(θ·_TURN) on the coordinates (I, X, Y, Z).
_TURN = np.zeros((4, 4))
_TURN[2, 1], _TURN[1, 2] = 1, -1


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

    def accumulate(self, later: Array, crossed: Array, gradient: SourceGradient) -> None:
        """Add Tr[later·generator·crossed], which is the derivative in this angle, to `gradient`."""
        slopes = self.scale * np.einsum("...ij,...ji", later @ self.generator, crossed)
        if self.source < gradient.rows.shape[1]:
            gradient.rows[:, self.source] += slopes
        else:
            gradient.shared[self.source] += slopes.sum()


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


class _Step(NamedTuple):
    """A `block` on `digits` of the coordinates, of which the lowest `num_digits` still matter."""

    block: _Block
    digits: Qubits
    num_digits: int


class DensitySimulator:
    """Runs gates and noise on Hermitian matrices. `rows` and `shared` are the angles' sources.

    Observables are on the qubits `read`, or on all. Noise cannot be run backwards, so a gradient
    keeps states; past `kept_bytes` it computes them again.
    """

    def __init__(self, num_qubits: int, gates: tuple[Gate, ...], kept_bytes: int = 2**28) -> None:
        require_dense(num_qubits, "Simulating noisy gates or mixed states")
        self._qubits, self._blocks, self._kept_bytes = (
            tuple(range(num_qubits)),
            _fuse(gates),
            kept_bytes,
        )

    def _steps(self, read: Qubits | None) -> tuple[list[_Step], Qubits]:
        """The steps, and the qubit of each digit. The highest are the first to be traced out."""
        order, steps = list(read or self._qubits), []
        for block in reversed(self._blocks):
            order += [qubit for qubit in block.qubits if qubit not in order]
            steps.append(_Step(block, positions(block.qubits, order), len(order)))
        return steps[::-1], (*order, *(qubit for qubit in self._qubits if qubit not in order))

    def _states(self, matrices: Array | None, count: int, order: Qubits) -> Array:
        if matrices is not None:
            return to_paulis(matrices, order)
        zero = reduce(np.multiply.outer, [np.array([1, 0, 0, 1]) / np.sqrt(2)] * len(order))
        return np.tile(zero.ravel(), (count, 1))

    def _observables(self, matrices: Array) -> Array:
        """Their coordinates, with the identity on the qubits that are not read."""
        own, size = to_paulis(matrices), 4 ** len(self._qubits)
        if own.shape[1] == size:
            return own
        whole = np.zeros((len(own), size))
        whole[:, : own.shape[1]] = own * (size // own.shape[1]) ** 0.25
        return whole

    def run(self, rows: Array, shared: Array, matrices: Array | None) -> Array:
        """The channel applied to `matrices` (N, d, d), or to the zero state for None."""
        steps, order = self._steps(None)
        return from_paulis(_forward(steps, rows, shared, self._states(matrices, len(rows), order)))

    def run_adjoint(
        self,
        rows: Array,
        shared: Array,
        matrices: Array,
        read: Qubits | None = None,
        out: Array | None = None,
    ) -> Array:
        """The adjoint channel applied to observables."""
        (steps, order), coordinates = self._steps(read), self._observables(matrices)
        for block, digits, num_digits in reversed(steps):
            multiply(coordinates, block.matrix(rows, shared).swapaxes(-1, -2), digits, num_digits)
        return from_paulis(coordinates, order, out)

    def differentiate(
        self,
        rows: Array,
        shared: Array,
        matrices: Array | None,
        observables: Array,
        read: Qubits | None = None,
    ) -> SourceGradient:
        """The gradient of Tr[observables[i] · run(matrices)[i]]."""
        gradient = SourceGradient(np.zeros(rows.shape), np.zeros(len(shared)))
        steps, order = self._steps(read)
        start, end = self._states(matrices, len(rows), order), self._observables(observables)
        self._backward(steps, rows, shared, start, end, gradient)
        return gradient

    def _backward(
        self,
        steps: list[_Step],
        rows: Array,
        shared: Array,
        states: Array,
        cotangents: Array,
        gradient: SourceGradient,
    ) -> None:
        """Add the derivatives of `steps` to `gradient`, and take `cotangents` back through them."""
        if (
            len(steps) > 1
            and 8 * len(rows) * sum(4**step.num_digits for step in steps) > self._kept_bytes
        ):
            first, second = steps[: len(steps) // 2], steps[len(steps) // 2 :]
            self._backward(
                second, rows, shared, _after(first, rows, shared, states), cotangents, gradient
            )
            self._backward(first, rows, shared, states, cotangents, gradient)
            return
        inputs = [states]
        for step in steps[:-1]:
            inputs.append(_after([step], rows, shared, inputs[-1]))
        for block, digits, num_digits in reversed(steps):
            state, matrices = inputs.pop(), block.matrices(rows, shared)
            suffixes = [np.eye(4 ** len(digits))]
            for matrix in reversed(matrices):
                suffixes.append(suffixes[-1] @ matrix)
            whole = suffixes.pop()
            if any(isinstance(factor, _Turn) for factor in block.factors):
                crossed = cross(state, cotangents, digits, num_digits)
                for factor, matrix in zip(block.factors, matrices, strict=True):
                    crossed, suffix = matrix @ crossed, suffixes.pop()
                    if isinstance(factor, _Turn):
                        factor.accumulate(suffix, crossed, gradient)
            multiply(cotangents, whole.swapaxes(-1, -2), digits, num_digits)


def _forward(steps: list[_Step], rows: Array, shared: Array, states: Array) -> Array:
    for block, digits, num_digits in steps:
        multiply(states, block.matrix(rows, shared), digits, num_digits)
    return states


def _after(steps: list[_Step], rows: Array, shared: Array, states: Array) -> Array:
    """`_forward` on a copy, which leaves out the qubits that are traced out by then."""
    return _forward(steps, rows, shared, states[:, : 4 ** steps[0].num_digits].copy())
