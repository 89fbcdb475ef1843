"""The largest radius in which a surrogate's leads are positive at all its control points.

Multipliers carry in what else is known of a neighbourhood: an ellipsoid and a half-space.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...operators.arrays import Array, lengths
from ...operators.tolerances import LEAD_FLOOR
from .lattice import Axis, Surrogate
from .polytopes import Minimum, Polytope, minimize
from .regions import OUTWARD, Extent
from .sample import Sample

# The most searches against one rival.
_ATTEMPTS = 14
_MAX_CELLS = 96
# Where the lead is read along the way to its least point, to choose the first multipliers.
_RAY = np.array([0, 0.4, 0.7, 0.85, 0.93, 0.97, 1])
_DESCENT_STEPS = 5
# The multipliers that are tried: of the ellipsoid, in leads, and of the half-space, in gradients.
_CURVATURES = np.append(0, np.geomspace(0.02, 8, 80))
_TILTS = np.linspace(0, 1.5, 31)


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
    lattice = _Lattice(sample, surrogate, top, operations)
    for place, rival in enumerate(sample.rivals):
        # The nearest rivals come first, and the rest are seldom hard at the radius that is left.
        share = 1 if place == len(sample.rivals) - 1 else 0.6
        top = _Contest(lattice, rival, errors).radius(top, (1 - share) * lattice.operations)
        if top <= sample.radius:
            return sample.radius
    return top


class _Lattice:
    """The axes of a surrogate at the present fineness, and the `operations` that are left."""

    def __init__(self, sample: Sample, surrogate: Surrogate, top: float, operations: float) -> None:
        self.sample, self.surrogate, self.operations = sample, surrogate, operations
        self.top = top
        self._built: tuple[int, float, Extent, list[Axis]] | None = None
        #: Where a search starts, and where the lattice is too coarse to go on.
        self.first_budget = self.last_budget = top
        #: Whether new axes cost little beside a search.
        self.is_cheap = True
        points = max(operations, 1) ** (1 / surrogate.num_dimensions)
        if sample.extent(top).semi_axes is None:
            self.cells = int(np.clip(0.3 * points, 1, 6))
        else:
            # The control points of F squares fall short of them by about F/cells² of the ball.
            enough = 0.5 * np.sqrt(surrogate.num_features / sample.precision)
            self.cells = int(np.clip(1.25 * points, 2, np.clip(enough, 14, _MAX_CELLS)))
            if not sample.needs_goal:
                # Where few searches are affordable, the first one leaves room to succeed.
                axes = self.at(top)[0]
                shortfall = -sum(min(axis.lengths.min(), 0) for axis in axes)
                share = 60 * sum(len(axis.costs) for axis in axes) / max(operations, 1)
                self.is_cheap = share < 0.05
                self.last_budget = min(top, sample.goal * max(1 - 0.6 * shortfall, 0.7))
                self.first_budget = min(self.last_budget, sample.goal * max(1 - 0.9 * share, 0.7))

    def at(self, budget: float) -> tuple[list[Axis], Extent, float]:
        """The axes, the extent that measures them, and the squared length of `budget` in that."""
        extent, is_ellipsoid = self.sample.extent(budget), self.sample.is_ellipsoid
        if self._built and is_ellipsoid and extent.semi_axes is not None:
            cells, built_for, wider, axes = self._built
            if cells == self.cells and 0.6 * built_for <= budget <= built_for:
                stretch = wider.in_units(extent.semi_axes).max()
                shift = lengths(wider.in_units(extent.origin - wider.origin))[0]
                return axes, wider, float(stretch + shift) ** 2 * OUTWARD
        axes, spent = self.surrogate.axes(extent, self.cells, self.operations)
        self._built, self.operations = (self.cells, budget, extent, axes), self.operations - spent
        return axes, extent, OUTWARD


class _Points(NamedTuple):
    """Offsets (M, F) from a surrogate's centre, their squared lengths as budgets, and the leads."""

    offsets: Array
    lengths: Array
    leads: Array


class _Contest:
    """The search against one rival. Each failure adds a point that later multipliers must pass."""

    def __init__(self, lattice: _Lattice, rival: int, errors: Callable[[float], Array]) -> None:
        self._lattice, self._rival, self._errors = lattice, rival, errors
        self._sample, self._surrogate = sample, surrogate = lattice.sample, lattice.surrogate
        self._tensor = surrogate.tensors[sample.own] - surrogate.tensors[rival]
        self._lead = sample.leads[rival]
        self._points: _Points | None = None
        self._slopes = np.zeros(len(surrogate.centre))

    def radius(self, top: float, reserve: float) -> float:
        """Search until only `reserve` operations are left."""
        sample, lattice = self._sample, self._lattice
        proved, failed, budget = sample.radius, top, min(top, lattice.first_budget)
        remaining = np.inf
        for _ in range(_ATTEMPTS if self._lead > 0 else 0):
            if (left := lattice.operations - reserve) <= 0 or budget <= proved:
                break
            before = lattice.operations
            minimum, is_refuted = self._attempt(budget, left if remaining < 2.5 else left / 2)
            if minimum.is_positive:
                proved = budget
                if proved > (1 - 2 * sample.precision) * min(failed, lattice.last_budget):
                    break
                budget = (proved + failed) / 2
                continue
            # The fewer searches remain, the more room the next one is given.
            remaining = (lattice.operations - reserve) / minimum.operations
            room = sample.precision / 2 + 0.1 / max(remaining, 1) * (proved == sample.radius)
            lost = -minimum.value / self._lead
            if minimum.vertices is None:
                lost = 0.08
                if lattice.is_cheap:
                    lattice.cells = max(1, lattice.cells * 9 // 10)
            elif not is_refuted and self._is_hopeful(budget, 0.002 if sample.needs_goal else room):
                continue
            elif (
                not is_refuted
                and before - lattice.operations < left / (4 if sample.needs_goal else 12)
                and self._is_coarse(lost)
            ):
                # A finer lattice may cost many times as much.
                lattice.cells = min(lattice.cells * 3 // 2 + 1, _MAX_CELLS)
                continue
            elif self._points is not None:
                lost = min(lost, max(0, -self._spare(budget)))
            if sample.needs_goal:
                if minimum.vertices is not None:
                    break
                continue
            # As if the lead fell a little faster than in proportion to the budget.
            failed, budget = budget, budget * (1 + lost) ** -0.8 * (1 - room - sample.precision / 2)
            budget = max(budget, np.sqrt(proved * failed) if lost > 0.5 else 0)
            if budget <= proved * (1 + sample.precision):
                budget = (proved + failed) / 2
        return proved

    def _spare(self, budget: float) -> float:
        """The share of the lead that the known points leave, under the best multipliers."""
        best = self._multipliers(budget, self._support(budget))[2]
        return float((best - self._errors(budget)[self._rival]) / self._lead)

    def _is_hopeful(self, budget: float, room: float) -> bool:
        return self._points is not None and self._spare(budget) > room

    def _is_coarse(self, lost: float) -> bool:
        """Whether so great a loss, as a share of the lead, may be the lattice's own."""
        cells, count = self._lattice.cells, self._surrogate.num_features
        return cells < _MAX_CELLS and (lost * cells**2 < 4 * count or lost > 1)

    def _attempt(self, budget: float, limit: float) -> tuple[Minimum, bool]:
        """Search at one budget; and tell if that has met a true counterexample."""
        axes, extent, length = self._lattice.at(budget)
        error = self._errors(budget)[self._rival] + LEAD_FLOOR
        curvature = tilt = support = 0.0
        if extent.semi_axes is not None:
            if self._points is None:
                self._points = self._descend(
                    self._lattice.top, np.concatenate([a.features for a in axes])
                )
            support = self._support(budget)
            curvature, tilt, _ = self._multipliers(budget, support)
        slopes = tilt * self._slopes
        polytopes = [
            Polytope(
                axis.vertices,
                axis.slack,
                curvature / length * axis.lengths - axis.positions @ slopes[axis.features],
                axis.costs / length,
            )
            for axis in axes
        ]
        minimum = minimize(self._tensor, polytopes, tilt * support - curvature - error, limit)
        self._lattice.operations -= minimum.operations
        if minimum.vertices is None:
            return minimum, False
        offsets, used = self._sample.origin - self._surrogate.centre, 0.0
        for axis, vertex in zip(axes, minimum.vertices, strict=True):
            offsets[axis.features] = axis.positions[vertex]
            used += axis.lengths[vertex] / length
        self._lattice.operations -= self._sample.call_cost
        is_refuted = self._sample.is_refuted_at(self._surrogate.centre + offsets, budget)
        if self._points is None:
            return minimum, is_refuted
        lead = minimum.value + error - curvature * (used - 1) + slopes @ offsets - tilt * support
        added = offsets[None], [used * budget**2], [lead]
        self._points = _Points(*map(np.concatenate, zip(self._points, added, strict=True)))
        return minimum, is_refuted

    def _descend(self, budget: float, features: Array) -> _Points:
        """Points on the way to the least lead, by Frank–Wolfe steps; and the gradient there."""
        sample, point, extent = self._sample, self._sample.origin, self._sample.extent(budget)
        ends = []
        if sample.hint is not None:
            point = point + (sample.hint - point) * min(1, budget / sample.claims.goal[0])
            ends.append(point := np.clip(point, extent.low[0], extent.high[0]))
        for step in range(len(ends), _DESCENT_STEPS):
            self._slopes[features] = sample.gradient(point, self._rival)[features]
            point = point + (sample.minimize(self._slopes, budget)[1] - point) * 2 / (2 + step)
        ways = np.array([*ends, point]) - sample.origin
        points = sample.origin + (_RAY[:, None, None] * ways).reshape(-1, len(point))
        self._lattice.operations -= sample.call_cost * (_DESCENT_STEPS + 1)
        squared = (lengths(extent.in_units(points - extent.origin)[:, features]) * budget) ** 2
        leads = sample.leads_at(points, self._rival)
        return _Points(points - self._surrogate.centre, squared, leads)

    def _support(self, budget: float) -> float:
        """A lower bound on the gradient times any offset in the neighbourhood."""
        sample, slopes = self._sample, self._slopes
        if sample.is_ellipsoid:
            return 0.0
        least = sample.minimize(slopes, budget)[0]
        shift = slopes * (sample.origin - self._surrogate.centre)
        return float(least + shift.sum() - (OUTWARD - 1) * (abs(least) + abs(shift).sum()))

    def _multipliers(self, budget: float, support: float) -> tuple[float, float, float]:
        """Those under which the worst of the known points does best, and its value."""
        assert self._points is not None
        offsets, squared, leads = self._points
        curvatures = _CURVATURES * self._lead
        tilts = np.zeros(1) if self._sample.is_ellipsoid else _TILTS
        values = curvatures[:, None, None] * (np.nan_to_num(squared / budget / budget) - 1)
        values = (values + tilts[:, None] * (support - offsets @ self._slopes) + leads).min(axis=2)
        # Of nearly equal choices, the most curved leaves the fewest vertices to visit.
        scores = values + 0.02 * np.minimum(curvatures, self._lead / 2)[:, None]
        row, column = np.unravel_index(scores.argmax(), scores.shape)
        return float(curvatures[row]), float(tilts[column]), float(values[row, column])
