"""The privacy loss of one shot of a state, and of many."""

import math

import numpy as np

from ..operators.arrays import Array

#: The most shots. The sum below has about 15·√shots terms.
MAX_SHOTS = 10**9
# The share of δ that pays for the tails left out of the sum, and for the error of its terms.
_SPARE = 1e-6


def epsilon_of(change: float, floor: float) -> float:
    """ln(1 + change/floor): the loss of an event whose chance can rise by `change` from `floor`."""
    if change <= 0:
        return 0.0
    return math.log1p(change / floor) if floor else math.inf


def epsilons_of(changes: Array, floors: Array) -> Array:
    """`epsilon_of` for each pair."""
    return np.array(np.frompyfunc(epsilon_of, 2, 1)(changes, floors), float)


def composed_epsilon(epsilon: float, variation: float, shots: int, delta: float) -> float:
    """An ε at `delta` > 0 for `shots` shots, each ε-private and moving `variation` at most.

    Every such shot can be simulated from one with three outcomes, whose privacy loss is +ε, 0 or
    −ε. The loss of `shots` of those is ε·(2J − M), for binomial M and J, and δ is summed over M.
    """
    from scipy.optimize import brentq
    from scipy.stats import binom

    if shots * variation <= delta:
        return 0.0
    if math.isinf(epsilon):
        # Some shot gives the state away with chance 1 − (1 − variation)^shots.
        is_covered = variation <= -math.expm1(math.log1p(-delta) / shots)
        return 0.0 if is_covered else math.inf
    telling = min(1.0, variation / math.tanh(epsilon / 2))
    unlikely = 1 / (1 + math.exp(epsilon))
    # Bernstein's inequality: each tail beyond this width has less than a quarter of the spare δ.
    surprise = math.log(4 / _SPARE) - math.log(delta)
    width = surprise + math.sqrt(2 * surprise * shots * telling * (1 - telling))
    centre = shots * telling
    told = np.arange(max(0, int(centre - width)), min(shots, int(centre + width) + 1) + 1)
    weights = binom.pmf(told, shots, telling)

    def excess(total: float) -> float:
        # The loss passes `total` where at most this many shots point to the other state.
        wrong = np.ceil((told - total / epsilon) / 2) - 1
        own, other = binom.cdf(wrong, told, unlikely), binom.sf(told - wrong - 1, told, unlikely)
        with np.errstate(divide="ignore"):
            return float(weights @ (own - np.exp(total + np.log(other)))) - delta * (1 - _SPARE)

    if excess(0) <= 0:
        return 0.0
    tolerance = 1e-10 * epsilon
    root = brentq(excess, 0, (shots + 1) * epsilon, xtol=tolerance, rtol=1e-12, maxiter=500)
    return float(min(root * (1 + 2e-12) + 2 * tolerance, shots * epsilon))
