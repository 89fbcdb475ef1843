"""The paper's encodings and ansatz, as ordinary Qiskit circuits."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Gate, ParameterVector
from qiskit.circuit.library import StatePreparation

from ..arguments import check_integer
from ..operators.limits import require_width
from ..simulation.flattening import AMPLITUDE_NAMES, parameters_of

_MAX_PARAMETERS = 2**20


class AmplitudeGate(Gate):  # type: ignore[misc]
    """Prepares its parameters, padded with zeros and normalised, as amplitudes."""

    def __init__(self, amplitudes: Sequence[Any]) -> None:
        super().__init__(AMPLITUDE_NAMES[0], max(1, (len(amplitudes) - 1).bit_length()), amplitudes)

    def _define(self) -> None:
        if parameters_of(self):
            return
        amplitudes = np.zeros(2**self.num_qubits)
        amplitudes[: len(self.params)] = self.params
        circuit = QuantumCircuit(self.num_qubits)
        circuit.append(StatePreparation(amplitudes, normalize=True), circuit.qubits)
        self.definition = circuit


def amplitude_encoding(num_features: int) -> QuantumCircuit:
    """Encode features as the amplitudes ``x/‖x‖`` of ⌈log₂ num_features⌉ qubits, padded with zeros.

    Args:
        num_features: At most 2²⁰.
    """
    count = check_integer("num_features", num_features, 1, _MAX_PARAMETERS)
    gate = AmplitudeGate(list(ParameterVector("x", count)))
    circuit = QuantumCircuit(gate.num_qubits, name="amplitude_encoding")
    circuit.append(gate, circuit.qubits, copy=False)
    return circuit


def angle_encoding(num_features: int) -> QuantumCircuit:
    """Encode feature j as ``RX(x_j)`` on qubit j, so with one qubit for each feature."""
    count = check_integer("num_features", num_features, 1)
    require_width(
        count,
        f"An angle encoding of num_features={count}",
        "Use amplitude_encoding, or reduce the features first, for instance by PCA.",
    )
    circuit = QuantumCircuit(count, name="angle_encoding")
    for qubit, feature in enumerate(ParameterVector("x", count)):
        circuit.rx(feature, qubit)
    return circuit


def strongly_entangling_layers(num_qubits: int, layers: int) -> QuantumCircuit:
    """Layers of ``RZ RY RZ`` on each qubit and a ring of CNOTs whose range grows with the layer.

    This is PennyLane's ``StronglyEntanglingLayers`` with wire i as qubit i. The weights are its
    ``(layers, num_qubits, 3)`` array, flattened.
    """
    width = check_integer("num_qubits", num_qubits, 1)
    require_width(width, "The ansatz")
    depth = check_integer("layers", layers, 1, _MAX_PARAMETERS // (3 * width))
    weights = iter(ParameterVector("θ", 3 * width * depth))
    circuit = QuantumCircuit(width, name="strongly_entangling_layers")
    for layer in range(depth):
        for qubit in range(width):
            for rotate in (circuit.rz, circuit.ry, circuit.rz):
                rotate(next(weights), qubit)
        for qubit in range(width if width > 1 else 0):
            circuit.cx(qubit, (qubit + 1 + layer % (width - 1)) % width)
    return circuit
