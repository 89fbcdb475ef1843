"""What an attacker may do. This is the one place that clips to a budget and to bounds."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arguments import check_option
from ..classifiers.model import Model
from ..inputs import as_numbers
from ..operators.arrays import Array

NORMS = "linf", "l2"
# Halvings of a step that leaves an encoding's domain, before it is dropped.
_RETREATS = 30


def check_bounds(bounds: Any, inputs: Array) -> tuple[Array, Array]:
    """`bounds` as the least and the greatest value of each feature. None is no bound."""
    count = inputs.shape[1]
    try:
        low, high = (
            np.broadcast_to(as_numbers("bounds", default if side is None else side), count)
            for side, default in zip(
                (None, None) if bounds is None else bounds, (-np.inf, np.inf), strict=True
            )
        )
    except (TypeError, ValueError):
        raise ValueError(
            f"bounds={bounds!r} must be a pair (low, high), each a number or {count} numbers."
        ) from None
    if not (low <= high).all():
        raise ValueError(f"bounds={bounds!r} must have low <= high, and no NaN.")
    if bounds is not None and (outside := (inputs < low) | (inputs > high)).any():
        row, column = np.argwhere(outside)[0]
        raise ValueError(
            f"X[{row}, {column}] is {inputs[row, column]}, outside bounds "
            f"[{low[column]}, {high[column]}]. Widen the bounds, or clip X to them."
        )
    return low, high


def _lengths(vectors: Array) -> Array:
    return np.linalg.norm(vectors, axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Threat:
    """Perturbations in `norm` that stay between `low` and `high` and that `model` can encode."""

    model: Model
    norm: str
    low: Array
    high: Array

    @classmethod
    def check(cls, model: Model, inputs: Array, norm: str, bounds: Any) -> Threat:
        model.require_features("An attack")
        return cls(model, check_option("norm", norm, NORMS), *check_bounds(bounds, inputs))

    def direction(self, points: Array, gradient: Array) -> Array:
        """The step of length 1 that gains most to first order, however small `gradient` is."""
        blocked = np.where(gradient > 0, points >= self.high, points <= self.low)
        gradient = np.where(blocked, 0.0, np.nan_to_num(gradient))
        if self.norm == "linf":
            return np.sign(gradient)
        gradient /= np.maximum(abs(gradient).max(axis=1, keepdims=True), np.finfo(float).tiny)
        return gradient / np.maximum(_lengths(gradient), 0.5)

    def random_offsets(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        """Uniform points of the unit ball."""
        if self.norm == "linf":
            return rng.uniform(-1, 1, shape)
        normal = rng.normal(size=shape)
        return normal / _lengths(normal) * rng.random((shape[0], 1)) ** (1 / shape[1])

    def project(self, origins: Array, offsets: Array, budget: float) -> Array:
        """Allowed points near `origins + offsets`."""
        if self.norm == "linf":
            offsets = np.clip(offsets, -budget, budget)
        else:
            lengths = np.maximum(_lengths(offsets), np.finfo(float).tiny)
            offsets = offsets * (np.minimum(lengths, budget * (1 - 1e-14)) / lengths)
        encoder = self.model.require_features("An attack")
        for retreat in range(_RETREATS + offsets.shape[1]):
            points = origins + offsets
            # The sum may round away from the origin, and so past the budget.
            points = np.where(
                abs(points - origins) > abs(offsets), np.nextafter(points, origins), points
            )
            points = np.clip(points, self.low, self.high)
            undefined = encoder.undefined(points, self.model.weights)
            if not undefined.any():
                break
            offsets = np.where(
                undefined, (points - origins) * (0.5 if retreat < _RETREATS else 0), offsets
            )
        return points
