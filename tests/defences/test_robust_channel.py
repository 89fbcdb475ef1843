"""The channel that is fitted against an attacker."""

from itertools import product

import numpy as np
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import zz_feature_map
from qiskit.quantum_info import Choi, DensityMatrix, Kraus, Operator, Statevector
from qiskit_aer.noise import NoiseModel, ReadoutError, amplitude_damping_error, depolarizing_error

import qiskit_alphagamma as ag
from qiskit_alphagamma.operators.diagonal import DiagonalEffects
from qiskit_alphagamma.synthesis.adversary import cross_entropy
from qiskit_alphagamma.synthesis.downstream import Downstream
from qiskit_alphagamma.synthesis.robust import RobustOptions, RobustSynthesizer
from tests.execution.test_running import assert_exact
from tests.oracles.choi_sdp import balanced_weights
from tests.oracles.random_objects import generators, mixed_states, pure_states
from tests.oracles.robust_sdp import robust_objective, robust_optimum
from tests.synthesis.cases import layered, readout_effects

# Each example is a whole fit, so there are few, and a failing one is not shrunk.
few = settings(max_examples=settings.default.max_examples // 4, phases=[Phase.generate])


def clusters(rng, classes, features, count=24, spread=0.08):
    y = np.arange(count) % classes
    return rng.uniform(0.2, 1.4, (classes, features))[y] + spread * rng.normal(
        size=(count, features)
    ), y


def robust(clf, X, y, **options):
    defaults = {"alpha": 0.9, "gamma": 0.1, "budget": 0.05, "epochs": 15}
    return ag.AlphaGammaChannel(clf, X, y, objective="robust", **(defaults | options))


def assert_is_an_alpha_gamma_channel(rng, channel, readout):
    """Check the Choi matrix, and return the effects that the channel makes of `readout`."""
    choi, dim = Choi(channel), 2**channel.num_qubits
    assert choi.is_cptp(atol=1e-12, rtol=0)
    assert np.linalg.eigvalsh(choi.data)[0] >= (1 - channel.alpha) / dim - 1e-12
    pairs = mixed_states(rng, 10, dim, rank=1).reshape(2, 5, dim, dim)
    images = np.array([[DensityMatrix(s).evolve(choi).data for s in side] for side in pairs])
    before, after = (abs(np.linalg.eigvalsh(a - b)).sum(axis=1) for a, b in (pairs, images))
    assert (after <= channel.alpha * before + 1e-12).all()
    effects = np.stack([DensityMatrix(e).evolve(choi.adjoint()).data for e in readout])
    assert np.linalg.eigvalsh(effects).min() >= channel.floor - 1e-11 >= channel.gamma - 1e-11
    return effects


@few
@given(
    generators,
    st.integers(2, 4),
    st.floats(0.6, 1),
    st.floats(0, 1),
    st.sampled_from(["linf", "l2"]),
    st.sampled_from([None, 1, 3]),
)
def test_is_cptp_contracts_by_alpha_and_keeps_gamma(rng, classes, alpha, share, norm, bases):
    encoding, (X, y) = zz_feature_map(2), clusters(rng, classes, 2)
    clf = layered(2, encoding, readout=ag.Readout.qubits([0, 1], classes))
    options = {"alpha": alpha, "gamma": share / classes, "norm": norm, "bases": bases}
    channel = robust(clf, X, y, **options, epochs=4)
    readout = readout_effects(rng, "projective", classes, 4)
    effects = assert_is_an_alpha_gamma_channel(rng, channel, readout)
    circuit = encoding.compose(clf.ansatz.assign_parameters(clf.weights))
    states = np.stack([Statevector(circuit.assign_parameters(x)).data for x in X[:5]])
    expected = np.einsum("na,kab,nb->nk", states.conj(), effects, states).real
    np.testing.assert_allclose(clf.with_noise(channel).predict_proba(X[:5]), expected, atol=1e-11)


class FixedAttacks:
    """An attacker who can turn sample i into any of the state vectors `attacks[i]`."""

    def __init__(self, attacks, labels):
        self.attacks, self.labels, self.weights = attacks, labels, balanced_weights(labels)
        self.num_classes, self.dim = labels.max() + 1, attacks.shape[2]

    def probes(self, rows):
        return self.attacks[rows, :2].swapaxes(0, 1)

    def attack(self, scores, rows, rounds):
        values = np.stack([scores.probabilities(v) for v in self.attacks[rows].swapaxes(0, 1)])
        worst = np.argmax([cross_entropy(v, self.labels[rows])[0] for v in values], axis=0)
        return self.attacks[rows, worst], values[worst, np.arange(len(rows))]

    def sums(self, points, coefficients):
        return [(points, coefficients)]


@few
@given(generators, st.integers(1, 2), st.integers(2, 4), st.floats(0.7, 1), st.floats(0, 0.8))
@example(np.random.default_rng(2428470146), 1, 2, 0.78, 0)  # The best scores are nearly zero.
def test_reaches_the_optimum_of_a_direct_sdp_on_fixed_attacks(rng, n, classes, alpha, share):
    classes, dim = min(classes, 2**n), 2**n
    labels = np.append(np.arange(classes), rng.integers(classes, size=6))
    attacks = pure_states(rng, classes, dim)[labels, None] + 0.4 * pure_states(
        rng, 3 * len(labels), dim
    ).reshape(-1, 3, dim)
    attacks /= np.linalg.norm(attacks, axis=2, keepdims=True)
    readout = readout_effects(rng, "projective", classes, dim)
    downstream = Downstream(DiagonalEffects(np.einsum("kaa->ka", readout)), tuple(range(n)), "auto")
    options = RobustOptions(ridge=None, epochs=300, bases=None, seed=0, progress=False)
    floor = downstream.common_floor(alpha, share / classes, True)
    design = RobustSynthesizer(downstream, FixedAttacks(attacks, labels), options).solve(
        alpha, floor
    )

    problem = attacks, labels, balanced_weights(labels), design.temperature, design.ridge
    reached = robust_objective(design.stage.act_adjoint(readout), *problem)
    optimum = robust_optimum(readout, alpha, floor, *problem)
    assert design.value == pytest.approx(reached, abs=1e-10)
    assert reached - 1e-6 <= optimum <= reached + design.gap + 1e-6
    assert optimum - reached < 1e-3
    assert design.gap < 0.01


@pytest.mark.parametrize(("classes", "bases"), [(2, 2), (3, None)])
def test_the_bound_holds_for_the_whole_box(rng, classes, bases):
    encoding, (X, y) = zz_feature_map(2), clusters(rng, classes, 2, count=9)
    clf = ag.QuantumClassifier(encoding, readout=ag.Readout.qubits([0, 1], classes))
    channel = robust(clf, X, y, budget=0.03, epochs=150, bases=bases)
    corners = X[:, None] + 0.03 * np.array(list(product([-1, 1], repeat=2)))
    attacks = np.array(
        [[Statevector(encoding.assign_parameters(x)).data for x in row] for row in corners]
    )
    readout = readout_effects(rng, "projective", classes, 4)
    problem = attacks, y, balanced_weights(y), channel.temperature, channel.ridge
    effects = assert_is_an_alpha_gamma_channel(rng, channel, readout)
    assert channel.objective_value == pytest.approx(robust_objective(effects, *problem), abs=1e-3)
    # The corners are a little weaker than the box, so their optimum may just pass the bound.
    optimum = robust_optimum(readout, 0.9, channel.floor, *problem)
    assert -1e-3 < channel.objective_value + channel.duality_gap - optimum < 0.01


def two_features(rng, count):
    """One feature tells the classes apart sharply but narrowly; the other widely but roughly."""
    y = np.arange(count) % 2
    noise = rng.normal(size=(count, 2)) * [0.01, 0.15]
    return 1.5 + (2 * y[:, None] - 1) * [0.15, 0.45] + noise, y


@pytest.mark.parametrize("bases", [None, 1])
def test_the_threat_model_decides_which_feature_is_trusted(rng, bases):
    clf, (X, y) = layered(2, ag.angle_encoding(2)), two_features(rng, 60)
    X_test, y_test = two_features(rng, 200)
    frozen_first = np.column_stack([X[:, 0], X[:, 1] - 1]), np.column_stack([X[:, 0], X[:, 1] + 1])
    first, second, bounded = (
        clf.with_noise(robust(clf, X, y, bases=bases, epochs=60, **threat))
        for threat in (
            {"budget": 0.5, "scale": [0, 1]},
            {"budget": 0.5, "scale": [1, 0]},
            {"budget": 0.5, "bounds": frozen_first},
        )
    )
    for fitted, scale in (first, [0, 1]), (second, [1, 0]), (bounded, [0, 1]):
        assert ag.pgd(fitted, X_test, y_test, 0.5, scale=scale, restarts=2).accuracy > 0.95
        assert ag.pgd(fitted, X_test, y_test, 0.5, scale=scale[::-1], restarts=2).accuracy < 0.6


def test_beats_the_papers_channel_on_held_out_digits():
    from examples.benchmarks.reference_models import untrained_model

    m = untrained_model("digits59-amplitude6")
    clf = ag.QuantumClassifier(ag.amplitude_encoding(64))
    data, attack = (clf, m.X_train, m.y_train), (m.X_test, m.y_test, m.budget)
    paper = ag.AlphaGammaChannel(*data, alpha=0.9, gamma=0.1)
    channels = paper, robust(*data, budget=m.budget, epochs=None)
    errors = [1 - ag.pgd(clf.with_noise(c), *attack, restarts=0).accuracy for c in channels]
    assert errors[1] < 0.6 * errors[0]


def device_noise():
    model = NoiseModel()
    model.add_all_qubit_quantum_error(depolarizing_error(0.04, 2), "cx")
    model.add_all_qubit_quantum_error(amplitude_damping_error(0.03), ["rx", "ry"])
    model.add_all_qubit_readout_error(ReadoutError([[0.97, 0.03], [0.08, 0.92]]))
    return model


NOISES = {
    "none": lambda clf: clf,
    "device": lambda clf: clf.with_noise(device_noise()),
    "before": lambda clf: clf.with_noise(amplitude_damping_error(0.1), order="pre"),
    "after": lambda clf: clf.with_noise(Kraus(Operator.from_label("SH")), qubits=[2, 0]),
}


@pytest.mark.parametrize("bases", [None, 2])
@pytest.mark.parametrize("placement", [{"order": "pre"}, {}, {"qubits": [1, 0]}], ids=str)
@pytest.mark.parametrize("noise", NOISES)
def test_is_fitted_with_the_noise_and_runs_in_aer(rng, noise, placement, bases):
    clf = NOISES[noise](layered(3, ag.angle_encoding(3), readout=ag.Readout.qubits([0, 1], 3)))
    y = np.arange(12) % 3
    X = 0.3 + 2 * np.eye(3)[y] + 0.05 * rng.normal(size=(12, 3))
    channel = robust(clf, X, y, bases=bases, budget=0, ridge=1e-13, epochs=10, **placement)
    noisy = clf.with_noise(channel)
    # With no budget and next to no ridge, the objective can be read off the probabilities.
    odds = np.exp((noisy.predict_proba(X) - 1 / 3) / channel.temperature)
    likelihood = np.log(odds[np.arange(12), y] / odds.sum(axis=1)).mean()
    assert channel.objective_value == pytest.approx(likelihood, abs=1e-6)
    assert noisy.score(X, y) == 1
    assert ag.characterize(noisy).gamma >= 0.1 - 1e-11
    assert_exact(noisy, X[:1])


def test_re_uploading(rng):
    x, w = ParameterVector("x", 2), ParameterVector("w", 2)
    circuit = QuantumCircuit(2)
    for layer in range(2):
        circuit.rx(x[0], 0)
        circuit.ry(w[layer] * x[1], 1)
        circuit.cx(0, 1)
    clf = ag.QuantumClassifier.from_circuit(circuit, x, w, [0.7, 1.3])
    X, y = two_features(rng, 40)
    noisy = clf.with_noise(robust(clf, X, y, budget=0.1))
    assert ag.pgd(noisy, X, y, 0.1, restarts=2).accuracy > 0.9


@pytest.mark.parametrize("bases", [None, 1])
def test_thirteen_qubits_need_no_full_matrix(rng, bases):
    clf, (X, y) = layered(13, ag.angle_encoding(13)), clusters(rng, 2, 13, count=10)
    channel = robust(clf, X, y, bases=bases, epochs=6)
    noisy = clf.with_noise(channel)
    assert noisy.score(X, y) == 1
    assert (ag.certify(noisy, X, y, metric="trace").radius > 0).all()
    assert 0 < channel.duality_gap <= -channel.objective_value


def test_the_bound_from_a_subspace_is_no_lower_than_the_full_one(rng):
    X, y = clusters(rng, 2, 4, count=6)
    small, large = (
        robust(ag.QuantumClassifier(encoding), X, y, ridge=0.01, epochs=100)
        for encoding in (ag.angle_encoding(4), QuantumCircuit(10).compose(ag.angle_encoding(4)))
    )
    # Idle qubits only raise the penalty of the same measurement, and at most by 1/16.
    assert large.objective_value == pytest.approx(small.objective_value, abs=0.02)
    assert large.objective_value + large.duality_gap >= small.objective_value - 0.01
    assert large.duality_gap < 0.03


def test_alpha_and_gamma_only_scale_the_leads(rng):
    clf, (X, y) = layered(2, ag.angle_encoding(2)), two_features(rng, 20)
    wide, narrow, tied = (
        clf.with_noise(robust(clf, X, y, alpha=alpha, gamma=gamma)).predict_proba(X) - 0.5
        for alpha, gamma in [(1, 0), (0.5, 0.3), (0, 0)]
    )
    np.testing.assert_allclose(narrow, 0.4 * wide, atol=1e-12)
    np.testing.assert_allclose(tied, 0, atol=1e-12)
    options = {"objective": "robust", "budget": 0.05, "epochs": 15, "held_out": (X, y)}
    table = ag.sweep(clf, X, y, alphas=[0.5], gammas=[0.3], **options)
    assert table.lead[0] == pytest.approx(2 * narrow[np.arange(20), y].mean())


def test_unequal_floors_do_not_bias_the_labels(rng):
    clf = layered(2, zz_feature_map(2), readout=ag.Readout.qubits([0, 1], 3))
    X, y = clusters(rng, 3, 2)
    unseen = rng.uniform(0, 2, (200, 2))
    level, posed = (robust(clf, X, y, alpha=0.6, gamma=0, equal_floors=f) for f in (True, False))
    np.testing.assert_array_equal(*(clf.with_noise(c).predict(unseen) for c in (level, posed)))
    with pytest.raises(ValueError, match="Raise alpha"):
        robust(clf, X, y, alpha=0.2, gamma=0, equal_floors=False)


def test_samples_and_classes_without_weight_are_ignored(rng):
    clf = layered(2, ag.angle_encoding(2), readout=ag.Readout.qubits([0, 1], 3))
    X, y = clusters(rng, 3, 2)
    padded = np.vstack([X, X + 1]), np.append(y, y), np.repeat([1, 0], len(y))
    channels = robust(clf, X, y), robust(clf, *padded[:2], sample_weight=padded[2])
    np.testing.assert_allclose(*(clf.with_noise(c).predict_proba(X) for c in channels), atol=1e-9)
    ignoring = robust(clf, X, y, class_weight={0: 1, 1: 1, 2: 0}, epochs=60)
    assert 2 not in clf.with_noise(ignoring).predict(X[y < 2])
    assert ignoring.duality_gap < 0.05


@pytest.mark.parametrize("bases", [None, 3])
def test_is_saved_and_repeatable(rng, tmp_path, bases):
    clf, (X, y) = layered(2, zz_feature_map(2)), clusters(rng, 2, 2)
    channel, again, other = (robust(clf, X, y, bases=bases, norm="l2", seed=s) for s in (1, 1, 2))
    assert channel.objective_value == again.objective_value != other.objective_value
    ag.save(clf.with_noise(channel), tmp_path / "robust.npz")
    loaded = ag.load(tmp_path / "robust.npz")
    np.testing.assert_array_equal(loaded.predict_proba(X), clf.with_noise(again).predict_proba(X))
    restored = loaded.noise[0].noise
    assert (restored.budget, restored.norm, restored.bases) == (0.05, "l2", bases)
    assert (restored.ridge, restored.temperature) == (channel.ridge, channel.temperature)


def test_shows_progress_unless_told_not_to(rng, slow_clock, capsys):
    clf, (X, y) = layered(2, zz_feature_map(2)), clusters(rng, 2, 2)
    robust(clf, X, y, progress=False)
    assert not capsys.readouterr().err
    robust(clf, X, y)
    assert "15/15" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"budget": None}, "needs budget="),
        ({"budget": -1}, "budget=-1"),
        ({"norm": "l1"}, "norm='l1'"),
        ({"ridge": 0}, "ridge=0"),
        ({"epochs": 0}, "epochs=0"),
        ({"bases": 0}, "bases=0"),
        ({"bounds": (5, 6)}, "outside bounds"),
        ({"solver": "SCS"}, "solver='SCS'"),
        ({"qubits": [1]}, r"must include .*\[0, 1\]"),
        ({"trace_radius": 0.1}, 'trace_radius belongs to objective="margin"'),
    ],
)
def test_bad_arguments(rng, changes, message):
    with pytest.raises(ValueError, match=message):
        robust(layered(2, zz_feature_map(2)), *clusters(rng, 2, 2), **changes)


def test_an_attacker_is_never_ignored(rng):
    clf, (X, y) = layered(2, zz_feature_map(2)), clusters(rng, 2, 2)
    for option in {"budget": 0.1}, {"norm": "l2"}, {"scale": [1, 0]}, {"bounds": (0, 2)}:
        with pytest.raises(ValueError, match='belongs to objective="robust"'):
            ag.AlphaGammaChannel(clf, X, y, alpha=1, gamma=0, **option)
    with pytest.raises(ValueError, match="takes states"):
        robust(layered(2), pure_states(rng, 2, 4), [0, 1])
