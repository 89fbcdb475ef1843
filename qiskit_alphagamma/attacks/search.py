"""Gradient searches for inputs that change a label, on checked arrays."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..operators.arrays import Array, leads, one_hot
from ..operators.tolerances import TIE_TOLERANCE
from .threat import Threat

# A slope this small, against the spread of the probabilities, is rounding error.
_FLAT = 1e-10
# How far, as a share of the budget, to look for a slope next to a point that has none.
_NUDGE = 1e-3
# A step that the projection cuts to this share of the budget has reached an optimum.
_SETTLED = 1e-7


@dataclass(frozen=True, eq=False)
class Goal:
    """Make class `classes[i]` lose, or win if `targeted`."""

    classes: Array
    targeted: bool

    def __getitem__(self, rows: Array | slice) -> Goal:
        return Goal(self.classes[rows], self.targeted)

    def progress(self, probabilities: Array) -> Array:
        """Positive where the goal is met."""
        return leads(probabilities, self.classes) * (1 if self.targeted else -1)

    def is_met(self, probabilities: Array) -> Array:
        """A tie breaks a label, but does not reach a target."""
        progress = self.progress(probabilities)
        return progress > TIE_TOLERANCE if self.targeted else progress >= -TIE_TOLERANCE

    def cotangent(self, rivals: Array) -> Array:
        """The coefficients of progress against a mixture of `rivals` (N, K)."""
        coefficients = rivals.copy()
        coefficients[np.arange(len(rivals)), self.classes] -= 1
        return -coefficients if self.targeted else coefficients

    def ranked_rival(self, probabilities: Array, rank: int) -> Array:
        """One-hot rows for the other class that is `rank` places below the most likely one."""
        count = probabilities.shape[1]
        others = np.where(one_hot(self.classes, count), np.inf, -probabilities)
        return one_hot(np.argsort(others, axis=1)[:, rank], count) * 1.0


def steepest_direction(
    threat: Threat, inputs: Array, goal: Goal, budget: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The clean probabilities, and FGSM's direction.

    The cross-entropy's gradient is that of the class's probability times a positive factor. The
    factor is left out: it changes no direction, and can overflow.
    """
    model = threat.model

    def gradient_at(points: Array, goal: Goal) -> tuple[Array, Array]:
        return model.gradient(
            points, lambda p, rows: goal[rows].cotangent(np.full(p.shape, 1 / p.shape[1]))
        )

    probabilities, gradient = gradient_at(inputs, goal)
    # At a peak of the probability the gradient vanishes, though every direction leads down.
    flat = np.flatnonzero(
        abs(gradient).max(axis=1) <= 1e-15 + _FLAT * np.ptp(probabilities, axis=1)
    )
    if len(flat):
        offsets = _NUDGE * budget * threat.random_offsets(rng, inputs[flat].shape)
        gradient[flat] = gradient_at(threat.project(inputs[flat], offsets, budget), goal[flat])[1]
    return probabilities, threat.direction(inputs, gradient)


def climb(
    threat: Threat,
    origins: Array,
    starts: Array,
    goal: Goal,
    budget: float,
    steps: int,
    rivals: Array | None,
    enough: float,
) -> tuple[Array, Array]:
    """The best point of a projected gradient ascent for each row, and its progress.

    It follows the lead over `rivals`, or else over the strongest other class at each step. Unlike
    a loss, a lead does not saturate. A row stops once its progress is `enough`, or it has settled.
    """
    best, best_progress = starts.copy(), np.full(len(starts), -np.inf)
    active, points = np.arange(len(starts)), starts

    def cotangent(probabilities: Array, rows: slice) -> Array:
        part = goal[active[rows]]
        return part.cotangent(
            part.ranked_rival(probabilities, 0) if rivals is None else rivals[active[rows]]
        )

    for step in range(steps + 1):
        if step < steps:
            probabilities, gradient = threat.model.gradient(points, cotangent)
        else:
            probabilities = threat.model.probabilities(points)
        progress = goal[active].progress(probabilities)
        better = progress > best_progress[active]
        best[active[better]], best_progress[active[better]] = points[better], progress[better]
        if step == steps:
            break
        # Long steps cross the ball, and short ones settle on an optimum inside it or on an edge.
        length = budget * (1 - step / steps) ** 2
        offsets = points - origins[active] + length * threat.direction(points, gradient)
        moved = threat.project(origins[active], offsets, budget)
        going = (progress <= enough) & (abs(moved - points).max(axis=1) > _SETTLED * budget)
        if not going.any():
            break
        active, points = active[going], moved[going]
    return best, best_progress


def search(
    threat: Threat,
    inputs: Array,
    goal: Goal,
    budget: float,
    *,
    steps: int,
    restarts: int,
    rng: np.random.Generator,
    known: Array | None = None,
    stop_early: bool = True,
) -> Array:
    """The best point found within `budget` of each input, no worse than FGSM's or `known`."""
    model, enough = threat.model, 2 * TIE_TOLERANCE if stop_early else np.inf
    clean, direction = steepest_direction(threat, inputs, goal, budget, rng)
    best, best_progress = inputs.copy(), goal.progress(clean)

    def keep(rows: Array, points: Array, progress: Array) -> None:
        better = progress > best_progress[rows]
        best[rows[better]], best_progress[rows[better]] = points[better], progress[better]

    if known is not None:
        keep(np.arange(len(inputs)), known, goal.progress(model.probabilities(known)))
    # With more than two classes, the nearest boundary need not be that of the runner-up.
    ranks = [] if goal.targeted else list(range(1, min(model.num_classes - 1, 10)))
    for run, rank in enumerate([0, *ranks, *[0] * restarts]):
        rows = np.flatnonzero(best_progress <= enough)
        if len(rows) == 0 or budget == 0:
            break
        origins = inputs[rows]
        unit = direction[rows] if run == 0 else threat.random_offsets(rng, origins.shape)
        starts = threat.project(origins, budget * unit, budget)
        rivals = goal[rows].ranked_rival(clean[rows], rank) if rank else None
        keep(rows, *climb(threat, origins, starts, goal[rows], budget, steps, rivals, enough))
    return best
