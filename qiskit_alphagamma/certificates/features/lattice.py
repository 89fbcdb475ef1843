"""A polynomial that stands in for the probabilities on a box, and the control points of its axes.

The polynomial is multilinear in one vector for each axis, and each vector stays in a polytope. So
a lead is least at a choice of one vertex for each axis.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...operators.arrays import Array
from .chebyshev import Spline, spline
from .regions import OUTWARD, Extent


class Axis(NamedTuple):
    """The vector of some `features` is a mean of `vertices` (m, n), to within `slack` (n,).

    The same mean of `lengths` is at most those features' part of the squared length in an extent's
    ellipsoid, and a vertex has weight only where that part is at least its entry of `costs`.
    """

    features: Array
    vertices: Array
    slack: Array
    #: (m, features). Their mean is the offset from the box's centre.
    positions: Array
    lengths: Array
    costs: Array


@dataclass(frozen=True, eq=False)
class Surrogate(ABC):
    """On the box `centre` ± `half`, class k's probability is nearly `tensors[k]` of the vectors."""

    tensors: Array
    centre: Array
    half: Array
    #: How many Chebyshev polynomials stand for each feature.
    counts: Array

    @abstractmethod
    def axes(self, extent: Extent, cells: int, operations: float) -> tuple[list[Axis], float]:
        """The axes in an `extent` of the box, in about so many `cells`; and their cost."""

    @property
    @abstractmethod
    def num_features(self) -> int:
        """How many the axes have."""

    @property
    def num_dimensions(self) -> int:
        """How many the vectors have in all, which sets the cost of a search."""
        return self.num_features

    def spline(self, extent: Extent, feature: int, cells: int) -> Spline:
        """In offsets from `centre`. Where many features share a ball, most stay near its middle."""
        centre, half = self.centre[feature], self.half[feature]
        ends = np.clip([extent.low[0, feature], extent.high[0, feature]] - centre, -half, half)
        if extent.semi_axes is None or not extent.semi_axes[0, feature] > 0:
            return spline(np.linspace(ends[0], ends[1], cells + 1), half, self.counts[feature])
        middle = extent.origin[0, feature] - centre
        knee = 1.5 * extent.semi_axes[0, feature] / np.sqrt(self.num_features)
        first, last = np.arcsinh((ends - middle) / knee)
        knots = middle + knee * np.sinh(np.linspace(first, last, cells + 1))
        knots[[0, -1]] = ends
        return spline(np.sort(np.clip(knots, ends[0], ends[1])), half, self.counts[feature])

    def axis(
        self,
        extent: Extent,
        features: Array,
        curves: Sequence[Spline],
        vertices: Array,
        slack: Array,
    ) -> Axis:
        """With a vertex for each choice of one control point from each of `curves`."""
        lengths = costs = np.zeros(1)
        for feature, curve in zip(features, curves, strict=True):
            own = cost = np.zeros(len(curve.positions))
            if extent.semi_axes is not None and (semi_axis := extent.semi_axes[0, feature]) > 0:
                middle = extent.origin[0, feature] - self.centre[feature]
                unit = semi_axis * OUTWARD
                # The control point of a square, on a cell from a to b, is ab.
                own = ((curve.cells - middle) / unit).prod(axis=0)
                cost = ((np.clip(middle, *curve.support) - middle) / unit) ** 2
            lengths, costs = np.add.outer(lengths, own).ravel(), np.add.outer(costs, cost).ravel()
        rows = np.flatnonzero(costs <= max(1, costs.min()))
        places = np.unravel_index(rows, [len(curve.positions) for curve in curves])
        positions = [curve.positions[at] for curve, at in zip(curves, places, strict=True)]
        return Axis(
            features, vertices[rows], slack, np.array(positions).T, lengths[rows], costs[rows]
        )


@dataclass(frozen=True, eq=False)
class ChebyshevSurrogate(Surrogate):
    """Each axis is one of `features`, and its vector holds the Chebyshev polynomials of that."""

    features: Array

    @property
    def num_features(self) -> int:
        return len(self.features)

    def axes(self, extent: Extent, cells: int, operations: float) -> tuple[list[Axis], float]:
        axes = []
        for feature in self.features:
            curve = self.spline(extent, feature, cells)
            axes.append(self.axis(extent, np.array([feature]), [curve], curve.basis, curve.slack))
        return axes, AXIS_OPERATIONS * len(axes)


#: What the calls to NumPy for one feature cost, in operations.
AXIS_OPERATIONS = 1e5
