"""The furthest that a budget can move the encoded state, anywhere in a domain of features."""

from typing import Any

import numpy as np

from ...classifier import QuantumClassifier, model_of
from ...classifiers.base import as_classifier
from ...classifiers.threat import LINF, Threat
from ...operators.tolerances import ROUNDING
from .provers import prover_for


def worst_trace_distance(
    clf: QuantumClassifier, budget: float, *, bounds: Any, norm: str = "linf", scale: Any = None
) -> float:
    """Bound the trace distance between the states of any two inputs within a budget of each other.

    This is the ``distance`` at which :func:`privacy_loss` protects features. It holds for the whole
    domain, as privacy needs, while :func:`trace_distance_bound` holds around given samples only.
    It is reached for angle encoding, and nearly so for amplitude encoding in L2.
    For entangling circuits it takes every angle at its steepest, and can be some times too large.

    Args:
        clf: A classifier that takes features.
        budget: How far apart two neighbouring inputs can be, in the units of the features.
        bounds: The domain, as ``(low, high)``: each a finite number, or one for each feature.
            Choose it without looking at the private inputs.
        norm: ``"linf"`` or ``"l2"``.
        scale: A factor on the budget for each feature. With 0, a feature is not protected.

    Returns:
        An upper bound in [0, 1]. For amplitude encoding it is 1 if the domain holds the zero
        vector, since every state is then within any budget of every other.

    Raises:
        ValueError: If the inputs are states, the circuit re-uploads them, or a bound is infinite.
    """
    model = model_of(as_classifier(clf))
    model.require_input_state("worst_trace_distance")
    threat, prover = Threat.on_domain(model, norm, budget, bounds, scale), prover_for(model)
    if not threat.budget * threat.scale.max():
        return 0.0
    centre, widths = (threat.low + threat.high)[None] / 2, threat.high - threat.low
    anywhere = Threat(LINF, 1.0, threat.low, threat.high, widths)
    domain = prover.neighbourhoods(centre, anywhere).extent(np.ones(1))
    changes = prover.neighbourhoods(centre, threat).changes().extent(np.array([threat.budget]))
    return float(np.fmin(prover.distance_across(domain, changes)[0] * (1 + ROUNDING), 1))
