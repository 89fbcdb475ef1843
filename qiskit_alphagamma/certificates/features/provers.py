"""The one place that says which bounds hold for which encoding."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...arguments import check_number, check_option
from ...classifier import QuantumClassifier, model_of
from ...classifiers.model import Model
from ...classifiers.threat import NORMS
from ...encodings.amplitude import AmplitudeEncoding
from ...encodings.circuit import CircuitEncoding
from ...encodings.encoding import Encoding
from ...encodings.preparation import PreparedEncoding
from ...operators.arrays import Array
from ...operators.tolerances import ROUNDING
from .amplitude import AmplitudeProver
from .first_order import FirstOrderProver
from .preparation import PreparationProver
from .prover import Prover

# By exact type: a subclass may encode differently, so it inherits no proof.
_PROVERS: dict[type[Encoding], Callable[[Model, Any], Prover]] = {
    AmplitudeEncoding: AmplitudeProver,
    CircuitEncoding: FirstOrderProver,
    PreparedEncoding: PreparationProver,
}


def prover_for(model: Model) -> Prover:
    """The prover of the encoding of `model`. One that has none is refused."""
    kind = type(model.encoding)
    if kind not in _PROVERS:
        raise ValueError(
            f"No bound is known on how far a change of the features moves the states of "
            f"{kind.__name__}, so nothing can be proved about its features. Certify with "
            'metric="trace" or "infidelity".'
        )
    return _PROVERS[kind](model, model.encoding)


def trace_distance_bound(
    clf: QuantumClassifier, X: Any, budget: Any, *, norm: str = "linf"
) -> Array:
    """Bound the trace distance by which a change of the features can move each encoded state.

    This turns an attacker's budget into the unit of ``certify(metric="trace")`` and
    :func:`privacy_loss`. The bound is reached for angle encoding, and for amplitude encoding
    (in L∞, up to 10 features). For other circuits it follows the state's own tangents, so it is
    close for small budgets and looser for large ones. Noise on the encoding's gates only lowers the
    true distance, and gets no credit.

    Args:
        clf: A classifier that takes features.
        X: Features, shape (N, features).
        budget: The largest perturbation, in the units of the features; or a sequence of budgets.
        norm: ``"linf"`` or ``"l2"``.

    Returns:
        Upper bounds in [0, 1], shape (N,), or (budgets, N) for a sequence.

    Raises:
        ValueError: If the inputs are states, or the circuit re-uploads them.
    """
    model = model_of(clf)
    model.require_features("trace_distance_bound")
    model.require_input_state("trace_distance_bound")
    check_option("norm", norm, NORMS)
    inputs = model.check_encodable(X)
    if np.ndim(budget):
        bounds = [trace_distance_bound(clf, inputs, each, norm=norm) for each in budget]
        return np.array(bounds).reshape(-1, len(inputs))
    if check_number("budget", budget, 0) == 0:
        return np.zeros(len(inputs))
    budgets = np.full(len(inputs), float(budget))
    bound = prover_for(model).state_distance(inputs, budgets, NORMS[norm], tight=True)
    return np.minimum(bound * (1 + ROUNDING), 1)
