"""The largest budget at which a bound still holds."""

from collections.abc import Callable

import numpy as np

from ...operators.arrays import Array

# The search is from 2^-64 to 2^64, to a relative precision of 2e-8.
_BUDGET_EXPONENT, _BUDGET_STEPS = 64, 32


def largest_budget(is_safe: Callable[[Array], Array], count: int) -> Array:
    """For each of `count` samples, nearly the largest budget at which `is_safe` holds, or 0."""
    exponent, found = np.full(count, -float(_BUDGET_EXPONENT)), np.zeros(count)
    for step in _BUDGET_EXPONENT / 2.0 ** np.arange(_BUDGET_STEPS):
        budget = 2 ** (exponent + step)
        safe = is_safe(budget)
        exponent[safe], found[safe] = exponent[safe] + step, budget[safe]
    return found
