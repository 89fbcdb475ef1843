"""Radii for any circuit with few features, from its probabilities on a grid."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...operators.arrays import Array
from ...operators.tolerances import ROUNDING
from .angle_series import AngleSeries, state_series
from .chebyshev import choose_counts, interpolate, lebesgue_constants
from .lattice import ChebyshevSurrogate
from .lattice_search import lattice_radius
from .regions import OUTWARD
from .sample import Method, Sample

# The numbers in a grid's points and probabilities, which take 64 MB.
_MAX_GRID_ENTRIES = 2**23
# A box shrinks at most this often, until its grid is fine enough.
_RETREATS = 12
# Narrower features are widened to this, so that they can be divided by it.
_LEAST_HALF = 1e-100


class Grid(NamedTuple):
    """Nodes on the box `centre` ± `half`, which holds the neighbourhood of `budget`."""

    budget: float
    centre: Array
    half: Array
    #: For each feature; 1 where it is fixed or turns no gate.
    counts: Array
    #: For each group of features, the trace norm of the error in the state that they turn.
    errors: Array
    #: The trace norm by which rounding in the angles can move a state.
    rounding: float


def plan_grid(
    sample: Sample, series: AngleSeries, groups: list[Array], most: Callable[[int], float]
) -> Grid | None:
    """The widest box worth the while, with at most `most(k)` nodes for a group of k features."""
    budget, speeds = sample.top, None
    for _ in range(_RETREATS):
        if budget <= sample.radius * (1 + sample.precision) and not sample.needs_goal:
            break
        extent = sample.extent(budget)
        centre, half = extent.centre[0], extent.half_width[0] * OUTWARD
        if speeds is None or not series.is_polynomial:
            # The nodes are well inside the box, so its own ends serve, which may be a domain's.
            low, high = extent.low[0], extent.high[0]
            speeds = series.speeds(low, high)
            rounding = series.rounding(low, high) + 2.0**-50 * speeds[:, 1] @ np.maximum(-low, high)
        terms, counts = state_series(speeds, half), np.ones(len(half), int)
        tolerance = sample.precision * sample.relative_lead / 2
        errors = np.zeros(len(groups))
        for index, group in enumerate(groups):
            if len(moving := group[half[group] > 0]):
                counts[moving], errors[index] = choose_counts(
                    terms[moving],
                    series.is_separable(moving),
                    tolerance / len(groups),
                    most(len(moving)),
                )
        # A budget short of the goal leaves that much more of the lead to spend on errors.
        spare = 0.3 if sample.needs_goal else 0.4 * (1 - budget / sample.goal)
        excess = (errors.sum() + rounding) / (tolerance + spare * sample.relative_lead)
        if excess <= 1:
            return Grid(budget, centre, np.maximum(half, _LEAST_HALF), counts, errors, rounding)
        if sample.needs_goal:
            break
        budget *= np.clip(np.nan_to_num(excess, nan=np.inf) ** (-0.5 / counts.max()), 0.7, 0.97)
    return None


class Interpolation(Method):
    """It reads only probabilities, so it holds under any noise and at any width."""

    def __init__(self, series: AngleSeries) -> None:
        self._series = series

    def radius(self, sample: Sample, operations: float) -> float:
        model, features = sample.model, self._series.features
        # A probability costs under half a gradient, and the grid may take two thirds of the work.
        evaluation = 0.45 * sample.gradient_cost
        most = min(
            operations / evaluation * 2 / 3,
            _MAX_GRID_ENTRIES / (len(sample.origin) + 2 * model.num_classes),
        )
        grid = plan_grid(sample, self._series, [features], lambda _: most)
        if grid is None or not len(features := features[grid.counts[features] > 1]):
            return sample.radius
        counts = grid.counts[features]
        tensors = interpolate(model.probabilities, grid.centre, grid.half, features, counts)
        surrogate = ChebyshevSurrogate(tensors, grid.centre, grid.half, grid.counts, features)
        halves = sample.spreads / 2
        noise = (halves * grid.rounding + 2 * ROUNDING) * (1 + lebesgue_constants(counts).prod())
        errors = halves * grid.errors[0] * OUTWARD + noise
        left = operations - evaluation * counts.prod()
        return lattice_radius(sample, surrogate, lambda _: errors, grid.budget, left)
