"""One defence under attack and certification, and the budgets at which to measure it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..attacks.evasion import fgsm, pgd
from ..certificates.certify import certify
from ..classifier import QuantumClassifier, model_of
from ..classifiers.base import Classifier, label_indices, scorer_of
from ..classifiers.threat import NORMS
from ..one_vs_one import OneVsOneClassifier
from ..operators.arrays import Array, frozen, leads
from ..operators.tolerances import TIE_TOLERANCE
from ..privacy.characterization import characterize
from ..privacy.loss import privacy_loss
from ..smoothing.smoothed import SmoothedClassifier
from ..statistics import median_shots, top_two
from .data_split import LabelledData
from .lineup import Defence

# Budgets are chosen on at most this many fitting samples, and end where this share is broken.
_PROBES, _BROKEN_SHARE = 64, 0.75
# The range in which that end is sought, in units of the largest feature.
_SEARCHED, _HALVINGS = (2.0**-22, 4.0), 7
_SHORT_ATTACK = {"steps": 6, "restarts": 1}
_BUDGET_STEPS = 8


def has_certificates(clf: Classifier) -> bool:
    return isinstance(clf, QuantumClassifier | OneVsOneClassifier | SmoothedClassifier)


def answer_epsilon(epsilon: Array | float, shots: Array | float) -> Array:
    """The ε of `shots` shots at δ = 0. It is infinite where no number of shots gives an answer."""
    return np.where(np.isinf(shots) & (epsilon == 0), 1, epsilon) * shots


@dataclass(frozen=True, eq=False)
class DefenceResult:
    """What :func:`audit` measured for one defence, on the held-out samples.

    Attributes:
        name: The defence's name in the report.
        classifier: The classifier with this defence attached.
        reference: The defence that it is judged against; None for the classifier as given.
        is_control: Whether it differs from that by a refitted measurement, and not by noise.
        correct: Whether each sample's label leads. A tie is not correct.
        survives: For ``"fgsm"``, ``"pgd"`` and ``"certified"``, whether each sample keeps its label
            at each budget, shape (budgets, N). The attacks are missing where the metric is one of
            states.
        radius: Each sample's certified radius; 0 where it is not correct.
        alpha: α of the whole noisy classifier. NaN with re-uploading, as are the next two; all that
            follows is NaN for a classifier that is not one measurement.
        gamma: Its γ.
        epsilon: The exact privacy loss of one shot, at the audit's ``distance``. One shot is seldom
            a usable answer: see ``answer_epsilon``.
        shots: The shots whose majority names the median sample's most likely class, with the
            audit's confidence.
        shot_accuracy: The chance that one shot names a sample's label, on average.
    """

    name: str
    classifier: Classifier
    reference: str | None
    is_control: bool
    correct: Array
    survives: dict[str, Array]
    radius: Array
    alpha: float
    gamma: float
    epsilon: float
    shots: float
    shot_accuracy: float

    @property
    def answer_epsilon(self) -> float:
        """The exact privacy loss of a usable answer, which takes ``shots`` shots."""
        return float(answer_epsilon(self.epsilon, self.shots))

    @property
    def attacked(self) -> Array:
        """``survives`` under PGD, or by the certificate where there is no attack."""
        return self.survives.get("pgd", self.survives["certified"])


@dataclass(frozen=True, eq=False)
class AuditSettings:
    """What is the same for every defence."""

    metric: str
    #: A factor for each feature, if the user gave any.
    scale: Array | None
    work: int
    distance: float
    confidence: float
    seed: int

    def measure(self, defence: Defence, data: LabelledData, budgets: Array) -> DefenceResult:
        clf, indices = defence.clf, label_indices(defence.clf, data.labels, len(data))
        probabilities = scorer_of(clf).probabilities(data.inputs)
        correct, radius = leads(probabilities, indices) > TIE_TOLERANCE, frozen(np.zeros(len(data)))
        if has_certificates(clf):
            limits: dict[str, Any] = {"bounds": data.bounds, "scale": self.scale}
            radius = certify(
                clf,
                data.inputs,
                data.labels,
                metric=self.metric,
                work=self.work,
                seed=self.seed,
                progress=False,
                **limits,
            ).radius
        survives = {}
        if self.metric in NORMS:
            arguments = clf, data.inputs, data.labels, budgets
            threat = self._threat(data)
            survives["fgsm"] = ~fgsm(*arguments, **threat).success
            survives["pgd"] = ~pgd(*arguments, **threat, seed=self.seed).success
        # At budget 0 there is nothing to bound, however loose the certificate is.
        survives["certified"] = np.where(budgets[:, None] > 0, radius > budgets[:, None], correct)
        alpha = gamma = epsilon = shots = shot_accuracy = math.nan
        if isinstance(clf, QuantumClassifier):
            shots = float(median_shots(top_two(probabilities), clf.num_classes, self.confidence))
            shot_accuracy = float(probabilities[np.arange(len(data)), indices].mean())
            if not model_of(clf).encoding.uses_weights:
                noise, epsilon = characterize(clf), privacy_loss(clf, self.distance).epsilon
                alpha, gamma = noise.alpha, noise.gamma
        return DefenceResult(
            defence.name,
            clf,
            defence.reference,
            defence.is_control,
            frozen(correct),
            {name: frozen(kept) for name, kept in survives.items()},
            radius,
            alpha,
            gamma,
            epsilon,
            shots,
            shot_accuracy,
        )

    def choose_budgets(self, defences: list[Defence], fitting: LabelledData) -> Array:
        """Round steps from 0 to where the sturdiest defence has lost most of its samples."""
        probes = fitting[np.random.default_rng(self.seed).permutation(len(fitting))[:_PROBES]]
        find_end = self._attacked_end if self.metric in NORMS else self._certified_end
        ends = [end for defence in defences if (end := find_end(defence.clf, probes))]
        # Where nothing can be broken, any range shows that.
        end = max(ends, default=self._size(probes) if self.metric in NORMS else 1.0)
        step = float(f"{end / _BUDGET_STEPS:.0e}")
        budgets = np.array([float(f"{i * step:.3g}") for i in range(math.ceil(end / step) + 1)])
        return budgets if self.metric in NORMS else budgets[budgets <= 1]

    def _certified_end(self, clf: Classifier, probes: LabelledData) -> float | None:
        radius = certify(clf, probes.inputs, probes.labels, metric=self.metric, work=0).radius
        radius = radius[(radius > 0) & np.isfinite(radius)]
        return float(np.quantile(radius, _BROKEN_SHARE)) if len(radius) else None

    def _attacked_end(self, clf: Classifier, probes: LabelledData) -> float | None:
        """Bisect on the logarithm of the budget, with a short attack."""

        def accuracy(budget: float) -> Any:
            options: dict[str, Any] = self._threat(probes) | _SHORT_ATTACK
            return pgd(clf, probes.inputs, probes.labels, budget, **options).accuracy

        low, high = (self._size(probes) * factor for factor in _SEARCHED)
        clean, least = accuracy(0), accuracy(high)
        if least == clean:
            return None
        for _ in range(_HALVINGS):
            middle = math.sqrt(low) * math.sqrt(high)
            is_past = clean - accuracy(middle) >= _BROKEN_SHARE * (clean - least)
            low, high = (low, middle) if is_past else (middle, high)
        return high

    def _threat(self, data: LabelledData) -> dict[str, Any]:
        return {"norm": self.metric, "bounds": data.bounds, "scale": self.scale}

    def _size(self, data: LabelledData) -> float:
        """The largest feature, in the units of a budget."""
        units = 1.0 if self.scale is None else np.where(self.scale > 0, self.scale, np.inf)
        return float((abs(data.inputs) / units).max()) or 1.0
