import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import CXGate
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import CouplingMap
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, amplitude_damping_error
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import qiskit_alphagamma as ag
from qiskit_alphagamma.channels.staged_error import StagedError
from qiskit_alphagamma.operators.low_rank import LowRankEffects
from qiskit_alphagamma.operators.stages import MeasurePrepare
from tests.execution.test_running import READOUTS, classifier, gate_noise, staged
from tests.oracles.aer import assert_drawn_from, count_array, exact_outcomes
from tests.oracles.random_objects import pure_states

pytestmark = pytest.mark.filterwarnings(
    "ignore:The gates .* are outside", "ignore:.*QubitProperties"
)

MANILA = FakeManilaV2()


def quiet_line(num_qubits):
    """A device that needs routing and has no noise, so that `predict_proba` is the reference."""
    return GenericBackendV2(
        num_qubits, coupling_map=CouplingMap.from_line(num_qubits), noise_info=False
    )


def imported_from_manila(rng, readout):
    """A classifier on three of the device's wires, in the device's own gates."""
    clf, X = classifier(rng)
    circuit = clf.encoding.compose(clf.ansatz)
    circuit = transpile(circuit, MANILA, initial_layout=[4, 2, 3], seed_transpiler=0)
    # A label would hide its gate from an attached noise model.
    circuit.data = [
        item.replace(operation=CXGate()) if item.label else item for item in circuit.data
    ]
    arguments = circuit, clf.input_params, clf.weight_params, clf.weights
    return ag.QuantumClassifier.from_circuit(*arguments, readout=readout), X


@pytest.mark.parametrize("inputs", ["mixed", "amplitude", "partly_amplitude", "angle"])
def test_attached_noise_follows_its_qubits_through_routing(rng, inputs):
    clf, X = classifier(rng, inputs, readout=ag.Readout.qubits([2, 0]))
    noisy = (
        clf.with_noise(staged(rng, "dense", 2, num_classes=3), order="pre", qubits=[2, 0])
        .with_noise(amplitude_damping_error(0.3), order="pre")
        .with_noise(ag.DepolarizingChannel(0.2, 3))
        .with_noise(staged(rng, "channel", 2), qubits=[0, 2])
    )
    for each in (noisy, noisy.with_noise(gate_noise())):
        circuit, noise_model = ag.to_aer(each, X[0], backend=quiet_line(4))
        np.testing.assert_allclose(
            exact_outcomes(circuit, noise_model), each.predict_proba(X)[0], atol=1e-9
        )


@pytest.mark.parametrize("name", ["qubits", "sum"])
def test_a_device_gives_what_its_attached_noise_model_predicts(rng, name):
    clf, X = imported_from_manila(rng, READOUTS[name](rng))
    noisy = clf.with_noise(staged(rng, "low_rank", 3, strength=0.95), order="pre")
    expected = noisy.with_noise(NoiseModel.from_backend(MANILA)).predict_proba(X)
    assert abs(expected - noisy.predict_proba(X)).max() > 1e-3
    circuit, noise_model = ag.to_aer(noisy, X[0], backend=MANILA)
    if name == "qubits":
        result = (
            AerSimulator(noise_model=noise_model)
            .run(circuit, shots=50_000, seed_simulator=0)
            .result()
        )
        assert_drawn_from(count_array(result.get_counts(), 4), expected[0])
    else:
        np.testing.assert_allclose(exact_outcomes(circuit, noise_model), expected[0], atol=1e-9)
    assert_drawn_from(ag.sample(noisy, X, shots=50_000, seed=0, backend=MANILA), expected)


def test_a_transpiled_circuit_has_only_noisy_gates_and_is_what_sample_runs(rng):
    clf, X = classifier(rng, "amplitude", readout=READOUTS["povm"](rng))
    circuit, noise_model = ag.to_aer(clf, X[0], backend=MANILA)
    assert {"cx", "sx", "measure"} <= set(noise_model.noise_instructions)
    for item in circuit.data:
        wires = tuple(circuit.find_bit(qubit).index for qubit in item.qubits)
        if item.name not in ("unitary", "diagonal", "measure"):
            assert MANILA.target.instruction_supported(item.name, wires)
            assert item.label is None
    expected = exact_outcomes(circuit, noise_model)[:5]
    assert abs(expected - clf.predict_proba(X)[0]).max() > 2e-3
    assert_drawn_from(ag.sample(clf, X[0], shots=100_000, seed=0, backend=MANILA)[0], expected)


def test_an_attached_noise_model_keeps_its_physical_qubits(rng):
    clf, X = imported_from_manila(rng, ag.Readout.qubits([2, 0]))
    noisy = clf.with_noise(NoiseModel.from_backend(MANILA))
    np.testing.assert_allclose(
        exact_outcomes(*ag.to_aer(noisy, X[0])), noisy.predict_proba(X)[0], atol=1e-9
    )
    smaller = ag.to_aer(clf, X[0], backend=quiet_line(3))
    np.testing.assert_allclose(exact_outcomes(*smaller), clf.predict_proba(X)[0], atol=1e-9)


def test_a_wide_channel_runs_beside_a_devices_kraus_errors(rng):
    backend = GenericBackendV2(12, coupling_map=CouplingMap.from_line(12), seed=0)
    x = pure_states(rng, 1, 4096)
    # Class 1 for the state x, and class 0 for all that is orthogonal to it.
    effects = LowRankEffects(x, np.array([[[0.0]], [[1.0]]]), np.array([1.0, 0.0]))
    stage = MeasurePrepare(1, effects, np.eye(2, 4096), tuple(range(12)))
    clf = ag.QuantumClassifier(None, QuantumCircuit(12)).with_noise(
        StagedError(stage, label_prefix="test")
    )
    circuit, noise_model = ag.to_aer(clf, x, backend=backend)
    noise_model.add_all_qubit_quantum_error(amplitude_damping_error(0.1), "unused")
    result = AerSimulator(noise_model=noise_model).run(circuit, shots=8, seed_simulator=0).result()
    assert result.get_counts() == {"1": 8}
    assert ag.sample(clf, x, shots=8, seed=0, backend=backend).tolist() == [[0, 8]]


def test_a_backend_that_does_not_fit_is_refused(rng):
    clf, X = classifier(rng)
    with pytest.raises(ValueError, match="has 2 qubits, and the classifier needs 3"):
        ag.to_aer(clf, X[0], backend=quiet_line(2))
    with pytest.raises(TypeError, match="with_noise"):
        ag.sample(clf, X, shots=1, backend=NoiseModel())
