"""Effects applied through a circuit, which is never written out as a matrix."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .arrays import Array
from .effects import Effects, Pullback, Spectrum
from .low_rank import LowRankEffects
from .registers import map_vectors


class Unitary(Protocol):
    """A unitary U that is known by its action on rows."""

    def forward(self, vectors: Array) -> Array:
        """The rows U ψ_i."""

    def backward(self, vectors: Array) -> Array:
        """The rows U† ψ_i."""


@dataclass(frozen=True, eq=False)
class QubitTurns:
    """A product of one-qubit unitaries: `matrices[q]` on qubit q, and the identity on the rest."""

    matrices: dict[int, Array]

    def _turn(self, vectors: Array, right_factor: Callable[[Array], Array]) -> Array:
        for qubit, matrix in self.matrices.items():
            vectors = map_vectors(vectors, (qubit,), right_factor(matrix).__rmatmul__)
        return vectors

    def forward(self, vectors: Array) -> Array:
        return self._turn(vectors, np.transpose)

    def backward(self, vectors: Array) -> Array:
        return self._turn(vectors, np.conj)


class RotatedEffects(Effects):
    """The effects U† M_k U, where `inner` gives M_k."""

    def __init__(self, unitary: Unitary, inner: Effects) -> None:
        self.unitary, self.inner = unitary, inner
        self.num_classes, self.dim = inner.num_classes, inner.dim
        self.batch_rows = max(2, inner.batch_rows)

    def linearize(self, vectors: Array) -> tuple[Array, Pullback]:
        values, pull = self.inner.linearize(self.unitary.forward(vectors))
        return values, lambda coefficients: self.unitary.backward(pull(coefficients))

    def spectrum(self, coefficients: Array) -> Spectrum:
        return RotatedSpectrum(self.unitary, self.inner.spectrum(coefficients))

    def eigenvalue_range(self, coefficients: Array) -> tuple[float, float]:
        return self.inner.eigenvalue_range(coefficients)

    @property
    def core(self) -> Effects:
        return self.inner.core

    def to_core(self, vectors: Array) -> Array:
        return self.inner.to_core(self.unitary.forward(vectors))

    def turned(self) -> tuple[dict[int, Array], Effects]:
        if isinstance(self.unitary, QubitTurns):
            return self.unitary.matrices, self.inner
        return {}, self

    def as_low_rank(self) -> LowRankEffects | None:
        if (inner := self.inner.as_low_rank()) is None:
            return None
        basis = self.unitary.backward(inner.basis.astype(complex))
        return LowRankEffects(basis, inner.cores, inner.outside)

    def mixed(self, matrix: Array) -> RotatedEffects:
        return RotatedEffects(self.unitary, self.inner.mixed(matrix))

    def mean_eigenvalues(self) -> Array:
        return self.inner.mean_eigenvalues()


class RotatedSpectrum(Spectrum):
    """The inner eigenvalues, with every eigenspace turned by U†."""

    def __init__(self, unitary: Unitary, inner: Spectrum) -> None:
        self._unitary, self._inner = unitary, inner
        self.values = inner.values

    def populations(self, vectors: Array) -> Array:
        return self._inner.populations(self._unitary.forward(vectors))

    def transform(self, vectors: Array, factors: Array) -> Array:
        turned = self._unitary.forward(vectors)
        return self._unitary.backward(self._inner.transform(turned, factors))

    def eigenvector(self, index: int) -> Array:
        return self._unitary.backward(self._inner.eigenvector(index)[None])[0]
