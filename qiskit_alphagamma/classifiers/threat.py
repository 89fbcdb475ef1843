"""What an attacker may do: the one description that attacks, proofs and fits share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..arguments import check_number, check_option
from ..inputs import per_feature, sample_shape
from ..operators.arrays import Array
from .scorer import Scorer

#: Past this, the squared length of a step overflows, and an attack would look weaker than it is.
MAX_BUDGET = 1e100
# `MinMaxScaler` overshoots its range by rounding, in single precision too. A sample that is outside
# by no more than this share of the range keeps its value, and its own bounds reach out to it.
_SCALER_ROUNDING = 1e-6
# Takes an argument's name and its value to numbers in the order of the features.
_Reader: TypeAlias = Callable[[str, Any], Array]


class Norm(NamedTuple):
    """The p-norm of `order`, in which g·δ is at most ‖g‖ in `dual_order` times ‖δ‖."""

    name: str
    order: float
    dual_order: float

    def length(self, rows: Array) -> Array:
        return np.linalg.norm(rows, self.order, axis=-1)

    def dual_length(self, rows: Array) -> Array:
        return np.linalg.norm(rows, self.dual_order, axis=-1)


LINF, L2 = Norm("linf", np.inf, 1), Norm("l2", 2, 2)
NORMS = {norm.name: norm for norm in (LINF, L2)}


@dataclass(frozen=True, eq=False)
class Threat:
    """A sample x may become x + scale·u for any ‖u‖ ≤ `budget`, between `low` and `high`."""

    norm: Norm
    budget: float
    #: Each is (F,), or (N, F) where it differs by sample.
    low: Array
    high: Array
    #: (F,). A factor of 0 freezes its feature.
    scale: Array

    @classmethod
    def check(
        cls,
        scorer: Scorer,
        X: Any,
        norm: Any,
        budget: Any = 0.0,
        bounds: Any = None,
        scale: Any = None,
    ) -> Threat:
        """The threat that users' arguments describe.

        `X` is as the user gave it: `bounds` and `scale` follow its column names and its shape.
        """
        count, inputs = scorer.require_features("A threat model"), scorer.check_inputs(X)
        read = partial(per_feature, shape=sample_shape(X, count), names=scorer.columns(X))
        return cls(
            NORMS[check_option("norm", norm, NORMS)],
            check_number("budget", budget, 0),
            *_check_bounds(bounds, inputs, read),
            _check_scale(scale, count, read),
        )

    @classmethod
    def on_domain(cls, scorer: Scorer, norm: Any, budget: Any, bounds: Any, scale: Any) -> Threat:
        """The threat to every input within finite `bounds`."""
        count = scorer.require_features("A threat model")
        read = partial(per_feature, shape=(count,), names=scorer.feature_names)
        low, high = _check_bounds(bounds, np.full((1, count), np.nan), read)
        if not np.isfinite([low, high]).all():
            raise ValueError(f"bounds={bounds!r} must give every feature a finite range.")
        chosen = NORMS[check_option("norm", norm, NORMS)]
        return cls(chosen, check_budget(budget), low, high, _check_scale(scale, count, read))

    def at(self, budget: float) -> Threat:
        return replace(self, budget=budget)

    def limits(self) -> dict[str, Any]:
        """Its `bounds` and `scale`, as public functions take them."""
        bounds = self.low, self.high
        return {"bounds": bounds if np.isfinite(bounds).any() else None, "scale": self.scale}

    def __getitem__(self, rows: Array | slice) -> Threat:
        """The threat to some of the samples."""
        if self.low.ndim == 1:
            return self
        return replace(self, low=self.low[rows], high=self.high[rows])


def is_plain(threat: Threat) -> bool:
    """Whether there is nothing to `threat` but its norm and its budget."""
    unbounded = np.isinf(threat.low).all() and np.isinf(threat.high).all()
    return bool(unbounded and (threat.scale == 1).all())


def plain_threat(norm: Norm, inputs: Array) -> Threat:
    ones = np.ones(inputs.shape[1])
    return Threat(norm, 0.0, -np.inf * ones, np.inf * ones, ones)


def check_budget(budget: Any, name: str = "budget") -> float:
    """A budget at which an attack can be run."""
    return check_number(name, budget, 0, MAX_BUDGET)


def _check_bounds(bounds: Any, inputs: Array, read: _Reader) -> tuple[Array, Array]:
    """`bounds` as the least and the greatest value of each feature. None is no bound."""
    count = inputs.shape[1]
    if bounds is None:
        return np.full(count, -np.inf), np.full(count, np.inf)
    try:
        sides = [
            read("bounds", default if side is None else side)
            for side, default in zip(bounds, (-np.inf, np.inf), strict=True)
        ]
        by_sample = any(side.ndim > 1 and len(side) > 1 for side in sides)
        low, high = (np.broadcast_to(side, inputs.shape) for side in sides)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"bounds={bounds!r} must be a pair (low, high), each a number, {count} numbers, or an "
            f"array of X's shape {inputs.shape}: {error}"
        ) from None
    if not (low <= high).all():
        raise ValueError(f"bounds={bounds!r} must have low <= high, and no NaN.")
    if not (outside := (inputs < low) | (inputs > high)).any():
        return (low, high) if by_sample else (low[0], high[0])
    slack = _SCALER_ROUNDING * np.minimum(np.abs(inputs).max(), high - low)
    if (outside := outside & ~(np.maximum(low - inputs, inputs - high) <= slack)).any():
        row, column = np.argwhere(outside)[0]
        raise ValueError(
            f"X[{row}, {column}] is {inputs[row, column]}, outside bounds "
            f"[{low[row, column]}, {high[row, column]}]. Widen the bounds, or clip X to them."
        )
    return np.minimum(low, inputs), np.maximum(high, inputs)


def _check_scale(scale: Any, count: int, read: _Reader) -> Array:
    factors = read("scale", 1.0 if scale is None else scale)
    if factors.shape not in ((), (count,)) or not (np.isfinite(factors) & (factors >= 0)).all():
        raise ValueError(
            f"scale={scale!r} must be a factor for each of the {count} features: finite, and "
            "none negative."
        )
    return np.full(count, factors)
