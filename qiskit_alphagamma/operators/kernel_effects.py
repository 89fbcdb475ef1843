"""Measurements that weigh the fidelities with a list of states, as a kernel classifier does."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from .arrays import Array, intensities, product, real_dot
from .dense import DenseEffects
from .effects import Effects, Pullback, Spectrum
from .low_rank import LowRankEffects
from .span import orthonormal_span


class KernelEffects(Effects):
    """M_k = Σ_i coefficients[k, i] |φ_i⟩⟨φ_i| + offsets[k]·I, for the unit rows φ_i of `states`.

    The states need not be orthogonal. So one more effect costs a number for each state, where a
    core of `LowRankEffects` costs a number for each pair of states.
    """

    batch_rows = 64

    def __init__(self, states: Array, coefficients: Array, offsets: Array) -> None:
        self.states, self.coefficients, self.offsets = states, coefficients, offsets
        self.num_classes, self.dim = len(offsets), states.shape[1]

    def linearize(self, vectors: Array) -> tuple[Array, Pullback]:
        overlaps = product(vectors.conj(), self.states.T).conj()

        def pull(coefficients: Array) -> Array:
            inside = product(coefficients @ self.coefficients * overlaps, self.states)
            return inside + (coefficients @ self.offsets)[:, None] * vectors

        fidelities, norms = intensities(overlaps), real_dot(vectors, vectors)
        return fidelities @ self.coefficients.T + norms[:, None] * self.offsets, pull

    @cached_property
    def orthonormal(self) -> Effects:
        """The same effects on a basis of the states that they weigh, or as full matrices."""
        used: Array = self.coefficients.any(axis=0)
        if 2 * used.sum() >= self.dim:
            return DenseEffects(self._in_basis(self.states[used], used))
        # Effects that weigh no state still need a basis.
        used[0] |= not used.any()
        basis, coordinates = orthonormal_span(self.states[used], overwrite=True)
        return LowRankEffects(basis, self._in_basis(coordinates, used), self.offsets)

    def _in_basis(self, coordinates: Array, used: Array) -> Array:
        sums = np.array(
            [coordinates.T * row @ coordinates.conj() for row in self.coefficients[:, used]]
        )
        return sums + self.offsets[:, None, None] * np.eye(coordinates.shape[1])

    def spectrum(self, coefficients: Array) -> Spectrum:
        return self.mixed(coefficients[None]).orthonormal.spectrum(np.ones(1))

    def mixed(self, matrix: Array) -> KernelEffects:
        return KernelEffects(self.states, matrix @ self.coefficients, matrix @ self.offsets)

    def mean_eigenvalues(self) -> Array:
        return self.offsets + self.coefficients.sum(axis=1) / self.dim
