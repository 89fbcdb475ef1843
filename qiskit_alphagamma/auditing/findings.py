"""What the results of an audit say, in sentences."""

from collections.abc import Sequence

import numpy as np

from ..operators.arrays import Array
from ..statistics import paired_p_values
from .measuring import DefenceResult


def findings(
    results: Sequence[DefenceResult], labels: Array, budgets: Array, confidence: float
) -> tuple[str, ...]:
    """A verdict on each defence against its reference, after any that merely guess."""
    by_name = {result.name: result for result in results}
    guessing = np.unique(labels, return_counts=True)[1].max() / len(labels)
    weak = [result.name for result in results if result.correct.mean() <= guessing]
    verdicts = [
        _verdict(result, by_name[result.reference], budgets, 1 - confidence, guessing)
        + " It is no defence: it does no better than a guess." * (result.name in weak)
        for result in results
        if result.reference is not None
    ]
    warning = (
        f"Always naming the largest class scores {guessing:.1%}, and cannot be attacked. These do "
        f"no better, so their robustness means little: {', '.join(weak)}."
    )
    return (warning, *verdicts) if weak else tuple(verdicts)


def _verdict(
    result: DefenceResult, reference: DefenceResult, budgets: Array, risk: float, guessing: float
) -> str:
    change = "refitting the measurement" if result.is_control else "the noise"
    sentences = [
        f"{result.name}, against {reference.name}: {change} "
        + _robustness(result, reference, budgets, risk, guessing),
        _clean_accuracy(result, reference, risk),
        "" if result.is_control else _price(result, reference),
    ]
    return " ".join(filter(None, sentences))


def _robustness(
    result: DefenceResult, reference: DefenceResult, budgets: Array, risk: float, guessing: float
) -> str:
    measure = "accuracy under PGD" if "pgd" in result.survives else "certified accuracy"
    attacked = budgets > 0
    ours, theirs = result.attacked[attacked], reference.attacked[attacked]
    if np.array_equal(ours, theirs):
        return f"does not help: {measure} is the same at every budget."
    points = 100 * (ours.mean(axis=1) - theirs.mean(axis=1))
    # Each budget is one more chance of a false alarm, so they share the risk.
    is_real = paired_p_values(ours, theirs) < risk / len(ours)
    if not is_real.any():
        return (
            f"does not measurably help: {measure} moves by {points.min():+.1f} to "
            f"{points.max():+.1f} points, which is within chance."
        )
    effects = [
        f"{verb} {measure} by up to {abs(points[where]).max():.1f} points (at "
        f"{', '.join(f'{budget:g}' for budget in budgets[attacked][where])})"
        for verb, where in (("raises", is_real & (points > 0)), ("lowers", is_real & (points < 0)))
        if where.any()
    ]
    gains = ours.mean(axis=1)[is_real & (points > 0)]
    is_hollow = len(gains) and gains.max() <= guessing
    hollow = " Where it gains, always naming the largest class does as well." if is_hollow else ""
    return f"{', but '.join(effects)}.{hollow}"


def _clean_accuracy(result: DefenceResult, reference: DefenceResult, risk: float) -> str:
    after, before = result.correct.mean(), reference.correct.mean()
    if after == before:
        return ""
    is_real = paired_p_values(result.correct, reference.correct) < risk
    return (
        f"It {'lowers' if after < before else 'raises'} clean accuracy from {before:.1%} to "
        f"{after:.1%}{'' if is_real else ', which is within chance'}."
    )


def _price(result: DefenceResult, reference: DefenceResult) -> str:
    changes = [
        f"{name} from {before:{form}} to {after:{form}}".replace("inf", "∞")
        for name, before, after, form in (
            ("ε", reference.epsilon, result.epsilon, ".3g"),
            ("the shots needed", reference.shots, result.shots, ".6g"),
        )
        if not np.isclose(before, after, rtol=1e-3, equal_nan=True)
    ]
    return f"It takes {', and '.join(changes)}." if changes else ""
