"""An encoding that the package has never heard of, defined here and nowhere else."""

import numpy as np
import pytest
from qiskit.quantum_info import Statevector
from qiskit_aer.noise import NoiseModel, ReadoutError, depolarizing_error

import qiskit_alphagamma as ag
from qiskit_alphagamma.encodings.amplitude import AmplitudeEncoding
from qiskit_alphagamma.encodings.encoding import Encoding
from qiskit_alphagamma.operators.stages import Depolarizer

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
    counts = ag.sample(robust, X[[0, -1]], shots=4000, seed=0)
    assert np.allclose(counts / 4000, robust.predict_proba(X[[0, -1]]), atol=0.04)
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
    measured = Encoding.measured

    def load(self, inputs, weights):
        return super().load(inputs**3, weights)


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
    counts = ag.sample(clf, [[0.0, 0.0]], shots=2000, seed=0)
    assert np.allclose(counts / 2000, [0.4, 0.6], atol=0.05)
