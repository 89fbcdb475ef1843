"""How many of the default attack's survivors fall to a search with over 20 times its work.

The search is `pgd` with 600 restarts and other seeds, then a plain ascent that shares no code with
it. Each model is attacked at its budget and at twice that. L2 budgets are √features / 2 times the
L∞ ones. Pass model names to run only those.
"""

import sys
import time

import numpy as np
from reference_models import NINE, reference_model

import qiskit_alphagamma as ag

SAMPLES, PLAIN_STARTS, PLAIN_STEPS = 60, 8, 30


def plain_ascent(clf, X, y, budget, norm):
    """Which samples a fixed schedule of steps on the cross-entropy breaks, from random starts."""
    origins, labels = X.repeat(PLAIN_STARTS, axis=0), y.repeat(PLAIN_STARTS)

    def unit(rows):
        lengths = np.linalg.norm(rows, axis=1, keepdims=True)
        return np.sign(rows) if norm == "linf" else rows / np.maximum(lengths, 1e-300)

    offsets = unit(np.random.default_rng(2).normal(size=origins.shape))
    for length in np.geomspace(1, 0.01, PLAIN_STEPS):
        offsets += length * unit(clf.loss_gradient(origins + budget * offsets, labels))
        lengths = abs(offsets) if norm == "linf" else np.linalg.norm(offsets, axis=1)[:, None]
        offsets /= np.maximum(lengths, 1)
    return (clf.predict(origins + budget * offsets) != labels).reshape(len(X), -1).any(axis=1)


if __name__ == "__main__":
    totals = {"linf": np.zeros(2, int), "l2": np.zeros(2, int)}
    for name in sys.argv[1:] or NINE:
        m = reference_model(name)
        X, y = m.X_test[:SAMPLES], m.y_test[:SAMPLES]
        for norm, factor in ("linf", 1), ("l2", X.shape[1] ** 0.5 / 2):
            for budget in factor * m.budget * np.array([1, 2]):
                start = time.process_time()
                standing = ~ag.pgd(m.clf, X, y, budget, norm=norm).success
                seconds, fallen = time.process_time() - start, 0
                if standing.any():
                    arguments = m.clf, X[standing], y[standing], budget
                    longer = ag.pgd(*arguments, norm=norm, steps=300, restarts=600, seed=1)
                    fallen = np.sum(longer.success | plain_ascent(*arguments, norm))
                totals[norm] += fallen, standing.sum()
                print(
                    f"{name:20} {norm:4} {budget:.3f}: {fallen} of {standing.sum()} survivors "
                    f"fall; the default took {seconds:.2f} s",
                    flush=True,
                )
    for norm, (fallen, standing) in totals.items():
        print(f"{norm}: {fallen} of {standing} survivors fall")
