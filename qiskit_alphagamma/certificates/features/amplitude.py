"""Feature certificates for amplitude encoding, where a lead has the sign of a quadratic xᵀWx."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import cast

import numpy as np

from ...classifiers.model import Model
from ...classifiers.threat import L2, Norm
from ...encodings.amplitude import AmplitudeEncoding, QuadraticForms
from ...operators.arrays import Array, chunks, directions_of, lengths
from ...operators.effects import Effects, Spectrum
from ...operators.limits import MAX_DENSE_QUBITS
from ...operators.tolerances import LEAD_FLOOR, ROUNDING
from ..states.radii import StateRadii, infidelity_radius, nearest_rival_states, state_radii
from .prover import Findings, Prover
from .regions import Regions, against_each_rival, lead_coefficients, lead_ranges
from .state_distance import amplitude_distance

_DESCENT_STEPS = 24
# The nearest point on a ray at right angles is the zero vector, which is no input.
_LEAST_OVERLAP = 1e-9


class AmplitudeProver(Prover):
    """Bounds for a `model` with an amplitude `encoding`.

    The real parts of the effects on the feature coordinates give exact radii. Where those matrices
    would be too large, the effects on the whole register bound them, since it holds more states.
    """

    def __init__(self, model: Model, encoding: AmplitudeEncoding) -> None:
        self._encoding = encoding
        self.is_exact = encoding.num_features <= 2**MAX_DENSE_QUBITS
        self._measured = cast(QuadraticForms, model.measured)

    @property
    def effects(self) -> Effects:
        return self._measured.forms if self.is_exact else self._measured.loaded_effects

    def state_distance(self, inputs: Array, budget: Array, norm: Norm, *, tight: bool) -> Array:
        return amplitude_distance(inputs, budget, norm)

    def _embed(self, vectors: Array) -> Array:
        return vectors if self.is_exact else self._encoding.embed(vectors)

    @cached_property
    def _ranges(self) -> tuple[Array, Array]:
        return lead_ranges(self.effects)

    def _chunks(self, count: int) -> Iterator[slice]:
        return chunks(count, self.effects.dim * self.effects.num_classes, self.effects.batch_rows)

    def cone_radii(self, inputs: Array) -> StateRadii:
        """The distance in L2 to the cone of each input's class: ‖x‖·√(1 − F*)."""
        batches = (self._embed(directions_of(inputs[rows])) for rows in self._chunks(len(inputs)))
        found = state_radii(self.effects, batches, infidelity_radius)
        return found._replace(radius=lengths(inputs) * np.sqrt(found.radius))

    def radii(self, inputs: Array, norm: Norm) -> tuple[Array, Array, Array | None]:
        predicted, radius, rival = self.cone_radii(inputs)
        if norm == L2:
            return predicted, radius, rival if self.is_exact else None
        samples, rivals = against_each_rival(predicted, self.effects.num_classes)
        in_box = np.concatenate(
            [
                self._box_radii(
                    directions_of(inputs[samples[rows]]), predicted[samples[rows]], rivals[rows]
                )
                for rows in self._chunks(len(samples))
            ]
        )
        in_box = in_box.reshape(len(inputs), -1).min(axis=1) * lengths(inputs)
        return predicted, np.maximum(radius / np.sqrt(inputs.shape[1]), in_box), None

    def _quadratic(self, own: Array, rival: Array) -> tuple[Callable[[Array], Array], Array, Array]:
        """x ↦ Wx for each row's W; the λ that makes H = W + λI positive; and the norm of H."""
        coefficients = lead_coefficients(own, rival, self.effects.num_classes)
        low, high = (table[own, rival][:, None] for table in self._ranges)
        lift = np.maximum(-low, 0)

        def times(vectors: Array) -> Array:
            images = self.effects.apply(self._embed(vectors), coefficients).real
            images = images if self.is_exact else images[:, self._encoding.positions]
            return images - LEAD_FLOOR * vectors

        return times, lift, np.maximum(high + lift, ROUNDING)

    def _box_radii(self, inputs: Array, own: Array, rival: Array) -> Array:
        """Radii in L∞ of unit vectors. For any z, the lead within b of x is at least

            f(b) = xᵀWx − b²(zᵀHz + λF) − 2b‖Wx + bHz‖₁.

        z descends to the best such bound while b follows its root. Where b is past the root, the
        triangle inequality puts f(tb) above xᵀWx − 2t(1 − t)b‖Wx‖₁ − t²(xᵀWx − f(b)), which gives
        a safe radius at every step. The chord from f(0) would not: f need not be concave.
        """
        times, lift, stiffness = self._quadratic(own, rival)
        slopes = times(inputs)
        lead = np.vecdot(inputs, slopes)[:, None]
        is_open = (lead > 0) & (lift > 0)
        radius = np.where((lead > 0) & (lift == 0), np.inf, 0)
        lead, penalty = np.where(is_open, lead, 1), np.where(is_open, lift, 1) * inputs.shape[1]
        steepness = abs(slopes).sum(axis=1, keepdims=True)
        best = budget = lead / (steepness + np.sqrt(steepness**2 + penalty * lead))
        anchor = previous = -np.sign(slopes)
        for step in range(_DESCENT_STEPS):
            pushed = times(anchor) + lift * anchor
            tangent = slopes + budget * pushed
            signs = np.sign(tangent)
            linear = np.vecdot(signs, slopes)[:, None]
            square = np.vecdot(anchor + 2 * signs, pushed)[:, None] + penalty
            drop = budget * (2 * linear + budget * square)
            rate, deficit = budget * steepness, np.maximum(drop - lead, 0)
            share = lead / (rate + np.sqrt((rate - lead) ** 2 + deficit * lead))
            best = np.maximum(best, budget * np.where(drop <= lead, 1, share))
            # Newton's step on f, or a doubling where f hardly falls.
            fall = np.maximum(2 * (linear + budget * square), lead / budget)
            point = np.clip(anchor - tangent / (budget * stiffness), -1, 1)
            budget = np.maximum(budget + (lead - drop) / fall, best)
            anchor, previous = point + step / (step + 3) * (point - previous), point
        return np.where(is_open, best, radius)[:, 0]

    def examine(self, regions: Regions) -> Findings:
        """Adding λ·Σ(δ² − h²), which is at most 0 in the box, makes the lead convex.

        Its tangent plane at any anchor is then a lower bound, and exact at a corner.
        """
        times, lift, stiffness = self._quadratic(regions.own, regions.rival)
        centre, half = regions.centre, regions.half_width
        slopes = times(centre)
        shift = regions.minimize(slopes)[1] - centre
        # Inside a ball, the anchor stays at the minimum of the linear part.
        previous = ahead = shift
        for step in range(_DESCENT_STEPS // 2 if regions.budget is None else 0):
            shift = np.clip(ahead - (slopes + times(ahead) + lift * ahead) / stiffness, -half, half)
            ahead, previous = shift + step / (step + 3) * (shift - previous), shift
        pushed = times(shift) + lift * shift
        tangent = slopes + pushed
        bound = np.vecdot(centre, slopes) - np.vecdot(shift, pushed) - np.vecdot(lift * half, half)
        bound += 2 * regions.minimize(tangent)[0]
        noise = ROUNDING * (np.vecdot(centre, centre) + np.vecdot(half, half))
        looseness = half**2 - 0.9 * shift**2
        return Findings(bound > noise, centre + shift, looseness.argmax(axis=1))


def nearest_rival_features(spectrum: Spectrum, inputs: Array) -> Array:
    """The nearest vectors in L2 at which xᵀWx is lost, for a real W."""
    directions = directions_of(inputs)
    rays = nearest_rival_states(spectrum, directions).real
    overlaps = np.maximum(np.vecdot(rays, directions), _LEAST_OVERLAP)
    return rays * (overlaps * lengths(inputs))[:, None]
