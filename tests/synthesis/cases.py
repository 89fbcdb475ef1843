"""Random fitting problems, with what Qiskit alone says about them."""

from dataclasses import dataclass

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import Choi, DensityMatrix, Operator, random_unitary

import qiskit_alphagamma as ag
from tests.oracles.choi_sdp import balanced_weights, choi_optimum, objective_of
from tests.oracles.random_objects import mixed_states, povm, pure_states


def readout_effects(rng, kind, num_classes, dim):
    if kind == "povm":
        return povm(rng, num_classes, dim)
    table = np.eye(num_classes)[np.arange(dim) % num_classes]
    if kind == "misread":
        table = 0.85 * table + 0.15 * rng.dirichlet(np.ones(num_classes), dim)
    return table.T[:, :, None] * np.eye(dim)


@dataclass
class Case:
    clf: ag.QuantumClassifier
    unitary: np.ndarray
    effects: np.ndarray
    X: np.ndarray
    y: np.ndarray

    def fit(self, **options):
        return ag.AlphaGammaChannel(self.clf, self.X, self.y, **options)

    def around(self, order):
        """The states that reach the channel, and the effects that read its output."""
        states = np.stack([DensityMatrix(x).data for x in self.X])
        if order == "pre":
            return states, self.unitary.conj().T @ self.effects @ self.unitary
        return self.unitary @ states @ self.unitary.conj().T, self.effects

    def optimum(self, channel, target=None, gamma=None):
        states, effects = self.around(channel.order)
        settings = channel.alpha, channel.gamma if gamma is None else gamma
        weights = balanced_weights(self.y)
        return choi_optimum(
            states, self.y, weights, effects, *settings, qubits=channel.qubits, target=target
        )

    def check(self, channel, target=None):
        """Assert, from the Choi matrix, that the channel is feasible and scores what it says."""
        choi, qubits, dim = Choi(channel), list(channel.qubits), 2**channel.num_qubits
        assert choi.is_cptp(atol=1e-12, rtol=0)
        assert np.linalg.eigvalsh(choi.data)[0] >= (1 - channel.alpha) / dim - 1e-12
        states, effects = self.around(channel.order)
        pulled = np.stack([DensityMatrix(e).evolve(choi.adjoint(), qubits).data for e in effects])
        assert np.linalg.eigvalsh(pulled).min() >= channel.floor - 1e-11 >= channel.gamma - 1e-11
        probabilities = np.einsum("kab,nba->nk", pulled, states).real
        predicted = self.clf.with_noise(channel).predict_proba(self.X)
        np.testing.assert_allclose(predicted, probabilities, rtol=0, atol=1e-11)
        value = objective_of(probabilities, self.y, balanced_weights(self.y), target)
        assert abs(channel.objective_value - value) < 1e-10
        return pulled

    def check_optimal(self, channel, target=None):
        self.check(channel, target)
        shortfall = self.optimum(channel, target, channel.floor) - channel.objective_value
        assert channel.duality_gap <= 1e-6
        assert abs(shortfall) <= 1e-6
        # The oracle itself is only this accurate.
        assert shortfall <= channel.duality_gap + 2e-7


def random_case(rng, num_qubits, num_classes=2, kind="projective", *, mixed=False, count=None):
    dim = 2**num_qubits
    unitary = random_unitary(dim, seed=rng)
    ansatz = QuantumCircuit(num_qubits)
    ansatz.unitary(unitary, range(num_qubits))
    effects = readout_effects(rng, kind, num_classes, dim)
    readout = ag.Readout.povm(effects)
    if kind == "projective":
        readout = ag.Readout.qubits(range((num_classes - 1).bit_length()), num_classes)
        outcomes = np.arange(dim) % 2 ** len(readout.indices)
        effects = np.eye(num_classes)[outcomes % num_classes].T[:, :, None] * np.eye(dim)
    count = count or int(rng.integers(num_classes + 1, 12))
    X = (mixed_states if mixed else pure_states)(rng, count, dim)
    y = np.append(np.arange(num_classes), rng.integers(num_classes, size=count - num_classes))
    clf = ag.QuantumClassifier(None, ansatz, readout=readout)
    return Case(clf, Operator(ansatz).data, effects, X, y)


def layered(num_qubits, encoding=None, **options):
    ansatz = ag.strongly_entangling_layers(num_qubits, layers=1)
    weights = np.random.default_rng(5).uniform(0, 6, ansatz.num_parameters)
    return ag.QuantumClassifier(encoding, ansatz, weights, **options)
