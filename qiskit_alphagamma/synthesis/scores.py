"""The unknowns of the robust objective, which are Hermitian operators H_k that sum to zero.

Class k has the score Tr[H_k ρ]. See "The robust objective" in docs/theory-synthesis.md.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import TypeAlias

import numpy as np

from ..operators.arrays import Array, intensities, real_dot, with_precision
from ..operators.dense import DenseEffects
from ..operators.effects import Effects, Pullback, Spectrum
from ..operators.low_rank import LowRankEffects
from ..operators.states import weighted_sums
from .adam import Adam
from .povm import hermitian_part, lifted

#: Operators G_k = Σ_i c_ik ρ_i in pieces, each of pure or mixed states ρ_i and their c (N, K).
Sums: TypeAlias = Iterable[tuple[Array, Array]]

# The norm of a whole step of the H_k, in units of one over the spread of the states.
_STRIDE = 12.0


class Scores(ABC):
    """H_k = W_k + offsets[k]·I, where the W_k are of some form.

    A step of the W_k moves the offsets so as to keep the mean scores, which makes the two nearly
    independent. `variance` is that of the states, and `ridge` the weight of the `penalty`.
    """

    #: Whether the offsets follow the W_k only roughly.
    offsets_lag = False

    def __init__(self, num_classes: int, variance: float, ridge: float) -> None:
        self.offsets, self.ridge = np.zeros(num_classes), ridge
        self._stride = _STRIDE / np.sqrt(variance)

    @abstractmethod
    def effects(self) -> Effects:
        """I/K + H_k, which sum to the identity but need not be positive."""

    @abstractmethod
    def rough_effects(self) -> Effects:
        """`effects` in single precision, in which the search takes half the time."""

    @abstractmethod
    def descend(self, gradient: Sums, rate: float) -> None:
        """Step the W_k against the penalty's gradient and the loss's.

        `gradient` has K + 1 operators: the loss's, whose traces are zero, and the mean state.
        """

    @abstractmethod
    def penalty(self) -> float:
        """Σ_k ‖H_k − Tr H_k·I/d‖², in the Frobenius norm."""

    @abstractmethod
    def lowest(self) -> Array:
        """The least scores that `measurement` allows for: at most each H_k's least eigenvalue."""

    @abstractmethod
    def measurement(self, even: Array, contrast: float) -> Effects:
        """The effects even[k]·I + contrast·H_k, where even + contrast·`lowest` is not negative."""

    def _steps(self, populations: Array) -> Array:
        """The step size of each entry of W_k, which is larger where the states have more weight."""
        shares = populations / populations.sum(axis=(-2, -1), keepdims=True)
        return self._stride * np.sqrt(shares)


class SubspaceScores(Scores):
    """Any W_k on the span of the orthonormal rows `basis`.

    Those are eigenvectors of the mean state, with the eigenvalues `populations`. In that basis
    the loss's curvature is nearly diagonal, which is all that Adam can make up for.
    """

    def __init__(
        self, num_classes: int, variance: float, ridge: float, basis: Array, populations: Array
    ) -> None:
        super().__init__(num_classes, variance, ridge)
        self.basis, self._populations = basis, populations
        self._kets = with_precision(basis, np.float32)
        self._bras = self._kets.conj().T
        self._cores = np.zeros((num_classes, len(basis), len(basis)), self._kets.dtype)
        self._sizes = self._steps(np.sqrt(np.outer(populations, populations))).astype(np.float32)
        self._adam = Adam(shared=0)

    def effects(self) -> Effects:
        return self._exact(np.full(len(self.offsets), 1 / len(self.offsets)), 1.0)

    def rough_effects(self) -> Effects:
        outside = self.offsets + 1 / len(self.offsets)
        return _RoughEffects(self._kets, self._bras, self._cores, outside)

    @property
    def _exact_cores(self) -> Array:
        """The W_k in double precision, Hermitian and with a sum of zero."""
        cores = self._cores.astype(self.basis.dtype)
        return hermitian_part(cores - cores.mean(axis=0))

    def _exact(self, even: Array, contrast: float) -> LowRankEffects:
        outside = even + contrast * (self.offsets - self.offsets.mean())
        cores = contrast * self._exact_cores + outside[:, None, None] * np.eye(len(self.basis))
        return LowRankEffects(self.basis, cores, outside)

    def descend(self, gradient: Sums, rate: float) -> None:
        # The gradients sum to zero over the classes, so the last is not computed.
        slopes = np.zeros_like(self._cores)
        for states, coefficients in gradient:
            inside = with_precision(states, np.float32)
            inside = (
                inside @ self._bras if states.ndim == 2 else self._bras.T @ inside @ self._kets.T
            )
            slopes[:-1] += weighted_sums(inside, coefficients[:, :-2].astype(np.float32))
        slopes[-1] = -slopes[:-1].sum(axis=0)
        step = rate * self._sizes * self._adam.step(slopes + 2 * self.ridge * self._cores)
        self._cores -= step
        self.offsets += np.einsum("kaa,a->k", step, self._populations).real

    def penalty(self) -> float:
        cores = self._exact_cores
        traces = np.einsum("kaa->k", cores).real
        return float(intensities(cores).sum() - traces @ traces / self.basis.shape[1])

    def lowest(self) -> Array:
        least = np.linalg.eigvalsh(self._exact_cores)[:, 0]
        if len(self.basis) < self.basis.shape[1]:
            least = np.minimum(least, 0)
        return least + self.offsets - self.offsets.mean()

    def measurement(self, even: Array, contrast: float) -> Effects:
        effects = self._exact(even, contrast)
        if 2 * effects.rank < effects.dim:
            return effects
        return DenseEffects(lifted(effects.cores, self.basis.T, effects.outside))


class _RoughEffects(Effects):
    """outside[k]·I + `cores[k]` on the rows `kets`, read in single precision.

    The cores sum to zero, so the last is never applied. `bras` is the adjoint of `kets`.
    """

    batch_rows = 64

    def __init__(self, kets: Array, bras: Array, cores: Array, outside: Array) -> None:
        self._kets, self._bras, self._cores, self._outside = kets, bras, cores, outside
        self.num_classes, self.dim = len(cores), kets.shape[1]

    def linearize(self, vectors: Array) -> tuple[Array, Pullback]:
        inside = with_precision(vectors, np.float32) @ self._bras
        images = inside @ self._cores[:-1].swapaxes(1, 2)
        values = real_dot(inside, images).T

        def pull(coefficients: Array) -> Array:
            factors = (coefficients[:, :-1] - coefficients[:, -1:]).astype(np.float32)
            rows = (factors.T[:, :, None] * images).sum(axis=0) @ self._kets
            return rows + (coefficients @ self._outside)[:, None] * vectors

        lengths = real_dot(vectors, vectors)[:, None]
        return np.column_stack([values, -values.sum(axis=1)]) + lengths * self._outside, pull

    @cached_property
    def _exact(self) -> LowRankEffects:
        shifts = self._outside[:, None, None] * np.eye(len(self._kets))
        return LowRankEffects(self._kets, self._cores + shifts, self._outside)

    def spectrum(self, coefficients: Array) -> Spectrum:
        return self._exact.spectrum(coefficients)

    def mixed(self, matrix: Array) -> Effects:
        return self._exact.mixed(matrix)

    def mean_eigenvalues(self) -> Array:
        return self._exact.mean_eigenvalues()
