"""The distance from a state to the nearest one with ``Tr[W σ] <= 0``.

It depends only on the eigenvalues `values` (J,) of W, and on the weights `populations` (N, J) that
each state has on their eigenspaces. Callers shift W down by the lead that they want to prove, which
also absorbs the error of the eigendecomposition.
"""

import numpy as np

from ...operators.arrays import Array

# Added to the weight on the lowest eigenvalue, where a radius is most sensitive: weight p there
# is worth √p, so a true 1e-16 that rounds to 0 would overstate it by 1e-8. This also keeps the
# multiplier off the pole for states that are orthogonal to that eigenspace.
_HIDDEN_WEIGHT = 1e-14
_MAX_STEPS = 100
_STEP_TOLERANCE = 1e-11


def infidelity_to_tie(values: Array, populations: Array) -> tuple[Array, Array]:
    """The least 1 − F to a tie, and the eigenvalues (N, J) of the optimal Z = I + μW.

    Every μ in [0, 1/|ω_min|) gives the lower bound Σ p_j μω_j/(1 + μω_j), and the best is exact.
    The distance is infinite where no state ties.
    """
    if values.min() >= 0:
        return np.full(len(populations), np.inf), np.ones_like(populations)
    scaled = values / -values.min()
    weights = populations.copy()
    weights[:, scaled.argmin()] += _HIDDEN_WEIGHT
    terms = _multipliers(scaled, weights)[:, None] * scaled
    return np.maximum(np.vecdot(weights, terms / (1 + terms)), 0), 1 + terms


def _multipliers(values: Array, weights: Array) -> Array:
    """The root in [0, 1) of Σ p_j ω_j/(1 + μω_j)², for ω_min = −1; 0 where the lead is gone.

    With P and Q for the sum's positive and negative parts, P^(-1/2) − Q^(-1/2) is linear in μ for
    two eigenvalues and nearly so for more. Newton's method runs on that, inside a bracket.
    """
    signed = np.column_stack([np.maximum(values, 0), np.maximum(-values, 0)])
    roots = np.zeros(len(weights))
    rows = np.flatnonzero(weights @ values > 0)
    low, point, high = np.zeros(len(rows)), np.zeros(len(rows)), np.ones(len(rows))
    for _ in range(_MAX_STEPS):
        inverse = 1 / (1 + point[:, None] * values)
        terms = weights[rows] * inverse**2
        sums, slopes = terms @ signed, (terms * inverse) @ signed**2
        levels = sums**-0.5
        residual = levels[:, 0] - levels[:, 1]
        step = residual / np.vecdot(levels / sums, slopes)
        low, high = np.where(residual < 0, point, low), np.where(residual > 0, point, high)
        roots[rows] = point
        close = _STEP_TOLERANCE * np.minimum(point, 1 - point) + 4 * np.spacing(point)
        moving = (abs(step) > close) & (high - low > close) & (abs(residual) > 1e-15 * levels[:, 0])
        if not moving.any():
            break
        point = point - step
        point = np.where((low < point) & (point < high), point, (low + high) / 2)
        rows, low, point, high = rows[moving], low[moving], point[moving], high[moving]
    return roots


def variation_to_tie(values: Array, populations: Array) -> Array:
    """The least weight that must move between eigenspaces for a tie. It bounds the trace distance.

    The cheapest way takes weight from the top eigenvalue down, and puts it on the lowest. Each
    eigenvalue at which that could end gives a lower bound; the top one gives lead/(ω_max − ω_min).
    """
    if values.min() >= 0:
        return np.full(len(populations), np.inf)
    order = np.argsort(-values)
    order = order[values[order] > values.min()]
    gaps, weights = values[order] - values.min(), populations[:, order]
    lead_left = (populations @ values)[:, None] - np.cumsum(weights * gaps, axis=1)
    # Where more than the lead has moved, go back at the rate of the last eigenvalue taken.
    bounds = np.cumsum(weights, axis=1) + lead_left / gaps
    return bounds.max(axis=1, initial=0)
