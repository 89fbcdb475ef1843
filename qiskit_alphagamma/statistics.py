"""Confidence intervals, paired tests, and the shots that resolve a lead."""

import numpy as np

from .operators.arrays import Array
from .operators.tolerances import TIE_TOLERANCE


def clopper_pearson_lower(successes: Array, trials: Array | int, risk: float) -> Array:
    """A bound that exceeds the true chance of success with probability `risk` at most."""
    from scipy.special import betaincinv

    bounds = betaincinv(np.maximum(successes, 1), trials - successes + 1, risk)
    return np.where(successes > 0, bounds, 0.0)


def clopper_pearson_upper(successes: Array, trials: Array | int, risk: float) -> Array:
    """A bound that falls short of the true chance of success with probability `risk` at most."""
    return 1 - clopper_pearson_lower(trials - successes, trials, risk)


def share_intervals(outcomes: Array, confidence: float) -> tuple[Array, Array]:
    """The Clopper–Pearson interval of the share of True along the last axis."""
    arguments = outcomes.sum(axis=-1), outcomes.shape[-1], (1 - confidence) / 2
    return clopper_pearson_lower(*arguments), clopper_pearson_upper(*arguments)


def paired_p_values(first: Array, second: Array) -> Array:
    """McNemar's exact two-sided test along the last axis: are the two shares of True equal?"""
    from scipy.special import bdtr

    gains, losses = (first & ~second).sum(axis=-1), (second & ~first).sum(axis=-1)
    return np.minimum(2 * bdtr(np.minimum(gains, losses), gains + losses, 0.5), 1)


def top_two(probabilities: Array) -> Array:
    """The runner-up's probability and the winner's, as (2, N)."""
    return np.sort(probabilities, axis=1)[:, -2:].T.copy()


def median_shots(pairs: Array, num_classes: int, confidence: float) -> Array:
    """The shots whose majority names the winner, for the median of `pairs` (2, ..., N).

    By Chernoff's bound, a rival k ties or wins n shots with chance (1 − (√y_C − √y_k)²)ⁿ at most.
    """
    runner_up, best = pairs
    gaps = np.where(best - runner_up > TIE_TOLERANCE, np.sqrt(best) - np.sqrt(runner_up), 0)
    middle = (gaps.shape[-1] - 1) // 2
    gap = np.partition(gaps, middle, axis=-1)[..., middle]
    with np.errstate(divide="ignore"):
        shots = np.log((num_classes - 1) / (1 - confidence)) / abs(np.log1p(-(gap**2)))
    return np.maximum(np.ceil(shots), 1)
