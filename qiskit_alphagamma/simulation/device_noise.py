"""Which errors an Aer `NoiseModel` gives each instruction."""

from __future__ import annotations

import warnings
from typing import Any

from qiskit.circuit import Measure
from qiskit_aer.noise import NoiseModel

from ..aer_private import delay_errors, quantum_error_for, readout_errors
from ..operators.arrays import Array, Qubits
from .flattening import Leaf, noise_key, standard_classes
from .gates import Noise
from .superoperators import superoperator


class DeviceNoise:
    """A noise model, seen from a register whose qubit i is the device's `physical_qubits[i]`."""

    def __init__(self, model: NoiseModel, physical_qubits: Qubits) -> None:
        self.model, self._physical = model, physical_qubits
        self._superoperators: dict[str, Array] = {}

    def _wires(self, qubits: Qubits) -> Qubits:
        return tuple(self._physical[qubit] for qubit in qubits)

    def after(self, operation: Any, qubits: Qubits) -> list[Noise]:
        """The errors that Aer applies with `operation`."""
        wires = self._wires(qubits)
        errors = [quantum_error_for(self.model, noise_key(operation), wires)]
        if operation.name == "delay":
            errors += delay_errors(self.model, operation, wires[0])
        return [self._noise(error, operation, qubits) for error in errors if error is not None]

    def _noise(self, error: Any, operation: Any, qubits: Qubits) -> Noise:
        if error.num_qubits != len(qubits):
            raise ValueError(
                f"The noise model gives '{noise_key(operation)}' an error on {error.num_qubits} "
                f"qubits, but the instruction has {len(qubits)}. Give it an error of that width."
            )
        if error.id not in self._superoperators:
            self._superoperators[error.id] = superoperator(error)
        return Noise(qubits, self._superoperators[error.id])

    def before_measuring(self, qubits: Qubits) -> list[Noise]:
        return [error for qubit in qubits for error in self.after(Measure(), (qubit,))]

    def misreadings(self, qubits: Qubits) -> list[tuple[Qubits, Array]]:
        """For each measured qubit with a readout error, P(recorded | true) as [true, recorded]."""
        default, local = readout_errors(self.model)
        for wires in local:
            if len(wires) > 1 and set(wires) & set(self._wires(qubits)):
                raise ValueError(
                    f"The noise model has a joint readout error on qubits {list(wires)}, which Aer "
                    "never applies. Pass that ReadoutError to with_noise itself."
                )
        errors = [((q,), local.get(self._wires((q,)), default)) for q in qubits]
        return [(qubit, error.probabilities) for qubit, error in errors if error is not None]

    def require_effect(self, leaves: list[Leaf], measured: Qubits) -> None:
        """Refuse a model that would silently do nothing, and warn of gates that it cannot know."""
        noisy_gates = set(self.model.noise_instructions) - {"measure"}
        quiet = [leaf for leaf in leaves if not self.after(*leaf)]
        if len(quiet) == len(leaves) and (
            noisy_gates or not (self.before_measuring(measured) or self.misreadings(measured))
        ):
            raise ValueError(
                "The noise model touches no gate of the circuit. It has errors on "
                f"{self.model.noise_instructions}, and the circuit's gates are "
                f"{sorted({noise_key(op) for op, _ in leaves})} on qubits {list(self._physical)}, "
                f"with {list(self._wires(measured))} measured. Transpile the circuit for the "
                "device and import it with from_circuit, or add errors for these gates and qubits."
            )
        present = {noise_key(op) for op, _ in leaves}
        if absent := noisy_gates - present - {*standard_classes(), *self.model.basis_gates}:
            warnings.warn(
                f"The noise model's errors on {sorted(absent)} never fire: no instruction of the "
                "classifier has that name or label. A block that mixes features and weights is "
                "unwrapped on import, so give errors to the gates inside it.",
                stacklevel=2,
            )
        foreign = {noise_key(op) for op, _ in quiet} - {*self.model.basis_gates, "delay", "reset"}
        if foreign and noisy_gates:
            warnings.warn(
                f"The gates {sorted(foreign)} are outside the noise model's basis "
                f"{self.model.basis_gates}, so they run without noise, as they would in Aer. "
                "Transpile the circuit to that basis if they should be noisy.",
                stacklevel=2,
            )
