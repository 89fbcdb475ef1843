"""Gradient searches for inputs that change a label, on checked arrays."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..classifiers.scorer import Scorer
from ..classifiers.threat import Threat
from ..operators.arrays import Array, leads, one_hot
from ..operators.tolerances import TIE_TOLERANCE
from .projection import direction, project, random_offsets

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

    def lead(self, probabilities: Array) -> Array:
        """The lead of the attacker's side: positive where the goal is met."""
        return leads(probabilities, self.classes) * (1 if self.targeted else -1)

    def is_met(self, probabilities: Array) -> Array:
        """A tie breaks a label, but does not reach a target."""
        lead = self.lead(probabilities)
        return lead > TIE_TOLERANCE if self.targeted else lead >= -TIE_TOLERANCE

    def cotangent(self, rivals: Array) -> Array:
        """The coefficients of that lead against a mixture of `rivals` (N, K)."""
        coefficients = rivals.copy()
        coefficients[np.arange(len(rivals)), self.classes] -= 1
        return -coefficients if self.targeted else coefficients

    def ranked_rival(self, probabilities: Array, rank: int) -> Array:
        """One-hot rows for the other class that is `rank` places below the most likely one."""
        count = probabilities.shape[1]
        others = np.where(one_hot(self.classes, count), np.inf, -probabilities)
        return one_hot(np.argsort(others, axis=1)[:, rank], count) * 1.0


def steepest_direction(
    scorer: Scorer, threat: Threat, inputs: Array, goal: Goal, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The clean probabilities, and FGSM's direction.

    The cross-entropy's gradient is that of the class's probability times a positive factor. The
    factor is left out: it changes no direction, and can overflow.
    """

    def gradient_at(points: Array, goal: Goal) -> tuple[Array, Array]:
        return scorer.gradient(
            points, lambda p, rows: goal[rows].cotangent(np.full(p.shape, 1 / p.shape[1]))
        )

    probabilities, gradient = gradient_at(inputs, goal)
    # At a peak of the probability the gradient vanishes, though every direction leads down.
    flat = np.flatnonzero(
        abs(gradient).max(axis=1) <= 1e-15 + _FLAT * np.ptp(probabilities, axis=1)
    )
    if len(flat):
        offsets = _NUDGE * threat.budget * random_offsets(threat, rng, inputs[flat].shape)
        nearby = project(scorer, threat[flat], inputs[flat], offsets)
        gradient[flat] = gradient_at(nearby, goal[flat])[1]
    return probabilities, direction(threat, inputs, gradient)


def climb(
    scorer: Scorer,
    threat: Threat,
    origins: Array,
    starts: Array,
    goal: Goal,
    steps: int,
    rivals: Array | None,
    enough: float,
) -> tuple[Array, Array]:
    """The best point of a projected gradient ascent for each row, and its lead.

    It follows the lead over `rivals`, or else over the strongest other class at each step. Unlike
    a loss, a lead does not saturate. A row stops once its lead is `enough`, or it has settled.
    """
    best, best_lead = starts.copy(), np.full(len(starts), -np.inf)
    active, points = np.arange(len(starts)), starts

    def cotangent(probabilities: Array, rows: slice) -> Array:
        part = goal[active[rows]]
        return part.cotangent(
            part.ranked_rival(probabilities, 0) if rivals is None else rivals[active[rows]]
        )

    for step in range(steps + 1):
        if step < steps:
            probabilities, gradient = scorer.gradient(points, cotangent)
        else:
            probabilities = scorer.probabilities(points)
        lead = goal[active].lead(probabilities)
        better = lead > best_lead[active]
        best[active[better]], best_lead[active[better]] = points[better], lead[better]
        if step == steps:
            break
        # Long steps cross the ball, and short ones settle on an optimum inside it or on an edge.
        length = threat.budget * (1 - step / steps) ** 2
        offsets = points - origins[active] + length * direction(threat[active], points, gradient)
        moved = project(scorer, threat[active], origins[active], offsets)
        going = (lead <= enough) & (abs(moved - points).max(axis=1) > _SETTLED * threat.budget)
        if not going.any():
            break
        active, points = active[going], moved[going]
    return best, best_lead


def search(
    scorer: Scorer,
    threat: Threat,
    inputs: Array,
    goal: Goal,
    *,
    steps: int,
    restarts: int,
    rng: np.random.Generator,
    known: Array | None = None,
    stop_early: bool = True,
) -> Array:
    """The best point found that `threat` allows for each input, no worse than FGSM's or `known`."""
    enough = 2 * TIE_TOLERANCE if stop_early else np.inf
    clean, steepest = steepest_direction(scorer, threat, inputs, goal, rng)
    best, best_lead = inputs.copy(), goal.lead(clean)

    def keep(rows: Array, points: Array, lead: Array) -> None:
        better = lead > best_lead[rows]
        best[rows[better]], best_lead[rows[better]] = points[better], lead[better]

    if known is not None:
        keep(np.arange(len(inputs)), known, goal.lead(scorer.probabilities(known)))
    # With more than two classes, the nearest boundary need not be that of the runner-up.
    ranks = [] if goal.targeted else list(range(1, min(scorer.num_classes - 1, 10)))
    for run, rank in enumerate([0, *ranks, *[0] * restarts]):
        rows = np.flatnonzero(best_lead <= enough)
        if len(rows) == 0 or threat.budget == 0:
            break
        origins = inputs[rows]
        unit = steepest[rows] if run == 0 else random_offsets(threat, rng, origins.shape)
        starts = project(scorer, threat[rows], origins, threat.budget * unit)
        rivals = goal[rows].ranked_rival(clean[rows], rank) if rank else None
        found = climb(scorer, threat[rows], origins, starts, goal[rows], steps, rivals, enough)
        keep(rows, *found)
    return best
