import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import CXGate, real_amplitudes, zz_feature_map
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import DensityMatrix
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


def gate_list(circuit):
    return [(item.name, [circuit.find_bit(q).index for q in item.qubits]) for item in circuit.data]


@pytest.mark.parametrize(
    ("encoding", "special"),
    [(zz_feature_map(3), [np.pi, 0.3, 0]), (ag.amplitude_encoding(7), np.eye(7)[2])],
)
def test_the_gates_do_not_depend_on_the_input(rng, encoding, special):
    clf = ag.QuantumClassifier(encoding, real_amplitudes(3, reps=1), rng.normal(size=6))
    rows = special, special + 1e-4 * rng.normal(size=len(special))
    first, second = (ag.to_aer(clf, x, backend=MANILA)[0] for x in rows)
    assert gate_list(first) == gate_list(second)


@pytest.mark.parametrize("kind", ["zz", "amplitude"])
def test_no_label_changes_within_a_radius_from_a_devices_counts(rng, kind):
    encoding = zz_feature_map(3) if kind == "zz" else ag.amplitude_encoding(8)
    clf = ag.QuantumClassifier(encoding, real_amplitudes(3, reps=1), rng.normal(size=6))
    X = rng.uniform(0.2, 1, (12, clf.num_features))
    X[:4, :2] = np.pi if kind == "zz" else 0
    counts = ag.sample(clf, X, shots=10**7, seed=0, backend=MANILA)
    certificate = ag.certify_counts(counts, metric="linf", classifier=clf, X=X)
    assert (certificate.radius[4:] > 0).all()
    # The angles of a preparation jump where a pair of amplitudes is zero, and its noise with them.
    assert (certificate.radius[:4] > 0).all() == (kind == "zz")
    corners = X + certificate.radius[:, None] * rng.choice([-1, 1], (20, *X.shape))
    moved = ag.sample(clf, np.concatenate(corners), shots=10**7, seed=1, backend=MANILA)
    assert (moved.argmax(axis=1).reshape(20, -1) == certificate.predicted).all()


@pytest.mark.parametrize("name", ["qubits", "modulo"])
def test_a_simulator_brings_its_own_noise_model(rng, name):
    clf, X = classifier(rng, readout=READOUTS[name](rng))
    circuit = transpile(clf.encoding.compose(clf.ansatz), basis_gates=["u", "rx", "cx"])
    clf = ag.QuantumClassifier.from_circuit(
        circuit, clf.input_params, clf.weight_params, clf.weights, readout=clf.readout
    )
    model = NoiseModel(["u", "rx", "cx"])
    model.add_all_qubit_quantum_error(amplitude_damping_error(0.05), ["u", "rx", "measure"])
    model.add_all_qubit_readout_error([[0.9, 0.1], [0.3, 0.7]])
    expected, backend = clf.with_noise(model).predict_proba(X), AerSimulator(noise_model=model)
    assert abs(expected - clf.predict_proba(X)).max() > 0.05
    assert_drawn_from(ag.sample(clf, X, shots=10**6, seed=0, backend=backend), expected)
    found = exact_outcomes(*ag.to_aer(clf, X[0], backend=backend))
    np.testing.assert_allclose(found[: clf.num_classes], expected[0], atol=1e-9)


@pytest.mark.parametrize("inputs", ["mixed", "partly_amplitude", "reuploading"])
def test_sample_draws_from_the_circuit_that_aer_runs(rng, inputs):
    clf, X = classifier(rng, inputs, readout=READOUTS["sum"](rng))
    if inputs != "reuploading":
        clf = clf.with_noise(staged(rng, "dense", 2, strength=0.9), order="pre", qubits=[2, 0])
    noisy = clf.with_noise(staged(rng, "channel", 1), qubits=[1]).with_noise(gate_noise())
    expected = exact_outcomes(*ag.to_aer(noisy, X[0], backend=MANILA))
    assert_drawn_from(ag.sample(noisy, X, shots=10**7, seed=0, backend=MANILA)[0], expected)


@pytest.mark.parametrize("inputs", ["mixed", "angle"])
def test_few_shots_of_a_wide_circuit_agree_with_many(rng, inputs):
    """With fewer shots than amplitudes each is followed on its own, through every kind of noise."""
    clf, X = classifier(rng, inputs, 8, ag.Readout.qubits([0, 6]))
    if inputs == "mixed":
        X = 0.7 * DensityMatrix.from_label("0+r10l-1").data + 0.3 * np.diag(np.eye(256)[37])
    noisy = (
        clf.with_noise(staged(rng, "dense", 2, strength=0.8), order="pre", qubits=[1, 0])
        .with_noise(ag.DepolarizingChannel(0.2, 2), order="pre", qubits=[7, 2])
        .with_noise(amplitude_damping_error(0.3), order="pre", qubits=[6])
    )
    backend = GenericBackendV2(8, coupling_map=CouplingMap.from_line(8), seed=0)
    x = X[None] if inputs == "mixed" else X[:1]
    many = ag.sample(noisy, x, shots=10**7, seed=0, backend=backend)[0]
    few = ag.sample(noisy, x.repeat(24, axis=0), shots=250, seed=0, backend=backend)
    assert_drawn_from(few.sum(axis=0), many / 10**7)


@pytest.mark.parametrize("backend", [None, quiet_line(3), AerSimulator()])
def test_an_error_inside_the_circuit_acts(rng, backend):
    ansatz = QuantumCircuit(2)
    ansatz.append(amplitude_damping_error(0.4), [1])
    ansatz.cx(1, 0)
    clf, X = ag.QuantumClassifier(ag.angle_encoding(2), ansatz), [[0.4, 2.5]]
    counts = ag.sample(clf, X, shots=4000, seed=0, backend=backend)
    assert_drawn_from(counts, clf.predict_proba(X))


def test_only_the_light_cone_of_a_wide_circuit_is_simulated(rng):
    encoding = ag.angle_encoding(40)
    encoding.cx(range(1, 40, 2), range(0, 40, 2))
    clf = ag.QuantumClassifier(encoding, readout=ag.Readout.qubits([20]))
    X = rng.normal(size=(2, 40))
    counts = ag.sample(clf, X, shots=10**5, seed=0, backend=quiet_line(40))
    assert_drawn_from(counts, clf.predict_proba(X))
