import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit_aer.noise import ReadoutError, depolarizing_error, pauli_error
from scipy.stats import binom

import qiskit_alphagamma as ag
from qiskit_alphagamma.privacy.composition import composed_epsilon
from tests.certificates.cases import NOISES, READOUTS, classifier, measured, reuploading
from tests.oracles.random_objects import generators, mixed_states, povm, pure_states
from tests.oracles.robustness import tomographic_effects, trace_distance

readouts, noises = st.sampled_from(list(READOUTS)), st.sampled_from(list(NOISES))
distances = st.sampled_from([0.01, 0.3, 1.0])


def hockey_stick(first, second, epsilon):
    return np.maximum(first - np.exp(epsilon) * second, 0).sum(axis=-1)


def widest_spread(effects):
    sets = itertools.product([0, 1], repeat=len(effects))
    return max(np.ptp(np.linalg.eigvalsh(np.tensordot(chosen, effects, 1))) for chosen in sets)


@settings(max_examples=2 * settings().max_examples)
@given(generators, readouts, noises, distances, st.sampled_from([0, 0, 1e-3, 0.05]))
def test_epsilon_is_reached_by_its_pair_and_by_no_other(rng, readout, noisy, distance, delta):
    clf = classifier(rng, None, 2, readout, noisy)
    effects = tomographic_effects(clf.predict_proba, 4)
    noise, loss = ag.characterize(clf), ag.privacy_loss(clf, distance, delta=delta)
    assert noise.alpha_lower <= widest_spread(effects) <= noise.alpha + 1e-14
    assert noise.alpha - noise.alpha_lower < 1e-11
    assert noise.gamma == pytest.approx(np.linalg.eigvalsh(effects).min(), abs=1e-12)
    assert loss.exact
    assert loss.epsilon <= ag.epsilon_bound(noise.alpha, noise.gamma, distance) * (1 + 1e-14)
    assert trace_distance(*loss.worst_pair) == pytest.approx(distance)
    likely, unlikely = clf.predict_proba(loss.worst_pair)[:, loss.event].sum(axis=1)
    if np.isinf(loss.epsilon):
        assert unlikely < 1e-12 < likely - delta
        return
    assert loss.epsilon == 0 or np.log((likely - delta) / unlikely) == pytest.approx(loss.epsilon)
    states = mixed_states(rng, 100, 4, rank=1)
    others = (1 - distance) * states + distance * mixed_states(rng, 100, 4, rank=1)
    first, second = clf.predict_proba(others), clf.predict_proba(states)
    assert hockey_stick(first, second, loss.epsilon).max() <= delta


def test_alpha_and_gamma_belong_to_the_whole_classifier():
    flip, hadamard = pauli_error([("X", 0.2), ("I", 0.8)]), QuantumCircuit(1)
    hadamard.h(0)
    clf = ag.QuantumClassifier(None, hadamard)
    after, before = (ag.characterize(clf.with_noise(flip, order=o)) for o in ("post", "pre"))
    assert (after.alpha, after.gamma) == pytest.approx((0.6, 0.2))
    assert (before.alpha, before.gamma) == (1, 0)


def test_a_floor_that_is_rounding_error_gives_no_privacy(rng):
    for _ in range(10):
        clf = classifier(rng, None, 3, "observable", "none")
        assert ag.privacy_loss(clf, 1e-6).epsilon == np.inf
        assert ag.characterize(clf).gamma == 0
    assert (
        ag.privacy_loss(measured([np.diag([1e-15, 0.5]), np.diag([1, 0.5])]), 0.1).epsilon == np.inf
    )
    assert ag.privacy_loss(clf, 0).epsilon == ag.privacy_loss(clf, 0.1, delta=0.1).epsilon == 0


def test_a_class_that_never_occurs_leaks_nothing():
    readout = ag.Readout.from_function(lambda bit: bit, [0], num_classes=3)
    clf = ag.QuantumClassifier(None, readout=readout).with_noise(depolarizing_error(0.4, 1))
    assert ag.privacy_loss(clf, 0.1).epsilon == pytest.approx(np.log(1.3))
    assert ag.privacy_loss(clf, 0.1, delta=0.02).epsilon == pytest.approx(np.log(1.2))


@pytest.mark.parametrize("copies", [2, 5])
def test_sets_of_classes_are_listed_or_else_bounded(rng, copies):
    # Each state that favours class k favours class k + 3 as much, so the worst sets are whole.
    merged = 0.8 * povm(rng, 3, 4) + 0.2 * np.eye(4) / 3
    clf = measured(np.tile(merged / copies, (copies, 1, 1)))
    ends = np.linalg.eigvalsh([*merged, *(np.eye(4) - merged)])[:, [0, -1]]
    expected = np.log1p((0.5 * np.ptp(ends, axis=1) - 0.1) / ends[:, 0]).max()
    loss, noise = ag.privacy_loss(clf, 0.5, delta=0.1), ag.characterize(clf)
    assert loss.exact == (copies == 2)
    if loss.exact:
        assert len(loss.event) > 1
        assert loss.epsilon == pytest.approx(expected)
        assert noise.alpha == pytest.approx(widest_spread(merged))
    else:
        assert expected < loss.epsilon <= ag.privacy_loss(clf, 0.5).epsilon
        assert noise.alpha_lower < widest_spread(merged) < noise.alpha <= 0.8


@pytest.mark.parametrize("shots", [2, 30, 5000])
@pytest.mark.parametrize("delta", [1e-9, 1e-3, 0.2])
def test_composition_holds_for_every_pair_and_is_nearly_tight(shots, delta):
    clf = measured([np.diag([0.85, 0.3]), np.diag([0.15, 0.7])])
    single, loss = ag.privacy_loss(clf, 0.02), ag.privacy_loss(clf, 0.02, delta=delta, shots=shots)
    assert ag.privacy_loss(clf, 0.02, shots=shots).epsilon == shots * single.epsilon
    chances = np.linspace(0.15, 0.7 - 0.011, 30)[:, None]
    first, second = (binom.pmf(np.arange(shots + 1), shots, p) for p in (chances, chances + 0.011))

    def needed_delta(epsilon):
        return max(
            hockey_stick(*pair, epsilon).max() for pair in [(first, second), (second, first)]
        )

    assert needed_delta(loss.epsilon) <= delta
    assert loss.epsilon == 0 or needed_delta(loss.epsilon / 2) > delta


def test_composition_is_exact_for_three_outcomes():
    epsilon, variation = 0.5, 0.1
    unlikely = variation / np.expm1(epsilon)
    one = np.array([unlikely + variation, 1 - 2 * unlikely - variation, unlikely])
    many = np.array([np.prod(shot) for shot in itertools.product(one, repeat=6)])
    total = composed_epsilon(epsilon, variation, 6, 1e-3)
    assert 0.9999e-3 < hockey_stick(many, many[::-1], total) <= 1e-3


def test_without_a_floor_only_delta_pays_for_shots():
    clf = ag.QuantumClassifier(None, QuantumCircuit(1))
    assert ag.privacy_loss(clf, 0.1, delta=0.66, shots=10).epsilon == 0
    assert ag.privacy_loss(clf, 0.1, delta=0.65, shots=10).epsilon == np.inf


def test_a_wide_classifier_has_extreme_states_but_no_matrices():
    clf = ag.QuantumClassifier(None, QuantumCircuit(14)).with_noise(depolarizing_error(0.2, 1))
    loss = pickle.loads(pickle.dumps(ag.privacy_loss(clf, 0.1)))
    np.testing.assert_allclose(clf.predict_proba(loss.extreme_states)[:, *loss.event], [0.9, 0.1])
    with pytest.raises(ValueError, match="extreme_states"):
        _ = loss.worst_pair


@pytest.mark.parametrize("readout", ["qubit", "unequal ranks", "four classes", "misread"])
@pytest.mark.parametrize("terms", [{}, {"delta": 0.01}, {"shots": 3}, {"delta": 1e-5, "shots": 40}])
def test_calibrated_noise_just_meets_its_target(rng, readout, terms):
    if readout == "misread":
        clf = classifier(rng, None, 2).with_noise(ReadoutError([[0.99, 0.01], [0.03, 0.97]]))
    else:
        clf = classifier(rng, None, 2, readout)
    noise = ag.calibrate_noise(clf, 0.8, 0.1, **terms)
    X, y = pure_states(rng, clf.num_classes, 4), np.arange(clf.num_classes)
    noisy = clf.with_noise(ag.AlphaGammaChannel(clf, X, y, alpha=noise.alpha, gamma=noise.gamma))
    assert 0.8 * (1 - 1e-4) < ag.privacy_loss(noisy, 0.1, **terms).epsilon <= 0.8
    assert ag.characterize(noisy).alpha == pytest.approx(noise.margin_kept, abs=1e-6)


@pytest.mark.parametrize("epsilon", [0.01, 0.3])
def test_calibration_is_feasible_for_three_classes_that_are_never_certain(rng, epsilon):
    table = np.array([[0.9, 0.05, 0.9, 0.05], [0.05, 0.9, 0.1, 0.15], [0.05, 0.05, 0.0, 0.8]])
    clf = ag.QuantumClassifier(None, readout=ag.Readout.povm([np.diag(row) for row in table]))
    noise = ag.calibrate_noise(clf, epsilon, 0.1)
    channel = ag.AlphaGammaChannel(
        clf, np.eye(4)[:3], [0, 1, 2], alpha=noise.alpha, gamma=noise.gamma
    )
    leads = np.ptp(clf.with_noise(channel).predict_proba(np.eye(4)[:3]), axis=1)
    np.testing.assert_allclose(leads, noise.margin_kept, rtol=1e-5)
    assert ag.privacy_loss(clf.with_noise(channel), 0.1).epsilon <= epsilon


def test_calibration_at_the_ends(rng):
    clf = classifier(rng, None, 2)
    assert ag.calibrate_noise(clf, 0, 0.1) == ag.NoiseCalibration(0, 0.5, 0)
    assert ag.calibrate_noise(clf, 1, 0.1, delta=0.1) == ag.NoiseCalibration(1, 0, 1)
    noise = ag.calibrate_noise(clf, 1, 0.1)
    assert ag.epsilon_bound(noise.alpha, noise.gamma, 0.1) == pytest.approx(1)


def test_published_bounds(rng):
    assert ag.epsilon_bound(0.7, 0.15, 0.1) == pytest.approx(np.log(1 + 0.07 / 0.15))
    assert ag.epsilon_bound(0, 0, 1) == ag.epsilon_bound(1, 0, 0) == 0
    assert ag.epsilon_bound(1, 0, 0.1) == np.inf
    clf = classifier(rng, None, 2, "four classes").with_noise(depolarizing_error(0.3, 2))
    published = ag.depolarizing_epsilon(0.3, 0.1, dimension=4)
    assert published == pytest.approx(np.log(4 * 0.7 * 0.1 / 0.3 + 1))
    assert published == pytest.approx(ag.privacy_loss(clf, 0.1).epsilon)
    level = 1.2 / 2 ** (1 / 3)
    rotations = ag.random_rotation_epsilon(0.2, 0.1, num_qubits=3)
    assert rotations == pytest.approx(np.log(0.1 / level**3 + 1))
    assert ag.random_rotation_epsilon(0.2, 0, num_qubits=3) == 0


def test_bad_requests_name_their_cause(rng):
    for call in (
        ag.characterize,
        lambda c: ag.privacy_loss(c, 0.1),
        lambda c: ag.calibrate_noise(c, 1, 0.1),
    ):
        with pytest.raises(ValueError, match="re-uploads"):
            call(reuploading(rng))
    clf = classifier(rng, None, 2)
    for name, value in ("distance", 1.5), ("delta", 1), ("shots", 0):
        with pytest.raises(ValueError, match=f"{name}={value}"):
            ag.privacy_loss(clf, **{"distance": 0.1, name: value})
    with pytest.raises(ValueError, match="gamma=2"):
        ag.epsilon_bound(0, 2, 0.1)


def test_noise_can_be_calibrated_before_training():
    clf = ag.QuantumClassifier(ag.angle_encoding(2), ag.strongly_entangling_layers(2, 1))
    assert ag.calibrate_noise(clf, 1, 0.1) == ag.calibrate_noise(clf.with_weights(range(6)), 1, 0.1)
