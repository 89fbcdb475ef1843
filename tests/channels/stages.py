"""Random stages, each with its action written out from the definition."""

import numpy as np
from qiskit.quantum_info import DensityMatrix, SuperOp, random_quantum_channel, random_unitary

from qiskit_alphagamma.operators.dense import DenseEffects
from qiskit_alphagamma.operators.diagonal import DiagonalEffects
from qiskit_alphagamma.operators.local import place
from qiskit_alphagamma.operators.low_rank import LowRankEffects
from qiskit_alphagamma.operators.rotated import RotatedEffects
from qiskit_alphagamma.operators.stages import Depolarizer, LocalChannel, MeasurePrepare
from tests.operators.test_effects import MatrixUnitary
from tests.oracles.random_objects import ginibre, povm, pure_states

FORMS = ["dense", "projective", "diagonal", "low_rank", "rotated", "rotated_dense", "local"]
KINDS = [*FORMS, "depolarizer", "channel"]


def random_effects(rng, form, num_qubits, num_classes, rank=3):
    dim = 2**num_qubits
    if form == "dense":
        return DenseEffects(povm(rng, num_classes, dim))
    if form == "projective":
        columns = random_unitary(dim, seed=rng).data
        members = np.eye(num_classes)[rng.integers(num_classes, size=dim)].T
        return DenseEffects((columns * members[:, None, :]) @ columns.conj().T)
    if form == "diagonal":
        return DiagonalEffects(rng.dirichlet(np.ones(num_classes), dim).T)
    if form == "low_rank":
        rank = min(rank, dim)
        basis = np.linalg.qr(ginibre(rng, dim, rank)).Q.T
        outside = rng.dirichlet(np.ones(num_classes))
        return LowRankEffects(basis, povm(rng, num_classes, rank), outside)
    if form == "local":
        support = tuple(range(num_qubits))[::-1][:2]
        return place(random_effects(rng, "dense", len(support), num_classes), support, num_qubits)
    inner = random_effects(
        rng, "low_rank" if form == "rotated" else "dense", num_qubits, num_classes
    )
    return RotatedEffects(MatrixUnitary(random_unitary(dim, seed=rng).data), inner)


def random_stage(rng, kind, num_qubits, num_classes=2, strength=0.7, rank=3):
    dim, qubits = 2**num_qubits, tuple(range(num_qubits))
    if kind == "depolarizer":
        return Depolarizer(1 - strength, qubits)
    if kind == "channel":
        return LocalChannel(SuperOp(random_quantum_channel(dim, rank=2, seed=rng)).data, qubits)
    effects = random_effects(rng, kind, num_qubits, num_classes, rank)
    return MeasurePrepare(strength, effects, pure_states(rng, num_classes, dim), qubits)


def image(stage, state):
    """The state after `stage`, by its formula."""
    mixed = np.eye(len(state)) / len(state)
    if isinstance(stage, Depolarizer):
        return (1 - stage.probability) * state + stage.probability * mixed
    if isinstance(stage, LocalChannel):
        return DensityMatrix(state).evolve(SuperOp(stage.superoperator)).data
    chances = np.einsum("kij,ji->k", stage.measurement.matrices, state)
    prepared = np.einsum("k,ki,kj->ij", chances, stage.prepared, stage.prepared.conj())
    return stage.alpha * prepared + (1 - stage.alpha) * mixed
