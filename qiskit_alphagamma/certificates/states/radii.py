"""Radii in trace distance and infidelity, and the nearest states of another class."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from ...classifiers.model import Model
from ...classifiers.tomography import MAX_TOMOGRAPHY_QUBITS, Tomography
from ...operators.arrays import Array, chunks, real_dot, winners
from ...operators.diagonal import DiagonalEffects
from ...operators.effects import Effects, Spectrum
from ...operators.local import locate, place
from ...operators.states import ensembles
from ...operators.tolerances import LEAD_FLOOR, ROUNDING, TIE_TOLERANCE
from ..leads import class_pairs
from .tie_distance import infidelity_to_tie, variation_to_tie

#: Takes eigenvalues (J,), populations (N, J) and each state's top eigenvalue (N,) to radii.
Formula: TypeAlias = Callable[[Array, Array, Array], Array]

# Leads at which `predict` changes, and at which it calls a tie. The second stays close to the lead
# that a radius proves: where a rival can only tie, the distance goes with its square root.
_LOST_LEAD = -2 * TIE_TOLERANCE
_TIED_LEAD = TIE_TOLERANCE - ROUNDING / 10
# How much further than a tie, in √(1 − F), a counterexample may go to change the label.
_OVERSHOOT = 2e-7
# An error of 1e-13 in a probability near zero moves a state by less than this angle.
_ROOT_ROUNDING = 1e-6
# Projected states wait until there are enough to be worth an eigendecomposition for each pair.
_BLOCK_ENTRIES = 2**20, 2**24


class StateRadii(NamedTuple):
    """For each state: its class, its radius, and the rival class that sets the radius."""

    predicted: Array
    radius: Array
    rival: Array


def infidelity_radius(values: Array, populations: Array, _: Array) -> Array:
    """The exact radius in 1 − F."""
    return infidelity_to_tie(values, populations)[0]


def trace_radius(values: Array, populations: Array, top: Array) -> Array:
    """The better of two bounds. The second, τ ≥ λ − F/λ, is 1 − F for a pure state."""
    infidelity = infidelity_to_tie(values, populations)[0]
    return np.maximum(variation_to_tie(values, populations), top - (1 - infidelity) / top)


def state_radii(effects: Effects, batches: Iterable[Array], formula: Formula) -> StateRadii:
    """The radius of each state in `batches` around the class that `effects` give it."""
    parts = [
        _block_radii(effects.core, vectors, top, formula)
        for vectors, top in _blocks(effects, batches)
    ]
    return StateRadii(*map(np.concatenate, zip(*parts, strict=True)))


def encoded_radii(model: Model, inputs: Array, formula: Formula) -> StateRadii:
    """`state_radii` of the states that leave `model`'s encoding."""
    batches = model.encoding.chunks(inputs, max(2, model.effects.batch_rows))
    return state_radii(model.effects, (model.states(inputs[rows]) for rows in batches), formula)


def measured_radii(model: Model, inputs: Array, formula: Formula) -> StateRadii:
    """Lower bounds on `encoded_radii`, from the measured qubits alone, and so at any width.

    No channel moves two states apart, so a radius around what is left of a state holds for it too.
    """
    qubits, effects = locate(model.remainder.effects)
    rest = replace(model, post=())
    if effects.table is not None and len(qubits) <= MAX_TOMOGRAPHY_QUBITS:
        bits = place(DiagonalEffects(np.eye(effects.dim)), qubits, model.num_qubits)
        states = np.sqrt(replace(rest, measurement=bits).probabilities(inputs))
    elif len(qubits) < MAX_TOMOGRAPHY_QUBITS:
        states = Tomography(rest, qubits).states(inputs)
    else:
        states = np.sqrt(model.probabilities(inputs))
        effects = DiagonalEffects(np.eye(model.num_classes))
    # All that is known of a noisy state's top eigenvalue is that it is positive.
    top = ROUNDING if model.encoding.is_noisy else 1.0
    batches = (states[rows] for rows in chunks(len(states), states[0].size))
    found = state_radii(effects, batches, lambda v, p, _: formula(v, p, np.full(len(p), top)))
    return found._replace(radius=np.maximum(found.radius - _ROOT_ROUNDING, 0))


def _blocks(effects: Effects, batches: Iterable[Array]) -> Iterator[tuple[Array, Array]]:
    """Projected ensembles, with the top eigenvalue of each state."""
    wanted = np.clip(4 * effects.core.dim**2, *_BLOCK_ENTRIES)
    projected, tops, entries = [], [], 0
    for states in batches:
        vectors = ensembles(states)
        rows = effects.to_core(vectors.reshape(-1, vectors.shape[2]))
        projected.append(rows.reshape(len(vectors), -1, effects.core.dim))
        if states.ndim == 2:
            tops.append(np.ones(len(states)))
        else:
            weights = real_dot(vectors, vectors)
            tops.append(weights.max(axis=1) / weights.sum(axis=1))
        entries += projected[-1].size
        if entries >= wanted:
            yield np.concatenate(projected), np.concatenate(tops)
            projected, tops, entries = [], [], 0
    if projected:
        yield np.concatenate(projected), np.concatenate(tops)


def _block_radii(core: Effects, vectors: Array, top: Array, formula: Formula) -> StateRadii:
    predicted = np.concatenate(
        [
            winners(_summed(core.probabilities, vectors[rows]))
            for rows in chunks(len(vectors), vectors[0].size, core.batch_rows)
        ]
    )
    radius, rival = np.full(len(vectors), np.inf), predicted.copy()
    for first, second, coefficients in class_pairs(core, predicted):
        spectrum = core.spectrum(coefficients)
        for own, other, sign in (first, second, 1), (second, first, -1):
            members = np.flatnonzero(predicted == own)
            for part in chunks(len(members), vectors[0].size, core.batch_rows):
                rows = members[part]
                populations = _populations(spectrum, vectors[rows])
                found = formula(sign * spectrum.values - LEAD_FLOOR, populations, top[rows])
                nearer = found < radius[rows]
                radius[rows[nearer]], rival[rows[nearer]] = found[nearer], other
    return StateRadii(predicted, radius, rival)


def _summed(measure: Callable[[Array], Array], vectors: Array) -> Array:
    """What `measure` gives for each row, summed over each ensemble."""
    values = measure(vectors.reshape(-1, vectors.shape[2]))
    return np.einsum("nrj->nj", values.reshape(*vectors.shape[:2], -1))


def _populations(spectrum: Spectrum, vectors: Array) -> Array:
    weights = _summed(spectrum.populations, vectors)
    return weights / weights.sum(axis=1, keepdims=True)


def nearest_rival_states(spectrum: Spectrum, states: Array) -> Array:
    """The states of highest fidelity with `states` at which ``Tr[W σ]`` is lost, or else tied.

    Pure states give pure states, and real ones stay real under a real W. NaN where there is none.
    """
    vectors = ensembles(states)
    count, size, dim = vectors.shape
    populations = _populations(spectrum, vectors)
    to_tie, tie_scales = infidelity_to_tie(spectrum.values - _TIED_LEAD, populations)
    to_loss, loss_scales = infidelity_to_tie(spectrum.values - _LOST_LEAD, populations)
    loses = np.sqrt(to_loss) <= np.sqrt(to_tie) + _OVERSHOOT
    factors = 1 / np.where(loses[:, None], loss_scales, tie_scales)
    moved = spectrum.transform(vectors.reshape(-1, dim), factors.repeat(size, axis=0))
    moved = _spend_lead(
        spectrum, moved.reshape(-1, size, dim), np.where(loses, _LOST_LEAD, _TIED_LEAD)
    )
    moved /= np.linalg.norm(moved.reshape(count, -1), axis=1)[:, None, None]
    moved[np.isinf(to_tie)] = np.nan
    return moved[:, 0] if states.ndim == 2 else moved.swapaxes(1, 2) @ moved.conj()


def _spend_lead(spectrum: Spectrum, vectors: Array, target: Array) -> Array:
    """Add as much of the lowest eigenvector as brings each lead down to `target`.

    This repairs rounding in Z⁻¹ψ, and supplies the component that a state orthogonal to the lowest
    eigenspace needs.
    """
    lowest = int(spectrum.values.argmin())
    direction, depth = spectrum.eigenvector(lowest), target - spectrum.values[lowest]
    weights = _summed(spectrum.populations, vectors)
    excess = np.maximum(np.vecdot(weights, spectrum.values - target[:, None]), 0)
    needed = np.divide(excess, depth, out=np.zeros_like(excess), where=depth > 0)
    overlaps = vectors @ direction.conj()
    present = np.linalg.norm(overlaps, axis=1)
    phases = overlaps / np.where(present > 1e-100, present, np.inf)[:, None]
    phases[present <= 1e-100, 0] = 1
    amounts = np.sqrt(present**2 + needed) - present
    return vectors + (amounts[:, None] * phases)[:, :, None] * direction
