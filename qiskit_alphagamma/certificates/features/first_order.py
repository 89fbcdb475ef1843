"""Feature certificates for any circuit whose features turn gate angles."""

from functools import cached_property

import numpy as np

from ...classifiers.model import Model
from ...encodings.encoding import CircuitEncoding
from ...operators.arrays import Array, chunks
from ...operators.tolerances import LEAD_FLOOR
from ..states.radii import encoded_radii, infidelity_radius
from .angle_bounds import AngleBounds, AngleChange, largest_budget
from .regions import Findings, Regions, against_each_rival, lead_coefficients, lead_ranges


class FirstOrderProver:
    """`Prover` from a lead's gradient in the angles, and a bound on its curvature."""

    def __init__(self, model: Model, encoder: CircuitEncoding) -> None:
        self._model = model
        self._angles = AngleBounds(encoder, model.weights)

    @cached_property
    def _spreads(self) -> Array:
        low, high = lead_ranges(self._model.effects)
        return high - low

    def _expand(self, points: Array, own: Array, rival: Array) -> tuple[Array, Array]:
        """The lead above its floor at each point, and its gradient in the sources."""
        coefficients = lead_coefficients(own, rival, self._model.num_classes)
        probabilities, gradient = self._model.gradient(
            points, lambda _, rows: coefficients[rows], in_sources=True
        )
        return np.vecdot(probabilities, coefficients) - LEAD_FLOOR, gradient

    def _remainder(self, change: AngleChange, own: Array, rival: Array) -> Array:
        """How far a lead can be from its first-order expansion in the angles."""
        return change.curvature * self._spreads[own, rival] / 4

    def radii(self, inputs: Array, norm: str) -> tuple[Array, Array]:
        predicted, infidelity, _ = encoded_radii(self._model, inputs, infidelity_radius)
        samples, rivals = against_each_rival(predicted, self._model.num_classes)
        radius = np.full(len(inputs), np.inf)
        for part in chunks(len(samples), self._angles.row_entries):
            rows = samples[part]
            found = self._radii(inputs[rows], predicted[rows], rivals[part], infidelity[rows], norm)
            np.minimum.at(radius, rows, found)
        return predicted, np.where(np.isinf(infidelity), np.inf, radius)

    def _radii(
        self, inputs: Array, own: Array, rival: Array, infidelity: Array, norm: str
    ) -> Array:
        """A budget is safe if the expansion keeps a lead, or no state in reach is far enough."""
        lead, gradient = self._expand(inputs, own, rival)

        def is_safe(budget: Array) -> Array:
            change = self._angles.around(inputs, budget, norm)
            mid, error, rest = self._angles.feature_slopes(change, gradient)
            slope = np.linalg.norm(abs(mid) + error, 1 if norm == "linf" else 2, axis=1)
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
