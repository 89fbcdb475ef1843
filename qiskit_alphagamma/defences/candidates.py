"""The defences that `defend` tries."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias

from ..classifier import QuantumClassifier
from ..classifiers.base import Classifier
from ..classifiers.threat import L2, Threat
from ..one_vs_one import OneVsOneClassifier, refittable
from ..operators.arrays import Array
from ..smoothing.smoothed import SmoothedClassifier, base_of, smooth
from .alpha_gamma import AlphaGammaChannel
from .training import train

UNCHANGED, SMOOTHING = "unchanged", "smoothing"
PAPER, MARGIN, CERTIFIED = "paper channel", "margin channel", "certified training"
# A fit only just holds its own samples at its budget, so it aims further for the sake of new ones.
_OVERSHOOT = 1.25
_ADVERSARIAL_TRAINING: dict[str, Any] = {
    "epochs": 20,
    "learning_rate": 0.01,
    "adversarial_steps": 2,
}
_CERTIFIED_TRAINING: dict[str, Any] = {"epochs": 30, "learning_rate": 0.03}


@dataclass(frozen=True, eq=False)
class Task:
    """Labelled samples to defend, and the attacker."""

    inputs: Array
    labels: Array
    #: None where the attacker changes states.
    threat: Threat | None
    norm: str
    budget: float
    seed: int
    #: Arguments of every channel. A smaller α or a larger γ shrinks all leads alike, which changes
    #: no label.
    channel: dict[str, Any] = field(default_factory=lambda: {"alpha": 1, "gamma": 0})

    def __getitem__(self, rows: Array) -> Task:
        threat = self.threat and self.threat[rows]
        return replace(self, inputs=self.inputs[rows], labels=self.labels[rows], threat=threat)

    def feature_threat(self) -> Threat:
        if self.threat is None:
            raise ValueError("It defends against changes of features, and the norm is on states.")
        return self.threat


#: Fits one defence. It raises ValueError, with the reason, where it does not apply.
Recipe: TypeAlias = Callable[[Any, Task], Classifier]


def _require_circuit(clf: Classifier) -> None:
    if not isinstance(base_of(clf), QuantumClassifier):
        raise ValueError(f"It needs a QuantumClassifier, and this is a {type(clf).__name__}.")


def _trained(clf: Any, task: Task, **options: Any) -> Classifier:
    _require_circuit(clf)
    options |= {"class_weight": None, "seed": task.seed, "progress": False}
    options |= task.feature_threat().limits()
    trained: Classifier = train(clf, task.inputs, task.labels, **options)
    return trained


def _adversarially_trained(clf: Any, task: Task) -> Classifier:
    threat = {"adversarial_budget": task.budget, "adversarial_norm": task.norm}
    return _trained(clf, task, **threat, **_ADVERSARIAL_TRAINING)


def _trained_for_proofs(clf: Any, task: Task) -> Classifier:
    threat = {"certified_budget": task.budget, "certified_norm": task.norm}
    return _trained(clf, task, **threat, **_CERTIFIED_TRAINING)


def with_channel(clf: Any, task: Task, **options: Any) -> Classifier:
    if isinstance(clf, OneVsOneClassifier) and (measured := refittable(clf)) is not None:
        clf = measured
    _require_circuit(clf)
    channel = AlphaGammaChannel(
        clf, task.inputs, task.labels, seed=task.seed, progress=False, **task.channel, **options
    )
    protected: Classifier = clf.with_noise(channel)
    return protected


def _with_robust_channel(clf: Any, task: Task, bases: int | None = None) -> Classifier:
    threat = task.feature_threat()
    return with_channel(
        clf,
        task,
        objective="robust",
        budget=_OVERSHOOT * threat.budget,
        norm=threat.norm.name,
        bases=bases,
        class_weight=None,
        **threat.limits(),
    )


def _with_margin_channel(clf: Any, task: Task) -> Classifier:
    if task.threat is not None:
        raise ValueError(
            "It aims at a distance between states; the robust channel is for features."
        )
    radius = task.budget if task.norm == "trace" else task.budget**0.5
    aim = min(_OVERSHOOT * radius, 1) or None
    return with_channel(clf, task, objective="margin", trace_radius=aim, class_weight=None)


def _smoothed(clf: Classifier, task: Task) -> Classifier:
    if isinstance(clf, SmoothedClassifier):
        raise ValueError("The classifier is smoothed already.")
    threat = task.feature_threat()
    # An L2 budget of 2σ leaves room for a certificate. In L∞, each feature's noise spans it.
    sigma = threat.budget / 2 if threat.norm == L2 else threat.budget
    return smooth(clf, sigma, scale=threat.scale, seed=task.seed)


#: In the order in which they are tried. A tie goes to the earlier one.
RECIPES: dict[str, Recipe] = {
    UNCHANGED: lambda clf, task: clf,
    "robust channel": _with_robust_channel,
    "robust channel, 4 bases": partial(_with_robust_channel, bases=4),
    "robust channel, 1 basis": partial(_with_robust_channel, bases=1),
    "adversarial training": _adversarially_trained,
    CERTIFIED: _trained_for_proofs,
    PAPER: with_channel,
    MARGIN: _with_margin_channel,
    SMOOTHING: _smoothed,
}
