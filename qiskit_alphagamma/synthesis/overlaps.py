"""A cheap upper estimate of the matrix of overlaps between samples."""

import numpy as np

from ..operators.arrays import Array
from .samples import Samples

_MAX_ENTRIES = 2**25
_POWER_STEPS = 12


class OverlapSketch:
    """A matrix of low rank plus `remainder`·I that lies above G_ij = √(w_i w_j) Tr[ρ_i ρ_j].

    The low rank is Nyström's, from a few hundred samples. It is G itself where there are no more
    samples than that, or where they have few dimensions, and its size is linear in N.
    """

    def __init__(self, samples: Samples) -> None:
        count, dim = samples.states.shape[:2]
        size = max(32, min(max(512, count // 4), 2048, 2 * dim**2, _MAX_ENTRIES // count))
        # The seed is fixed because a fit must be repeatable; the optimum does not depend on it.
        rng = np.random.default_rng(0)
        chosen = rng.permutation(count)[:size]
        roots = np.sqrt(samples.weights)[:, None]
        factor = samples.overlaps(chosen)
        factor *= roots
        values, columns = self._leading(factor[chosen] * roots[chosen].T)
        factor = factor @ (roots[chosen] * columns / np.sqrt(values))
        if len(chosen) < count:
            values, columns = self._leading(factor.T @ factor)
            factor = factor @ columns
        self._values, self._factor = values[:, None], factor

        probe = rng.normal(size=(count, 1))
        for _ in range(_POWER_STEPS):
            probe /= np.linalg.norm(probe) + np.finfo(float).tiny
            image = roots * samples.expectations(samples.sums(roots * probe))
            probe = image - factor @ (factor.T @ probe)
        self.remainder = 1.2 * float(np.linalg.norm(probe)) + 1e-10 * float(values[-1])

    @staticmethod
    def _leading(matrix: Array) -> tuple[Array, Array]:
        values, columns = np.linalg.eigh(matrix)
        kept = values > 1e-10 * values[-1]
        return values[kept], columns[:, kept]

    def solve(self, right: Array, shift: float) -> Array:
        """(sketch + shift·I)⁻¹ `right`."""
        shift += self.remainder
        inside = self._factor @ (self._factor.T @ right / (self._values + shift))
        result: Array = (right - inside) / shift
        return result
