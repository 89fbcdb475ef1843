import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.quantum_info import (
    PTM,
    Choi,
    DensityMatrix,
    Kraus,
    SparsePauliOp,
    SuperOp,
    random_quantum_channel,
)
from qiskit_aer.noise import (
    NoiseModel,
    PauliError,
    ReadoutError,
    amplitude_damping_error,
    depolarizing_error,
    thermal_relaxation_error,
)

import qiskit_alphagamma as ag
from tests.oracles.circuits import finite_differences, random_reuploading
from tests.oracles.random_objects import generators, pure_states

ENCODING, ANSATZ = ag.angle_encoding(3), ag.strongly_entangling_layers(3, 2)
WEIGHTS = np.arange(18) * 0.37
CLF = ag.QuantumClassifier(ENCODING, ANSATZ, WEIGHTS, readout=ag.Readout.qubits([2, 0], 3))
FLIPS = ReadoutError([[0.9, 0.1], [0.25, 0.75]])
NOISES = [
    (amplitude_damping_error(0.2), None, [[0], [1], [2]]),
    (thermal_relaxation_error(50, 30, 10), [2], [[2]]),
    (PauliError(["I", "Y"], [0.7, 0.3]), [0, 1], [[0], [1]]),
    (depolarizing_error(0.2, 2), [1, 2], [[1, 2]]),
    (Choi(random_quantum_channel(4, seed=1)), [2, 0], [[2, 0]]),
    (PTM(random_quantum_channel(8, seed=2)), None, [[0, 1, 2]]),
]


@given(
    generators,
    st.lists(
        st.tuples(st.sampled_from(NOISES), st.sampled_from(["pre", "post"])), min_size=1, max_size=3
    ),
)
def test_stacked_noise(rng, stack):
    clf, X = CLF, rng.normal(size=(1, 3))
    for (noise, qubits, _), order in stack:
        clf = clf.with_noise(noise, order=order, qubits=qubits)
    state = DensityMatrix(ENCODING.assign_parameters(X[0]))
    for place, circuit in (("pre", QuantumCircuit(3)), ("post", ANSATZ.assign_parameters(WEIGHTS))):
        state = state.evolve(circuit)
        for (noise, _, placements), order in stack:
            for qubits in placements if order == place else ():
                state = state.evolve(SuperOp(noise), qubits)
    expected = np.bincount([0, 1, 2, 0], state.probabilities([2, 0]))
    np.testing.assert_allclose(clf.predict_proba(X)[0], expected, atol=1e-12)
    slopes = finite_differences(lambda Z: -np.log(clf.predict_proba(Z)[:, 1]), X)
    np.testing.assert_allclose(clf.loss_gradient(X, [1]), slopes, atol=1e-7)
    np.testing.assert_array_equal(clf.without_noise().predict_proba(X), CLF.predict_proba(X))


def test_readout_errors(rng):
    clf = ag.QuantumClassifier(ENCODING, ANSATZ, WEIGHTS, readout=ag.Readout.qubits([2, 0]))
    X, joint = rng.normal(size=(2, 3)), rng.dirichlet(np.ones(4), 4)
    clean, flips = clf.predict_proba(X), FLIPS.probabilities
    np.testing.assert_allclose(
        clf.with_noise(FLIPS).predict_proba(X), clean @ np.kron(flips, flips)
    )
    stacked = clf.with_noise(FLIPS, qubits=[0]).with_noise(ReadoutError(joint))
    np.testing.assert_allclose(stacked.predict_proba(X), clean @ np.kron(flips, np.eye(2)) @ joint)


def test_readout_error_follows_the_change_of_basis(rng):
    clf, X = (
        ag.QuantumClassifier(ENCODING, readout=ag.Readout.observable("-IYI")),
        rng.normal(size=(2, 3)),
    )
    np.testing.assert_allclose(
        clf.with_noise(FLIPS).predict_proba(X), clf.predict_proba(X) @ FLIPS.probabilities
    )


def test_wide_registers_need_no_matrices(rng):
    X = rng.uniform(0, 0.4, (2, 16))
    clf = ag.QuantumClassifier(ag.angle_encoding(16), readout=ag.Readout.parity(range(16)))
    noisy = clf.with_noise(depolarizing_error(0.01, 1)).with_noise(ag.DepolarizingChannel(0.2, 16))
    np.testing.assert_allclose(
        noisy.predict_proba(X) @ [1, -1], 0.8 * (0.99 * np.cos(X)).prod(axis=1)
    )
    with pytest.raises(ValueError, match="full matrices on 16 qubits"):
        clf.with_noise(random_quantum_channel(2, seed=0)).predict(X)


def reuploading():
    return ag.QuantumClassifier.from_circuit(
        *random_reuploading(np.random.default_rng(0), 2), np.ones(4)
    )


JOINT = ag.Readout.observable(SparsePauliOp(["XX", "ZI"]))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: CLF.with_noise(0.1), "got float"),
        (lambda: CLF.with_noise(depolarizing_error(0.1, 2)), "acts on 2 qubits"),
        (lambda: CLF.with_noise(depolarizing_error(0.1, 1), qubits=[3]), r"qubits\[0\]=3"),
        (lambda: CLF.with_noise(depolarizing_error(0.1, 1), order="mid"), "order='mid'"),
        (lambda: CLF.with_noise(Kraus([0.9 * np.eye(2)])), "not a quantum channel"),
        (lambda: CLF.with_noise(Kraus([np.eye(3)])), "dimensions"),
        (lambda: CLF.with_noise(FLIPS, qubits=[1]), "would do nothing"),
        (lambda: CLF.with_noise(NoiseModel(), order="pre"), "Leave out"),
        (lambda: ag.QuantumClassifier(ENCODING, readout=JOINT).with_noise(FLIPS), "joint"),
        (
            lambda: ag.QuantumClassifier(ag.angle_encoding(8)).with_noise(Kraus([np.eye(256)])),
            "memory",
        ),
        (lambda: reuploading().with_noise(depolarizing_error(0.1, 1), order="pre"), "re-uploads"),
    ],
)
def test_mistakes(call, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        call()


@pytest.mark.parametrize(
    ("noise", "qubits", "placements"),
    [
        (amplitude_damping_error(0.2), None, [[q] for q in range(8)]),
        (PauliError(["II", "XZ", "IY"], [0.6, 0.3, 0.1]), [5, 2], [[5, 2]]),
        (PauliError(["II", "XZ", "YY"], [0.6, 0.3, 0.1]), [4, 1], [[4, 1]]),
        (Choi(random_quantum_channel(2, seed=1)), [1], [[1]]),
    ],
)
def test_noise_before_a_wide_readout_in_other_bases_matches_qiskit(noise, qubits, placements, rng):
    op = SparsePauliOp(["XYZIXYYZ", "IYIIIIYZ", "XIIIXIII"], [1, 0.5, -0.3])
    states = pure_states(rng, 2, 256)
    clf = ag.QuantumClassifier(None, QuantumCircuit(8), readout=ag.Readout.observable(op))
    found = clf.with_noise(noise, qubits=qubits).predict_proba(states)
    for state, (low, high) in zip(map(DensityMatrix, states), found, strict=True):
        for where in placements:
            state = state.evolve(SuperOp(noise), where)
        assert high - low == pytest.approx(state.expectation_value(op).real / 1.8, abs=1e-12)


def test_pauli_noise_before_a_readout_in_other_bases_needs_no_full_matrices():
    clf = ag.QuantumClassifier(ag.angle_encoding(14), readout=ag.Readout.observable("Y" * 14))
    noisy = clf.with_noise(depolarizing_error(0.05, 1)).with_noise(FLIPS, qubits=[3])
    low, high = clf.with_noise(depolarizing_error(0.05, 1)).predict_proba(np.full(14, 1.4))[0]
    assert high - low == pytest.approx((0.95 * np.sin(1.4)) ** 14)
    assert ag.characterize(noisy).alpha < 0.95**14
