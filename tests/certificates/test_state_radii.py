import pickle
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.quantum_info import Statevector, random_unitary
from qiskit_aer.noise import depolarizing_error

import qiskit_alphagamma as ag
from qiskit_alphagamma.certificates.states import radii as state_radii
from qiskit_alphagamma.operators.dense import DenseEffects
from qiskit_alphagamma.operators.local import place
from qiskit_alphagamma.operators.low_rank import LowRankEffects
from tests.certificates.cases import NOISES, READOUTS, classifier, measured, reuploading
from tests.oracles.random_objects import generators, ginibre, mixed_states, povm, pure_states
from tests.oracles.robustness import (
    infidelity,
    lead,
    sdp_infidelity,
    sdp_trace_distance,
    tomographic_effects,
    trace_distance,
)

readouts, noises = st.sampled_from(list(READOUTS)), st.sampled_from(list(NOISES))


def states_of_kind(rng, kind, effects, count=6):
    dim = effects.shape[1]
    eigenvectors = np.linalg.eigh(effects[0] - effects[1])[1].T
    if kind == "pure":
        return pure_states(rng, count, dim)
    if kind == "mixed":
        return mixed_states(rng, count, dim, rank=rng.integers(1, dim + 1))
    if kind == "eigenvectors":
        return eigenvectors
    # Orthogonal to the lowest or to the highest eigenvector, exactly or nearly.
    weights = ginibre(rng, count, dim)
    weights[::2, 0] = weights[1::2, -1] = rng.choice([0, 1e-12, 1e-8, 1e-5])
    vectors = weights @ eigenvectors / np.linalg.norm(weights, axis=1, keepdims=True)
    if kind == "orthogonal":
        return vectors
    projectors = vectors[:, :, None] * vectors[:, None, :].conj()
    return 0.7 * projectors + 0.3 * np.roll(projectors, 2, axis=0)


kinds = st.sampled_from(["pure", "mixed", "eigenvectors", "orthogonal", "mixed orthogonal"])


def assert_tight(clf, states):
    result = ag.certify(clf, states, metric="infidelity")
    finite = np.isfinite(result.radius)
    assert np.isnan(result.counterexamples[~finite]).all()
    if finite.any():
        found = result.counterexamples[finite]
        assert lead(clf.predict_proba(found), result.predicted[finite]).max() <= 1e-12
        distances = np.array(list(map(infidelity, states[finite], found)))
        assert (distances >= result.radius[finite] - 1e-13).all()
        assert (distances <= result.radius[finite] + 1e-6).all()
    return result


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@settings(max_examples=settings().max_examples // 2)
@given(generators, readouts, noises, kinds)
def test_no_direct_sdp_finds_a_nearer_state(rng, readout, noisy, kind):
    clf = classifier(rng, None, 2, readout, noisy)
    effects = tomographic_effects(clf.predict_proba, 4)
    state = rng.permutation(states_of_kind(rng, kind, effects))[:1]
    own = clf.predict(state)[0]
    rivals = [effects[own] - effect for effect in np.delete(effects, own, axis=0)]
    rivals = [operator for operator in rivals if np.linalg.eigvalsh(operator)[0] < 0]
    fidelity, trace = (ag.certify(clf, state, metric=m).radius[0] for m in ("infidelity", "trace"))
    nearest = min(map(partial(sdp_infidelity, state[0]), rivals), default=np.inf)
    assert fidelity == pytest.approx(nearest, abs=1e-5)
    assert trace <= min(map(partial(sdp_trace_distance, state[0]), rivals), default=np.inf) + 1e-6


@settings(max_examples=4 * settings().max_examples)
@given(generators, st.integers(2, 3), readouts, noises, kinds)
def test_radii_are_tight_and_ordered(rng, num_qubits, readout, noisy, kind):
    clf = classifier(rng, None, num_qubits, readout, noisy)
    effects = tomographic_effects(clf.predict_proba, 2**num_qubits)
    states = states_of_kind(rng, kind, effects)
    exact = assert_tight(clf, states)
    trace = ag.certify(clf, states, metric="trace").radius
    assert (ag.certify(clf, states, metric="trace", method="paper").radius <= trace).all()
    np.testing.assert_array_equal(exact.predicted, clf.predict(states))
    for state, other, radius in zip(states, exact.counterexamples, trace, strict=True):
        assert np.isinf(radius) or radius <= trace_distance(state, other)
    for probabilities, own, radius in zip(
        clf.predict_proba(states), exact.predicted, trace, strict=True
    ):
        spreads = np.ptp(np.linalg.eigvalsh(effects[own] - effects), axis=1)
        bounds = (probabilities[own] - probabilities) / np.maximum(spreads, 1e-6)
        assert radius >= np.delete(bounds, own).min() - 1e-9


@given(generators, readouts, noises)
def test_no_random_state_inside_a_radius_has_another_label(rng, readout, noisy):
    clf = classifier(rng, None, 2, readout, noisy)
    state = mixed_states(rng, 1, 4, rank=2)
    shares = rng.random((60, 1, 1))
    others = (1 - shares) * state + shares * mixed_states(rng, 60, 4, rank=1)
    changed = others[clf.predict(others) != clf.predict(state)]
    for metric, distance in ("infidelity", infidelity), ("trace", trace_distance):
        radius = ag.certify(clf, state, metric=metric).radius[0]
        assert all(distance(state[0], other) >= radius for other in changed)


@given(generators, st.sampled_from([2, 3, 8]), st.booleans(), kinds)
def test_every_form_of_effects_gives_the_radii_of_its_matrices(rng, rank, is_local, kind):
    basis = np.linalg.qr(ginibre(rng, 8, rank))[0].T
    effects = LowRankEffects(basis, povm(rng, 3, rank), rng.dirichlet(np.ones(3)))
    effects = place(effects, (3, 0, 1), 4) if is_local else effects
    states = states_of_kind(rng, kind, effects.matrices)
    radii = partial(state_radii.state_radii, formula=state_radii.infidelity_radius)
    found, dense = radii(effects, [states]), radii(DenseEffects(effects.matrices), [states])
    np.testing.assert_allclose(found.radius, dense.radius, atol=1e-6)
    if np.isfinite(found.radius[0]):
        coefficients = np.eye(3)[found.predicted[0]] - np.eye(3)[found.rival[0]]
        other = state_radii.nearest_rival_states(effects.spectrum(coefficients), states[:1])
        assert effects.probabilities(other)[0] @ coefficients <= 1e-12
        assert infidelity(states[0], other[0]) == pytest.approx(found.radius[0], abs=1e-6)


def test_a_radius_does_not_depend_on_the_size_of_its_batch(rng):
    clf, states = classifier(rng, None, 2), pure_states(rng, 12, 4)
    few, many = (
        ag.certify(clf, batch, metric="trace").radius
        for batch in (states, np.tile(states, (25_000, 1)))
    )
    np.testing.assert_allclose(many, np.tile(few, 25_000))


def test_one_qubit_has_the_radii_of_the_bloch_sphere():
    angles = np.array([0, 0.3, 1.2, 2, np.pi])
    states = np.column_stack([np.cos(angles / 2), 1j * np.sin(angles / 2)])
    clf = ag.QuantumClassifier(None, QuantumCircuit(1))
    radius = ag.certify(clf, states, metric="infidelity").radius
    np.testing.assert_allclose(radius, (1 - np.sin(angles)) / 2, atol=2e-7)
    radius = ag.certify(clf, states, metric="trace").radius
    np.testing.assert_allclose(radius, abs(np.cos(angles)) / 2, atol=1e-11)


def test_a_pure_state_has_one_trace_radius_as_vector_and_as_matrix(rng):
    clf, states = measured(povm(rng, 2, 4)), pure_states(rng, 50, 4)
    matrices = states[:, :, None] * states[:, None, :].conj()
    np.testing.assert_allclose(
        ag.certify(clf, matrices, metric="trace").radius,
        ag.certify(clf, states, metric="trace").radius,
        atol=1e-9,
    )


@pytest.mark.parametrize("gap", [0, 1e-16, 1e-13, 9e-13, 1.1e-12, 2e-12, 1e-10, 1e-7])
def test_near_ties_are_robust_only_past_the_tie_tolerance(gap, rng):
    ansatz = QuantumCircuit(2)
    ansatz.unitary(unitary := random_unitary(4, seed=rng), [0, 1])
    state = np.sqrt([(1 + gap) / 2, (1 - gap) / 2, 0, 0]) @ unitary.data.conj()
    clf = ag.QuantumClassifier(None, ansatz)
    assert_tight(clf, state[None])
    for metric in "trace", "infidelity":
        assert ag.certify(clf, state, metric=metric).accuracy(0) == (gap > 1.2e-12)
    assert ag.certify(clf, state, metric="trace").radius[0] <= max(gap - 1e-12, 0) / 2


def test_weight_that_could_be_lost_to_rounding_still_counts():
    """Weight 1e-16 on the rival's eigenvector brings a tie nearer by 1e-8."""
    basis = np.eye(1, 4)
    effects = LowRankEffects(basis, np.array([[[1.0]], [[0.0]]]), np.array([0.0, 1.0]))
    state = np.array([[1, 1e-8, 0, 0]])
    radius = state_radii.state_radii(effects, [state], state_radii.infidelity_radius).radius[0]
    assert 0.5 - 1e-6 < radius <= 0.5 - 1e-8


def test_counterexamples_change_the_prediction(rng):
    clf, states = classifier(rng, None, 3, "unequal ranks", "stacked"), pure_states(rng, 200, 8)
    result = ag.certify(clf, states, metric="infidelity")
    assert result.exact
    assert (clf.predict(result.counterexamples) != result.predicted).all()


def test_a_class_that_can_only_tie_has_a_tie_for_a_counterexample():
    clf = measured([np.diag([0.9, 0.5]), np.diag([0.1, 0.5])])
    result = assert_tight(clf, np.array([[0.6, 0.8j], [1, 0]]))
    np.testing.assert_allclose(result.radius, [0.36, 1], atol=1e-5)


@pytest.mark.parametrize("largest_lead", [1e-2, 1e-4, 1e-6])
def test_against_a_rival_that_can_only_tie_rounding_costs_its_square_root(largest_lead):
    bias = np.diag([largest_lead / 2, 0])
    clf, state = measured([np.eye(2) / 2 + bias, np.eye(2) / 2 - bias]), np.array([0.6, 0.8j])
    result = ag.certify(clf, state, metric="infidelity")
    assert lead(clf.predict_proba(result.counterexamples), [0])[0] <= 1e-12
    shortfall = infidelity(state, result.counterexamples[0]) - result.radius[0]
    assert 0 < shortfall < 1.1e-7 / np.sqrt(largest_lead)


@pytest.mark.parametrize("metric", ["trace", "infidelity"])
def test_a_class_that_always_wins_has_an_infinite_radius(metric):
    result = ag.certify(measured([np.diag([0.9, 0.6]), np.diag([0.1, 0.4])]), [0, 1], metric=metric)
    assert result.radius[0] == np.inf
    assert result.accuracy(1) == 1


@pytest.mark.parametrize("options", [{}, {"method": "paper"}])
def test_full_depolarizing_certifies_nothing(rng, options):
    clf = classifier(rng, None, 2).with_noise(depolarizing_error(1, 2))
    assert not ag.certify(clf, pure_states(rng, 9, 4), metric="trace", **options).radius.any()


def test_the_papers_radius_is_eq_25(rng):
    clf = classifier(rng, None, 2).with_noise(depolarizing_error(0.3, 2))
    states = pure_states(rng, 9, 4)
    low, high = np.sort(clf.predict_proba(states)).T
    result = ag.certify(clf, states, metric="trace", method="paper")
    np.testing.assert_allclose(result.radius, (np.sqrt(high / low) - 1) * 0.15 / 0.7, atol=1e-11)
    assert result.counterexamples is None


def test_labels_misclassified_samples_and_accuracy():
    clf = ag.QuantumClassifier(None, QuantumCircuit(1), classes=["up", "down"])
    states = [Statevector([0.8, 0.6]), Statevector([0, 1]), Statevector([1, 0])]
    result = ag.certify(clf, states, ["up", "down", "down"], metric="infidelity")
    assert result.predicted.tolist() == ["up", "down", "up"]
    assert result.radius[2] == 0
    np.testing.assert_array_equal(result.counterexamples[2], [1, 0])
    np.testing.assert_allclose(result.accuracy([0, 0.1, 0.5]), [2 / 3, 1 / 3, 0])
    with pytest.raises(ValueError, match=r"radius=-0\.1"):
        result.accuracy(-0.1)


def test_counterexamples_survive_pickling_and_changes_to_the_input(rng):
    clf, states = classifier(rng, None, 2), pure_states(rng, 4, 4)
    expected = ag.certify(clf, states, metric="infidelity").counterexamples
    result = ag.certify(clf, states, metric="infidelity")
    states[:] = states[::-1].copy()
    np.testing.assert_allclose(pickle.loads(pickle.dumps(result)).counterexamples, expected)


def test_a_large_input_that_has_changed_is_refused(rng):
    clf, states = ag.QuantumClassifier(None, QuantumCircuit(16)), pure_states(rng, 65, 2**16)
    result = ag.certify(clf, states, metric="infidelity")
    assert (clf.predict(result.counterexamples) != result.predicted).all()
    result = ag.certify(clf, states, metric="infidelity")
    states[2] = states[2, ::-1].copy()
    with pytest.raises(ValueError, match="X has changed"):
        _ = result.counterexamples


def test_requests_without_a_meaning_say_why(rng):
    clf, state = classifier(rng, None, 2), pure_states(rng, 1, 4)
    with pytest.raises(ValueError, match="metric='l1' is not an option"):
        ag.certify(clf, state, metric="l1")
    with pytest.raises(ValueError, match="takes states as inputs"):
        ag.certify(clf, state, metric="linf")
    with pytest.raises(ValueError, match=r"Eq\. 25, a trace distance"):
        ag.certify(clf, state, metric="infidelity", method="paper")
    with pytest.raises(ValueError, match="re-uploads"):
        ag.certify(reuploading(rng), [0.1, 0.2], metric="trace")


@pytest.mark.parametrize("order", ["pre", "post"])
@pytest.mark.parametrize("nearness", [1, 1e-4, 1e-7])
def test_a_low_rank_channel_on_nearly_dependent_samples_is_certified_exactly(rng, order, nearness):
    clf, fitted = classifier(rng, None, 9, "four classes"), pure_states(rng, 4, 512)
    nearby = np.vstack([fitted, fitted + nearness * pure_states(rng, 4, 512)])
    nearby /= np.linalg.norm(nearby, axis=1, keepdims=True)
    labels = [0, 1, 2, 3, 0, 1, 2, 0]
    noisy = clf.with_noise(
        ag.AlphaGammaChannel(clf, nearby, labels, alpha=0.7, gamma=0.1, order=order)
    )
    result = ag.certify(noisy, nearby, metric="infidelity")
    assert (noisy.predict(result.counterexamples) != result.predicted).all()
    reached = 1 - abs(np.vecdot(nearby, result.counterexamples)) ** 2
    np.testing.assert_allclose(reached, result.radius, atol=1e-6)
