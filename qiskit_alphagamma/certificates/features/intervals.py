"""Interval arithmetic on SymPy expressions, over arrays of boxes.

An interval is a pair of arrays (low, high). It is NaN where the expression is undefined or
unbounded somewhere in the box, so that every comparison with it fails and nothing is proved.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial, reduce
from typing import Any, TypeAlias

import numpy as np

from ...operators.arrays import Array
from ...simulation.angles import Template

Interval: TypeAlias = tuple[Array, Array]

# Each result moves outward by this share of its size. That covers the rounding of one operation,
# and of a constant to the 15 digits that SymPy compiles.
_OUTWARD = 2.0**-47


def enclose(expression: Any, boxes: dict[Any, Interval]) -> Interval:
    """An interval that holds `expression` wherever each symbol lies in its entry of `boxes`.

    It is added to `boxes`, as are those of its parts, since derivatives share most of theirs.
    """
    if expression in boxes:
        return boxes[expression]
    with np.errstate(all="ignore"):
        low, high = _combine(expression, boxes)
        defined = np.isfinite(low) & np.isfinite(high)
        low, high = np.where(defined, low, np.nan), np.where(defined, high, np.nan)
    return boxes.setdefault(expression, _outward((low, high)))


def boxes_of(template: Template, lows: Array, highs: Array) -> dict[Any, Interval]:
    """The interval of each symbol of `template`, from those of all variables on the last axis."""
    return {
        symbol: (lows[..., columns], highs[..., columns])
        for symbol, columns in zip(template.symbols, template.variables, strict=True)
    }


def rounding_error(expression: Any, boxes: dict[Any, Interval]) -> Array:
    """How far `expression`, as computed in floating point, can be from its value in `boxes`."""
    return _OUTWARD * enclose(_magnification(expression), boxes)[1]


@cache
def _magnification(expression: Any) -> Any:
    """Σ |size of an intermediate result| · |slope of `expression` in that result|."""
    import sympy

    size = partial(sympy.Abs, evaluate=False)
    if expression.is_Symbol or expression.is_number:
        return sympy.S.Zero
    # A sum can be far smaller than its terms.
    terms = list(map(size, expression.args if expression.is_Add else [expression]))
    for index, argument in enumerate(expression.args):
        if (inner := _magnification(argument)) != 0:
            slot, arguments = sympy.Dummy(real=True), list(expression.args)
            arguments[index] = slot
            terms.append(size(expression.func(*arguments).diff(slot).subs(slot, argument)) * inner)
    return sympy.Add(*terms)


def _outward(x: Interval) -> Interval:
    return x[0] - _OUTWARD * abs(x[0]), x[1] + _OUTWARD * abs(x[1])


def _combine(expression: Any, boxes: dict[Any, Interval]) -> Interval:
    if expression.is_number and expression.is_real:
        value = np.asarray(float(expression))
        return value, value
    parts = [enclose(argument, boxes) for argument in expression.args]
    if expression.is_Add:
        return reduce(lambda x, y: _outward((x[0] + y[0], x[1] + y[1])), parts)
    if expression.is_Mul:
        return reduce(lambda x, y: _outward(multiply(x, y)), parts)
    if expression.is_Pow:
        if expression.exp.is_number:
            return _power(parts[0], float(expression.exp))
        return _monotone(np.exp, _outward(multiply(_monotone(np.log, parts[0]), parts[1])))
    rule = _FUNCTIONS.get(type(expression).__name__)
    return (np.asarray(np.nan), np.asarray(np.nan)) if rule is None else rule(parts[0])


def multiply(left: Interval, right: Interval) -> Interval:
    """The interval of a product."""
    products = [first * second for first in left for second in right]
    return reduce(np.minimum, products), reduce(np.maximum, products)


def _monotone(function: Callable[[Array], Array], x: Interval) -> Interval:
    first, second = function(x[0]), function(x[1])
    return np.minimum(first, second), np.maximum(first, second)


def _absolute(x: Interval) -> Interval:
    return np.maximum(np.maximum(x[0], -x[1]), 0), np.maximum(-x[0], x[1])


def _unless(undefined: Array, x: Interval) -> Interval:
    return np.where(undefined, np.nan, x[0]), np.where(undefined, np.nan, x[1])


def _holds_zero(x: Interval) -> Array:
    return (x[0] <= 0) & (x[1] >= 0)


def _holds_period(x: Interval, phase: float, period: float) -> Array:
    """Whether phase + k·period is in `x` for some integer k, or within rounding of it."""
    low, high = (x[0] - phase) / period, (x[1] - phase) / period
    slack = _OUTWARD * (1 + abs(low) + abs(high))
    return np.ceil(low - slack) <= high + slack


def _power(x: Interval, exponent: float) -> Interval:
    ends = _monotone(lambda base: base**exponent, _absolute(x) if exponent % 2 == 0 else x)
    return _unless(_holds_zero(x), ends) if exponent < 0 else ends


def _wave(function: Callable[[Array], Array], crest: float, x: Interval) -> Interval:
    low, high = _monotone(function, x)
    return (
        np.where(_holds_period(x, crest + np.pi, 2 * np.pi), -1, low),
        np.where(_holds_period(x, crest, 2 * np.pi), 1, high),
    )


# Every function that a Qiskit angle can hold, and those that SymPy's derivatives of them bring in.
_FUNCTIONS: dict[str, Callable[[Interval], Interval]] = {
    "sin": partial(_wave, np.sin, np.pi / 2),
    "cos": partial(_wave, np.cos, 0),
    "tan": lambda x: _unless(_holds_period(x, np.pi / 2, np.pi), _monotone(np.tan, x)),
    "asin": partial(_monotone, np.arcsin),
    "acos": partial(_monotone, np.arccos),
    "atan": partial(_monotone, np.arctan),
    "exp": partial(_monotone, np.exp),
    "log": partial(_monotone, np.log),
    "sign": partial(_monotone, np.sign),
    "conjugate": lambda x: x,
    "Abs": _absolute,
    "DiracDelta": lambda x: _unless(_holds_zero(x), (0 * x[0], 0 * x[1])),
}
