"""Tensor networks against whole states, against Aer, and at widths that only they reach."""

from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import efficient_su2, z_feature_map, zz_feature_map
from qiskit.quantum_info import SparsePauliOp, random_quantum_channel
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, QuantumError, ReadoutError, amplitude_damping_error

import qiskit_alphagamma as ag
from qiskit_alphagamma.classifier import model_of
from qiskit_alphagamma.defences.weight_gradient import WeightGradient
from qiskit_alphagamma.encodings.circuit import ContractedCircuit
from qiskit_alphagamma.simulation.networks.large_steps import LargeSteps
from qiskit_alphagamma.simulation.networks.small_steps import SmallSteps
from qiskit_alphagamma.simulation.routes import contraction_of
from tests.oracles.circuits import (
    STANDARD_GATES,
    bound,
    finite_differences,
    random_circuit,
    random_reuploading,
)


def random_readout(rng, num_qubits):
    qubits = rng.permutation(num_qubits)[: rng.integers(1, min(num_qubits, 3) + 1)].tolist()
    labels = ["".join(rng.choice(list("XYZ"), len(qubits))) for _ in range(2)]
    return [
        ag.Readout.qubits(qubits),
        ag.Readout.parity(qubits),
        ag.Readout.observable(labels[0], qubits),
        ag.Readout.observable(SparsePauliOp(labels, [0.4, 1.1]), qubits),
    ][rng.integers(4)]


def gate_noise(rng):
    model = NoiseModel([gate.name for gate in STANDARD_GATES] + ["unitary", "PauliEvolution"])
    model.add_all_qubit_quantum_error(amplitude_damping_error(0.2), ["u", "rx", "h"])
    model.add_all_qubit_quantum_error(QuantumError(random_quantum_channel(4, seed=rng)), ["cx"])
    return model


def random_classifier(rng, num_qubits, noise):
    circuit, x, w = random_reuploading(rng, num_qubits, size=int(rng.integers(8)))
    readout = random_readout(rng, num_qubits)
    if noise == "between":
        head = QuantumCircuit(num_qubits)
        for i in range(3):
            head.u(x[i], 0.4, x[i - 1], i % num_qubits)
        circuit = head.compose(random_circuit(rng, num_qubits, w, 6))
        for i in range(4):
            circuit.ry(w[i], i % num_qubits)
    else:
        for i in range(4):
            circuit.rx(w[i] + x[i % 3], i % num_qubits)
    clf = ag.QuantumClassifier.from_circuit(circuit, x, w, rng.normal(size=4), readout=readout)
    if noise == "between":
        clf = clf.with_noise(random_quantum_channel(2, seed=rng), order="pre")
        clf = clf.with_noise(ag.DepolarizingChannel(0.3, num_qubits), order="pre")
        return clf.with_noise(random_quantum_channel(2, seed=rng))
    return clf.with_noise(gate_noise(rng)) if noise == "gates" else clf


@given(st.integers(0, 2**32), st.integers(1, 4), st.sampled_from([None, "gates", "between"]))
def test_both_routes_agree(seed, num_qubits, noise):
    rng = np.random.default_rng(seed)
    model = model_of(random_classifier(rng, num_qubits, noise))
    X, coefficients = rng.normal(size=(9, 3)), rng.normal(size=(9, model.num_classes))
    probabilities, pull = model.encoding.measured(model.effects, model.weights).linearize(X)
    in_weights = finite_differences(
        lambda w: np.vdot(replace(model, weights=w).probabilities(X), coefficients),
        model.weights,
    )
    vars(model)["contracted"] = None
    exact_in_weights = WeightGradient(model)(model, X, lambda _, rows: coefficients[rows])
    np.testing.assert_allclose(exact_in_weights, in_weights, atol=1e-5)
    contraction, observables = contraction_of(model.encoding.program, model.remainder)
    for steps in SmallSteps, LargeSteps, partial(LargeSteps, kept_bytes=64):
        executor = steps(contraction.tree)
        contraction.steps = lambda count, executor=executor: executor
        network = ContractedCircuit(
            model.encoding, model.program.angles, contraction, observables, model.weights
        )
        found, found_pull = network.linearize(X)
        np.testing.assert_allclose(found, probabilities, rtol=0, atol=1e-12)
        np.testing.assert_allclose(found_pull(coefficients), pull(coefficients), rtol=0, atol=1e-10)
        found = network.linearize_weights(X)[1](coefficients)
        np.testing.assert_allclose(found, exact_in_weights, rtol=0, atol=1e-10)


def chain(num_qubits, layers, rng):
    """A classifier whose light cone is the whole register."""
    ansatz = efficient_su2(num_qubits, reps=layers, entanglement="linear")
    weights = rng.normal(0, 0.4, ansatz.num_parameters)
    readout = ag.Readout.qubits([num_qubits - 1, num_qubits // 2], 3)
    encoding = zz_feature_map(num_qubits, reps=1, entanglement="linear")
    return ag.QuantumClassifier(encoding, ansatz, readout=readout, weights=weights)


def circuit_of(clf, x):
    circuit = clf.encoding.compose(clf.ansatz)
    return bound(circuit, [*clf.input_params, *clf.weight_params], [*x, *clf.weights])


def test_a_hundred_qubits_agree_with_matrix_product_states(rng):
    ansatz = efficient_su2(100, reps=2, entanglement="linear")
    clf = ag.QuantumClassifier(
        z_feature_map(100, reps=1),
        ansatz,
        readout=ag.Readout.qubits([99, 97]),
        weights=rng.normal(0, 0.1, 600),
    )
    x = rng.normal(0, 0.1, 100)
    circuit = circuit_of(clf, x)
    circuit.save_probabilities([99, 97])
    simulator = AerSimulator(
        method="matrix_product_state",
        enable_truncation=False,
        matrix_product_state_truncation_threshold=0.0,
    )
    circuit = circuit.decompose(["p"])
    expected = simulator.run(circuit, shots=1).result().data()["probabilities"]
    np.testing.assert_allclose(clf.predict_proba([x])[0], expected, rtol=0, atol=1e-10)


def test_gradients_at_width_follow_finite_differences(rng):
    clf, X = chain(30, 1, rng), rng.uniform(2, 3, (2, 30))
    expected = finite_differences(lambda X: -np.log(clf.predict_proba(X)[[0, 1], [2, 0]]), X)
    np.testing.assert_allclose(clf.loss_gradient(X, [2, 0]), expected, atol=1e-7)


def test_noise_on_every_gate_agrees_with_aer(rng):
    clf, model = chain(7, 1, rng), gate_noise(rng)
    x = rng.uniform(2, 3, 7)
    circuit = circuit_of(clf, x)
    circuit.save_probabilities(list(clf.readout.indices))
    simulator = AerSimulator(method="density_matrix", noise_model=model)
    p = simulator.run(circuit, shots=1).result().data()["probabilities"]
    noisy = clf.with_noise(model)
    assert model_of(noisy).contracted
    np.testing.assert_allclose(noisy.predict_proba([x])[0], [p[0] + p[3], p[1], p[2]], atol=1e-12)


def test_the_light_cone_runs_through_the_encoding(rng):
    x, encoding, ansatz = ParameterVector("x", 200), QuantumCircuit(200), QuantumCircuit(200)
    for qubit in range(200):
        encoding.ry(x[qubit], qubit)
    for qubit in range(0, 200, 2):
        encoding.cx(qubit, qubit + 1)
    ansatz.cx(151, 7)
    clf = ag.QuantumClassifier(encoding, ansatz, readout=ag.Readout.qubits([7]))
    clf = clf.with_noise(ag.DepolarizingChannel(0.2, 200), order="pre")
    X = rng.normal(size=(3, 200))
    parity = 0.8 * np.cos(X[:, [6, 7, 150, 151]]).prod(axis=1)
    np.testing.assert_allclose(clf.predict_proba(X)[:, 0], (1 + parity) / 2, atol=1e-14)
    assert model_of(clf).narrowed.num_qubits == 4


def test_a_pooling_network_runs_however_its_qubits_are_numbered(rng):
    """No sweep and no greedy order of the shuffled network is within the limits."""
    ansatz, alive = QuantumCircuit(64), list(range(64))
    while len(alive) > 1:
        pairs = list(pairwise(alive))
        for pair in [*pairs[::2], *pairs[1::2], *pairs[::2]]:
            for gate in ansatz.rxx, ansatz.ryy, ansatz.rzz:
                gate(rng.normal(0, 0.4), *pair)
        alive = alive[1::2]
    X, found = rng.normal(0, 0.5, (1, 64)), []
    for wires in list(range(64)), np.random.default_rng(0).permutation(64).tolist():
        circuits = (QuantumCircuit(64).compose(c, wires) for c in (ag.angle_encoding(64), ansatz))
        clf = ag.QuantumClassifier(*circuits, readout=ag.Readout.qubits([wires[-1]]))
        found.append(clf.predict_proba(X))
    assert abs(found[0][0, 0] - 0.5) > 0.1
    np.testing.assert_allclose(*found, rtol=0, atol=1e-12)


def test_a_circuit_too_costly_either_way_is_refused_with_the_estimate():
    with pytest.raises(ValueError, match=r"too costly.* 40 qubits.*about 10\^\d\d multiplications"):
        ag.QuantumClassifier(ag.angle_encoding(40), ag.strongly_entangling_layers(40, 8))


def test_bounds_under_wide_noise_contain_the_exact_ranges(rng):
    ansatz = efficient_su2(10, reps=1, entanglement="linear")
    weights, readout = rng.normal(size=ansatz.num_parameters), ag.Readout.qubits([9])
    clf = ag.QuantumClassifier(ag.angle_encoding(10), ansatz, readout=readout, weights=weights)
    model = NoiseModel(["ry", "rz", "rx"])
    model.add_all_qubit_quantum_error(
        amplitude_damping_error(0.1).expand(amplitude_damping_error(0.2)), "cx"
    )
    clf = clf.with_noise(model).with_noise(ReadoutError([[0.9, 0.1], [0.05, 0.95]]))
    effects, unit = model_of(clf).effects, np.array([1.0, 0.0])
    (low, high), exact = effects.eigenvalue_range(unit), effects.core.eigenvalue_range(unit)
    assert 0.05 < low <= exact[0] + 1e-12
    assert exact[1] - 1e-12 <= high < 0.9


def test_a_fitted_channel_before_a_wide_ansatz_keeps_to_pure_states(rng):
    clf, X, y = chain(14, 1, rng), rng.uniform(2, 3, (3, 14)), [0, 1, 2]
    channel = ag.AlphaGammaChannel(clf, X, y, alpha=1, gamma=0, order="pre")
    np.testing.assert_array_equal(clf.with_noise(channel).predict(X), y)
