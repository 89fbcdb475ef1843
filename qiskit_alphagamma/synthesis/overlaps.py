"""A cheap upper estimate of the matrix of overlaps between samples.

The symbols are those of "The margin objective" in docs/theory-synthesis.md.
"""

import numpy as np

from ..operators.arrays import Array
from .samples import Samples

_MAX_ENTRIES = 2**25
_POWER_STEPS = 12
_ROUNDS = 8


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
        roots = np.sqrt(samples.weights)[:, None]
        factor = self._nystrom(samples, min(size, count), rng)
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
    def _nystrom(samples: Samples, size: int, rng: np.random.Generator) -> Array:
        """F with F Fᵀ ⪯ G, from samples drawn in rounds by how much of each is still missing.

        An even draw misses outliers, and one of those sets the remainder for all samples.
        """
        roots = np.sqrt(samples.weights)[:, None]
        missing = samples.weights * samples.purities()
        negligible = 1e-10 * missing.max()
        factor, rank = np.empty((len(roots), size), order="F"), 0
        for block in np.array_split(np.arange(size), min(size, _ROUNDS)):
            keys = rng.exponential(size=len(roots)) / np.maximum(missing, 1e-6 * negligible)
            chosen, known = np.argsort(keys)[: len(block)], factor[:, :rank]
            rest = roots * samples.overlaps(chosen) * roots[chosen].T - known @ known[chosen].T
            values, columns = np.linalg.eigh(rest[chosen])
            kept = values > negligible
            new = rest @ (columns[:, kept] / np.sqrt(values[kept]))
            factor[:, rank : rank + new.shape[1]] = new
            rank += new.shape[1]
            missing -= np.vecdot(new, new)
        return factor[:, :rank]

    @staticmethod
    def _leading(matrix: Array) -> tuple[Array, Array]:
        values, columns = np.linalg.eigh(matrix)
        kept = values > 1e-10 * values[-1]
        return values[kept], columns[:, kept]

    def solve(self, right: Array, shift: float) -> Array:
        """(sketch + shift·I)⁻¹ `right`."""
        shift += self.remainder
        inside = self._factor @ (self._factor.T @ right / (self._values + shift))
        return (right - inside) / shift
