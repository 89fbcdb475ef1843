"""An audit as HTML that needs no other file."""

from __future__ import annotations

import base64
import io
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from ...defences.candidates import UNCHANGED
from ..lineup import LOGISTIC
from .attack_plots import plot_examples, plot_features
from .plots import plot_accuracy, plot_radii
from .tables import (
    budget_tables,
    class_table,
    cost_table,
    distinct_rows,
    explanations,
    summary_table,
)
from .text import printable
from .verdict import standing

if TYPE_CHECKING:
    from .report import AuditReport


def page_html(report: AuditReport, image_shape: tuple[int, ...] | None) -> str:
    """A whole document."""
    return _render("page.html", report, image_shape)


def notebook_html(report: AuditReport) -> str:
    """One element, whose styles reach nothing outside it."""
    return _render("report.html", report, None)


def _render(template: str, report: AuditReport, image_shape: tuple[int, ...] | None) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["printable"] = printable
    leading = list(dict.fromkeys([UNCHANGED, report.recommended]))
    compared = [*leading, *({LOGISTIC} & set(report.defences))]
    plots: dict[str, Callable[..., Any]] = {
        "Accuracy against the budget": partial(plot_accuracy, defences=compared),
        "The distribution of certified radii": plot_radii,
    }
    if report.inputs is not None:
        plots["Samples that the attack broke"] = partial(plot_examples, image_shape=image_shape)
        plots["The features that it leans on"] = partial(plot_features, image_shape=image_shape)
    return environment.get_template(template).render(
        report=report,
        standings={name: standing(report, report.defences[name]) for name in leading},
        summary=summary_table(report),
        recommended_row=[each.name for each in distinct_rows(report).values()].index(leading[-1]),
        shared_rows={n: t for n, t in explanations(report).items() if report.defences[n].same_as},
        costs=cost_table(report),
        details=[class_table(report), *budget_tables(report)],
        images={description: _image(plot, report) for description, plot in plots.items()},
    )


def _image(plot: Callable[..., Any], report: AuditReport) -> str:
    """The plot as a data address. A bare `Figure` leaves pyplot and its backend alone."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure, buffer = Figure((5.8, 4.2), layout="constrained"), io.BytesIO()
    plot(report, ax=figure.subplots())
    # The browser draws the text, in scripts that matplotlib's font lacks too. Fixed ids and no
    # metadata make the page the same on every run.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "audit"}):
        figure.savefig(
            buffer, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
