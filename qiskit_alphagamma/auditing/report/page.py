"""An audit as HTML that needs no other file."""

from __future__ import annotations

import base64
import io
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .plots import plot_accuracy, plot_radii
from .tables import budget_tables, class_table, privacy_table, summary_table
from .text import printable

if TYPE_CHECKING:
    from .report import AuditReport


def page_html(results: AuditReport) -> str:
    """A whole document."""
    return _render("page.html", results)


def notebook_html(results: AuditReport) -> str:
    """One element, whose styles reach nothing outside it."""
    return _render("report.html", results)


def _render(template: str, results: AuditReport) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["printable"] = printable
    return environment.get_template(template).render(
        results=results,
        summary=summary_table(results),
        privacy=privacy_table(results),
        details=[*budget_tables(results), class_table(results)],
        images={
            "Accuracy against the budget": _image(plot_accuracy, results),
            "The distribution of certified radii": _image(plot_radii, results),
        },
    )


def _image(plot: Callable[..., Any], results: AuditReport) -> str:
    """The plot as a data address. A bare `Figure` leaves pyplot and its backend alone."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure, buffer = Figure((5.8, 4.2), layout="constrained"), io.BytesIO()
    plot(results, ax=figure.subplots())
    # The browser draws the text, in scripts that matplotlib's font lacks too. Fixed ids and no
    # metadata make the page the same on every run.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "audit"}):
        figure.savefig(
            buffer, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
