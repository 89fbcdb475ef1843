"""Judging defences on samples that were set aside from their fits."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from ..attacks.evasion import RESTARTS, STEPS
from ..attacks.search import Found, Goal, search
from ..certificates.certify import certify
from ..classifiers.base import Classifier, label_indices, scorer_of
from ..execution.deployment.deployment import Deployment
from ..operators.arrays import Array, leads
from ..operators.tolerances import TIE_TOLERANCE
from ..smoothing.smoothed import SmoothedClassifier
from .candidates import Task

_FOLDS = 4
# No further fold is set aside once there are this many validation samples, and none is larger.
_ENOUGH, _LARGEST_FOLD = 200, 500
_FULL_ATTACK: dict[str, Any] = {"steps": STEPS, "restarts": RESTARTS}
# A gradient of a smoothed classifier costs some hundred of its base's.
_SMOOTHED_ATTACK: dict[str, Any] = {"steps": 10, "restarts": 1}
_SMOOTHED_DRAWS = 128
_FINISHING_ATTACK: dict[str, Any] = {"steps": 1, "restarts": 0}


def folds(indices: Array, rng: np.random.Generator) -> list[Array]:
    """Disjoint sets of validation rows, each with a quarter of every class in `indices`.

    A class's only sample is in none, so that every fit sees every class.
    """
    order = rng.permutation(len(indices))
    order = order[np.argsort(indices[order], kind="stable")]
    order = order[np.bincount(indices)[indices[order]] > 1]
    if len(order) < _FOLDS:
        raise ValueError(
            f"X has {len(indices)} samples, too few to set any aside for validation. Pass at least "
            f"{_FOLDS}, with two or more of a class."
        )
    stride = max(_FOLDS, math.ceil(len(order) / _LARGEST_FOLD))
    count = min(_FOLDS, math.ceil(_ENOUGH * stride / len(order)))
    return [rng.permutation(order[first::stride]) for first in range(count)]


@dataclass(eq=False)
class Tally:
    """Each validation sample's chance of a right answer, in the order of the folds."""

    clean: Array = field(default_factory=lambda: np.empty(0))
    attacked: Array = field(default_factory=lambda: np.empty(0))

    def add(self, clean: Array, attacked: Array) -> None:
        self.clean, self.attacked = np.append(self.clean, clean), np.append(self.attacked, attacked)


def gain(first: Array, second: Array) -> tuple[float, float]:
    """The mean of `first` − `second` on the samples that both have, and its standard error."""
    count = min(len(first), len(second))
    changes = first[:count] - second[:count]
    return float(changes.mean()), float(changes.std() / math.sqrt(count))


def outcomes(clf: Classifier, task: Task) -> tuple[Array, Array]:
    """Which samples are right as they are, and which under attack."""
    if task.threat is None:
        radius = certify(clf, task.inputs, task.labels, metric=task.norm, progress=False).radius
        return radius > 0, radius > task.budget
    effort = _FULL_ATTACK
    if isinstance(clf, SmoothedClassifier):
        clf, effort = replace(clf, draws=min(clf.draws, _SMOOTHED_DRAWS)), _SMOOTHED_ATTACK
    scorer, goal, rng = scorer_of(clf), _goal(clf, task), np.random.default_rng(task.seed)
    clean = Found(task.inputs, goal.lead(scorer.probabilities(task.inputs)))
    attacked = search(scorer, task.threat, task.inputs, goal, rng=rng, known=clean, **effort)
    return ~goal.is_met_at(clean.lead), ~goal.is_met_at(attacked.lead)


def device_outcomes(deployment: Deployment, task: Task, shots: int) -> tuple[Array, Array]:
    """Each sample's chance of a right majority of `shots` as it is, and under attack."""
    ideal, noisy = scorer_of(deployment.source), scorer_of(deployment.classifier)
    threat, goal = task.feature_threat(), _goal(deployment.source, task)
    worst = partial(
        search,
        threat=threat,
        inputs=task.inputs,
        goal=goal,
        stop_early=False,
        rng=np.random.default_rng(task.seed),
    )
    # Density matrices are slow, so the search runs without them and is only finished with them.
    clean, hint = noisy.probabilities(task.inputs), worst(ideal, **_FULL_ATTACK).points
    lead, hinted = goal.lead(clean), goal.lead(noisy.probabilities(hint))
    known = Found(np.where((hinted > lead)[:, None], hint, task.inputs), np.maximum(lead, hinted))
    attacked = noisy.probabilities(worst(noisy, known=known, **_FINISHING_ATTACK).points)
    return _majority_chance(clean, goal.classes, shots), _majority_chance(
        attacked, goal.classes, shots
    )


def _goal(clf: Classifier, task: Task) -> Goal:
    return Goal(label_indices(clf, task.labels, len(task.labels)), targeted=False)


def _majority_chance(probabilities: Array, indices: Array, shots: int) -> Array:
    """That class `indices[i]` outvotes its strongest rival, in the normal approximation."""
    from scipy.special import ndtr

    lead = leads(probabilities, indices)
    variance = 2 * probabilities[np.arange(len(indices)), indices] - lead - lead**2
    return ndtr(lead * np.sqrt(shots / np.maximum(variance, TIE_TOLERANCE)))
