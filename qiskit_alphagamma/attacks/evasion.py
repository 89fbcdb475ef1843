"""FGSM and PGD."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from ..arguments import check_integer, check_seed
from ..classifiers.base import Classifier, as_classifier, label_indices, scorer_of
from ..classifiers.threat import Threat, check_budget
from ..inputs import sample_shape
from ..operators.arrays import Array
from ..operators.limits import require_memory
from .projection import project
from .search import DECISIVE_LEAD, Found, Goal, search, steepest_direction

#: The default effort of `pgd`.
STEPS, RESTARTS = 100, 30


@dataclass(frozen=True, eq=False)
class AttackResult:
    """What an attack found. For a sequence of budgets, each field has a leading axis over them.

    Attributes:
        inputs: The perturbed samples, as rows or as images like ``X``, inside budget and bounds.
        success: Where the label in ``y`` no longer leads, ties and clean errors included; for a
            targeted attack, where the target leads. It comes from evaluating ``inputs`` afresh.
        accuracy: The share of ``inputs`` on which the label in ``y`` still leads.
        budget: As given.
    """

    inputs: Array
    success: Array
    accuracy: Any
    budget: Any


class _Attack:
    """The checked arguments that both attacks share."""

    def __init__(
        self,
        clf: Classifier,
        X: Any,
        y: Any,
        budget: Any,
        norm: str,
        bounds: Any,
        scale: Any,
        target: Any,
    ) -> None:
        clf = as_classifier(clf)
        self.scorer = scorer_of(clf)
        self._shape = sample_shape(X, self.scorer.require_features("An attack"))
        self.inputs = self.scorer.check_inputs(X)
        count = len(self.inputs)
        self.threat = Threat.check(self.scorer, X, norm, bounds=bounds, scale=scale)
        self.goal = self._untargeted = Goal(label_indices(clf, y, count), targeted=False)
        if target is not None:
            targets = [target] * count if np.ndim(target) == 0 else target
            self.goal = Goal(label_indices(clf, targets, count, "target"), targeted=True)
        self._many = np.ndim(budget) > 0
        self.budgets = [check_budget(b) for b in (budget if self._many else [budget])]
        if not self.budgets:
            raise ValueError("budget is empty. Pass a number, or a sequence of numbers.")
        require_memory(
            len(self.budgets) * self.inputs.nbytes, "The attacked inputs", "Pass fewer budgets."
        )

    def result(self, points: Array) -> AttackResult:
        """Evaluate `points` (budgets, N, features)."""
        probabilities = [self.scorer.probabilities(points[0])]
        for before, rows in pairwise(points):
            # A point that is kept from one budget to the next is evaluated once.
            probabilities.append(probabilities[-1].copy())
            if (moved := (rows != before).any(axis=1)).any():
                probabilities[-1][moved] = self.scorer.probabilities(rows[moved])
        success = np.array([self.goal.is_met(p) for p in probabilities])
        accuracy = np.array([np.mean(~self._untargeted.is_met(p)) for p in probabilities])
        points = points.reshape(*points.shape[:2], *self._shape)
        if self._many:
            return AttackResult(points, success, accuracy, np.array(self.budgets))
        return AttackResult(points[0], success[0], float(accuracy[0]), self.budgets[0])


def fgsm(
    clf: Classifier,
    X: Any,
    y: Any,
    budget: Any,
    *,
    norm: str = "linf",
    bounds: Any = None,
    scale: Any = None,
    target: Any = None,
) -> AttackResult:
    """The fast gradient sign method: one step, ``x + budget·sign(∇ loss)``.

    In L2 the step follows the normalised gradient. A sample that is already wrong, and that the
    step would put right, stays as it is. One step can miss what `pgd` finds.

    Args:
        clf: The classifier, with any noise.
        X: Features, shape (N, features).
        y: Their labels.
        budget: The largest perturbation, in the units of the features; or a sequence of budgets.
        norm: ``"linf"`` or ``"l2"``.
        bounds: ``(low, high)``, each a number, one for each feature, or an array of X's shape.
        scale: A factor on the budget for each feature. 0 freezes the feature.
        target: A label, or one for each sample, to steer towards.
    """
    attack = _Attack(clf, X, y, budget, norm, bounds, scale, target)
    scorer, threat, inputs, goal = attack.scorer, attack.threat, attack.inputs, attack.goal
    rng = np.random.default_rng(0)
    clean, direction = steepest_direction(scorer, threat.at(max(attack.budgets)), inputs, goal, rng)
    points = np.array(
        [project(scorer, threat.at(b), inputs, b * direction) for b in attack.budgets]
    )
    if len(met := np.flatnonzero(goal.is_met(clean))):
        for stepped in points:
            undone = met[~goal[met].is_met(scorer.probabilities(stepped[met]))]
            stepped[undone] = inputs[undone]
    return attack.result(points)


def pgd(
    clf: Classifier,
    X: Any,
    y: Any,
    budget: Any,
    *,
    norm: str = "linf",
    bounds: Any = None,
    scale: Any = None,
    target: Any = None,
    steps: int = STEPS,
    restarts: int = RESTARTS,
    seed: int | None = 0,
) -> AttackResult:
    """Projected gradient descent on the lead of the right class.

    The first run starts at FGSM's point, so it is never weaker. With more than two classes, one
    more run aims at each of up to nine other rivals. Steps adapt as in APGD, and restarts are spent
    only on the samples that still stand. Among several budgets, each keeps what the smaller ones
    found. A sample that survives is not proved robust; `verify` does that.

    Args:
        clf: The classifier, with any noise.
        X: Features, shape (N, features).
        y: Their labels.
        budget: The largest perturbation, in the units of the features; or a sequence of budgets.
        norm: ``"linf"`` or ``"l2"``.
        bounds: ``(low, high)``, each a number, one for each feature, or an array of X's shape.
        scale: A factor on the budget for each feature. 0 freezes the feature.
        target: A label, or one for each sample, to steer towards.
        steps: The most gradient steps in a run. It ends once it has settled, mostly within ten.
        restarts: Further runs from random points. 0 gives a quick estimate.
        seed: Seeds those points.
    """
    attack = _Attack(clf, X, y, budget, norm, bounds, scale, target)
    steps, restarts = check_integer("steps", steps, 1), check_integer("restarts", restarts)
    rng = np.random.default_rng(check_seed(seed))
    scorer, inputs, goal = attack.scorer, attack.inputs, attack.goal
    points, order = np.empty((len(attack.budgets), *inputs.shape)), np.argsort(attack.budgets)

    leads, widest = np.empty(points.shape[:2]), attack.threat.at(max(attack.budgets))
    clean, steepest = steepest_direction(scorer, widest, inputs, goal, rng)

    def improve(index: int, rows: Array, restarts: int) -> None:
        if len(rows := rows[leads[index, rows] <= DECISIVE_LEAD]) and attack.budgets[index]:
            threat, known = attack.threat.at(attack.budgets[index]), points[index, rows]
            points[index, rows], leads[index, rows] = search(
                scorer,
                threat[rows],
                inputs[rows],
                goal[rows],
                steps=steps,
                restarts=restarts,
                rng=rng,
                known=Found(known, leads[index, rows]),
                first=(clean[rows], steepest[rows]),
            )

    best, samples = (inputs, goal.lead(scorer.probabilities(inputs))), np.arange(len(inputs))
    for i in order:
        points[i], leads[i] = best
        improve(i, samples, restarts if i == order[-1] else 0)
        best = points[i], leads[i]
    # What has stood the restarts at one budget needs none at the smaller ones.
    for larger, i in pairwise(order[::-1] if restarts else ()):
        improve(i, samples := samples[goal.is_met_at(leads[larger, samples])], restarts)
    return attack.result(points)
