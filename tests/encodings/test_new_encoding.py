"""An encoding that the package has never heard of, defined here and nowhere else."""

import numpy as np
import pytest
from qiskit.quantum_info import Statevector
from qiskit_aer.noise import NoiseModel, ReadoutError, depolarizing_error

import qiskit_alphagamma as ag
from qiskit_alphagamma.encodings.amplitude import AmplitudeEncoding
from qiskit_alphagamma.encodings.encoding import Encoding
from qiskit_alphagamma.operators.stages import Depolarizer
from tests.oracles.aer import exact_outcomes

FREQUENCIES = np.array([[0.0, 0.0], [1.0, 0.3], [-0.4, 2.0], [1.5, -1.0]])


class PlaneWaves(Encoding):
    """Basis state b has the amplitude exp(i·FREQUENCIES[b]·x)/2."""

    num_qubits, num_features = 2, 2

    def load(self, inputs, weights):
        return np.exp(1j * inputs @ FREQUENCIES.T) / 2

    def feature_gradient(self, inputs, weights, states, cotangents):
        return 2 * (cotangents.conj() * 1j * states).real @ FREQUENCIES


Y = np.array(["low"] * 25 + ["high"] * 15)
X = np.random.default_rng(0).normal(0, 0.1, (40, 2)) + np.outer(Y == "high", [1.2, 0.4])


@pytest.fixture(scope="module")
def clf():
    untrained = ag.QuantumClassifier(PlaneWaves(), ag.strongly_entangling_layers(2, 2))
    return ag.train(untrained, X, Y, epochs=40)


def test_it_trains(clf):
    ansatz = clf.ansatz.assign_parameters(clf.weights)
    states = [Statevector(np.exp(1j * FREQUENCIES @ x) / 2).evolve(ansatz) for x in X]
    assert np.allclose(clf.predict_proba(X), [state.probabilities([0]) for state in states])
    assert (clf.predict(X) == Y).all()


def test_it_is_attacked(clf):
    assert ag.pgd(clf, X, Y, 0.01).accuracy == 1
    result = ag.pgd(clf, X, Y, 0.8)
    assert abs(result.inputs - X).max() <= 0.8
    assert (clf.predict(result.inputs) != Y).all()


def test_it_gets_a_channel_that_runs_in_aer(clf):
    robust = clf.with_noise(ag.AlphaGammaChannel(clf, X, Y, alpha=0.7, gamma=0.15))
    assert (robust.predict(X) == Y).all()
    assert ag.characterize(robust).gamma == pytest.approx(0.15)
    outcomes = [exact_outcomes(*ag.to_aer(robust, x)) for x in X[[0, -1]]]
    assert np.allclose(outcomes, robust.predict_proba(X[[0, -1]]))
    assert (ag.certify(robust, X, Y, metric="trace").radius > 0).all()


@pytest.mark.parametrize("norm", ["linf", "l2"])
def test_nothing_is_proved_about_its_features(clf, norm):
    for proof in (
        lambda: ag.certify(clf, X, Y, metric=norm),
        lambda: ag.verify(clf, X, Y, 0.1, norm=norm),
        lambda: ag.trace_distance_bound(clf, X, 0.1, norm=norm),
        lambda: ag.certify_counts([[90, 10]], metric=norm, classifier=clf, X=X[:1]),
    ):
        with pytest.raises(ValueError, match="PlaneWaves"):
            proof()


class Cubed(AmplitudeEncoding):
    def load(self, inputs, weights):
        return super().load(inputs**3, weights)


@pytest.mark.parametrize("count", [3, 65])
def test_a_subclass_is_evaluated_through_its_own_load(rng, count):
    circuit, rows = ag.amplitude_encoding(count), rng.normal(size=(4, count))
    clf = ag.QuantumClassifier(Cubed(circuit, circuit.parameters))
    odd = (rows[:, 1::2] ** 6).sum(axis=1) / (rows**6).sum(axis=1)
    assert np.allclose(clf.predict_proba(rows)[:, 1], odd)
    with pytest.raises(ValueError, match=r"Cubed.*feature_gradient"):
        clf.loss_gradient(rows, [0, 1, 0, 1])


def test_a_subclass_is_differentiated_through_its_own_gradient(rng):
    class Chained(Cubed):
        def feature_gradient(self, inputs, *rest):
            return 3 * inputs**2 * super().feature_gradient(inputs**3, *rest)

    circuit, rows, labels = ag.amplitude_encoding(3), rng.normal(size=(2, 3)), [0, 1]
    found = ag.QuantumClassifier(Chained(circuit, circuit.parameters)).loss_gradient(rows, labels)
    outer = ag.QuantumClassifier(circuit).loss_gradient(rows**3, labels)
    assert np.allclose(found, 3 * rows**2 * outer)


def test_a_subclass_inherits_no_proof():
    circuit = ag.amplitude_encoding(2)
    clf = ag.QuantumClassifier(Cubed(circuit, circuit.parameters))
    with pytest.raises(ValueError, match="Cubed"):
        ag.certify(clf, X, metric="l2")
    with pytest.raises(ValueError, match="Cubed"):
        ag.certify_counts([[90, 10]], metric="l2", classifier=clf, X=X[:1])


def test_what_needs_its_gates_is_refused(clf, tmp_path):
    model = NoiseModel()
    model.add_all_qubit_quantum_error(depolarizing_error(0.1, 2), "cx")
    with pytest.raises(ValueError, match="PlaneWaves"):
        clf.with_noise(model)
    with pytest.raises(ValueError, match="PlaneWaves"):
        ag.save(clf, tmp_path / "waves.ag")


def test_a_subclass_never_turns_into_its_base(tmp_path):
    circuit, model = ag.amplitude_encoding(2), NoiseModel()
    model.add_all_qubit_readout_error(ReadoutError([[0.9, 0.1], [0.1, 0.9]]))
    clf = ag.QuantumClassifier(Cubed(circuit, circuit.parameters))
    assert np.allclose(clf.with_noise(model).predict_proba([1, 2]), 0.1 + np.array([1, 64]) / 81.25)
    with pytest.raises(ValueError, match="Cubed"):
        ag.save(clf, tmp_path / "cubed.ag")


def test_aer_runs_its_tail():
    class Faded(PlaneWaves):
        tail = (Depolarizer(0.8, (0,)),)

    clf = ag.QuantumClassifier(Faded(), readout=ag.Readout.observable("X"))
    assert np.allclose(exact_outcomes(*ag.to_aer(clf, [0.0, 0.0])), [0.4, 0.6])
