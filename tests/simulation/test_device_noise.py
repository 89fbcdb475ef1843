import numpy as np
import pytest
from hypothesis import given, settings
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import RXGate, real_amplitudes, zz_feature_map
from qiskit.quantum_info import DensityMatrix, random_quantum_channel
from qiskit_aer import AerSimulator
from qiskit_aer.noise import (
    NoiseModel,
    QuantumError,
    ReadoutError,
    amplitude_damping_error,
    depolarizing_error,
)
from qiskit_ibm_runtime.fake_provider import FakeGuadalupeV2, FakeManilaV2

import qiskit_alphagamma as ag
from qiskit_alphagamma.classifier import model_of
from qiskit_alphagamma.simulation import density
from tests.oracles.circuits import aer_probabilities, finite_differences, random_reuploading
from tests.oracles.random_objects import generators

from_circuit = ag.QuantumClassifier.from_circuit


def assert_gradient(clf, X):
    y = np.zeros(len(X), int)
    slopes = finite_differences(lambda Z: -np.log(clf.predict_proba(Z)[:, 0]), X)
    np.testing.assert_allclose(clf.loss_gradient(X, y), slopes, rtol=1e-5, atol=1e-6)


def model_with(**errors):
    model = NoiseModel(basis_gates=["u", "cx", "rx", "ry", "h"])
    for name, error in errors.items():
        model.add_all_qubit_quantum_error(error, name)
    return model


@settings(max_examples=8)
@given(generators)
def test_random_circuits_and_errors(rng):
    circuit, x, w = random_reuploading(rng, 3, size=5)
    circuit = transpile(circuit, basis_gates=["u", "cx"], optimization_level=0)
    errors = [QuantumError(random_quantum_channel(2**n, seed=rng)) for n in (1, 2)]
    weak = [
        QuantumError([(QuantumCircuit(e.num_qubits), 0.97), (e.circuits[0], 0.03)]) for e in errors
    ]
    model = model_with(u=weak[0], cx=weak[1])
    model.add_quantum_error(amplitude_damping_error(0.1), "u", [1], warnings=False)
    X, weights = rng.normal(size=(2, 3)), rng.normal(size=4)
    clf = from_circuit(circuit, x, w, weights, readout=ag.Readout.qubits([2, 0])).with_noise(model)
    expected = aer_probabilities(circuit, x, w, X, weights, [2, 0], model)
    np.testing.assert_allclose(clf.predict_proba(X), expected, rtol=0, atol=1e-9)
    assert_gradient(clf, X)


@pytest.mark.parametrize(
    ("backend", "layout"), [(FakeManilaV2, [4, 0, 2]), (FakeGuadalupeV2, [12, 7, 10])]
)
def test_fake_device(rng, backend, layout):
    backend, encoding, ansatz = backend(), zz_feature_map(3), real_amplitudes(3, reps=2)
    x, w = list(encoding.parameters), list(ansatz.parameters)
    circuit = transpile(encoding.compose(ansatz), backend, initial_layout=layout, seed_transpiler=1)
    wire = circuit.layout.final_index_layout()[1]
    circuit.delay(16000, wire)
    X, weights = rng.normal(size=(3, 3)), rng.normal(size=len(w))
    clf = from_circuit(circuit, x, w, weights, readout=ag.Readout.qubits([1]))
    assert clf.num_qubits <= 5

    # Aer gives exact probabilities before a measurement, so its errors are applied by hand.
    model = NoiseModel.from_backend(backend)
    entries = [e for e in model.to_dict()["errors"] if e["operations"] == ["measure"]]
    entries = {e["type"]: e for e in entries if list(e["gate_qubits"][0]) == [wire]}
    before = aer_probabilities(circuit, x, w, X, weights, [wire], model)
    if "qerror" in entries:
        relaxation = QuantumError.from_dict(entries["qerror"])
        before = [DensityMatrix(np.diag(p)).evolve(relaxation).probabilities() for p in before]
    expected = before @ np.array(entries["roerror"]["probabilities"])
    noisy = clf.with_noise(model)
    np.testing.assert_allclose(noisy.predict_proba(X), expected, rtol=0, atol=1e-9)
    assert abs(clf.predict_proba(X) - expected).max() > 1e-3
    np.testing.assert_array_equal(noisy.without_noise().predict_proba(X), clf.predict_proba(X))
    assert_gradient(noisy, X)


def test_errors_of_measuring_agree_with_shots(rng):
    model = model_with(measure=amplitude_damping_error(0.3))
    model.add_all_qubit_readout_error([[0.9, 0.1], [0.3, 0.7]])
    model.add_readout_error([[0.6, 0.4], [0, 1]], [1], warnings=False)
    encoding, row = ag.angle_encoding(2), [2.0, 1.1]
    clf = ag.QuantumClassifier(encoding, readout=ag.Readout.qubits([0, 1])).with_noise(model)
    circuit = encoding.assign_parameters(row).measure_all(inplace=False)
    result = AerSimulator(noise_model=model).run(circuit, shots=40000, seed_simulator=1).result()
    shares = [result.get_counts()[f"{b:02b}"] / 40000 for b in range(4)]
    np.testing.assert_allclose(clf.predict_proba(row)[0], shares, atol=0.01)


def test_labels_replace_names_as_in_aer(rng):
    x = ParameterVector("x", 2)
    circuit = QuantumCircuit(2)
    circuit.append(RXGate(x[0], label="special"), [0])
    circuit.append(RXGate(x[1], label="special"), [1])
    circuit.unitary(np.eye(4)[[0, 3, 2, 1]], [1, 0], label="mine")
    circuit.ry(0.4, 0)
    model = model_with(
        rx=depolarizing_error(0.5, 1),
        special=amplitude_damping_error(0.3),
        mine=depolarizing_error(0.2, 2),
    )
    X = rng.normal(size=(2, 2))
    clf = from_circuit(circuit, x, [], []).with_noise(model)
    np.testing.assert_allclose(
        clf.predict_proba(X), aer_probabilities(circuit, x, [], X, [], [0], model), atol=1e-9
    )


def test_wrapped_gates_get_their_own_error_or_those_of_their_contents(rng):
    inner = QuantumCircuit(1, name="box")
    inner.ry(0.7, 0)
    damping, X = amplitude_damping_error(0.4), rng.normal(size=(2, 1))
    clf = ag.QuantumClassifier(ag.angle_encoding(1), QuantumCircuit(1).compose(inner.to_gate()))
    for model in (model_with(box=damping), model_with(ry=damping)):
        np.testing.assert_allclose(
            clf.with_noise(model).predict_proba(X), clf.with_noise(damping).predict_proba(X)
        )


@pytest.mark.parametrize("features", [3, 70])
def test_amplitude_encoding_followed_by_noisy_gates(rng, features):
    encoding = ag.amplitude_encoding(features)
    encoding.h(0)
    encoding.cx(1, 0)
    X, model = rng.normal(size=(2, features)), model_with(cx=depolarizing_error(0.3, 2))
    clf = ag.QuantumClassifier(encoding)
    noisy = clf.with_noise(model, ideal_gates=["amplitude_encoding"])
    np.testing.assert_allclose(noisy.predict_proba(X), 0.7 * clf.predict_proba(X) + 0.15)
    assert_gradient(noisy, X)


def test_recomputing_states_gives_the_same_gradient(rng):
    clf = ag.QuantumClassifier(zz_feature_map(3)).with_noise(_cx_only())
    X = rng.normal(size=(2, 3))
    kept = clf.loss_gradient(X, [0, 1])
    program = model_of(clf).narrowed.encoding.program
    program.density = density.DensitySimulator(3, program.gates, kept_bytes=0)
    np.testing.assert_allclose(clf.loss_gradient(X, [0, 1]), kept, atol=1e-14)


def _cx_only():
    model = model_with(cx=depolarizing_error(0.05, 2))
    model.add_basis_gates(["p"])
    return model


def test_a_model_that_would_not_fire_is_refused():
    clf = ag.QuantumClassifier(ag.angle_encoding(2))
    with pytest.raises(ValueError, match=r"touches no gate.*\['cx'\].*\['rx'\]"):
        clf.with_noise(_cx_only())
    with pytest.raises(ValueError, match="touches no gate"):
        clf.with_noise(NoiseModel.from_backend(FakeManilaV2()))
    with pytest.raises(ValueError, match="touches no gate"):
        clf.with_noise(NoiseModel())
    joint = model_with(rx=depolarizing_error(0.1, 1))
    joint.add_readout_error(ReadoutError(np.full((4, 4), 0.25)), [0, 1])
    with pytest.raises(ValueError, match="joint readout error"):
        clf.with_noise(joint)


def test_an_error_of_the_wrong_width_is_refused():
    ansatz = QuantumCircuit(2)
    ansatz.unitary(np.eye(4), [0, 1], label="wide")
    with pytest.raises(ValueError, match="'wide' an error on 1 qubits"):
        ag.QuantumClassifier(None, ansatz).with_noise(model_with(wide=depolarizing_error(0.1, 1)))


def test_gates_outside_the_basis_are_refused():
    clf = ag.QuantumClassifier(zz_feature_map(2))
    with pytest.raises(ValueError, match=r"\['h'\] are outside"):
        clf.with_noise(NoiseModel.from_backend(FakeManilaV2()))


def test_errors_on_a_missing_label_are_refused():
    model = model_with(rx=depolarizing_error(0.1, 1), typo=depolarizing_error(0.1, 1))
    with pytest.raises(ValueError, match=r"\['typo'\] never fire"):
        ag.QuantumClassifier(ag.angle_encoding(1)).with_noise(model)


def test_the_model_is_copied(rng):
    model, X = _cx_only(), rng.normal(size=(2, 2))
    clf = ag.QuantumClassifier(zz_feature_map(2))
    noisy, expected = clf.with_noise(model), clf.with_noise(_cx_only()).predict_proba(X)
    model.add_all_qubit_readout_error([[0.5, 0.5], [0.5, 0.5]])
    np.testing.assert_array_equal(noisy.with_weights([]).predict_proba(X), expected)
