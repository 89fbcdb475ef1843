"""Angles that are long sums of features, as where PCA is folded into a feature map by hand."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import PauliEvolutionGate, real_amplitudes, zz_feature_map
from qiskit.quantum_info import Pauli
from qiskit_aer.noise import NoiseModel, amplitude_damping_error
from qiskit_machine_learning.algorithms import QSVC
from qiskit_machine_learning.kernels import FidelityStatevectorKernel

import qiskit_alphagamma as ag
from tests.oracles.aer import exact_outcomes
from tests.oracles.circuits import aer_probabilities, finite_differences, statevector_probabilities

from_circuit = ag.QuantumClassifier.from_circuit


def folded(rng, pixels, width=3):
    """A circuit, its features, its weights, and the matrix of its sums."""
    x, ansatz = ParameterVector("pixel", pixels), real_amplitudes(width, reps=1)
    matrix = rng.normal(size=(width, pixels)) / np.sqrt(pixels)
    sums = [row @ x + 0.3 for row in matrix]
    circuit = zz_feature_map(width, entanglement="linear").assign_parameters(sums)
    return circuit.compose(ansatz), list(x), list(ansatz.parameters), matrix


def assert_equals_qiskit(clf, circuit, x, w, X):
    expected = statevector_probabilities(circuit, x, w, X, clf.weights, [0])
    np.testing.assert_allclose(clf.predict_proba(X), expected, rtol=0, atol=1e-10)
    slopes = finite_differences(lambda Z: -np.log(clf.predict_proba(Z)[:, 0]), X)
    np.testing.assert_allclose(clf.loss_gradient(X, [0] * len(X)), slopes, rtol=1e-5, atol=1e-6)


def test_784_pixels_in_a_zz_map(rng, tmp_path):
    circuit, x, w, matrix = folded(rng, 784)
    clf, X = from_circuit(circuit, x, w, rng.normal(size=6)), rng.random((2, 784))
    # Qiskit takes a minute to bind the long circuit.
    short = zz_feature_map(3, entanglement="linear")
    z, short = short.parameters, short.compose(real_amplitudes(3, reps=1))
    weights = [each for each in short.parameters if each not in z]
    expected = statevector_probabilities(short, z, weights, X @ matrix.T + 0.3, clf.weights, [0])
    np.testing.assert_allclose(clf.predict_proba(X), expected, rtol=0, atol=1e-10)
    ag.save(clf, tmp_path / "clf.ag")
    loaded = ag.load(tmp_path / "clf.ag")
    np.testing.assert_array_equal(loaded.predict_proba(X), clf.predict_proba(X))
    assert loaded.input_params == clf.input_params == tuple(x)
    again = ag.QuantumClassifier(loaded.encoding, loaded.ansatz, loaded.weights)
    np.testing.assert_allclose(again.predict_proba(X), clf.predict_proba(X), atol=1e-10)
    found = exact_outcomes(*ag.to_aer(clf, X[0]))
    np.testing.assert_allclose(found, clf.predict_proba(X)[0], atol=1e-9)


def test_it_is_attacked_defended_and_certified_in_pixels(rng):
    circuit, x, w, _ = folded(rng, 64)
    clf, X = from_circuit(circuit, x, w, rng.normal(size=6)), rng.random((12, 64))
    y = clf.predict(X)
    robust = clf.with_noise(ag.AlphaGammaChannel(clf, X, np.arange(12) % 2, alpha=0.8, gamma=0.1))
    for each in (clf, robust):
        y, radius = each.predict(X), ag.certify(each, X, metric="linf", work=200).radius
        budget = np.median(radius)
        assert budget > 0
        attack = ag.pgd(each, X, y, budget, restarts=2)
        assert (each.predict(attack.inputs) == y)[radius >= budget].all()
        assert ag.pgd(each, X, y, 4 * budget, restarts=2).accuracy < 0.75


def test_sums_in_blocks_and_functions_and_beside_weights_keep_their_noise(rng):
    x, w = ParameterVector("x", 20), ParameterVector("sum", 2)
    first, second = (row @ x for row in rng.normal(size=(2, 20)) / 5)
    inner = QuantumCircuit(2, name="box")
    inner.rzz((first / 9).arccos() * second, 0, 1)
    circuit = QuantumCircuit(2)
    circuit.ry(w[0] * first + w[1], 0)
    circuit.rx(x[3] - 2 * x[4], 1, label="marked")
    circuit.append(inner.to_gate(), [1, 0])
    circuit.append(PauliEvolutionGate(Pauli("XY"), 2 ** (-second)), [0, 1])
    circuit.cry(abs(first) + x[7] ** 2, 1, 0, ctrl_state=0)
    clf, X = from_circuit(circuit, x, w, [0.7, -0.4]), rng.random((2, 20))
    assert_equals_qiskit(clf, circuit, list(x), list(w), X)

    model = NoiseModel(["ry", "rx", "rzz", "cx"])
    model.add_all_qubit_quantum_error(amplitude_damping_error(0.2), ["marked", "ry"])
    start = circuit.copy_empty_like()
    start.data = circuit.data[:3]
    expected = aer_probabilities(start.decompose("box"), x, w, X, clf.weights, [0, 1], model)
    noisy = from_circuit(start, x, w, clf.weights, readout=ag.Readout.qubits([0, 1]))
    np.testing.assert_allclose(noisy.with_noise(model).predict_proba(X), expected, atol=1e-9)


def test_a_long_sum_with_trained_coefficients(rng):
    x, w = ParameterVector("x", 70), ParameterVector("w", 70)
    total, circuit = np.array(w) @ x + 0.3, QuantumCircuit(1)
    circuit.ry(total, 0)
    clf, X = from_circuit(circuit, x, w, rng.normal(size=70) / 9), rng.random((2, 70))
    assert_equals_qiskit(clf, circuit, list(x), list(w), X)
    circuit.rx(total.arctan(), 0)
    with pytest.raises(ValueError, match="140 parameters; the limit is 128"):
        from_circuit(circuit, x, w, None)


def test_a_kernel_whose_feature_map_has_long_sums(rng):
    sums = rng.normal(size=(2, 14)) / 4 @ ParameterVector("pixel", 14)
    kernel = FidelityStatevectorKernel(
        feature_map=zz_feature_map(2, reps=1).assign_parameters(sums)
    )
    X = rng.random((8, 14))
    model = QSVC(quantum_kernel=kernel).fit(X[:5], [0, 1, 1, 0, 1])
    found = ag.QuantumClassifier.from_qiskit_ml(model).decision_function(X)
    np.testing.assert_allclose(found, model.decision_function(X), rtol=0, atol=1e-8)
