import numpy as np
import pytest
from qiskit.quantum_info import Choi, Kraus, Operator, SuperOp, random_quantum_channel
from qiskit_aer.noise import (
    NoiseModel,
    ReadoutError,
    amplitude_damping_error,
    depolarizing_error,
    pauli_error,
    phase_damping_error,
    thermal_relaxation_error,
)

import qiskit_alphagamma as ag
from qiskit_alphagamma.channels.staged_error import StagedError
from tests.channels.stages import FORMS, random_stage
from tests.oracles.random_objects import povm

Z = ag.Readout.qubits([0])


def values(noise, readout=Z):
    result = ag.characterize_noise(noise, readout)
    assert 0 <= result.alpha_lower <= result.alpha <= 1
    return result.alpha_lower, result.alpha, result.gamma


def least_probability(channel, effects, qubits):
    identity, adjoint = Operator(np.eye(2**channel.num_qubits)), Kraus(channel).adjoint().data
    wide = [identity.compose(Operator(effect), qubits).data for effect in effects]
    return min(np.linalg.eigvalsh(sum(k @ m @ k.conj().T for k in adjoint))[0] for m in wide)


@pytest.mark.parametrize(
    ("noise", "alpha", "gamma"),
    [
        (depolarizing_error(0.3, 1), 0.7, 0.15),
        (depolarizing_error(0.3, 3), 0.7, 0.15),
        (ag.DepolarizingChannel(0.3, 24), 0.7, 0.15),
        (amplitude_damping_error(0.36), 0.8, 0),
        (phase_damping_error(0.5), 1, 0),
        (pauli_error([("X", 0.2), ("I", 0.8)]), 1, 0.2),
        (pauli_error([("X", 0.1), ("Y", 0.05), ("Z", 0.2), ("I", 0.65)]), 0.7, 0.15),
        (thermal_relaxation_error(1, 1.5, 1, 0.2), np.exp(-1 / 1.5), 0.2 * (1 - np.exp(-1))),
        (ag.random_rotation_channel(-1, 1), 1, (1 - np.sin(1)) / 2),
        (ReadoutError([[0.9, 0.1], [0.25, 0.75]]), 0.65, 0.1),
    ],
    ids=lambda value: type(value).__name__,
)
def test_closed_forms_and_the_direction_of_rounding(noise, alpha, gamma):
    lower, upper, floor = values(noise)
    assert (lower, upper, floor) == pytest.approx((alpha, alpha, gamma), abs=1e-10)
    assert lower <= alpha <= upper
    assert floor <= gamma


def test_gamma_depends_on_the_readout():
    flip = pauli_error([("X", 0.2), ("I", 0.8)])
    assert values(flip, ag.Readout.observable("X"))[2] == 0


@pytest.mark.parametrize("qubits", [[1], [2, 0], [1, 2, 0]])
def test_gamma_follows_the_order_of_qubits(rng, qubits):
    channel, effects = random_quantum_channel(8, rank=12, seed=1), povm(rng, 3, 2 ** len(qubits))
    gamma = values(channel, ag.Readout.povm(effects, qubits))[2]
    assert gamma == pytest.approx(least_probability(channel, effects, qubits), abs=1e-9)


def test_one_qubit_noise_acts_on_each_measured_qubit():
    noise = thermal_relaxation_error(1, 1.5, 1, 0.2)
    together = values(SuperOp(noise).tensor(noise), ag.Readout.parity([0, 1]))
    assert values(noise, ag.Readout.parity([5, 2])) == pytest.approx(together, abs=1e-7)
    assert values(depolarizing_error(0.3, 1), ag.Readout.qubits(range(5)))[0] > 0.946


@pytest.mark.parametrize("num_classes", [2, 3])
@pytest.mark.parametrize("form", FORMS)
def test_a_measuring_channel_agrees_with_its_choi_matrix(rng, form, num_classes):
    channel = StagedError(random_stage(rng, form, 2, num_classes), label_prefix="test")
    lower, upper, gamma = values(channel, ag.Readout.qubits([1]))
    reached, _, floor = values(Choi(channel), ag.Readout.qubits([1]))
    assert gamma == pytest.approx(floor, abs=1e-10)
    assert lower - 1e-9 <= reached <= upper <= 0.7 + 1e-11
    assert upper - lower < (1e-10 if num_classes == 2 else 0.3)


def test_a_wide_measuring_channel_needs_no_matrix(rng):
    stage = random_stage(rng, "low_rank", 14)
    stage.prepared[:] = np.eye(2, 2**14)
    eigenvalues = [*np.linalg.eigvalsh(stage.measurement.cores[0]), stage.measurement.outside[0]]
    alpha = 0.7 * np.ptp(eigenvalues)
    gamma = 0.15 + 0.7 * min(min(eigenvalues), 1 - max(eigenvalues))
    assert values(StagedError(stage, label_prefix="test")) == pytest.approx((alpha, alpha, gamma))


@pytest.mark.parametrize(
    ("noise", "readout", "error", "message"),
    [
        (NoiseModel(), Z, TypeError, "NoiseModel, whose action"),
        ("depolarizing", Z, TypeError, "got str"),
        (depolarizing_error(0.1, 1), [0], TypeError, "readout must be"),
        (depolarizing_error(0.1, 2), ag.Readout.qubits([2]), ValueError, r"qubits \[2\]"),
        (Kraus(0.5 * np.eye(2)), Z, ValueError, "not a quantum channel"),
        (depolarizing_error(0.1, 1), ag.Readout.parity(range(8)), ValueError, "64 GiB"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_bad_arguments_are_named(noise, readout, error, message):
    with pytest.raises(error, match=message):
        ag.characterize_noise(noise, readout)
