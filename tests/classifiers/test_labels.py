"""Labels and weights as users have them, judged by the predictions that they lead to."""

import numpy as np
import pandas as pd
import pytest
from qiskit import ClassicalRegister
from qiskit.circuit.library import real_amplitudes, zz_feature_map
from qiskit_aer.noise import ReadoutError
from qiskit_machine_learning.algorithms import VQC, NeuralNetworkClassifier
from qiskit_machine_learning.neural_networks import SamplerQNN
from qiskit_machine_learning.optimizers import COBYLA
from sklearn.datasets import load_digits, load_iris
from sklearn.ensemble import BaggingClassifier
from sklearn.preprocessing import OneHotEncoder

import qiskit_alphagamma as ag

X, _, Y, _ = ag.datasets.load_iris("amplitude")
WORDS = np.array(["yes", "no"])[Y]
WEIGHTS = np.arange(12) * 0.37


def classifier(classes=None, weights=WEIGHTS, **options):
    circuits = ag.amplitude_encoding(3), ag.strongly_entangling_layers(2, 2)
    return ag.QuantumClassifier(*circuits, weights, classes=classes, **options)


def protected(clf, X, y, **options):
    return clf.with_noise(ag.AlphaGammaChannel(clf, X, y, alpha=0.8, gamma=0.1, **options))


ONE_HOT = {
    "get_dummies": pd.get_dummies(WORDS),
    "with a prefix": pd.get_dummies(pd.DataFrame({"is_it": WORDS})),
    "OneHotEncoder as pandas": OneHotEncoder(sparse_output=False)
    .set_output(transform="pandas")
    .fit_transform(WORDS[:, None]),
    "in the order of the classes": np.eye(2)[Y],
}


@pytest.mark.parametrize("form", ONE_HOT)
@pytest.mark.parametrize("objective", ["probability", "margin"])
def test_a_channel_gives_one_hot_columns_their_own_labels(form, objective):
    noisy = protected(classifier(["yes", "no"]), X, ONE_HOT[form], objective=objective)
    np.testing.assert_array_equal(noisy.predict(X), WORDS)


def test_training_takes_its_classes_from_named_one_hot_columns():
    dummies = pd.get_dummies(pd.Categorical(WORDS, ["yes", "no"]))
    clf = ag.train(classifier(weights=None), X, dummies, epochs=40)
    np.testing.assert_array_equal(clf.predict(X), WORDS)


def test_one_hot_columns_may_lack_a_class():
    clf, rows = protected(classifier(["yes", "no"]), X, WORDS), WORDS == "no"
    assert clf.score(X[rows], pd.get_dummies(WORDS[rows])) == 1
    assert clf.score(X[rows], pd.get_dummies(WORDS)[rows]) == 1


def test_sparse_labels_from_one_hot_encoder():
    sparse = OneHotEncoder().fit_transform(WORDS[:, None])
    noisy = protected(classifier(["no", "yes"]), X, sparse)
    np.testing.assert_array_equal(noisy.predict(X), WORDS)


@pytest.mark.parametrize(
    ("classes", "y", "cause"),
    [
        (["yes", "no"], OneHotEncoder().fit_transform(WORDS[:, None]), "'yes', 'no'.*'no', 'yes'"),
        ([0, 1], pd.get_dummies(0 * Y), "the label True.*or the one-hot form of the label 0"),
        (["yes", "no"], pd.get_dummies(np.strings.upper(WORDS)), "'NO', 'YES'.*'yes', 'no'"),
        (["yes", "nan"], ["yes", np.nan] * 20, "missing"),
        ([0, 1], np.ma.masked_equal(Y, 1), "masked"),
    ],
)
def test_labels_with_two_readings_are_refused(classes, y, cause):
    with pytest.raises(ValueError, match=cause):
        classifier(classes).score(X, y)


@pytest.mark.parametrize("classes", [None, [0, 1]])
def test_further_training_on_one_class_raises_its_probability(classes):
    clf, rows = classifier(classes), Y == 1
    trained = ag.train(clf, X[rows], Y[rows], epochs=10)
    assert (trained.predict_proba(X[rows])[:, 1] > clf.predict_proba(X[rows])[:, 1] + 0.1).all()
    assert trained.classes.tolist() == [0, 1]


FITS = {
    "train": lambda y, **options: ag.train(classifier(), X, y, epochs=3, **options),
    "channel": lambda y, **options: protected(classifier(), X, y, **options),
    "margin": lambda y, **options: protected(classifier(), X, y, objective="margin", **options),
    "estimator": lambda y, sample_weight=None, **options: ag.RobustQuantumClassifier(
        classifier(), epochs=1, **options
    ).fit(X, y, sample_weight),
}


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
def test_every_form_of_weights_gives_the_same_fit(fit):
    for form, plain in [
        ({"sample_weight": 2.5}, {}),
        ({"class_weight": {0: 3, 1: 1, 7: 2}}, {"class_weight": {0: 3}}),
        ({"class_weight": pd.Series({1: 1, 0: 3})}, {"class_weight": {0: 3}}),
        ({"class_weight": {0: 0}}, {"sample_weight": Y}),
    ]:
        found, expected = (fit(Y, **options).predict_proba(X) for options in (form, plain))
        np.testing.assert_allclose(found, expected, atol=1e-6)
    with pytest.raises(ValueError, match=r"class_weight names \['1'\]"):
        fit(Y, class_weight={0: 1, "1": 2})
    with pytest.raises(ValueError, match="leaves no sample any weight"):
        fit(Y, class_weight={0: 0, 1: 0})


def test_a_class_without_weight_gets_only_its_floor():
    noisy = protected(classifier(), X, Y, class_weight={0: 0})
    np.testing.assert_allclose(noisy.predict_proba(X)[:, 0], 0.1, atol=1e-6)


def test_bagging_with_a_rare_class():
    X, y = (part[np.r_[:30, 50:80, 100]] for part in load_iris(return_X_y=True))
    bag = BaggingClassifier(ag.RobustQuantumClassifier(epochs=0), 6, random_state=0).fit(X, y)
    assert any(60 not in drawn for drawn in bag.estimators_samples_)
    np.testing.assert_array_equal(bag.predict(X[:30]), y[:30])
    assert bag.score(X, y) > 0.9


@pytest.mark.filterwarnings("ignore:.*MAXFUN")
def test_a_network_with_more_outputs_than_outcomes_trains_on_those_it_has():
    encoding, ansatz = zz_feature_map(3, reps=1), real_amplitudes(3, reps=1)
    circuit = encoding.compose(ansatz)
    circuit.add_register(ClassicalRegister(2, "meas"))
    circuit.measure([0, 1], [0, 1])
    parameters = {"input_params": encoding.parameters, "weight_params": ansatz.parameters}
    model = NeuralNetworkClassifier(SamplerQNN(circuit=circuit, **parameters), optimizer=COBYLA(1))
    y = np.arange(4)
    clf = ag.QuantumClassifier.from_qiskit_ml(model.fit(X[:4], y))
    trained = ag.train(clf, X[:4], y, epochs=20)
    assert clf.num_classes == 8
    before, after = (np.log(each.predict_proba(X[:4])[y, y]).sum() for each in (clf, trained))
    assert after > before
    with pytest.raises(ValueError, match=r"produce the classes \[4, 5, 6, 7\].*output_shape=4"):
        protected(clf, X[:4], y)


@pytest.mark.filterwarnings("ignore:.*MAXFUN")
def test_a_default_vqc_with_three_labels_is_told_its_cure():
    y = np.arange(3)
    clf = ag.QuantumClassifier.from_qiskit_ml(
        VQC(None, zz_feature_map(3), optimizer=COBYLA(1)).fit(X[:3], y)
    )
    for fit in ag.train, protected:
        with pytest.raises(ValueError, match=r"labels \[2\].*output_shape=3"):
            fit(clf, X[:3], y)
    cured = VQC(None, zz_feature_map(3), optimizer=COBYLA(1), output_shape=3).fit(X[:3], y)
    ag.train(ag.QuantumClassifier.from_qiskit_ml(cured), X[:3], y, epochs=1)


@pytest.mark.parametrize(("alpha", "gamma"), [(0.9, 0), (0.76, 0.015)])
def test_ten_classes_with_readout_error_get_a_channel(alpha, gamma):
    X, y = (part[:100] for part in load_digits(return_X_y=True))
    exact = ag.QuantumClassifier(ag.amplitude_encoding(64), readout=ag.Readout.qubits(range(4), 10))
    clf = exact.with_noise(ReadoutError([[0.98, 0.02], [0.02, 0.98]]))
    channel = ag.AlphaGammaChannel(clf, X, y, alpha=alpha, gamma=gamma)
    noisy = clf.with_noise(channel)
    assert channel.duality_gap <= 1e-6
    assert (1 - alpha) / 8 < channel.floor < (1 - alpha) / 8 + 0.03
    assert noisy.predict_proba(X).min() >= channel.floor - 1e-9
    # Equal floors leave the decision as it is without readout error.
    best = exact.with_noise(ag.AlphaGammaChannel(exact, X, y, alpha=1, gamma=0))
    np.testing.assert_array_equal(noisy.predict(X), best.predict(X))
