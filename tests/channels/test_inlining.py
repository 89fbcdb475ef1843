"""Aer must never diagonalise an error of three qubits or more: that can kill the process."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.library import CCXGate, DiagonalGate, PauliGate
from qiskit.quantum_info import DensityMatrix, Kraus, Statevector
from qiskit_aer import AerSimulator
from qiskit_aer.noise import (
    NoiseModel,
    PauliLindbladError,
    QuantumError,
    amplitude_damping_error,
    depolarizing_error,
)

import qiskit_alphagamma as ag
from qiskit_alphagamma.channels.inlining import inline_wide_errors
from tests.channels.stages import image
from tests.channels.test_staged_error import METHODS, model_with, random_error, swapping_circuit
from tests.oracles.aer import assert_drawn_from, count_array, final_state


class GuardedSimulator(AerSimulator):
    """Fails on the models whose errors Aer would diagonalise in blocks, whatever the heap."""

    def _execute_circuits(self, aer_circuits, noise_model, config):
        steps = [
            step
            for error in noise_model.to_dict()["errors"]
            for branch in error["instructions"]
            for step in branch
        ]
        if any(step["name"] == "kraus" for step in steps):
            assert max(qubit for step in steps for qubit in step["qubits"]) < 2
        return super()._execute_circuits(aer_circuits, noise_model, config)


def test_a_fitted_channel_of_five_qubits_with_few_shots(rng):
    ansatz, X = ag.strongly_entangling_layers(5, 2), rng.normal(size=(100, 32))
    clf = ag.QuantumClassifier(ag.amplitude_encoding(32), ansatz, rng.normal(size=30))
    channel = ag.AlphaGammaChannel(clf, X, np.arange(100) % 2, alpha=0.9, gamma=0.05)
    circuit = QuantumCircuit(5)
    circuit.h(range(5))
    expected = image(channel.stage(channel.qubits), DensityMatrix(circuit).data).diagonal().real
    circuit.append(channel.marker(), range(5))
    circuit.measure_all()
    result = GuardedSimulator(noise_model=model_with(channel)).run(circuit, shots=10).result()
    assert result.results[0].metadata["method"] == "statevector"
    assert_drawn_from(count_array(result.get_counts(), 32), expected)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("route", ["marker", "append", "twice"])
@pytest.mark.parametrize("kind", ["dense", "depolarizer"])
def test_every_method_draws_from_the_channel(rng, kind, route, method):
    error, circuit = random_error(rng, kind, 3), QuantumCircuit(4)
    circuit.initialize(Statevector(swapping_circuit(rng, 4)))
    if method == "density_matrix":
        circuit = swapping_circuit(rng, 4)
    state = DensityMatrix(circuit).evolve(error, [3, 0, 1])
    model = NoiseModel() if route == "append" else model_with(error)
    model.add_all_qubit_quantum_error(amplitude_damping_error(0.5), "unused")
    if route == "twice":
        model.add_all_qubit_quantum_error(error, error.label, warnings=False)
        state = state.evolve(error, [3, 0, 1])
    circuit.append(error if route == "append" else error.marker(), [3, 0, 1])
    circuit.measure_all()
    simulator = GuardedSimulator(method=method, noise_model=model, seed_simulator=0)
    counts = simulator.run(circuit, shots=600).result().get_counts()
    assert_drawn_from(count_array(counts, 16), state.probabilities())


def test_errors_on_gates_follow_aers_own_matching(rng):
    ours, other = random_error(rng, "dense", 3), depolarizing_error(0.3, 3)
    circuit = swapping_circuit(rng, 3)
    circuit.ccx(0, 1, 2)
    circuit.ccx(2, 0, 1)
    circuit.append(CCXGate(label="named"), [1, 2, 0])
    circuit.append(CCXGate(label="quiet"), [1, 2, 0])
    circuit.barrier(label="named")
    states = []
    for error in (ours, type(other)(ours.to_quantumchannel())):
        model = NoiseModel()
        model.add_all_qubit_quantum_error(error, ["ccx", "named"])
        model.add_quantum_error(other, "ccx", [2, 0, 1], warnings=False)
        states.append(final_state(circuit, model))
    np.testing.assert_allclose(*states, atol=1e-7)


def test_parameters_are_bound_and_the_callers_objects_stay_as_they_were(rng):
    error, angle, circuit = random_error(rng, "dense", 3), Parameter("a"), QuantumCircuit(3)
    circuit.append(error.marker(), range(3))
    circuit.ry(angle, 1)
    circuit.save_probabilities()
    model, before = model_with(error), circuit.copy()
    simulator = GuardedSimulator(method="density_matrix", noise_model=model)
    result = simulator.run(circuit, parameter_binds=[{angle: [0.7]}]).result()
    turn = QuantumCircuit(3)
    turn.ry(0.7, 1)
    expected = DensityMatrix.from_label("000").evolve(error).evolve(turn).probabilities()
    np.testing.assert_allclose(result.data()["probabilities"], expected, atol=1e-12)
    assert (circuit, model) == (before, model_with(error))


def test_depolarizing_alone_still_runs_on_the_stabilizer_method():
    channel, circuit = ag.DepolarizingChannel(1, 3), QuantumCircuit(3)
    circuit.append(channel.marker(), range(3))
    circuit.measure_all()
    simulator = AerSimulator(method="stabilizer", noise_model=model_with(channel))
    assert len(simulator.run(circuit, shots=200, seed_simulator=0).result().get_counts()) == 8


def test_a_marker_in_a_branch_fires_only_there(rng):
    error, circuit = random_error(rng, "dense", 3), QuantumCircuit(4, 4)
    circuit.h(3)
    circuit.measure(3, 3)
    with circuit.if_test((3, 1)):
        circuit.append(error.marker(), range(3))
    circuit.measure(range(3), range(3))
    fired = DensityMatrix.from_label("000").evolve(error).probabilities()
    simulator = GuardedSimulator(noise_model=model_with(error), seed_simulator=0)
    counts = simulator.run(circuit, shots=600).result().get_counts()
    assert_drawn_from(count_array(counts, 16), np.r_[np.eye(8)[0], fired] / 2)


def labelled_diagonal():
    gate = DiagonalGate(np.exp(1j * np.arange(8)))
    gate.label = "named"
    return gate


@pytest.mark.parametrize(
    ("operation", "key"),
    [
        (PauliGate("XYZ"), "XYZ"),
        (PauliGate("XYZ"), "pauli"),
        (labelled_diagonal(), "diagonal"),
        (labelled_diagonal(), "named"),
        (CCXGate(ctrl_state=1), "ccx"),
        (Kraus(np.eye(8)).to_instruction(), "kraus"),
    ],
)
def test_an_error_fires_where_aer_would_fire_its_own(rng, operation, key):
    ours, circuit, states = random_error(rng, "dense", 3), swapping_circuit(rng, 3), []
    circuit.append(operation, [2, 0, 1])
    circuit.save_density_matrix()
    for error in (ours, QuantumError(ours.to_quantumchannel())):
        model = NoiseModel()
        model.add_all_qubit_quantum_error(error, key)
        simulator = AerSimulator(method="density_matrix", noise_model=model, fusion_enable=False)
        states.append(simulator.run(circuit).result().data()["density_matrix"].data)
    np.testing.assert_allclose(*states, atol=1e-7)


def test_a_run_without_a_wide_channel_of_ours_is_left_alone(rng):
    circuits, model = [swapping_circuit(rng, 3)], NoiseModel()
    model.add_all_qubit_quantum_error(depolarizing_error(0.3, 3), "ccx")
    model.add_all_qubit_quantum_error(amplitude_damping_error(0.5), "h")
    model.add_all_qubit_quantum_error(PauliLindbladError(["XYZ"], [0.1]), "cswap")
    model.add_all_qubit_quantum_error(random_error(rng, "dense", 2), "cx")
    same_circuits, same_model = inline_wide_errors(circuits, model)
    assert same_circuits is circuits
    assert same_model is model
