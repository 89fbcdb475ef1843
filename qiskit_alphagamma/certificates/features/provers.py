"""The one place that says which bounds hold for which encoding."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...classifier import QuantumClassifier, model_of
from ...classifiers.base import as_classifier
from ...classifiers.model import Model
from ...classifiers.threat import Threat
from ...encodings.amplitude import AmplitudeEncoding
from ...encodings.circuit import CircuitEncoding
from ...encodings.encoding import Encoding
from ...encodings.preparation import PreparedEncoding
from ...encodings.preprocessed import PreprocessedEncoding
from ...operators.arrays import Array
from ...operators.tolerances import ROUNDING
from .amplitude import AmplitudeProver
from .circuit import CircuitProver
from .preparation import PreparationProver
from .preprocessed_amplitudes import PreprocessedAmplitudeProver, PreprocessedPreparationProver
from .prover import Prover
from .slabs import SlabProver

# By exact type: a subclass may encode differently, so it inherits no proof.
_PROVERS: dict[type[Encoding], Callable[[Model, Any], Prover]] = {
    AmplitudeEncoding: AmplitudeProver,
    CircuitEncoding: CircuitProver,
    PreparedEncoding: PreparationProver,
}
# By the type of the encoding that comes after the preprocessing.
_PREPROCESSED_PROVERS: dict[type[Encoding], Callable[[Model, Any], Prover]] = {
    AmplitudeEncoding: PreprocessedAmplitudeProver,
    CircuitEncoding: SlabProver,
    PreparedEncoding: PreprocessedPreparationProver,
}


def prover_for(model: Model) -> Prover:
    """The prover of the encoding of `model`. One that has none is refused."""
    encoding, provers, where = model.encoding, _PROVERS, ""
    if type(encoding) is PreprocessedEncoding:
        encoding, provers, where = encoding.inner, _PREPROCESSED_PROVERS, " behind preprocessing"
    if type(encoding) not in provers:
        raise ValueError(
            f"No bound is known on how far a change of the features moves the states of "
            f"{type(encoding).__name__}{where}, so nothing can be proved about its features. "
            'Certify with metric="trace" or "infidelity".'
        )
    return provers[type(encoding)](model, model.encoding)


def trace_distance_bound(
    clf: QuantumClassifier,
    X: Any,
    budget: Any,
    *,
    norm: str = "linf",
    bounds: Any = None,
    scale: Any = None,
) -> Array:
    """Bound the trace distance by which a change of the features can move each encoded state.

    This turns an attacker's budget into the unit of ``certify(metric="trace")``. For privacy, use
    :func:`worst_trace_distance`. The bound is reached for angle encoding, and for amplitude
    encoding (in L∞, up to 10 features). For other circuits it follows the state's own tangents, so
    it is close for small budgets and looser for large ones. Noise between the encoding's gates
    can raise the distance, so pass the classifier with its noise.

    Args:
        clf: A classifier that takes features.
        X: Features, shape (N, features).
        budget: The largest perturbation, in the units of the features; or a sequence of budgets.
        norm: ``"linf"`` or ``"l2"``.
        bounds: ``(low, high)``, each a number, one for each feature, or an array of X's shape.
        scale: A factor on the budget for each feature. 0 freezes the feature.

    Returns:
        Upper bounds in [0, 1], shape (N,), or (budgets, N) for a sequence.

    Raises:
        ValueError: If the inputs are states, or the circuit re-uploads them.
    """
    model = model_of(as_classifier(clf))
    model.require_features("trace_distance_bound")
    model.require_input_state("trace_distance_bound")
    inputs, prover = model.check_encodable(X), prover_for(model)

    def bound(budget: Any) -> Array:
        threat = Threat.check(model, X, norm, budget, bounds, scale)
        if threat.budget == 0:
            return np.zeros(len(inputs))
        return np.minimum(prover.distance_under(inputs, threat) * (1 + ROUNDING), 1)

    if np.ndim(budget):
        return np.array([bound(each) for each in budget]).reshape(-1, len(inputs))
    return bound(budget)
