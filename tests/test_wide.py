"""What users do with a classifier, at a width where no state can be held.

Each wide classifier is a small one beside idle qubits, or a chain with a closed form.
"""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import efficient_su2
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import random_hermitian
from qiskit.transpiler import CouplingMap
from qiskit_aer.noise import NoiseModel, amplitude_damping_error, depolarizing_error

import qiskit_alphagamma as ag
from qiskit_alphagamma.classifier import model_of
from qiskit_alphagamma.defences.local_upstream import LocalUpstream
from qiskit_alphagamma.defences.upstream import Upstream
from qiskit_alphagamma.operators.dense import DenseEffects

WIRES = [41, 7, 99]


def cx_noise():
    model = NoiseModel(["rx", "ry", "rz", "cx"])
    damping = amplitude_damping_error(0.1).expand(amplitude_damping_error(0.03))
    model.add_all_qubit_quantum_error(damping.compose(depolarizing_error(0.05, 2)), "cx")
    return model


@pytest.fixture(params=[False, True], ids=["ideal", "noisy"])
def twins(request, rng):
    """A classifier of 3 qubits, the same on `WIRES` of 100, and data."""
    encoding, ansatz = ag.angle_encoding(3), efficient_su2(3, reps=2)
    encoding.cx(0, 2)
    weights, pair = rng.normal(size=ansatz.num_parameters), []
    for width, wires in (3, [0, 1, 2]), (100, WIRES):
        circuits = (QuantumCircuit(width).compose(each, wires) for each in (encoding, ansatz))
        readout = ag.Readout.qubits([wires[2], wires[0]], 3)
        clf = ag.QuantumClassifier(*circuits, readout=readout, weights=weights)
        pair.append(clf.with_noise(cx_noise()) if request.param else clf)
    X = rng.uniform(0, 3, (18, 3))
    return *pair, X, np.argsort(np.argsort(X[:, 0])) // 6


@pytest.mark.parametrize("options", [{}, {"objective": "margin"}])
def test_a_channel_on_the_measured_qubits_is_that_of_the_small_classifier(twins, options):
    *pair, X, y = twins
    small, wide = (
        clf.with_noise(
            ag.AlphaGammaChannel(
                clf, X, y, alpha=0.8, gamma=0.05, qubits=clf.readout.indices, **options
            )
        )
        for clf in pair
    )
    np.testing.assert_allclose(wide.predict_proba(X), small.predict_proba(X), atol=1e-5)
    exact, found = (ag.certify(clf, X, metric="infidelity").radius for clf in (small, wide))
    assert np.all(found <= exact + 1e-5)
    assert np.median(found / exact) > (0.2 if pair[0].noise else 0.99)


def test_a_robust_fit_meets_the_attacker_of_the_small_classifier(twins, rng):
    """The fits themselves part ways: they start where every gradient is rounding error."""
    small, wide, X, y = twins
    model = model_of(small)
    whole, local = (
        Upstream(model, (model.ansatz,), (2, 0)),
        LocalUpstream(model_of(wide), (), (99, 41)),
    )
    scores = DenseEffects(np.array([random_hermitian(4, seed=rng).data for _ in range(3)]))
    weights = rng.normal(size=(len(X), 3))
    (values, pull), (found, found_pull) = (u.measured(scores).linearize(X) for u in (whole, local))
    np.testing.assert_allclose(found, values, atol=1e-12)
    np.testing.assert_allclose(found_pull(weights), pull(weights), atol=1e-12)
    np.testing.assert_allclose(local.summed(X, weights), whole.summed(X, weights), atol=1e-12)
    channel = ag.AlphaGammaChannel(
        wide, X, y, alpha=0.8, gamma=0.05, objective="robust", budget=0.1
    )
    assert wide.with_noise(channel).score(X, y) > wide.score(X, y)


def test_state_radii_are_lower_bounds_and_tight_without_noise(twins):
    small, wide, X, _ = twins
    for metric in "trace", "infidelity":
        exact, found = (ag.certify(clf, X, metric=metric) for clf in (small, wide))
        np.testing.assert_array_equal(found.predicted, exact.predicted)
        assert not found.exact
        assert np.all(found.radius <= exact.radius)
        if not small.noise:
            np.testing.assert_allclose(found.radius, exact.radius, atol=2e-6)


def test_what_needs_the_whole_state_says_so(twins):
    _, wide, X, y = twins
    with pytest.raises(ValueError, match=r"channel.* whole state.*100 qubits.*qubits=\[99, 41\]"):
        ag.AlphaGammaChannel(wide, X, y, alpha=0.8, gamma=0.05, order="pre")
    assert ag.AlphaGammaChannel(wide, X, y, alpha=0.8, gamma=0.05).qubits == (99, 41)
    with pytest.raises(ValueError, match="extreme_states are whole states"):
        _ = ag.privacy_loss(wide, 0.1).extreme_states


def parity_chain(width):
    """Class 0 has the probability (1 + Π cos(x_j + w_j))/2."""
    ansatz = QuantumCircuit(width)
    for qubit, weight in enumerate(ParameterVector("w", width)):
        ansatz.rx(weight, qubit)
    for qubit in range(width - 1):
        ansatz.cx(qubit, qubit + 1)
    readout = ag.Readout.qubits([width - 1])
    return ag.QuantumClassifier(
        ag.angle_encoding(width), ansatz, readout=readout, weights=np.zeros(width)
    )


def test_a_chain_trains_is_attacked_certified_and_saved(rng, tmp_path):
    clf, X = parity_chain(100), rng.normal(0.1, 0.02, (20, 100))
    X[:, 3] += 2.5 * (y := np.arange(20) % 2)
    trained = ag.train(clf, X, y, epochs=30, learning_rate=0.01, progress=False)
    ag.save(trained, tmp_path / "wide")
    found = ag.load(tmp_path / "wide").predict_proba(X)
    parities = np.cos(X + trained.weights).prod(axis=1)
    np.testing.assert_allclose(found[:, 0], (1 + parities) / 2, atol=1e-13)
    assert found[np.arange(20), y].min() > 0.9

    # The label turns when the first angle reaches a right angle.
    truth = abs(np.pi / 2 - abs(X + trained.weights)).min(axis=1)[:2]
    radius = ag.certify(trained, X[:2], y[:2], metric="l2", work=0).radius
    assert np.all((truth / 3 < radius) & (radius < truth))
    assert ag.pgd(trained, X[:2], y[:2], budget=0.99 * truth.min(), norm="l2").accuracy == 1
    assert ag.pgd(trained, X[:2], y[:2], budget=1.05 * truth.max(), norm="l2").accuracy == 0


def test_privacy_is_exact_without_gate_noise_and_a_bound_with_it():
    clf = parity_chain(100)
    loss = ag.privacy_loss(clf.with_noise(ag.DepolarizingChannel(0.2, 100)), 0.1)
    assert loss.exact
    assert loss.epsilon == pytest.approx(np.log(1 + 0.1 * 0.8 / 0.1))
    noisy, small = clf.with_noise(cx_noise()), parity_chain(8).with_noise(cx_noise())
    bound, reached = ag.characterize(noisy), ag.characterize(small)
    assert bound.alpha_lower == 0
    assert reached.alpha <= bound.alpha < 0.8
    assert 0.05 < bound.gamma <= reached.gamma
    assert not ag.privacy_loss(noisy, 0.1).exact


def test_a_deployment_gives_counts_certificates_and_an_audit(rng):
    clf, X = parity_chain(30), rng.normal(0, 0.05, (12, 30))
    X[:, 3] += 3 * (y := np.arange(12) % 2)
    line = CouplingMap.from_line(32)
    device = GenericBackendV2(32, coupling_map=line, seed=0)
    on_device = ag.deploy(clf, device).classifier
    ideal, noisy = (each.predict_proba(X)[np.arange(12), y] for each in (clf, on_device))
    assert np.all((noisy > 0.6) & (noisy < ideal - 0.01))
    proved = ag.certify_counts([[950, 50]], metric="l2", classifier=clf, X=X[:1]).radius[0]
    assert 0.5 < proved < np.pi / 2 - abs(X[0]).max()
    assert "measured qubits alone" in " ".join(str(ag.audit(on_device, X, y)).split())


def test_depolarizing_many_qubits_of_which_one_is_read(twins):
    small, wide, X, _ = twins
    for order in "pre", "post":
        many = wide.with_noise(ag.DepolarizingChannel(0.3, 50), order=order, qubits=range(50, 100))
        one = small.with_noise(depolarizing_error(0.3, 1), order=order, qubits=[2])
        np.testing.assert_allclose(many.predict_proba(X), one.predict_proba(X), atol=1e-13)
