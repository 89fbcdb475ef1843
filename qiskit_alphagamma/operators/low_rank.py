"""Effects that are multiples of the identity outside a small subspace."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from .arrays import Array, product, real_dot
from .dense import DenseEffects
from .effects import Effects, Pullback, Spectrum


class LowRankEffects(Effects):
    """Effects that act as `cores` (K, r, r) on a subspace and as `outside[k]`·I off it.

    The rows of `basis` (r, d) are orthonormal kets v_a, and cores[k, a, b] = ⟨v_a|M_k|v_b⟩.
    The basis is large, so it is shared and never copied.
    """

    batch_rows = 64

    def __init__(self, basis: Array, cores: Array, outside: Array) -> None:
        self.basis, self.cores, self.outside = basis, cores, outside
        self.num_classes = len(cores)
        self.rank, self.dim = basis.shape

    @cached_property
    def _excess(self) -> DenseEffects:
        """The cores less what they would be if they were like the outside."""
        matrices = self.cores.copy()
        np.einsum("kaa->ka", matrices)[...] -= self.outside[:, None]
        return DenseEffects(matrices)

    def coordinates(self, vectors: Array) -> Array:
        """⟨v_a|ψ_i⟩, shape (N, r)."""
        return product(vectors.conj(), self.basis.T).conj()

    def linearize(self, vectors: Array) -> tuple[Array, Pullback]:
        excess, pull_excess = self._excess.linearize(self.coordinates(vectors))

        def pull(coefficients: Array) -> Array:
            inside = product(pull_excess(coefficients), self.basis)
            return inside + (coefficients @ self.outside)[:, None] * vectors

        return excess + real_dot(vectors, vectors)[:, None] * self.outside, pull

    def spectrum(self, coefficients: Array) -> Spectrum:
        return LowRankSpectrum(self, coefficients)

    @cached_property
    def core(self) -> DenseEffects:
        """The cores, with one more coordinate for all that lies outside their span."""
        border = int(self.rank < self.dim)
        matrices = np.pad(self.cores, ((0, 0), (0, border), (0, border)))
        if border:
            matrices[:, -1, -1] = self.outside
        return DenseEffects(matrices)

    def to_core(self, vectors: Array) -> Array:
        inside = self.coordinates(vectors)
        if self.rank == self.dim:
            return inside
        rest = np.maximum(real_dot(vectors, vectors) - real_dot(inside, inside), 0)
        return np.column_stack([inside, np.sqrt(rest)])

    def as_low_rank(self) -> LowRankEffects:
        return self

    def mixed(self, matrix: Array) -> LowRankEffects:
        cores = np.tensordot(matrix, self.cores, 1)
        return LowRankEffects(self.basis, cores, matrix @ self.outside)

    def mean_eigenvalues(self) -> Array:
        return self.outside + self._excess.mean_eigenvalues() * self.rank / self.dim


class LowRankSpectrum(Spectrum):
    """The r eigenvalues inside the subspace, then one for all that lies outside it, if any."""

    def __init__(self, effects: LowRankEffects, coefficients: Array) -> None:
        self._effects = effects
        self._inside = DenseEffects(effects.cores).spectrum(coefficients)
        self._has_outside = effects.rank < effects.dim
        outside = [coefficients @ effects.outside] * self._has_outside
        self.values = np.append(self._inside.values, outside)

    def populations(self, vectors: Array) -> Array:
        inside = self._inside.populations(self._effects.coordinates(vectors))
        if not self._has_outside:
            return inside
        outside = real_dot(vectors, vectors) - inside.sum(axis=1)
        return np.column_stack([inside, np.maximum(outside, 0)])

    def transform(self, vectors: Array, factors: Array) -> Array:
        effects = self._effects
        outside = factors[:, effects.rank :].sum(axis=1, keepdims=True)
        excess = factors[:, : effects.rank] - outside
        inside = self._inside.transform(effects.coordinates(vectors), excess)
        return product(inside, effects.basis) + outside * vectors

    def eigenvector(self, index: int) -> Array:
        basis, rank = self._effects.basis, self._effects.rank
        if index % len(self.values) < rank:
            inside = self._inside.eigenvector(index % len(self.values))
            return product(inside[None], basis)[0].astype(complex)
        # Among r + 1 coordinates, some combination is orthogonal to all r basis vectors.
        vector = np.zeros(self._effects.dim, complex)
        vector[: rank + 1] = np.linalg.svd(basis[:, : rank + 1])[2][-1]
        return vector
