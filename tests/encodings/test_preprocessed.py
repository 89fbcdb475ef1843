"""A classifier behind preprocessing, in every function, against the same steps done by hand."""

import numpy as np
import pandas as pd
import pytest
from qiskit.circuit.library import real_amplitudes, zz_feature_map
from qiskit_aer.noise import NoiseModel, amplitude_damping_error
from qiskit_machine_learning.algorithms import QSVC, VQC
from qiskit_machine_learning.kernels import FidelityStatevectorKernel
from qiskit_machine_learning.optimizers import COBYLA
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import qiskit_alphagamma as ag

DIGITS = load_digits()
ROWS = np.flatnonzero(np.isin(DIGITS.target, [3, 8]))[:40]
IMAGES, X, Y = DIGITS.images[ROWS], DIGITS.data[ROWS], DIGITS.target[ROWS]
STEPS = make_pipeline(MinMaxScaler(clip=True), PCA(3), MinMaxScaler((0.1, 3), clip=True)).fit(X)
FEATURES = STEPS.transform(X)


def classifier(encoding=ag.angle_encoding):
    circuit = encoding(3)
    ansatz = ag.strongly_entangling_layers(circuit.num_qubits, 1)
    weights = np.arange(ansatz.num_parameters) * 0.37
    return ag.QuantumClassifier(circuit, ansatz, weights, classes=[3, 8])


def damped(clf):
    noise = NoiseModel(basis_gates=["rx", "ry", "rz", "cx"])
    noise.add_all_qubit_quantum_error(amplitude_damping_error(0.1), ["rx", "ry"])
    return clf.with_noise(noise)


def channel(clf, X, **options):
    noisy = clf.with_noise(ag.AlphaGammaChannel(clf, X, Y, alpha=0.8, gamma=0.1, **options))
    return noisy.predict_proba(X)


SAME_STATES = {
    "train": lambda clf, X: ag.train(clf, X, Y, epochs=2).predict_proba(X),
    "channel": channel,
    "channel before the ansatz": lambda clf, X: channel(clf, X, order="pre", objective="margin"),
    "certify": lambda clf, X: ag.certify(clf, X, Y, metric="infidelity").radius,
    "sample": lambda clf, X: ag.sample(clf, X[:3], shots=200, seed=0),
}


@pytest.mark.parametrize("encoding", [ag.angle_encoding, ag.amplitude_encoding])
@pytest.mark.parametrize("function", SAME_STATES.values(), ids=SAME_STATES)
def test_images_give_what_their_features_give(function, encoding):
    inner = classifier(encoding)
    found = function(inner.with_preprocessing(STEPS), IMAGES)
    np.testing.assert_allclose(found, function(inner, FEATURES), atol=1e-6)


def test_one_image_gives_the_circuit_of_its_features():
    circuit, _ = ag.to_aer(classifier().with_preprocessing(STEPS), IMAGES[0])
    assert circuit == ag.to_aer(classifier(), FEATURES[0])[0]


def test_noise_on_the_encoding_acts_whichever_is_attached_first():
    expected = damped(classifier()).predict_proba(FEATURES)
    raw = classifier().with_preprocessing(STEPS)
    for clf in damped(raw), damped(classifier()).with_preprocessing(STEPS):
        np.testing.assert_allclose(clf.predict_proba(X), expected)
        np.testing.assert_allclose(clf.without_noise().predict_proba(X), raw.predict_proba(X))


def test_attacks_move_pixels_and_fool_the_source():
    inner = ag.train(classifier(), FEATURES, Y, epochs=30)
    clf, mask = inner.with_preprocessing(STEPS), np.arange(8)[:, None] > 0
    assert clf.loss_gradient(IMAGES, Y).shape == IMAGES.shape
    found = ag.pgd(clf, IMAGES, Y, [0, 4], bounds=(0, 16), scale=mask, restarts=0)
    assert found.accuracy[1] < found.accuracy[0] - 0.3
    np.testing.assert_allclose(abs(found.inputs[1] - IMAGES).max(axis=(0, 2)), 4 * mask[:, 0])
    fooled = inner.predict(STEPS.transform(found.inputs[1].reshape(40, 64))) != Y
    np.testing.assert_array_equal(fooled, found.success[1])


def test_an_attack_stays_where_the_angles_are_defined():
    circuit = ag.angle_encoding(3)
    circuit = circuit.assign_parameters([x.arccos() for x in circuit.parameters])
    steps = make_pipeline(PCA(3), MinMaxScaler((-0.99, 0.99))).fit(X)
    clf = classifier(lambda _: circuit).with_preprocessing(steps)
    moved = ag.pgd(clf, X, clf.predict(X), 50, restarts=0).inputs
    assert 0.99 < abs(steps.transform(moved)).max() <= 1


def test_a_file_holds_the_steps_and_the_raw_columns(tmp_path):
    frame = pd.DataFrame(X).add_prefix("pixel ")
    steps = make_pipeline(MinMaxScaler(clip=True), PCA(3)).fit(frame)
    clf = damped(classifier()).with_preprocessing(steps)
    ag.save(clf, tmp_path / "clf.ag")
    loaded = ag.load(tmp_path / "clf.ag")
    np.testing.assert_array_equal(loaded.predict_proba(2 * frame), clf.predict_proba(2 * X))
    with pytest.raises(ValueError, match="columns"):
        loaded.predict(frame.iloc[:, ::-1])


@pytest.mark.filterwarnings("ignore:.*MAXFUN")
@pytest.mark.parametrize("kind", ["VQC", "QSVC", "QSVC of three classes"])
def test_a_pipeline_is_imported_with_its_model(kind):
    circuit, y = zz_feature_map(2), np.arange(12) % (3 if "three" in kind else 2)
    model = QSVC(quantum_kernel=FidelityStatevectorKernel(feature_map=circuit))
    if kind == "VQC":
        model = VQC(feature_map=circuit, ansatz=real_amplitudes(2), optimizer=COBYLA(1))
    pipeline = make_pipeline(StandardScaler(), PCA(2), MinMaxScaler(), model).fit(X[:12], y)
    clf, held_out = ag.QuantumClassifier.from_qiskit_ml(pipeline), pipeline[:-1].transform(X[12:])
    np.testing.assert_array_equal(clf.predict(IMAGES[12:]), model.predict(held_out))
    if kind == "QSVC":
        expected = model.decision_function(held_out)
        np.testing.assert_allclose(clf.decision_function(X[12:]), expected, atol=1e-8)
