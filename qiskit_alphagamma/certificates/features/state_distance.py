"""How far a change of the features can move the encoded state."""

import numpy as np

from ...classifiers.model import Model
from ...classifiers.threat import L2, Norm
from ...operators.arrays import Array, chunks, directions_of, lengths
from ...operators.tolerances import ROUNDING
from .angle_bounds import AngleBounds, AngleChange
from .neighbourhoods import Neighbourhoods
from .regions import Extent

# Every corner of a box is tried in this many of each sample's largest amplitudes.
_CORNER_FEATURES = 10
# The step of a difference quotient, as a share of the budget.
_PROBE_SHARE = 1e-3


def circuit_distance(
    model: Model, angles: AngleBounds, around: Neighbourhoods, budgets: Array, tight: bool
) -> Array:
    """A bound on √(1 − F) from how far the `angles` turn; if `tight`, from the tangents too."""
    bound = np.empty(len(around))
    for rows in chunks(len(around), angles.row_entries + around.inputs.shape[1]):
        part = around[rows]
        origin, extent = part.origin, part.extent(budgets[rows])
        change = angles.across(origin, extent)
        bound[rows] = np.sqrt(np.fmin(change.infidelity, 1))
        if tight and angles.is_entangling and model.holds_states and not model.encoding.is_noisy:
            bound[rows] = np.fmin(bound[rows], _tangent_distance(model, change, origin, extent))
    return bound


def _tangent_distance(model: Model, change: AngleChange, inputs: Array, extent: Extent) -> Array:
    """The length of the state's first-order change, plus bounds on all that it leaves out.

    Changes are in units of each feature's reach, where their squared length is `squared` at most.
    """
    width, reach = inputs.shape[1], extent.reach_from(inputs)
    squared = np.count_nonzero(reach, axis=1).astype(float)
    if (semi_axes := extent.semi_axes_about(inputs)) is not None:
        stretch = np.divide(semi_axes, reach, out=np.zeros(reach.shape), where=reach > 0)
        squared = np.minimum(squared, stretch.max(axis=1) ** 2)
    neglected = change.total**2 / 8 + (change.bent + change.jumped) / 2
    neglected += _PROBE_SHARE * np.square(reach * change.speeds).sum(axis=1)
    # Rounding and jumps in a probe are magnified by its difference quotient.
    neglected += width * (ROUNDING + change.jumped) / _PROBE_SHARE
    bound = np.ones(len(inputs))
    # Each probe goes toward the far side of the box, and so stays inside it.
    step = _PROBE_SHARE * np.where(extent.high - inputs >= inputs - extent.low, reach, -reach)
    steps = (inputs + step) - inputs
    is_resolved = ((steps != 0) | (reach == 0)).all(axis=1)
    hopeful = np.flatnonzero((neglected**2 < change.infidelity) & is_resolved)
    for part in chunks(len(hopeful), width * (width + 2**model.num_qubits)):
        rows = hopeful[part]
        metric = _state_metric(model, inputs[rows], steps[rows], reach[rows])
        in_ball = squared[rows] * np.linalg.eigvalsh(metric)[:, -1]
        least = np.minimum(in_ball, abs(metric).sum(axis=(1, 2)))
        bound[rows] = np.sqrt(np.maximum(least, 0)) + neglected[rows]
    return bound


def _state_metric(model: Model, inputs: Array, steps: Array, reach: Array) -> Array:
    """The Gram matrices (N, F, F) of each state's changes per reach, at right angles to it."""
    states = model.states(inputs)
    factors = np.divide(reach, steps, out=np.zeros(reach.shape), where=reach > 0)
    tangents = np.empty((*inputs.shape, states.shape[1]), complex)
    for feature, unit in enumerate(np.eye(inputs.shape[1])):
        moved = model.states(inputs + steps * unit)
        overlaps = np.vecdot(states, moved)[:, None]
        across = (moved - overlaps * states) * np.exp(-1j * np.angle(overlaps))
        tangents[:, feature] = across * factors[:, feature, None]
    return (tangents @ tangents.conj().swapaxes(1, 2)).real


def amplitude_distance(inputs: Array, budget: Array, norm: Norm) -> Array:
    """The sine of the widest angle between x and a vector within `budget` of it."""
    relative = budget / lengths(inputs)
    if norm == L2:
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
