"""Table II, and where each of its entries falls among many random splits."""

from dataclasses import replace

import numpy as np
from models import HELD_OUT, PAPER, load
from scipy.stats import percentileofscore

import qiskit_alphagamma as ag

# The printed budgets are these, rounded; so is γ = 0.475.
BUDGETS = np.arange(10) / 39
PAIRS = (1, 0), (0.9, 0.05), (0.7, 0.15), (0.5, 0.25), (0.1, 0.45), (0.05, 0.475), (0, 0.5)
PUBLISHED = np.array([[1, 1, 1, 1, 1, 0.9, 0.5, 0.17, 0.05, 0.03]] * 6 + [[0.43] * 10])


def measure(model, seeds):
    """Accuracies (seeds, rows, budgets): Table II's rows, its last by `predict`, and one held out.

    A channel on the whole register does not depend on the weights, so one model serves all splits.
    """
    tables = []
    for seed in seeds:
        split = replace(model, data=load("Iris amplitude", seed))
        noisy = [*(split.optimal(PAPER, *pair) for pair in PAIRS), split.optimal(HELD_OUT)]
        *attacks, held_out = (ag.fgsm(clf, *split.test, BUDGETS) for clf in noisy)
        tied = noisy[len(PAIRS) - 1]
        first_class_wins = [tied.score(X, split.data.y_test) for X in attacks[-1].inputs]
        tables.append([*(each.accuracy for each in attacks), first_class_wins, held_out.accuracy])
    return np.array(tables)


def _comparison(label, published, ours):
    """Rows that set `published` (budgets,) among `ours` (splits, budgets)."""
    ours = ours.round(2)
    low, high = np.quantile(ours, [0.025, 0.975], axis=0, method="nearest")
    ranks = [percentileofscore(o, p, "mean") for o, p in zip(ours.T, published, strict=True)]
    return [
        [f"{label}: mean", *ours.mean(axis=0)],
        ["central 95%", *(f"{a:.2f}–{b:.2f}" for a, b in zip(low, high, strict=True))],
        ["percentile of the paper's entry", *(f"{rank:.1f}" for rank in ranks)],
    ]


def report(out, tables):
    *rows, first_class_wins, held_out = tables.swapaxes(0, 1)
    header = [f"{budget:.2f}" for budget in BUDGETS]
    out.table(
        "Table II on the split of seed 0",
        ["α", "γ", *header],
        [[f"{a:g}", f"{g:g}", *row[0]] for (a, g), row in zip(PAIRS, rows, strict=True)],
    )
    out.table(
        f"Table II over {len(tables)} splits",
        ["budget", *header],
        [
            ["paper, α > 0", *PUBLISHED[0]],
            *_comparison(PAPER, PUBLISHED[0], rows[0]),
            *_comparison(HELD_OUT, PUBLISHED[0], held_out),
            ["paper, α = 0", *PUBLISHED[-1]],
            *_comparison("ties go to setosa", PUBLISHED[-1], first_class_wins),
        ],
    )
    checks = {
        "the six rows with α > 0 are identical": (np.array(rows[:-1]) == rows[0]).all(axis=(0, 2)),
        "α = 0 leaves no sample a lead": (rows[-1] == 0).all(axis=1),
        "the row is within 0.05 of the paper's": abs(rows[0] - PUBLISHED[0]).max(axis=1) < 0.0505,
        "the row is the paper's, to two decimals": (rows[0].round(2) == PUBLISHED[0]).all(axis=1),
    }
    out.table("Splits in which", ["", "splits"], [[k, int(v.sum())] for k, v in checks.items()])
