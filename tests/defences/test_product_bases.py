"""Channels of product bases, for the probability and margin objectives."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit import QuantumCircuit, transpile
from qiskit.quantum_info import DensityMatrix, Operator
from qiskit_aer import AerSimulator
from qiskit_aer.noise import ReadoutError

import qiskit_alphagamma as ag
from qiskit_alphagamma.defences.alpha_gamma import fit_of
from tests.defences.test_robust_channel import device_noise, few
from tests.execution.test_fitted_in_aer import fitted, own_circuit
from tests.execution.test_running import assert_exact, classifier
from tests.oracles.aer import exact_outcomes
from tests.oracles.random_objects import generators, pure_states
from tests.synthesis.cases import layered, random_case

objectives = pytest.mark.parametrize("objective", ["probability", "margin"])
BELL = np.array([[1, 0, 0, 1], [1, 0, 0, -1], [0, 1, 1, 0], [0, 1, -1, 0]]) / 2**0.5


@objectives
@few
@given(generators, st.integers(2, 4), st.integers(1, 3), st.sampled_from(["pre", "post"]))
def test_is_feasible_and_states_its_distance_from_the_optimum(
    objective, rng, classes, bases, order
):
    case = random_case(rng, 2, classes, mixed=rng.random() < 0.5)
    channel = case.fit(alpha=0.8, gamma=0.12, order=order, objective=objective, bases=bases)
    target = channel.trace_radius and 2 * (1 - classes * channel.floor) * channel.trace_radius
    case.check(channel, target)
    optimum = case.optimum(channel, target, channel.floor)
    assert channel.objective_value + channel.duality_gap == pytest.approx(optimum, abs=2e-6)


@pytest.mark.parametrize(("objective", "gap"), [("probability", 1e-6), ("margin", 2e-3)])
def test_one_qubit_loses_nothing(rng, objective, gap):
    case = random_case(rng, 1, count=11)
    assert case.fit(alpha=0.9, gamma=0.1, objective=objective, bases=2).duality_gap < gap


def test_product_bases_tell_bell_states_apart_half_of_the_time():
    clf = layered(2, readout=ag.Readout.qubits([0, 1]))
    channel = ag.AlphaGammaChannel(clf, BELL, range(4), alpha=1, gamma=0, bases=4)
    assert (channel.objective_value, channel.duality_gap) == pytest.approx((0.5, 0.5), abs=1e-6)


def test_more_bases_give_a_lead_that_one_cannot():
    clf = layered(2, readout=ag.Readout.qubits([0, 1]))
    options = {"alpha": 1, "gamma": 0, "objective": "margin", "trace_radius": 0.1}
    one, several = (ag.AlphaGammaChannel(clf, BELL, range(4), bases=b, **options) for b in (1, 4))
    assert several.objective_value > 0.19 > one.objective_value + 0.05
    assert clf.with_noise(several).score(BELL, range(4)) == 1


@pytest.mark.parametrize("order", ["pre", "post"])
@pytest.mark.parametrize("objective", ["probability", "margin", "robust"])
def test_equals_turning_and_measuring_each_qubit_of_the_encoded_state(rng, objective, order):
    clf = layered(3, ag.angle_encoding(3), readout=ag.Readout.qubits([0, 2], 3))
    options = {"budget": 0.1, "epochs": 5} if objective == "robust" else {}
    channel, X = fitted(
        rng, clf, alpha=1, gamma=0, order=order, objective=objective, bases=2, **options
    )
    effects, expected = fit_of(channel).stage.measurement, 0
    for angles, share, table in zip(effects.angles, effects.shares, effects.tables, strict=True):
        circuit = clf.encoding.assign_parameters(X[0])
        for qubit, (theta, phi) in enumerate(angles):
            circuit.rz(-phi, qubit)
            circuit.ry(-theta, qubit)
        assert (table >= 0).all()
        expected += share * table @ DensityMatrix(circuit).probabilities()
    np.testing.assert_allclose(clf.with_noise(channel).predict_proba(X)[0], expected, atol=1e-11)


@pytest.mark.parametrize("route", ["all_qubit", "append"])
def test_runs_in_a_users_own_circuit_and_is_certified_exactly(rng, route):
    clf, _ = classifier(rng)
    channel, X = fitted(rng, clf, objective="margin", bases=3)
    noisy = clf.with_noise(channel)
    circuit, model = own_circuit(clf, X[0], channel, route)
    circuit = transpile(circuit, AerSimulator(noise_model=model))
    np.testing.assert_allclose(exact_outcomes(circuit, model), noisy.predict_proba(X)[0], atol=1e-9)

    ansatz = Operator(clf.ansatz.assign_parameters(clf.weights))
    readout = (np.diag(np.arange(2**clf.num_qubits) % 2 == k) * 1.0 for k in range(2))
    adjoint = channel.to_quantumchannel().adjoint()
    effects = [DensityMatrix(e).evolve(adjoint).evolve(ansatz.adjoint()).data for e in readout]
    written = ag.QuantumClassifier(clf.encoding, readout=ag.Readout.povm(effects))
    for metric in "trace", "infidelity":
        radii = (ag.certify(c, X, metric=metric).radius for c in (noisy, written))
        np.testing.assert_allclose(*radii, atol=1e-8)


@objectives
@pytest.mark.parametrize("placement", [{"order": "pre"}, {}, {"qubits": [1, 0]}], ids=str)
def test_behind_a_devices_noise(rng, objective, placement):
    clf = layered(3, ag.angle_encoding(3), readout=ag.Readout.qubits([0, 1], 3))
    clf = clf.with_noise(device_noise())
    channel, X = fitted(rng, clf, objective=objective, bases=2, **placement)
    noisy = clf.with_noise(channel)
    probabilities, own = noisy.predict_proba(X), np.eye(3, dtype=bool)[np.arange(6) % 3]
    earned = probabilities[own]
    if objective == "margin":
        target = 2 * (1 - 3 * channel.floor) * channel.trace_radius
        earned = np.minimum(earned - np.where(own, 0, probabilities).max(axis=1), target)
    assert earned.mean() == pytest.approx(channel.objective_value, abs=1e-10)
    assert_exact(noisy, X[:1])


@objectives
@pytest.mark.parametrize("qubits", [None, [4, 0, 1, 3]])
def test_fewer_samples_than_dimensions(rng, objective, qubits):
    clf, X, y = layered(5), pure_states(rng, 4, 32), np.arange(4) % 2
    options = {"alpha": 1, "gamma": 0, "objective": objective, "qubits": qubits}
    channel, best = (ag.AlphaGammaChannel(clf, X, y, bases=b, **options) for b in (2, None))
    earned = clf.with_noise(channel).predict_proba(X)[np.arange(4), y]
    if objective == "margin":
        earned = np.minimum(2 * earned - 1, 2 * channel.trace_radius)
    assert earned.mean() == pytest.approx(channel.objective_value, abs=1e-10)
    assert channel.duality_gap == pytest.approx(best.objective_value - earned.mean(), abs=1e-6)


def test_what_cannot_be_reached_is_refused(rng):
    clf = ag.QuantumClassifier(None, QuantumCircuit(2), readout=ag.Readout.qubits([0, 1]))
    clf = clf.with_noise(ReadoutError([[0.98, 0.02], [0.1, 0.9]]))
    options = {"alpha": 1, "gamma": 0, "bases": 1}
    assert ag.AlphaGammaChannel(clf, BELL, range(4), **options).floor > 0.01
    with pytest.raises(ValueError, match="equal_floors=True"):
        ag.AlphaGammaChannel(clf, BELL, range(4), equal_floors=False, **options)
    with pytest.raises(ValueError, match="bases=200 on 20 qubits"):
        ag.AlphaGammaChannel(
            layered(20, ag.angle_encoding(20)), np.eye(2, 20), [0, 1], **options | {"bases": 200}
        )
