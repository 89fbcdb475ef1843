"""Effects reduced to the small core in which they differ from one another.

Certificates read each state against every pair of classes. Projecting it on the core first runs
the circuit, or the product with a low-rank basis, once instead of once for each pair.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from .arrays import Array, real_dot
from .dense import DenseEffects
from .effects import Effects
from .local import LocalEffects
from .low_rank import LowRankEffects
from .rotated import RotatedEffects


class Compression:
    """A `core` with the eigenvalues of `effects`, and a projection that keeps all populations."""

    def __init__(self, effects: Effects) -> None:
        self._steps: list[Callable[[Array], Array]] = []
        while isinstance(effects, LocalEffects | RotatedEffects):
            self._steps.append(
                effects.to_inner if isinstance(effects, LocalEffects) else effects.unitary.forward
            )
            effects = effects.inner
        if isinstance(effects, LowRankEffects):
            self._steps.append(partial(_span_and_rest, effects))
            effects = _bordered(effects)
        self.core = effects

    def project(self, vectors: Array) -> Array:
        """Ensembles (N, R, d) as ensembles (N, R', core.dim)."""
        rows = vectors.reshape(-1, vectors.shape[2])
        for step in self._steps:
            rows = step(rows)
        return rows.reshape(len(vectors), -1, self.core.dim)


def _bordered(effects: LowRankEffects) -> DenseEffects:
    """The cores, with one more coordinate for all that lies outside their span."""
    border = int(effects.rank < effects.dim)
    matrices = np.pad(effects.cores, ((0, 0), (0, border), (0, border)))
    if border:
        matrices[:, -1, -1] = effects.outside
    return DenseEffects(matrices)


def _span_and_rest(effects: LowRankEffects, rows: Array) -> Array:
    inside = effects.coordinates(rows)
    if effects.rank == effects.dim:
        return inside
    rest = np.maximum(real_dot(rows, rows) - real_dot(inside, inside), 0)
    return np.column_stack([inside, np.sqrt(rest)])
