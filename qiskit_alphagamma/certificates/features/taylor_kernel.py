"""The inner loop of `state_polynomial.py`, compiled by Numba on first use and cached on disk."""

import numpy as np

from ...operators.arrays import Array
from ...simulation.compiling import entry_point, summing


@summing
def _add_product(target: Array, factors: Array, source: Array) -> None:
    for entry in range(len(target)):
        target[entry] += factors[entry] * source[entry]


@entry_point
def multiply_by_phase(coefficients: Array, quotients: Array, phases: Array, degree: int) -> None:
    """Multiply a polynomial by exp(−i·`phases`·m) in place, and keep the terms that it has.

    Monomial j over m is `quotients[j]`, which is an earlier one, or −1.
    """
    terms = np.empty((degree, len(phases)), np.complex128)
    terms[0] = -1j * phases
    for power in range(1, degree):
        terms[power] = terms[power - 1] * terms[0] / (power + 1)
    for row in range(len(coefficients) - 1, 0, -1):
        source, power = quotients[row], 0
        while source >= 0:
            _add_product(coefficients[row], terms[power], coefficients[source])
            source, power = quotients[source], power + 1
