import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import z_feature_map, zz_feature_map
from qiskit.quantum_info import random_unitary
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import qiskit_alphagamma as ag
from tests.certificates.cases import (
    READOUTS,
    classifier,
    feature_classifier,
    under_device_noise,
    unrefuted_claims,
)
from tests.oracles.random_objects import generators
from tests.oracles.robustness import lead, least_lead

norms, readouts = st.sampled_from(["linf", "l2"]), st.sampled_from(list(READOUTS))


def stacked_encoding(rng):
    """A product: qubits with three, two and no features, and gates that join them afterwards."""
    x, circuit = ParameterVector("x", 5), QuantumCircuit(3)
    for qubit in range(3):
        circuit.unitary(random_unitary(2, seed=rng), qubit)
    circuit.rx(x[0], 0)
    circuit.rz(-2 * x[1], 0)
    circuit.ry(x[2].sin() + 0.3, 0)
    circuit.ry(x[3] * x[4], 2)
    circuit.rx(x[4], 2)
    circuit.cx(2, 1)
    circuit.cry(0.7, 0, 2)
    return circuit


def tangled_encoding(rng):
    """Seven features, in angles of every degree, between gates that permute and that mix."""
    x, circuit = ParameterVector("x", 7), QuantumCircuit(3)
    circuit.unitary(random_unitary(8, seed=rng), range(3))
    circuit.rzz(x[0] * x[1], 0, 2)
    circuit.swap(0, 1)
    circuit.p(x[2] ** 2, 1)
    circuit.y(1)
    circuit.crz(x[3], 1, 2)
    circuit.rx(x[4].sin(), 0)
    circuit.ccx(0, 1, 2)
    circuit.ry(x[5] - x[0], 2)
    circuit.cp(x[6] ** 3, 2, 0)
    return circuit


def preprocessed(rng, clf, *steps):
    pipeline = make_pipeline(*steps).fit(rng.uniform(-0.6, 0.6, (30, 9)) * rng.uniform(0.3, 1, 9))
    return clf.with_preprocessing(pipeline)


MODELS = {
    "amplitudes": lambda rng, r: classifier(rng, ag.amplitude_encoding(7), 3, r),
    "angles": lambda rng, r: classifier(rng, ag.angle_encoding(4), 4, r),
    "repeated angles": lambda rng, r: classifier(rng, z_feature_map(3), 3, r, "on each qubit"),
    "stacked": lambda rng, r: classifier(rng, stacked_encoding(rng), 3, r),
    "noisy product": lambda rng, r: under_device_noise(classifier(rng, ag.angle_encoding(3), 3, r)),
    "zz": lambda rng, r: classifier(rng, zz_feature_map(3), 3, r, "optimal"),
    "paired": lambda rng, r: feature_classifier(rng, "paired", r),
    "nonlinear": lambda rng, r: feature_classifier(rng, "nonlinear", r),
    "re-uploading": lambda rng, r: feature_classifier(rng, "re-uploading", r),
    "noisy encoding": lambda rng, r: feature_classifier(rng, "noisy encoding", r),
    "wider zz": lambda rng, r: classifier(rng, zz_feature_map(5, entanglement="linear"), 5, r),
    "tangled": lambda rng, r: classifier(rng, tangled_encoding(rng), 3, r, "before the ansatz"),
    "projected": lambda rng, r: preprocessed(
        rng, MODELS["angles"](rng, r), StandardScaler(), PCA(4)
    ),
    "clipped": lambda rng, r: preprocessed(
        rng, MODELS["wider zz"](rng, r), MinMaxScaler(clip=True), PCA(5), MinMaxScaler(clip=True)
    ),
}


def random_threat(rng, x):
    """Often with bounds close to the sample on either side, and with unequal or frozen features."""
    room = rng.choice([0, 0.02, 0.2, 1], (2, len(x))) if rng.random() < 0.5 else np.full((2, 1), 9)
    bounds = np.maximum(x - room[0], -1), np.minimum(x + room[1], 1)
    return bounds, rng.choice([0, 0.3, 1, 2], len(x)) if rng.random() < 0.5 else np.ones(len(x))


@pytest.mark.parametrize("kind", MODELS)
@settings(max_examples=settings().max_examples // 6)
@given(generators, readouts, norms)
def test_no_method_proves_past_a_counterexample(kind, rng, readout, norm):
    """The proof is asked for just too much, with no attack to hold it back."""
    clf = MODELS[kind](rng, readout)
    X = rng.uniform(-0.7, 0.7, (1, clf.num_features))
    bounds, scale = random_threat(rng, X[0])
    upper = ag.certify(clf, X, metric=norm, bounds=bounds, scale=scale, work=1).upper[0]
    goal, needs_goal = min(upper * rng.choice([1.001, 1.02, 1.2]), 1), rng.random() < 0.3
    prover, claims = unrefuted_claims(clf, X, goal, norm, bounds, scale, needs_goal)
    radius = prover.widen(claims, 20_000)
    assert radius < upper or upper == 0
    reach = radius * scale
    assert (
        not radius
        or least_lead(clf.predict_proba, X[0], claims.own[0], reach, norm, bounds, rng) > 0
    )


@pytest.mark.parametrize("norm", ["linf", "l2"])
@pytest.mark.parametrize(
    "kind", ["angles", "stacked", "noisy product", "zz", "wider zz", "projected"]
)
def test_the_radius_comes_close_to_a_true_counterexample(rng, kind, norm):
    clf = MODELS[kind](rng, "unequal ranks")
    X = rng.uniform(-0.7, 0.7, (5, clf.num_features))
    result = ag.certify(clf, X, metric=norm)
    assert (lead(clf.predict_proba(result.counterexamples), result.predicted) <= 1e-12).all()
    moved = np.linalg.norm(result.counterexamples - X, np.inf if norm == "linf" else 2, axis=1)
    np.testing.assert_allclose(result.upper, moved)
    assert (result.radius < result.upper).all()
    assert np.median(result.radius / result.upper) > (0.7 if kind == "projected" else 0.9)


@pytest.mark.parametrize("norm", ["linf", "l2"])
@pytest.mark.parametrize("kind", ["amplitude", "angle", "zz"])
def test_each_sample_keeps_to_its_own_bounds_and_to_the_scales(rng, kind, norm):
    clf = feature_classifier(rng, kind, "unequal ranks")
    X = rng.uniform(0.1, 0.9, (8, clf.num_features))
    bounds = X - rng.choice([0, 2], X.shape), X + rng.choice([0.01, 2], X.shape)
    scale = np.array([0.5, 1, 0, 1])[: clf.num_features]
    result = ag.certify(clf, X, metric=norm, bounds=bounds, scale=scale)
    found = np.isfinite(result.upper)
    points, moved = result.counterexamples[found], (result.counterexamples - X)[found]
    assert found.any()
    assert np.isnan(result.counterexamples[~found]).all()
    assert ((bounds[0][found] <= points) & (points <= bounds[1][found])).all()
    assert not moved[:, scale == 0].any()
    lengths = np.linalg.norm((moved / np.maximum(scale, 0.1)), np.inf if norm == "linf" else 2, 1)
    np.testing.assert_allclose(result.upper[found], lengths)
    assert np.median(result.radius[found] / result.upper[found]) > 0.85
    assert np.median(result.radius / ag.certify(clf, X, metric=norm).upper) > 1
    for x, label, radius, *own in zip(X, result.predicted, result.radius, *bounds, strict=True):
        assert least_lead(clf.predict_proba, x, label, min(radius, 9) * scale, norm, own, rng) > 0


@pytest.mark.parametrize("encoding", [ag.amplitude_encoding(2), ag.angle_encoding(2)])
@pytest.mark.parametrize("threat", [{"scale": 0}, {"bounds": ([0.9, 0], [1.1, 0.3])}])
def test_a_threat_that_reaches_no_other_label_has_an_infinite_radius(encoding, threat):
    result = ag.certify(
        ag.QuantumClassifier(encoding), [[1, 0.2]] * 2, [0, 1], metric="l2", **threat
    )
    assert result.radius.tolist() == result.upper.tolist() == [np.inf, 0]


@pytest.mark.parametrize("kind", ["wider zz", "nonlinear"])
def test_more_work_never_gives_less(rng, kind):
    clf = MODELS[kind](rng, "qubit")
    X = rng.uniform(-0.7, 0.7, (4, clf.num_features))
    radii = [ag.certify(clf, X, metric="l2", work=w).radius for w in (0, 500, 6000, 20_000, 80_000)]
    assert (np.diff(radii, axis=0) >= 0).all()
    assert np.median(radii[-1] / radii[0]) > 1.3


@pytest.mark.parametrize("width", [12, 60])
def test_features_outside_the_light_cone_cost_nothing(width):
    ansatz = QuantumCircuit(width)
    for qubit in range(2, width):
        ansatz.cx(qubit - 1, qubit)
    clf, x = ag.QuantumClassifier(ag.angle_encoding(width), ansatz), np.full(width, 0.3)
    assert ag.certify(clf, x, metric="linf", work=0).radius[0] == pytest.approx(np.pi / 2 - 0.3)


def test_the_first_bound_seeks_no_counterexample(rng):
    clf, X = MODELS["angles"](rng, "qubit"), rng.normal(size=(2, 4))
    y = clf.predict(X) ^ [0, 1]
    result = ag.certify(clf, X, y, metric="linf", work=0)
    assert result.upper.tolist() == [np.inf, 0]
    assert result.counterexamples is None
    searched = pickle.loads(pickle.dumps(ag.certify(clf, X, y, metric="linf")))
    np.testing.assert_array_equal(searched.counterexamples[1], X[1])
    assert searched.upper[1] == searched.radius[1] == 0 < searched.radius[0]


def test_an_exact_radius_has_its_counterexample_as_upper(rng):
    clf, X = feature_classifier(rng, "amplitude"), rng.normal(size=(5, 2, 2))
    result = ag.certify(clf, X, metric="l2")
    assert result.counterexamples.shape == X.shape
    assert (result.radius <= result.upper).all()
    np.testing.assert_allclose(result.upper, result.radius, atol=1e-6)


def test_memory_grows_only_with_the_results(rng):
    clf = classifier(rng, ag.angle_encoding(2), 2)

    def peak(count):
        X = rng.normal(size=(count, 2))
        tracemalloc.start()
        ag.certify(clf, X, metric="linf", work=1)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(1)
    assert peak(900) - peak(300) < 600 * 1000


def test_long_work_shows_progress(rng, slow_clock, capsys):
    clf, X = MODELS["angles"](rng, "qubit"), rng.normal(size=(4, 4))
    ag.certify(clf, X, metric="linf", work=1, progress=False)
    assert not capsys.readouterr().err
    ag.certify(clf, X, metric="linf", work=1)
    assert "4/4" in capsys.readouterr().err


def test_bad_requests_name_their_cause(rng):
    clf = ag.QuantumClassifier(ag.angle_encoding(1))
    with pytest.raises(ValueError, match="work=-1"):
        ag.certify(clf, [0.1], metric="l2", work=-1)
    with pytest.raises(ValueError, match="between states"):
        ag.certify(clf, [0.1], metric="trace", bounds=(0, 1))
    with pytest.raises(ValueError, match="outside bounds"):
        ag.certify(clf, [2.0], metric="l2", bounds=(0, 1))


def test_a_sample_gets_the_same_result_whichever_others_are_certified(rng):
    # A vote asks each pair about other samples when it has more work, and must not lose by that.
    circuit = QuantumCircuit(4)
    circuit.unitary(random_unitary(16, seed=rng), range(4))
    clf, X = ag.QuantumClassifier(zz_feature_map(4), circuit, []), rng.uniform(0, 3, (24, 4))
    together, apart = (ag.certify(clf, rows, metric="l2", work=1) for rows in (X, X[12:]))
    assert apart.upper == pytest.approx(together.upper[12:], rel=1e-9)
