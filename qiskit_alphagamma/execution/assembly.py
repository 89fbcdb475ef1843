"""A classifier's marked circuit filled in and measured: the circuit that Aer runs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import QuantumRegister
from qiskit_aer.noise import NoiseModel

from ..classifier import QuantumClassifier, model_of
from ..classifiers.model import Model
from ..classifiers.noise import noisy_measurement
from ..classifiers.readout import TO_Z_BASIS
from ..operators.arrays import Array, Qubits, index_bits
from ..operators.effects import Effects
from ..operators.limits import require_width
from ..operators.local import locate
from ..operators.stages import LocalChannel, MeasurePrepare, pull_back_through
from ..simulation.device_noise import DeviceNoise
from ..simulation.flattening import Leaf, operations
from .device import Device
from .dilation import KrausCircuits, dilate, state_circuit
from .ideal_gates import apply_matrix
from .marked_circuit import INPUT, READOUT, MarkedCircuit, plain_gates
from .naimark import write_outcome

#: What Aer runs as it is under both its statevector and its density matrix method.
AER_GATES = (
    *("id", "x", "y", "z", "h", "s", "sdg", "sx", "sxdg", "t", "tdg"),
    *("rx", "ry", "rz", "r", "p", "u", "u1", "u2", "u3"),
    *("cx", "cy", "cz", "cp", "ecr", "swap", "rxx", "ryy", "rzz", "rzx", "ccx"),
    *("unitary", "diagonal"),
)
# Past this width, Aer's default for a circuit with a reset is to run all of it once for each shot.
_MAX_RESET_QUBITS = 8


def turned_measurement(clf: QuantumClassifier) -> Effects:
    """The readout with its attached errors, once each qubit is turned from its Pauli basis to Z."""
    readout = clf.readout
    readout = replace(readout, basis=readout.basis and "Z" * len(readout.indices))
    return noisy_measurement(readout, clf.noise, clf.physical_qubits)


def reading_errors(noise: DeviceNoise, qubits: Qubits) -> list[LocalChannel]:
    """The errors of measuring `qubits`, as channels that act just before they are read."""
    errors = [LocalChannel(error.matrix, error.qubits) for error in noise.before_measuring(qubits)]
    misread = noise.misreadings(qubits)
    return errors + [LocalChannel.of_jumps(np.transpose(chances), q) for q, chances in misread]


class Assembler:
    """Builds the circuit for each input of a classifier. Its classical bits hold the class index.

    Ancillas come last, and are on no device. The circuit is to be run with `noise_model`.
    """

    def __init__(self, clf: QuantumClassifier, backend: Any = None) -> None:
        model, self._readout = model_of(clf), clf.readout
        require_width(len(self._readout.indices), "The readout of a circuit for Aer")
        device = None if backend is None else Device(backend, clf.physical_qubits)
        written = len(model.post) if device else _num_written(model)
        self._marked = marked = MarkedCircuit(clf, model.post[:written], device)
        self._kraus, self.noise_model = KrausCircuits(), NoiseModel(AER_GATES)
        self._noise: DeviceNoise | None = None
        # A model that a user wrote may have errors for all qubits, or for our exact gates.
        self._is_inlined = device is None or device.own_model is not None
        if device is not None:
            known = device.own_model or NoiseModel.from_backend(backend)
            self._noise = DeviceNoise(known, tuple(range(marked.num_wires)))
            self.noise_model = self.noise_model if self._is_inlined else known

        merged = model.post[written:]
        self._basis = "" if merged else self._readout.basis or ""
        measurement = (
            pull_back_through(merged, model.measurement) if merged else turned_measurement(clf)
        )
        num_bits, (self._class_qubits, core) = index_bits(clf.num_classes), locate(measurement)
        #: Gates that write the class to ancillas; None where the measured bits are the class.
        self._decision: QuantumCircuit | None = None
        if core.table is None or not np.array_equal(core.table, np.eye(core.num_classes)):
            self._decision = QuantumCircuit(clf.num_qubits + num_bits)
            self._class_qubits = tuple(range(clf.num_qubits, self._decision.num_qubits))
            write_outcome(self._decision, measurement, range(clf.num_qubits), self._class_qubits)

        self._blocks = {label: dilate(stage) for label, stage in marked.stages.items()}
        num_ancillas = max(
            [0 if self._decision is None else num_bits]
            + [self._blocks[key].num_qubits - len(s.qubits) for key, s in marked.stages.items()]
        )
        require_width(clf.num_qubits + num_ancillas, "With its ancillas, the circuit for Aer")
        self._shared = QuantumCircuit(
            QuantumRegister(marked.num_wires + num_ancillas, "q"),
            ClassicalRegister(num_bits, "meas"),
        )
        self._ancillas = tuple(range(marked.num_wires, self._shared.num_qubits))
        for operation, wires in marked.leaves:
            self._add(operation, wires)

    def circuit(self, row: Array) -> QuantumCircuit:
        """The measured circuit for one checked input."""
        marked = self._marked
        if marked.loaded:
            start = state_circuit(marked.loaded_states(row[None])[0])
            return self._shared.compose(start, marked.wires_at(INPUT), front=True, copy=False)
        values = marked.encoding.circuit_features(row[None])[0]
        binding = dict(zip(marked.encoding.features, values, strict=True))
        return self._shared.assign_parameters(binding, strict=False)

    def _add(self, operation: Any, wires: Qubits) -> None:
        marked, label = self._marked, operation.label
        if operation.name != "barrier":
            for leaf in _aer_gates(operation, wires) if self._is_inlined else [(operation, wires)]:
                self._shared.append(*leaf, copy=False)
            if self._is_inlined and self._noise is not None:
                for error in self._noise.after(operation, wires):
                    self._insert(self._kraus.of(error.matrix), error.qubits)
        elif label in marked.errors:
            self._insert(self._kraus.of(marked.errors[label]), wires)
        elif label in marked.stages:
            own = tuple(wires[qubit] for qubit in marked.stages[label].qubits)
            self._insert(self._blocks[label], own + self._ancillas)
        elif label == READOUT:
            self._measure(wires + self._ancillas)

    def _measure(self, wires: Qubits) -> None:
        circuit, read = self._shared, tuple(wires[qubit] for qubit in self._readout.indices)
        for wire, pauli in zip(read, self._basis, strict=False):
            if pauli != "Z":
                apply_matrix(circuit, TO_Z_BASIS[pauli], [wire])
        # A noise model misreads only what is measured, and a decision measures ancillas.
        is_inlined = self._is_inlined or self._decision is not None
        if is_inlined and self._noise is not None and self._readout.table is not None:
            for error in reading_errors(self._noise, read):
                self._insert(self._kraus.of(error.superoperator), error.qubits)
        if self._decision is not None:
            self._insert(self._decision, wires)
        circuit.measure([wires[qubit] for qubit in self._class_qubits], circuit.clbits)

    def _insert(self, block: QuantumCircuit, wires: Qubits) -> None:
        self._shared.compose(block, wires[: block.num_qubits], inplace=True, copy=False)


def _aer_gates(operation: Any, qubits: Qubits) -> Iterator[Leaf]:
    for gate, wires in plain_gates(operation, qubits):
        if gate.name in (*AER_GATES, "reset", "delay", "kraus"):
            yield gate, wires
        else:
            for inner in operations(gate.definition, wires):
                yield from _aer_gates(*inner)


def _num_written(model: Model) -> int:
    """How many stages after the ansatz are written out. The rest join the readout.

    A wide channel that measures, and whose output is only read, need not prepare that output: its
    outcome sets the chances of the classes. So it needs no reset, and Aer draws all shots from one
    run.
    """
    read = set(locate(model.measurement)[0])
    for index, stage in reversed(list(enumerate(model.post))):
        is_wide = isinstance(stage, MeasurePrepare) and len(stage.qubits) > _MAX_RESET_QUBITS
        if is_wide and read <= set(stage.qubits):
            return index
        if read & set(stage.qubits):
            read |= set(stage.qubits)
    return len(model.post)
