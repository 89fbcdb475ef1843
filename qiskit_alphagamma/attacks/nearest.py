"""The nearest inputs that lose their class, by a descent that adapts its own budget."""

import numpy as np

from ..classifiers.scorer import STEEPEST, Scorer
from ..classifiers.threat import MAX_BUDGET, Threat
from ..operators.arrays import Array, one_hot
from .projection import direction, project, random_offsets
from .search import Goal

_STEPS, _RESTARTS, _MAX_RIVALS = 24, 8, 4
# Restarts go on for up to so many rounds, as long as the last one gained this share.
_ROUNDS, _GAIN = 5, 0.01
# Each budget aims this share past the boundary, so that its point falls on the far side.
_OVERSHOOT = 1e-3
# A point is moved toward its sample in so many halvings, the first of them by this share.
_HALVINGS, _FIRST_SHARE = 12, 1 / 8
# The first budget, where nothing tells the features' units.
_SMALL = 1e-6


class Nearest:
    """The nearest `points` found so far at which the samples lose or tie, and their `distances`."""

    def __init__(self, scorer: Scorer, threat: Threat, inputs: Array, classes: Array) -> None:
        self._scorer, self._threat, self._inputs = scorer, threat, inputs
        self._goal = Goal(classes, False)
        self.points, self.distances = np.full(inputs.shape, np.nan), np.full(len(inputs), np.inf)

    def _distances(self, rows: Array, points: Array) -> Array:
        factors = np.where(self._threat.scale > 0, self._threat.scale, np.inf)
        return self._threat.norm.length((points - self._inputs[rows]) / factors)

    def _keep(self, rows: Array, points: Array, probabilities: Array) -> Array:
        lost = self._goal[rows].is_met(probabilities)
        distances = np.where(lost, self._distances(rows, points), np.inf)
        nearer = np.flatnonzero(distances < self.distances[rows])
        nearer = nearer[np.argsort(distances[nearer])]
        nearer = nearer[np.unique(rows[nearer], return_index=True)[1]]
        self.points[rows[nearer]], self.distances[rows[nearer]] = points[nearer], distances[nearer]
        return lost

    def offer(self, rows: Array, points: Array, budgets: Array | float = MAX_BUDGET) -> Array:
        """Which `points` lose their samples' classes, once inside the threat at `budgets`."""
        origins, threat = self._inputs[rows], self._threat[rows]
        points = project(
            self._scorer, threat, origins, points - origins, np.reshape(budgets, (-1, 1))
        )
        return self._keep(rows, points, self._scorer.probabilities(points))

    def search(self, rows: Array, safe: Array, rng: np.random.Generator) -> None:
        """Descend from samples, and from around them. None is lost within its radius in `safe`."""
        origins = self._inputs[rows]
        ranked = self._goal[rows].ranked_rivals(self._scorer.probabilities(origins))[
            :, :_MAX_RIVALS
        ]
        first = np.where(safe > 0, np.minimum(2 * safe, MAX_BUDGET), _SMALL)
        count = ranked.shape[1]
        self._descend(
            rows.repeat(count), origins.repeat(count, axis=0), first.repeat(count), ranked.ravel()
        )
        going = np.arange(len(rows))
        for _ in range(_ROUNDS):
            # No restart can gain on a point that is next to its safe radius.
            going = going[(1 - 2 * _GAIN) * self.distances[rows[going]] > safe[going]]
            if not len(going):
                break
            before = self.distances[rows[going]]
            self._restart(rows[going], first[going], ranked[going], rng)
            going = going[self.distances[rows[going]] < (1 - _GAIN) * before]
        self._approach(rows)

    def _restart(self, rows: Array, first: Array, ranked: Array, rng: np.random.Generator) -> None:
        """From random points nearer than the best; or ever further out, where there is none."""
        owners, turns = rows.repeat(_RESTARTS), np.tile(np.arange(_RESTARTS), len(rows))
        known = self.distances[owners]
        budgets = np.where(np.isfinite(known), known, first.repeat(_RESTARTS) * 2.0**turns)
        budgets, origins = np.minimum(budgets, MAX_BUDGET), self._inputs[owners]
        # Samples share the draws, so a result does not depend on which others are searched.
        draws = random_offsets(self._threat, rng, (_RESTARTS, origins.shape[1]))
        offsets = budgets[:, None] * draws[turns]
        starts = project(self._scorer, self._threat[owners], origins, offsets, budgets[:, None])
        rivals = ranked.repeat(_RESTARTS, axis=0)[np.arange(len(owners)), turns % ranked.shape[1]]
        self._descend(owners, starts, budgets, rivals)

    def polish(self, rows: Array) -> None:
        """Descend again from the points of these samples."""
        points = self.points[rows]
        rivals = self._goal[rows].ranked_rivals(self._scorer.probabilities(points))[:, 0]
        self._descend(rows, points, self.distances[rows], rivals)
        self._approach(rows)

    def _descend(self, rows: Array, points: Array, budgets: Array, rivals: Array) -> None:
        """Each step lowers the lead in a budget, which Newton's method takes to the boundary."""
        scorer, threat, origins = self._scorer, self._threat[rows], self._inputs[rows]
        coefficients = self._goal[rows].cotangent(one_hot(rivals, scorer.num_classes) * 1.0)
        shares, previous = np.ones(len(rows)), np.zeros(points.shape)
        for step in range(_STEPS):
            probabilities, gradient = scorer.gradient(points, lambda _, part: coefficients[part])
            self._keep(rows, points, probabilities)
            gradient = np.nan_to_num(gradient, posinf=STEEPEST, neginf=-STEEPEST)
            unit = direction(threat, points, gradient)
            rate = np.vecdot(gradient, unit)
            lead = -np.vecdot(probabilities, coefficients)
            needed = np.divide(lead, rate, out=np.sign(lead) * MAX_BUDGET, where=rate > 1e-100)
            aim = (self._distances(rows, points) + needed) * (1 + _OVERSHOOT)
            budgets = np.clip(aim, budgets / 2, np.minimum(2 * budgets, MAX_BUDGET))
            budgets = np.minimum(budgets, self.distances[rows] * (1 + 10 * _OVERSHOOT))
            # Long steps cross the ball. They shorten where they turn back, and toward the end.
            shares *= np.where(np.vecdot(gradient, previous) < 0, 0.5, 1.2)
            shares, previous = np.minimum(shares, 2 * (1 - step / _STEPS) ** 2), unit
            offsets = points - origins + (budgets * shares)[:, None] * unit
            points = project(scorer, threat, origins, offsets, budgets[:, None])
        self._keep(rows, points, scorer.probabilities(points))

    def _approach(self, rows: Array) -> None:
        if len(rows := rows[np.isfinite(self.distances[rows])]):
            origins = self._inputs[rows]
            for share in _FIRST_SHARE / 2.0 ** np.arange(_HALVINGS):
                nearer = origins + (1 - share) * (self.points[rows] - origins)
                self.offer(rows, nearer, self.distances[rows])
