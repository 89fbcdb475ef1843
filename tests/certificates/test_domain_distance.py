"""`worst_trace_distance` against Qiskit's states of many pairs of inputs."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import zz_feature_map
from qiskit.quantum_info import Statevector
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, pauli_error
from sklearn.preprocessing import FunctionTransformer

import qiskit_alphagamma as ag

LOW, HIGH, MIX = np.array([0.2, -1.0]), np.array([1.0, 0.5]), np.array([[1.0, 0.5], [-2.0, 0.3]])


def bent():
    """Flat in the middle of the domain, and with a kink and a jump."""
    x, circuit = ParameterVector("x", 2), QuantumCircuit(2)
    circuit.ry(9 * (x[0] - 0.6) ** 3 + 0.2 * x[1].sign(), 0)
    circuit.rx(x[1].abs() * x[0], 1)
    return circuit


def mixed(X):
    return np.clip(X @ MIX + [3, 1], 0.8, 5) @ MIX.T


def state(circuit, features):
    if circuit.name == "amplitude_encoding":
        return features / np.linalg.norm(features)
    return Statevector(circuit.assign_parameters(features)).data


@pytest.mark.parametrize("norm", ["linf", "l2"])
@pytest.mark.parametrize("function", [None, mixed])
@pytest.mark.parametrize("circuit", [ag.amplitude_encoding(2), zz_feature_map(2, reps=1), bent()])
def test_no_pair_of_neighbours_is_further_apart(circuit, function, norm, rng):
    clf, scale, budget = ag.QuantumClassifier(circuit), np.array([1, 0.5]), 0.01
    steps = FunctionTransformer(function)
    raw = clf if function is None else clf.with_preprocessing(steps)
    bound = ag.worst_trace_distance(raw, budget, bounds=(LOW, HIGH), norm=norm, scale=scale)
    first = rng.uniform(LOW - 0.3, HIGH + 0.3, (80, 2)).clip(LOW, HIGH)
    first[::4, 1] = 0.001
    ways = rng.normal(size=first.shape)
    ways = np.sign(ways) if norm == "linf" else ways / np.linalg.norm(ways, axis=1, keepdims=True)
    second = (first + budget * scale * ways).clip(LOW, HIGH)
    pairs = zip(steps.transform(first), steps.transform(second), strict=True)
    overlap = min(abs(np.vdot(state(circuit, a), state(circuit, b))) for a, b in pairs)
    assert np.sqrt(1 - overlap**2) <= bound
    assert bound < 1 or function is mixed


def test_a_jump_counts_in_full():
    x, circuit = ParameterVector("x", 1), QuantumCircuit(1)
    circuit.ry(x[0].sign() / 2, 0)
    found = ag.worst_trace_distance(ag.QuantumClassifier(circuit), 1e-9, bounds=(-1, 1))
    assert found == pytest.approx(np.sin(0.5))


@pytest.mark.parametrize(
    ("low", "first", "second"),
    [
        ([1, 0, 0, 0], [1, 0, 1e-3, 0], [1, 0, 0, 1e-3]),
        ([1, 0, 0.02, 0.02], [1, 0, 0.021, 0.02], [1, 0, 0.02, 0.021]),
    ],
)
def test_it_covers_amplitudes_that_noisy_gates_prepare(low, first, second):
    noise = NoiseModel(basis_gates=["rz", "sx", "x", "cx"])
    noise.add_all_qubit_quantum_error(pauli_error([("X", 0.05), ("I", 0.95)]), ["sx"])
    exact = ag.QuantumClassifier(ag.amplitude_encoding(4), readout=ag.Readout.qubits([0, 1]))
    device = ag.deploy(exact, AerSimulator(noise_model=noise)).classifier
    # No measurement tells two states apart by more than their trace distance.
    variation = abs(np.diff(device.predict_proba([first, second]), axis=0)).sum() / 2
    bound = ag.worst_trace_distance(device, 1e-3, bounds=(low, 2))
    assert ag.worst_trace_distance(exact, 1e-3, bounds=(low, 2)) < variation <= bound
    assert (bound < 0.1) == (low[2] > 0)


def test_it_is_reached_where_the_encoding_is_simple():
    angles, amplitudes = map(ag.QuantumClassifier, (ag.angle_encoding(4), ag.amplitude_encoding(2)))
    found = ag.worst_trace_distance(angles, 0.2, bounds=(np.zeros((2, 2)), np.pi))
    assert found == pytest.approx(np.sqrt(1 - np.cos(0.1) ** 8))
    found = ag.worst_trace_distance(amplitudes, 0.1, bounds=([0.5, -1], 9), norm="l2")
    assert found == pytest.approx(0.1 / 0.5)
    assert ag.worst_trace_distance(amplitudes, 1e-9, bounds=(0, 1)) == 1
    assert ag.worst_trace_distance(amplitudes, 0, bounds=(0, 1)) == 0


def test_features_are_private_at_the_worst_distance_but_not_at_that_of_the_samples():
    clf = ag.QuantumClassifier(ag.amplitude_encoding(2)).with_noise(ag.DepolarizingChannel(0.2, 1))
    one, other = clf.predict_proba([[0.5, 0.2], [0.5, 0.25]])
    worst = ag.worst_trace_distance(clf, 0.05, bounds=([0.5, 0], 9))
    local = ag.trace_distance_bound(clf, [[8, 3], [5, 6]], 0.05).max()
    too_small, enough = (ag.privacy_loss(clf, tau).epsilon for tau in (local, worst))
    assert too_small < abs(np.log(one / other)).max() <= enough


@pytest.mark.parametrize("bounds", [None, (0, None), (0, np.inf), (np.zeros((3, 2)), 1)])
def test_the_domain_must_be_one_finite_box(bounds):
    with pytest.raises(ValueError, match="bounds="):
        ag.worst_trace_distance(ag.QuantumClassifier(ag.angle_encoding(2)), 0.1, bounds=bounds)
