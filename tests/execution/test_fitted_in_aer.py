"""Synthesized channels, from the public constructor to Aer's results."""

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, amplitude_damping_error
from qiskit_aer.primitives import SamplerV2

import qiskit_alphagamma as ag
from tests.execution.test_running import (
    MISREADING,
    READOUTS,
    assert_exact,
    assert_run_in_aer,
    classifier,
)
from tests.oracles.aer import assert_drawn_from, count_array, exact_outcomes


def fitted(rng, clf, count=6, **options):
    X = rng.normal(size=(count, clf.num_features))
    y = np.arange(count) % clf.num_classes
    return ag.AlphaGammaChannel(clf, X, y, **({"alpha": 0.8, "gamma": 0.12} | options)), X


def own_circuit(clf, x, channel, route):
    """The circuit that a user writes, with the channel put in by `route`, and its noise model."""
    parts = [clf.encoding.assign_parameters(x), clf.ansatz.assign_parameters(clf.weights)]
    noise = QuantumCircuit(clf.num_qubits)
    noise.append(channel if route == "append" else channel.marker(), channel.qubits)
    parts.insert(1 if channel.order == "pre" else 2, noise)
    circuit = QuantumCircuit(clf.num_qubits, 1)
    for part in parts:
        circuit.compose(part, inplace=True)
    circuit.measure(0, 0)
    model = NoiseModel()
    if route == "all_qubit":
        model.add_all_qubit_quantum_error(channel, channel.label)
    elif route == "local":
        model.add_quantum_error(channel, channel.label, channel.qubits)
    return circuit, model


@pytest.mark.parametrize("order", ["pre", "post"])
@pytest.mark.parametrize("num_qubits", [1, 2, 3, 4, 5])
def test_to_aer_gives_predict_proba_exactly_and_by_shots(rng, num_qubits, order):
    clf, _ = classifier(rng, num_qubits=num_qubits)
    channel, X = fitted(rng, clf, order=order)
    noisy = clf.with_noise(channel)
    assert_exact(noisy, X, range(4))
    circuit, model = ag.to_aer(noisy, X[1])
    sampler = SamplerV2(seed=0, options={"backend_options": {"noise_model": model}})
    counts = sampler.run([circuit], shots=4000).result()[0].data.meas.get_counts()
    assert_drawn_from(count_array(counts, 2), noisy.predict_proba(X)[1])


@pytest.mark.parametrize("order", ["pre", "post"])
@pytest.mark.parametrize(
    ("route", "levels"), [("all_qubit", range(4)), ("append", range(4)), ("local", [0])]
)
def test_a_users_own_circuit_gives_predict_proba(rng, order, route, levels):
    clf, _ = classifier(rng)
    channel, X = fitted(rng, clf, order=order)
    circuit, model = own_circuit(clf, X[0], channel, route)
    expected = clf.with_noise(channel).predict_proba(X)[0]
    for level in levels:
        transpiled = transpile(circuit, AerSimulator(noise_model=model), optimization_level=level)
        np.testing.assert_allclose(exact_outcomes(transpiled, model), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("readout", "options"),
    [
        ("modulo", {"gamma": 0.1, "equal_floors": False}),
        ("qubits", {"objective": "margin", "qubits": [0, 2]}),
        ("sum", {"order": "pre"}),
        ("joint", {"alpha": 1, "gamma": 0}),
        ("parity", {"order": "pre", "qubits": [1], "gamma": 0}),
        ("pauli", {"alpha": 0, "equal_floors": False}),
    ],
)
def test_every_route_of_synthesis(rng, readout, options):
    clf, _ = classifier(rng, readout=READOUTS[readout](rng))
    clf = clf if clf.readout.table is None else clf.with_noise(MISREADING)
    channel, X = fitted(rng, clf, count=8, **options)
    assert_exact(clf.with_noise(channel), X)


@pytest.mark.parametrize("order", ["pre", "post"])
def test_a_low_rank_channel_behind_a_circuit(rng, order):
    clf, _ = classifier(rng, num_qubits=9)
    channel, X = fitted(rng, clf, count=3, order=order)
    noisy = clf.with_noise(channel)
    assert_run_in_aer(noisy, X[:2], 150)


@pytest.mark.parametrize("readout", ["modulo", "pauli", "sum"])
@pytest.mark.parametrize("qubits", [None, [9, 2, 1, 0, 4, 3, 8, 7, 6]])
def test_aer_draws_all_shots_of_a_wide_last_channel_from_one_run(rng, readout, qubits):
    clf, _ = classifier(rng, num_qubits=10, readout=READOUTS[readout](rng))
    channel, X = fitted(rng, clf, count=3, qubits=qubits)
    noisy = clf.with_noise(channel).with_noise(amplitude_damping_error(0.2))
    noisy = noisy if clf.readout.table is None else noisy.with_noise(MISREADING)
    circuit, model = ag.to_aer(noisy, X[0] + 0.2)
    result = AerSimulator(noise_model=model).run(circuit, shots=1, seed_simulator=0).result()
    assert result.results[0].metadata["measure_sampling"]
    result = AerSimulator(noise_model=model).run(circuit, shots=10**5, seed_simulator=0).result()
    counts = count_array(result.get_counts(), clf.num_classes)
    assert_drawn_from(counts, noisy.predict_proba(X[0] + 0.2)[0])


def test_a_channel_that_cannot_tell_its_samples_apart(rng):
    clf, X = classifier(rng, num_qubits=6)
    channel = ag.AlphaGammaChannel(clf, X[[0, 0]], [0, 1], alpha=0.8, gamma=0.1)
    assert_exact(clf.with_noise(channel), X)


def test_a_fitted_channel_is_characterized_on_its_own_qubits(rng):
    clf, _ = classifier(rng, readout=ag.Readout.qubits([2]))
    channel, _ = fitted(rng, clf, qubits=[2, 1])
    result = ag.characterize_noise(channel, clf.readout)
    assert (result.alpha_lower, result.alpha, result.gamma) == pytest.approx((0.76, 0.76, 0.12))
