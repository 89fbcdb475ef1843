"""Confidence intervals, of paired differences too, and the shots that resolve a lead."""

import numpy as np

from .operators.arrays import Array
from .operators.tolerances import TIE_TOLERANCE

_HALVINGS = 40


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


def paired_intervals(first: Array, second: Array, confidence: Array | float) -> tuple[Array, Array]:
    """The interval of `first`'s share of True minus `second`'s, along their common last axis.

    It is Tango's score interval, with a correction for continuity. It leaves out 0 exactly where
    McNemar's corrected test finds a difference.
    """
    from scipy.special import ndtri

    count, quantile = first.shape[-1], ndtri((1 + np.asarray(confidence)) / 2)
    # The lower end is minus the upper end with the two swapped.
    gains = np.array([(second & ~first).mean(axis=-1), (first & ~second).mean(axis=-1)])
    losses = gains[::-1]
    inside, outside = gains - losses, np.ones(gains.shape)
    for _ in range(_HALVINGS):
        change = (inside + outside) / 2
        # The likeliest chance of a loss, if that of a gain is larger by `change`.
        linear = (2 - gains + losses) * change - gains - losses
        loss = (np.sqrt(abs(linear**2 + 8 * losses * change * (1 - change))) - linear) / 4
        deviation = np.sqrt(abs(2 * loss + change * (1 - change)) / count)
        holds = change - (gains - losses) - 1 / count <= quantile * deviation
        inside, outside = np.where(holds, change, inside), np.where(holds, outside, change)
    return -outside[0], outside[1]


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
