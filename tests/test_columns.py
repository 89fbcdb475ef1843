"""Features that have names are never read by position."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from qiskit.providers.fake_provider import GenericBackendV2
from sklearn.preprocessing import StandardScaler

import qiskit_alphagamma as ag

X, _, Y, _ = ag.datasets.load_iris("angle")
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
OTHER_ORDER = ["c", "a", "b"]
DEVICE = GenericBackendV2(3, seed=0)
ROBUST = {"alpha": 0.8, "gamma": 0.1, "objective": "robust", "budget": 0.9, "epochs": 1}


def classifier():
    circuits = ag.angle_encoding(3), ag.strongly_entangling_layers(3, 1)
    return ag.QuantumClassifier(*circuits, np.arange(9) * 0.37)


def protected(X):
    return classifier().with_noise(ag.AlphaGammaChannel(classifier(), X, Y, alpha=0.8, gamma=0.1))


def test_a_channel_hands_its_columns_on_also_through_a_file(tmp_path):
    noisy = protected(FRAME)
    ag.save(noisy, tmp_path / "classifier.ag")
    ag.save(noisy.noise[0].noise, tmp_path / "channel.ag")
    attached = classifier().with_noise(ag.load(tmp_path / "channel.ag"))
    for clf in noisy, ag.load(tmp_path / "classifier.ag"), attached:
        assert clf.score(FRAME, Y) == clf.score(X, Y) == 1
        with pytest.raises(ValueError, match=r"columns \['c', 'a', 'b'\].*\['a', 'b', 'c'\]"):
            clf.predict(FRAME[OTHER_ORDER])


def test_a_channel_is_refused_by_a_classifier_with_other_columns():
    clf = ag.train(classifier(), FRAME[OTHER_ORDER], Y, epochs=0)
    with pytest.raises(ValueError, match="fitted on the columns"):
        clf.with_noise(protected(FRAME).noise[0].noise)


@pytest.mark.parametrize(
    "rows",
    [lambda frame: frame.iloc[0], lambda frame: [frame.iloc[0]]],
    ids=["a Series", "a list of them"],
)
def test_the_names_of_one_row_are_checked(rows):
    clf = ag.train(classifier(), FRAME, Y, epochs=0)
    np.testing.assert_array_equal(clf.predict_proba(rows(FRAME)), clf.predict_proba(X[:1]))
    with pytest.raises(ValueError, match="columns"):
        clf.predict(rows(FRAME[OTHER_ORDER]))


def test_the_index_of_a_single_feature_names_samples():
    frame = pd.DataFrame({"a": X[:, 0]}, index=[f"row {i}" for i in range(40)])
    clf = ag.QuantumClassifier(ag.angle_encoding(1), ag.strongly_entangling_layers(1, 1))
    clf = ag.train(clf, frame, Y, epochs=0)
    np.testing.assert_array_equal(clf.predict_proba(frame["a"]), clf.predict_proba(frame))


@pytest.mark.parametrize("names", [["a", 1, 2], pd.MultiIndex.from_product([["x"], list("abc")])])
def test_names_need_not_all_be_strings(names):
    frame = pd.DataFrame(X, columns=names)
    with pytest.raises(ValueError, match="columns"):
        ag.train(classifier(), frame, Y, epochs=0).predict(frame.iloc[:, ::-1])


def test_the_estimator_keeps_the_columns_of_a_trained_classifier():
    estimator = ag.RobustQuantumClassifier(ag.train(classifier(), FRAME, Y, epochs=0), epochs=0)
    with pytest.raises(ValueError, match="columns"):
        estimator.fit(FRAME[OTHER_ORDER], Y)
    with pytest.raises(ValueError, match="columns"):
        estimator.fit(X, Y).predict(FRAME[OTHER_ORDER])
    fitted = ag.RobustQuantumClassifier(classifier(), epochs=0).fit(FRAME, Y)
    with pytest.raises(ValueError, match="columns"):
        fitted.classifier_.predict(FRAME[OTHER_ORDER])


UNDER_THREAT = {
    "fgsm": lambda *data, **threat: ag.fgsm(*data, 0.9, **threat).inputs,
    "pgd": lambda *data, **threat: ag.pgd(*data, 0.9, restarts=0, **threat).inputs,
    "verify": lambda *data, **threat: ag.verify(*data, 0.9, **threat).robust,
    "certify": lambda *data, **threat: ag.certify(*data, metric="linf", work=0, **threat).radius,
    "robust channel": lambda *data, **threat: (
        ag.AlphaGammaChannel(*data, **ROBUST, **threat).objective_value
    ),
    "defend": lambda *data, **threat: (
        ag.defend(*data, 0.9, defences=[], **threat).candidates.attacked
    ),
    "train": lambda *data, **threat: (
        ag.train(*data, epochs=1, adversarial_budget=0.9, **threat).weights
    ),
    "audit": lambda *data, **threat: ag.audit(*data, budgets=0.9, **threat).to_frame().pgd,
}
LOW, HIGH = FRAME.min() - [0, 3, 0], FRAME.max().add([0, 3, 0])


@pytest.mark.parametrize("function", UNDER_THREAT.values(), ids=UNDER_THREAT)
def test_bounds_are_read_by_name(function):
    expected = function(classifier(), X, Y, bounds=(LOW.to_numpy(), HIGH.to_numpy()))
    found = function(classifier(), FRAME, Y, bounds=(LOW[OTHER_ORDER], HIGH[::-1].to_dict()))
    np.testing.assert_array_equal(found, expected)
    with pytest.raises(ValueError, match=r"bounds names the features \['a', 'b', 'z'\]"):
        function(classifier(), FRAME, Y, bounds=(LOW.rename({"c": "z"}), HIGH))


def test_scale_and_bounds_for_each_sample_are_read_by_name():
    clf = ag.train(classifier(), FRAME, Y, epochs=0)
    scale, around = pd.Series({"c": 0, "a": 1, "b": 0.5}), FRAME[OTHER_ORDER]
    moved = ag.fgsm(clf, X, clf.predict(X), 0.02, scale=scale).inputs - X
    np.testing.assert_allclose(abs(moved).max(axis=0), [0.02, 0.01, 0])
    moved = ag.fgsm(clf, X, clf.predict(X), 0.02, bounds=(around, around.add([0, 1, 0]))).inputs - X
    np.testing.assert_allclose(abs(moved).max(axis=0), [0.02, 0, 0])


def named():
    return ag.train(classifier(), FRAME, Y, epochs=0)


def with_channel(clf, **options):
    return clf.with_noise(ag.AlphaGammaChannel(clf, FRAME, Y, **options))


def defended(clf):
    result = ag.defend(clf, FRAME, 1 - Y, 0.01, defences=["paper channel"])
    assert result.name == "paper channel"
    return result.classifier


def mistaken_vote():
    """Three classes, fitted without names and to other labels than those of Y."""
    ml = pytest.importorskip("qiskit_machine_learning.algorithms")
    kernels = pytest.importorskip("qiskit_machine_learning.kernels")
    kernel = kernels.FidelityStatevectorKernel(feature_map=ag.angle_encoding(3))
    model = ml.QSVC(quantum_kernel=kernel).fit(X[:6], np.arange(6) % 3)
    return ag.QuantumClassifier.from_qiskit_ml(model)


def defended_vote():
    labels = np.digitize(X[:, 0], np.quantile(X[:, 0], [1 / 3, 2 / 3]))
    result = ag.defend(mistaken_vote(), FRAME, labels, 0.001, defences=["paper channel"])
    assert result.name == "paper channel"
    return result.classifier


READERS = {
    "smooth": lambda: ag.smooth(named(), 0.1, draws=64).predict_proba,
    "noisy_copies": lambda: partial(ag.smooth(named(), 0.1).noisy_copies, draws=1, seed=0),
    "train smoothed": lambda: ag.train(ag.smooth(classifier(), 0.1), FRAME, Y, epochs=0).abstains,
    "with_preprocessing": lambda: (
        classifier().with_preprocessing(StandardScaler().fit(FRAME)).predict_proba
    ),
    "robust channel": lambda: with_channel(classifier(), **ROBUST).predict_proba,
    "shallow channel": lambda: with_channel(classifier(), alpha=1, gamma=0, bases=1).predict_proba,
    "smoothed channel": lambda: (
        with_channel(ag.smooth(classifier(), 0.1, draws=64), alpha=1, gamma=0).predict_proba
    ),
    "defend": lambda: defended(classifier()).predict_proba,
    "defend a vote": lambda: defended_vote().predict_proba,
    "audit smoothed": lambda: (
        ag.audit(ag.smooth(classifier(), 0.1, draws=64), FRAME, Y, budget=0.1, rows=[])
        .defences["unchanged"]
        .classifier.predict_proba
    ),
    "shots_needed": lambda: ag.deploy(named(), DEVICE).shots_needed,
    "pubs": lambda: lambda X: ag.deploy(named(), DEVICE).pubs(X, shots=8, seed=0)[0][1],
}


@pytest.mark.parametrize("build", READERS.values(), ids=READERS)
def test_what_is_made_from_named_features_keeps_the_names(build):
    read = build()
    np.testing.assert_array_equal(read(FRAME), read(X))
    with pytest.raises(ValueError, match="columns"):
        read(FRAME[OTHER_ORDER])


def test_limits_without_samples_are_read_by_the_names_of_the_classifier():
    scale = pd.Series({"c": 0, "a": 1, "b": 0.5})
    limits = {"bounds": (LOW[OTHER_ORDER], HIGH.to_dict()), "scale": scale}
    smoothed = ag.smooth(named(), 0.1, **limits)
    np.testing.assert_array_equal([*smoothed.bounds, smoothed.scale], [LOW, HIGH, [1, 0.5, 0]])
    assert ag.worst_trace_distance(named(), 0.1, **limits) == ag.worst_trace_distance(
        named(), 0.1, bounds=(LOW.to_numpy(), HIGH.to_numpy()), scale=[1, 0.5, 0]
    )


def test_the_channel_of_a_smoothed_classifier_reads_its_scale_by_name():
    def objective(scale):
        smoothed = ag.smooth(classifier(), 0.1)
        return ag.AlphaGammaChannel(smoothed, FRAME, Y, scale=scale, **ROBUST).objective_value

    assert objective(pd.Series({"c": 0, "a": 1, "b": 0.5})) == objective([1, 0.5, 0])
