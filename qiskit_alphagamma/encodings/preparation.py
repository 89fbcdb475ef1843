"""Amplitude encoding by gates that are the same for every input: only their angles change.

The amplitudes are the leaves of a binary tree. A node holds the length r of the amplitudes below
it, and the angle φ with (left, right) = r·(cos φ, sin φ). Each level is one qubit, highest first,
which turns by 2φ of the node that the qubits above it name (Möttönen et al., 2005).
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

from ..operators.arrays import Array
from ..simulation.device_noise import DeviceNoise
from .encoding import Encoding
from .normalisation import require_amplitudes, unnormalisable

#: One state takes about 2ⁿ two-qubit gates, and past this no device keeps a trace of it.
MAX_PREPARED_QUBITS = 12


@cache
def preparation_circuit(num_qubits: int) -> QuantumCircuit:
    """2ⁿ − 1 rotations RY, each with its own parameter, and 2ⁿ − n − 1 CNOTs. Never changed.

    A level walks its controls in Gray code, so rotation g enters node j with the sign (−1)^(j·g).
    It leaves out the CNOT that would close the walk, which swaps the children of its later nodes.
    """
    if num_qubits > MAX_PREPARED_QUBITS:
        raise ValueError(
            f"Amplitudes on {num_qubits} qubits take {2**num_qubits - num_qubits - 1} two-qubit "
            f"gates to prepare; the limit is {MAX_PREPARED_QUBITS} qubits. Use fewer features."
        )
    angles, circuit = ParameterVector("preparation", 2**num_qubits - 1), QuantumCircuit(num_qubits)
    for target in reversed(range(num_qubits)):
        count = 2 ** (num_qubits - 1 - target)
        for step in range(count):
            if step:
                circuit.cx(target + (step & -step).bit_length(), target)
            circuit.ry(angles[count - 1 + (step ^ step >> 1)], target)
    return circuit


class PreparedEncoding(Encoding):
    """Feature j is amplitude `slots[j]` of a `preparation_circuit`, whose angles `gates` encodes.

    Without noise its states are those of amplitude encoding. With noise they follow the angles,
    which change quickly, or jump, where both children of a node are near zero.
    """

    circuit: QuantumCircuit
    num_features: int

    def __init__(self, slots: Array, gates: Encoding) -> None:
        self.slots, self.gates, self.num_features = slots, gates, len(slots)
        self.circuit, self.features = gates.circuit, gates.features
        self.num_qubits, self.is_noisy = gates.num_qubits, gates.is_noisy

    def check(self, X: object) -> Array:
        return require_amplitudes(super().check(X))

    def undefined(self, inputs: Array, weights: Array) -> Array:
        return unnormalisable(inputs)

    def under(self, devices: Sequence[DeviceNoise]) -> PreparedEncoding:
        return PreparedEncoding(self.slots, self.gates.under(devices))

    def as_gates(self) -> PreparedEncoding:
        return self

    def with_circuit(self, circuit: QuantumCircuit) -> PreparedEncoding:
        return PreparedEncoding(self.slots, self.gates.with_circuit(circuit))

    def circuit_features(self, inputs: Array) -> Array:
        return np.hstack([2 * _walsh(_swapped(angles)) for _, angles in self._tree(inputs)[::-1]])

    def constants(self) -> list[Array]:
        return [self.slots]

    def load(self, inputs: Array, weights: Array) -> Array:
        return self.gates.load(self.circuit_features(inputs), weights)

    def feature_gradient(
        self, inputs: Array, weights: Array, states: Array, cotangents: Array
    ) -> Array:
        values = self.circuit_features(inputs)
        in_values = self.gates.feature_gradient(values, weights, states, cotangents)
        gradient = np.zeros((len(inputs), 1))
        for lengths, angles in self._tree(inputs)[::-1]:
            count = lengths.shape[1]
            in_angles = 2 * _walsh(in_values[:, count - 1 : 2 * count - 1])
            in_angles[:, (count + 1) // 2 :] *= -1
            across = np.divide(in_angles, lengths, np.zeros(lengths.shape), where=lengths > 0)
            children = (gradient + 1j * across) * np.exp(1j * angles)
            gradient = np.stack([children.real, children.imag], 2).reshape(len(inputs), -1)
        return gradient[:, self.slots]

    def total_turn(self, centre: Array, half: Array, ball: Array | None) -> Array:
        """A bound on Σ|Δθ| over the rotations, within `half` (N, F) and `ball` in L2 of `centre`.

        Moving a node's children by b turns it by arcsin(b/r) at most, and the rotations of a level
        move by at most 2‖Δφ‖₂ in all. It is infinite where an angle may jump.
        """
        total = np.zeros(len(centre))
        for level, ((lengths, angles), (reach, _)) in enumerate(
            zip(self._tree(centre), self._tree(half), strict=True)
        ):
            reach = reach if ball is None else np.minimum(reach, ball[:, None])
            # Only signed amplitudes can cross the ray at which φ wraps round.
            from_middle = (
                np.maximum(abs(angles - np.pi / 4), np.pi / 2) if level == 0 else np.pi / 2
            )
            jumps = (reach > 0) & (reach >= lengths * np.sin(from_middle))
            lengths = np.where(jumps | (reach == 0), np.inf, lengths)
            turn = np.linalg.norm(np.arcsin(reach / lengths), axis=1)
            if ball is not None:
                # arcsin²(√·) is convex, so a ball does most with all its length on one node.
                share = ball / lengths.min(axis=1)
                turn = np.minimum(turn, np.where(share < 1, np.arcsin(share.clip(max=1)), np.inf))
            total += np.where(jumps.any(axis=1), np.inf, 2 * turn)
        return total

    def _tree(self, inputs: Array) -> list[tuple[Array, Array]]:
        """Each level's r and φ, lowest first. φ wraps round at (−1, −1), far from positive data."""
        values = np.zeros((len(inputs), len(self.features) + 1))
        values[:, self.slots] = inputs
        levels = []
        while values.shape[1] > 1:
            left, right = values[:, ::2], values[:, 1::2]
            values = np.hypot(left, right)
            levels.append((values, np.pi / 4 + np.arctan2(right - left, left + right + 0.0)))
        return levels


def _swapped(angles: Array) -> Array:
    """A level's φ, with the children of the later half of its nodes swapped."""
    is_later = np.arange(angles.shape[1]) >= (angles.shape[1] + 1) // 2
    return np.where(is_later, np.pi / 2 - angles, angles)


def _walsh(rows: Array) -> Array:
    """For each g, the mean over j of (−1)^(j·g)·rows[:, j]."""
    for bit in range(rows.shape[1].bit_length() - 1):
        low, high = np.moveaxis(rows.reshape(len(rows), -1, 2, 2**bit), 2, 0)
        rows = np.stack([low + high, low - high], 2).reshape(len(rows), -1) / 2
    return rows
