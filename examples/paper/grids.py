"""Figs. 2 and 4: the lead, and the share that Eq. 25 certifies, over α and γ."""

import numpy as np
from models import PAPER, PROTOCOLS
from output import panels

import qiskit_alphagamma as ag

DISTANCES = 0.05, 0.1, 0.15


def measure(model, protocol):
    """A sweep, with more columns from a channel that is fitted afresh in each cell."""
    X, y = model.test
    table = ag.sweep(model.clf, *model.fitting(protocol), held_out=model.test, distance=0.15)
    rows = []
    for alpha, gamma in zip(table.alpha, table.gamma, strict=True):
        noisy = model.optimal(protocol, alpha, gamma)
        right = noisy.predict_proba(X)[np.arange(len(y)), y]
        # Eq. 25 as the paper uses it: with the requested α and γ, not those reached.
        radii = np.zeros(len(y))
        if (lead := (2 * right - 1).mean()) >= model.setup.min_lead:
            radii = np.maximum(np.sqrt(right / (1 - right)) - 1, 0) * gamma / alpha
        exact = np.median(ag.certify(noisy, X, y, metric="trace").radius)
        rows.append([lead, exact, radii.mean(), *((radii > d).mean() for d in DISTANCES)])
    table[["own_lead", "own_radius", "mean_radius", *map(str, DISTANCES)]] = rows
    return table


def _row(name, protocol, table):
    best = table.loc[table.mean_radius.idxmax()]
    shrink = np.minimum(table.alpha, 1 - 2 * table.gamma)
    informative = table[shrink > 1e-9]
    areas = [int((table[str(d)] >= 0.95 * table[str(d)].max()).sum()) for d in DISTANCES]
    return [
        name,
        protocol,
        float(table.own_lead.max()),
        f"{abs(table.own_lead - shrink * table.own_lead.max()).max():.0e}",
        f"({best.alpha:.2f}, {best.gamma:.3f})",
        " / ".join(f"{table[str(d)].max():.2f}" for d in DISTANCES),
        " / ".join(map(str, areas)),
        float(informative.certified.max()),
        f"{np.ptp(informative.own_radius):.0e}",
    ]


def _heat_map(ax, table, column, title, label):
    ag.plot_sweep(table, column, ax=ax)
    ax.set_title(title, fontsize="medium")
    mesh = ax.collections[0]
    mesh.colorbar.set_label(label)
    return mesh


def report(out, tables):
    """`tables` holds `measure` for each (name, protocol)."""
    header = [
        "model",
        "protocol",
        "lead at (1, 0)",
        "off min(α, 1 − 2γ) by",
        "best (α, γ)",
        "best share at 0.05 / 0.1 / 0.15",
        "cells within 5% of it",
        "share at 0.15, default certificate",
        "range of its median radius",
    ]
    out.table("Figs. 2 and 4", header, [_row(*key, table) for key, table in tables.items()])

    names = list(dict.fromkeys(name for name, _ in tables))
    figure, axes = panels(2, len(names), width=3.1, height=2.4)
    for row, protocol in zip(axes, PROTOCOLS, strict=True):
        for ax, name in zip(row, names, strict=True):
            _heat_map(ax, tables[name, protocol], "lead", f"{name}, {protocol}", "mean lead")
    out.figure("paper_fig2", figure, dpi=80)

    for protocol in PROTOCOLS:
        figure, axes = panels(len(DISTANCES), len(names), width=3.1, height=2.4)
        figure.suptitle(f"Share of the test set that Eq. 25 certifies, {protocol}")
        for row, distance in zip(axes, DISTANCES, strict=True):
            for ax, name in zip(row, names, strict=True):
                table, title = tables[name, protocol], f"{name}, τ = {distance}"
                _heat_map(ax, table, str(distance), title, "share certified").set_clim(0, 1)
        out.figure("paper_fig4" + ("" if protocol == PAPER else "_held_out"), figure, dpi=80)
