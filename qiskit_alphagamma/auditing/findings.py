"""What the results of an audit say, in sentences."""

from collections.abc import Sequence

import numpy as np

from ..operators.arrays import Array
from .changes import Changes, changes
from .measuring import DefenceResult


def findings(
    results: Sequence[DefenceResult], labels: Array, budgets: Array, confidence: float
) -> tuple[str, ...]:
    """How each defence differs from its reference, after any that merely guess."""
    by_name = {result.name: result for result in results}
    guessing = np.unique(labels, return_counts=True)[1].max() / len(labels)
    weak = [result.name for result in results if result.correct.mean() <= guessing]
    verdicts = [
        _finding(result, by_name[result.reference], budgets, confidence, guessing)
        + " It is no defence: it does no better than a guess." * (result.name in weak)
        for result in results
        if result.reference is not None
    ]
    warning = (
        f"Always naming the largest class scores {guessing:.1%}, and cannot be attacked. These do "
        f"no better, so their robustness means little: {', '.join(weak)}."
    )
    return (warning, *verdicts) if weak else tuple(verdicts)


def _finding(
    result: DefenceResult,
    reference: DefenceResult,
    budgets: Array,
    confidence: float,
    guessing: float,
) -> str:
    found = changes(result, reference, confidence)
    sentences = [
        f"{result.name}, against {reference.name}: it "
        + _robustness(result, reference, found, budgets, guessing),
        _clean_accuracy(result, reference, found),
        _price(result, reference),
    ]
    return " ".join(filter(None, sentences))


def _move(result: DefenceResult, reference: DefenceResult, found: Changes, index: int) -> str:
    """The two accuracies at one budget, and the interval of their difference."""
    before, after = reference.attacked[index].mean(), result.attacked[index].mean()
    return (
        f"from {before:.1%} to {after:.1%} "
        f"({100 * found.low[index]:+.1f} to {100 * found.high[index]:+.1f} points)"
    )


def _robustness(
    result: DefenceResult, reference: DefenceResult, found: Changes, budgets: Array, guessing: float
) -> str:
    """The largest gain and the largest loss, each among the conclusive ones if there are any."""
    measure = "accuracy under PGD" if "pgd" in result.survives else "certified accuracy"
    if np.array_equal(result.attacked[1:], reference.attacked[1:]):
        return f"does not help: {measure} is the same at every budget, sample for sample."

    def largest(among: Array) -> str:
        index = int(np.where(among, abs(found.change), -1).argmax())
        return f"{_move(result, reference, found, index)} at {budgets[index]:g}"

    attacked = budgets > 0
    gains, losses = attacked & (found.low > 0), attacked & (found.high < 0)
    shown, unsure = [], []
    for verb, noun, conclusive, seen in (
        ("lowers", "a fall", losses, attacked & (found.change < 0)),
        ("raises", "a rise", gains, attacked & (found.change > 0)),
    ):
        if conclusive.any():
            shown.append(f"{verb} {measure} {largest(conclusive)}")
        elif seen.any():
            unsure.append(f"{noun} {largest(seen)}")
    if not shown:
        swapped = (result.attacked != reference.attacked).any(axis=1)
        moves = unsure or [f"a move {largest(attacked & swapped)}"]
        return f"has an inconclusive effect on {measure}: {', and '.join(moves)}."
    text = f"{', but '.join(shown)}." + "".join(f" Inconclusive: {move}." for move in unsure)
    if gains.any() and result.attacked[gains].mean(axis=1).max() <= guessing:
        return f"{text} Where it gains, always naming the largest class does as well."
    return text


def _clean_accuracy(result: DefenceResult, reference: DefenceResult, found: Changes) -> str:
    if not found.change[0]:
        return ""
    move = _move(result, reference, found, 0)
    if found.low[0] <= 0 <= found.high[0]:
        return f"Clean accuracy goes {move}, which is inconclusive."
    return f"It {'lowers' if found.change[0] < 0 else 'raises'} clean accuracy {move}."


def _price(result: DefenceResult, reference: DefenceResult) -> str:
    moves = [
        f"{name} from {before:{form}} to {after:{form}}".replace("inf", "∞")
        for name, before, after, form in (
            ("the ε of an answer", reference.answer_epsilon, result.answer_epsilon, ".3g"),
            ("the shots of an answer", reference.shots, result.shots, ".6g"),
        )
        if not np.isclose(before, after, rtol=1e-3) and not np.isnan([before, after]).any()
    ]
    return f"It takes {', and '.join(moves)}." if moves else ""
