"""The paper's angle encoding and ansatz, as ordinary Qiskit circuits."""

from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

from ..arguments import check_integer
from ..operators.limits import MAX_PARAMETERS, require_circuit_width


def angle_encoding(num_features: int) -> QuantumCircuit:
    """Encode feature j as ``RX(x_j)`` on qubit j, so with one qubit for each feature."""
    count = check_integer("num_features", num_features, 1)
    require_circuit_width(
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
    require_circuit_width(width, "The ansatz")
    depth = check_integer("layers", layers, 1, MAX_PARAMETERS // (3 * width))
    weights = iter(ParameterVector("θ", 3 * width * depth))
    circuit = QuantumCircuit(width, name="strongly_entangling_layers")
    for layer in range(depth):
        for qubit in range(width):
            for rotate in (circuit.rz, circuit.ry, circuit.rz):
                rotate(next(weights), qubit)
        for qubit in range(width if width > 1 else 0):
            circuit.cx(qubit, (qubit + 1 + layer % (width - 1)) % width)
    return circuit
