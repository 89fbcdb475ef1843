import pickle

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit.library import RXGate, RYGate, RZGate
from qiskit.quantum_info import DensityMatrix, SuperOp
from qiskit_aer.noise import depolarizing_error

from qiskit_alphagamma import DepolarizingChannel, random_rotation_channel
from tests.oracles.aer import final_state


@pytest.mark.parametrize("probability", [0, 0.3, 1])
@pytest.mark.parametrize("num_qubits", [1, 2, 3])
def test_depolarizing_is_aers_own_channel(probability, num_qubits):
    channel = DepolarizingChannel(probability, num_qubits)
    assert SuperOp(channel) == SuperOp(depolarizing_error(probability, num_qubits))


def test_depolarizing_is_lazy():
    channel = pickle.loads(pickle.dumps(DepolarizingChannel(0.25, 24)))
    assert repr(channel) == "DepolarizingChannel(probability=0.25, num_qubits=24)"


@pytest.mark.parametrize(("axis", "gate"), [("X", RXGate), ("Y", RYGate), ("Z", RZGate)])
@pytest.mark.parametrize(("low", "high"), [(0.2, 1.1), (-4, 5), (0.7, 0.7), (0, 2 * np.pi)])
def test_random_rotations_are_the_average_over_angles(axis, gate, low, high):
    nodes, weights = np.polynomial.legendre.leggauss(30)
    angles = low + (high - low) * (nodes + 1) / 2
    average = np.tensordot(weights / 2, [SuperOp(gate(angle)).data for angle in angles], 1)
    channel = random_rotation_channel(low, high, axis=axis)
    np.testing.assert_allclose(SuperOp(channel).data, average, atol=1e-12)
    circuit = QuantumCircuit(1)
    circuit.u(1, 2, 3, 0)
    expected = DensityMatrix(circuit).evolve(SuperOp(average))
    circuit.append(channel, [0])
    np.testing.assert_allclose(final_state(circuit), expected.data, atol=1e-12)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: DepolarizingChannel(1.5, 2), "probability=1.5"),
        (lambda: DepolarizingChannel(0.5, 0), "num_qubits=0"),
        (lambda: random_rotation_channel(1, 0.5), "high=0.5"),
        (lambda: random_rotation_channel(np.nan, 1), "low=nan"),
        (lambda: random_rotation_channel(0, 1, axis="W"), "axis='W'"),
    ],
)
def test_bad_arguments_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()
