"""Feature certificates for amplitudes that noisy gates prepare."""

from functools import cached_property

import numpy as np

from ...classifiers.model import Model
from ...classifiers.threat import L2, Norm
from ...encodings.preparation import PreparedEncoding
from ...operators.arrays import Array
from ...operators.tolerances import LEAD_FLOOR, ROUNDING
from ..leads import lead_coefficients, lead_ranges
from ..states.radii import encoded_radii, infidelity_radius
from .bisection import largest_budget
from .prover import Findings, Prover
from .regions import Extent, Regions


class PreparationProver(Prover):
    """Rotations by S in all turn a state by at most S/2, whatever noise stands between them."""

    def __init__(self, model: Model, encoding: PreparedEncoding) -> None:
        self._model, self._encoding = model, encoding

    @cached_property
    def _spreads(self) -> Array:
        low, high = lead_ranges(self._model.effects)
        return high - low

    def _distance(self, centre: Array, half: Array, ball: Array | None) -> Array:
        turn = self._encoding.total_turn(centre, half, ball) + ROUNDING
        return np.sin(np.minimum(turn, np.pi) / 2)

    def state_distance(self, inputs: Array, budget: Array, norm: Norm, *, tight: bool) -> Array:
        half = np.broadcast_to(budget[:, None], inputs.shape)
        return self._distance(inputs, half, budget if norm == L2 else None)

    def distance_across(self, domain: Extent, changes: Extent) -> Array:
        """Nodes turn fastest where they are shortest. Two negative children can make one wrap."""
        shortest, origin = abs(np.clip(0, domain.low, domain.high)), changes.origin
        distance = self._distance(
            shortest, changes.reach_from(origin), changes.longest_from(origin)
        )
        return np.where(np.count_nonzero(domain.low < 0, axis=1) > 1, 1.0, distance)

    def radii(self, inputs: Array, norm: Norm) -> tuple[Array, Array, None]:
        predicted, infidelity, _ = encoded_radii(self._model, inputs, infidelity_radius)
        radius = largest_budget(
            lambda budget: self.state_distance(inputs, budget, norm, tight=False) ** 2 < infidelity,
            len(inputs),
        )
        return predicted, np.where(np.isinf(infidelity), np.inf, radius), None

    def examine(self, regions: Regions) -> Findings:
        coefficients = lead_coefficients(regions.own, regions.rival, self._model.num_classes)
        is_zero = self._model.undefined(regions.centre)[:, 0]
        points = np.where(is_zero[:, None], regions.origin, regions.centre)
        probabilities, slopes = self._model.gradient(points, lambda _, rows: coefficients[rows])
        lead = np.vecdot(probabilities, coefficients) - LEAD_FLOOR
        distance = self._distance(regions.centre, regions.half_width, None)
        proved = ~is_zero & (distance * self._spreads[regions.own, regions.rival] < lead)
        return Findings(
            proved, regions.minimize(slopes, points)[1], regions.half_width.argmax(axis=1)
        )
