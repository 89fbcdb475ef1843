"""Random parameterised circuits, and what Qiskit and Aer say that they compute."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Gate, ParameterVector
from qiskit.circuit.library import PauliEvolutionGate, UnitaryGate, get_standard_gate_name_mapping
from qiskit.quantum_info import SparsePauliOp, Statevector, random_unitary
from qiskit_aer import AerSimulator

STANDARD_GATES = [
    gate
    for gate in get_standard_gate_name_mapping().values()
    if isinstance(gate, Gate) and gate.num_qubits
]


def random_angle(rng, parameters):
    a, b, c = (parameters[i] for i in rng.integers(len(parameters), size=3))
    forms = [a, a, -a / 3 + 0.2, a * b + c, 2 * (np.pi - a) * (np.pi - b), b * (a / 9).arccos()]
    return [*forms, a.sin() * b, a + b, 0.7][rng.integers(len(forms) + 3)]


def random_circuit(rng, num_qubits, parameters, size):
    """Standard, wrapped and custom gates and evolutions, with shared and nonlinear angles."""
    circuit = QuantumCircuit(num_qubits)
    gates = [gate for gate in STANDARD_GATES if gate.num_qubits <= num_qubits]
    for _ in range(size):
        kind, width = rng.integers(12), int(rng.integers(1, min(num_qubits, 3) + 1))
        if kind == 0:
            gate = UnitaryGate(random_unitary(2**width, seed=rng))
        elif kind == 1:
            labels = ["".join(rng.choice(list("IXYZ"), width)) for _ in range(2)]
            terms = SparsePauliOp(labels, rng.normal(size=2))
            # Other terms would mean one thing to Statevector, and another to the transpiler.
            terms = terms if terms.paulis[0].commutes(terms.paulis[1]) else terms[:1]
            gate = PauliEvolutionGate(terms, random_angle(rng, parameters))
        elif kind == 2:
            gate = random_circuit(rng, width, parameters, 2).to_instruction()
        else:
            standard = gates[rng.integers(len(gates))]
            gate = standard.base_class(*(random_angle(rng, parameters) for _ in standard.params))
        circuit.append(gate, rng.permutation(num_qubits)[: gate.num_qubits].tolist())
    return circuit


def random_reuploading(rng, num_qubits, size=12):
    """A circuit of 3 features and 4 weights, with its parameters."""
    x, w = ParameterVector("x", 3), ParameterVector("w", 4)
    circuit = QuantumCircuit(num_qubits)
    for qubit in range(num_qubits):
        circuit.u(w[qubit % 4], x[qubit % 3], 0.3, qubit)
    circuit.compose(random_circuit(rng, num_qubits, [*x, *w], size), inplace=True)
    circuit.compose(random_circuit(rng, num_qubits, w, size // 2), inplace=True)
    return circuit, list(x), list(w)


def bound(circuit, parameters, values):
    return circuit.assign_parameters(dict(zip(parameters, values, strict=True)), strict=False)


def statevector_probabilities(circuit, x, w, X, weights, qubits):
    return np.array(
        [Statevector(bound(circuit, [*x, *w], [*row, *weights])).probabilities(qubits) for row in X]
    )


def aer_probabilities(circuit, x, w, X, weights, qubits, noise_model):
    """Exact probabilities under gate noise; errors of measuring are left to the caller."""
    circuits = [bound(circuit, [*x, *w], [*row, *weights]) for row in X]
    for each in circuits:
        each.save_probabilities(qubits)
    simulator = AerSimulator(method="density_matrix", noise_model=noise_model)
    result = simulator.run(circuits, shots=1).result()
    return np.array([result.data(i)["probabilities"] for i in range(len(X))])


def finite_differences(function, point, step=1e-5):
    """The derivatives of `function` along the last axis of `point`, on a new last axis."""
    steps = step * np.eye(point.shape[-1])
    return np.stack([(function(point + h) - function(point - h)) / (2 * step) for h in steps], -1)
