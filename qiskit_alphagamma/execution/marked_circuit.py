"""A classifier as its own gates, with a labelled barrier wherever something else must happen.

Noise, given states and the readout are exact blocks that no transpiler may touch. A barrier is the
one marker that survives transpiling to any device, and it follows its qubits through the routing.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from qiskit import QuantumCircuit
from qiskit.circuit import Barrier
from qiskit.circuit.library import StatePreparation

from ..classifier import QuantumClassifier, model_of, specification_of
from ..encodings.circuit import leaves_under
from ..operators.arrays import Array, Qubits
from ..operators.registers import split
from ..operators.stages import Stage
from ..simulation.flattening import AMPLITUDE_NAMES, Leaf, operations, parameters_of, unwrap
from .dilation import KrausCircuits, dilate, state_circuit

#: What Aer runs as it is under both its statevector and its density matrix method.
AER_GATES = (
    *("id", "x", "y", "z", "h", "s", "sdg", "sx", "sxdg", "t", "tdg"),
    *("rx", "ry", "rz", "r", "p", "u", "u1", "u2", "u3"),
    *("cx", "cy", "cz", "cp", "ecr", "swap", "rxx", "ryy", "rzz", "rzx", "ccx"),
    *("unitary", "diagonal"),
)
_INPUT = "input"


class MarkedCircuit(NamedTuple):
    """Gates and barriers, and for each barrier's label its block: on its qubits, then ancillas."""

    gates: QuantumCircuit
    blocks: dict[str, QuantumCircuit]


def _simple_gates(operation: Any, qubits: Qubits) -> Iterator[Leaf]:
    """`operation` in gates that Aer runs, without the labels that would hide them from a device."""
    for gate, wires in unwrap(operation, qubits):
        if gate.name not in (*AER_GATES, "reset", "delay"):
            for inner in operations(gate.definition, wires):
                yield from _simple_gates(*inner)
        elif gate.label is None:
            yield gate, wires
        else:
            unlabelled = gate.to_mutable()
            unlabelled.label = None
            yield unlabelled, wires


class MarkedCircuitBuilder:
    """Builds once all that a classifier's inputs share, and gives each input its marked circuit.

    Of the stages after the ansatz, it writes those in `post`.
    """

    def __init__(self, clf: QuantumClassifier, post: Iterable[Stage]) -> None:
        self._model, self._features = model_of(clf), clf.input_params
        specification = specification_of(clf)
        self._devices, self._kraus = specification.devices(), KrausCircuits()
        self._shared = MarkedCircuit(QuantumCircuit(clf.num_qubits), {})
        #: The qubits that start in a state which is given, or is made of the features.
        self._loaded: Qubits = ()
        if specification.encoding.circuit is None:
            self._loaded = tuple(range(clf.num_qubits))
        else:
            self._add_gates(specification.encoding.circuit)
        self._add_stages(self._model.pre)
        self._add_gates(specification.ansatz)
        self._add_stages(post)
        weights = dict(zip(clf.weight_params, self._model.weights, strict=True))
        self._shared.gates.assign_parameters(weights, inplace=True, strict=False)

    def _add_gates(self, circuit: QuantumCircuit) -> None:
        for operation, qubits in leaves_under(circuit, self._devices):
            if operation.name in AMPLITUDE_NAMES and parameters_of(operation):
                self._loaded = qubits
            else:
                for gate, wires in _simple_gates(operation, qubits):
                    self._shared.gates.append(gate, wires)
            # Errors that were left to Aer to match by gate name would change on transpiling.
            for device in self._devices:
                for error in device.after(operation, qubits):
                    self._add_block(self._kraus.of(error.matrix), error.qubits)

    def _add_stages(self, stages: Iterable[Stage]) -> None:
        for stage in stages:
            self._add_block(dilate(stage), stage.qubits)

    def _add_block(self, block: QuantumCircuit, qubits: Qubits) -> None:
        label = f"noise_{len(self._shared.blocks)}"
        self._shared.gates.append(Barrier(len(qubits), label), qubits)
        self._shared.blocks[label] = block

    def build(self, row: Array, *, on_device: bool) -> MarkedCircuit:
        """The circuit for one checked input. A device prepares amplitudes with its own gates."""
        gates, blocks = self._shared
        if not self._loaded:
            values = dict(zip(self._features, row, strict=True))
            return MarkedCircuit(gates.assign_parameters(values, strict=False), blocks)
        start = gates.copy_empty_like()
        state = self._model.encoding.load(row[None], self._model.weights)[0]
        if self._features:
            state = split(state[None], self._loaded)[0, 0]
        if self._features and on_device:
            start.append(StatePreparation(state), self._loaded)
        else:
            start.append(Barrier(len(self._loaded), _INPUT), self._loaded)
            blocks = blocks | {_INPUT: state_circuit(state)}
        return MarkedCircuit(start.compose(gates, copy=False), blocks)
