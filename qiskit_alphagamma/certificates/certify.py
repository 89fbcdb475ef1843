"""Certified radii from a classifier's exact probabilities."""

from typing import Any

import numpy as np

from ..arguments import check_option
from ..classifier import QuantumClassifier, model_of
from ..classifiers.base import label_indices
from ..classifiers.model import Model
from ..classifiers.threat import NORMS
from ..operators.arrays import Array, frozen, winners
from ..privacy.characterization import characterize_effects
from ..privacy.published import paper_radius
from .counterexamples import CounterexampleFinder
from .features.provers import prover_for
from .result import Certificate
from .states.radii import StateRadii, encoded_radii, infidelity_radius, trace_radius

METRICS = ("trace", "infidelity", *NORMS)


def certify(
    clf: QuantumClassifier, X: Any, y: Any = None, *, metric: str, method: str = "best"
) -> Certificate:
    """Prove for each sample a radius within which its label cannot change or tie.

    The metrics have different units:

    * ``"linf"``, ``"l2"``: a change of the features, as in :func:`pgd`. L2 is exact for amplitude
      encoding of up to 4096 features. :func:`verify` decides what the other bounds leave open.
    * ``"infidelity"``: ``1 - F`` between the encoded state and any other, pure or mixed, with F
      the squared fidelity. It is exact.
    * ``"trace"``: their trace distance. It is at least ``lead / (ω_max - ω_min)``, for the
      eigenvalues ω of ``M_C - M_k``, and never below Eq. 25.

    Under a ``NoiseModel``, the encoded state is the one that leaves the noisy encoding. The radii
    hold for the most likely class; for a finite number of shots, see :func:`certify_counts`.

    Args:
        clf: The classifier, with any noise.
        X: Features or states, as for ``predict``.
        y: The true labels. Without them, each predicted label is certified.
        metric: ``"linf"``, ``"l2"``, ``"infidelity"`` or ``"trace"``.
        method: ``"best"``, or ``"paper"`` for the trace radius of Eq. 25,
            ``(sqrt(y_C / y_k) - 1) γ / α``, with α and γ from :func:`characterize`.

    Returns:
        The radii, which are 0 for misclassified samples, with counterexamples where they are exact.

    Raises:
        ValueError: For a feature metric where the inputs are states, or a state metric where the
            circuit re-uploads its features.
    """
    model = model_of(clf)
    require_metric(model, check_option("metric", metric, METRICS), "certify")
    if check_option("method", method, ("best", "paper")) == "paper" and metric != "trace":
        raise ValueError(
            f'method="paper" is Eq. 25, a trace distance, but metric={metric!r}. Pass '
            'metric="trace", or leave out the method.'
        )
    inputs = model.check_inputs(X)
    labels = None if y is None else label_indices(clf, y, len(inputs))
    predicted, radius, rival = _radii(model, inputs, metric, method)
    is_wrong = np.zeros(len(inputs), bool) if labels is None else predicted != labels
    radius[is_wrong] = 0
    finder = None
    if rival is not None:
        found = StateRadii(predicted, radius, np.where(is_wrong, predicted, rival))
        finder = CounterexampleFinder(model, inputs, found, in_features=metric == "l2")
    classes = frozen(clf.classes[predicted])
    return Certificate(frozen(radius), metric, classes, finder is not None, finder)


def require_metric(model: Model, metric: str, function: str) -> None:
    """Refuse a metric that has no meaning for `model`."""
    what = f"{function} with metric={metric!r}"
    if metric in NORMS:
        model.require_features(what)
    else:
        model.require_input_state(what)


def _radii(
    model: Model, inputs: Array, metric: str, method: str
) -> tuple[Array, Array, Array | None]:
    """Each class and radius; and the nearest rival class, if the radii are exact."""
    if method == "paper":
        probabilities, noise = model.probabilities(inputs), characterize_effects(model.effects)
        return winners(probabilities), paper_radius(probabilities, noise.alpha, noise.gamma), None
    if metric == "infidelity":
        return encoded_radii(model, inputs, infidelity_radius)
    if metric == "trace":
        return *encoded_radii(model, inputs, trace_radius)[:2], None
    return prover_for(model).radii(inputs, NORMS[metric])
