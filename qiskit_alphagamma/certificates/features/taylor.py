"""Radii for any circuit without noise on its encoding, from a Taylor model of its state."""

from __future__ import annotations

import numpy as np

from ...classifiers.model import Model
from ...encodings.circuit import CircuitEncoding
from ...operators.arrays import Array
from .angle_series import AngleSeries
from .bound_gates import bound_gates
from .lead_polynomials import LeadPolynomials
from .monomials import monomial_count, monomials
from .regions import OUTWARD
from .sample import Method, Sample
from .state_polynomial import StatePolynomial, layers_of

_MAX_FEATURES, _MAX_DEGREE = 32, 12
# Amplitudes in the state's polynomial, which take 64 MB; and terms in a lead's.
_MAX_ENTRIES, _MAX_TERMS = 2**22, 2**17
# A lead is kept to this many degrees more than the state.
_EXTRA_DEGREES = 2
# The lead's polynomial is searched on a lattice for up to so many features.
_MAX_LATTICE_FEATURES = 10


class TaylorBounds(Method):
    def __init__(self, model: Model, encoding: CircuitEncoding, series: AngleSeries) -> None:
        self._model, self._encoding, self._series = model, encoding, series
        self._start, self._layers = layers_of(
            bound_gates(encoding, model.weights), encoding.num_qubits
        )

    @classmethod
    def of(
        cls, model: Model, encoding: CircuitEncoding, series: AngleSeries
    ) -> TaylorBounds | None:
        """None where the state is mixed, or even a quadratic would be too large."""
        count = len(series.features)
        if encoding.is_noisy or not model.holds_states or not 0 < count <= _MAX_FEATURES:
            return None
        if (monomial_count(count, 2) + len(series.weights)) << encoding.num_qubits > _MAX_ENTRIES:
            return None
        return cls(model, encoding, series)

    def _cost(self, sample: Sample, count: int, degree: int) -> float:
        """The operations that it takes to expand to `degree`; infinite if that is too large."""
        dim, rivals = 2**self._encoding.num_qubits, len(sample.rivals)
        states, top = monomial_count(count, degree), degree + _EXTRA_DEGREES
        if states * dim > _MAX_ENTRIES or monomial_count(count, top) > _MAX_TERMS:
            return np.inf
        each = len(self._layers) * (1.5 * degree + 8) + 0.2 * len(self._encoding.program.gates)
        pairs = monomial_count(2 * count, top) / 2
        images = monomial_count(count, top // 2) * sample.gradient_cost / 2
        return float(states * dim * each + rivals * (images + pairs * (6 + dim / 14)))

    def radius(self, sample: Sample, operations: float) -> float:
        budget = self._smooth_budget(sample)
        extent, origin = sample.extent(budget), sample.origin
        reach, semi_axes = extent.reach_from(origin)[0], extent.semi_axes_about(origin[None])
        moves = reach[self._series.features] > 0
        features = self._series.features[moves]
        degrees = [
            degree
            for degree in range(2, _MAX_DEGREE + 1)
            if self._cost(sample, len(features), degree) < 0.55 * operations
        ]
        if budget <= sample.radius or not degrees or not len(features):
            return sample.radius
        degree, terms = degrees[-1], monomials(len(features), degrees[-1] + _EXTRA_DEGREES)
        units = (reach if semi_axes is None else np.maximum(reach, semi_axes[0])) * OUTWARD
        point, box = sample.claims.around.origin[0], _box(sample, budget)
        linear, quadratic, first, second = self._series.quadratics(point, *box)
        rounding = 2 * self._series.rounding(*box)
        if sample.frame:
            turn = sample.frame.rotation[np.ix_(self._series.features, self._series.features)]
            linear, quadratic = linear @ turn, turn.T @ quadratic @ turn
            # The errors shrink with the features' own box, which is not the one that is tracked.
            rounding += (
                first + second + 2 * sample.frame.drift * self._series.speeds(*box)[:, 1].sum()
            )
            first = second = 0.0
        own = self._encoding.own(self._model.weights)
        sources = np.zeros((len(linear), terms.starts[3]))
        sources[:, 0] = self._encoding.angles.row_values(point[None], own)[0]
        sources[:, terms.of_degree(1)] = linear[:, moves] * units[features]
        quadratic = quadratic[:, moves][:, :, moves] * np.outer(units[features], units[features])
        np.add.at(sources.T, terms.products(1, 1), np.moveaxis(quadratic, 0, -1))
        state = StatePolynomial.expand(self._start, self._layers, sources, terms, degree)

        def angle_error(share: float) -> float:
            return rounding + first * share + second * share**2

        leads = LeadPolynomials(sample, state, terms, features, units, reach, angle_error)
        radius = sample.largest(leads.is_safe, budget)
        if radius < budget and len(features) <= _MAX_LATTICE_FEATURES:
            sample.radius = radius
            return leads.search(budget, operations - self._cost(sample, len(features), degree))
        return radius

    def _smooth_budget(self, sample: Sample) -> float:
        """The largest budget worth trying in which the angles have second derivatives."""

        def is_smooth(budget: float) -> bool:
            box = _box(sample, budget)
            errors = self._series.quadratics(sample.claims.around.origin[0], *box)[2:]
            return bool(sum(errors) + self._series.rounding(*box) < sample.relative_lead)

        return sample.top if self._series.is_quadratic else sample.largest(is_smooth, sample.top)


def _box(sample: Sample, budget: float) -> tuple[Array, Array]:
    """Of the features themselves, whatever the sample's frame."""
    extent = sample.claims.around.extent(np.array([budget]))
    return extent.low[0], extent.high[0]
