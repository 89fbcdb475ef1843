"""The few sentences that an audit opens with."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...defences.candidates import UNCHANGED
from ...operators.arrays import Array
from ...statistics import paired_intervals
from ..circumstances import has_exact_radii
from ..measuring import DefenceResult

if TYPE_CHECKING:
    from .report import AuditReport


class Standing(NamedTuple):
    """The shares of the held-out samples at the headline budget, which sum to 1."""

    proved: float
    undecided: float
    broken: float


def standing(report: AuditReport, result: DefenceResult) -> Standing:
    index = report.headline_index
    proved, kept = result.survives["certified"][index], result.attacked[index]
    if "pgd" not in result.survives and not has_exact_radii(result.classifier, report.metric):
        # Without an attack, only an exact radius shows that a sample can be broken.
        kept = result.correct
    # A smoothed classifier's proof is for endless draws, and its attack for a fixed number.
    proved = proved & kept
    return Standing(proved.mean(), (kept & ~proved).mean(), 1 - kept.mean())


def worst_class(report: AuditReport, result: DefenceResult) -> tuple[object, Array]:
    """The label that keeps least of its samples at the headline budget, and which it keeps."""
    kept = result.attacked[report.headline_index]
    classes = [(label, kept[report.labels == label]) for label in np.unique(report.labels).tolist()]
    return min(classes, key=lambda pair: pair[1].mean())


def verdict(report: AuditReport) -> dict[str, str]:
    """Short paragraphs, by their headings."""
    before, after = report.defences[UNCHANGED], report.defences[report.recommended]
    paragraphs = {
        "The threat": _threat(report),
        "Your model": f"It is right on {before.correct.mean():.1%} of {len(report.labels)} "
        f"held-out samples. {_under_attack(report, before)}",
    }
    unjudged = ", ".join(f"“{name}”" for name in report.unjudged)
    caveat = unjudged and f" Not judged, for reasons in the notes: {unjudged}."
    if after is before:
        return paragraphs | {
            "What to use": f"Keep it “{UNCHANGED}”. On the fitting data, no defence "
            f"{unjudged and 'that was judged '}was clearly better without costing clean "
            f"accuracy.{caveat}",
            "What it costs": _costs(report, before, before),
        }
    return paragraphs | {
        "What to use": f"“{after.name}”: {after.description}. It was picked on the fitting "
        f"data.{caveat}",
        "What it gains": f"{_under_attack(report, after)} {_gain(report, after, before)}",
        "What it costs": _costs(report, after, before),
    }


def _threat(report: AuditReport) -> str:
    budget, settings = f"{report.budget:g}", report.settings
    if report.inputs is None:
        text = f"The attacker may replace the input state by any within {budget} in {report.unit}."
    else:
        moved = "each feature by up to" if report.metric == "linf" else "a sample by a length of"
        text = f"The attacker may move {moved} {budget} ({report.unit}), in the units of your data"
        ranges = np.ptp(report.inputs, axis=0)
        if settings["feature scale"] != "1":
            text += ", times each feature's scale"
        elif ranges.any():
            share = 100 * report.budget / np.median(ranges[ranges > 0])
            text += f", or {float(f'{share:.2g}'):g}% of a typical feature's range"
        text += "." if settings["feature bounds"] == "none" else ", within your bounds."
    if settings["device"] != "none":
        text += f" All figures are under the noise of {settings['device']}."
    if settings["headline budget"] != "as given":
        text += " The audit chose this budget; pass budget= for your own."
    return text


def _under_attack(report: AuditReport, result: DefenceResult) -> str:
    shares, (label, kept) = standing(report, result), worst_class(report, result)
    return (
        f"Against that attacker, {shares.proved:.1%} are proved safe, {shares.broken:.1%} are "
        f"broken or wrong anyway, and {shares.undecided:.1%} are undecided. The worst class, "
        f"{label}, keeps {kept.mean():.1%}."
    )


def _gain(report: AuditReport, after: DefenceResult, before: DefenceResult) -> str:
    ours, theirs = (each.attacked[report.headline_index] for each in (after, before))
    low, high = paired_intervals(ours, theirs, report.confidence)
    measure = "Accuracy under attack" if "pgd" in after.survives else "Certified accuracy"
    conclusion = (
        "The held-out data confirms the gain."
        if low > 0
        else "The held-out data contradicts the pick, so keep your model."
        if high < 0
        else "That is inconclusive: the held-out data does not confirm a gain."
    )
    return (
        f"{measure} goes from {theirs.mean():.1%} to {ours.mean():.1%} ({100 * low:+.1f} to "
        f"{100 * high:+.1f} points, at {100 * report.confidence:g}% confidence). {conclusion}"
    )


def _costs(report: AuditReport, after: DefenceResult, before: DefenceResult) -> str:
    def figure(name: str, form: str) -> str | None:
        old, new = getattr(before, name), getattr(after, name)
        if math.isnan(new):
            return None
        shown = [f"{value:{form}}".replace("inf", "∞") for value in (new, old)]
        return shown[0] if math.isnan(old) or shown[0] == shown[1] else "{} (was {})".format(*shown)

    sentences = []
    if after is not before:
        sentences += [
            f"Clean accuracy goes from {before.correct.mean():.1%} to {after.correct.mean():.1%}."
        ]
    if shots := figure("shots", ".6g"):
        sentences += [f"Shots for a typical answer: {shots}."]
    if math.isinf(after.two_qubit_gates):
        sentences += ["Its measurement needs too many two-qubit gates to deploy; pass backend=."]
    elif gates := figure("two_qubit_gates", ".6g"):
        sentences += [f"Two-qubit gates in a shot: {gates}."]
    if epsilon := figure("answer_epsilon", ".3g"):
        sentences += [
            f"Privacy loss ε of that answer, at trace distance {report.distance:g}: {epsilon}."
        ]
    else:
        sentences += ["No privacy is shown for it."]
    return " ".join(sentences)
