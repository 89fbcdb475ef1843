"""Feature certificates for any circuit whose features turn gate angles."""

from functools import cached_property

import numpy as np

from ...classifiers.model import Model
from ...classifiers.threat import Norm
from ...encodings.circuit import CircuitEncoding
from ...operators.arrays import Array, chunks
from ...operators.effects import measure
from ...operators.tolerances import LEAD_FLOOR
from ..states.radii import encoded_radii, infidelity_radius
from .angle_bounds import AngleBounds, AngleChange, largest_budget
from .prover import Findings, Prover
from .regions import Regions, against_each_rival, lead_coefficients, lead_ranges
from .state_distance import circuit_distance


class FirstOrderProver(Prover):
    """Bounds from a lead's gradient in the angles, and a bound on its curvature."""

    def __init__(self, model: Model, encoding: CircuitEncoding) -> None:
        self._model, self._encoding = model, encoding
        self._angles = AngleBounds(encoding, model.weights)

    @cached_property
    def _spreads(self) -> Array:
        low, high = lead_ranges(self._model.effects)
        return high - low

    def _expand(self, points: Array, own: Array, rival: Array) -> tuple[Array, Array]:
        """The lead above its floor at each point, and its gradient in the sources."""
        coefficients = lead_coefficients(own, rival, self._model.num_classes)
        model, leads, gradients = self._model, [], []
        for rows in self._encoding.chunks(points, max(2, model.effects.batch_rows)):
            states = self._encoding.load(points[rows], model.weights)
            probabilities, pull = measure(model.effects, states)
            leads.append(np.vecdot(probabilities, coefficients[rows]) - LEAD_FLOOR)
            arguments = points[rows], model.weights, states, pull(coefficients[rows])
            gradients.append(self._encoding.source_gradient(*arguments).rows)
        return np.concatenate(leads), np.concatenate(gradients)

    def state_distance(self, inputs: Array, budget: Array, norm: Norm, *, tight: bool) -> Array:
        return circuit_distance(self._model, self._angles, inputs, budget, norm, tight)

    def _remainder(self, change: AngleChange, own: Array, rival: Array) -> Array:
        """How far a lead can be from its first-order expansion in the angles."""
        return change.curvature * self._spreads[own, rival] / 4

    def radii(self, inputs: Array, norm: Norm) -> tuple[Array, Array, None]:
        predicted, infidelity, _ = encoded_radii(self._model, inputs, infidelity_radius)
        samples, rivals = against_each_rival(predicted, self._model.num_classes)
        radius = np.full(len(inputs), np.inf)
        for part in chunks(len(samples), self._angles.row_entries):
            rows = samples[part]
            found = self._radii(inputs[rows], predicted[rows], rivals[part], infidelity[rows], norm)
            np.minimum.at(radius, rows, found)
        return predicted, np.where(np.isinf(infidelity), np.inf, radius), None

    def _radii(
        self, inputs: Array, own: Array, rival: Array, infidelity: Array, norm: Norm
    ) -> Array:
        """A budget is safe if the expansion keeps a lead, or no state in reach is far enough."""
        lead, gradient = self._expand(inputs, own, rival)

        def is_safe(budget: Array) -> Array:
            change = self._angles.around(inputs, budget, norm)
            mid, error, rest = self._angles.feature_slopes(change, gradient)
            slope = norm.dual_length(abs(mid) + error)
            loss = budget * slope + rest + self._remainder(change, own, rival)
            return (loss < lead) | (change.infidelity < infidelity)

        return largest_budget(is_safe, len(inputs))

    def examine(self, regions: Regions) -> Findings:
        half, own, rival = regions.half_width, regions.own, regions.rival
        change = self._angles.within(regions.centre, (regions.low, regions.high), half, None)
        # Nothing is proved around a point that cannot be encoded, where `change` is NaN.
        points = np.where(np.isnan(change.total)[:, None], regions.origin, regions.centre)
        lead, gradient = self._expand(points, own, rival)
        mid, error, rest = self._angles.feature_slopes(change, gradient)
        least, candidate = regions.minimize(mid)
        loss = np.vecdot(error, half) + rest + self._remainder(change, own, rival) - least
        return Findings(loss < lead, candidate, (change.speeds * half).argmax(axis=1))
