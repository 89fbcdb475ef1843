import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import zz_feature_map
from qiskit.quantum_info import Statevector

import qiskit_alphagamma as ag
from tests.certificates.cases import (
    ENCODINGS,
    FEATURE_KINDS,
    NOISES,
    READOUTS,
    classifier,
    feature_classifier,
    reuploading,
)
from tests.oracles.random_objects import generators
from tests.oracles.robustness import boundary_offsets, lead

readouts, noises = st.sampled_from(list(READOUTS)), st.sampled_from(list(NOISES))
norms = st.sampled_from(["linf", "l2"])


def one_rotation(angle):
    x, circuit = Parameter("x"), QuantumCircuit(1)
    circuit.ry(angle(x), 0)
    return ag.QuantumClassifier(circuit)


@pytest.mark.parametrize("kind", FEATURE_KINDS)
@settings(max_examples=settings().max_examples // 2)
@given(generators, readouts, noises, norms)
def test_no_attack_or_random_search_succeeds_inside_a_radius(kind, rng, readout, noisy, norm):
    clf = feature_classifier(rng, kind, readout, noisy)
    X = rng.uniform(-0.7, 0.7, (8, clf.num_features))
    result = ag.certify(clf, X, metric=norm, work=0)
    budgets = np.minimum(result.radius * (1 - 1e-9), 3)
    for x, label, budget in zip(X, result.predicted, budgets, strict=True):
        points = x + budget * boundary_offsets(rng, 200, len(x), norm)
        points = points.clip(-1, 1) if kind == "nonlinear" else points
        assert budget == 0 or lead(clf.predict_proba(points), [label] * 200).min() > 1e-12
    widest = budgets.argmax()
    attack = ag.pgd(clf, X[widest], result.predicted[[widest]], budgets[widest], norm=norm)
    assert not attack.success[0]


@given(generators, st.sampled_from([3, 4, 7]), readouts, noises, st.sampled_from([1e-3, 1, 20]))
def test_the_amplitude_radius_in_l2_is_exact(rng, width, readout, noisy, scale):
    encoding = ag.amplitude_encoding(width)
    clf = classifier(rng, encoding, encoding.num_qubits, readout, noisy)
    X = scale * rng.normal(size=(20, width))
    result = ag.certify(clf, X, metric="l2")
    assert result.exact
    if (finite := np.isfinite(result.radius)).any():
        found = result.counterexamples[finite]
        assert lead(clf.predict_proba(found), result.predicted[finite]).max() <= 1e-12
        excess = np.linalg.norm(found - X[finite], axis=1) - result.radius[finite]
        assert 0 <= excess.min() <= excess.max() <= 1e-6


def test_amplitude_radii_of_a_diagonal_form():
    """The label changes where |x0| = |x1|."""
    clf, X = ag.QuantumClassifier(ag.amplitude_encoding(2)), [[3, 1], [2, 0], [-1, 5], [1, 1]]
    gaps = np.array([2, 2, 4, 0])
    result = ag.certify(clf, X, metric="l2")
    np.testing.assert_allclose(result.radius, gaps / np.sqrt(2), atol=1e-6)
    np.testing.assert_allclose(abs(result.counterexamples).T, [[2, 1, 3, 1]] * 2, atol=1e-6)
    np.testing.assert_allclose(ag.certify(clf, X, metric="linf").radius, gaps / 2, atol=1e-6)


def test_the_amplitude_radius_in_linf_is_close_to_the_attack(rng):
    clf, X = classifier(rng, ag.amplitude_encoding(8), 3), rng.normal(size=(200, 8))
    result = ag.certify(clf, X, metric="linf")
    budgets = np.quantile(result.radius, [0.25, 0.5, 0.75])
    gaps = ag.pgd(clf, X, result.predicted, budgets).accuracy - result.accuracy(budgets)
    assert 0 <= gaps.min() <= gaps.max() <= 0.03


def test_features_too_many_for_a_matrix_get_a_lower_bound(rng):
    ansatz = QuantumCircuit(13)
    ansatz.u(0.4, 1.1, 0.3, 0)
    ansatz.cx(3, 0)
    clf = ag.QuantumClassifier(ag.amplitude_encoding(4097), ansatz)
    X = rng.uniform(0, 1, (2, 4097))
    for norm in "linf", "l2":
        result = ag.certify(clf, X, metric=norm, work=1)
        assert not result.exact
        assert (0.4 * result.upper < result.radius).all()
        assert (result.radius < result.upper).all()
        assert (clf.predict(result.counterexamples) != result.predicted).all()


@pytest.mark.parametrize("norm", ["linf", "l2"])
@pytest.mark.parametrize(
    ("angle", "x", "distance"),
    [
        (lambda x: x, 0.4, np.pi / 2 - 0.4),
        (lambda x: 1 - 3 * x, 0.5, (1 + np.pi / 2) / 3 - 0.5),
        (lambda x: x * x, 1, np.sqrt(np.pi / 2) - 1),
        (lambda x: 2 * x.arccos(), 0.2, np.sqrt(0.5) - 0.2),
        # The nearest trouble is the edge of the domain, a pole, or a jump.
        (lambda x: x.arcsin() / 2, 0.9, 0.1),
        (lambda x: (1 / x).arctan() / 2, 0.3, 0.3),
        (lambda x: 1 - x.sign(), 0.25, 0.25),
        # A kink is no obstacle.
        (lambda x: abs(x), 0.0, np.pi / 2),
    ],
)
def test_one_rotation_is_certified_up_to_its_boundary(angle, x, distance, norm):
    radius = ag.certify(one_rotation(angle), [x], metric=norm).radius[0]
    assert distance * (1 - 1e-6) <= radius <= distance


@pytest.mark.parametrize(
    ("angle", "scale"),
    [(lambda x: 3 * (0.37 * x).sin(), 1e12), (lambda x: 3 * (x + 1e11).sin(), 7)],
)
def test_rounding_inside_an_angle_does_not_break_its_radius(rng, angle, scale):
    clf, X = one_rotation(angle), scale * rng.uniform(1, 2, (3000, 1))
    result = ag.certify(clf, X, metric="linf", work=0)
    X, labels, radius = (part[result.radius > 0] for part in (X, result.predicted, result.radius))
    assert len(X) > 2900
    for sign in -1, 1:
        edge = X + sign * radius[:, None]
        edge = np.where(abs(edge - X) < radius[:, None], edge, np.nextafter(edge, X))
        assert lead(clf.predict_proba(edge), labels).min() > 1e-12


@given(generators, st.sampled_from([1e-6, 1e-3, 0.1]))
def test_a_lead_that_is_convex_in_the_budget_keeps_a_safe_radius(rng, depth):
    """The lead x0² − depth·x1² is lost at a corner, well before its chord would lose it."""
    form = np.diag([1, -depth])
    readout = ag.Readout.povm([(np.eye(2) + form) / 2, (np.eye(2) - form) / 2])
    clf, X = ag.QuantumClassifier(ag.amplitude_encoding(2), readout=readout), rng.random((50, 2))
    exact = (X[:, 0] - np.sqrt(depth) * X[:, 1]) / (1 + np.sqrt(depth))
    radius = ag.certify(clf, X, np.zeros(50, int), metric="linf").radius
    assert (radius <= np.maximum(exact, 0)).all()
    assert (radius >= 0.95 * exact - 1e-8).all()


def test_the_gradient_certifies_more_than_the_trace_distance_does(rng):
    clf, X = classifier(rng, zz_feature_map(4), 4), rng.uniform(0, 3, (40, 4))
    radius = ag.certify(clf, X, metric="linf", work=0).radius
    trace = ag.certify(clf, X, metric="trace").radius
    bound = ag.trace_distance_bound(clf, X, np.median(radius))
    assert np.mean(trace > bound) < np.mean(radius > np.median(radius))


@pytest.mark.parametrize("encoding", [ag.amplitude_encoding(2), ag.angle_encoding(1)])
@pytest.mark.parametrize("norm", ["linf", "l2"])
def test_a_class_that_always_wins_has_an_infinite_radius(encoding, norm):
    readout = ag.Readout.povm([np.diag([0.9, 0.6]), np.diag([0.1, 0.4])])
    clf = ag.QuantumClassifier(encoding, readout=readout)
    assert ag.certify(clf, np.ones(clf.num_features), metric=norm).radius[0] == np.inf


def distances(encoding, x, points):
    def state(features):
        return Statevector(encoding.assign_parameters(features)).data

    overlaps = np.array([state(point) for point in points]) @ state(x).conj()
    return np.sqrt(np.maximum(1 - abs(overlaps) ** 2, 0))


@pytest.mark.parametrize("kind", ["zz", "nonlinear", "paired", "angle"])
@settings(max_examples=settings().max_examples // 3)
@given(generators, norms, st.sampled_from([1e-3, 0.03, 0.2, 2]))
def test_no_state_in_reach_is_past_the_trace_distance_bound(kind, rng, norm, budget):
    encoding = ENCODINGS[kind]()
    x = rng.uniform(-0.7, 0.7, encoding.num_parameters)
    bound = ag.trace_distance_bound(ag.QuantumClassifier(encoding), x, budget, norm=norm)[0]
    points = (x + budget * boundary_offsets(rng, 40, len(x), norm)).clip(-1, 1)
    reached = distances(encoding, x, points).max()
    assert reached - 1e-10 <= bound <= 1
    assert budget > 1e-3 or bound < 1.3 * reached


@pytest.mark.parametrize("kind", ["zz", "paired", "amplitude"])
@settings(max_examples=settings().max_examples // 4)
@given(generators, norms, st.sampled_from([0.01, 0.2]))
def test_bounds_and_scales_narrow_the_trace_distance_bound(kind, rng, norm, budget):
    encoding = ENCODINGS[kind]()
    clf, x = ag.QuantumClassifier(encoding), rng.uniform(0.3, 1, encoding.num_parameters)
    scale = np.append(0, rng.choice([0.3, 0.9], len(x) - 1))
    bounds = x - budget * rng.choice([0, 0.2, 5], len(x)), x + budget * rng.choice([0.1, 5], len(x))
    bound = ag.trace_distance_bound(clf, x, budget, norm=norm, bounds=bounds, scale=scale)[0]
    points = (x + budget * scale * boundary_offsets(rng, 20, len(x), norm)).clip(*bounds)
    if kind == "amplitude":
        reached = np.sin(
            np.arccos(
                np.minimum(points @ x / np.linalg.norm(points, axis=1) / np.linalg.norm(x), 1)
            )
        )
    else:
        reached = distances(encoding, x, points)
    assert reached.max() - 1e-7 <= bound < ag.trace_distance_bound(clf, x, budget, norm=norm)[0]


@pytest.mark.parametrize("norm", ["linf", "l2"])
@pytest.mark.parametrize(("x", "budget"), [(1e170, 5e169), (1e163, 1e155)])
def test_slopes_too_small_to_square_still_move_the_state(norm, x, budget):
    feature, circuit = Parameter("x"), QuantumCircuit(1)
    circuit.ry(feature.log(), 0)
    circuit.ry(feature.log(), 0)
    bound = ag.trace_distance_bound(ag.QuantumClassifier(circuit), [x], budget, norm=norm)[0]
    assert np.sin(-np.log1p(-budget / x)) <= bound < 1


def test_the_trace_distance_bound_of_angle_encoding_is_exact(rng):
    clf, X = ag.QuantumClassifier(ag.angle_encoding(3)), rng.normal(size=(2, 3))
    expected = np.sqrt(1 - np.cos(np.array([0, 0.2, np.pi / 2])) ** 6)[:, None] * [1, 1]
    np.testing.assert_allclose(ag.trace_distance_bound(clf, X, [0, 0.4, 5]), expected)
    np.testing.assert_allclose(ag.trace_distance_bound(clf, X, 0.4, norm="l2"), np.sin(0.2))


@given(generators, st.sampled_from([2, 3, 8, 12]), st.sampled_from([1e-3, 0.1, 0.4, 3]))
def test_the_trace_distance_bound_of_amplitude_encoding_is_reached(rng, width, budget):
    clf, x = ag.QuantumClassifier(ag.amplitude_encoding(width)), rng.normal(size=width)
    corners = x + budget * np.array(list(itertools.product([-1, 1], repeat=width)))
    cosine = (corners @ x / np.linalg.norm(corners, axis=1)).min() / np.linalg.norm(x)
    reached = np.sqrt(1 - max(cosine, 0) ** 2)
    bound = ag.trace_distance_bound(clf, x, budget)[0]
    assert reached - 1e-12 <= bound <= reached + (1e-7 if width <= 10 else 1e-3)
    in_l2 = ag.trace_distance_bound(clf, x, budget, norm="l2")[0]
    assert in_l2 == pytest.approx(min(budget / np.linalg.norm(x), 1))


def test_trace_distance_bound_refuses_what_has_no_meaning(rng):
    with pytest.raises(ValueError, match="re-uploads"):
        ag.trace_distance_bound(reuploading(rng), [0.1, 0.2], 0.1)
    with pytest.raises(ValueError, match="takes states"):
        ag.trace_distance_bound(classifier(rng, None, 2), [1, 0, 0, 0], 0.1)
    with pytest.raises(ValueError, match="budget=-1"):
        ag.trace_distance_bound(one_rotation(lambda x: x), [0.1], -1)
    with pytest.raises(ValueError, match="undefined"):
        ag.trace_distance_bound(one_rotation(lambda x: x.arccos()), [1.5], 0.1)


def test_a_formula_may_hold_the_feature_in_either_place():
    x, y, w, circuit = Parameter("x"), Parameter("y"), Parameter("w"), QuantumCircuit(2)
    circuit.ry(w / y, 1)
    circuit.ry(x / w, 0)
    clf = ag.QuantumClassifier.from_circuit(circuit, [x, y], [w], [0.01])
    radius = ag.certify(clf, [0.005, 50], metric="l2").radius[0]
    assert radius == pytest.approx(0.01 * np.pi / 2 - 0.005, rel=1e-5)
