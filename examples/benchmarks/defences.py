"""`defend` against the plain defences: held-out accuracy, as the mean over five splits.

    python defences.py [--splits N] [--prove N] [MODEL ...]

`--prove` runs `verify` on that many held-out samples of each split. If ALPHAGAMMA_CACHE names a
folder, the figures of the plain defences are kept there.
"""

import argparse
import json
import os
import time
from pathlib import Path

import pandas as pd
from reference_models import SEVEN, reference_model

import qiskit_alphagamma as ag

PLAIN = ["undefended", "paper", "margin", "adversarial"]


def attacked(m, clf):
    return ag.pgd(clf, m.X_test, m.y_test, m.budget).accuracy


def plain_defences(m, split):
    folder = os.environ.get("ALPHAGAMMA_CACHE")
    kept = Path(folder, f"{m.name}-{split}-defences.json") if folder else None
    if kept and kept.exists():
        return json.loads(kept.read_text())
    data = m.clf, m.X_train, m.y_train
    paper, margin = (
        m.clf.with_noise(ag.AlphaGammaChannel(*data, alpha=1, gamma=0, objective=objective))
        for objective in ("probability", "margin")
    )
    trained = ag.train(
        *data, epochs=20, learning_rate=0.01, adversarial_budget=m.budget, progress=False
    )
    row = dict(zip(PLAIN, [attacked(m, c) for c in (m.clf, paper, margin, trained)], strict=True))
    row["clean before"] = m.clf.score(m.X_test, m.y_test)
    if kept:
        kept.write_text(json.dumps(row))
    return row


def measure(name, split, prove):
    m = reference_model(name, split)
    row, start = plain_defences(m, split), time.process_time()
    result = ag.defend(m.clf, m.X_train, m.y_train, m.budget, progress=False)
    row["seconds"], clf = time.process_time() - start, result.classifier
    row |= {"clean after": clf.score(m.X_test, m.y_test), "defended": attacked(m, clf)}
    if prove:
        found = ag.verify(clf, m.X_test[:prove], m.y_test[:prove], m.budget, progress=False)
        row |= {"proved": found.robust.mean(), "unknown": found.unknown.mean()}
    figures = ", ".join(f"{key} {value:.3f}" for key, value in row.items())
    print(f"{name} {split}: {result.name}; {figures}", flush=True)
    return row | {"model": name}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=SEVEN)
    parser.add_argument("--splits", type=int, default=5)
    parser.add_argument("--prove", type=int, default=0)
    given = parser.parse_args()
    rows = [measure(n, split, given.prove) for n in given.models for split in range(given.splits)]
    table = pd.DataFrame(rows).groupby("model", sort=False).mean()
    table["best plain"] = table[PLAIN].max(axis=1)
    table.loc["mean"] = table.mean()
    print(table.round(3).to_string())
    errors = 1 - table.loc["mean"]
    for other in "paper", "best plain":
        print(f"error under attack / {other}: {errors['defended'] / errors[other]:.2f}")
