"""One row of an audit under attack and certification."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np

from ..attacks.evasion import fgsm, pgd
from ..certificates.certify import certify
from ..certificates.radius_search import DEFAULT_WORK
from ..classifier import QuantumClassifier, model_of
from ..classifiers.base import Classifier, label_indices, scorer_of
from ..classifiers.threat import NORMS, Threat
from ..defences.candidates import UNCHANGED
from ..execution.deployment.placement import two_qubit_gates
from ..one_vs_one import OneVsOneClassifier
from ..operators.arrays import Array, frozen, leads, one_hot
from ..operators.tolerances import TIE_TOLERANCE
from ..privacy.characterization import characterize
from ..privacy.loss import privacy_loss
from ..smoothing.smoothed import SmoothedClassifier
from ..statistics import median_shots, top_two
from ..verification import verify
from .data_split import LabelledData
from .lineup import Row
from .logistic import LogisticClassifier

# What a radius, or a proof outside the verdict, spends on a sample by default, in gradients.
_LESSER_WORK = 4500
# A gradient of a smoothed classifier costs some hundred of its base's.
_SMOOTHED_ATTACK: dict[str, Any] = {"steps": 5, "restarts": 0}
_SMOOTHED_DRAWS = 1000


def answer_epsilon(epsilon: Array | float, shots: Array | float) -> Array:
    """The ε of `shots` shots at δ = 0. It is infinite where no number of shots gives an answer."""
    return np.where(np.isinf(shots) & (epsilon == 0), 1, epsilon) * shots


@dataclass(frozen=True, eq=False)
class DefenceResult:
    """What :func:`audit` measured for one defence, on the held-out samples.

    Attributes:
        name: The defence's name in the report.
        description: What it is, in words.
        classifier: The classifier with this defence, fitted to the fitting part.
        reference: The defence that it is judged against; None for the classifier as given.
        same_as: The defence whose label it must give to every input, and whose row it shares.
        correct: Whether each sample's label leads. A tie is not correct.
        survives: For ``"fgsm"``, ``"pgd"`` and ``"certified"``, whether each sample keeps its label
            at each budget, shape (budgets, N). The attacks are missing where the metric is one of
            states.
        radius: Each sample's certified radius; 0 where it is not correct.
        proofs: What was spent on them: ``"radii"`` for a search of each radius, ``"headline"`` for
            a full proof at the headline budget alone, or ``"quick"`` for the first bound alone.
        adversarial: The attack's input for each sample at the headline budget, shape (N, features).
            None where the metric is one of states, as are the next two.
        adversarial_labels: The label that each of those gets, under the noise of any ``backend``.
        reliance: Each feature's mean share in the lead that a first step of the attack takes.
        two_qubit_gates: In one shot: on the ``backend``, or else CNOTs where all qubits are
            connected. Infinite where :func:`deploy` cannot build the measurement. All that follows
            is NaN where it has no meaning.
        alpha: α of the whole noisy classifier.
        gamma: Its γ.
        epsilon: The exact privacy loss of one shot, at the audit's ``distance``. One shot is seldom
            a usable answer: see ``answer_epsilon``.
        shots: The shots whose majority names the median sample's most likely class, with the
            audit's confidence.
        shot_accuracy: The chance that one shot names a sample's label, on average.
    """

    name: str
    description: str
    classifier: Classifier
    reference: str | None
    correct: Array
    survives: dict[str, Array]
    radius: Array
    proofs: str = "radii"
    same_as: str | None = None
    adversarial: Array | None = None
    adversarial_labels: Array | None = None
    reliance: Array | None = None
    two_qubit_gates: float = math.nan
    alpha: float = math.nan
    gamma: float = math.nan
    epsilon: float = math.nan
    shots: float = math.nan
    shot_accuracy: float = math.nan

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
    #: The user's, if any.
    work: int | None
    distance: float
    confidence: float
    seed: int

    def threat_options(self, data: LabelledData) -> dict[str, Any]:
        return {"norm": self.metric, "bounds": data.bounds, "scale": self.scale}


class _Proof(NamedTuple):
    radius: Array
    #: Whether each sample is proved at the headline budget, which its radius may only just reach.
    at_headline: Array
    #: As `DefenceResult.proofs`.
    effort: str = "radii"


@dataclass(frozen=True, eq=False)
class Examination:
    """The held-out `data` at the `budgets`. `efforts` has the `proofs` of each row."""

    shared: AuditSettings
    data: LabelledData
    budgets: Array
    headline: float
    efforts: dict[str, str]

    def measure(self, row: Row) -> DefenceResult:
        clf, data, budgets = row.subject, self.data, self.budgets[:, None]
        indices = label_indices(clf, data.labels, len(data))
        correct = leads(scorer_of(clf).probabilities(data.inputs), indices) > TIE_TOLERANCE
        proof = _prove(clf, self, self.efforts[row.name])
        proved = (proof.radius > budgets) | (proof.at_headline & (budgets <= self.headline))
        survives, found = self._attack(clf, indices) if self.shared.metric in NORMS else ({}, {})
        # At budget 0 there is nothing to bound, however loose the certificate is.
        survives["certified"] = np.where(budgets > 0, proved, correct)
        return DefenceResult(
            row.name,
            row.description,
            row.clf,
            None if row.name == UNCHANGED else UNCHANGED,
            frozen(correct),
            {name: frozen(kept) for name, kept in survives.items()},
            frozen(np.maximum(proof.radius, self.headline * proof.at_headline)),
            proof.effort,
            **found,
        )

    def _attack(self, clf: Classifier, indices: Array) -> tuple[dict[str, Array], dict[str, Any]]:
        data, headline = self.data, int(np.searchsorted(self.budgets, self.headline))
        options = self.shared.threat_options(data)
        effort = _SMOOTHED_ATTACK if isinstance(clf, SmoothedClassifier) else {}
        step = fgsm(clf, data.inputs, data.labels, self.budgets, **options)
        attack = pgd(
            clf, data.inputs, data.labels, self.budgets, **options | effort, seed=self.shared.seed
        )
        own = one_hot(indices, len(clf.classes)) * 1.0
        gradient = scorer_of(clf).gradient(data.inputs, lambda _, rows: own[rows])[1]
        losses = abs(np.nan_to_num(gradient) * (step.inputs[headline] - data.inputs))
        shares = (losses / np.maximum(losses.sum(axis=1, keepdims=True), 1e-300)).sum(axis=0)
        found = {
            "adversarial": frozen(attack.inputs[headline].copy()),
            "adversarial_labels": frozen(clf.predict(attack.inputs[headline])),
            "reliance": frozen(shares / (shares.sum() or 1)),
        }
        return {"fgsm": ~step.success, "pgd": ~attack.success}, found

    def costs(self, row: Row) -> dict[str, Any]:
        """The gates, shots and privacy of a row that is one measurement."""
        clf, data, shared = row.subject, self.data, self.shared
        if not isinstance(clf, QuantumClassifier):
            return {}
        probabilities = model_of(clf).probabilities(data.inputs)
        own = one_hot(label_indices(clf, data.labels, len(data)), clf.num_classes)
        found = {
            "two_qubit_gates": math.nan if row.two_qubit_gates is None else row.two_qubit_gates,
            "shots": float(median_shots(top_two(probabilities), len(own.T), shared.confidence)),
            "shot_accuracy": float(probabilities[own].mean()),
        }
        if row.two_qubit_gates is None:
            # States as inputs, and errors inside a circuit, have no gates to count.
            with suppress(ValueError):
                found["two_qubit_gates"] = two_qubit_gates(clf)
        if not model_of(clf).encoding.uses_weights:
            noise, loss = characterize(clf), privacy_loss(clf, shared.distance)
            found |= {"alpha": noise.alpha, "gamma": noise.gamma, "epsilon": loss.epsilon}
        return found

    def radii(self, clf: Any, **effort: Any) -> Array:
        shared, data = self.shared, self.data
        options: dict[str, Any] = {
            "bounds": data.bounds,
            "scale": shared.scale,
            "seed": shared.seed,
        } | effort
        return certify(
            clf, data.inputs, data.labels, metric=shared.metric, progress=False, **options
        ).radius


@singledispatch
def _prove(clf: Any, examination: Examination, effort: str) -> _Proof:
    """Nothing is proved of a kind that has no certificate."""
    count = len(examination.data)
    return _Proof(np.zeros(count), np.zeros(count, bool))


def has_certificates(clf: Classifier) -> bool:
    return _prove.dispatch(type(clf)) is not _prove.dispatch(object)


@_prove.register
def _(clf: QuantumClassifier | OneVsOneClassifier, examination: Examination, effort: str) -> _Proof:
    shared, data, headline = examination.shared, examination.data, examination.headline
    work = _LESSER_WORK if shared.work is None else shared.work
    radius = examination.radii(clf, work=work if effort == "radii" else 0)
    if shared.work is None and effort == "radii":
        # The verdict proves all that `verify` does: on many entangled features, less proves none.
        work = DEFAULT_WORK
    proved = radius > headline
    if shared.metric not in NORMS:
        return _Proof(radius, proved)
    if effort != "quick" and len(rows := np.flatnonzero(~proved & (radius > 0))):
        options = shared.threat_options(data[rows])
        samples = data.inputs[rows], data.labels[rows]
        proved[rows] = verify(
            clf, *samples, headline, work=work, seed=shared.seed, progress=False, **options
        ).robust
    return _Proof(radius, proved, effort)


@_prove.register
def _(clf: SmoothedClassifier, examination: Examination, effort: str) -> _Proof:
    radius = examination.radii(clf, **({} if effort == "radii" else {"draws": _SMOOTHED_DRAWS}))
    return _Proof(radius, radius > examination.headline)


@_prove.register
def _(clf: LogisticClassifier, examination: Examination, effort: str) -> _Proof:
    shared, data = examination.shared, examination.data
    threat = Threat.check(scorer_of(clf), data.inputs, shared.metric, scale=shared.scale)
    radius = clf.radii(data.inputs, label_indices(clf, data.labels, len(data)), threat)
    return _Proof(radius, radius > examination.headline)
