"""Time the robust fit and the fits of ten classes, and measure what product bases keep.

Name parts on the command line to run only those: robust, classes, bases. The last takes some
minutes. `classes` compares with release 0.1.0 if ALPHAGAMMA_RELEASE names a checkout of it, which
adds about a minute.
"""

import os
import subprocess
import sys
from functools import partial

import numpy as np
from reference_models import SEVEN, TRAINING, reference_model
from sklearn.datasets import load_digits
from timing import report, seconds

import qiskit_alphagamma as ag


def robust_fit(m, **options):
    threat = {"objective": "robust", "budget": m.budget, "progress": False}
    return ag.AlphaGammaChannel(m.clf, m.X_train, m.y_train, alpha=1, gamma=0, **threat, **options)


def robust():
    for name in SEVEN:
        m = reference_model(name)
        training = partial(
            ag.train, m.clf, m.X_train, m.y_train, adversarial_budget=m.budget, **TRAINING
        )
        ours, theirs = seconds(partial(robust_fit, m)), seconds(training, min_runs=2)
        detail = f"{ours:.2f} s; {theirs:.2f} s"
        report(
            f"{name}: robust fit / adversarial training", ours / theirs, at_most=1, detail=detail
        )


def ten_classes(objective):
    """1000 noisy digits: enlarged to 256 features for the margin, and else to 784."""
    side, rng = (16 if objective == "margin" else 28), np.random.default_rng(0)
    digits = load_digits()
    source = np.arange(side) * 8 // side
    X = digits.images[:1000, source][:, :, source].reshape(1000, -1) / 16
    clf = ag.QuantumClassifier(
        ag.amplitude_encoding(side**2), readout=ag.Readout.qubits(range(4), 10)
    )
    data = X + 0.05 * rng.random(X.shape), digits.target[:1000]
    # A first fit loads the libraries.
    ag.AlphaGammaChannel(clf, data[0][:10], data[1][:10], alpha=1, gamma=0)
    found = []

    def fit():
        found.append(ag.AlphaGammaChannel(clf, *data, alpha=1, gamma=0, objective=objective))

    return seconds(fit, min_runs=1), found[0].duality_gap


def classes():
    for objective in "probability", "margin":
        ours, gap = ten_classes(objective)
        name, detail = f"10 classes, {objective}: release / now", f"{ours:.2f} s, gap {gap:.0e}"
        if "ALPHAGAMMA_RELEASE" not in os.environ:
            print(f"10 classes, {objective}: {detail}")
            continue
        command = f"from channel_fits import ten_classes; print(*ten_classes({objective!r}))"
        path = os.pathsep.join([os.environ["ALPHAGAMMA_RELEASE"], os.path.dirname(__file__)])
        printed = subprocess.check_output(
            [sys.executable, "-P", "-c", command], env=os.environ | {"PYTHONPATH": path}
        )
        theirs, gap = map(float, printed.split())
        report(name, theirs / ours, at_least=10, detail=f"{detail}; {theirs:.1f} s, gap {gap:.0e}")


def bases():
    print("Held-out accuracy under attack, five splits: undefended, paper's, robust, 4 bases")
    means = []
    for name in SEVEN:
        rows = []
        for split in range(5):
            m = reference_model(name, split)
            paper = ag.AlphaGammaChannel(m.clf, m.X_train, m.y_train, alpha=1, gamma=0)
            channels = paper, robust_fit(m), robust_fit(m, bases=4)
            models = [m.clf, *map(m.clf.with_noise, channels)]
            rows.append([ag.pgd(clf, m.X_test, m.y_test, m.budget).accuracy for clf in models])
        means.append(np.mean(rows, axis=0))
        print(f"{name:20}", *(f"{value:.3f}" for value in means[-1]), flush=True)
    plain, paper, full, shallow = np.mean(means, axis=0)
    print(f"{'mean':20} {plain:.3f} {paper:.3f} {full:.3f} {shallow:.3f}")
    report("gain of 4 bases / unrestricted gain", (shallow - plain) / (full - plain), at_least=0.8)


if __name__ == "__main__":
    for part in robust, classes, bases:
        if not sys.argv[1:] or part.__name__ in sys.argv[1:]:
            part()
