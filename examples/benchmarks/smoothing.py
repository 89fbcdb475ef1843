"""What smoothing proves in L2, beside what the paper's channel keeps under attack.

Both have that channel; the smoothed classifier's is fitted under its noise. Pass the number of
splits to average over, 1 by default.
"""

import sys

import numpy as np
from reference_models import reference_model

import qiskit_alphagamma as ag

BUDGETS, SIGMA, DRAWS = [0.04, 0.08, 0.12], 0.06, 2000


def measure(name, split):
    m = reference_model(name, split)
    paper, smoothed = (
        clf.with_noise(ag.AlphaGammaChannel(clf, m.X_train, m.y_train, alpha=1, gamma=0))
        for clf in (m.clf, ag.smooth(m.clf, SIGMA))
    )
    kept = ag.pgd(paper, m.X_test, m.y_test, BUDGETS, norm="l2").accuracy
    proved = ag.certify(smoothed, m.X_test, m.y_test, metric="l2", draws=DRAWS, progress=False)
    return kept, proved.accuracy(BUDGETS)


if __name__ == "__main__":
    splits = int(sys.argv[1]) if len(sys.argv) > 1 else 1
    for name in "cancer-zz4", "cancer-zz8":
        kept, proved = np.mean([measure(name, split) for split in range(splits)], axis=0).round(3)
        print(f"{name}: paper's channel under attack {kept}, smoothed and certified {proved}")
