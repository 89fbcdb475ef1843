"""The kernels as plain Python, where an index out of bounds raises instead of corrupting memory."""

import numpy as np
import pytest
from numba.extending import is_jitted
from qiskit.circuit.library import real_amplitudes
from qiskit_aer.noise import amplitude_damping_error

import qiskit_alphagamma as ag
from qiskit_alphagamma.simulation import kernel, pauli_kernel
from qiskit_alphagamma.simulation.networks import kernel as network_kernel
from tests.oracles.circuits import random_reuploading, statevector_probabilities

EIGHT = np.arange(8)
LANES_IN_NUMPY = {
    "load": lambda array, at: array.reshape(-1, 8)[at].copy(),
    "store": lambda array, at, value: np.copyto(array.reshape(-1, 8)[at], value),
    "splat": lambda number: np.full(8, number),
    "fma": lambda left, right, addend: left * right + addend,
    "times": np.multiply,
    "negative": np.negative,
    "exchange": lambda value, bit: value[EIGHT ^ bit],
    "signs": lambda bit: np.where(EIGHT & bit, -1.0, 1.0),
}


def assert_same_when_interpreted(monkeypatch, module, clf, X):
    y = np.arange(len(X)) % 2

    def results():
        fresh = clf.with_weights(clf.weights)
        trained = ag.train(fresh, X, y, epochs=1, learning_rate=1e-3, progress=False)
        return fresh.predict_proba(X), fresh.loss_gradient(X, y), trained.weights

    compiled = results()
    for name, value in vars(module).items():
        if is_jitted(value) or name in LANES_IN_NUMPY:
            monkeypatch.setattr(module, name, LANES_IN_NUMPY.get(name) or value.py_func)
    for found, expected in zip(results(), compiled, strict=True):
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-8)


@pytest.mark.parametrize(("num_qubits", "samples"), [(1, 2), (3, 9), (9, 2)])
def test_interpreted_kernel_agrees_with_the_compiled_one(rng, monkeypatch, num_qubits, samples):
    circuit, x, w = random_reuploading(rng, num_qubits, size=10)
    for qubit in range(num_qubits - 1):
        circuit.cx(qubit + 1, qubit)
        circuit.ry(w[0], qubit)
    clf = ag.QuantumClassifier.from_circuit(circuit, x, w, [0.3, 1.1, -0.7, 2.0])
    assert_same_when_interpreted(monkeypatch, kernel, clf, rng.normal(size=(samples, 3)))


def test_interpreted_contraction_agrees_with_the_compiled_one(rng, monkeypatch):
    ansatz = real_amplitudes(26, reps=2)
    clf = ag.QuantumClassifier(ag.angle_encoding(26), ansatz, weights=rng.normal(size=78))
    assert_same_when_interpreted(monkeypatch, network_kernel, clf, rng.normal(size=(9, 26)))


def test_interpreted_mixed_states_agree_with_the_compiled_ones(rng, monkeypatch):
    clf = ag.QuantumClassifier(
        ag.amplitude_encoding(32), real_amplitudes(5, reps=1), weights=rng.normal(size=10)
    ).with_noise(amplitude_damping_error(0.2), order="pre", qubits=[1])
    assert_same_when_interpreted(monkeypatch, pauli_kernel, clf, rng.normal(size=(2, 32)))


def test_a_state_larger_than_the_cache_agrees_with_qiskit(rng):
    encoding, ansatz = ag.angle_encoding(18), ag.strongly_entangling_layers(18, 4)
    clf = ag.QuantumClassifier(encoding, ansatz, weights=rng.normal(0, 0.1, ansatz.num_parameters))
    X, circuit = rng.normal(0, 0.2, (1, 18)), encoding.compose(ansatz)
    expected = statevector_probabilities(
        circuit, clf.input_params, clf.weight_params, X, clf.weights, [0]
    )
    np.testing.assert_allclose(clf.predict_proba(X), expected, rtol=0, atol=1e-12)
