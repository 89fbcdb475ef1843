"""An audit's results as tables of text, for the terminal and for the page."""

from __future__ import annotations

import math
import textwrap
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...operators.arrays import Array
from ...statistics import share_intervals
from ..measuring import DefenceResult
from .text import MEASURES, printable
from .verdict import worst_class

if TYPE_CHECKING:
    from .report import AuditReport

_MISSING = "n/a"
_TEXT_WIDTH = 100


class Cell(NamedTuple):
    """A value, and in smaller print its interval, its class or its explanation."""

    text: str
    detail: str = ""


class Table(NamedTuple):
    """The first cell of each row is its name."""

    title: str
    header: list[str]
    rows: list[list[Cell]]


def _number(value: float, form: str = ".3g") -> Cell:
    return Cell(_MISSING if math.isnan(value) else format(value, form).replace("inf", "∞"))


def _share(outcomes: Array | None, confidence: float) -> Cell:
    if outcomes is None:
        return Cell(_MISSING)
    low, high = share_intervals(outcomes, confidence)
    return Cell(f"{100 * outcomes.mean():.1f}", f"{100 * low:.0f}–{100 * high:.0f}")


def _headline(report: AuditReport) -> str:
    return f"{report.unit} budget {report.budget:g}"


def distinct_rows(report: AuditReport) -> dict[str, DefenceResult]:
    """The results by the name of their row. Those that must coincide share one."""
    results = report.defences.values()
    return {
        " = ".join([name, *(each.name for each in results if each.same_as == name)]): result
        for name, result in report.defences.items()
        if result.same_as is None
    }


def explanations(report: AuditReport) -> dict[str, str]:
    """What each name stands for."""
    shared = "; it shrinks all leads alike, so it changes no label and shares the row of {}"
    return {
        name: result.description + (shared.format(result.same_as) if result.same_as else "")
        for name, result in report.defences.items()
    }


def summary_table(report: AuditReport) -> Table:
    rows, index, confidence = [], report.headline_index, report.confidence
    for name, result in distinct_rows(report).items():
        label, kept = worst_class(report, result)
        attacked = result.survives["pgd"][index] if "pgd" in result.survives else None
        proved = result.survives["certified"][index]
        # A first bound that is far from the attack says nothing about the defence.
        is_loose = result.proofs == "quick" and proved.sum() < 0.8 * result.attacked[index].sum()
        rows.append(
            [
                Cell(name, result.description),
                *(_share(each, confidence) for each in (result.correct, attacked)),
                Cell("not tried") if is_loose else _share(proved, confidence),
                Cell(f"{100 * kept.mean():.1f}", f"class {label}"),
            ]
        )
    header = ["defence", "clean", "under attack", "proved", "worst class"]
    title = f"Accuracy in % at {_headline(report)}, with {100 * confidence:g}% intervals"
    return Table(title, header, rows)


def cost_table(report: AuditReport) -> Table:
    header = ["defence", "ε of an answer", "shots", "ε of one shot", "its accuracy", "α", "γ"]
    header += ["2q gates"]
    rows = [
        [
            Cell(name),
            _number(result.answer_epsilon),
            _number(result.shots, ".6g"),
            _number(result.epsilon),
            _number(result.shot_accuracy, ".1%"),
            *(_number(value, ".3f") for value in (result.alpha, result.gamma)),
            _number(result.two_qubit_gates, ".6g"),
        ]
        for name, result in report.defences.items()
        if not math.isnan(result.shots)
    ]
    title = f"Costs, with ε between input states at trace distance {report.distance:g} and δ = 0"
    return Table(title, header, rows)


def budget_tables(report: AuditReport) -> list[Table]:
    """One table for each measure that has a meaning."""
    header = ["defence", *(f"{budget:g}" for budget in report.budgets)]
    return [
        Table(
            f"{MEASURES[measure]} accuracy in %, by {report.unit} budget".replace("cert", "Cert"),
            header,
            [
                [Cell(name), *(_share(kept, report.confidence) for kept in each.survives[measure])]
                for name, each in distinct_rows(report).items()
                if measure != "certified" or each.proofs == "radii"
            ],
        )
        for measure in next(iter(report.defences.values())).survives
    ]


def class_table(report: AuditReport) -> Table:
    index, budget, distinct = report.headline_index, _headline(report), distinct_rows(report)
    rows = []
    for label in np.unique(report.labels).tolist():
        own = report.labels == label
        shares = [
            _share(each.attacked[index, own], report.confidence) for each in distinct.values()
        ]
        rows.append([Cell(str(label)), Cell(str(own.sum())), *shares])
    has_attack = "pgd" in next(iter(report.defences.values())).survives
    title = f"{'PGD' if has_attack else 'Certified'} accuracy of each class in %, at {budget}"
    return Table(title, ["class", "samples", *distinct], rows)


def _aligned(table: Table) -> str:
    body = [
        [
            printable(name.text),
            *(printable(f"{text} ({detail})" if detail else text) for text, detail in cells),
        ]
        for name, *cells in table.rows
    ]
    widths = [max(map(len, column)) for column in zip(table.header, *body, strict=True)]
    lines = [
        "  ".join([name.ljust(widths[0]), *map(str.rjust, values, widths[1:])])
        for name, *values in (table.header, *body)
    ]
    return "\n".join([table.title, *lines])


def _bullets(title: str, sentences: tuple[str, ...]) -> list[str]:
    items = [
        textwrap.fill(printable(text), _TEXT_WIDTH, initial_indent="- ", subsequent_indent="  ")
        for text in sentences
    ]
    return ["\n".join([title, *items])] if items else []


def plain_text(report: AuditReport) -> str:
    """The verdict and the main tables. The page and `to_frame` have the rest."""
    settings, costs = report.settings, cost_table(report)
    blocks = [
        f"Robustness audit: {settings['classifier']}; {settings['samples']}; "
        f"seed {settings['seed']}",
        *_bullets("Verdict", tuple(f"{key}: {text}" for key, text in report.verdict.items())),
        _aligned(summary_table(report)),
        *([_aligned(costs)] if costs.rows else []),
        *_bullets(
            "Defences", tuple(f"{key}: {text}." for key, text in explanations(report).items())
        ),
        *_bullets("Notes", report.notes),
    ]
    return "\n\n".join(blocks)
