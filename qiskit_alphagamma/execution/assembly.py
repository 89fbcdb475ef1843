"""A classifier's marked circuit filled in and measured: the circuit that Aer runs."""

from __future__ import annotations

from typing import Any

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import Barrier, QuantumRegister

from ..classifier import QuantumClassifier, model_of
from ..classifiers.model import Model
from ..classifiers.readout import TO_Z_BASIS
from ..operators.arrays import Array, Qubits
from ..operators.diagonal import DiagonalEffects
from ..operators.limits import require_width
from ..operators.local import locate, place
from ..operators.rotated import RotatedEffects
from ..operators.stages import MeasurePrepare, pull_back_through
from ..simulation.flattening import operations
from .device import Device
from .ideal_gates import apply_matrix, index_bits
from .marked_circuit import MarkedCircuitBuilder
from .naimark import write_outcome

_READOUT = "readout"
# Past this width, Aer's default for a circuit with a reset is to run all of it once for each shot.
_MAX_PREPARED_QUBITS = 8


class Assembler:
    """Builds the circuit for each input of a classifier. Its classical bits hold the class index.

    With `inline_device`, the circuit also holds the device's errors, and needs no noise model.
    """

    def __init__(self, clf: QuantumClassifier, backend: Any, *, inline_device: bool) -> None:
        model, self._readout = model_of(clf), clf.readout
        self.device = None if backend is None else Device(backend, clf.physical_qubits)
        self._inlined = self.device if inline_device else None
        self._num_qubits, self._num_bits = clf.num_qubits, index_bits(clf.num_classes)

        written = len(model.post) if self.device else _num_written(model)
        self._builder = MarkedCircuitBuilder(clf, model.post[:written])
        measurement = pull_back_through(model.post[written:], model.measurement)
        self._basis = "" if model.post[written:] else self._readout.basis or ""
        support, core = locate(measurement)
        if self._basis and isinstance(core, RotatedEffects):
            # That is the turn from the readout's Pauli basis, which `_measure` makes with gates.
            measurement = place(core.inner, support, clf.num_qubits)
            support, core = locate(measurement)
        #: Gates that write the class to ancillas; None where the measured bits are the class.
        self._decision: QuantumCircuit | None = None
        self._class_qubits = support
        if not (
            isinstance(core, DiagonalEffects)
            and core.dim == core.num_classes
            and np.array_equal(core.table, np.eye(core.dim))
        ):
            self._decision = QuantumCircuit(clf.num_qubits + self._num_bits)
            self._class_qubits = tuple(range(clf.num_qubits, self._decision.num_qubits))
            write_outcome(self._decision, measurement, range(clf.num_qubits), self._class_qubits)

    def circuit(self, row: Array) -> QuantumCircuit:
        """The measured circuit for one checked input. Ancillas come last, and are on no device."""
        gates, blocks = self._builder.build(row, on_device=self.device is not None)
        gates.append(Barrier(self._num_qubits, _READOUT), gates.qubits)
        num_ancillas = max(
            [0 if self._decision is None else self._num_bits]
            + [
                blocks[item.label].num_qubits - len(item.qubits)
                for item in gates.data
                if item.label in blocks
            ]
        )
        require_width(self._num_qubits + num_ancillas, "With its ancillas, the circuit for Aer")
        if self.device is not None:
            gates = self.device.transpile(gates)
        circuit = QuantumCircuit(
            QuantumRegister(gates.num_qubits + num_ancillas, "q"),
            ClassicalRegister(self._num_bits, "meas"),
        )
        ancillas = tuple(range(gates.num_qubits, circuit.num_qubits))
        for operation, wires in operations(gates):
            if operation.label == _READOUT:
                register = wires
            elif operation.name == "barrier":
                _insert(circuit, blocks[operation.label], wires + ancillas)
            else:
                circuit.append(operation, wires, copy=False)
                for error in self._inlined.errors_after(operation, wires) if self._inlined else ():
                    _insert(circuit, error, wires)
        self._measure(circuit, register + ancillas)
        return circuit

    def _measure(self, circuit: QuantumCircuit, wires: Qubits) -> None:
        read = tuple(wires[qubit] for qubit in self._readout.indices)
        for wire, pauli in zip(read, self._basis, strict=False):
            if pauli != "Z":
                apply_matrix(circuit, TO_Z_BASIS[pauli], [wire])
        # A noise model misreads only what is measured, and a decision measures ancillas.
        device = self._inlined if self._decision is None else self.device
        if device is not None and self._readout.table is not None:
            for error, qubits in device.misreadings(read):
                _insert(circuit, error, qubits)
        if self._decision is not None:
            _insert(circuit, self._decision, wires)
        circuit.measure([wires[qubit] for qubit in self._class_qubits], circuit.clbits)


def _num_written(model: Model) -> int:
    """How many stages after the ansatz are written out. The rest join the readout.

    A wide channel that measures, and whose output is only read, need not prepare that output: its
    outcome sets the chances of the classes. So it needs no reset, and Aer draws all shots from one
    run.
    """
    read = set(locate(model.measurement)[0])
    for index, stage in reversed(list(enumerate(model.post))):
        is_wide = isinstance(stage, MeasurePrepare) and len(stage.qubits) > _MAX_PREPARED_QUBITS
        if is_wide and read <= set(stage.qubits):
            return index
        if read & set(stage.qubits):
            read |= set(stage.qubits)
    return len(model.post)


def _insert(circuit: QuantumCircuit, block: QuantumCircuit, wires: Qubits) -> None:
    circuit.compose(block, wires[: block.num_qubits], inplace=True, copy=False)
