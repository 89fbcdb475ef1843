"""Steps inside a threat model. This is the one place that clips to a budget and to bounds."""

from __future__ import annotations

import numpy as np

from ..classifiers.scorer import Scorer
from ..classifiers.threat import L2, LINF, Threat
from ..operators.arrays import Array

# Halvings of a step that leaves an encoding's domain, before it is dropped.
_RETREATS = 30
_TINY = np.finfo(float).tiny


def direction(threat: Threat, points: Array, gradient: Array) -> Array:
    """The step of length 1 that gains most to first order, however small `gradient` is."""
    blocked = np.where(gradient > 0, points >= threat.high, points <= threat.low)
    gradient = np.where(blocked, 0.0, np.nan_to_num(gradient * threat.scale))
    if threat.norm == LINF:
        return np.sign(gradient) * threat.scale
    gradient /= np.maximum(abs(gradient).max(axis=1, keepdims=True), _TINY)
    return gradient / np.maximum(L2.length(gradient), 0.5)[:, None] * threat.scale


def random_offsets(threat: Threat, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Uniform points of the unit ball."""
    if threat.norm == LINF:
        return rng.uniform(-1, 1, shape) * threat.scale
    normal = rng.normal(size=shape)
    radii = rng.random((shape[0], 1)) ** (1 / shape[1])
    return normal / L2.length(normal)[:, None] * radii * threat.scale


def project(scorer: Scorer, threat: Threat, origins: Array, offsets: Array) -> Array:
    """Points near `origins + offsets` that `threat` allows and that `scorer` can score."""
    if threat.norm == LINF:
        limit = threat.budget * threat.scale
        offsets = np.clip(offsets, -limit, limit)
    else:
        units = offsets / np.where(threat.scale > 0, threat.scale, np.inf)
        lengths = np.maximum(L2.length(units), _TINY)[:, None]
        shrink = np.minimum(lengths, threat.budget * (1 - 1e-14)) / lengths
        offsets = units * shrink * threat.scale
    for retreat in range(_RETREATS + offsets.shape[1]):
        points = origins + offsets
        # The sum may round away from the origin, and so past the budget.
        points = np.where(
            abs(points - origins) > abs(offsets), np.nextafter(points, origins), points
        )
        points = np.clip(points, threat.low, threat.high)
        undefined = scorer.undefined(points)
        if not undefined.any():
            break
        offsets = np.where(
            undefined, (points - origins) * (0.5 if retreat < _RETREATS else 0), offsets
        )
    return points
