"""Every use of a private Qiskit or Aer name. tests/test_aer_private.py fails when one changes."""

from __future__ import annotations

from typing import Any

from qiskit import QuantumCircuit
from qiskit.circuit import Instruction
from qiskit_aer.noise import NoiseModel, QuantumError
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


def quantum_error_for(model: NoiseModel, key: str, qubits: tuple[int, ...]) -> Any:
    """The error that Aer gives the instruction `key` on `qubits`, or None."""
    local = model._local_quantum_errors.get(key, {})
    return local.get(qubits, model._default_quantum_errors.get(key))


def readout_errors(model: NoiseModel) -> tuple[Any, dict[tuple[int, ...], Any]]:
    """The readout error of all qubits, or None, and those that override it on some."""
    return model._default_readout_error, model._local_readout_errors


def delay_errors(model: NoiseModel, delay: Instruction, qubit: int) -> list[Any]:
    """The relaxation that a model made from a backend adds to `delay`."""
    passes = model._pass_manager()
    if passes is None:
        return []
    circuit = QuantumCircuit(qubit + 1)
    circuit.append(delay, [qubit])
    added = [item.operation for item in passes.run(circuit).data]
    return [op._quantum_error for op in added if op.name == "quantum_channel"]
