"""How near `certify` and `verify` come to the attack with default settings, and at what cost.

    python tightness.py            the cost, in gradients, on a few samples of each reference model
    python tightness.py full       tightness on 40 samples and the unknown share of 60, as well
    python tightness.py features   tightness from 4 to 16 features

Names of models may follow. Tightness is the median of the radius over the least budget at which
`certify`'s own attack or `pgd` succeeds. The L2 budget is the median of that least budget.
"""

import sys
import time
from functools import partial

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import real_amplitudes, zz_feature_map
from reference_models import NINE, TRAINING, ReferenceModel, reference_model
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from timing import report

import qiskit_alphagamma as ag

STACKED = "digits-stacked16"


def digits_model(name, clf, digits, transformer, budget):
    X, y = load_digits(return_X_y=True)
    X, y = X[np.isin(y, digits)] / 16, y[np.isin(y, digits)] == digits[1]
    X, X_test, y, y_test = train_test_split(X, y * 1, test_size=0.35, stratify=y, random_state=0)
    features = transformer(X)
    X, X_test = features(X), features(X_test)
    return ReferenceModel(name, ag.train(clf, X, y, **TRAINING), X, y, X_test, y_test, budget)


def stacked_model(digits=(2, 6)):
    """The shape of Abstract-VQC's model: each qubit takes a column of a 4 × 4 image, in radians."""
    x, encoding = ParameterVector("x", 16), QuantumCircuit(4)
    encoding.h(range(4))
    for index, pixel in enumerate(x):
        (encoding.rz if index // 4 % 2 else encoding.rx)(pixel, index % 4)
    clf = ag.QuantumClassifier(encoding, real_amplitudes(4, "circular", reps=2))

    def pooled(X):
        return 2 * np.pi * X.reshape(-1, 4, 2, 4, 2).mean(axis=(2, 4)).reshape(-1, 16)

    return digits_model(STACKED, clf, digits, lambda _: pooled, 0.3)


def width_model(kind, count):
    """Digits 3 and 8 in `count` principal components. Past 8, a qubit takes two of them."""
    width, x = count if count <= 8 else count // 2, ParameterVector("x", count)
    encoding = QuantumCircuit(width)
    for layer, start in enumerate(range(0, count, width)):
        if kind == "zz":
            block = zz_feature_map(width, reps=2 if count == width else 1, entanglement="linear")
            encoding.compose(block.assign_parameters(x[start : start + width]), inplace=True)
        else:
            for qubit in range(width):
                (encoding.rx if layer else encoding.ry)(x[start + qubit], qubit)
    steps = make_pipeline(PCA(count), MinMaxScaler((0, 1 if kind == "zz" else np.pi)))
    clf = ag.QuantumClassifier(encoding, real_amplitudes(width, reps=3))
    return digits_model(f"{kind}, {count}", clf, (3, 8), lambda X: steps.fit(X).transform, 0.0)


def correct(m, count):
    rows = np.flatnonzero(m.clf.predict(m.X_test) == m.y_test)[:count]
    return m.X_test[rows], m.y_test[rows]


def attacked_radii(clf, X, y, found, norm):
    """The least of `found.upper` and of eight budgets below it at which PGD succeeds."""
    least = found.upper.copy()
    for row in np.flatnonzero(np.isfinite(least)):
        budgets = np.linspace(found.radius[row], least[row], 8, endpoint=False)
        broken = ag.pgd(clf, X[row], y[[row]], budgets, norm=norm).success[:, 0]
        assert not broken[0], "PGD has broken a certificate"
        least[row] = budgets[broken].min(initial=least[row])
    return least


def processor_time(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def certified(m, norm, count):
    """Samples, their certificate, and the gradients of a batch that each one took."""
    X, y = correct(m, count)
    batch = np.resize(X, (512, X.shape[1])), np.resize(y, 512)
    gradient = min(processor_time(m.clf.loss_gradient, *batch)[1] for _ in range(5)) / 512
    certify = partial(ag.certify, m.clf, metric=norm, progress=False)
    certify(X[:4], y[:4])
    found, taken = processor_time(certify, X, y)
    return X, y, found, taken / len(X) / gradient


def measure(m, norm):
    X, y, found, cost = certified(m, norm, 40)
    attacked = attacked_radii(m.clf, X, y, found, norm)
    first = ag.certify(m.clf, X, y, metric=norm, work=0).radius
    line = f"{m.name:<20}{norm:<6}first {np.median(first / attacked):.2f}  "
    line += f"tightness {np.median(found.radius / attacked):.2f}  gradients {cost:6.0f}"
    if m.budget:
        budget = m.budget if norm == "linf" else np.median(attacked)
        result = ag.verify(m.clf, m.X_test[:60], m.y_test[:60], budget, norm=norm, progress=False)
        line += f"  at {budget:.3f}: robust {result.robust.mean():.2f}"
        line += f", unknown {result.unknown.mean():.2f}"
    print(line, flush=True)


def main(mode="cost", *names):
    if mode == "features":
        models = (width_model(kind, n) for kind in ("angle", "zz") for n in (4, 6, 8, 12, 16))
    else:
        names = names or (*NINE, STACKED)
        models = (stacked_model() if name == STACKED else reference_model(name) for name in names)
    for m in models:
        for norm in "linf", "l2":
            if mode == "cost":
                cost = certified(m, norm, 16)[3]
                report(f"{m.name}, {norm}: certify / gradient", cost, at_most=20_000)
            else:
                measure(m, norm)


if __name__ == "__main__":
    main(*sys.argv[1:])
