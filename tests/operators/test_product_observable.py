"""Parities and Pauli strings on more qubits than a state can have."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit.library import efficient_su2, real_amplitudes
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import SparsePauliOp
from qiskit.transpiler import CouplingMap
from qiskit_aer.noise import NoiseModel, ReadoutError, amplitude_damping_error, depolarizing_error
from qiskit_aer.primitives import EstimatorV2
from qiskit_machine_learning.algorithms import NeuralNetworkClassifier
from qiskit_machine_learning.neural_networks import EstimatorQNN
from qiskit_machine_learning.optimizers import OptimizerResult

import qiskit_alphagamma as ag

WIDTH = 30
EXACT_MPS = {
    "method": "matrix_product_state",
    "enable_truncation": False,
    "matrix_product_state_truncation_threshold": 0.0,
}


def chain(readout, rng):
    ansatz = efficient_su2(WIDTH, ["rx", "ry"], reps=1, entanglement="linear")
    weights = rng.normal(0, 0.05, ansatz.num_parameters)
    return ag.QuantumClassifier(ag.angle_encoding(WIDTH), ansatz, readout=readout, weights=weights)


def test_a_string_on_a_hundred_qubits_agrees_with_matrix_product_states(rng):
    letters, wires = rng.choice(list("IXYZ"), 100), rng.permutation(100).tolist()
    ansatz = efficient_su2(100, reps=2, entanglement="linear")
    for letter, wire in zip(letters[::-1], wires, strict=True):
        # Without these turns, the expectation would be zero to rounding.
        ansatz.ry(np.pi / 2 * (letter == "X"), wire)
        ansatz.rx(-np.pi / 2 * (letter == "Y"), wire)
    op = SparsePauliOp(["".join(letters), "I" * 100], [-2, 0.5])
    encoding, weights, x = ag.angle_encoding(100), rng.normal(0, 0.05, 600), rng.normal(0, 0.1, 100)
    readout = ag.Readout.observable(op, wires)
    clf = ag.QuantumClassifier(encoding, ansatz, readout=readout, weights=weights)
    circuit = encoding.assign_parameters(x).compose(ansatz.assign_parameters(weights))
    estimator = EstimatorV2(options={"backend_options": EXACT_MPS})
    expected = estimator.run([(circuit, op.apply_layout(wires))]).result()[0].data.evs
    assert expected < -0.1
    np.testing.assert_allclose(clf.decision_function([x]), expected, rtol=0, atol=1e-10)
    np.testing.assert_allclose(clf.predict_proba([x])[0, 1], (1 + expected / 2.5) / 2, atol=1e-10)


def device_model():
    model = NoiseModel(["rx", "ry", "rz", "cx"])
    model.add_all_qubit_quantum_error(depolarizing_error(0.02, 2), "cx")
    model.add_all_qubit_quantum_error(amplitude_damping_error(0.03), "measure")
    model.add_all_qubit_readout_error([[0.99, 0.01], [0.04, 0.96]])
    return model


@pytest.mark.parametrize(
    ("noise", "order"),
    [
        (amplitude_damping_error(0.05), "post"),
        (amplitude_damping_error(0.05), "pre"),
        (ReadoutError([[0.98, 0.02], [0.05, 0.95]]), None),
        (device_model(), None),
    ],
)
def test_noisy_blocks_multiply_and_are_saved(noise, order, rng, tmp_path):
    """The string on ten separate blocks is the product of what a small classifier gives each."""
    block = efficient_su2(3, reps=1)
    block = block.assign_parameters(rng.normal(0, 0.2, block.num_parameters))
    block.ry(1.4, 2)
    block.rx(-1.7, 1)
    ansatz = QuantumCircuit(WIDTH)
    for first in range(0, WIDTH, 3):
        ansatz.compose(block, range(first, first + 3), inplace=True)
    small, wide = (
        ag.QuantumClassifier(
            ag.angle_encoding(len(label)), circuit, readout=ag.Readout.observable(label)
        ).with_noise(noise, order=order)
        for circuit, label in ((block, "XYZ"), (ansatz, "XYZ" * 10))
    )
    X = rng.normal(0, 0.2, (2, WIDTH))
    expected = small.decision_function(X.reshape(-1, 3)).reshape(2, -1).prod(axis=1)
    assert abs(expected).min() > 1e-4
    np.testing.assert_allclose(wide.decision_function(X), expected, rtol=0, atol=1e-13)
    ag.save(wide, tmp_path / "wide.agz")
    loaded = ag.load(tmp_path / "wide.agz")
    np.testing.assert_array_equal(loaded.predict_proba(X), wide.predict_proba(X))


def test_ranges_under_damping_have_their_closed_form():
    """Each factor has the eigenvalues 1 and −0.8, so the product runs from −0.8 to 1."""
    clf = ag.QuantumClassifier(ag.angle_encoding(WIDTH), readout=ag.Readout.parity(range(WIDTH)))
    damped = clf.with_noise(amplitude_damping_error(0.1))
    found = ag.characterize(damped.with_noise(ag.DepolarizingChannel(0.2, WIDTH)))
    assert found.alpha == pytest.approx(0.8 * 0.9)
    # The depolarizer comes last, so it mixes in the even odds of the undamped parity.
    assert found.gamma == pytest.approx(0.1)


def test_a_parity_trains_and_its_certificates_survive_attack(rng):
    clf = chain(ag.Readout.parity(range(WIDTH)), rng)
    X, y = rng.normal(0, 0.05, (12, WIDTH)), np.arange(12) % 2
    X[:, -1] += 1.2 * y
    trained = ag.train(clf, X, y, epochs=40, learning_rate=0.03)
    assert clf.score(X, y) < trained.score(X, y) == 1

    step = 1e-6 * rng.normal(size=X.shape)
    up, down = (-np.log(trained.predict_proba(X + s)[range(12), y]) for s in (step, -step))
    slopes = (trained.loss_gradient(X, y) * step).sum(axis=1)
    np.testing.assert_allclose(slopes, (up - down) / 2, rtol=0, atol=1e-12)

    radius = ag.certify(trained, X[:1], y[:1], metric="l2").radius[0]
    assert ag.pgd(trained, X[:1], y[:1], budget=radius, norm="l2").accuracy == 1
    assert ag.pgd(trained, X[:1], y[:1], budget=2 * radius, norm="l2").accuracy == 0
    assert ag.certify(trained, X[:1], metric="trace").radius[0] > 0


def keep(fun, x0, jac=None, bounds=None):
    """An optimizer that stays where it starts."""
    result = OptimizerResult()
    result.x = x0
    return result


def test_an_estimator_network_comes_in_with_its_default_observable(rng):
    encoding, ansatz = ag.angle_encoding(WIDTH), real_amplitudes(WIDTH, reps=1)
    network = EstimatorQNN(
        circuit=encoding.compose(ansatz),
        input_params=encoding.parameters,
        weight_params=ansatz.parameters,
        estimator=EstimatorV2(options={"backend_options": EXACT_MPS}),
        default_precision=0.0,
    )
    weights, X = rng.normal(0, 0.1, 2 * WIDTH), rng.normal(0, 0.2, (2, WIDTH))
    source = NeuralNetworkClassifier(network, optimizer=keep, initial_point=weights)
    clf = ag.QuantumClassifier.from_qiskit_ml(source.fit(X, np.array([-1, 1])))
    np.testing.assert_allclose(clf.decision_function(X), network.forward(X, weights)[:, 0], 1e-10)


def test_what_needs_a_table_of_outcomes_is_refused_by_name(rng):
    clf = chain(ag.Readout.parity(range(WIDTH)), rng)
    with pytest.raises(ValueError, match="readout has 30 qubits"):
        ag.deploy(clf, GenericBackendV2(WIDTH, coupling_map=CouplingMap.from_line(WIDTH), seed=0))
    with pytest.raises(ValueError, match=r"readout .* 30 qubits"):
        ag.to_aer(clf, np.zeros(WIDTH))
    with pytest.raises(ValueError, match=r"noise.* 30 qubits"):
        clf.with_noise(depolarizing_error(0.1, 2), qubits=[0, 1]).predict(np.zeros((1, WIDTH)))
