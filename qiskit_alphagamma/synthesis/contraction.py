"""Bounds on how much a channel contracts the trace distance, from its Choi matrix.

J is that matrix, input first, and Y any Hermitian operator on the output.
"""

from __future__ import annotations

import numpy as np

from ..operators.arrays import Array, dagger
from ..operators.states import PAULIS, density_matrices

# The search for the best Y takes a second at this dimension, and 64 times that at the next.
_MAX_SEARCH_DIM = 16
_GAP = 1e-8
_MAX_STEPS = 300
_STARTS = 24


def contraction_bounds(choi: Array) -> tuple[float, float]:
    """A contraction that some pair of states reaches, and one that no pair exceeds.

    If J ⪰ I ⊗ Y, the channel is the constant map to Y, which cancels in a difference of states,
    plus a completely positive map that scales every trace by 1 − Tr Y. That is the upper bound.
    """
    dim = round(len(choi) ** 0.5)
    blocks = choi.reshape([dim] * 4)
    if dim == 2:
        bloch = np.einsum("pij,iajb,qba->qp", PAULIS[1:], blocks, PAULIS[1:]).real / 2
        exact = float(np.linalg.norm(bloch, 2))
        return exact, exact
    lower = _best_pair(blocks)
    upper = min(1.0, _proved_bound(choi, np.zeros((dim, dim))))
    if upper > lower + _GAP and dim <= _MAX_SEARCH_DIM:
        upper = min(upper, _proved_bound(choi, _largest_constant_part(choi, dim)))
    return lower, upper


def _slack(choi: Array, constant: Array) -> Array:
    return choi - np.kron(np.eye(len(constant)), constant)


def _proved_bound(choi: Array, constant: Array) -> float:
    """1 − Tr Y, where Y is `constant` shifted until it is just feasible, whatever its origin."""
    shift = np.linalg.eigvalsh(_slack(choi, constant))[0]
    return float(1 - np.trace(constant).real - len(constant) * shift)


def _largest_constant_part(choi: Array, dim: int) -> Array:
    """Maximise Tr Y subject to J ⪰ I ⊗ Y, by Newton's method on Tr Y + μ log det(J − I ⊗ Y).

    The barrier's weight μ falls tenfold whenever the steps have settled.
    """
    constant, barrier = -np.eye(dim, dtype=complex) / dim, 1 / dim**2
    for _ in range(_MAX_STEPS):
        values, columns = np.linalg.eigh(_slack(choi, constant))
        whitener = columns / np.sqrt(values)
        inverse = (whitener @ dagger(whitener)).reshape([dim] * 4)
        gradient = np.eye(dim) / barrier - np.einsum("iaib->ab", inverse)
        hessian = np.einsum("iakc,keib->abce", inverse, inverse, optimize=True)
        step = np.linalg.solve(hessian.reshape(dim**2, -1), gradient.ravel()).reshape(dim, dim)
        step = (step + dagger(step)) / 2
        # Along the step, the slack's eigenvalues are scaled by 1 − length·rates.
        rates = np.linalg.eigvalsh(dagger(whitener) @ np.kron(np.eye(dim), step) @ whitener)
        lengths = np.geomspace(1e-3, 1, 40) / max(1, rates[-1] / 0.99)
        gains = lengths * np.trace(step).real / barrier
        gains += np.log1p(-np.outer(lengths, rates)).sum(axis=1)
        constant = constant + lengths[gains.argmax()] * step
        if gains.max() < 0.5:
            if barrier * dim**2 < _GAP:
                break
            barrier /= 10
    return constant


def _best_pair(blocks: Array) -> float:
    """Alternate between orthogonal pure inputs and the measurement that best tells them apart."""
    dim = len(blocks)
    forward = blocks.swapaxes(1, 2).reshape(dim**2, -1)
    parts = np.random.default_rng(0).normal(size=(2, _STARTS, dim, dim))
    observables = parts[0] + 1j * parts[1]
    observables += dagger(observables)
    distances = np.zeros(_STARTS)
    for _ in range(_MAX_STEPS):
        columns = np.linalg.eigh(observables).eigenvectors
        inputs = density_matrices(columns[:, :, -1]) - density_matrices(columns[:, :, 0])
        outputs = inputs.reshape(_STARTS, -1) @ forward
        values, columns = np.linalg.eigh(outputs.reshape(inputs.shape))
        before, distances = distances, np.abs(values).sum(axis=1) / 2
        if np.all(distances < before + 1e-12):
            break
        projectors = (columns * (values > 0)[:, None, :]) @ dagger(columns)
        observables = (projectors.reshape(_STARTS, -1) @ dagger(forward)).reshape(inputs.shape)
    return float(distances.max())
