"""Effects stored as full matrices."""

from __future__ import annotations

import numpy as np

from .arrays import Array, product, real_dot
from .effects import Effects, Pullback, Spectrum


class DenseSpectrum(Spectrum):
    """The eigendecomposition of one Hermitian matrix, with eigenvectors in `columns`."""

    def __init__(self, matrix: Array) -> None:
        self.values, self.columns = np.linalg.eigh(matrix)
        self._bras = self.columns.conj()

    def populations(self, vectors: Array) -> Array:
        return np.abs(vectors @ self._bras) ** 2

    def transform(self, vectors: Array, factors: Array) -> Array:
        return (vectors @ self._bras * factors) @ self.columns.T

    def eigenvector(self, index: int) -> Array:
        return self.columns[:, index]


class DenseEffects(Effects):
    """Effects given as Hermitian `matrices` (K, d, d)."""

    batch_rows = 64

    def __init__(self, matrices: Array) -> None:
        self.matrices = np.ascontiguousarray(matrices)
        self.num_classes, self.dim = matrices.shape[:2]
        self._stacked = self.matrices.reshape(-1, self.dim).T

    def linearize(self, vectors: Array) -> tuple[Array, Pullback]:
        images = product(vectors, self._stacked).reshape(len(vectors), self.num_classes, self.dim)

        def pull(coefficients: Array) -> Array:
            return np.einsum("nk,nkd->nd", coefficients, images)

        return real_dot(vectors[:, None, :], images), pull

    def spectrum(self, coefficients: Array) -> Spectrum:
        return DenseSpectrum(np.tensordot(coefficients, self.matrices, 1))

    def eigenvalue_range(self, coefficients: Array) -> tuple[float, float]:
        values = np.linalg.eigvalsh(np.tensordot(coefficients, self.matrices, 1))
        return float(values[0]), float(values[-1])

    def mixed(self, matrix: Array) -> DenseEffects:
        return DenseEffects(np.tensordot(matrix, self.matrices, 1))

    def mean_eigenvalues(self) -> Array:
        return np.trace(self.matrices, axis1=1, axis2=2).real / self.dim
