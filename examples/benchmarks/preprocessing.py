"""MNIST's 784 pixels → scaler → PCA 8 → angle encoding: the first prediction, and tightness.

Needs ALPHAGAMMA_DATA, as the reference models do. Pass "tightness" to measure that too.
"""

import os
import sys
from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from timing import report, seconds

import qiskit_alphagamma as ag

SAMPLES, HALVINGS = 40, 9
PAIRS = (3, 5), (1, 3), (0, 1)


def untrained(weights=None):
    return ag.QuantumClassifier(ag.angle_encoding(8), ag.strongly_entangling_layers(8, 3), weights)


def pixel_model(digits=(3, 5), scaler=StandardScaler):
    """The fitted steps, the trained classifier behind them, and 200 held-out images."""
    data = np.load(Path(os.environ["ALPHAGAMMA_DATA"], "mnist", "mnist_0135.npz"))
    rows = np.isin(data["labels"], digits)
    X, y = data["images"][rows].reshape(-1, 784) / 255, data["labels"][rows] == digits[1]
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.35, stratify=y, random_state=0)
    steps = make_pipeline(scaler(), PCA(8, random_state=0), MinMaxScaler((0, np.pi))).fit(X)
    clf = untrained().with_preprocessing(steps)
    clf = ag.train(clf, X, y, epochs=40, learning_rate=0.03, progress=False)
    return steps, clf, X_test[:200], y_test[:200]


def attack_radii(clf, X, y, start, **threat):
    """The least budget at which PGD breaks each sample, by bisection above `start`."""
    radii = []
    for x, label, low in zip(X, y, start, strict=True):
        high = 4 * low
        while not ag.pgd(clf, x, label, high, **threat).success[0] and high < 1e3:
            high *= 4
        for _ in range(HALVINGS):
            middle = np.sqrt(low * high)
            is_broken = ag.pgd(clf, x, label, middle, restarts=4, **threat).success[0]
            low, high = (low, middle) if is_broken else (middle, high)
        radii.append(high)
    return np.array(radii)


def tightness(clf, X, y, norm, bounds=None):
    """The median of the certified radius over that of the best attack, on correct samples."""
    rows = np.flatnonzero(clf.predict(X) == y)[:SAMPLES]
    found = ag.certify(clf, X[rows], y[rows], metric=norm, bounds=bounds, progress=False)
    attacked = attack_radii(clf, X[rows], y[rows], found.radius, norm=norm, bounds=bounds)
    return np.median(found.radius / np.minimum(attacked, found.upper))


def main():
    steps, clf, X, _ = pixel_model()
    features = steps.transform(X)
    plain = seconds(lambda: untrained(clf.weights).predict_proba(features))
    whole = seconds(lambda: untrained(clf.weights).with_preprocessing(steps).predict_proba(X))
    detail = f"{1e3 * whole:.1f} ms against {1e3 * plain:.1f} ms"
    report("first prediction: 784 pixels / 8 features", whole / plain, at_most=2, detail=detail)
    for digits in PAIRS if "tightness" in sys.argv else ():
        _, clf, X, y = pixel_model(digits)
        for norm, target in ("l2", 0.85), ("linf", 0.7):
            detail = f"{tightness(clf, X, y, norm, (0, 1)):.2f} with bounds=(0, 1)"
            name = f"tightness in pixels: digits {digits}, {norm}"
            report(name, tightness(clf, X, y, norm), at_least=target, detail=detail)


if __name__ == "__main__":
    main()
