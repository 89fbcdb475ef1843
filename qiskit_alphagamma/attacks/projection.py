"""Steps inside a threat model. This is the one place that clips to a budget and to bounds."""

from __future__ import annotations

import numpy as np

from ..classifiers.scorer import Scorer
from ..classifiers.threat import L2, LINF, Threat
from ..operators.arrays import Array

#: In units of the budget, the step that crosses the ball.
LONGEST_STEP = 2.0
# Halvings of a step that leaves an encoding's domain, before it is dropped.
_RETREATS = 30
# Steps that hand on the part of an L2 budget that the bounds cut off.
_REFILLS = 4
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
    normal = rng.normal(size=shape) * (threat.scale > 0)
    radii = rng.random((shape[0], 1)) ** (1 / max(int(np.count_nonzero(threat.scale)), 1))
    return normal / np.maximum(L2.length(normal), _TINY)[:, None] * radii * threat.scale


def project(
    scorer: Scorer, threat: Threat, origins: Array, offsets: Array, budget: Array | None = None
) -> Array:
    """Points near `origins + offsets` that `threat` allows and that `scorer` can score.

    `budget`, of shape (N, 1), takes the place of the threat's own.
    """
    budget = threat.budget if budget is None else budget
    if threat.norm == LINF:
        limit = budget * threat.scale
        offsets = np.clip(offsets, -limit, limit)
    else:
        factors = np.where(threat.scale > 0, threat.scale, np.inf)
        room = np.where(offsets > 0, threat.high - origins, origins - threat.low)
        room = room / np.where(threat.scale > 0, threat.scale, 1)
        offsets = _into_ball(offsets / factors, room, budget * (1 - 1e-14)) * threat.scale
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


def _into_ball(units: Array, room: Array, radius: Array | float) -> Array:
    """t·`units` for the largest t ≤ 1 whose length is at most `radius` once cut to `room`.

    Cut to `room`, that is the nearest point of the ball within the bounds. The squared length is
    concave in t², so Newton's steps from below never leave the ball.
    """
    lengths = np.maximum(L2.length(units), _TINY)[:, None]
    shrunk = units * (np.minimum(lengths, radius) / lengths)
    for _ in range(_REFILLS):
        cut = abs(shrunk) > room
        if not cut.any():
            break
        left = radius**2 - np.sum(np.where(cut, room, 0) ** 2, axis=1, keepdims=True)
        # Rounding in the difference must not lengthen the result.
        left = np.sqrt(np.maximum(left - 1e-14 * radius**2, 0))
        lengths = np.maximum(L2.length(np.where(cut, 0, units)), _TINY)[:, None]
        shrunk = np.where(cut, shrunk, units * (np.minimum(lengths, left) / lengths))
    return shrunk
