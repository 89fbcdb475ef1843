import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from sklearn.preprocessing import StandardScaler

import qiskit_alphagamma as ag
from qiskit_alphagamma.classifier import model_of
from qiskit_alphagamma.classifiers.threat import Threat
from qiskit_alphagamma.defences.certified_lead import AngleSpeeds

# Feature 0 is sturdy and a little noisy. The others are exact, and weaker than the budget.
Y = np.array(["no"] * 70 + ["yes"] * 50)
SIGNS = np.where(Y == "yes", 1, -1)[:, None]
X = SIGNS * np.array([0.6, *[0.08] * 5]) + np.random.default_rng(0).normal(
    0, [0.3, *[0.02] * 5], (120, 6)
)


def scaling(weights=None):
    x, w, circuit = ParameterVector("x", 6), ParameterVector("w", 12), QuantumCircuit(2)
    for j in range(6):
        circuit.ry(w[j] * x[j] + w[6 + j], j % 2)
        circuit.cx(1, 0)
    return ag.QuantumClassifier.from_circuit(circuit, x, w, weights)


@pytest.mark.parametrize(("norm", "budget"), [("linf", 0.12), ("l2", 0.25)])
def test_it_proves_what_plain_training_does_not_keep(norm, budget):
    plain = ag.train(scaling(np.full(12, 0.1)), X, Y, epochs=60)
    hard = ag.train(scaling(), X, Y, epochs=60, certified_budget=budget, certified_norm=norm)
    proved = ag.certify(hard, X, Y, metric=norm).accuracy(budget)
    assert proved > 0.8
    assert proved > ag.pgd(plain, X, Y, budget, norm=norm).accuracy + 0.1


def test_frozen_features_stay_in_use():
    scale = [1, 0, 0, 0, 0, 0]
    clf = ag.train(scaling(), X, Y, epochs=60, certified_budget=0.5, scale=scale)
    assert ag.pgd(clf, X, Y, 0.5, scale=scale).accuracy == 1


def test_the_budget_is_in_raw_units_behind_preprocessing():
    raw = 100 * X
    clf = scaling().with_preprocessing(StandardScaler().fit(raw))
    clf = ag.train(clf, raw, Y, epochs=60, certified_budget=12)
    assert ag.pgd(clf, raw, Y, 12).accuracy > 0.8


@pytest.mark.parametrize("order", [1, 2])
def test_the_total_turn_has_its_closed_form(order):
    x, w, circuit = ParameterVector("x", 3), ParameterVector("w", 3), QuantumCircuit(1)
    circuit.ry(w[0] * x[0] + w[1] * x[1], 0)
    circuit.rx(-2 * w[2] * x[1], 0)
    circuit.ry(x[2], 0)
    weights = np.array([0.3, -1.1, 0.7])
    model = model_of(ag.QuantumClassifier.from_circuit(circuit, x, w, weights))
    threat = Threat.check(model, X[:, :3], {1: "linf", 2: "l2"}[order], 0.1, scale=[1, 3, 1])

    def expected(w):
        return 0.1 * np.linalg.norm([w[0], 3 * (abs(w[1]) + 2 * abs(w[2])), 1], order)

    total, slopes = AngleSpeeds(model.encoding, threat, X[:, :3], 3).total(X[0, :3], weights)
    assert total == pytest.approx(expected(weights))
    steps = 1e-6 * np.eye(3)
    assert np.allclose(slopes, [(expected(weights + h) - total) / 1e-6 for h in steps], atol=1e-5)


def test_circuits_without_such_weights_are_refused():
    fixed = ag.QuantumClassifier(ag.angle_encoding(6), ag.strongly_entangling_layers(6, 1))
    x, w, circuit = ParameterVector("x", 6), ParameterVector("w", 6), QuantumCircuit(1)
    for j in range(6):
        circuit.ry(x[j] + w[j], 0)
    for clf in fixed, ag.QuantumClassifier.from_circuit(circuit, x, w, None):
        with pytest.raises(ValueError, match="weights that scale features"):
            ag.train(clf, X, Y, certified_budget=0.1)
    with pytest.raises(ValueError, match="adversarial_budget"):
        ag.train(scaling(), X, Y, certified_budget=0.1, adversarial_budget=0.1)
