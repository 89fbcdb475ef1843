"""Polynomials in several variables, as coefficients in order of degree."""

from functools import cached_property, lru_cache
from itertools import combinations_with_replacement
from math import comb

import numpy as np

from ...operators.arrays import Array

_MAX_GRAM_ROWS = 400


def monomial_count(variables: int, degree: int) -> int:
    """How many monomials have at most that degree."""
    return comb(variables + degree, degree)


class Monomials:
    """Those of a lower `degree` come first, in the same order whatever the highest one is."""

    def __init__(self, variables: int, degree: int) -> None:
        self.variables, self.degree = variables, degree
        #: Degree k runs from `starts[k]` to `starts[k + 1]`.
        self.starts = np.array([0] + [monomial_count(variables, k) for k in range(degree + 1)])
        factors = [
            each
            for order in range(degree + 1)
            for each in combinations_with_replacement(range(variables), order)
        ]
        place = {each: index for index, each in enumerate(factors)}
        self.exponents = np.zeros((len(factors), variables), np.int8)
        #: Entry (i, m) is monomial m over variable i, or −1 if that does not divide it.
        self.quotients = np.full((variables, len(factors)), -1)
        for index, each in enumerate(factors):
            for position, variable in enumerate(each):
                self.exponents[index, variable] += 1
                self.quotients[variable, index] = place[each[:position] + each[position + 1 :]]
        self.degrees = self.exponents.sum(axis=1)
        factorials = np.append(1, np.cumprod(np.arange(1.0, degree + 1)))
        #: α!/|α|!. By Cauchy–Schwarz, |Σ c_α u^α|² ≤ Σ weight·|c_α|²·‖u‖²ᵏ within degree k.
        self.weights = factorials[self.exponents].prod(axis=1) / factorials[self.degrees]
        self._products: dict[tuple[int, int], Array] = {}

    def of_degree(self, degree: int) -> slice:
        return slice(self.starts[degree], self.starts[degree + 1])

    @cached_property
    def _multiples(self) -> Array:
        """Entry (i, m) is monomial m times variable i."""
        table = np.zeros(self.quotients.shape, np.int32)
        variables, indices = np.nonzero(self.quotients >= 0)
        table[variables, self.quotients[variables, indices]] = indices
        return table

    def products(self, first: int, second: int) -> Array:
        """The product of each monomial of degree `first` with each of degree `second`."""
        if (first, second) not in self._products:
            table = np.arange(self.starts[second], self.starts[second + 1])[None]
            if first:
                rows = np.arange(self.starts[first], self.starts[first + 1])
                variables = self.exponents[rows].argmax(axis=1)
                rest = self.quotients[variables, rows] - self.starts[first - 1]
                table = self._multiples[variables[:, None], self.products(first - 1, second)[rest]]
            self._products[first, second] = table
        return self._products[first, second]

    def sizes(self, coefficients: Array) -> Array:
        """Bounds (2, degrees, …) on each degree's part: where ‖u‖₂ ≤ 1, and where ‖u‖∞ ≤ 1."""
        starts = self.starts[self.starts < len(coefficients)]
        squares = coefficients.real**2 + coefficients.imag**2
        parts = [slice(*ends) for ends in zip(starts, self.starts[1:], strict=False)]
        in_ball = np.sqrt([self.weights[part] @ squares[part] for part in parts])
        magnitudes = np.sqrt(squares, out=squares)
        return np.array([in_ball, [magnitudes[part].sum(axis=0) for part in parts]])

    def vector_lengths(self, coefficients: Array) -> Array:
        """For vector coefficients, a bound on the length of each degree's part where ‖u‖₂ ≤ 1.

        It is the root of the top eigenvalue of their weighted Gram matrix G, at most ‖G²‖^(1/4) in
        Frobenius's norm. It is infinite for a degree with too many monomials.
        """
        bounds = np.full(np.count_nonzero(self.starts < len(coefficients)), np.inf)
        for degree in np.flatnonzero(np.diff(self.starts)[: len(bounds)] <= _MAX_GRAM_ROWS):
            part = self.of_degree(int(degree))
            rows = coefficients[part].view(float) * np.sqrt(self.weights[part])[:, None]
            # In units of the largest entry, eighth powers neither underflow nor overflow.
            rows /= (unit := max(abs(rows).max(), np.finfo(float).tiny))
            gram = rows @ rows.T
            bounds[degree] = unit * np.linalg.norm(gram @ gram) ** 0.25
        return bounds


monomials = lru_cache(maxsize=8)(Monomials)


def scaled_sizes(sizes: Array, in_l2: float, in_linf: float) -> Array:
    """`Monomials.sizes` for a u of at most these lengths."""
    degrees = np.arange(sizes.shape[1]).reshape(-1, *[1] * (sizes.ndim - 2))
    return np.minimum(sizes[0] * in_l2**degrees, sizes[1] * in_linf**degrees)
