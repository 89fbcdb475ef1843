import copy
import pickle

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.quantum_info import Choi, DensityMatrix, Kraus, SuperOp, partial_trace
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, QuantumError, amplitude_damping_error
from qiskit_aer.primitives import SamplerV2

from qiskit_alphagamma.channels.staged_error import StagedError
from tests.channels.stages import KINDS, image, random_stage
from tests.oracles.aer import assert_drawn_from, count_array, exact_outcomes, final_state
from tests.oracles.random_objects import mixed_states

METHODS = ["automatic", "statevector", "density_matrix", "matrix_product_state"]


def random_error(rng, kind="dense", num_qubits=2, **options):
    return StagedError(random_stage(rng, kind, num_qubits, **options), label_prefix="test")


def model_with(error):
    model = NoiseModel()
    model.add_all_qubit_quantum_error(error, error.label)
    return model


def swapping_circuit(rng, num_qubits):
    circuit = QuantumCircuit(num_qubits)
    for qubit in range(num_qubits):
        circuit.u(*rng.uniform(0, 3, 3), qubit)
    for qubit in range(num_qubits - 1):
        circuit.cx(qubit, qubit + 1)
        circuit.ry(rng.uniform(0, 3), qubit)
        circuit.swap(qubit, qubit + 1)
    return circuit


@pytest.mark.parametrize("kind", KINDS)
def test_every_representation_is_the_same_channel(rng, kind):
    error, state = random_error(rng, kind, num_classes=3), mixed_states(rng, 1, 4)[0]
    expected = image(error.stage((0, 1)), state)
    assert isinstance(error, QuantumError)
    assert Choi(error).is_cptp()
    for form in (error, Choi(error), Kraus(error), SuperOp(error), QuantumError(error)):
        np.testing.assert_allclose(DensityMatrix(state).evolve(form).data, expected, atol=1e-12)


@pytest.mark.parametrize("route", ["all_qubit", "local", "append"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("qubits", [[1], [1, 2, 0]])
def test_aer_applies_the_channel_once(rng, route, kind, qubits):
    error, state = random_error(rng, kind, len(qubits), num_classes=3), mixed_states(rng, 1, 8)[0]
    model = model_with(error) if route == "all_qubit" else NoiseModel()
    if route == "local":
        model.add_quantum_error(error, error.label, qubits)
    circuit = QuantumCircuit(3)
    circuit.set_density_matrix(state)
    circuit.append(error if route == "append" else error.marker(), qubits)
    expected = DensityMatrix(state).evolve(Choi(error), qubits)
    np.testing.assert_allclose(final_state(circuit, model), expected.data, atol=1e-12)


@pytest.mark.parametrize(
    ("kind", "num_qubits"), [("low_rank", 4), ("low_rank", 5), ("depolarizer", 5)]
)
def test_a_noise_model_holds_a_channel_of_five_qubits(rng, kind, num_qubits):
    error, circuit = random_error(rng, kind, num_qubits), swapping_circuit(rng, num_qubits)
    expected = image(error.stage(tuple(range(num_qubits))), DensityMatrix(circuit).data)
    circuit.append(error.marker(), circuit.qubits)
    np.testing.assert_allclose(final_state(circuit, model_with(error)), expected, atol=1e-12)


@pytest.mark.parametrize("level", range(4))
@pytest.mark.parametrize("route", ["all_qubit", "append"])
def test_the_channel_survives_transpiling_a_circuit_with_swaps(rng, route, level):
    error, before, after = random_error(rng), swapping_circuit(rng, 3), swapping_circuit(rng, 3)
    expected = DensityMatrix(before).evolve(error, [2, 0]).evolve(after).probabilities()
    before.append(error if route == "append" else error.marker(), [2, 0])
    circuit = before.compose(after).measure_all(inplace=False)
    model = model_with(error) if route == "all_qubit" else None
    circuit = transpile(circuit, AerSimulator(noise_model=model), optimization_level=level)
    np.testing.assert_allclose(exact_outcomes(circuit, model), expected, atol=1e-9)


@pytest.mark.parametrize("kind", ["projective", "depolarizer", "channel"])
@pytest.mark.parametrize("method", METHODS)
def test_shots_through_the_sampler_beside_a_kraus_error(rng, kind, method):
    error, circuit = random_error(rng, kind), swapping_circuit(rng, 2)
    expected = DensityMatrix(circuit).evolve(error).probabilities()
    circuit.append(error.marker(), [0, 1])
    circuit.measure_all()
    model = model_with(error)
    model.add_all_qubit_quantum_error(amplitude_damping_error(0.5), "unused")
    sampler = SamplerV2(
        seed=1, options={"backend_options": {"noise_model": model, "method": method}}
    )
    counts = sampler.run([circuit], shots=2000).result()[0].data.meas.get_counts()
    assert_drawn_from(count_array(counts, 4), expected)


def test_an_error_added_twice_fires_twice_and_a_marker_alone_does_nothing(rng):
    error, circuit = random_error(rng), swapping_circuit(rng, 2)
    state = DensityMatrix(circuit)
    circuit.append(error.marker(), [0, 1])
    model = model_with(error)
    model.add_all_qubit_quantum_error(error, error.label, warnings=False)
    assert DensityMatrix(final_state(circuit, model)) == state.evolve(error).evolve(error)
    assert DensityMatrix(final_state(circuit)) == state


@pytest.mark.parametrize("mistake", ["fixed_qubits", "barrier", "measure"])
def test_the_mistakes_that_the_guide_lists_lose_the_noise(rng, mistake):
    error, circuit, model = random_error(rng, "depolarizer"), QuantumCircuit(2), NoiseModel()
    circuit.x(0)
    circuit.swap(0, 1)
    if mistake == "fixed_qubits":
        model.add_quantum_error(error, error.label, [0, 1])
        circuit.append(error.marker(), [0, 1])
    elif mistake == "measure":
        model.add_quantum_error(error, "measure", [0, 1])
        model.add_quantum_error(error, "measure", [1, 0])
    else:
        model.add_all_qubit_quantum_error(error, error.label)
        circuit.barrier(label=error.label)
    circuit.measure_all()
    simulator = AerSimulator(noise_model=model)
    assert simulator.run(transpile(circuit, simulator), shots=200).result().get_counts() == {
        "10": 200
    }


def test_depolarizing_takes_three_short_circuits_without_kraus_operators(rng):
    error = random_error(rng, "depolarizer", 5)
    assert error.probabilities == pytest.approx([0.7, 0.15, 0.15])
    assert {item.name for c in error.circuits for item in c.data} == {"id", "reset", "h", "cx", "x"}
    assert partial_trace(DensityMatrix(error.circuits[1]), [4]) == DensityMatrix(np.eye(16) / 16)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("route", ["all_qubit", "append"])
@pytest.mark.parametrize(("kind", "num_qubits"), [("low_rank", 6), ("depolarizer", 12)])
def test_a_wider_channel_points_to_to_aer(rng, method, route, kind, num_qubits):
    error, circuit = random_error(rng, kind, num_qubits), QuantumCircuit(num_qubits)
    circuit.append(error if route == "append" else error.marker(), circuit.qubits)
    circuit.measure_all()
    model = model_with(error) if route == "all_qubit" else None
    with pytest.raises(ValueError, match="to_aer"):
        AerSimulator(method=method, noise_model=model).run(circuit).result()


@pytest.mark.parametrize("form", [Choi, Kraus])
def test_a_wide_choi_matrix_is_refused_with_its_memory(rng, form):
    with pytest.raises(ValueError, match=r"8 qubits would need 64 GiB.*up to 6 qubits"):
        form(random_error(rng, "low_rank", 8))


def test_bookkeeping_builds_nothing_at_any_width(rng):
    error, other = random_error(rng, "low_rank", 14), random_error(rng, "depolarizer", 14)
    for twin in (error.copy(), copy.copy(error), pickle.loads(pickle.dumps(error))):
        assert (twin, hash(twin), twin.label, twin.id) == (
            error,
            hash(error),
            error.label,
            error.id,
        )
    assert error not in (other, amplitude_damping_error(0.1), None)
    assert error.label.startswith("test")
    assert error.label != other.label
    assert str(error) == repr(error) == "<StagedError on 14 qubits>"
    assert (error.order, error.qubits, error.ideal(), other.ideal()) == (None, None, False, False)
    assert copy.deepcopy(model_with(error)) == model_with(error)
    assert other.stage(tuple(range(1, 15))).qubits == tuple(range(1, 15))


def test_only_the_identity_is_ideal(rng):
    assert model_with(random_error(rng, "depolarizer", strength=1)).is_ideal()
    assert not model_with(random_error(rng, "depolarizer", strength=1 - 1e-9)).is_ideal()


def test_a_channel_cannot_be_changed(rng):
    error = random_error(rng)
    with pytest.raises(AttributeError, match="immutable"):
        error.copy().order = "pre"
    with pytest.raises(AttributeError, match="immutable"):
        del error.label
    error.circuits[0].x(0)
    assert SuperOp(QuantumError(error)) == SuperOp(error)
