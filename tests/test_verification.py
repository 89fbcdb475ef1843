import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

import qiskit_alphagamma as ag
from qiskit_alphagamma.certificates.features.branch_and_bound import branch_and_bound
from tests.certificates.cases import (
    FEATURE_KINDS,
    READOUTS,
    classifier,
    feature_classifier,
    unrefuted_claims,
)
from tests.oracles.random_objects import generators
from tests.oracles.robustness import boundary_offsets, lead


def assert_consistent(clf, X, y, result, bounds=None):
    assert (result.robust.astype(int) + result.broken + result.unknown == 1).all()
    moved = np.linalg.norm(result.inputs - X, np.inf if result.norm == "linf" else 2, axis=1)
    assert moved.max() <= result.budget
    assert not moved[~result.broken].any()
    assert bounds is None or bounds[0] <= result.inputs.min() <= result.inputs.max() <= bounds[1]
    np.testing.assert_array_equal(lead(clf.predict_proba(result.inputs), y) <= 1e-12, result.broken)


def proved_by_splitting(clf, X, budget, max_boxes, **threat):
    prover, claims = unrefuted_claims(clf, X, budget, **threat)
    return branch_and_bound(prover, claims, claims.goal, max_boxes)


@pytest.mark.parametrize("kind", FEATURE_KINDS)
@settings(max_examples=settings().max_examples // 4)
@given(generators, st.sampled_from(list(READOUTS)), st.sampled_from(["linf", "l2"]), st.booleans())
def test_no_attack_breaks_a_proved_sample(kind, rng, readout, norm, is_bounded):
    clf = feature_classifier(rng, kind, readout)
    X = rng.uniform(-0.8, 0.8, (12, clf.num_features))
    y, bounds = clf.predict(X), (-0.8, 0.8) if is_bounded else None
    scale = rng.choice([0, 0.5, 1], clf.num_features) if rng.random() < 0.5 else 1
    threat = {"norm": norm, "bounds": bounds, "scale": scale}
    budget = min(1.5 * np.median(ag.certify(clf, X, metric=norm, work=0).radius), 0.5)
    result = ag.verify(clf, X, y, budget, **threat, work=0, max_boxes=300)
    assert_consistent(clf, X, y, result, bounds)
    proved = result.robust | proved_by_splitting(clf, X, budget, 100, **threat)
    assert not (proved & result.broken).any()
    for x, label in zip(X[proved], y[proved], strict=True):
        points = x + budget * scale * boundary_offsets(rng, 100, len(x), norm)
        assert (clf.predict(points.clip(*bounds or (-1, 1))) == label).all()


@pytest.mark.parametrize("kind", ["amplitude", "angle", "zz", "re-uploading"])
@pytest.mark.parametrize("norm", ["linf", "l2"])
def test_more_than_the_first_bound_is_decided_either_way(rng, kind, norm):
    clf = feature_classifier(rng, kind, "unequal ranks")
    X = rng.uniform(0, 1, (40, clf.num_features))
    y, first = clf.predict(X), ag.certify(clf, X, metric=norm, work=0)
    arguments = {"budget": np.quantile(first.radius, 0.7), "norm": norm, "bounds": (0, 1)}
    by_splitting = ag.verify(clf, X, y, **arguments, work=0, max_boxes=10_000)
    result = ag.verify(clf, X, y, **arguments)
    assert max(result.unknown.sum(), by_splitting.unknown.sum()) <= 1
    assert not (result.robust & by_splitting.broken | result.broken & by_splitting.robust).any()
    assert first.exact or result.robust.mean() > first.accuracy(arguments["budget"])


def test_a_narrow_valley_that_the_attack_misses_is_found():
    x, circuit = Parameter("x"), QuantumCircuit(1)
    circuit.ry(3 * (-(((x - 0.613) * 2000) ** 2)).exp() + 0.1 * x * x, 0)
    clf = ag.QuantumClassifier(circuit)
    assert not ag.pgd(clf, [0.0], [0], 1).success[0]
    assert ag.verify(clf, [0.0], [0], 1).inputs[0, 0] == pytest.approx(0.613, abs=1e-3)
    assert ag.verify(clf, [0.0], [0], 0.6).robust[0]
    assert ag.verify(clf, [0.0], [0], 1, max_boxes=3).unknown[0]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("scale", "budget", "norm"),
    [(1e170, 3e-170, "l2"), (1, 1e200, "l2"), (1e-3, np.finfo(float).max, "linf")],
)
def test_a_budget_at_the_ends_of_floating_point_proves_nothing_false(scale, budget, norm):
    x, circuit = Parameter("x"), QuantumCircuit(1)
    circuit.ry(scale * x, 0)
    result = ag.verify(ag.QuantumClassifier(circuit), [0.0], [0], budget, norm=norm, max_boxes=50)
    assert not result.robust[0]
    assert not proved_by_splitting(ag.QuantumClassifier(circuit), [[0.0]], budget, 50, norm=norm)[0]


def test_a_domain_needs_bounds_to_be_proved():
    x, circuit = Parameter("x"), QuantumCircuit(1)
    circuit.ry(x.arccos(), 0)
    clf = ag.QuantumClassifier(circuit)
    assert ag.verify(clf, [0.9], [0], 0.5, max_boxes=50).unknown[0]
    assert ag.verify(clf, [0.9], [0], 0.5, bounds=(-1, 1)).robust[0]


def test_amplitude_verdicts_match_a_grid(rng):
    clf, X = classifier(rng, ag.amplitude_encoding(3), 2), rng.normal(size=(40, 3))
    y, grid = (
        clf.predict(X),
        np.array(list(itertools.product(np.linspace(-0.3, 0.3, 15), repeat=3))),
    )
    kept = [(clf.predict(x + grid) == label).all() for x, label in zip(X, y, strict=True)]
    assert 5 < sum(kept) < 35
    np.testing.assert_array_equal(ag.verify(clf, X, y, 0.3).robust, kept)


def test_at_budget_zero_only_errors_and_ties_are_broken():
    clf = ag.QuantumClassifier(ag.angle_encoding(1), classes=["a", "b"])
    result = ag.verify(clf, [[0.1], [0.1], [np.pi / 2]], ["a", "b", "a"], 0)
    assert result.robust.tolist() == [True, False, False]
    assert result.broken.tolist() == [False, True, True]


def test_bad_requests_name_their_cause(rng):
    clf = ag.QuantumClassifier(ag.angle_encoding(1))
    with pytest.raises(ValueError, match="takes states"):
        ag.verify(classifier(rng, None, 2), [1, 0, 0, 0], [0], 0.1)
    with pytest.raises(ValueError, match="budget=-1"):
        ag.verify(clf, [0.1], [0], -1)
    with pytest.raises(ValueError, match="Lower max_boxes"):
        ag.verify(clf, [0.1], [0], 1, max_boxes=10**12)


@pytest.mark.parametrize(
    ("name", "encoding", "halving_budget"),
    [("amplitude", ag.amplitude_encoding(3), 0.15), ("angle", ag.angle_encoding(3), 0.9)],
)
def test_the_papers_iris_models_are_decided(name, encoding, halving_budget):
    X_train, X_test, y_train, y_test = ag.datasets.load_iris(name)
    clf = ag.QuantumClassifier(encoding, ag.strongly_entangling_layers(encoding.num_qubits, 2))
    clf = ag.train(clf, X_train, y_train, epochs=100, batch_size=30, learning_rate=0.05, seed=0)
    for budget in np.linspace(0, halving_budget, 6):
        result = ag.verify(clf, X_test, y_test, budget)
        assert result.unknown.mean() <= 0.02
    assert result.robust.mean() <= clf.score(X_test, y_test) / 2
