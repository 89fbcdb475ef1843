"""The (α, γ) channel for an estimator: a fitted one only where it beats the trained decision."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ..classifier import QuantumClassifier, model_of
from ..classifiers.base import label_indices
from ..classifiers.sample_weights import sample_weights
from ..operators.arrays import Array
from ..operators.local import locate
from ..operators.stages import MeasurePrepare
from ..synthesis.downstream import Downstream
from ..synthesis.reduction import reduction_of
from .alpha_gamma import AlphaGammaChannel, fit_of, from_fit

# A fit is judged on its own samples, which flatters it. It must gain this many standard errors to
# replace the trained decision, and the second number to spare the slower margin fit.
_TO_REPLACE, _TO_SETTLE = 1.0, 2.0


def choose_channel(
    clf: QuantumClassifier, inputs: Array, y: Array, trace_radius: float | None, **options: Any
) -> AlphaGammaChannel:
    """The paper's channel, the margin channel, or one that keeps every label of `clf`.

    `options` are those of `AlphaGammaChannel`.
    """
    indices = label_indices(clf, y, len(inputs))
    weights = sample_weights(
        indices, clf.classes, options["class_weight"], options["sample_weight"]
    )
    was_right = clf.predict(inputs) == y

    def is_right(channel: AlphaGammaChannel) -> Array:
        return clf.with_noise(channel).predict(inputs) == y

    def gains(right: Array, errors: float) -> bool:
        changes = weights * (right * 1.0 - was_right)
        return bool(right[weights > 0].all() or changes.sum() > errors * np.linalg.norm(changes))

    best = paper = AlphaGammaChannel(clf, inputs, y, **options)
    if gains(right := is_right(paper), _TO_SETTLE):
        return paper
    # The margin objective has tighter limits on its size.
    with suppress(ValueError):
        margin = AlphaGammaChannel(
            clf, inputs, y, objective="margin", trace_radius=trace_radius, **options
        )
        if weights @ (also_right := is_right(margin)) > weights @ right:
            best, right = margin, also_right
    if gains(right, _TO_REPLACE):
        return best
    probability = float(weights @ clf.predict_proba(inputs)[np.arange(len(inputs)), indices])
    kept = _keeping_labels(clf, paper, probability)
    return best if kept is None else kept


def _keeping_labels(
    clf: QuantumClassifier, paper: AlphaGammaChannel, probability: float
) -> AlphaGammaChannel | None:
    """The channel of `paper`'s α and γ that measures the readout and prepares what it saw.

    It turns each probability p into floor + spread·p, and so changes no label. `probability` is
    the paper's objective without any channel. None where readout error rules the channel out.
    """
    measurement, fit = model_of(clf).measurement, fit_of(paper)
    try:
        downstream = Downstream(measurement, locate(measurement)[0], "auto")
        floor = downstream.common_floor(fit.alpha, fit.gamma, equal_floors=True)
    except ValueError:
        return None
    reduction = reduction_of(downstream, fit.alpha, np.full(clf.num_classes, floor))
    if reduction is None or downstream.eigenstates is None:
        return None
    outcomes, states = downstream.effects.mixed(reduction.mixtures), downstream.eigenstates.states
    value = floor + reduction.spread * probability
    return from_fit(
        replace(
            fit,
            stage=MeasurePrepare(fit.alpha, outcomes, states, downstream.qubits),
            frame=None,
            order="post",
            floor=floor,
            objective_value=value,
            duality_gap=max(fit.objective_value + fit.duality_gap - value, 0.0),
        )
    )
