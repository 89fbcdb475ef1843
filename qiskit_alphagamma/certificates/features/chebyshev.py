"""Interpolation at Chebyshev nodes, and the control points of splines that follow it."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from ...operators.arrays import Array
from .polytopes import transform_axes

# A parabola through the ends and the middle of a cell s is within this·s³·max|f‴| of f.
_PARABOLA_ERROR = 0.00802


@cache
def _nodes(count: int) -> tuple[Array, Array]:
    """The roots of T_count, and the matrix from values there to coefficients."""
    angles = np.pi * (np.arange(count) + 0.5) / count
    matrix = np.cos(np.outer(np.arange(count), angles)) * 2 / count
    matrix[0] /= 2
    return np.cos(angles), matrix


def interpolate(
    function: Callable[[Array], Array], centre: Array, half: Array, features: Array, counts: Array
) -> Array:
    """The coefficients (outputs, *counts) of `function` on `centre` ± `half`, along `features`."""
    points = np.empty((*counts, len(centre)))
    points[...] = centre
    for axis, (feature, count) in enumerate(zip(features, counts, strict=True)):
        steps = half[feature] * _nodes(count)[0]
        points[..., feature] += steps.reshape(-1, *[1] * (len(counts) - axis - 1))
    values = function(points.reshape(-1, len(centre)))
    return transform_axes(values.reshape(*counts, -1), [_nodes(count)[1] for count in counts])


def lebesgue_constants(counts: Array) -> Array:
    """By how much interpolation at so many nodes can magnify a function."""
    return 1 + 2 / np.pi * np.log(counts)


def interpolation_error(errors: Array, counts: Array, is_separable: bool) -> float:
    """The error on all axes together, from `errors` on each alone. See the theory page."""
    if is_separable:
        return float(np.expm1(np.log1p(errors).sum()))
    order = np.argsort(-errors)
    constants = lebesgue_constants(counts[order])
    return float(errors[order] @ (np.cumprod(constants) / constants))


def choose_counts(
    series: Array, is_separable: bool, tolerance: float, most: float
) -> tuple[Array, float]:
    """Nodes on each axis for an error of `tolerance`, but `most` in all; and their error.

    `series[i, n]` bounds the n-th Taylor coefficient along axis i, anywhere in [−1, 1].
    """
    errors = series / 2.0 ** (np.arange(series.shape[1]) - 1)
    axes, counts = np.arange(len(series)), np.full(len(series), 2)
    while True:
        current = errors[axes, counts]
        error = interpolation_error(current, counts, is_separable)
        can_grow = (counts.prod(dtype=float) * (1 + 1 / counts) <= most) & (
            counts + 1 < series.shape[1]
        )
        if not error > tolerance or not can_grow.any():
            return counts, error
        counts[np.argmax(np.where(can_grow, current, -1))] += 1


class Spline(NamedTuple):
    """The control points of quadratic splines on the cells of an interval.

    For each x there are weights on at most three of them, which give any quadratic in x exactly,
    and each Chebyshev polynomial from `basis` to within `slack`.
    """

    basis: Array
    slack: Array
    #: The ends (2, m) of each one's cell. The first and the last are the interval's own ends.
    cells: Array
    #: The ends (2, m) of the part of the interval in which each has any weight.
    support: Array

    @property
    def positions(self) -> Array:
        return (self.cells[0] + self.cells[1]) / 2


def spline(knots: Array, half: float, count: int) -> Spline:
    """Between `knots`, for the first `count` Chebyshev polynomials on ±`half`."""
    degrees, widths = np.arange(count), np.diff(knots) / half + 1e-300
    points = np.append(knots, (knots[:-1] + knots[1:]) / 2) / half
    values = np.cos(np.arccos(np.clip(points, -1, 1))[:, None] * degrees)
    at_knots, at_middles = values[: len(knots)], values[len(knots) :]
    inner = 2 * at_middles - (at_knots[:-1] + at_knots[1:]) / 2
    shares = (widths[:-1] / (widths[:-1] + widths[1:]))[:, None]
    joins = inner[:-1] + shares * (inner[1:] - inner[:-1])
    third = degrees**2 * (degrees**2 - 1) * (degrees**2 - 4) / 15
    slack = abs(joins - at_knots[1:-1]).max(axis=0, initial=0)
    slack += _PARABOLA_ERROR * third * widths.max() ** 3 + 1e-13 * degrees**2
    ends = knots[np.clip(np.arange(len(knots) + 1) + np.c_[[-1, 0, -2, 1]], 0, len(knots) - 1)]
    return Spline(np.concatenate([at_knots[:1], inner, at_knots[-1:]]), slack, ends[:2], ends[2:])
