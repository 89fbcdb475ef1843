"""A backend's transpiler and noise."""

from __future__ import annotations

import warnings
from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np
from qiskit import QuantumCircuit, generate_preset_pass_manager
from qiskit.providers import BackendV2
from qiskit.transpiler import Target
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel

from ..aer_private import add_delay_relaxation, delay_relaxations, quantum_error_for
from ..operators.arrays import Qubits
from ..simulation.device_noise import DeviceNoise
from ..simulation.flattening import Leaf, noise_key, operations


class Device:
    """`backend`, for a classifier whose qubit i was imported from wire `physical_qubits[i]`."""

    def __init__(self, backend: Any, physical_qubits: Qubits) -> None:
        if not isinstance(backend, BackendV2):
            raise TypeError(
                f"backend must be a Qiskit backend such as FakeManilaV2(), got {backend!r}. For a "
                "NoiseModel, pass AerSimulator(noise_model=model), or attach it with with_noise."
            )
        self.name, self.target, self._physical = backend.name, backend.target, physical_qubits
        self.require_qubits(len(physical_qubits))
        # The runtime rejects a fractional RZZ outside its range, to which no feature is held.
        free = [name for name in self.target if not self.target.gate_has_angle_bounds(name)]
        if len(free) < len(self.target):
            self.target = _target_of(self.target, {name: self.target[name] for name in free})
        #: The noise model that a simulator was given. Its target knows nothing of that. A fake
        #: device has the option too, but fills it in on its first run, and its sampler ignores it.
        self.own_model: NoiseModel | None = None
        if isinstance(backend, AerSimulator):
            self.own_model = backend.options.noise_model or NoiseModel(list(self.target))
        #: The labels that a gate may keep. Any other would hide it from the device's noise.
        self.labels = self.own_model.noise_instructions if self.own_model else []

    def require_qubits(self, count: int) -> None:
        if count > self.target.num_qubits:
            raise ValueError(
                f"backend {self.name} has {self.target.num_qubits} qubits, and the classifier "
                f"needs {count}. Choose a larger device."
            )

    @cached_property
    def _transpiler(self) -> Any:
        # A barrier may stand for a state, so the qubits after it are not clean ancillas.
        return generate_preset_pass_manager(
            2, target=self.target, seed_transpiler=0, qubits_initially_zero=False
        )

    def transpile(self, gates: QuantumCircuit) -> QuantumCircuit:
        """`gates` on the device's wires. Those that it can run where they stand are left alone.

        The features must still be parameters: a transpiler drops gates at special angles, which
        would make the noise depend on the input.
        """
        if (
            gates.num_qubits == len(self._physical)
            and max(self._physical) < self.target.num_qubits
            and all(
                operation.name == "barrier"
                or self.target.instruction_supported(operation.name, wires)
                for operation, wires in operations(gates, self._physical)
            )
        ):
            # As the transpiler does, a simulator that couples all its wires gets no idle ones.
            is_coupled = self.target.build_coupling_map() is not None
            width = self.target.num_qubits if is_coupled else max(self._physical) + 1
            device = QuantumCircuit(width, gates.num_clbits)
            return device.compose(gates, self._physical)
        transpiled = self._transpiler.run(gates)
        transpiled.global_phase = 0
        return transpiled

    def noise_of(self, leaves: list[Leaf], measured: Qubits) -> NoiseModel:
        """The device's errors on `leaves`, and on measuring the wires `measured`.

        Those of a whole large device take seconds to build.
        """
        if self.own_model is not None:
            return noise_part(self.own_model, leaves, measured)
        used = [(gate.name, wires) for gate, wires in leaves]
        used += [("measure", (wire,)) for wire in measured]
        properties: dict[str, dict[Qubits, Any]] = defaultdict(dict)
        for name, wires in used:
            if name in self.target.operation_names:
                properties[name][wires] = self.target[name].get(wires)
        part = _target_of(self.target, properties)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*has no QubitProperties")
            return NoiseModel.from_backend(AerSimulator(target=part))


def _target_of(whole: Target, properties: dict[str, dict[Qubits, Any]]) -> Target:
    """`whole`, with only the instructions that have these `properties`, by name and wires."""
    part = Target(num_qubits=whole.num_qubits, dt=whole.dt, qubit_properties=whole.qubit_properties)
    for name, each in properties.items():
        operation = whole.operation_from_name(name)
        part.add_instruction(operation, None if None in each else each, name=name)
    return part


def noise_part(model: NoiseModel, leaves: list[Leaf], measured: Qubits) -> NoiseModel:
    """The errors that `model` gives `leaves` and the measuring of `measured`, and no others."""
    part = NoiseModel(
        sorted({*model.basis_gates, *(gate.name for gate, _ in leaves)} - {"barrier"})
    )
    used = [(noise_key(gate), wires) for gate, wires in leaves if gate.name != "barrier"]
    for key, wires in dict.fromkeys([*used, *(("measure", (wire,)) for wire in measured)]):
        if (error := quantum_error_for(model, key, wires)) is not None:
            part.add_quantum_error(error, key, wires)
    for (index,), given_true in DeviceNoise(model, measured).misreadings((*range(len(measured)),)):
        part.add_readout_error(given_true, [measured[index]])
    if any(gate.name == "delay" for gate, _ in leaves):
        for relaxation in filter(None, delay_relaxations(model)):
            add_delay_relaxation(part, **{k: np.asarray(v).tolist() for k, v in relaxation.items()})
    return part
