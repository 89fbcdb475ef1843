"""How far a change of the features can move the encoded state."""

from typing import Any

import numpy as np

from ...arguments import check_number, check_option
from ...classifier import QuantumClassifier, model_of
from ...classifiers.model import Model
from ...encodings.encoding import CircuitEncoding
from ...operators.arrays import Array, chunks
from ...operators.tolerances import ROUNDING
from .amplitude import directions_of, lengths
from .angle_bounds import AngleBounds, AngleChange

NORMS = ("linf", "l2")

# Every corner of a box is tried in this many of each sample's largest amplitudes.
_CORNER_FEATURES = 10
# The step of a difference quotient, as a share of the budget.
_PROBE_SHARE = 1e-3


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
    bound = state_distance(
        model, inputs, np.full(len(inputs), float(budget)), norm, with_tangents=True
    )
    return np.minimum(bound * (1 + ROUNDING), 1)


def state_distance(
    model: Model, inputs: Array, budget: Array, norm: str, *, with_tangents: bool = False
) -> Array:
    """A bound on √(1 − F), and so on the trace distance, within each input's `budget`."""
    if not isinstance(model.encoder, CircuitEncoding):
        return _amplitude_distance(inputs, budget, norm)
    angles = AngleBounds(model.encoder, model.weights)
    bound = np.empty(len(inputs))
    for rows in chunks(len(inputs), angles.row_entries):
        change = angles.around(inputs[rows], budget[rows], norm)
        bound[rows] = np.sqrt(np.fmin(change.infidelity, 1))
        if with_tangents and angles.is_entangling and not model.encoder.is_noisy:
            tangent = _tangent_distance(model, change, inputs[rows], budget[rows], norm)
            bound[rows] = np.fmin(bound[rows], tangent)
    return bound


def _tangent_distance(
    model: Model, change: AngleChange, inputs: Array, budget: Array, norm: str
) -> Array:
    """The length of the state's first-order change, plus bounds on all that it leaves out."""
    width, step = inputs.shape[1], _PROBE_SHARE * budget
    neglected = change.total**2 / 8 + (change.bent + change.jumped) / 2
    neglected += _PROBE_SHARE * np.square(budget[:, None] * change.speeds).sum(axis=1)
    # Rounding and jumps in a probe are magnified by its difference quotient.
    neglected += width * (ROUNDING + change.jumped) / _PROBE_SHARE
    bound = np.ones(len(inputs))
    steps = (inputs + step[:, None]) - inputs
    hopeful = np.flatnonzero((neglected**2 < change.infidelity) & (steps > 0).all(axis=1))
    for part in chunks(len(hopeful), width * (width + 2**model.num_qubits)):
        rows = hopeful[part]
        metric = _state_metric(model, inputs[rows], steps[rows], budget[rows])
        squared = np.linalg.eigvalsh(metric)[:, -1]
        if norm == "linf":
            squared = np.minimum(width * squared, abs(metric).sum(axis=(1, 2)))
        bound[rows] = np.sqrt(np.maximum(squared, 0)) + neglected[rows]
    return bound


def _state_metric(model: Model, inputs: Array, steps: Array, budget: Array) -> Array:
    """The Gram matrices (N, F, F) of each state's changes per budget, at right angles to it."""
    states = model.states(inputs)
    tangents = np.empty((*inputs.shape, states.shape[1]), complex)
    for feature, unit in enumerate(np.eye(inputs.shape[1])):
        moved = model.states(inputs + steps * unit)
        overlaps = np.vecdot(states, moved)[:, None]
        across = (moved - overlaps * states) * np.exp(-1j * np.angle(overlaps))
        tangents[:, feature] = across * (budget / steps[:, feature])[:, None]
    return (tangents @ tangents.conj().swapaxes(1, 2)).real


def _amplitude_distance(inputs: Array, budget: Array, norm: str) -> Array:
    """The sine of the widest angle between x and a vector within `budget` of it."""
    relative = budget / lengths(inputs)
    if norm == "l2":
        return np.minimum(relative, 1)
    corners = min(inputs.shape[1], _CORNER_FEATURES)
    return np.concatenate(
        [
            _box_distance(directions_of(inputs[rows]), relative[rows], corners)
            for rows in chunks(len(inputs), inputs.shape[1] + 2**corners)
        ]
    )


def _box_distance(inputs: Array, budget: Array, corners: int) -> Array:
    """The widest angle is at a corner s, and depends only on t = x·s; it peaks at t = −bF."""
    width = inputs.shape[1]
    sizes = np.partition(abs(inputs), width - corners, axis=1)
    signs = 1 - 2 * (np.arange(2**corners) >> np.arange(corners)[:, None] & 1)
    listed = sizes[:, width - corners :] @ signs
    rest = sizes[:, : width - corners].sum(axis=1, keepdims=True)
    is_acute = budget * sizes.sum(axis=1) < 1
    budget = np.where(is_acute, budget, 0)[:, None]
    along = np.clip(-budget * width, listed - rest, listed + rest)
    across = budget * np.sqrt(np.maximum(width - along**2, 0) + 1e-15 * width * (width > 1))
    return np.where(is_acute, (across / np.hypot(across, 1 + budget * along)).max(axis=1), 1)
