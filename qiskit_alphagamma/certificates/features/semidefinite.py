"""A lower bound on a quadratic in a cube, by the dual of its semidefinite relaxation."""

import numpy as np

from ...operators.arrays import Array, lengths

_STEPS, _RANK = 120, 8
_SHIFTS = np.geomspace(1e-6, 1, 60)


def least_on_cube(slopes: Array, matrix: Array) -> float:
    """A lower bound on 2b·u + uᵀBu for |u_i| ≤ 1, where b is `slopes` and B the symmetric `matrix`.

    For any y ≥ 0 that makes B + diag(y) positive, it is −bᵀ(B + diag(y))⁻¹b − Σy. The best y are
    the multipliers of the same problem with a vector for each u_i, which a descent solves.
    """
    size, scale = len(slopes), np.abs(matrix).sum() + np.abs(slopes).sum()
    if not 0 < scale < np.inf:
        return 0.0 if scale == 0 else -np.inf
    slopes, matrix = slopes / scale, matrix / scale
    stiffness = 1.3 * abs(np.linalg.eigvalsh(matrix)).max() + 1e-6 / size
    pull = np.outer(slopes, np.eye(_RANK)[0])
    previous = vectors = 0.1 * np.random.default_rng(0).normal(size=pull.shape) - np.sign(pull)
    for step in range(_STEPS):
        ahead, previous = vectors + step / (step + 3) * (vectors - previous), vectors
        vectors = ahead - (matrix @ ahead + pull) / stiffness
        vectors /= np.maximum(lengths(vectors), 1)[:, None]
    multipliers = np.maximum(-np.vecdot(matrix @ vectors + pull, vectors), 0)
    values, columns = np.linalg.eigh(matrix + np.diag(multipliers))
    shifts = max(-values[0], 0) + (stiffness + multipliers.max()) * _SHIFTS
    falls = ((slopes @ columns) ** 2 / (values + shifts[:, None])).sum(axis=1) + size * shifts
    # The decomposition is exact for a matrix that is within rounding of this one.
    return float(-scale * ((falls.min() + multipliers.sum()) * (1 + 1e-9) + size**2 * 2.0**-50))
