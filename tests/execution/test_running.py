import pickle

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import (
    CXGate,
    PermutationGate,
    StatePreparation,
    UCRYGate,
    efficient_su2,
)
from qiskit.quantum_info import (
    DensityMatrix,
    SparsePauliOp,
    Statevector,
    random_quantum_channel,
)
from qiskit_aer import AerSimulator
from qiskit_aer.noise import (
    NoiseModel,
    ReadoutError,
    amplitude_damping_error,
    coherent_unitary_error,
    depolarizing_error,
)
from qiskit_aer.primitives import SamplerV2

import qiskit_alphagamma as ag
from qiskit_alphagamma.channels.staged_error import StagedError
from tests.channels.stages import random_stage
from tests.oracles.aer import assert_drawn_from, count_array, exact_outcomes
from tests.oracles.random_objects import mixed_states, povm, pure_states

pytestmark = pytest.mark.filterwarnings("ignore:.*QubitProperties")

MISREADING = ReadoutError([[0.9, 0.1], [0.25, 0.75]])


def staged(rng, kind, num_qubits, **options):
    return StagedError(random_stage(rng, kind, num_qubits, **options), label_prefix="test")


def ansatz(num_qubits):
    """Swaps, and instructions that Aer does not run as they are."""
    circuit, weights = QuantumCircuit(num_qubits), ParameterVector("w", 2 * num_qubits)
    for qubit in range(num_qubits):
        circuit.u(weights[2 * qubit], 0.4, weights[2 * qubit + 1], qubit)
    for qubit in range(num_qubits - 1):
        circuit.append(CXGate(label="named", ctrl_state=qubit % 2), [qubit, qubit + 1])
        circuit.cry(weights[qubit] / 2, qubit + 1, qubit)
        circuit.swap(qubit, qubit + 1)
    if num_qubits == 3:
        circuit.append(PermutationGate([2, 0, 1]), circuit.qubits)
        circuit.append(UCRYGate([0.3, 1.2]), [2, 0])
        circuit.append(StatePreparation([0.6, 0.8j]), [1])
        circuit.iswap(0, 1)
    return circuit


def classifier(rng, inputs="angle", num_qubits=3, readout=None):
    """A classifier with random weights, and two inputs for it."""
    dim, layers = 2**num_qubits, ansatz(num_qubits)
    weights = rng.uniform(0, 3, layers.num_parameters)
    if inputs == "reuploading":
        x, circuit = ParameterVector("x", 2), QuantumCircuit(num_qubits)
        for _ in range(2):
            circuit.ry(x[0] * x[1].arccos(), 0)
            circuit.rx(x[1] * layers.parameters[0], num_qubits - 1)
            circuit.compose(layers, inplace=True)
        clf = ag.QuantumClassifier.from_circuit(
            circuit, x, layers.parameters, weights, readout=readout
        )
        return clf, rng.uniform(-1, 1, (2, 2))
    if inputs == "amplitude":
        encoding = ag.amplitude_encoding(dim - 1 or 1)
    elif inputs == "partly_amplitude":
        encoding = QuantumCircuit(num_qubits)
        encoding.h(1)
        encoding.compose(ag.amplitude_encoding(3), [2, 0], inplace=True)
        encoding.cx(1, 0)
    else:
        encoding = ag.angle_encoding(num_qubits) if inputs == "angle" else None
    clf = ag.QuantumClassifier(encoding, layers, weights, readout=readout)
    if encoding is None:
        return clf, (pure_states if inputs == "pure" else mixed_states)(rng, 2, dim)
    return clf, rng.normal(size=(2, clf.num_features))


def assert_exact(clf, X, levels=()):
    """The circuit gives `predict_proba`, as it is and after transpiling at each of `levels`."""
    circuit, noise_model = ag.to_aer(clf, X[0])
    simulator = AerSimulator(noise_model=noise_model)
    expected = np.zeros(2**circuit.num_clbits)
    expected[: clf.num_classes] = clf.predict_proba(X)[0]
    for each in (circuit, *(transpile(circuit, simulator, optimization_level=i) for i in levels)):
        np.testing.assert_allclose(exact_outcomes(each, noise_model), expected, atol=1e-9)


def assert_run_in_aer(clf, X, shots):
    """Aer's shots of each row's circuit follow `predict_proba`."""
    for row, expected in zip(X, clf.predict_proba(X), strict=True):
        circuit, noise_model = ag.to_aer(clf, row)
        job = AerSimulator(noise_model=noise_model).run(circuit, shots=shots, seed_simulator=0)
        assert_drawn_from(count_array(job.result().get_counts(), clf.num_classes), expected)


def gate_noise():
    model = NoiseModel(["rz", "sx", "cx", "h", "ucry", "state_preparation", "amplitude_encoding"])
    model.add_all_qubit_quantum_error(amplitude_damping_error(0.1), ["rx", "u"])
    model.add_all_qubit_quantum_error(depolarizing_error(0.1, 2), ["swap", "named", "cry", "iswap"])
    model.add_all_qubit_quantum_error(depolarizing_error(0.2, 1), ["ry"])
    model.add_quantum_error(amplitude_damping_error(0.4), "u", [1], warnings=False)
    model.add_quantum_error(coherent_unitary_error([[0.8, -0.6], [0.6, 0.8]]), "measure", [0])
    model.add_readout_error(MISREADING, [0])
    return model


READOUTS = {
    "qubits": lambda rng: ag.Readout.qubits([2, 0]),
    "modulo": lambda rng: ag.Readout.qubits([1, 0, 2], 3),
    "parity": lambda rng: ag.Readout.parity([0, 2]),
    "unreached": lambda rng: ag.Readout.from_function(lambda b: 4 * (b == 1), [2, 0]),
    "pauli": lambda rng: ag.Readout.observable("YIX"),
    "sum": lambda rng: ag.Readout.observable(SparsePauliOp(["XZY", "IZY", "XII"], [1, -0.5, 0.2])),
    "joint": lambda rng: ag.Readout.observable(SparsePauliOp(["XIY", "ZII"], [1, 0.5])),
    "povm": lambda rng: ag.Readout.povm(povm(rng, 5, 4), [2, 0]),
}


@pytest.mark.parametrize(
    "inputs", ["pure", "mixed", "amplitude", "partly_amplitude", "angle", "reuploading"]
)
def test_every_kind_of_input(rng, inputs):
    clf, X = classifier(rng, inputs, readout=ag.Readout.qubits([0, 1, 2]))
    assert_exact(clf, X, [3])
    noisy = clf.with_noise(staged(rng, "dense", 2, num_classes=3), qubits=[2, 1])
    expected = [exact_outcomes(*ag.to_aer(noisy, row)) for row in X]
    assert_drawn_from(ag.sample(noisy, X, shots=10**6, seed=0), expected)


@pytest.mark.parametrize("name", READOUTS)
def test_every_readout_writes_the_class_index(rng, name):
    clf, X = classifier(rng, readout=READOUTS[name](rng))
    assert_exact(clf, X, [2])
    if clf.readout.table is not None:
        assert_exact(clf.with_noise(MISREADING), X)
        assert_exact(clf.with_noise(gate_noise()), X)


@pytest.mark.parametrize("inputs", ["mixed", "partly_amplitude", "angle"])
def test_stacked_noise_of_every_kind_gives_predict_proba_at_every_level(rng, inputs):
    clf, X = classifier(rng, inputs, readout=ag.Readout.qubits([2, 0]))
    noisy = (
        clf.with_noise(amplitude_damping_error(0.2), order="pre")
        .with_noise(random_quantum_channel(4, rank=2, seed=1), qubits=[2, 0])
        .with_noise(gate_noise())
        .with_noise(staged(rng, "projective", 2, num_classes=3), order="pre", qubits=[1, 0])
        .with_noise(ag.DepolarizingChannel(0.1, 3))
        .with_noise(ag.random_rotation_channel(0.1, 0.9), qubits=[0])
        .with_noise(staged(rng, "channel", 1), qubits=[1, 2])
        .with_noise(ReadoutError(0.7 * np.eye(4) + 0.3 * rng.dirichlet(np.ones(4), 4)))
    )
    assert_exact(noisy, X, range(4))


def test_the_circuit_runs_in_the_sampler_with_or_without_its_noise_model(rng):
    clf, X = classifier(rng, readout=READOUTS["modulo"](rng))
    noisy = clf.with_noise(staged(rng, "rotated", 3, num_classes=3)).with_noise(MISREADING)
    circuit, noise_model = pickle.loads(pickle.dumps(ag.to_aer(noisy, X[:1])))
    for options in ({"noise_model": noise_model}, {"method": "statevector"}):
        sampler = SamplerV2(seed=1, options={"backend_options": options})
        counts = sampler.run([circuit], shots=1500).result()[0].data.meas.get_counts()
        assert_drawn_from(count_array(counts, 3), noisy.predict_proba(X)[0])


def test_one_state_in_each_form(rng):
    clf, X = classifier(rng, "pure", 2)
    for x in (Statevector(X[0]), DensityMatrix(X[0]), DensityMatrix(X[0]).data, list(X[0])):
        np.testing.assert_allclose(exact_outcomes(*ag.to_aer(clf, x)), clf.predict_proba(X)[0])


def test_a_channel_on_twelve_qubits(rng):
    stage = random_stage(rng, "low_rank", 12, num_classes=3, strength=0.9, rank=2)
    stage.prepared[:] = np.eye(3, 4096)
    clf = ag.QuantumClassifier(None, QuantumCircuit(12), readout=ag.Readout.qubits([0, 1]))
    noisy = clf.with_noise(StagedError(stage, label_prefix="test"))
    X = stage.measurement.basis[:1]
    assert_run_in_aer(noisy, X, 200)


def test_a_wide_circuit_without_noise_is_sampled_at_once(rng):
    clf, X = classifier(rng, num_qubits=14, readout=ag.Readout.observable("X" * 14))
    assert_run_in_aer(clf, X, 20_000)


def test_a_circuit_too_deep_for_a_tensor_network_is_sampled_in_aer(rng):
    scrambler = efficient_su2(13, reps=5, entanglement="circular")
    scrambler.assign_parameters(rng.normal(size=scrambler.num_parameters), inplace=True)
    # With its inverse, the ansatz does nothing, so qubit 0 alone gives the right answer.
    ansatz = scrambler.compose(scrambler.inverse())
    clf = ag.QuantumClassifier(ag.angle_encoding(13), ansatz)
    noisy = clf.with_noise(amplitude_damping_error(0.3), order="pre")
    X = np.full((1, 13), 2.0)
    with pytest.raises(ValueError, match="too costly"):
        noisy.predict_proba(X)
    one = 0.7 * np.sin(1.0) ** 2
    assert_drawn_from(ag.sample(noisy, X, shots=300, seed=0), [[1 - one, one]])


def parity_under(noise, num_qubits):
    """From 13 qubits on, noise that turns phases into populations is past `predict_proba`."""
    readout = ag.Readout.parity(range(num_qubits))
    clf = ag.QuantumClassifier(ag.angle_encoding(num_qubits), readout=readout)
    return clf.with_noise(noise, qubits=[0])


def test_noise_past_the_limit_of_predict_proba_is_sampled_in_aer():
    noise, X = random_quantum_channel(2, rank=2, seed=3), np.zeros((2, 13))
    X[:, 0], X[1, 5] = 1.0, np.pi
    clf, expected = parity_under(noise, 13), parity_under(noise, 1).predict_proba([1.0])[0]
    with pytest.raises(ValueError, match="limit"):
        clf.predict_proba(X)
    assert_drawn_from(ag.sample(clf, X, shots=1000, seed=0), [expected, expected[::-1]])


@pytest.mark.parametrize("num_qubits", [2, 13], ids=["drawn", "in_aer"])
def test_rows_and_neighbouring_seeds_share_no_shots(num_qubits):
    clf = parity_under(random_quantum_channel(2, rank=2, seed=3), num_qubits)
    X = np.full((16, num_qubits), np.pi / 2)
    rows = ag.sample(clf, X, shots=64, seed=0)
    seeds = np.concatenate([ag.sample(clf, X[0], shots=64, seed=seed) for seed in range(16)])
    # Independent counts differ with a variance of 32, and those that share shots by at most 1.
    for counts in (rows, seeds):
        assert 4 < np.mean(np.diff(counts[:, 0]) ** 2) < 100
    np.testing.assert_array_equal(ag.sample(clf, X[:3], shots=64, seed=0), rows[:3])
    assert ag.sample(clf, X[0], shots=7).sum() == 7


def test_bad_arguments_are_named(rng):
    clf, X = classifier(rng, "reuploading", 2)
    wide = ag.QuantumClassifier(ag.angle_encoding(24)).with_noise(ag.DepolarizingChannel(0.1, 24))
    for call, message in [
        (lambda: ag.to_aer(clf, X), "x holds 2 samples"),
        (lambda: ag.to_aer(clf, [0.5, 2]), "an angle of the circuit is undefined"),
        (lambda: ag.to_aer(clf, [0.5, np.nan]), "NaN|nan"),
        (lambda: ag.to_aer(wide, np.ones(24)), "ancillas.*25 qubits"),
        (lambda: ag.sample(clf, X, shots=0), "shots=0"),
        (lambda: ag.sample(clf, X, shots=10**9), "shots=1000000000"),
        (lambda: ag.sample(clf, X, shots=1, seed=-1), "seed=-1"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(TypeError, match="QuantumClassifier"):
        ag.to_aer(ansatz(2), X[0])
