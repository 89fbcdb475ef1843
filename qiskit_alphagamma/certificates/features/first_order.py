"""Feature certificates for any circuit whose features turn gate angles."""

from functools import cached_property
from typing import cast

import numpy as np

from ...classifiers.model import Model
from ...classifiers.threat import Norm, Threat, plain_threat
from ...encodings.circuit import CircuitEncoding
from ...operators.arrays import Array, chunks
from ...operators.tolerances import LEAD_FLOOR
from ..leads import against_each_rival, lead_coefficients, lead_ranges
from ..states.radii import encoded_radii, infidelity_radius, measured_radii
from .angle_bounds import AngleBounds, AngleChange
from .bisection import largest_budget
from .neighbourhoods import Neighbourhoods
from .prover import Findings, Prover
from .regions import Extent, Regions
from .state_distance import circuit_distance


class FirstOrderProver(Prover):
    """Bounds from a lead's gradient in the angles, and a bound on its curvature."""

    def __init__(self, model: Model, encoding: CircuitEncoding) -> None:
        # A label depends only on the light cone of the readout, and a state on the whole circuit.
        self._whole, self._whole_encoding = model, encoding
        self._model = model.narrowed
        self._encoding = cast(CircuitEncoding, self._model.encoding)

    @cached_property
    def _angles(self) -> AngleBounds:
        return AngleBounds(self._encoding, self._model.weights)

    @cached_property
    def _whole_angles(self) -> AngleBounds:
        return AngleBounds(self._whole_encoding, self._whole.weights)

    @cached_property
    def _ranges(self) -> tuple[Array, Array]:
        return lead_ranges(self._model.effects)

    @cached_property
    def _spreads(self) -> Array:
        return self._ranges[1] - self._ranges[0]

    def _expand(self, points: Array, own: Array, rival: Array) -> tuple[Array, Array]:
        """The lead above its floor at each point, and its gradient in the sources."""
        coefficients = lead_coefficients(own, rival, self._model.num_classes)
        measured, leads, gradients = self._model.measured, [], []
        for rows in measured.chunks(points):
            probabilities, pull = measured.linearize_sources(points[rows])
            leads.append(np.vecdot(probabilities, coefficients[rows]) - LEAD_FLOOR)
            gradients.append(pull(coefficients[rows]))
        return np.concatenate(leads), np.concatenate(gradients)

    def state_distance(self, inputs: Array, budget: Array, norm: Norm, *, tight: bool) -> Array:
        around = self.neighbourhoods(inputs, plain_threat(norm, inputs))
        return circuit_distance(self._whole, self._whole_angles, around, budget, tight)

    def distance_under(self, inputs: Array, threat: Threat) -> Array:
        around, budgets = self.neighbourhoods(inputs, threat), np.full(len(inputs), threat.budget)
        return circuit_distance(self._whole, self._whole_angles, around, budgets, True)

    def distance_across(self, domain: Extent, changes: Extent) -> Array:
        return np.sqrt(self._whole_angles.between(domain, changes).infidelity)

    def _remainder(self, change: AngleChange, own: Array, rival: Array) -> Array:
        """How far a lead can be from its first-order expansion in the angles."""
        return change.curvature * self._spreads[own, rival] / 4

    def radii(self, inputs: Array, norm: Norm) -> tuple[Array, Array, None]:
        return self.radii_under(inputs, plain_threat(norm, inputs))

    def radii_under(self, inputs: Array, threat: Threat) -> tuple[Array, Array, None]:
        around = self.neighbourhoods(inputs, threat)
        predicted, infidelity = self._infidelity_radii(around.origin)
        samples, rivals = against_each_rival(predicted, self._model.num_classes)
        radius = np.full(len(inputs), np.inf)
        for part in chunks(len(samples), self._angles.row_entries + inputs.shape[1]):
            rows = samples[part]
            found = self._radii(around[rows], predicted[rows], rivals[part], infidelity[rows])
            np.minimum.at(radius, rows, found)
        return predicted, np.where(np.isinf(infidelity), np.inf, radius), None

    def _infidelity_radii(self, points: Array) -> tuple[Array, Array]:
        """Each class, and a 1 − F within which it leads: exact where the states can be had."""
        radii = encoded_radii if self._model.holds_states else measured_radii
        return radii(self._model, points, infidelity_radius)[:2]

    def _radii(self, around: Neighbourhoods, own: Array, rival: Array, infidelity: Array) -> Array:
        """A budget is safe if the expansion keeps a lead, or no state in reach is far enough."""
        origin = around.origin
        lead, gradient = self._expand(origin, own, rival)

        def is_safe(budgets: Array) -> Array:
            extent = around.extent(budgets)
            change = self._angles.across(origin, extent)
            mid, error, rest = self._angles.feature_slopes(change, gradient)
            loss = around.largest_fall(mid, error, extent, budgets) + rest
            loss += self._remainder(change, own, rival)
            return (loss < lead) | (change.infidelity < infidelity)

        return largest_budget(is_safe, len(origin))

    def examine(self, regions: Regions) -> Findings:
        half, own, rival = regions.half_width, regions.own, regions.rival
        change = self._angles.within(regions.centre, (regions.low, regions.high), half, None)
        lead, gradient = np.full(len(half), np.nan), np.zeros(change.jumps.shape)
        # Nothing is proved around a point that cannot be encoded, where `change` is NaN.
        if len(rows := np.flatnonzero(~np.isnan(change.total))):
            lead[rows], gradient[rows] = self._expand(regions.centre[rows], own[rows], rival[rows])
        mid, error, rest = self._angles.feature_slopes(change, gradient)
        least, candidate = regions.minimize(mid, regions.centre)
        loss = np.vecdot(error, half) + rest + self._remainder(change, own, rival) - least
        return Findings(loss < lead, candidate, (change.speeds * half).argmax(axis=1))
