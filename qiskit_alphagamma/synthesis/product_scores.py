"""Scores that a mixture of product measurements can give.

The symbols are those of "Product bases" in docs/theory-synthesis.md.
"""

from __future__ import annotations

import numpy as np

from ..operators.arrays import Array, qubit_count
from ..operators.effects import Effects
from ..operators.product import ProductBases, ProductEffects
from ..operators.registers import map_vectors
from .adam import Adam
from .axes import Axes
from .scores import Scores, Sums

# How far each step moves the running mean of the populations.
_FORGETTING = 0.6
# Every basis steps at once, so each takes this share of a whole step.
_STEP_SHARE = 0.5


class ProductScores(Scores):
    """W_k = Σ_b U_b† diag(T_bk) U_b, for tables T of the `shape` (B, K, d) and product bases U_b.

    The steps take each basis's own share of the penalty, and leave out the terms between bases.
    """

    offsets_lag = True

    def __init__(
        self,
        shape: tuple[int, int, int],
        variance: float,
        ridge: float,
        rng: np.random.Generator,
        *,
        real: bool,
    ) -> None:
        super().__init__(shape[1], variance, ridge)
        self._axes = Axes(shape[0], qubit_count(shape[2]), rng, real=real, precision=np.float32)
        self._tables, self._adam = np.zeros(shape), Adam(shared=1)
        #: The mean state's diagonal in each basis, (B, 1, d).
        self._populations: Array | None = None

    def _effects(self, angles: Array) -> Effects:
        count, classes = self._tables.shape[:2]
        tables = count * self._tables + (self.offsets + 1 / classes)[:, None]
        return ProductEffects(angles, np.full(count, 1 / count), tables)

    def effects(self) -> Effects:
        return self._effects(self._axes.angles)

    def rough_effects(self) -> Effects:
        return self._effects(self._axes.bases.angles)

    def descend(self, gradient: Sums, rate: float) -> None:
        padded = np.pad(self._tables, ((0, 0), (0, 1), (0, 0)))
        found, torques = self._axes.slopes(padded, gradient)
        slopes, seen = found[:, :-1], np.maximum(found[:, -1:], 1e-30)
        before = seen if self._populations is None else self._populations
        after = self._populations = before + _FORGETTING * (seen - before)
        # Single precision leaves the slopes a sum over the classes, which the tables must not get.
        slopes = slopes - slopes.mean(axis=1, keepdims=True)
        self.offsets += (self._tables * before).sum(axis=(0, 2))
        step = self._adam.step(slopes + 2 * self.ridge * self._tables)
        self._tables -= rate * _STEP_SHARE * self._steps(after) * step
        self.offsets -= (self._tables * after).sum(axis=(0, 2))
        self._axes.climb(-torques, rate)

    def penalty(self) -> float:
        tables = self._tables - self._tables.mean(axis=2, keepdims=True)
        turns, total = ProductBases(self._axes.angles).turns, 0.0
        for first, second in np.ndindex(len(tables), len(tables)):
            # The overlaps between two product bases are a product over the qubits too.
            overlaps = abs(turns[first] @ turns[second].conj().swapaxes(1, 2)) ** 2
            moved = tables[first]
            for qubit, overlap in enumerate(overlaps):
                moved = map_vectors(moved, (qubit,), overlap.__rmatmul__)
            total += np.vdot(moved, tables[second])
        return float(total)

    def lowest(self) -> Array:
        return self.offsets + self._tables.min(axis=2).sum(axis=0)

    def measurement(self, even: Array, contrast: float) -> Effects:
        spare = np.maximum(even + contrast * self.lowest(), 0) / len(self._tables)
        raised = self._tables - self._tables.min(axis=2, keepdims=True)
        # The chance of basis b and class k given the bits z. Its sum over k is the same for all z.
        joint = contrast * raised + spare[:, None] + np.finfo(float).tiny
        totals = joint.sum(axis=1, keepdims=True)
        shares = totals.mean(axis=(1, 2))
        return ProductEffects(self._axes.angles, shares / shares.sum(), joint / totals)
