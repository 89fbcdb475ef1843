import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.library import RZZGate, real_amplitudes, zz_feature_map
from qiskit.primitives import StatevectorSampler
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError, amplitude_damping_error, depolarizing_error
from qiskit_ibm_runtime.fake_provider import FakeManilaV2, FakeOsaka
from sklearn.decomposition import PCA

import qiskit_alphagamma as ag
from tests.execution.deployment.cases import (
    QUIET,
    chi_square_p_value,
    run,
    three_classes,
    with_bases,
    with_fitted,
)
from tests.oracles.aer import exact_outcomes
from tests.oracles.random_objects import povm

MANILA = FakeManilaV2()

KINDS = {
    "plain": lambda rng, clf, X: clf,
    "depolarizing": lambda rng, clf, X: clf.with_noise(ag.DepolarizingChannel(0.3, 3)),
    "bases": lambda rng, clf, X: with_bases(rng, clf),
    "general": lambda rng, clf, X: with_fitted(clf, X),
    "measured_qubits": lambda rng, clf, X: with_fitted(clf, X, qubits=[2, 0]),
}
OTHER_NOISE = {
    "depolarizing_first": lambda rng, clf, X: clf.with_noise(
        depolarizing_error(0.3, 3), order="pre"
    ),
    "part": lambda rng, clf, X: clf.with_noise(ag.DepolarizingChannel(0.3, 2), qubits=[1, 2]),
    "damping": lambda rng, clf, X: clf.with_noise(amplitude_damping_error(0.3)),
    "damping_first": lambda rng, clf, X: clf.with_noise(amplitude_damping_error(0.3), order="pre"),
    "rotation": lambda rng, clf, X: clf.with_noise(ag.random_rotation_channel(0.2, 1.4)),
    "misreading": lambda rng, clf, X: clf.with_noise(ReadoutError([[0.9, 0.1], [0.3, 0.7]])),
    "one_basis": lambda rng, clf, X: with_bases(rng, clf, 1),
    "general_first": lambda rng, clf, X: with_fitted(clf, X, order="pre"),
}


@pytest.fixture(scope="module")
def osaka():
    return FakeOsaka()


@pytest.mark.parametrize("kind", KINDS | OTHER_NOISE)
def test_a_device_without_noise_runs_the_classifier_itself(rng, kind):
    clf, X = three_classes(rng)
    noisy = (KINDS | OTHER_NOISE)[kind](rng, clf, X)
    model = ag.deploy(noisy, QUIET).classifier
    np.testing.assert_allclose(model.predict_proba(X), noisy.predict_proba(X), atol=1e-6)
    assert model.classes.tolist() == ["b", "c", "a"]


@pytest.mark.parametrize("noise", [None, depolarizing_error(0.2, 3)])
@pytest.mark.parametrize(
    "readout",
    [
        ag.Readout.observable(SparsePauliOp(["XZY", "IZY", "XII"], [1, -0.5, 0.2])),
        ag.Readout.observable(SparsePauliOp(["XIY", "ZII"], [1, 0.5])),
        ag.Readout.povm(povm(np.random.default_rng(0), 5, 4), [2, 0]),
    ],
    ids=["pauli", "joint", "povm"],
)
def test_every_readout(rng, readout, noise):
    ansatz, X = ag.strongly_entangling_layers(3, 1), rng.normal(size=(5, 3))
    clf = ag.QuantumClassifier(ag.angle_encoding(3), ansatz, rng.normal(size=9), readout=readout)
    clf = clf.with_noise(noise) if noise else clf
    model = ag.deploy(clf, QUIET).classifier
    np.testing.assert_allclose(model.predict_proba(X), clf.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_counts_agree_with_the_model_on_a_device_with_cx(rng, kind):
    clf, X = three_classes(rng)
    noisy, X = KINDS[kind](rng, clf, X), X[:3]
    deployment = ag.deploy(noisy, MANILA)
    result = run(MANILA, deployment.pubs(X, shots=8000, seed=0))
    counts = deployment.counts(result, seed=0)
    assert counts.sum(axis=1).tolist() == [8000] * 3
    assert chi_square_p_value(counts, deployment.classifier.predict_proba(X)) > 1e-3
    if kind != "bases":
        assert chi_square_p_value(counts, noisy.predict_proba(X)) < 1e-3


def test_counts_agree_with_the_model_on_a_device_with_ecr(rng, osaka):
    clf, X = three_classes(rng, ag.amplitude_encoding(7))
    deployment = ag.deploy(with_bases(rng, clf), osaka)
    counts = deployment.counts(run(osaka, deployment.pubs(X[:2], shots=8000, seed=0)), seed=0)
    assert chi_square_p_value(counts, deployment.classifier.predict_proba(X[:2])) > 1e-3


@pytest.mark.parametrize("encoding", [None, ag.amplitude_encoding(7)], ids=["zz", "amplitude"])
def test_the_model_of_noisy_bases_is_exactly_what_aer_runs(rng, encoding):
    clf, X = three_classes(rng, encoding)
    noisy, model = with_bases(rng, clf), NoiseModel()
    model.add_all_qubit_quantum_error(amplitude_damping_error(0.05), ["sx", "rz"])
    model.add_all_qubit_quantum_error(depolarizing_error(0.03, 2), "cx")
    deployment = ag.deploy(noisy, AerSimulator(noise_model=model))
    ((circuit, values, _),) = deployment.pubs(X[:1], shots=10**4, seed=0)
    bases = noisy.noise[0].stages[0]
    prepared = ag.QuantumClassifier(None, clf.ansatz, clf.weights, readout=clf.readout)
    given_outcome = 0.95 * prepared.predict_proba(bases.prepared) + 0.05 * np.array([2, 1, 1]) / 4
    in_each_basis = values[np.sort(np.unique(values, axis=0, return_index=True)[1])]
    expected = sum(
        share * table @ exact_outcomes(circuit.assign_parameters(row), model) @ given_outcome
        for share, table, row in zip(
            bases.measurement.shares, bases.measurement.tables, in_each_basis, strict=True
        )
    )
    np.testing.assert_allclose(deployment.classifier.predict_proba(X[:1])[0], expected, atol=1e-9)


def test_shallow_noise_adds_no_two_qubit_gate(rng):
    clf, X = three_classes(rng)
    plain = ag.deploy(clf, MANILA)
    assert plain.two_qubit_gates == plain.circuit.count_ops()["cx"] > 8
    assert f"{plain.two_qubit_gates} two-qubit gates, depth {plain.circuit.depth()}" in repr(plain)
    for kind in ("depolarizing", "depolarizing_first", "part", "damping", "misreading"):
        noisy = (KINDS | OTHER_NOISE)[kind](rng, clf, X)
        assert ag.deploy(noisy, MANILA).two_qubit_gates == plain.two_qubit_gates
    assert ag.deploy(with_bases(rng, clf), MANILA).two_qubit_gates < plain.two_qubit_gates


def test_each_shot_picks_its_own_basis(rng):
    clf, X = three_classes(rng)
    noisy = with_bases(rng, clf)
    deployment, rows = ag.deploy(noisy, QUIET), X[:1].repeat(300, axis=0)
    ((_, values, shots),) = deployment.pubs(rows, shots=1, seed=0)
    assert shots == 1
    chosen = np.sort(np.unique(values, axis=0, return_counts=True)[1])
    assert chi_square_p_value(chosen[None], np.array([[1, 2, 3]]) / 6) > 1e-3
    assert np.array_equal(deployment.pubs(rows, shots=1, seed=0)[0][1], values)
    assert not np.array_equal(*(deployment.pubs(rows, shots=1)[0][1] for _ in range(2)))


def test_the_classes_of_the_bits_are_unpredictable_unless_seeded(rng):
    clf, X = three_classes(rng)
    deployment = ag.deploy(clf.with_noise(ag.DepolarizingChannel(0.5, 3)), QUIET)
    result = StatevectorSampler(seed=0).run(deployment.pubs(X[:4], shots=2000)).result()
    assert np.array_equal(*(deployment.counts(result, seed=3) for _ in range(2)))
    assert not np.array_equal(*(deployment.counts(result) for _ in range(2)))


def test_the_majority_of_the_shots_needed_is_the_class(rng):
    clf, X = three_classes(rng)
    deployment = ag.deploy(clf, MANILA)
    needed = deployment.shots_needed(X[:6], confidence=0.9).astype(int)
    for shots, chances in zip(needed, deployment.classifier.predict_proba(X[:6]), strict=True):
        right = np.mean(rng.multinomial(shots, chances, 2000).argmax(axis=1) == chances.argmax())
        assert 0.9 < right < 0.999


def test_raw_features_go_through_the_preprocessing(rng):
    clf, _ = three_classes(rng, ag.amplitude_encoding(7))
    raw = rng.normal(size=(20, 9))
    clf = clf.with_preprocessing(PCA(7).fit(raw))
    deployment = ag.deploy(clf, QUIET)
    np.testing.assert_allclose(deployment.classifier.predict_proba(raw), clf.predict_proba(raw))
    result = StatevectorSampler(seed=0).run(deployment.pubs(raw[:2], shots=4000)).result()
    assert chi_square_p_value(deployment.counts(result), clf.predict_proba(raw[:2])) > 1e-3


def test_pooling_by_measurement_runs_as_controlled_gates(rng):
    x, circuit = ParameterVector("x", 2), QuantumCircuit(2, 1)
    circuit.ry(x[0], 0)
    circuit.ry(x[1], 1)
    circuit.measure(1, 0)
    with circuit.if_test((0, 1)):
        circuit.rx(1.1, 0)
    clf = ag.QuantumClassifier.from_circuit(circuit, x, [], None, readout=ag.Readout.qubits([0]))
    X = rng.normal(size=(4, 2))
    np.testing.assert_allclose(
        ag.deploy(clf, QUIET).classifier.predict_proba(X), clf.predict_proba(X)
    )


def test_angles_that_are_long_sums(rng):
    x, circuit = ParameterVector("x", 20), QuantumCircuit(1)
    weights, X = rng.normal(size=20), rng.normal(size=(4, 20))
    circuit.ry(sum(float(w) * each for w, each in zip(weights, x, strict=True)), 0)
    deployment = ag.deploy(ag.QuantumClassifier.from_circuit(circuit, x, [], None), QUIET)
    expected = np.sin(X @ weights / 2) ** 2
    np.testing.assert_allclose(deployment.classifier.predict_proba(X)[:, 1], expected)
    counts = deployment.counts(
        StatevectorSampler(seed=0).run(deployment.pubs(X, shots=999)).result()
    )
    np.testing.assert_allclose(counts[:, 1] / 999, expected, atol=0.06)
    assert (
        ag.certify_counts(counts, metric="l2", classifier=deployment.source, X=X).radius.max() > 0
    )


@pytest.mark.parametrize("options", [{}, {"basis_gates": ["rz", "sx", "cx"]}])
def test_a_simulator_without_noise_is_a_device(rng, options):
    clf, X = three_classes(rng)
    noisy = with_bases(rng, clf)
    model = ag.deploy(noisy, AerSimulator(**options)).classifier
    np.testing.assert_allclose(model.predict_proba(X), noisy.predict_proba(X), atol=1e-9)


def test_a_circuit_in_the_devices_gates_runs_as_it_stands(rng):
    clf, X = three_classes(rng)
    circuit = clf.encoding.compose(clf.ansatz)
    circuit.delay(1600, 1)
    circuit = transpile(circuit, MANILA, initial_layout=[4, 3, 2], seed_transpiler=1)
    arguments = circuit, clf.input_params, clf.weight_params, clf.weights
    placed = ag.QuantumClassifier.from_circuit(*arguments, readout=ag.Readout.qubits([1]))
    model = NoiseModel.from_backend(MANILA)
    expected = placed.with_noise(model).predict_proba(X)
    used = FakeManilaV2()
    used.run(QuantumCircuit(1).measure_all(inplace=False), shots=1).result()
    for backend in (used, AerSimulator.from_backend(MANILA)):
        np.testing.assert_allclose(ag.deploy(placed, backend).classifier.predict_proba(X), expected)


def test_no_feature_turns_a_gate_whose_angle_is_limited():
    backend, encoding = GenericBackendV2(2, noise_info=False), ag.angle_encoding(2)
    pairs, limits = dict.fromkeys([(0, 1), (1, 0)]), [(0, np.pi / 2)]
    backend.target.add_instruction(RZZGate(Parameter("t")), pairs, angle_bounds=limits)
    encoding.rzz(encoding.parameters[0], 0, 1)
    encoding.h(0)
    clf, X = ag.QuantumClassifier(encoding), [[2.5, 0.4]]
    deployment = ag.deploy(clf, backend)
    assert "rzz" not in deployment.circuit.count_ops()
    np.testing.assert_allclose(deployment.classifier.predict_proba(X), clf.predict_proba(X))


def test_a_hundred_qubits(rng, osaka):
    x, circuit = ParameterVector("x", 100), QuantumCircuit(100)
    for qubit in range(100):
        circuit.ry(x[qubit], qubit)
    for qubit in range(0, 100, 4):
        circuit.cx(qubit + 1, qubit)
    clf = ag.QuantumClassifier(circuit).with_noise(ag.DepolarizingChannel(0.1, 1), qubits=[0])
    deployment, X = ag.deploy(clf, osaka), rng.uniform(0, 0.6, (2, 100))
    ((circuit, values, _),) = deployment.pubs(X, shots=10)
    assert (circuit.num_qubits, values.shape) == (127, (2, 100))
    error = abs(deployment.classifier.predict_proba(X) - clf.predict_proba(X))
    assert 0 < error.max() < 0.3


@pytest.mark.parametrize(("num_qubits", "cause"), [(5, "of its lead"), (7, "too many qubits")])
def test_a_channel_that_would_cost_its_lead_points_to_bases(rng, num_qubits, cause):
    ansatz, X = real_amplitudes(num_qubits, reps=1), rng.uniform(size=(12, num_qubits))
    clf = ag.QuantumClassifier(zz_feature_map(num_qubits), ansatz, np.ones(2 * num_qubits))
    with pytest.raises(ValueError, match=f"{cause}.*bases=4"):
        ag.deploy(with_fitted(clf, X), MANILA if num_qubits == 5 else QUIET)


def test_what_no_device_runs_is_refused_by_name(rng):
    clf, X = three_classes(rng)
    deployment, model = ag.deploy(clf, MANILA), NoiseModel()
    model.add_all_qubit_readout_error([[0.9, 0.1], [0, 1]])
    ansatz = QuantumCircuit(1)
    ansatz.append(amplitude_damping_error(0.1), [0])
    for call, message in [
        (lambda: ag.deploy(ag.QuantumClassifier(None, QuantumCircuit(2)), MANILA), "states"),
        (lambda: ag.deploy(clf.with_noise(model), MANILA), "NoiseModel attached"),
        (lambda: ag.deploy(ag.QuantumClassifier(ag.angle_encoding(6)), MANILA), "has 5 qubits"),
        (lambda: ag.deploy(ag.QuantumClassifier(ag.angle_encoding(1), ansatz), MANILA), "an error"),
        (lambda: deployment.pubs(X, shots=0), "shots=0"),
        (lambda: deployment.pubs(X, shots=1, draws=5), "smoothed"),
        (lambda: deployment.pubs(X[:, :2], shots=1), "features"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
