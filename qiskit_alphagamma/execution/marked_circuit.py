"""A classifier as its own gates, with a labelled barrier wherever something else must happen.

Noise, given states and the readout are exact, and no transpiler may touch them. A barrier is the
one marker that survives transpiling to any device, and it follows its qubits through the routing.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from qiskit import QuantumCircuit
from qiskit.circuit import Barrier
from qiskit.quantum_info import Kraus

from ..classifier import QuantumClassifier, model_of, specification_of
from ..encodings.circuit import leaves_under
from ..encodings.preparation import preparation_circuit
from ..operators.arrays import Array, Qubits
from ..operators.registers import split
from ..operators.stages import Stage
from ..simulation.flattening import (
    AMPLITUDE_NAMES,
    Leaf,
    is_channel,
    operations,
    parameters_of,
    unwrap,
)
from ..simulation.superoperators import superoperator
from .device import Device

#: The labels of the barriers at which the input state is loaded, and at which the gates end.
INPUT, READOUT = "input", "readout"


def plain_gates(operation: Any, qubits: Qubits, labels: Collection[str] = ()) -> Iterator[Leaf]:
    """`operation` in standard gates. A label would hide one from a device: only `labels` stay."""
    for gate, wires in unwrap(operation, qubits):
        if gate.label is not None and gate.label not in labels:
            gate = gate.to_mutable()
            gate.label = None
        yield gate, wires


def light_cone(leaves: list[Leaf], measured: Qubits) -> list[Leaf]:
    """Those of `leaves` that can affect the qubits `measured` at the end."""
    reached, kept = set(measured), []
    for operation, qubits in reversed(leaves):
        if not reached.isdisjoint(qubits):
            reached.update(qubits)
            kept.append((operation, qubits))
    return kept[::-1]


class MarkedCircuit:
    """What all of a classifier's inputs share. Of the stages after the ansatz, it has `post`.

    Attributes:
        leaves: Its gates and barriers, with the features as parameters. With a `device` they are
            transpiled, once, and on its wires.
        errors: For a barrier's label, the superoperator of an attached gate error on its qubits.
        stages: For a barrier's label, the stage. Such a barrier lists the whole register in order.
        encoding: The encoding without noise whose `features` the gates hold.
    """

    def __init__(
        self, clf: QuantumClassifier, post: Iterable[Stage], device: Device | None
    ) -> None:
        self._model, specification = model_of(clf), specification_of(clf)
        self._attached, self._device = specification.devices(), device
        self._gates, self.encoding = QuantumCircuit(clf.num_qubits), specification.encoding
        self.errors: dict[str, Array] = {}
        self.stages: dict[str, Stage] = {}
        #: The qubits that start in a state which is given, or is made of the features.
        self.loaded: Qubits = ()
        if self.encoding.circuit is None:
            self._load(tuple(range(clf.num_qubits)))
        else:
            self._add_gates(self.encoding.circuit)
            if not self.loaded:
                self.encoding = self.encoding.as_gates()
        self._add_stages(self._model.pre)
        self._add_gates(specification.unmeasured_ansatz())
        self._add_stages(post)
        self._gates.append(Barrier(clf.num_qubits, READOUT), self._gates.qubits)
        weights = dict(zip(clf.weight_params, self._model.weights, strict=True))
        gates = self._gates.assign_parameters(weights, strict=False)
        gates = gates if device is None else device.transpile(gates)
        self.num_wires, self.leaves = gates.num_qubits, list(operations(gates))

    def _load(self, qubits: Qubits) -> None:
        self.loaded = qubits
        self._gates.append(Barrier(len(qubits), INPUT), qubits)

    def _add_gates(self, circuit: QuantumCircuit) -> None:
        labels = self._device.labels if self._device else ()
        for operation, qubits in leaves_under(circuit, self._attached):
            if operation.name not in AMPLITUDE_NAMES or not parameters_of(operation):
                for gate, wires in plain_gates(operation, qubits, labels):
                    if self._device and is_channel(gate):
                        self._add_error(superoperator(Kraus(gate.params)), wires)
                    else:
                        self._gates.append(gate, wires)
            elif self._device is None:
                self._load(qubits)
            else:
                self._gates.compose(preparation_circuit(len(qubits)), qubits, inplace=True)
            # Errors that were left to Aer to match by gate name would change on transpiling.
            for model in self._attached:
                for error in model.after(operation, qubits):
                    self._add_error(error.matrix, error.qubits)

    def _add_error(self, matrix: Array, qubits: Qubits) -> None:
        label = f"error_{len(self.errors)}"
        self._gates.append(Barrier(len(qubits), label), qubits)
        self.errors[label] = matrix

    def _add_stages(self, stages: Iterable[Stage]) -> None:
        for stage in stages:
            label = f"stage_{len(self.stages)}"
            self._gates.append(Barrier(self._gates.num_qubits, label), self._gates.qubits)
            self.stages[label] = stage

    def wires_at(self, label: str) -> Qubits:
        """The wires of the barrier with this label."""
        return next(w for op, w in self.leaves if op.name == "barrier" and op.label == label)

    def loaded_states(self, inputs: Array) -> Array:
        """The states of the `loaded` qubits, for checked inputs."""
        if self.encoding.circuit is None:
            return self._model.states(inputs)
        # The encoding's tail is among the gates.
        return split(self._model.encoding.load(inputs, self._model.weights), self.loaded)[:, 0]
