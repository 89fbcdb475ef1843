"""Every use of a private Qiskit or Aer name. tests/test_aer_private.py fails when one changes."""

from __future__ import annotations

from qiskit import QuantumCircuit
from qiskit.circuit import Instruction
from qiskit_aer.noise import QuantumError
from qiskit_aer.noise.errors.base_quantum_error import BaseQuantumError


class LazyQuantumError(QuantumError):  # type: ignore[misc]
    """A `QuantumError` that reads its circuits from `branches` when Aer first needs them."""

    def __init__(self, num_qubits: int) -> None:
        BaseQuantumError.__init__(self, num_qubits)

    def branches(self) -> list[tuple[QuantumCircuit, float]]:
        """The circuits that this error mixes, each with its probability."""
        raise NotImplementedError

    @property
    def _circs(self) -> list[QuantumCircuit]:
        return [circuit for circuit, _ in self.branches()]

    @property
    def _probs(self) -> list[float]:
        return [probability for _, probability in self.branches()]


def error_location(label: str, num_qubits: int) -> Instruction:
    """The instruction at which Aer fires the errors that a noise model holds under `label`."""
    return Instruction("qerror_loc", num_qubits, 0, [], label=label)
