import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import Statevector

from qiskit_alphagamma.encodings.circuit import CircuitEncoding


def test_a_restriction_keeps_the_state_of_its_qubits(rng):
    x, circuit = ParameterVector("x", 4), QuantumCircuit(4)
    for qubit in range(4):
        circuit.rx(x[qubit], qubit)
    circuit.cry(x[0] * x[1], 3, 1)
    circuit.cx(0, 2)
    cone, restricted = CircuitEncoding(circuit, x, ()).restriction((1,))
    assert cone == (1, 3)
    row = rng.normal(size=4)
    whole = Statevector(circuit.assign_parameters(row))
    part = Statevector(restricted.load(row[None], np.empty(0))[0])
    assert np.allclose(part.probabilities([0]), whole.probabilities([1]))
