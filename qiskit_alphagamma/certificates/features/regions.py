"""Sets of feature vectors on which a class's lead is bounded."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ...operators.arrays import Array, lengths
from ..leads import against_each_rival

# The relative error of a few operations, on lengths that must not come out short.
OUTWARD = 1 + 1e-12
# Slopes below this share of the steepest are raised to it, to choose a multiplier.
_FLATTEST = 1e-6


@dataclass(frozen=True)
class Extent:
    """Boxes (N, F) from `low` to `high`, each cut to an ellipsoid if there are `semi_axes`.

    That is the set of `origin` + `semi_axes`·u for ‖u‖₂ ≤ 1.
    """

    low: Array
    high: Array
    origin: Array
    semi_axes: Array | None

    @cached_property
    def centre(self) -> Array:
        return (self.low + self.high) / 2

    @cached_property
    def half_width(self) -> Array:
        return self.reach_from(self.centre)

    def reach_from(self, points: Array) -> Array:
        """How far each feature can be from `points`."""
        return np.maximum(self.high - points, points - self.low)

    def longest_from(self, points: Array, units: Array | float = 1.0) -> Array:
        """How far any point can be from `points` in L2, with each feature measured in `units`."""
        in_box = lengths(self.reach_from(points) / units)
        if (semi_axes := self.semi_axes_about(points)) is None:
            return in_box * OUTWARD
        return np.minimum(in_box, (semi_axes / units).max(axis=1)) * OUTWARD

    def __getitem__(self, rows: Array | slice) -> Self:
        names = self.__dataclass_fields__
        parts = (getattr(self, name) for name in names)
        return type(self)(*(None if part is None else part[rows] for part in parts))

    def in_units(self, offsets: Array) -> Array:
        """`offsets` in semi-axes, where squares neither underflow nor overflow."""
        assert self.semi_axes is not None
        return offsets / np.where(self.semi_axes > 0, self.semi_axes, np.inf)

    def semi_axes_about(self, points: Array) -> Array | None:
        """Those of an ellipsoid about each of `points` that holds this one."""
        if self.semi_axes is None or points is self.origin:
            return self.semi_axes
        return self.semi_axes * (1 + lengths(self.in_units(points - self.origin)))[:, None]

    def trimmed(self) -> Self:
        """The least boxes around the regions. An empty one has `low` above `high` somewhere."""
        if self.semi_axes is None:
            return self
        spent = self.in_units(np.clip(self.origin, self.low, self.high) - self.origin) ** 2
        left = OUTWARD - spent.sum(axis=1, keepdims=True) + spent
        low, high = box_around(self.origin, self.semi_axes * np.sqrt(np.maximum(left, 0)))
        return replace(self, low=np.maximum(self.low, low), high=np.minimum(self.high, high))

    def minimize(self, slopes: Array, reference: Array) -> tuple[Array, Array]:
        """A lower bound on slopes·(x − reference) in each region, and a point that nearly has it.

        In an ellipsoid each t > 0 gives a bound: the least slopes·x + (‖u‖² − 1)/2t in the box.
        """
        point = np.where(slopes > 0, self.low, self.high)
        bound = np.vecdot(slopes, point - reference)
        if self.semi_axes is None:
            return bound, point
        downhill = -slopes * self.semi_axes
        steepest = np.maximum(abs(downhill).max(axis=1), np.finfo(float).tiny)
        downhill /= steepest[:, None]
        low, high = self.in_units(self.low - self.origin), self.in_units(self.high - self.origin)
        step = _step_to_sphere(downhill, low, high)
        units = np.clip(step[:, None] * downhill, low, high)
        offsets = units * self.semi_axes
        dual = np.vecdot(slopes, self.origin - reference + offsets)
        dual += steepest * (np.vecdot(units, units) - OUTWARD) / (2 * step)
        return np.maximum(bound, dual), np.clip(self.origin + offsets, self.low, self.high)


def _step_to_sphere(directions: Array, low: Array, high: Array) -> Array:
    """The t at which t·`directions`, clipped to the box, has length 1 or stops moving.

    Its squared length is a + bt², where a and b change as each feature enters and leaves the box.
    """
    near, far = np.where(directions > 0, low, -high), np.where(directions > 0, high, -low)
    resting = np.square(np.clip(0, low, high)).sum(axis=1, keepdims=True)
    near, far, speeds = np.maximum(near, 0), np.maximum(far, 0), abs(directions) + _FLATTEST
    times = np.hstack([near / speeds, far / speeds])
    rows, order = np.arange(len(times))[:, None], times.argsort(axis=1)
    times = times[rows, order]
    fixed = resting + np.hstack([-(near**2), far**2])[rows, order].cumsum(axis=1)
    moving = np.hstack([speeds**2, -(speeds**2)])[rows, order].cumsum(axis=1)
    last = np.maximum((fixed + moving * times**2 <= 1).sum(axis=1, keepdims=True) - 1, 0)
    squared = np.maximum(1 - fixed[rows, last], 0) / np.maximum(moving[rows, last], _FLATTEST**2)
    return np.maximum(np.minimum(np.sqrt(squared[:, 0]), times[:, -1]), _FLATTEST)


def box_around(points: Array, reach: Array) -> tuple[Array, Array]:
    """`points` ± `reach`, rounded outward."""
    reach = reach + (reach > 0) * (2.0**-52 * abs(points) + 2.0**-51 * reach)
    return points - reach, points + reach


@dataclass(frozen=True)
class Regions(Extent):
    """In each extent, class `own` is compared with class `rival`."""

    own: Array
    rival: Array

    @classmethod
    def against_rivals(cls, extent: Extent, own: Array, num_classes: int) -> tuple[Array, Regions]:
        """A region for each rival of each sample, and the sample of each."""
        samples, rivals = against_each_rival(own, num_classes)
        part = extent[samples]
        return samples, cls(part.low, part.high, part.origin, part.semi_axes, own[samples], rivals)
