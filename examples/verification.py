"""How many samples `verify` leaves undecided, on the paper's four models and on a ZZ feature map.

Each model is verified on its test set, without noise and with the optimal channel, at evenly
spaced budgets from zero to the one at which an attack halves its accuracy. The breast cancer and
Pima data come from OpenML, or from the folder `tabular` under $ALPHAGAMMA_DATA.
"""

import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
from qiskit.circuit.library import real_amplitudes, zz_feature_map

import qiskit_alphagamma as ag

BUDGETS = 11


def table(name):
    folder = os.environ.get("ALPHAGAMMA_DATA")
    return pd.read_csv(Path(folder, "tabular", name)) if folder else None


def paper_models():
    """The models of the paper's Table I, each with its data."""
    iris, amplitude = ag.datasets.load_iris, ag.amplitude_encoding
    cancer = ag.datasets.load_breast_cancer(table("breast_w.csv"))
    pima = ag.datasets.load_pima(table("pima_diabetes.csv"))
    for name, data, encoding, layers, batch_size, learning_rate, epochs in [
        ("Iris, amplitude", iris("amplitude"), amplitude(3), 2, 30, 0.05, 100),
        ("Iris, angle", iris("angle"), ag.angle_encoding(3), 2, 30, 0.01, 100),
        ("breast cancer", cancer, amplitude(8), 40, 16, 0.0005, 10),
        ("Pima", pima, amplitude(8), 16, 16, 0.005, 10),
    ]:
        ansatz = ag.strongly_entangling_layers(encoding.num_qubits, layers)
        options = {"batch_size": batch_size, "learning_rate": learning_rate, "epochs": epochs}
        clf = ag.QuantumClassifier(encoding, ansatz)
        yield name, ag.train(clf, data.X_train, data.y_train, seed=0, **options), data


def halving_budget(clf, X, y, norm):
    """The least budget at which PGD leaves half of the clean accuracy, to within 0.1%."""
    low, high, half = 1e-6, 10.0, clf.score(X, y) / 2
    while high > 1.001 * low:
        middle = np.sqrt(low * high)
        if ag.pgd(clf, X, y, middle, norm=norm).accuracy <= half:
            high = middle
        else:
            low = middle
    return high


def report(name, clf, X, y, norm, budgets=BUDGETS):
    largest, start = halving_budget(clf, X, y, norm), time.perf_counter()
    unknown = [
        ag.verify(clf, X, y, budget, norm=norm).unknown.mean()
        for budget in np.linspace(0, largest, budgets)
    ]
    seconds = (time.perf_counter() - start) / budgets
    shares = " ".join(f"{100 * share:4.1f}" for share in unknown)
    print(
        f"{name:<34}{norm:<6}{largest:>8.4f}{seconds:>9.3f}{max(unknown):>8.1%}   {shares}",
        flush=True,
    )


def main():
    print(f"{'model':<34}{'norm':<6}{'halved':>8}{'s/budget':>9}{'worst':>8}   % unknown by budget")
    for name, clf, (X_train, X_test, y_train, y_test) in paper_models():
        variants = {name: clf}
        for objective in "probability", "margin":
            options = {"alpha": 0.7, "gamma": 0.15, "objective": objective}
            channel = ag.AlphaGammaChannel(clf, X_train, y_train, **options)
            variants[f"  {objective} channel"] = clf.with_noise(channel)
        for label, variant in variants.items():
            for norm in "linf", "l2":
                report(label, variant, X_test, y_test, norm)

    # Random weights and features, with the classifier's own predictions as labels.
    rng, ansatz = np.random.default_rng(0), real_amplitudes(8, reps=3)
    weights = rng.uniform(0, 2 * np.pi, ansatz.num_parameters)
    clf = ag.QuantumClassifier(zz_feature_map(8, reps=2), ansatz, weights)
    X = rng.uniform(0, np.pi, (256, 8))
    report("ZZ feature map, 8 qubits", clf, X, clf.predict(X), "linf", budgets=6)


if __name__ == "__main__":
    main()
