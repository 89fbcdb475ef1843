import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.quantum_info import DensityMatrix, SuperOp
from qiskit_aer import AerSimulator
from qiskit_aer.noise import amplitude_damping_error

from qiskit_alphagamma.execution.dilation import dilate, state_circuit
from qiskit_alphagamma.execution.ideal_gates import change_basis, prepare
from qiskit_alphagamma.execution.naimark import write_outcome
from qiskit_alphagamma.operators.representations import choi_matrix
from qiskit_alphagamma.operators.stages import LocalChannel
from tests.channels.stages import FORMS, KINDS, image, random_effects, random_stage
from tests.oracles.aer import final_state
from tests.oracles.random_objects import generators, ginibre, mixed_states, pure_states


def after_dilation(stage, state, **options):
    """The state of the stage's qubits, having checked that its ancillas are back in |0⟩."""
    dilation = dilate(stage)
    ancillas = np.zeros((2 ** (dilation.num_qubits - len(stage.qubits)),) * 2)
    ancillas[0, 0] = 1
    circuit = dilation.copy_empty_like()
    circuit.set_density_matrix(np.kron(ancillas, state))
    result = final_state(circuit.compose(dilation), **options)[: len(state), : len(state)]
    assert np.trace(result) == pytest.approx(1, abs=1e-12)
    return result


@pytest.mark.parametrize("kind", KINDS)
@given(generators, st.integers(1, 3), st.integers(2, 6), st.sampled_from([0, 0.7, 1]))
def test_the_dilation_is_the_stage(kind, rng, num_qubits, num_classes, strength):
    stage = random_stage(rng, kind, num_qubits, num_classes, strength)
    state = mixed_states(rng, 1, 2**num_qubits)[0]
    np.testing.assert_allclose(after_dilation(stage, state), image(stage, state), atol=1e-11)


@pytest.mark.parametrize("options", [{}, {"fusion_threshold": 1}])
def test_reflections_survive_aers_gate_fusion(rng, options):
    # Fusion starts by default at 8 qubits, and miscomputes a narrow `diagonal` next to an error.
    stage = random_stage(rng, "low_rank", 6, num_classes=3)
    vector = pure_states(rng, 1, 3) @ stage.measurement.basis + pure_states(rng, 1, 64) / 2
    state = DensityMatrix(vector[0] / np.linalg.norm(vector)).data
    result = after_dilation(stage, state, **options)
    np.testing.assert_allclose(result, image(stage, state), atol=1e-12)


def test_the_dilation_keeps_correlations_with_other_qubits(rng):
    stage, state = random_stage(rng, "dense", 2, num_classes=3), pure_states(rng, 1, 8)[0]
    circuit = QuantumCircuit(5).compose(state_circuit(state))
    circuit.compose(dilate(stage), [2, 0, 3, 4], inplace=True)
    superoperator = choi_matrix(stage).reshape([4] * 4).transpose(3, 1, 2, 0).reshape(16, 16)
    expected = DensityMatrix(state).evolve(SuperOp(superoperator), [2, 0])
    np.testing.assert_allclose(final_state(circuit, qubits=range(3)), expected.data, atol=1e-12)


@pytest.mark.parametrize("kind", [*FORMS, "depolarizer"])
def test_a_dilation_has_no_kraus_operators_and_no_wide_error(rng, kind):
    for item in dilate(random_stage(rng, kind, 4, num_classes=3)).data:
        assert item.name in ("unitary", "diagonal", "quantum_channel")
        assert item.name != "quantum_channel" or len(item.qubits) <= 2


def test_the_size_of_a_dilation_is_linear_in_the_rank(rng):
    def size(rank):
        circuit = dilate(random_stage(rng, "low_rank", 9, rank=rank))
        return sum(np.size(item.params) for item in circuit.data)

    assert size(16) - size(8) < 2.2 * (size(8) - size(4))
    assert size(16) < 4**9 / 2


@pytest.mark.parametrize("real", [False, True])
def test_a_wide_measurement_with_ten_classes(rng, real):
    effects = random_effects(rng, "low_rank", 10, 10, rank=5)
    if real:
        effects.basis = np.linalg.qr(rng.normal(size=(1024, 5))).Q.T
    state = pure_states(rng, 1, 5) @ effects.basis + pure_states(rng, 1, 1024) / 2
    state /= np.linalg.norm(state)
    circuit = QuantumCircuit(14)
    prepare(circuit, state, range(10))
    write_outcome(circuit, effects, range(10), range(10, 14))
    circuit.save_probabilities(range(10, 14))
    result = AerSimulator(fusion_threshold=10).run(circuit, shots=1).result().data()
    expected = np.append(effects.probabilities(state)[0], np.zeros(6))
    np.testing.assert_allclose(result["probabilities"], expected, atol=1e-12)


@pytest.mark.parametrize(("num_qubits", "rank"), [(1, 1), (1, 2), (3, 5), (5, 1), (6, 3)])
def test_mixed_states_are_prepared_without_ancillas(rng, num_qubits, rank):
    state = mixed_states(rng, 1, 2**num_qubits, rank)[0]
    np.testing.assert_allclose(final_state(state_circuit(state)), state, atol=1e-12)


def test_a_basis_of_computational_states_needs_no_special_care():
    circuit = QuantumCircuit(6)
    circuit.x(0)
    change_basis(circuit, np.eye(64)[[0, 37, 2]], range(6))
    assert final_state(circuit)[37, 37] == pytest.approx(1)


def test_weak_noise_is_not_rounded_away():
    stage = LocalChannel(np.diag([1, 1 - 2e-10, 1 - 2e-10, 1]), (0,))
    assert 0.5 - after_dilation(stage, np.full((2, 2), 0.5))[0, 1] == pytest.approx(1e-10, rel=1e-3)
    damping = LocalChannel(SuperOp(amplitude_damping_error(0.3)).data, (0,))
    assert len(dilate(damping).data[0].params) == 2


@pytest.mark.parametrize(("rank", "num_qubits"), [(1024, 13), (256, 20)])
def test_an_oversized_basis_is_refused_with_its_memory(rng, rank, num_qubits):
    basis = np.broadcast_to(ginibre(rng, 1), (rank, 2**num_qubits))
    with pytest.raises(ValueError, match=r"GiB of memory.*fewer fitting samples"):
        change_basis(QuantumCircuit(num_qubits), basis, range(num_qubits))
