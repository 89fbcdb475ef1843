"""The low-rank and chunked forms give what the dense form gives, in less memory."""

import numpy as np
import pytest
from qiskit.quantum_info import random_quantum_channel
from qiskit_aer.noise import ReadoutError, amplitude_damping_error, depolarizing_error

import qiskit_alphagamma as ag
from examples.benchmarks.timing import peak_bytes
from qiskit_alphagamma.defences.alpha_gamma import fit_of
from qiskit_alphagamma.operators.low_rank import LowRankEffects
from tests.oracles.choi_sdp import balanced_weights
from tests.oracles.random_objects import pure_states
from tests.synthesis.cases import layered


def both_forms(clf, X, y, **options):
    """Repeating the samples changes no objective, but makes them outnumber the dimensions."""
    options = {"alpha": 0.9, "gamma": 0.1, **options}
    channels = [
        ag.AlphaGammaChannel(clf, X.repeat(copies, axis=0), np.repeat(y, copies), **options)
        for copies in (1, -(-X.shape[1] // len(X)))
    ]
    forms = [isinstance(fit_of(channel).stage.measurement, LowRankEffects) for channel in channels]
    assert forms == [True, False]
    assert max(channel.duality_gap for channel in channels) <= 1e-6
    assert channels[0].objective_value == pytest.approx(channels[1].objective_value, abs=1e-6)
    return [clf.with_noise(channel) for channel in channels]


@pytest.mark.parametrize("qubits", [None, [3, 0, 1, 4]])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("objective", ["probability", "margin"])
def test_forms_agree_on_unseen_states(rng, objective, classes, qubits):
    clf = layered(5, readout=ag.Readout.qubits([0, 1], classes))
    X, y = pure_states(rng, 7, 32), np.arange(7) % classes
    X[6] = 1j * X[0]
    options = {"trace_radius": 0.45} if objective == "margin" else {}
    order = "post" if qubits else "pre"
    low, dense = both_forms(clf, X, y, objective=objective, qubits=qubits, order=order, **options)
    unseen = pure_states(rng, 20, 32)
    np.testing.assert_allclose(low.predict_proba(unseen), dense.predict_proba(unseen), atol=1e-7)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("distance", [0, 1e-13, 1e-8, 1e-5, 1e-2])
def test_nearly_equal_samples_of_different_classes(rng, distance, classes):
    X = pure_states(rng, 8, 32)
    X[1::2] = X[::2] + distance * X[1::2]
    X /= np.linalg.norm(X, axis=1, keepdims=True)
    clf = layered(5, readout=ag.Readout.qubits([0, 1], classes))
    low, dense = both_forms(clf, X, np.arange(8) % classes)
    unseen = pure_states(rng, 20, 32)
    np.testing.assert_allclose(low.predict_proba(unseen), dense.predict_proba(unseen), atol=1e-6)


def test_forms_agree_under_readout_error(rng):
    clf = layered(3, readout=ag.Readout.qubits([0, 1]))
    clf = clf.with_noise(ReadoutError([[0.98, 0.02], [0.1, 0.9]]))
    low, dense = both_forms(clf, pure_states(rng, 4, 8), range(4), gamma=0, alpha=1)
    unseen = pure_states(rng, 20, 8)
    np.testing.assert_allclose(low.predict_proba(unseen), dense.predict_proba(unseen), atol=1e-4)


@pytest.mark.parametrize("order", ["pre", "post"])
def test_fourteen_qubits_take_little_more_than_the_states(rng, order):
    clf, X, y = layered(14), pure_states(rng, 100, 2**14), np.arange(100) % 2

    def fit():
        return ag.AlphaGammaChannel(clf, X, y, alpha=0.8, gamma=0.15, order=order)

    channel = fit()
    assert peak_bytes(fit) < 1.5 * X.nbytes
    right = clf.with_noise(channel).predict_proba(X)[np.arange(100), y]
    assert right.mean() == pytest.approx(channel.objective_value, abs=1e-12)
    assert right.min() > 0.84


@pytest.mark.parametrize("qubits", [None, [0, 5]])
def test_features_on_many_qubits(rng, qubits):
    clf, X, y = layered(13, ag.angle_encoding(13)), rng.uniform(0, 1, (70, 13)), np.arange(70) % 2
    channel = ag.AlphaGammaChannel(clf, X, y, alpha=0.8, gamma=0.15, qubits=qubits)
    right = clf.with_noise(channel).predict_proba(X)[np.arange(70), y]
    assert right.mean() == pytest.approx(channel.objective_value, abs=1e-12)
    assert channel.objective_value > 0.5


@pytest.mark.parametrize("objective", ["probability", "margin"])
@pytest.mark.parametrize("width", [5, 13])
def test_a_narrow_channel_behind_noise_on_many_qubits(rng, width, objective):
    clf = layered(width, ag.angle_encoding(width))
    clf = clf.with_noise(random_quantum_channel(4, seed=0), qubits=[3, 0])
    clf = clf.with_noise(amplitude_damping_error(0.2))
    clf = clf.with_noise(ag.DepolarizingChannel(0.1, width))
    X, y = rng.uniform(0, 1, (10, width)), np.arange(10) % 2
    options = {"alpha": 0.8, "gamma": 0.15, "qubits": [4, 0], "objective": objective}
    channel = ag.AlphaGammaChannel(clf, X, y, **options)
    earned = clf.with_noise(channel).predict_proba(X)[np.arange(10), y]
    if objective == "margin":
        earned = np.minimum(2 * earned - 1, 2 * 0.7 * channel.trace_radius)
    assert earned.mean() == pytest.approx(channel.objective_value, abs=1e-12)
    assert channel.objective_value > (0 if objective == "margin" else 0.5)


def test_many_samples_take_no_more_memory(rng):
    clf = layered(3, ag.amplitude_encoding(8))
    X, y, weights = rng.random((400_000, 8)), rng.integers(2, size=400_000), rng.random(400_000)
    y[:40_000] = 0
    X[:, 0] += y
    channels = []

    def fit(count):
        options = {"alpha": 1, "gamma": 0, "sample_weight": weights[:count]}
        channels.append(ag.AlphaGammaChannel(clf, X[:count], y[:count], **options))

    assert peak_bytes(lambda: fit(400_000)) < 1.1 * peak_bytes(lambda: fit(100_000))
    units = X / np.linalg.norm(X, axis=1, keepdims=True)
    signed = (1 - 2 * y) * weights / np.bincount(y, weights)[y] / 2
    expected = (1 + abs(np.linalg.eigvalsh((units.T * signed) @ units)).sum()) / 2
    assert channels[0].objective_value == pytest.approx(expected, abs=1e-12)


def test_margin_with_more_samples_than_the_sketch_holds(rng):
    X = pure_states(rng, 700, 4)
    y = (abs(X[:, 0]) + 0.1 * rng.normal(size=700) > 0.5).astype(int)
    channel = ag.AlphaGammaChannel(layered(2), X, y, alpha=1, gamma=0, objective="margin")
    right = layered(2).with_noise(channel).predict_proba(X)[np.arange(700), y]
    capped = np.minimum(2 * right - 1, 2 * channel.trace_radius)
    assert channel.objective_value == pytest.approx(balanced_weights(y) @ capped, abs=1e-12)
    assert channel.duality_gap <= 1e-6


@pytest.mark.parametrize(
    ("width", "options", "message"),
    [
        (5, {"solver": "SCS"}, "limit for SCS is 4 qubits"),
        (4, {"solver": "CLARABEL"}, "limit for CLARABEL is 3 qubits"),
        (6, {"order": "pre", "qubits": range(5)}, "limit for SCS is 4 qubits"),
        (13, {"order": "pre", "qubits": [0]}, "constraints on 13 qubits"),
        (9, {"qubits": [0]}, "Use gamma=0"),
    ],
)
def test_large_choi_sdps_are_refused(rng, width, options, message):
    clf = layered(width, readout=ag.Readout.parity(range(width)))
    with pytest.raises(ValueError, match=message):
        ag.AlphaGammaChannel(
            clf, pure_states(rng, 2, 2**width), [0, 1], alpha=0.5, gamma=0.1, **options
        )


def test_large_spans_are_refused(rng):
    clf, y = layered(13, ag.angle_encoding(13)), np.arange(5000) % 2
    with pytest.raises(ValueError, match=r"pure states of 5000 samples.*fewer samples"):
        ag.AlphaGammaChannel(clf, rng.random((5000, 13)), y, alpha=0.5, gamma=0.1)
    noisy = clf.with_noise(depolarizing_error(0.1, 1))
    with pytest.raises(ValueError, match=r"13 qubits.*Attach the noise after the channel"):
        ag.AlphaGammaChannel(noisy, rng.random((2, 13)), [0, 1], alpha=0.5, gamma=0.1)


def test_readout_error_raises_the_floor_rather_than_need_a_large_sdp(rng):
    clf = layered(7, readout=ag.Readout.qubits([0, 1]))
    clf = clf.with_noise(ReadoutError([[0.98, 0.02], [0.1, 0.9]]))
    X, y = pure_states(rng, 80, 128), np.arange(80) % 4
    with pytest.raises(ValueError, match="raise gamma"):
        ag.AlphaGammaChannel(clf, X, y, alpha=1, gamma=0.003, equal_floors=False)
    raised = ag.AlphaGammaChannel(clf, X, y, alpha=1, gamma=0)
    assert 0.01 < raised.floor < 0.15
    assert raised.duality_gap <= 1e-6
    assert ag.AlphaGammaChannel(clf, X, y, alpha=1, gamma=0.15).duality_gap <= 1e-6
