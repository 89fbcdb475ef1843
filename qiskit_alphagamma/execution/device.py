"""A backend's transpiler and noise."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from qiskit import QuantumCircuit, generate_preset_pass_manager
from qiskit.providers import BackendV2
from qiskit_aer.noise import NoiseModel

from ..operators.arrays import Qubits
from ..simulation.device_noise import DeviceNoise
from ..simulation.flattening import operations
from .dilation import KrausCircuits


class Device:
    """`backend`, for a classifier whose qubit i was imported from wire `physical_qubits[i]`."""

    def __init__(self, backend: Any, physical_qubits: Qubits) -> None:
        if not isinstance(backend, BackendV2):
            raise TypeError(
                f"backend must be a Qiskit backend such as FakeManilaV2(), got {backend!r}. "
                "Attach a NoiseModel with with_noise."
            )
        if len(physical_qubits) > backend.num_qubits:
            raise ValueError(
                f"backend {backend.name} has {backend.num_qubits} qubits, and the classifier needs "
                f"{len(physical_qubits)}. Choose a larger device."
            )
        self._target, self._physical = backend.target, physical_qubits
        self.noise_model = NoiseModel.from_backend(backend)
        self._noise = DeviceNoise(self.noise_model, tuple(range(backend.num_qubits)))
        self._kraus = KrausCircuits()

    @cached_property
    def _transpiler(self) -> Any:
        # A barrier may stand for a state, so the qubits after it are not clean ancillas.
        return generate_preset_pass_manager(
            2, target=self._target, seed_transpiler=0, qubits_initially_zero=False
        )

    def transpile(self, gates: QuantumCircuit) -> QuantumCircuit:
        """`gates` on the device's wires. Those that it can run where they stand are left alone."""
        if max(self._physical) < self._target.num_qubits and all(
            operation.name == "barrier" or self._target.instruction_supported(operation.name, wires)
            for operation, wires in operations(gates, self._physical)
        ):
            return QuantumCircuit(self._target.num_qubits).compose(gates, self._physical)
        return self._transpiler.run(gates)

    def errors_after(self, operation: Any, wires: Qubits) -> Iterator[QuantumCircuit]:
        """The errors that the noise model gives a gate, as circuits on its wires."""
        return (self._kraus.of(error.matrix) for error in self._noise.after(operation, wires))

    def misreadings(self, wires: Qubits) -> Iterator[tuple[QuantumCircuit, Qubits]]:
        """The readout errors of `wires`, as channels that flip a bit just before it is read."""
        for wire, given_true in self._noise.misreadings(wires):
            superoperator = np.zeros((4, 4))
            superoperator[::3, ::3] = np.transpose(given_true)
            yield self._kraus.of(superoperator), wire
