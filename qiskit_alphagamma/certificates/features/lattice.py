"""Radii from a polynomial that stands in for the probabilities on a box.

The polynomial is multilinear in one vector for each axis, and each vector stays in a polytope. So
a lead is least at a choice of vertices. Multipliers carry in what else is known of the region.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...operators.arrays import Array
from ...operators.tolerances import LEAD_FLOOR
from .chebyshev import Spline, on_grid, spline
from .polytopes import Minimum, Polytope, minimize, outline
from .regions import OUTWARD, Extent
from .sample import Sample

# The most radii that are tried against one rival.
_ATTEMPTS = 8
# Where the lead is read along the way to its least point, to choose the first multipliers.
_RAY = np.array([0, 0.4, 0.7, 0.85, 0.93, 0.97, 1])
_DESCENT_STEPS = 5
# The multipliers that are tried: of the ellipsoid, in leads, and of the half-space, in gradients.
_CURVATURES = np.append(0, np.geomspace(0.02, 8, 80))
_TILTS = np.linspace(0, 1.5, 31)


class Axis(NamedTuple):
    """One vector of a surrogate: a function of the `features`, with its control points."""

    features: Array
    vertices: Array
    slack: Array
    splines: Sequence[Spline]


@dataclass(frozen=True, eq=False)
class Surrogate(ABC):
    """On the box `centre` ± `half`, class k's probability is nearly `tensors[k]` of the vectors."""

    tensors: Array
    centre: Array
    half: Array
    #: How many Chebyshev polynomials stand for each feature.
    counts: Array

    @abstractmethod
    def axes(self, extent: Extent, operations: float) -> list[Axis]:
        """The vectors within an `extent` in the box, as finely as a search can afford."""

    def spline(self, extent: Extent, feature: int, cells: int) -> Spline:
        """In offsets from `centre`."""
        centre, half = self.centre[feature], self.half[feature]
        low, high = extent.low[0, feature] - centre, extent.high[0, feature] - centre
        return spline(max(low, -half), min(high, half), cells, half, self.counts[feature])


class _Points(NamedTuple):
    """Offsets from a surrogate's centre (M, F), stand-ins for their squares, and the leads."""

    offsets: Array
    squares: Array
    leads: Array


def lattice_radius(
    sample: Sample,
    surrogate: Surrogate,
    errors: Callable[[float], Array],
    top: float,
    operations: float,
) -> float:
    """The largest radius that is proved, up to `top`, whose neighbourhood is in the box.

    The surrogate's lead over class k is within `errors(budget)[k]` of the true one.
    """
    for place, rival in enumerate(sample.rivals):
        contest = _Contest(sample, surrogate, rival, errors)
        # The nearest rivals come first, and the rest are seldom hard at the radius that is left.
        share = operations / min(2, len(sample.rivals) - place)
        top = contest.radius(top, share)
        operations -= contest.spent
        if top <= sample.radius:
            return sample.radius
    return top


class _Contest:
    """The search against one rival. Each failure adds a point that later multipliers must pass."""

    def __init__(
        self, sample: Sample, surrogate: Surrogate, rival: int, errors: Callable[[float], Array]
    ) -> None:
        self._sample, self._surrogate, self._rival, self._errors = sample, surrogate, rival, errors
        self._tensor = surrogate.tensors[sample.own] - surrogate.tensors[rival]
        self._lead = sample.leads[rival]
        self._points: _Points | None = None
        self._slopes = np.zeros(len(surrogate.centre))
        self.spent = 0.0

    def radius(self, top: float, operations: float) -> float:
        sample, proved, failed, budget = self._sample, self._sample.radius, top, top
        for _ in range(_ATTEMPTS if self._lead > 0 else 0):
            if self.spent >= operations or budget <= proved:
                break
            minimum, is_hopeful = self._attempt(budget, operations)
            if minimum.is_positive:
                proved = budget
                if proved > (1 - 2 * sample.precision) * failed:
                    break
                budget = (proved + failed) / 2
            elif sample.needs_goal and not is_hopeful:
                break
            elif not is_hopeful:
                # As if the lead fell a little faster than in proportion to the budget.
                lost = 0.1 if minimum.vertices is None else -minimum.value / self._lead
                failed, budget = budget, budget * (1 + lost) ** -0.8 * (1 - sample.precision)
                if budget <= proved * (1 + sample.precision):
                    budget = (proved + failed) / 2
        return proved

    def _attempt(self, budget: float, operations: float) -> tuple[Minimum, bool]:
        """Try one budget; and if that fails, whether other multipliers might do."""
        surrogate, extent = self._surrogate, self._sample.extent(budget)
        axes = surrogate.axes(extent, operations)
        error = self._errors(budget)[self._rival] + LEAD_FLOOR
        limit = min(operations / 2, operations - self.spent)
        if extent.semi_axes is None:
            polytopes = [
                outline(Polytope(axis.vertices, axis.slack, *np.zeros((2, len(axis.vertices)))))
                for axis in axes
            ]
            minimum = minimize(self._tensor, [p for p, _ in polytopes], -error, limit)
        else:
            ellipsoid = _Ellipsoid(extent, surrogate.centre, axes)
            if self._points is None:
                self._points = self._descend(budget, ellipsoid.is_used)
            support = self._support(budget)
            curvature, tilt, _ = self._multipliers(ellipsoid, support)
            slopes = tilt * self._slopes
            polytopes = [outline(ellipsoid.polytope(axis, curvature, slopes)) for axis in axes]
            constant = tilt * support - curvature * OUTWARD - error
            minimum = minimize(self._tensor, [p for p, _ in polytopes], constant, limit)
        self.spent += minimum.operations + sum(kept.operations for _, kept in polytopes)
        if minimum.vertices is None:
            return minimum, False
        chosen = [kept.rows[at] for (_, kept), at in zip(polytopes, minimum.vertices, strict=True)]
        offsets, squares = _location(axes, chosen, self._sample.origin - surrogate.centre)
        if self._sample.is_refuted_at(surrogate.centre + offsets, budget) or self._points is None:
            return minimum, False
        penalty = curvature * (ellipsoid.squared_lengths(offsets, squares) - 1)
        lead = minimum.value + error - penalty + slopes @ offsets - tilt * support
        added = offsets[None], squares[None], lead[None]
        self._points = _Points(*map(np.concatenate, zip(self._points, added, strict=True)))
        return minimum, self._multipliers(ellipsoid, support)[2] > error + 0.002 * self._lead

    def _descend(self, budget: float, is_used: Array) -> _Points:
        """Points on the way to the least lead, by Frank–Wolfe steps; and the gradient there."""
        sample, point = self._sample, self._sample.origin
        for step in range(_DESCENT_STEPS):
            self._slopes = np.where(is_used, sample.gradient(point, self._rival), 0)
            point = point + (sample.minimize(self._slopes, budget)[1] - point) * 2 / (2 + step)
        points = sample.origin + _RAY[:, None] * (point - sample.origin)
        offsets = points - self._surrogate.centre
        self.spent += sample.call_cost * (_DESCENT_STEPS + 1)
        return _Points(offsets, offsets**2, sample.leads_at(points, self._rival))

    def _support(self, budget: float) -> float:
        """A lower bound on the gradient times any offset in the neighbourhood."""
        sample, slopes = self._sample, self._slopes
        least = sample.minimize(slopes, budget)[0]
        shift = slopes * (sample.origin - self._surrogate.centre)
        return float(least + shift.sum() - (OUTWARD - 1) * (abs(least) + abs(shift).sum()))

    def _multipliers(self, ellipsoid: _Ellipsoid, support: float) -> tuple[float, float, float]:
        """Those under which the worst of the known points does best, and its value."""
        assert self._points is not None
        offsets, squares, leads = self._points
        curvatures = _CURVATURES * self._lead
        tilts = np.zeros(1) if self._sample.is_ellipsoid else _TILTS
        values = curvatures[:, None, None] * (ellipsoid.squared_lengths(offsets, squares) - 1)
        values = (values + tilts[:, None] * (support - offsets @ self._slopes) + leads).min(axis=2)
        # Of nearly equal choices, the most curved leaves the fewest vertices to visit.
        scores = values + 0.02 * np.minimum(curvatures, self._lead / 2)[:, None]
        row, column = np.unravel_index(scores.argmax(), scores.shape)
        return float(curvatures[row]), float(tilts[column]), float(values[row, column])


class _Ellipsoid:
    """Σ((offset − `middle`)/semi-axis)² ≤ 1 over the features that `axes` use."""

    def __init__(self, extent: Extent, centre: Array, axes: Sequence[Axis]) -> None:
        self.is_used = np.zeros(len(centre), bool)
        self.is_used[np.concatenate([axis.features for axis in axes])] = True
        self._middle = extent.origin[0] - centre
        self._inverse = extent.in_units(self.is_used)[0] / OUTWARD

    def squared_lengths(self, offsets: Array, squares: Array) -> Array:
        return (squares + (self._middle - 2 * offsets) * self._middle) @ self._inverse**2

    def polytope(self, axis: Axis, curvature: float, slopes: Array) -> Polytope:
        """With the penalty `curvature`·(its part of the squared length) − `slopes`·offsets."""
        penalties, costs = [], []
        for feature, curve in zip(axis.features, axis.splines, strict=True):
            middle, inverse = self._middle[feature], self._inverse[feature]
            squares = (curve.squares + (middle - 2 * curve.positions) * middle) * inverse**2
            penalties.append(curvature * squares - slopes[feature] * curve.positions)
            costs.append(((np.clip(middle, *curve.support) - middle) * inverse) ** 2 / OUTWARD)
        sums = on_grid(penalties).sum(axis=1), on_grid(costs).sum(axis=1)
        return Polytope(axis.vertices, axis.slack, *sums)


def _location(axes: Sequence[Axis], vertices: Sequence[int], origin: Array) -> tuple[Array, Array]:
    """The control points of the offsets and of their squares at one vertex of each axis."""
    offsets, squares = origin.copy(), origin**2
    for axis, vertex in zip(axes, vertices, strict=True):
        places = np.unravel_index(vertex, [len(curve.positions) for curve in axis.splines])
        for feature, curve, place in zip(axis.features, axis.splines, places, strict=True):
            offsets[feature], squares[feature] = curve.positions[place], curve.squares[place]
    return offsets, squares


def cells_for(extent: Extent, count: int, operations: float) -> int:
    """How finely to cut each of `count` features for a search of so many operations."""
    points = operations ** (1 / count)
    if extent.semi_axes is None:
        return int(np.clip(0.45 * points, 1, 6 * (operations / 1e7) ** 0.25))
    return int(np.clip(1.2 * points, 2, 20 * (operations / 1e7) ** 0.25))
