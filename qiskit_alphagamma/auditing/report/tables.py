"""An audit's results as tables of text, for the terminal and for the page."""

from __future__ import annotations

import math
import textwrap
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...operators.arrays import Array
from ...statistics import share_intervals
from .text import MEASURES, printable

if TYPE_CHECKING:
    from .report import AuditReport

_MISSING = "n/a"
_TEXT_WIDTH = 100


class Cell(NamedTuple):
    """A value, and its confidence interval if it has one."""

    text: str
    interval: str = ""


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


def _middle(results: AuditReport) -> tuple[int, str]:
    """The index of the budget that stands for all, and its description."""
    index = len(results.budgets) // 2
    return index, f"{results.unit} budget {results.budgets[index]:g}"


def summary_table(results: AuditReport) -> Table:
    index, budget = _middle(results)
    rows = []
    for name, result in results.defences.items():
        attacked = [result.survives.get(measure) for measure in MEASURES]
        outcomes = [result.correct, *(kept if kept is None else kept[index] for kept in attacked)]
        rows.append(
            [
                Cell(name),
                *(_number(value, ".3f") for value in (result.alpha, result.gamma)),
                *(_share(kept, results.confidence) for kept in outcomes),
            ]
        )
    header = ["defence", "α", "γ", "clean", *MEASURES.values()]
    title = f"Accuracy in % at {budget}, with {100 * results.confidence:g}% intervals"
    return Table(title, header, rows)


def privacy_table(results: AuditReport) -> Table:
    header = ["defence", "ε of an answer", "its shots", "ε of one shot", "its accuracy in %"]
    rows = [
        [
            Cell(name),
            _number(result.answer_epsilon),
            _number(result.shots, ".6g"),
            _number(result.epsilon),
            _number(100 * result.shot_accuracy, ".1f"),
        ]
        for name, result in results.defences.items()
    ]
    title = f"Privacy loss between input states at trace distance {results.distance:g}, with δ = 0"
    return Table(title, header, rows)


def budget_tables(results: AuditReport) -> list[Table]:
    """One table for each measure that has a meaning."""
    header = ["defence", *(f"{budget:g}" for budget in results.budgets)]
    return [
        Table(
            f"{MEASURES[measure]} accuracy in %, by {results.unit} budget".replace("cert", "Cert"),
            header,
            [
                [Cell(name), *(_share(kept, results.confidence) for kept in each.survives[measure])]
                for name, each in results.defences.items()
            ],
        )
        for measure in next(iter(results.defences.values())).survives
    ]


def class_table(results: AuditReport) -> Table:
    index, budget = _middle(results)
    rows = []
    for label in np.unique(results.labels).tolist():
        own = results.labels == label
        shares = [
            _share(each.attacked[index, own], results.confidence)
            for each in results.defences.values()
        ]
        rows.append([Cell(str(label)), Cell(str(own.sum())), *shares])
    has_attack = "pgd" in next(iter(results.defences.values())).survives
    title = f"{'PGD' if has_attack else 'Certified'} accuracy of each class in %, at {budget}"
    return Table(title, ["class", "samples", *results.defences], rows)


def _aligned(table: Table, *, intervals: bool) -> str:
    body = [
        [f"{text} ({ends})" if intervals and ends else printable(text) for text, ends in row]
        for row in table.rows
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


def plain_text(results: AuditReport) -> str:
    settings = results.settings
    blocks = [
        f"Robustness audit: {settings['classifier']}; {settings['samples']}; "
        f"seed {settings['seed']}",
        _aligned(summary_table(results), intervals=True),
        _aligned(privacy_table(results), intervals=False),
        *(_aligned(table, intervals=False) for table in budget_tables(results)),
        *_bullets("Findings", results.findings),
        *_bullets("Notes", results.notes),
    ]
    return "\n\n".join(blocks)
