"""Bounds on the higher derivatives of a circuit's angles."""

from functools import cache
from itertools import combinations_with_replacement
from math import factorial
from typing import Any, NamedTuple

import numpy as np

from ...encodings.circuit import CircuitEncoding
from ...operators.arrays import Array
from ...simulation.angles import Template
from .intervals import Interval, boxes_of, enclose, rounding_error

#: The highest derivative that is bounded.
MAX_ORDER = 24
# A formula that is no polynomial is differentiated from 4 to 12 times, until it grows this long.
_MAX_OPERATIONS, _ORDERS = 30, range(4, 13)
# The relative error of a feature that is computed as a sum, and of the angle that it turns.
_FEATURE_ROUNDING = 2.0**-48


class Quadratics(NamedTuple):
    """Each source changes by linear·δ + δᵀ·quadratic·δ, to within errors.

    The errors, times each source's weight, sum to at most `first`·t + `second`·t² where δ is within
    t ≤ 1 times the box's reach.
    """

    linear: Array
    quadratic: Array
    first: float
    second: float


class AngleSeries:
    """Each source of the angles counts with its weight: the sum of |scale| over its rotations."""

    def __init__(self, encoding: CircuitEncoding, weights: Array) -> None:
        self._angles, self._own = encoding.angles, encoding.own(weights)
        self._width = width = self._angles.num_features
        self.weights = encoding.program.row_scales
        self._templates = self._angles.row_templates
        #: The features that each source takes.
        self.features_of = [{feature} for feature in range(width)]
        for template in self._angles.row_templates:
            self.features_of += [set(row[row < width].tolist()) for row in template.variables.T]
        used = [self.features_of[source] for source in np.flatnonzero(self.weights)]
        #: The features that turn any gate.
        self.features = np.array(sorted(set().union(*used)), int)
        self._joint = set().union(*(features for features in used if len(features) > 1))
        self.is_polynomial = all(t.formula.is_polynomial(*t.symbols) for t in self._templates)
        #: Whether no angle has a third derivative.
        self.is_quadratic = self.is_polynomial and all(
            t.formula.as_poly(*t.symbols).total_degree() <= 2 for t in self._templates
        )

    def is_separable(self, features: Array) -> bool:
        """Whether no angle takes one of these `features` together with another."""
        return self._joint.isdisjoint(features.tolist())

    def _boxes(self, template: Template, low: Array, high: Array) -> dict[Any, Interval]:
        lows, highs = (self._angles.variables(side[None], self._own)[0] for side in (low, high))
        return boxes_of(template, lows, highs)

    def _weighted(self, template: Template, values: Array) -> Array:
        weights = self.weights[template.sources]
        return np.where(weights > 0, weights * values, 0)

    def rounding(self, low: Array, high: Array) -> float:
        """Σ|Δθ| between the angles as they are computed in a box, and as they are.

        It is NaN if an angle is undefined anywhere in the box.
        """
        sizes = np.maximum(-low, high)
        total = _FEATURE_ROUNDING * self.weights[: self._width] @ sizes
        for template in self._templates:
            boxes = self._boxes(template, low, high)
            errors = rounding_error(template.formula, boxes)
            errors = errors + _FEATURE_ROUNDING * _size(template.formula, boxes)
            total += (self.weights[template.sources] * errors).sum()
        return float(total)

    def speeds(self, low: Array, high: Array) -> Array:
        """Entry (i, k) bounds Σ|∂ᵏθ/∂x_iᵏ|/k! over all rotations in a box; infinite if unknown."""
        speeds = np.zeros((self._width, MAX_ORDER + 1))
        speeds[:, 1] = self.weights[: self._width]
        for template in self._templates:
            boxes = self._boxes(template, low, high)
            for symbol, columns in zip(template.symbols, template.variables, strict=True):
                if not (is_feature := columns < self._width).any():
                    continue
                for order, formula in enumerate(_derivatives(template.formula, symbol), 1):
                    size = np.inf if formula is None else _size(formula, boxes) / factorial(order)
                    terms = self._weighted(template, size)[is_feature]
                    np.add.at(speeds[:, order], columns[is_feature], terms)
        return np.where(np.isnan(speeds), np.inf, speeds)

    def quadratics(self, origin: Array, low: Array, high: Array) -> Quadratics:
        """The sources around `origin`, in a box that holds it, in the changes δ of `features`."""
        count, reach = len(self.features), np.maximum(high - origin, origin - low)
        # One spare place takes the terms in weights, and those of sources that turn nothing.
        place = np.full(self._width + self._angles.num_weights, count)
        place[self.features] = np.arange(count)
        reach = np.append(reach[self.features], 0)
        linear = np.zeros((len(self.weights), count + 1))
        quadratic = np.zeros((len(self.weights), count + 1, count + 1))
        linear[self.features, place[self.features]] = 1
        errors = np.zeros(2)
        for template in self._templates:
            sources, places = np.arange(len(linear))[template.sources], place[template.variables]
            point, box = self._boxes(template, origin, origin), self._boxes(template, low, high)
            for a, symbol in enumerate(template.symbols):
                least, most = enclose(derivative(template.formula, symbol), point)
                linear[sources, places[a]] += (least + most) / 2
                errors[0] += self._spread(template, most - least, reach[places[a]])
            for a, b in combinations_with_replacement(range(len(template.symbols)), 2):
                first = derivative(template.formula, template.symbols[a])
                least, most = enclose(derivative(first, template.symbols[b]), box)
                share = 0.5 if a == b else 1.0
                quadratic[sources, places[a], places[b]] += share * (least + most) / 2
                sizes = share * reach[places[a]] * reach[places[b]]
                errors[1] += self._spread(template, most - least, sizes)
        linear[self.weights == 0], quadratic[self.weights == 0] = 0, 0
        return Quadratics(linear[:, :count], quadratic[:, :count, :count], *errors)

    def _spread(self, template: Template, widths: Array, sizes: Array) -> float:
        return float(self._weighted(template, np.where(sizes > 0, widths * sizes / 2, 0)).sum())


def state_series(speeds: Array, half: Array) -> Array:
    """Entry (i, n) bounds the trace norm of ∂ⁿρ/n! along feature i, in units of `half[i]`.

    These are the coefficients of exp(Σ_k speeds[i, k]·(half[i]·t)ᵏ).
    """
    orders = np.arange(speeds.shape[1])
    series = np.zeros(speeds.shape)
    series[:, 0] = 1
    with np.errstate(all="ignore"):
        rates = np.where(speeds > 0, orders * speeds * half[:, None] ** orders, 0)
        for order in orders[1:]:
            series[:, order] = np.vecdot(rates[:, order:0:-1], series[:, :order]) / order
    return np.where(np.isnan(series), np.inf, series)


def _size(formula: Any, boxes: dict[Any, Interval]) -> Array:
    low, high = enclose(formula, boxes)
    return np.maximum(-low, high)


@cache
def derivative(formula: Any, symbol: Any) -> Any:
    return formula.diff(symbol)


@cache
def _derivatives(formula: Any, symbol: Any) -> tuple[Any, ...]:
    """From the first on, until they vanish. None stands for all that are not worked out."""
    found: list[Any] = []
    while len(found) < MAX_ORDER and (formula := derivative(formula, symbol)) != 0:
        found.append(formula)
        is_long = len(found) == _ORDERS[-1] or formula.count_ops() > _MAX_OPERATIONS
        if len(found) in _ORDERS and is_long and not formula.is_polynomial(symbol):
            return (*found, None)
    return tuple(found)
