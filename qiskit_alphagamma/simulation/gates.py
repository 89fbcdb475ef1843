"""The three kinds of step that every circuit is lowered to."""

from typing import NamedTuple, TypeAlias

import numpy as np

from ..operators.arrays import Array, Qubits


class Fixed(NamedTuple):
    """A constant unitary."""

    qubits: Qubits
    matrix: Array


class Rotation(NamedTuple):
    """exp(-iθZ/2) on one qubit, where θ is `scale` times a source of `Angles`."""

    qubits: Qubits
    source: int
    scale: float


class Noise(NamedTuple):
    """A channel, as Qiskit's `SuperOp` matrix."""

    qubits: Qubits
    matrix: Array

    def on(self, register: Qubits) -> "Noise":
        """The same channel, with qubit i renamed to register[i]."""
        return Noise(tuple(register[qubit] for qubit in self.qubits), self.matrix)


Gate: TypeAlias = Fixed | Rotation | Noise


def z_rotation(angle: float) -> Array:
    return np.diag(np.exp([-0.5j * angle, 0.5j * angle]))
