"""The unknowns of the robust objective, which are Hermitian operators H_k that sum to zero.

Class k has the score Tr[H_k ρ]. See "The robust objective" in docs/theory-synthesis.md.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np

from ..operators.arrays import Array, intensities, product
from ..operators.dense import DenseEffects
from ..operators.effects import Effects
from ..operators.low_rank import LowRankEffects
from ..operators.states import weighted_sums
from .adam import Adam
from .povm import hermitian_part, lifted

#: Operators G_k = Σ_i c_ik ρ_i in pieces, each of pure or mixed states ρ_i and their c (N, K).
Sums: TypeAlias = Iterable[tuple[Array, Array]]

# The norm of a whole step of the H_k, in units of one over the spread of the states.
_STRIDE = 10.0


class Scores(ABC):
    """H_k = W_k + offsets[k]·I, where the W_k are of some form.

    A step of the W_k moves the offsets so as to keep the mean scores, which makes the two nearly
    independent. `variance` is that of the states, and `ridge` the weight of the `penalty`.
    """

    def __init__(self, num_classes: int, variance: float, ridge: float) -> None:
        self.offsets, self.ridge = np.zeros(num_classes), ridge
        self._stride = _STRIDE / np.sqrt(variance)

    @abstractmethod
    def effects(self) -> Effects:
        """I/K + H_k, which sum to the identity but need not be positive."""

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
        self._cores = np.zeros((num_classes, len(basis), len(basis)), basis.dtype)
        self._sizes = self._steps(np.sqrt(np.outer(populations, populations)))
        self._adam = Adam(shared=0)

    def _low_rank(self, even: Array, contrast: float) -> LowRankEffects:
        outside = even + contrast * self.offsets
        cores = contrast * self._cores
        np.einsum("kaa->ka", cores)[...] += outside[:, None]
        return LowRankEffects(self.basis, cores, outside)

    def effects(self) -> Effects:
        return self._low_rank(1 / len(self.offsets), 1.0)

    def descend(self, gradient: Sums, rate: float) -> None:
        # The gradients sum to zero over the classes, so the last is not computed.
        slopes = sum(weighted_sums(self._inside(states), c[:, :-2]) for states, c in gradient)
        slopes = np.concatenate([slopes, -np.sum(slopes, axis=0, keepdims=True)])
        step = rate * self._sizes * self._adam.step(slopes + 2 * self.ridge * self._cores)
        self._cores -= step
        self.offsets += np.einsum("kaa,a->k", step, self._populations).real

    def _inside(self, states: Array) -> Array:
        if states.ndim == 2:
            return product(states.conj(), self.basis.T).conj()
        return self.basis.conj() @ states @ self.basis.T

    def penalty(self) -> float:
        traces = np.einsum("kaa->k", self._cores).real
        return float(intensities(self._cores).sum() - traces @ traces / self.basis.shape[1])

    def lowest(self) -> Array:
        # Rounding must leave the effects Hermitian, and their sum the identity.
        self._cores = hermitian_part(self._cores - self._cores.mean(axis=0))
        self.offsets -= self.offsets.mean()
        least = np.linalg.eigvalsh(self._cores)[:, 0]
        return self.offsets + (np.minimum(least, 0) if self._is_partial else least)

    @property
    def _is_partial(self) -> bool:
        return bool(len(self.basis) < self.basis.shape[1])

    def measurement(self, even: Array, contrast: float) -> Effects:
        effects = self._low_rank(even, contrast)
        if 2 * effects.rank < effects.dim:
            return effects
        return DenseEffects(lifted(effects.cores, self.basis.T, effects.outside))
