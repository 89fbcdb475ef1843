"""Distances between states, and the nearest state of another class by a direct SDP."""

import cvxpy as cp
import numpy as np
from scipy.optimize import differential_evolution


def as_matrix(state):
    return np.outer(state, state.conj()) if state.ndim == 1 else state


def trace_distance(first, second):
    return np.abs(np.linalg.eigvalsh(as_matrix(first) - as_matrix(second))).sum() / 2


def _factor(state):
    """A with ρ = A A†, without the columns that are only rounding error."""
    weights, columns = np.linalg.eigh(as_matrix(state))
    return (columns * np.sqrt(np.abs(weights)))[:, weights > 1e-15]


def infidelity(first, second):
    return 1 - np.linalg.norm(_factor(first).conj().T @ _factor(second), "nuc") ** 2


def _losing_state(lead_operator):
    sigma = cp.Variable(lead_operator.shape, hermitian=True)
    lead = cp.real(cp.trace(lead_operator @ sigma))
    return sigma, [sigma >> 0, cp.real(cp.trace(sigma)) == 1, lead <= 0]


def sdp_infidelity(state, lead_operator, solver="CLARABEL"):
    """The least 1 − F from `state` to a σ with Tr[W σ] <= 0."""
    sigma, constraints = _losing_state(lead_operator)
    factor = _factor(state)
    rank = factor.shape[1]
    block = cp.Variable((2 * rank, 2 * rank), hermitian=True)
    constraints += [
        block >> 0,
        block[:rank, :rank] == np.eye(rank),
        block[rank:, rank:] == factor.conj().T @ sigma @ factor,
    ]
    root_fidelity = cp.real(cp.trace(block[:rank, rank:]))
    return 1 - cp.Problem(cp.Maximize(root_fidelity), constraints).solve(solver=solver) ** 2


def sdp_trace_distance(state, lead_operator):
    """The least trace distance from `state` to a σ with Tr[W σ] <= 0."""
    sigma, constraints = _losing_state(lead_operator)
    above = cp.Variable(lead_operator.shape, hermitian=True)
    constraints += [above >> 0, above >> as_matrix(state) - sigma]
    return cp.Problem(cp.Minimize(cp.real(cp.trace(above))), constraints).solve(solver="CLARABEL")


def tomographic_effects(predict_proba, dim):
    """The effects (K, d, d) of a classifier, solved from its probabilities on a basis of states."""
    units = np.eye(dim)
    vectors = [units[i] for i in range(dim)] + [
        (units[i] + phase * units[j]) / np.sqrt(2)
        for i in range(dim)
        for j in range(i)
        for phase in (1, 1j)
    ]
    projectors = np.array([as_matrix(vector).T.ravel() for vector in vectors])
    return np.linalg.solve(projectors, predict_proba(np.array(vectors))).T.reshape(-1, dim, dim)


def lead(probabilities, labels):
    """The probability of each row's label, less that of the best other class."""
    own = np.eye(probabilities.shape[1], dtype=bool)[labels]
    return probabilities[own] - np.where(own, -np.inf, probabilities).max(axis=1)


def least_lead(predict_proba, x, label, reach, norm, bounds, rng):
    """The least lead within `reach` (F,) of x, on a dense grid and by differential evolution."""

    def leads(units):
        if norm == "l2":
            units = units / np.maximum(np.linalg.norm(units, axis=1, keepdims=True), 1)
        return lead(predict_proba((x + reach * units).clip(*bounds)), [label] * len(units))

    points = boundary_offsets(rng, 2000, len(x), norm)
    if len(x) <= 10:
        side = np.linspace(-1, 1, int(3000 ** (1 / len(x))))
        points = np.vstack(
            [points, np.stack(np.meshgrid(*[side] * len(x)), -1).reshape(-1, len(x))]
        )
    starts = points[np.argsort(leads(points))[:40]]
    # Past the box, a point is clipped to it, so that corners are easy to hit.
    return differential_evolution(
        lambda columns: leads(columns.T.clip(-1, 1)),
        [(-1.2, 1.2)] * len(x),
        init=starts,
        maxiter=25,
        tol=0,
        polish=False,
        vectorized=True,
        updating="deferred",
        rng=rng,
    ).fun


def boundary_offsets(rng, count, width, norm):
    """Points of the unit ball: half on its boundary (at corners in L∞), and half inside."""
    if norm == "linf":
        offsets = rng.uniform(-1, 1, (count, width))
        offsets[::2] = np.sign(offsets[::2])
        return offsets
    offsets = rng.normal(size=(count, width))
    offsets /= np.linalg.norm(offsets, axis=1, keepdims=True)
    offsets[1::2] *= rng.random((count // 2, 1))
    return offsets
