"""Effects that are diagonal in the computational basis."""

from __future__ import annotations

import numpy as np

from .arrays import Array, intensities
from .effects import Effects, Pullback, Spectrum


class DiagonalSpectrum(Spectrum):
    """A diagonal operator, with equal entries gathered into one eigenspace."""

    def __init__(self, diagonal: Array) -> None:
        self.values, self._group = np.unique(diagonal, return_inverse=True)
        self._order = np.argsort(self._group, kind="stable")
        self._starts = np.searchsorted(self._group[self._order], np.arange(len(self.values)))

    def populations(self, vectors: Array) -> Array:
        return np.add.reduceat(intensities(vectors)[:, self._order], self._starts, axis=1)

    def transform(self, vectors: Array, factors: Array) -> Array:
        return vectors * factors[:, self._group]

    def eigenvector(self, index: int) -> Array:
        return np.eye(1, len(self._group), self._order[self._starts[index]], dtype=complex)[0]


class DiagonalEffects(Effects):
    """Effects given as a `table` (K, d): the probability of class k given basis state b."""

    table: Array

    def __init__(self, table: Array) -> None:
        self.table = np.ascontiguousarray(table, dtype=float)
        self.num_classes, self.dim = table.shape

    def linearize(self, vectors: Array) -> tuple[Array, Pullback]:
        def pull(coefficients: Array) -> Array:
            return (coefficients @ self.table) * vectors

        return intensities(vectors) @ self.table.T, pull

    def spectrum(self, coefficients: Array) -> Spectrum:
        return DiagonalSpectrum(coefficients @ self.table)

    @property
    def spectrum_cost(self) -> int:
        return 256 * self.dim

    def mixed(self, matrix: Array) -> DiagonalEffects:
        return DiagonalEffects(matrix @ self.table)

    def mean_eigenvalues(self) -> Array:
        return self.table.mean(axis=1)

    def _matrices(self) -> Array:
        return self.table[:, :, None] * np.eye(self.dim)
