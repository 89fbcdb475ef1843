"""Plots of audits and sweeps. Each tells its series apart without colour."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np

from ...arguments import check_option
from ...operators.arrays import Array
from ..measuring import DefenceResult
from ..sweep import QUANTITIES
from .text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

    from .report import AuditReport

# Colour (from Okabe and Ito's palette), marker and dashes.
_STYLES: tuple[tuple[str, str, Any], ...] = (
    ("#000000", "o", "-"),
    ("#0072B2", "s", "--"),
    ("#D55E00", "^", "-."),
    ("#009E73", "D", ":"),
    ("#CC79A7", "v", (0, (6, 1, 1, 1, 1, 1))),
    ("#E69F00", "P", (0, (8, 3))),
    ("#56B4E9", "X", (0, (2, 3))),
    ("#777777", "*", (0, (4, 4))),
    ("#882255", "<", (0, (1, 3))),
    ("#999933", ">", (0, (8, 2, 1, 2))),
)
# Users' names must not be read as mathtext or TeX.
VERBATIM: dict[str, Any] = {"parse_math": False, "usetex": False}
_MAX_DOTS, _BAND_POINTS = 300, 200


def plot_accuracy(
    report: AuditReport, *, defences: Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Plot accuracy under PGD against the budget, with a band down to the certified accuracy.

    At each marker, the accuracy under the best possible attack lies in the band. Defences with the
    same results share a line. Where the metric is one of states, the line is the certificate's.

    Args:
        report: From :func:`audit`.
        defences: The names of those to draw; by default all.
        ax: Where to draw; by default a new figure.

    Returns:
        The axes.
    """
    groups: dict[bytes, list[DefenceResult]] = {}
    for result in selected(report, defences):
        curves = np.array([result.attacked, result.survives["certified"]]).sum(axis=2)
        groups.setdefault(curves.tobytes(), []).append(result)
    ax = given_or_new(ax)
    handles: list[Any] = []
    for (result, *_), (colour, marker, dashes) in zip(groups.values(), cycle(_STYLES)):
        upper = result.attacked.mean(axis=1)
        (line,) = ax.plot(report.budgets, upper, c=colour, marker=marker, ls=dashes, ms=5, lw=1.8)
        if "pgd" not in result.survives:
            handles.append(line)
            continue
        # Between the budgets, a straight line would overstate the certificate.
        between = np.union1d(report.budgets, np.linspace(0, report.budgets[-1], _BAND_POINTS))
        top = np.interp(between, report.budgets, upper)
        proved = result.survives["certified"][np.searchsorted(report.budgets, between)]
        bottom = np.minimum((proved | (result.radius > between[:, None])).mean(axis=1), top)
        band = ax.fill_between(between, bottom, top, fc=(colour, 0.11), lw=0)
        ax.plot(between, bottom, c=colour, ls=dashes, lw=0.8)
        handles.append((band, line))
    ax.set(xlabel=f"budget ({report.unit})", ylabel="held-out accuracy", ylim=(-0.02, 1.02))
    has_attack = "pgd" in result.survives
    ax.set_title("Lines: under PGD. Bands: down to certified" if has_attack else "Certified")
    ax.locator_params("x", nbins=6)
    ax.grid(alpha=0.25)
    # Names are set afterwards, since a legend hides those that start with an underscore.
    legend = ax.legend(
        handles, ["name"] * len(handles), handlelength=3.5, handleheight=1.4, fontsize="small"
    )
    for text, group in zip(legend.get_texts(), groups.values(), strict=True):
        text.set(text=wrapped(" = ".join(result.name for result in group), 36), **VERBATIM)
    return ax


def plot_radii(report: AuditReport, *, defence: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot the distribution of certified radii: quartiles, range, and a dot for each sample.

    Misclassified samples have radius 0. Infinite radii are counted in the row's name.

    Args:
        report: From :func:`audit`.
        defence: By default there is a row for each defence whose radii were searched for. With a
            name, that defence gets a row for each class.
        ax: Where to draw; by default a new figure.

    Returns:
        The axes.
    """
    if defence is None:
        results = selected(report, None)
        rows = [(r.name, r.radius) for r in results if r.proofs == "radii" and not r.same_as]
    else:
        radius = selected(report, [defence])[0].radius
        rows = [(str(k), radius[report.labels == k]) for k in np.unique(report.labels).tolist()]
    ax, rng, names = given_or_new(ax), np.random.default_rng(0), []
    for height, (name, radii) in enumerate(rows):
        finite = radii[np.isfinite(radii)]
        infinite = len(radii) - len(finite)
        names.append(wrapped(name, 24) + (f"\n({infinite} infinite)" if infinite else ""))
        if len(finite):
            dots = rng.permutation(finite)[:_MAX_DOTS]
            ax.scatter(dots, height + rng.uniform(-0.2, 0.2, len(dots)), 8, "#0072B2", alpha=0.4)
            least, low, median, high, most = np.quantile(finite, np.linspace(0, 1, 5))
            ax.barh(height, high - low, 0.6, low, fill=False)
            ax.hlines([height] * 2, [least, high], [low, most], "black", lw=1)
            ax.vlines(median, height - 0.3, height + 0.3, "black", lw=2.5)
    ax.set_yticks(range(len(rows)), names, **VERBATIM)
    ax.use_sticky_edges = False
    ax.set(xlabel=f"certified radius ({report.unit})", ylim=(len(rows) - 0.5, -0.5))
    title = "Certified radii" + ("" if defence is None else f" by class: {printable(defence)}")
    ax.set_title(title, **VERBATIM)
    ax.locator_params("x", nbins=5)
    ax.grid(axis="x", alpha=0.25)
    return ax


def plot_sweep(table: DataFrame, quantity: str = "paper_radius", *, ax: Axes | None = None) -> Axes:
    """Plot one column of a sweep as a heat map over α and γ.

    Cells without a finite value are hatched. Noise moves ``"paper_radius"`` (Eq. 25), ``"lead"``,
    ``"epsilon"`` and ``"shots"``, while ``"accuracy"`` and ``"radius"`` are usually flat.

    Args:
        table: From :func:`sweep`.
        quantity: The column.
        ax: Where to draw; by default a new figure.

    Returns:
        The axes.

    Raises:
        ValueError: If the column has no value at all, with the reason.
    """
    from matplotlib.colors import LogNorm, Normalize
    from matplotlib.patches import Patch

    columns = list(getattr(table, "columns", ()))
    if not {"alpha", "gamma", "note"} <= set(columns):
        raise TypeError(f"table must be the DataFrame from sweep, got {type(table).__name__}.")
    check_option("quantity", quantity, [c for c in columns if c not in ("alpha", "gamma", "note")])
    grid = table.pivot(index="gamma", columns="alpha", values=quantity)
    values = grid.to_numpy(float)
    if np.isnan(values).all():
        raise ValueError(f"quantity={quantity!r} has no values. {table['note'].iloc[0]}")
    ax, edges = given_or_new(ax), (_edges(grid.columns.to_numpy()), _edges(grid.index.to_numpy()))
    # Rounding error must not be stretched over the whole scale.
    finite = np.ma.masked_invalid(values.round(10))
    shown = finite.compressed()
    scale = Normalize(shown.min(initial=0), shown.max(initial=0) or 1)
    if quantity == "shots":
        scale = LogNorm(1, shown.max(initial=10))
    mesh = ax.pcolormesh(*edges, finite, cmap="viridis", norm=scale)
    name = printable(QUANTITIES.get(quantity, quantity))
    ax.figure.colorbar(mesh, ax=ax).set_label(name, **VERBATIM)
    keys = []
    for label, cells, hatch in (
        ("infinite", np.isinf(values), "...."),
        ("infeasible", np.isnan(values), "xxx"),
    ):
        if cells.any():
            style: dict[str, Any] = {
                "facecolor": "none",
                "edgecolor": "0.35",
                "hatch": hatch,
                "lw": 0,
            }
            ax.pcolor(*edges, np.ma.masked_where(~cells, cells), **style)
            keys.append(Patch(label=label, **style))
    if keys:
        ax.legend(handles=keys, loc="lower left", fontsize="small", framealpha=1)
    ax.set(xlabel="contraction α", ylabel="floor γ")
    return ax


def _edges(centres: Array) -> Array:
    """The borders of cells around sorted `centres`."""
    half_steps = np.diff(centres) / 2 if len(centres) > 1 else np.array([0.01])
    inner = (centres[1:] + centres[:-1]) / 2
    return np.concatenate([[centres[0] - half_steps[0]], inner, [centres[-1] + half_steps[-1]]])


def selected(report: Any, names: Sequence[str] | None) -> list[DefenceResult]:
    if not hasattr(report, "defences"):
        raise TypeError(f"report must be the result of audit, got {type(report).__name__}.")
    results = report.defences
    names = list(results) if names is None else names
    if isinstance(names, str) or not len(names):
        raise ValueError(f"defences={names!r} must be a list of at least one name.")
    return [results[check_option("defence", name, results)] for name in names]


def wrapped(name: str, width: int) -> str:
    return textwrap.fill(printable(name), width, max_lines=4, placeholder=" …")


def given_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(layout="constrained")[1]
