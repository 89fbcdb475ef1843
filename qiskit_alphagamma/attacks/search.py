"""Gradient searches for inputs that change a label, on checked arrays."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..classifiers.scorer import Scorer
from ..classifiers.threat import LINF, Threat
from ..operators.arrays import Array, leads, one_hot
from ..operators.tolerances import TIE_TOLERANCE
from .projection import LONGEST_STEP, direction, project, random_offsets

# A slope this small, against the spread of the probabilities, is rounding error.
_FLAT = 1e-10
# How far, as a share of the budget, to look for a slope next to a point that has none.
_NUDGE = 1e-3
# The least share of the longest step to start with.
_SHORTEST_SHARE = 1 / 8
# What a step that did not overshoot is lengthened by.
_GROWTH = 1.2
# A step that gains this share of what the whole budget could is near an optimum.
_CREEPING = 0.01
_MAX_RIVALS = 10
#: A search that stops early does so past this lead of the attacker's side.
DECISIVE_LEAD = 2 * TIE_TOLERANCE
# The runs of one round hold this many features at most.
_ROUND_ENTRIES = 2**18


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
        return self.is_met_at(self.lead(probabilities))

    def is_met_at(self, lead: Array) -> Array:
        """A tie breaks a label, but does not reach a target."""
        return lead > TIE_TOLERANCE if self.targeted else lead >= -TIE_TOLERANCE

    def cotangent(self, rivals: Array) -> Array:
        """The coefficients of that lead against a mixture of `rivals` (N, K)."""
        coefficients = rivals.copy()
        coefficients[np.arange(len(rivals)), self.classes] -= 1
        return -coefficients if self.targeted else coefficients

    def ranked_rivals(self, probabilities: Array) -> Array:
        """The other classes (N, K − 1), the most likely first."""
        others = np.where(one_hot(self.classes, probabilities.shape[1]), np.inf, -probabilities)
        return np.argsort(others, axis=1)[:, :-1]


class Found(NamedTuple):
    """The best `points` of a search, and the `Goal.lead` at each."""

    points: Array
    lead: Array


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
        abs(gradient[:, threat.scale > 0]).max(axis=1, initial=0)
        <= 1e-15 + _FLAT * np.ptp(probabilities, axis=1)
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
    enough: float,
    rivals: Array,
    lengths: Array,
) -> tuple[Array, Array]:
    """The best point of a projected gradient ascent for each row, and its lead.

    It follows the lead over the class in `rivals`, or where that is negative over the strongest
    other class at each step. Unlike a loss, a lead does not saturate. The first steps have the
    `lengths`, in units of the budget. As in APGD, a step is halved once it overshoots; in L∞ each
    feature has its own. A row stops once its lead is `enough`, or it has settled.
    """
    best, best_lead = starts.copy(), np.full(len(starts), -np.inf)
    active, points, lengths = np.arange(len(starts)), starts, lengths[:, None]
    moves, previous, slopes = np.zeros(starts.shape), best_lead.copy(), np.zeros(len(starts))

    def cotangent(probabilities: Array, rows: slice) -> Array:
        part, aimed = goal[active[rows]], rivals[active[rows]]
        chosen = np.where(aimed < 0, part.ranked_rivals(probabilities)[:, 0], aimed)
        return part.cotangent(one_hot(chosen, probabilities.shape[1]) * 1.0)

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
        followed = np.vecdot(cotangent(probabilities, slice(None)), probabilities)
        gradient, part = np.nan_to_num(gradient), threat[active]
        if threat.norm == LINF:
            overshot = gradient * moves < 0
        else:
            overshot = ((np.vecdot(gradient, moves) < 0) | (followed < previous))[:, None]
        if step:
            lengths = np.where(overshot, lengths / 2, np.minimum(lengths * _GROWTH, LONGEST_STEP))
        stride = threat.budget * lengths * direction(part, points, gradient)
        moved = project(scorer, part, origins[active], points - origins[active] + stride)
        moves = moved - points
        # The most that a slope met in this run would gain over the whole budget.
        slopes = np.maximum(
            slopes, threat.budget * threat.norm.dual_length(gradient * threat.scale)
        )
        # A run that creeps goes on only while it would reach the goal at that rate.
        needed = np.minimum((enough - followed) / (steps - step), _CREEPING * slopes)
        going = (lead <= enough) & (np.vecdot(gradient, moves) > needed)
        if not going.any():
            break
        active, points, moves, lengths = active[going], moved[going], moves[going], lengths[going]
        previous, slopes = followed[going], slopes[going]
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
    known: Found | None = None,
    first: tuple[Array, Array] | None = None,
    stop_early: bool = True,
) -> Found:
    """The best point found that `threat` allows for each input, no worse than FGSM's.

    It goes on from what is `known`, if given, and else from the inputs themselves. `first` is
    their `steepest_direction`, where the caller has that already.
    Runs go in rounds of growing size, each on the samples that are still standing. Without
    `stop_early` they all are, and the search is for the worst point and not the first that will do.
    """
    enough = DECISIVE_LEAD if stop_early else np.inf
    sure = enough + scorer.sampling_error
    clean, steepest = first or steepest_direction(scorer, threat, inputs, goal, rng)
    if known is None:
        exact = scorer.probabilities(inputs) if scorer.sampling_error else clean
        known = Found(inputs, goal.lead(exact))
    best, best_lead = known.points.copy(), known.lead.copy()

    # With more than two classes, the nearest boundary need not be that of the runner-up.
    ranked = goal.ranked_rivals(clean)[:, : 1 if goal.targeted else _MAX_RIVALS]
    done, total = 0, ranked.shape[1] + restarts
    while done < total and threat.budget > 0 and len(rows := np.flatnonzero(best_lead <= enough)):
        size = min(1 + 3 * done, total - done, max(1, _ROUND_ENTRIES // inputs[rows].size))
        owners = np.tile(rows, size)
        origins, part = inputs[owners], threat[owners]
        if done:
            unit = random_offsets(threat, rng, origins.shape)
            # Long first steps find the corners, and short ones the optima near their start.
            lengths = LONGEST_STEP * _SHORTEST_SHARE ** rng.random(len(owners))
        else:
            unit, lengths = steepest[rows], np.full(len(rows), LONGEST_STEP)
        ranks = _ranks(done + np.arange(size), ranked.shape[1]).repeat(len(rows))
        rivals = np.where(ranks > 0, ranked[owners, ranks], -1)
        starts = project(scorer, part, origins, threat.budget * unit)
        points, lead = climb(
            scorer, part, origins, starts, goal[owners], steps, sure, rivals, lengths
        )
        chosen = lead.reshape(size, -1).argmax(axis=0) * len(rows) + np.arange(len(rows))
        points, lead = points[chosen], lead[chosen]
        if scorer.sampling_error:
            lead = goal[rows].lead(scorer.probabilities(points))
        better = lead > best_lead[rows]
        best[rows[better]], best_lead[rows[better]] = points[better], lead[better]
        done += size
    return Found(best, best_lead)


def _ranks(runs: Array, count: int) -> Array:
    """The rank of the rival that each run aims at: all `count` in turn, then in every other run."""
    return np.where(runs < count, runs, runs % 2 * (runs // 2 % count))
