"""The two kinds of noise that the literature uses to protect a classifier."""

from __future__ import annotations

import math

import numpy as np
from qiskit.circuit.library import RXGate, RYGate, RZGate
from qiskit_aer.noise import QuantumError

from ..arguments import check_integer, check_number, check_option
from ..operators.limits import MAX_CIRCUIT_QUBITS
from ..operators.stages import Depolarizer
from .staged_error import StagedError

_ROTATIONS = {"X": RXGate, "Y": RYGate, "Z": RZGate}


class DepolarizingChannel(StagedError):
    """Global depolarizing noise, ``E(ρ) = (1 − p) ρ + p I/d`` (Eq. 6), as a ``QuantumError``.

    It is the channel of Aer's ``depolarizing_error``, which lists all 4ⁿ Pauli operators. This one
    costs the same to build and to attach with ``with_noise`` at every width.

    Args:
        probability: The chance ``p`` that the state is replaced by the maximally mixed one.
        num_qubits: The number of qubits, which are all replaced together.

    Raises:
        ValueError: If ``probability`` is not in [0, 1], or ``num_qubits`` is not from 1 to 2048.
    """

    def __init__(self, probability: float, num_qubits: int) -> None:
        self.probability = check_number("probability", probability, 0, 1)
        qubits = tuple(range(check_integer("num_qubits", num_qubits, 1, MAX_CIRCUIT_QUBITS)))
        super().__init__(Depolarizer(self.probability, qubits), label_prefix="depolarizing")

    def __repr__(self) -> str:
        return f"DepolarizingChannel(probability={self.probability}, num_qubits={self.num_qubits})"


def random_rotation_channel(low: float, high: float, *, axis: str = "X") -> QuantumError:
    """The average of a one-qubit rotation by an angle that is drawn anew for every shot.

    For θ uniform between ``low`` and ``high``, the average of ``R(θ) ρ R(θ)†`` is exactly a mixture
    of two rotations: by the middle angle with probability ``(1 + s)/2``, and by π more with the
    rest, where ``s = sin(w)/w`` and ``w = (high − low)/2``.

    ``clf.with_noise(channel, order="pre")`` rotates each qubit independently, which is the noise
    behind Eq. 8. That equation bounds tan θ by h, so its angles are ``arctan(h)``.

    Args:
        low: The least angle, in radians.
        high: The greatest angle, in radians.
        axis: ``"X"``, ``"Y"`` or ``"Z"``.

    Returns:
        A one-qubit error.

    Raises:
        ValueError: If ``high`` is below ``low``, or ``axis`` is not an option.
    """
    low = check_number("low", low)
    high = check_number("high", high, low)
    rotation = _ROTATIONS[check_option("axis", axis, _ROTATIONS)]
    middle, coherence = (low + high) / 2, float(np.sinc((high - low) / math.tau))
    return QuantumError(
        [(rotation(middle), (1 + coherence) / 2), (rotation(middle + math.pi), (1 - coherence) / 2)]
    )
