"""The paper's SDP over Choi matrices, written straight from its statement."""

import cvxpy as cp
import numpy as np
from qiskit.quantum_info import DensityMatrix
from scipy.sparse import csr_array


def balanced_weights(labels):
    counts = np.bincount(labels)
    return 1 / (counts[labels] * len(counts))


def objective_of(probabilities, labels, weights, target=None):
    """The mean probability of the right class or, with a target, the mean capped lead."""
    right = probabilities[np.arange(len(labels)), labels]
    if target is None:
        return weights @ right
    rival = np.where(np.eye(probabilities.shape[1], dtype=bool)[labels], -1, probabilities).max(1)
    return weights @ np.minimum(right - rival, target)


def _reordered(matrix, qubits):
    """The same operator on a register whose lowest qubits are `qubits`."""
    width = len(matrix).bit_length() - 1
    order = [*qubits, *(qubit for qubit in range(width) if qubit not in qubits)]
    axes = [width - 1 - qubit for qubit in reversed(order)]
    tensor = matrix.reshape([2] * 2 * width).transpose(axes + [width + axis for axis in axes])
    return tensor.reshape(matrix.shape)


def _heisenberg(choi, effect, dim):
    """E†(effect), for E on the lowest `dim` dimensions, where E(|a⟩⟨b|) is block (a, b) of J."""
    others, same = len(effect) // dim, np.eye(dim)
    blocks = effect.reshape(others, dim, others, dim)
    linear = np.einsum("xeyc,ap,bq->xbyapcqe", blocks, same, same).reshape(effect.size, -1)
    return cp.reshape(csr_array(linear) @ cp.vec(choi, order="C"), effect.shape, order="C")


def _objective(effects, states, labels, weights, target):
    conjugates = states.conj().reshape(len(states), -1)
    chances = [cp.real(conjugates @ cp.vec(effect, order="C")) for effect in effects]
    if target is None:
        return sum((weights * (labels == k)) @ chance for k, chance in enumerate(chances)), []
    capped = cp.Variable(len(labels))
    constraints = [capped <= target]
    for k, right in enumerate(chances):
        rows = np.flatnonzero(labels == k)
        rivals = chances[:k] + chances[k + 1 :]
        constraints += [capped[rows] <= right[rows] - rival[rows] for rival in rivals]
    return weights @ capped, constraints


def feasible_effects(effects, alpha, gamma, qubits=None):
    """E†(effects) for an unknown (α, γ) channel on `qubits`, moved lowest; and its constraints."""
    qubits = range(len(effects[0]).bit_length() - 1) if qubits is None else qubits
    dim = 2 ** len(qubits)
    choi = cp.Variable((dim**2, dim**2), hermitian=True)
    pulled = [_heisenberg(choi, _reordered(effect, qubits), dim) for effect in effects]
    return pulled, [
        choi >> (1 - alpha) / dim * np.eye(dim**2),
        _heisenberg(choi, np.eye(dim), dim) == np.eye(dim),
        *(effect >> gamma * np.eye(effect.shape[0]) for effect in pulled),
    ]


def choi_optimum(states, labels, weights, effects, alpha, gamma, *, qubits=None, target=None):
    """The optimum for a channel on `qubits` between `states` and `effects`; -inf if infeasible."""
    qubits = range(len(effects[0]).bit_length() - 1) if qubits is None else qubits
    states = np.stack([_reordered(DensityMatrix(state).data, qubits) for state in states])
    pulled, feasible = feasible_effects(effects, alpha, gamma, qubits)
    objective, constraints = _objective(pulled, states, labels, weights, target)
    constraints += feasible
    problem = cp.Problem(cp.Maximize(objective), constraints)
    problem.solve(solver="SCS", eps=3e-8, scale=0.01, max_iters=200_000)
    assert problem.status in ("optimal", "infeasible")
    return problem.value
