import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import Statevector
from qiskit_aer.noise import NoiseModel, amplitude_damping_error, depolarizing_error

import qiskit_alphagamma as ag
from qiskit_alphagamma.encodings.recognition import encoding_of


def prepared(circuit):
    return encoding_of(circuit, circuit.parameters, (), circuit.num_qubits).as_gates()


def noisy_classifier(rng, num_features):
    encoding = prepared(ag.amplitude_encoding(num_features))
    ansatz = ag.strongly_entangling_layers(encoding.num_qubits, 1)
    model = NoiseModel(["rz", "ry", "cx"])
    model.add_all_qubit_quantum_error(depolarizing_error(0.1, 2), "cx")
    model.add_all_qubit_quantum_error(amplitude_damping_error(0.1), "ry")
    weights = rng.uniform(0, 3, ansatz.num_parameters)
    return ag.QuantumClassifier(encoding, ansatz, weights).with_noise(model)


@pytest.mark.parametrize("num_features", [1, 2, 3, 8, 13])
def test_the_same_gates_prepare_every_row(rng, num_features):
    circuit = ag.amplitude_encoding(num_features)
    encoding, X = prepared(circuit), rng.normal(size=(8, num_features))
    X[:4, :-1] *= rng.random((4, num_features - 1)) < 0.3
    width = circuit.num_qubits
    assert encoding.circuit.count_ops().get("cx", 0) == 2**width - width - 1
    for x, angles in zip(X, encoding.circuit_features(X), strict=True):
        state = Statevector(encoding.circuit.assign_parameters(angles)).data
        np.testing.assert_allclose(state[:num_features], x / np.linalg.norm(x), atol=1e-12)


def test_a_loader_among_other_gates(rng):
    circuit, x = QuantumCircuit(3), rng.normal(size=3)
    circuit.h(1)
    circuit.compose(ag.amplitude_encoding(3), [2, 0], inplace=True)
    circuit.cy(1, 0)
    encoding = prepared(circuit)
    bound = encoding.circuit.assign_parameters(encoding.circuit_features(x[None])[0])
    assert Statevector(bound).equiv(Statevector(circuit.assign_parameters(x)))


def test_the_gradient_under_noise_is_that_of_the_loss(rng):
    clf, x, step = noisy_classifier(rng, 7), rng.normal(size=7), 1e-6 * np.eye(7)
    ahead, behind = (-np.log(clf.predict_proba(x + s)[:, 1]) for s in (step, -step))
    np.testing.assert_allclose(clf.loss_gradient([x], [1])[0], (ahead - behind) / 2e-6, atol=1e-7)


@pytest.mark.parametrize("norm", ["linf", "l2"])
def test_the_bound_on_the_turn_holds_across_zeros_and_the_wrap(rng, norm):
    encoding, X = prepared(ag.amplitude_encoding(7)), rng.normal(size=(4000, 7))
    X[::7, 2:4] = 0
    X[1::7, :2] = [-1, -1.01]
    budget, steps = 10 ** rng.uniform(-3, 0, len(X)), rng.normal(size=X.shape) ** 3
    steps = np.sign(steps) if norm == "linf" else steps / np.linalg.norm(steps, axis=1)[:, None]
    moved = encoding.circuit_features(X + budget[:, None] * steps)
    turn = abs(moved - encoding.circuit_features(X)).sum(axis=1)
    half = np.broadcast_to(budget[:, None], X.shape)
    bound = encoding.total_turn(X, half, budget if norm == "l2" else None)
    assert (turn <= bound).all()
    assert (turn / bound).max() > 0.5


@pytest.mark.parametrize("norm", ["linf", "l2"])
def test_no_attack_breaks_what_is_proved_under_noise(rng, norm):
    clf, X = noisy_classifier(rng, 4), rng.normal(size=(12, 4))
    y = clf.predict(X)
    radius = ag.certify(clf, X, y, metric=norm, work=0).radius
    budget = np.median(radius)
    assert budget > 0.005
    broken = clf.predict(ag.pgd(clf, X, y, budget, norm=norm).inputs) != y
    assert not broken[radius > budget].any()
    broken = clf.predict(ag.pgd(clf, X, y, 3 * budget, norm=norm).inputs) != y
    proved = ag.verify(clf, X, y, 3 * budget, norm=norm).robust
    assert proved.sum() > (radius > 3 * budget).sum()
    assert not broken[proved].any()
