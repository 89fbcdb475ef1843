"""What a fit keeps of its data, and the margin objective on it.

The symbols are those of "The margin objective" in docs/theory-synthesis.md.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..operators.arrays import Array, chunks, dagger, one_hot, qubit_count
from ..operators.dense import DenseEffects
from ..operators.effects import Effects
from ..operators.limits import require_dense
from ..operators.low_rank import LowRankEffects
from ..operators.states import weighted_sums
from .povm import contested, lifted, support


def class_sums(states: Array, labels: Array, weights: Array, num_classes: int) -> Array:
    """The operators A_k = Σ_{i in class k} w_i ρ_i, shape (K, d, d)."""
    if states.ndim == 3:
        return weighted_sums(states, weights[:, None] * one_hot(labels, num_classes))
    require_dense(qubit_count(states.shape[1]), "Summing states")
    sums = np.empty((num_classes, states.shape[1], states.shape[1]), states.dtype)
    for k, total in enumerate(sums):
        rows = states[labels == k] * np.sqrt(weights[labels == k, None])
        np.matmul(rows.T, rows.conj(), out=total)
    return sums


@dataclass(frozen=True, eq=False)
class Samples:
    """Pure or mixed `states` with class indices `labels`, and positive `weights` that sum to 1."""

    states: Array
    labels: Array
    weights: Array

    def sums(self, coefficients: Array) -> Array:
        """The operators Σ_i coefficients[i, k] ρ_i."""
        pieces = chunks(len(self.states), self.states[0].size * coefficients.shape[1], 64)
        return sum(
            (weighted_sums(self.states[rows], coefficients[rows]) for rows in pieces), np.zeros(())
        )

    def expectations(self, operators: Array) -> Array:
        """Tr[H_k ρ_i] for Hermitian `operators`, shape (N, K)."""
        effects = DenseEffects(operators)
        pieces = chunks(len(self.states), self.states[0].size * len(operators), 64)
        return np.concatenate([effects.probabilities(self.states[rows]) for rows in pieces])

    def overlaps(self, chosen: Array) -> Array:
        """Tr[ρ_i ρ_j] for every sample i and the `chosen` samples j."""
        flat = self.states.reshape(len(self.states), -1)
        bras = dagger(flat[chosen])
        products = (flat[rows] @ bras for rows in chunks(len(flat), len(chosen), 64))
        return np.concatenate([abs(p) ** 2 if self.states.ndim == 2 else p.real for p in products])

    def purities(self) -> Array:
        """Tr[ρ_i²] for every sample."""
        flat = self.states.reshape(len(self.states), -1)
        squares = np.vecdot(flat, flat).real
        return squares**2 if self.states.ndim == 2 else squares

    def span(self) -> Array:
        """Orthonormal columns for the space that the states occupy."""
        return support(self.states if self.states.ndim == 3 else self.states.conj()[:, None], 1.0)

    def transformed(self, matrix: Array) -> Samples:
        """The samples T ρ_i T†."""
        pure = self.states.ndim == 2
        states = self.states @ matrix.T if pure else matrix @ self.states @ dagger(matrix)
        return Samples(states, self.labels, self.weights)


@dataclass(frozen=True, eq=False)
class FittingData:
    """The class `operators` A_k, and the `samples` themselves where the objective needs them.

    Both are in the coordinates of the orthonormal rows `basis`, if there is one.
    """

    operators: Array
    samples: Samples | None = None
    basis: Array | None = None

    @cached_property
    def totals(self) -> Array:
        """The weight of each class."""
        return np.trace(self.operators, axis1=1, axis2=2).real

    @cached_property
    def _relevant(self) -> Array:
        """Orthonormal columns for the space off which the objective is indifferent."""
        return contested(self.operators) if self.samples is None else self.samples.span()

    def levelled(self, povm: Array, outside: Array) -> Array:
        """`povm`, but outside[k]·I wherever the objective is indifferent."""
        return lifted(dagger(self._relevant) @ povm @ self._relevant, self._relevant, outside)

    def effects(self, matrices: Array, outside: Array) -> Effects:
        """The effects that are `matrices` in these coordinates, and outside[k]·I off the basis."""
        if self.basis is None:
            return DenseEffects(matrices)
        return LowRankEffects(self.basis, matrices, outside)


class Margin:
    """The objective Σ_i w_i min(m_i, target), where m_i is the lead of sample i's class.

    The scores of the classes are Tr[M_k ρ_i] + offsets[k]. The objective is `target` less the
    weighted hinge loss max_k (thresholds[i, k] + Tr[(M_k − M_label) ρ_i]).
    """

    def __init__(self, samples: Samples, target: float, offsets: Array) -> None:
        self.samples, self.target, self.offsets = samples, target, offsets
        self.own = np.eye(len(offsets))[samples.labels]
        self.thresholds = target * (1 - self.own) + offsets - offsets[samples.labels, None]

    def losses(self, probabilities: Array) -> Array:
        """The terms of each sample's hinge loss, shape (N, K), given Tr[M_k ρ_i]."""
        right = np.vecdot(self.own, probabilities)[:, None]
        return self.thresholds + probabilities - right

    def value(self, effects: Array) -> float:
        losses = self.losses(self.samples.expectations(effects))
        return self.target - float(self.samples.weights @ losses.max(axis=1))

    def majorant(self, rivals: Array) -> tuple[float, Array]:
        """The c and B_k with value(M) ≤ c + Σ_k Tr[B_k M_k] for all M.

        Each row of `rivals` is a distribution over the classes, whose mean replaces the maximum.
        """
        weights = self.samples.weights
        constant = self.target - float(weights @ np.vecdot(rivals, self.thresholds))
        # Most samples have one rival or none.
        states, columns = self.samples.states, (weights[:, None] * (self.own - rivals)).T
        sums = [weighted_sums(states[c != 0], c[c != 0, None]) for c in columns]
        return constant, np.concatenate(sums)
