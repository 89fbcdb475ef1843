"""Which errors an Aer `NoiseModel` gives each instruction."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from qiskit.circuit import Measure
from qiskit_aer.noise import NoiseModel

from ..aer_private import delay_errors, quantum_error_for, readout_errors
from ..operators.arrays import Array, Qubits
from .flattening import noise_key
from .gates import Noise
from .superoperators import factors


class DeviceNoise:
    """A noise model, seen from a register whose qubit i is the device's `physical_qubits[i]`.

    Nothing inside one of `ideal_gates` gets an error.
    """

    def __init__(
        self, model: NoiseModel, physical_qubits: Qubits, ideal_gates: Collection[str] = ()
    ) -> None:
        self.model, self._physical, self.ideal_gates = model, physical_qubits, ideal_gates
        #: The names and labels under which a block is one instruction.
        self.named_gates = {*model.noise_instructions, *ideal_gates}
        self._factors: dict[str, list[Noise]] = {}

    def wires(self, qubits: Qubits) -> Qubits:
        return tuple(self._physical[qubit] for qubit in qubits)

    def after(self, operation: Any, qubits: Qubits) -> list[Noise]:
        """The errors that Aer applies with `operation`."""
        wires = self.wires(qubits)
        errors = [quantum_error_for(self.model, noise_key(operation), wires)]
        if operation.name == "delay":
            errors += delay_errors(self.model, operation, wires[0])
        found = [error for error in errors if error is not None]
        return [noise for error in found for noise in self._noise(error, operation, qubits)]

    def _noise(self, error: Any, operation: Any, qubits: Qubits) -> list[Noise]:
        if error.num_qubits != len(qubits):
            raise ValueError(
                f"The noise model gives '{noise_key(operation)}' an error on {error.num_qubits} "
                f"qubits, but the instruction has {len(qubits)}. Give it an error of that width."
            )
        if error.id not in self._factors:
            self._factors[error.id] = factors(error)
        return [factor.on(qubits) for factor in self._factors[error.id]]

    def before_measuring(self, qubits: Qubits) -> list[Noise]:
        return [error for qubit in qubits for error in self.after(Measure(), (qubit,))]

    def misreadings(self, qubits: Qubits) -> list[tuple[Qubits, Array]]:
        """For each measured qubit with a readout error, P(recorded | true) as [true, recorded]."""
        default, local = readout_errors(self.model)
        for wires in local:
            if len(wires) > 1 and set(wires) & set(self.wires(qubits)):
                raise ValueError(
                    f"The noise model has a joint readout error on qubits {list(wires)}, which Aer "
                    "never applies. Pass that ReadoutError to with_noise itself."
                )
        errors = [((q,), local.get(self.wires((q,)), default)) for q in qubits]
        return [(qubit, error.probabilities) for qubit, error in errors if error is not None]
