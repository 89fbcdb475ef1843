import subprocess
import sys

import numpy as np
import pytest
import sklearn
from sklearn.base import clone
from sklearn.datasets import load_iris, load_wine, make_blobs
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import qiskit_alphagamma as ag
from qiskit_alphagamma import RobustQuantumClassifier


@parametrize_with_checks([RobustQuantumClassifier(epochs=1)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_is_loaded_on_first_use():
    code = (
        "import sys, qiskit_alphagamma as ag; assert 'sklearn' not in sys.modules;"
        "from qiskit_alphagamma import *; RobustQuantumClassifier()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    assert "RobustQuantumClassifier" in dir(ag)
    assert not hasattr(ag, "RobustClassifier")


def test_the_defaults_classify_unscaled_data_of_three_classes():
    X, y = load_wine(return_X_y=True, as_frame=True)
    X_train, X_test, y_train, y_test = train_test_split(X, y.map("abc".__getitem__), random_state=0)
    with sklearn.config_context(transform_output="pandas"):
        estimator = RobustQuantumClassifier().fit(X_train, y_train)
    assert estimator.score(X_test, y_test) > 0.9
    assert estimator.trained_.score(estimator.encode(X_test), y_test) > 0.7
    assert estimator.classifier_.score(estimator.encode(X_test), y_test) > 0.9
    with pytest.raises(ValueError, match="same order"):
        estimator.predict(X_test.iloc[:, ::-1])


@pytest.mark.parametrize(("features", "classes"), [(1, 2), (2, 5), (40, 3)])
def test_any_width_and_number_of_classes(features, classes):
    angles = 2 * np.pi * np.arange(classes)[:, None] / classes
    centres = 9 * np.cos(angles + np.arange(features) * np.pi / 2)
    X, y = make_blobs(60, centers=centres, random_state=0)
    estimator = RobustQuantumClassifier(epochs=1).fit(X, y)
    assert estimator.score(X, y) > 0.9
    assert estimator.predict_proba(np.zeros((1, features))).shape == (1, classes)


@pytest.mark.parametrize("seed", range(3))
def test_the_channel_does_not_cost_accuracy_on_iris(seed):
    X_train, X_test, y_train, y_test = train_test_split(
        *load_iris(return_X_y=True), random_state=seed
    )
    estimator = RobustQuantumClassifier().fit(X_train, y_train)
    trained = estimator.trained_.score(estimator.encode(X_test), y_test)
    assert estimator.score(X_test, y_test) > trained


def test_a_decision_that_no_fit_beats_is_kept_under_alpha_and_gamma(rng, tmp_path):
    readout = ag.Readout.qubits([2, 0], 3)
    ansatz, weights = ag.strongly_entangling_layers(3, 2), rng.normal(size=18)
    clf = ag.QuantumClassifier(ag.angle_encoding(3), ansatz, weights, readout=readout)
    X = rng.uniform(0, 6, (400, 3))
    estimator = RobustQuantumClassifier(clf, alpha=0.6, gamma=0.22, epochs=0).fit(X, clf.predict(X))
    fresh = rng.uniform(0, 6, (500, 3))
    expected = 0.22 + (1 - 3 * 0.22) * clf.predict_proba(fresh)
    np.testing.assert_allclose(estimator.predict_proba(fresh), expected)
    ag.save(estimator.classifier_, tmp_path / "file")
    np.testing.assert_allclose(ag.load(tmp_path / "file").predict_proba(fresh), expected)
    counts = ag.sample(estimator.classifier_, fresh[:2], shots=4000, seed=0)
    np.testing.assert_allclose(counts / 4000, expected[:2], atol=0.03)


@pytest.mark.parametrize("objective", ["robust", "auto"])
def test_a_robust_fit_has_its_budget_in_the_units_of_x(rng, objective):
    # The second feature separates the classes perfectly, but by less than the budget.
    y = np.arange(100) % 2
    X = np.column_stack([rng.normal(30 * y, 8), rng.normal(y, 0.01)])
    plain = RobustQuantumClassifier(epochs=1).fit(X, y)
    robust = RobustQuantumClassifier(objective=objective, budget=1.5, epochs=1).fit(X, y)
    assert ag.pgd(plain, X, y, 1.5).accuracy < 0.5
    assert ag.pgd(robust, X, y, 1.5).accuracy > 0.8


def test_the_channel_meets_alpha_and_gamma():
    X, y = load_iris(return_X_y=True)
    estimator = RobustQuantumClassifier(alpha=0.6, gamma=0.22, epochs=1).fit(X, y)
    found = ag.characterize(estimator.classifier_)
    assert found.alpha <= 0.6 + 1e-9
    assert min(found.gamma, estimator.predict_proba(X).min()) >= 0.22 - 1e-9


def test_a_grid_search_over_a_pipeline():
    X, y = load_iris(return_X_y=True)
    pipeline = make_pipeline(PCA(3), RobustQuantumClassifier(epochs=1))
    grid = {"robustquantumclassifier__alpha": [0.5, 1.0]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="neg_brier_score", error_score="raise")
    assert search.fit(X[:100], y[:100]).best_estimator_[-1].channel_.alpha == 1


def test_an_own_classifier_gets_the_features_unchanged_and_every_option():
    X, _, y, _ = ag.datasets.load_iris("angle")
    clf = ag.QuantumClassifier(ag.angle_encoding(3), ag.strongly_entangling_layers(3, 1))
    training = {"epochs": 2, "batch_size": 7, "learning_rate": 0.1}
    synthesis = {"alpha": 0.8, "gamma": 0.15, "qubits": [0], "order": "post"}
    synthesis |= {"objective": "margin", "trace_radius": 0.2}
    weights, factors = np.linspace(1, 3, len(y)), {0: 1, 1: 2}
    estimator = RobustQuantumClassifier(clf, class_weight=factors, **training, **synthesis)
    estimator = clone(estimator).fit(X, y, sample_weight=weights)

    weighting = {"class_weight": factors, "sample_weight": weights}
    seed = np.random.RandomState(0).randint(2**31 - 1)
    trained = ag.train(clf, X, y, seed=seed, **training, **weighting)
    robust = trained.with_noise(ag.AlphaGammaChannel(trained, X, y, **synthesis, **weighting))
    np.testing.assert_allclose(estimator.predict_proba(X), robust.predict_proba(X), atol=1e-6)
    assert clf.weights is None


def test_columns_follow_the_sorted_classes_whatever_the_classifiers_order():
    X, _, y, _ = ag.datasets.load_iris("angle")
    labels = np.array(["b", "a"])[y]
    clf = ag.QuantumClassifier(ag.angle_encoding(3), classes=["b", "a"])
    estimator = RobustQuantumClassifier(clf).fit(X, labels)
    assert estimator.classes_.tolist() == ["a", "b"]
    assert estimator.score(X, labels) > 0.9


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"alpha": 2}, ValueError, "alpha=2"),
        ({"gamma": 0.4}, ValueError, "gamma"),
        ({"layers": 0}, ValueError, "layers=0"),
        ({"classifier": "angle"}, TypeError, "classifier must be a QuantumClassifier"),
        ({"classifier": ag.QuantumClassifier(ag.angle_encoding(4))}, ValueError, "pass a readout"),
    ],
)
def test_bad_options_are_named(options, error, cause):
    with pytest.raises(error, match=cause):
        RobustQuantumClassifier(epochs=0, **options).fit(*load_iris(return_X_y=True))
