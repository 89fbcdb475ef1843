"""Sets of feature vectors on which a class's lead is bounded."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...operators.arrays import Array
from ...operators.effects import Effects
from ...operators.tolerances import LEAD_FLOOR
from ..states.radii import class_pairs

_BISECTIONS = 24


@dataclass(frozen=True)
class Regions:
    """Boxes (N, F) from `low` to `high`, cut to within `budget` of `origin` in L2 if there is one.

    In each, class `own` is compared with class `rival`.
    """

    low: Array
    high: Array
    own: Array
    rival: Array
    origin: Array
    budget: float | None

    @cached_property
    def centre(self) -> Array:
        return (self.low + self.high) / 2

    @cached_property
    def half_width(self) -> Array:
        return np.maximum(self.high - self.centre, self.centre - self.low)

    def __getitem__(self, rows: Array | slice) -> Regions:
        fields = self.low, self.high, self.own, self.rival, self.origin
        low, high, own, rival, origin = (array[rows] for array in fields)
        return Regions(low, high, own, rival, origin, self.budget)

    def trimmed(self) -> Regions:
        """The least boxes around the regions. An empty one has `low` above `high` somewhere."""
        if self.budget is None:
            return self
        # Lengths are squared in units of the budget, where they neither underflow nor overflow.
        spent = ((np.clip(self.origin, self.low, self.high) - self.origin) / self.budget) ** 2
        left = 1 + 1e-12 - spent.sum(axis=1, keepdims=True) + spent
        reach = self.budget * np.sqrt(np.maximum(left, 0))
        low, high = self.origin - reach, self.origin + reach
        return replace(self, low=np.maximum(self.low, low), high=np.minimum(self.high, high))

    def minimize(self, slopes: Array) -> tuple[Array, Array]:
        """A lower bound on slopes·(x − centre) in each region, and a point that nearly has it."""
        point = np.where(slopes > 0, self.low, self.high)
        bound = np.vecdot(slopes, point - self.centre)
        if self.budget is None:
            return bound, point
        # Each step t gives a bound: the least slopes·x + (‖x − origin‖² − budget²)/2t in the box.
        # The best t, where x meets the sphere, is found by bisection on a logarithmic scale.
        steepest = np.maximum(abs(slopes).max(axis=1), np.finfo(float).tiny)
        direction = slopes / steepest[:, None]
        step = 2.0**-4 / np.maximum(np.linalg.norm(direction, axis=1), 1)
        for power in 16 / 2.0 ** np.arange(_BISECTIONS):
            trial = step * 2.0**power
            step = np.where(self._descend(direction, trial)[1] <= 0, trial, step)
        point, excess = self._descend(direction, step)
        dual = np.vecdot(slopes, point - self.centre) + self.budget * steepest * excess / (2 * step)
        return np.maximum(bound, dual), point

    def _descend(self, direction: Array, step: Array) -> tuple[Array, Array]:
        """The point `step` budgets down, and its squared distance in budgets, less 1."""
        assert self.budget is not None
        point = np.clip(self.origin - self.budget * step[:, None] * direction, self.low, self.high)
        offset = (point - self.origin) / self.budget
        return point, np.vecdot(offset, offset) - 1


def lead_ranges(effects: Effects) -> tuple[Array, Array]:
    """Tables (K, K) of the least and greatest eigenvalue of M_own − M_rival − LEAD_FLOOR·I."""
    lowest = np.zeros((effects.num_classes, effects.num_classes))
    for first, second, coefficients in class_pairs(effects, np.arange(effects.num_classes)):
        low, high = effects.eigenvalue_range(coefficients)
        lowest[first, second], lowest[second, first] = low, -high
    return lowest - LEAD_FLOOR, -lowest.T - LEAD_FLOOR


def against_each_rival(labels: Array, num_classes: int) -> tuple[Array, Array]:
    """The sample and the rival class of every contest, sample by sample."""
    samples, rivals = np.nonzero(labels[:, None] != np.arange(num_classes))
    return samples, rivals


def lead_coefficients(own: Array, rival: Array, num_classes: int) -> Array:
    """Rows c with Σ_k c_k M_k = M_own − M_rival."""
    units = np.eye(num_classes)
    return units[own] - units[rival]
