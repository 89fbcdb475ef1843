"""Feature certificates for amplitude encoding, where a lead has the sign of a quadratic xᵀWx."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import cast

import numpy as np

from ...classifiers.model import Model
from ...classifiers.threat import L2, MAX_BUDGET, Norm, Threat, is_plain
from ...encodings.amplitude import AmplitudeEncoding, QuadraticForms
from ...operators.arrays import Array, chunks, directions_of, lengths
from ...operators.effects import Effects, Spectrum
from ...operators.limits import MAX_DENSE_QUBITS
from ...operators.tolerances import LEAD_FLOOR, ROUNDING
from ..leads import against_each_rival, lead_coefficients, lead_ranges
from ..states.radii import StateRadii, infidelity_radius, nearest_rival_states, state_radii
from .branch_and_bound import bisect_radii
from .prover import Claims, Findings, Prover
from .regions import Extent, Regions
from .semidefinite import least_on_cube
from .state_distance import amplitude_distance

_DESCENT_STEPS = 24
# What bounds and scales add to a radius is sought up to this factor, in so many steps.
_MOST_GAIN, _BISECTIONS = 16, 10
# The least cost of a semidefinite relaxation in gradients, and the gap that is not worth one.
_RELAXATION_COST, _ENOUGH = 7000, 0.03
# The nearest point on a ray at right angles is the zero vector, which is no input.
_LEAST_OVERLAP = 1e-9


class AmplitudeProver(Prover):
    """Bounds for a `model` with an amplitude `encoding`.

    The real parts of the effects on the feature coordinates give exact radii. Where those matrices
    would be too large, the effects on the whole register bound them, since it holds more states.
    """

    region_cost = 40.0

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

    def radii_under(self, inputs: Array, threat: Threat) -> tuple[Array, Array, Array | None]:
        predicted, radius, rival = super().radii_under(inputs, threat)
        if not is_plain(threat):
            around, count = self.neighbourhoods(inputs, threat), self.effects.num_classes
            rows = np.flatnonzero((radius > 0) & (radius < MAX_BUDGET))
            goal, samples = np.minimum(radius, MAX_BUDGET) * _MOST_GAIN, np.arange(len(inputs))
            claims = Claims(around, predicted, count, radius, goal, False, _refutes_none, samples)
            radius[rows] = bisect_radii(self, claims[rows], count - 1, _BISECTIONS)
        return predicted, radius, rival

    def splitting_share(self) -> float:
        return 0.25 if self.is_exact else 1.0

    def widen(self, claims: Claims, work: float) -> float:
        """Give each side of a box its own multiplier, where `examine` has one for all."""
        low, high = float(claims.radius[0]), float(claims.goal[0])
        cost = (claims.num_classes - 1) * max(_RELAXATION_COST, 8 * self.effects.dim)
        budget = high if claims.needs_goal else high * (1 - _ENOUGH / 2)
        while self.is_exact and (work := work - cost) >= 0 and low < high * (1 - _ENOUGH):
            extent = claims.around.extent(np.array([budget]))
            if extent.semi_axes is not None:
                break
            low, high = (budget, high) if self._leads_in(extent, claims.own[0]) else (low, budget)
            if claims.needs_goal:
                break
            budget = (low + 2 * high) / 3
        return low

    def _leads_in(self, box: Extent, own: int) -> bool:
        centre, half, forms = box.centre[0], box.half_width[0], self.effects.matrices
        moving = np.flatnonzero(half)
        noise = (LEAD_FLOOR + ROUNDING) * np.square(abs(centre) + half).sum()
        for rival in np.flatnonzero(np.arange(len(forms)) != own):
            lead = (forms[own] - forms[rival]).real
            image, sides = lead @ centre, half[moving]
            fall = least_on_cube(
                image[moving] * sides, lead[np.ix_(moving, moving)] * np.outer(sides, sides)
            )
            if not centre @ image + fall > noise:
                return False
        return True

    def distance_under(self, inputs: Array, threat: Threat) -> Array:
        extent = self.neighbourhoods(inputs, threat).extent(np.full(len(inputs), threat.budget))
        in_box = amplitude_distance(inputs, lengths(extent.reach_from(inputs)), L2)
        return np.minimum(super().distance_under(inputs, threat), in_box)

    def distance_across(self, domain: Extent, changes: Extent) -> Array:
        shortest = lengths(np.clip(0, domain.low, domain.high))
        with np.errstate(divide="ignore", invalid="ignore"):
            return changes.longest_from(changes.origin) / shortest

    def examine(self, regions: Regions) -> Findings:
        """Adding λ·(‖δ‖² − r²), for a ball of radius r around the region, makes the lead convex.

        Its tangent plane at any anchor is then a lower bound, and exact where the anchor is the
        least point and lies on the sphere.
        """
        times, lift, stiffness = self._quadratic(regions.own, regions.rival)
        centre, half = regions.centre, regions.half_width
        squared = np.vecdot(half, half)
        if regions.semi_axes is not None:
            around_origin = regions.semi_axes.max(axis=1) ** 2
            centre = np.where((around_origin < squared)[:, None], regions.origin, centre)
            squared = np.minimum(squared, around_origin)
        slopes = times(centre)
        previous = ahead = shift = regions.minimize(slopes, centre)[1] - centre
        for step in range(_DESCENT_STEPS // 2 if regions.semi_axes is None else 0):
            shift = np.clip(ahead - (slopes + times(ahead) + lift * ahead) / stiffness, -half, half)
            ahead, previous = shift + step / (step + 3) * (shift - previous), shift
        pushed = times(shift) + lift * shift
        # Frank–Wolfe steps, which need no projection on a box cut by an ellipsoid.
        for _ in range(0 if regions.semi_axes is None else _DESCENT_STEPS // 4):
            way = regions.minimize(slopes + pushed, centre)[1] - centre - shift
            image = times(way) + lift * way
            bend = np.maximum(np.vecdot(way, image), np.finfo(float).tiny)
            share = (np.clip(-np.vecdot(slopes + pushed, way), 0, bend) / bend)[:, None]
            shift, pushed = shift + share * way, pushed + share * image
        bound = np.vecdot(centre, slopes) - np.vecdot(shift, pushed) - lift[:, 0] * squared
        bound += 2 * regions.minimize(slopes + pushed, centre)[0]
        noise = ROUNDING * (np.vecdot(centre, centre) + squared)
        looseness = half**2 - 0.9 * (centre + shift - regions.centre) ** 2
        return Findings(bound > noise, centre + shift, looseness.argmax(axis=1))


def _refutes_none(samples: Array, *_: Array) -> Array:
    return np.zeros(len(samples), bool)


def nearest_rival_features(spectrum: Spectrum, inputs: Array) -> Array:
    """The nearest vectors in L2 at which xᵀWx is lost, for a real W."""
    directions = directions_of(inputs)
    rays = nearest_rival_states(spectrum, directions).real
    overlaps = np.maximum(np.vecdot(rays, directions), _LEAST_OVERLAP)
    return rays * (overlaps * lengths(inputs))[:, None]
