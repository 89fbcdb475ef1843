import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import transpile
from qiskit_aer.noise import NoiseModel, amplitude_damping_error, depolarizing_error

import qiskit_alphagamma as ag
from qiskit_alphagamma.classifier import model_of
from qiskit_alphagamma.defences.weight_gradient import WeightGradient
from tests.oracles.circuits import finite_differences, random_circuit, random_reuploading
from tests.oracles.random_objects import generators, mixed_states

UNTRAINED = ag.QuantumClassifier(ag.angle_encoding(2), ag.strongly_entangling_layers(2, 2))
X = np.random.default_rng(0).uniform(0, np.pi, (60, 2))
Y = (X[:, 1] > 1.8).astype(int)


def assert_weight_gradient(rng, clf, inputs):
    model, c = model_of(clf), rng.normal(size=(len(inputs), clf.num_classes))
    found = WeightGradient(model)(model, inputs, lambda _, rows: c[rows])
    expected = finite_differences(
        lambda w: np.sum(c * clf.with_weights(w).predict_proba(inputs)), clf.weights
    )
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6)


@settings(max_examples=12)
@given(generators, st.sampled_from(["none", "post", "device"]))
def test_gradient_with_reuploading(rng, noise):
    circuit, x, w = random_reuploading(rng, 3, size=6)
    if noise == "device":
        circuit = transpile(circuit, basis_gates=["u", "cx"], optimization_level=0)
    clf = ag.QuantumClassifier.from_circuit(circuit, x, w, rng.normal(size=4))
    if noise == "post":
        clf = clf.with_noise(amplitude_damping_error(0.2))
    if noise == "device":
        model = NoiseModel(["u", "cx"])
        model.add_all_qubit_quantum_error(amplitude_damping_error(0.02), "u")
        clf = clf.with_noise(model)
    assert_weight_gradient(rng, clf, rng.normal(size=(3, 3)))


@settings(max_examples=8)
@given(generators, st.booleans())
def test_gradient_with_mixed_states(rng, from_noise):
    layer = ag.strongly_entangling_layers(3, 1)
    ansatz = layer.compose(random_circuit(rng, 3, layer.parameters, 4))
    encoding = ag.amplitude_encoding(5) if from_noise else None
    clf = ag.QuantumClassifier(
        encoding, ansatz, rng.normal(size=9), readout=ag.Readout.qubits([1, 2], 3)
    )
    if from_noise:
        clf = clf.with_noise(amplitude_damping_error(0.3), order="pre")
    assert_weight_gradient(
        rng, clf, rng.normal(size=(3, 5)) if from_noise else mixed_states(rng, 3, 8)
    )


def test_gradient_on_a_batch_that_does_not_fill_its_lanes(rng):
    layers = ag.strongly_entangling_layers(3, 3)
    ansatz = layers.compose(random_circuit(rng, 3, layers.parameters, 10))
    clf = ag.QuantumClassifier(ag.angle_encoding(3), ansatz, rng.normal(size=27))
    assert_weight_gradient(rng, clf, rng.normal(size=(19, 3)))


def test_gradient_on_a_wide_register(rng):
    clf = ag.QuantumClassifier(
        ag.angle_encoding(12), ag.strongly_entangling_layers(12, 1), rng.normal(size=36)
    )
    assert_weight_gradient(rng, clf, rng.normal(size=(12, 12)) / 4)


def test_it_learns_reproducibly_and_keeps_labels(capsys):
    labels = np.array(["small", "large"])[Y]
    clf = ag.train(UNTRAINED, X, labels, epochs=20, seed=1)
    assert clf.classes.tolist() == ["large", "small"]
    assert clf.score(X, labels) >= 0.9
    assert UNTRAINED.weights is None
    np.testing.assert_array_equal(
        ag.train(UNTRAINED, X, labels, epochs=20, seed=1).weights, clf.weights
    )
    assert not np.allclose(ag.train(UNTRAINED, X, labels, epochs=20, seed=2).weights, clf.weights)
    np.testing.assert_array_equal(ag.train(clf, X, labels, epochs=0).weights, clf.weights)
    assert capsys.readouterr().err == ""


def test_long_runs_show_progress(capsys, slow_clock):
    ag.train(UNTRAINED, X, Y, epochs=2)
    assert "4/4" in capsys.readouterr().err


def test_weights_equal_repeated_samples():
    options = {"epochs": 5, "batch_size": 1000, "class_weight": None}
    repeats = 1 + 2 * Y
    expected = ag.train(UNTRAINED, X.repeat(repeats, axis=0), Y.repeat(repeats), **options)
    for change in ({"sample_weight": repeats}, {"class_weight": {1: 3}}):
        found = ag.train(UNTRAINED, X, Y, **options | change)
        np.testing.assert_allclose(found.predict_proba(X), expected.predict_proba(X), atol=1e-7)


def test_training_adapts_to_noise():
    noise = amplitude_damping_error(0.45)
    before = ag.train(UNTRAINED, X, Y, epochs=30).with_noise(noise, order="pre")
    under = ag.train(before, X, Y, epochs=30)
    assert under.score(X, Y) > before.score(X, Y)
    assert len(under.noise) == 1


def test_adversarial_training_prefers_the_robust_feature(rng):
    y = np.arange(80) % 2
    clean_but_near = np.pi / 2 + 0.15 * (2 * y - 1)
    noisy_but_far = np.pi / 2 + (2 * y - 1) * np.where(np.arange(80) % 5, 1.0, -1.0)
    features = np.column_stack([clean_but_near, noisy_but_far])

    def attacked_loss(clf):
        attacked = ag.pgd(clf, features, y, 0.4).inputs
        return -np.log(clf.predict_proba(attacked)[range(80), y]).mean()

    plain = ag.train(UNTRAINED, features, y, epochs=30, batch_size=80)
    hardened = ag.train(plain, features, y, epochs=30, batch_size=80, adversarial_budget=0.4)
    assert attacked_loss(hardened) < attacked_loss(plain)


def test_columns_in_another_order_are_refused():
    frame = pd.DataFrame(X, columns=["a", "b"])
    clf = ag.train(UNTRAINED, frame, Y, epochs=1)
    np.testing.assert_array_equal(clf.predict_proba(frame), clf.predict_proba(X))
    with pytest.raises(ValueError, match=r"trained on \['a', 'b'\]"):
        clf.with_noise(depolarizing_error(0.1, 1)).predict(frame[["b", "a"]])


UNREACHABLE = ag.QuantumClassifier(
    UNTRAINED.encoding, UNTRAINED.ansatz, readout=ag.Readout.from_function(lambda b: 2 * b, [0])
)


@pytest.mark.parametrize(
    ("clf", "y", "options", "cause"),
    [
        (UNTRAINED, np.arange(60) % 3, {}, "3 distinct labels"),
        (UNTRAINED, np.zeros(60), {}, "1 distinct labels"),
        (UNREACHABLE, np.arange(60) % 3, {}, r"\[1\], which the readout cannot produce"),
        (UNTRAINED, Y, {"sample_weight": 0 * Y}, "all zero"),
        (UNTRAINED, Y, {"sample_weight": -Y}, "negative"),
        (UNTRAINED, Y, {"class_weight": {2: 1}}, r"names \[2\]"),
        (UNTRAINED, Y, {"learning_rate": 0}, "learning_rate=0"),
        (UNTRAINED, Y, {"batch_size": 0}, "batch_size=0"),
        (ag.QuantumClassifier(UNTRAINED.encoding), Y, {}, "no weights"),
    ],
)
def test_mistakes(clf, y, options, cause):
    with pytest.raises(ValueError, match=cause):
        ag.train(clf, X, y, **options)
