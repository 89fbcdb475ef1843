"""The leads of one sample as polynomials, from a Taylor model of its state; and their radii."""

from collections.abc import Callable
from functools import cache, cached_property

import numpy as np
from numpy.polynomial.chebyshev import poly2cheb

from ...operators.arrays import Array, chunks, lengths
from ...operators.tolerances import LEAD_FLOOR, ROUNDING
from .lattice import ChebyshevSurrogate
from .lattice_search import lattice_radius
from .monomials import Monomials, scaled_sizes
from .polytopes import transform_axes
from .regions import OUTWARD
from .sample import Sample
from .state_polynomial import StatePolynomial

# The numbers in the tensors of a lattice, which take 32 MB.
_MAX_ENTRIES = 2**22
# The relative error of the coefficients, beside the sizes of all the terms that make them.
_COEFFICIENT_ROUNDING = 1e-11
_SHIFTS = np.geomspace(1e-4, 1e2, 60)


class LeadPolynomials:
    """Polynomials for the leads of one sample, in u = δ/`units` on `features`.

    They hold within `reach` of the origin, where `angle_error(t)` bounds Σ|Δθ| between the angles
    and their quadratics, in the part t of that box.
    """

    def __init__(
        self,
        sample: Sample,
        state: StatePolynomial,
        terms: Monomials,
        features: Array,
        units: Array,
        reach: Array,
        angle_error: Callable[[float], float],
    ) -> None:
        self._sample, self._state, self._terms, self._features = sample, state, terms, features
        self._units, self._reach, self._angle_error = units, reach, angle_error
        self._state_sizes = terms.sizes(state.coefficients)
        self._state_lengths = terms.vector_lengths(state.coefficients)
        #: (terms, K), with the lead over class k in column k.
        self._leads = np.zeros((terms.starts[-1], len(sample.leads)))
        for rival in sample.rivals:
            self._leads[:, rival] = self._lead(rival)

    def _lead(self, rival: int) -> Array:
        """P†(W − m)P + m, for the middle m of the range of W."""
        sample, terms, vectors = self._sample, self._terms, self._state.coefficients
        degree, effects = self._state_sizes.shape[1] - 1, sample.model.effects
        coefficients = np.zeros(len(sample.leads))
        coefficients[[sample.own, rival]] = 1, -1
        images = vectors[: terms.starts[terms.degree // 2 + 1]].copy()
        for rows in chunks(len(images), images.shape[1], effects.batch_rows):
            part = images[rows]
            images[rows] = effects.apply(part, coefficients) - sample.middles[rival] * part
        lead = np.zeros(terms.starts[-1])
        lead[0] = sample.middles[rival]
        for low in range(terms.degree // 2 + 1):
            left = images[terms.of_degree(low)].view(float)
            for high in range(low, min(degree, terms.degree - low) + 1):
                block = left @ vectors[terms.of_degree(high)].view(float).T
                sums = np.bincount(terms.products(low, high).ravel(), block.ravel(), len(lead))
                lead += sums if low == high else 2 * sums
        return lead

    def _lengths(self, budget: float) -> tuple[Array, float, float]:
        """The reach of each u, a bound on ‖u‖₂, and the part of the box that this fills."""
        origin, extent, features = self._sample.origin, self._sample.extent(budget), self._features
        reach = np.minimum(extent.reach_from(origin)[0] * OUTWARD, self._reach * OUTWARD)[features]
        length = float(lengths(reach / self._units[features]))
        if (semi_axes := extent.semi_axes_about(origin[None])) is not None:
            length = min(length, (semi_axes[0, features] / self._units[features]).max())
        return reach / self._units[features], length, (reach / self._reach[features]).max()

    def _errors(self, half: Array, length: float, share: float, left_out: Array) -> Array:
        """How far each lead can be from its polynomial without terms of the sizes `left_out`."""
        distance = self._state.remainder(length, half.max()) + self._angle_error(share) / 2
        parts = np.linalg.norm(scaled_sizes(self._state_sizes, length, half.max()), axis=1)
        parts = np.fmin(parts, self._state_lengths * length ** np.arange(len(parts)))
        # The sizes of all terms, which may cancel: of the state, and of the phases that built it.
        phases = scaled_sizes(self._state.phase_sizes, length, half.max())[1:].sum(axis=0)
        bulk = np.exp(phases.max(axis=1).sum()) * 2 ** (len(parts) / 2)
        uncounted = np.convolve(parts, parts)[self._terms.degree + 1 :].sum()
        in_norms = distance * (2 + distance) + uncounted + _COEFFICIENT_ROUNDING * bulk**2
        errors = (self._sample.spreads / 2 + 2 * LEAD_FLOOR) * in_norms + ROUNDING * bulk**2
        return errors + scaled_sizes(left_out, length, half.max()).sum(axis=0) * OUTWARD

    @cached_property
    def _past_quadratic(self) -> Array:
        return self._terms.sizes(self._leads * (self._terms.degrees > 2)[:, None])

    def is_safe(self, budget: float) -> bool:
        """By the least value of each lead's quadratic part."""
        sample, terms, (half, length, share) = self._sample, self._terms, self._lengths(budget)
        errors = self._errors(half, length, share, self._past_quadratic)
        for rival in sample.rivals:
            lead = self._leads[:, rival]
            spare, slopes = lead[0] - errors[rival] - LEAD_FLOOR, lead[terms.of_degree(1)]
            if not spare > 0:
                return False
            hessian = lead[terms.products(1, 1)] * (1 + np.eye(len(half))) / 2
            in_features = np.zeros(len(self._units))
            in_features[self._features] = slopes / self._units[self._features]
            linear = sample.minimize(in_features, budget)[0]
            if not spare + _least_quadratic(slopes, hessian, half, length, linear) > 0:
                return False
        return True

    def search(self, budget: float, operations: float) -> float:
        """Search the terms of low degree in each feature on a lattice, and bound the others."""
        sample, terms, count = self._sample, self._terms, len(self._features)
        entries = min(operations / 1000, _MAX_ENTRIES / len(sample.leads))
        size = int(min(entries ** (1 / count), terms.degree + 1))
        if size < 3:
            return sample.radius
        kept: Array = terms.exponents.max(axis=1) < size
        left_out = terms.sizes(self._leads * ~kept[:, None])

        def errors(budget: float) -> Array:
            return self._errors(*self._lengths(budget), left_out)

        def is_hopeful(budget: float) -> bool:
            spare = 0.7 if sample.needs_goal else 0.95 * (1 - budget / sample.goal)
            return bool(np.all(errors(budget)[sample.rivals] < spare * sample.leads[sample.rivals]))

        if (top := sample.largest(is_hopeful, budget)) <= sample.radius:
            return sample.radius
        tensors = np.zeros((*[size] * count, len(sample.leads)))
        tensors[tuple(terms.exponents[kept].T)] = -self._leads[kept]
        tensors = transform_axes(tensors, [_to_chebyshev(size)] * count)
        counts = np.full(len(self._units), size)
        surrogate = ChebyshevSurrogate(tensors, sample.origin, self._units, counts, self._features)
        return lattice_radius(sample, surrogate, errors, top, operations)


@cache
def _to_chebyshev(size: int) -> Array:
    """The matrix from a polynomial's coefficients to those of its Chebyshev series."""
    columns = [poly2cheb(unit[: degree + 1]) for degree, unit in enumerate(np.eye(size))]
    return np.column_stack([np.pad(column, (0, size - len(column))) for column in columns])


def _least_quadratic(
    slopes: Array, hessian: Array, half: Array, length: float, linear: float
) -> float:
    """A lower bound on g·u + uᵀHu for |u| ≤ `half` and ‖u‖₂ ≤ `length`, where g·u ≥ `linear`.

    For any diagonal D ≥ 0 that makes H + D positive, it is at least −gᵀ(H + D)⁻¹g/4 − max uᵀDu.
    """
    scale = abs(slopes).max() / length + abs(hessian).max() + np.finfo(float).tiny ** 0.5
    bounds = [linear + min(np.linalg.eigvalsh(hessian)[0], 0) * length**2]
    at_corner = abs(slopes) / np.maximum(2 * half, 1e-6 * length)
    for diagonal in 0 * half, at_corner / 2, at_corner:
        values, vectors = np.linalg.eigh(hessian + np.diag(diagonal))
        shifts = max(-values[0], 0) + (scale + diagonal.max()) * _SHIFTS
        falls = ((slopes @ vectors) ** 2 / (values + shifts[:, None])).sum(axis=1) / 4
        bounds.append(-(falls + shifts * length**2).min() - diagonal @ half**2)
    return float(max(bounds) * (1 + 1e-8) - 1e-12 * scale * length**2)
