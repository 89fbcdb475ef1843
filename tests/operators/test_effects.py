"""Every form of effects, and every stage, against matrices that Qiskit writes out."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import (
    DensityMatrix,
    Kraus,
    Operator,
    SuperOp,
    partial_trace,
    random_quantum_channel,
    random_unitary,
)
from qiskit_aer.noise import amplitude_damping_error, depolarizing_error

from qiskit_alphagamma.operators import local
from qiskit_alphagamma.operators.dense import DenseEffects
from qiskit_alphagamma.operators.diagonal import DiagonalEffects
from qiskit_alphagamma.operators.low_rank import LowRankEffects
from qiskit_alphagamma.operators.product import ProductEffects
from qiskit_alphagamma.operators.registers import reduced_states
from qiskit_alphagamma.operators.rotated import RotatedEffects
from qiskit_alphagamma.operators.stages import Depolarizer, LocalChannel, MeasurePrepare
from qiskit_alphagamma.operators.states import ensembles, weighted_sums
from tests.oracles.random_objects import mixed_states, povm, pure_states


class MatrixUnitary:
    def __init__(self, matrix):
        self.matrix = matrix

    def forward(self, vectors):
        return vectors @ self.matrix.T

    def backward(self, vectors):
        return vectors @ self.matrix.conj()


def dense(rng, dim=8):
    matrices = povm(rng, 3, dim)
    return DenseEffects(matrices), matrices


def diagonal(rng, dim=8):
    table = rng.dirichlet(np.ones(3), dim).T
    table[:, 2] = table[:, 0]
    return DiagonalEffects(table), np.array([np.diag(row) for row in table])


def low_rank(rng, rank=3, real=False):
    basis = np.linalg.qr(rng.normal(size=(8, 8)))[0] if real else random_unitary(8, seed=rng).data
    basis, cores, outside = basis[:rank], povm(rng, 3, rank), np.array([0.2, 0.5, 0.3])
    complement = np.eye(8) - basis.T @ basis.conj()
    matrices = basis.T @ cores @ basis.conj() + outside[:, None, None] * complement
    return LowRankEffects(basis, cores, outside), matrices


def rotated(rng):
    unitary, (inner, matrices) = random_unitary(8, seed=rng).data, low_rank(rng)
    return RotatedEffects(MatrixUnitary(unitary), inner), unitary.conj().T @ matrices @ unitary


def product(rng, bases=3, width=3, real=False):
    angles = rng.uniform(-3, 3, (bases, width, 2)) * [1, not real]
    shares = rng.dirichlet(np.ones(bases))
    tables = rng.dirichlet(np.ones(3), (bases, 2**width)).swapaxes(1, 2)
    matrices = 0
    for axes, share, table in zip(angles, shares, tables, strict=True):
        circuit = QuantumCircuit(width)
        for qubit, (theta, phi) in enumerate(axes):
            circuit.rz(-phi, qubit)
            circuit.ry(-theta, qubit)
        unitary = Operator(circuit).data
        matrices += share * unitary.conj().T @ (table[:, :, None] * unitary)
    return ProductEffects(angles, shares, tables), matrices


def placed(rng, form):
    inner, matrices = form(rng, 4)
    full = [Operator(np.eye(8)).compose(Operator(m), [2, 0]).data for m in matrices]
    return local.place(inner, (2, 0), 3), np.array(full)


FORMS = {
    "dense": dense,
    "diagonal": diagonal,
    "low rank": low_rank,
    "real low rank": lambda rng: low_rank(rng, real=True),
    "full rank": lambda rng: low_rank(rng, 8),
    "rotated": rotated,
    "product": product,
    "one product": lambda rng: product(rng, bases=1),
    "real product": lambda rng: product(rng, real=True),
    "local dense": lambda rng: placed(rng, dense),
    "local diagonal": lambda rng: placed(rng, diagonal),
}


@pytest.fixture(params=FORMS)
def form(request, rng):
    return FORMS[request.param](rng)


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-12)


def test_effects(rng, form):
    effects, matrices = form
    vectors, mixed, c = pure_states(rng, 4, 8), mixed_states(rng, 4, 8), rng.normal(size=(4, 3))
    close(effects.matrices, matrices)
    close(
        effects.probabilities(vectors),
        np.einsum("na,kab,nb->nk", vectors.conj(), matrices, vectors),
    )
    close(effects.probabilities(mixed), np.einsum("kab,nba->nk", matrices, mixed))
    close(effects.apply(vectors, c), np.einsum("nk,kab,nb->na", c, matrices, vectors))
    close(effects.mean_eigenvalues(), np.einsum("kaa->k", matrices) / 8)
    close(effects.mixed(c).matrices, np.einsum("jk,kab->jab", c, matrices))


def test_product_effects_on_more_qubits_than_one_group(rng):
    effects, matrices = product(rng, width=5)
    vectors, c = pure_states(rng, 600, 32), rng.normal(size=(600, 3))
    close(effects.matrices, matrices)
    close(effects.apply(vectors, c), np.einsum("nk,kab,nb->na", c, matrices, vectors))


def test_spectrum(rng, form):
    effects, matrices = form
    c, vectors = rng.normal(size=3), pure_states(rng, 4, 8)
    operator, spectrum = np.tensordot(c, matrices, 1), effects.spectrum(c)
    close(effects.eigenvalue_range(c), np.linalg.eigvalsh(operator)[[0, -1]])
    for power in range(3):
        images = vectors @ np.linalg.matrix_power(operator, power).T
        close(spectrum.populations(vectors) @ spectrum.values**power, np.vecdot(vectors, images))
        close(spectrum.transform(vectors, np.tile(spectrum.values**power, (4, 1))), images)
    for index, value in enumerate(spectrum.values):
        vector = spectrum.eigenvector(index)
        close(operator @ vector, value * vector)
        close(np.linalg.norm(vector), 1)


def measure_prepare(rng, qubits):
    dim = 2 ** len(qubits)
    effects, prepared = povm(rng, 2, dim), pure_states(rng, 2, dim)
    roots = np.linalg.cholesky(effects)
    kraus = [
        np.outer(s, column.conj()) for s, r in zip(prepared, roots, strict=True) for column in r.T
    ]
    channel = 0.6 * SuperOp(Kraus(kraus)) + 0.4 * SuperOp(depolarizing_error(1, len(qubits)))
    return MeasurePrepare(0.6, DenseEffects(effects), prepared, qubits), channel


def any_channel(rng, qubits):
    channel = SuperOp(random_quantum_channel(2 ** len(qubits), seed=rng))
    return LocalChannel(channel.data, qubits), channel


def damping(rng, qubits):
    channel = SuperOp(amplitude_damping_error(0.3))
    for _ in qubits[1:]:
        channel = channel.tensor(SuperOp(amplitude_damping_error(rng.random())))
    return LocalChannel(channel.data, qubits), channel


def depolarizer(rng, qubits):
    return Depolarizer(0.3, qubits), SuperOp(depolarizing_error(0.3, len(qubits)))


@pytest.mark.parametrize("build", [measure_prepare, any_channel, damping, depolarizer])
def test_stages(rng, form, build):
    effects, matrices = form
    states = mixed_states(rng, 2, 8)
    for qubits in [(1,), (1, 0), (0, 2), (2, 0, 1)][: 3 if build is depolarizer else 4]:
        stage, channel = build(rng, qubits)
        after = np.array([DensityMatrix(state).evolve(channel, qubits).data for state in states])
        close(stage.push(states), after)
        close(
            stage.pull_back(effects).probabilities(states),
            np.einsum("kab,nba->nk", matrices, after),
        )


def test_states(rng):
    vectors, mixed, weights = pure_states(rng, 3, 8), mixed_states(rng, 3, 8, 2), rng.random((3, 2))
    for states in (vectors, mixed):
        matrices = np.array([DensityMatrix(state).data for state in states])
        expected = [partial_trace(matrix, [1]).reverse_qargs().data for matrix in matrices]
        close(reduced_states(states, (2, 0)), expected)
        close(weighted_sums(states, weights), np.einsum("nk,nab->kab", weights, matrices))
        close(np.einsum("nra,nrb->nab", ensembles(states), ensembles(states).conj()), matrices)
