"""Where the margin objective beats the paper's, and where it loses.

Usage: python examples/margin_objective.py [breast_cancer.csv]

Without a file, the breast cancer data comes from OpenML. Both channels are fitted on the training
split and attacked on the test split, and each figure is the mean of five splits.
"""

import sys
from functools import partial

import numpy as np
import pandas as pd

import qiskit_alphagamma as ag


def error_under_attack(load, budgets, splits=5):
    """The held-out error under L∞ PGD, with a row for each objective and a column a budget."""
    errors = {"probability": [], "margin": []}
    for seed in range(splits):
        X_train, X_test, y_train, y_test = load(seed=seed)
        # A channel on the whole register replaces the decision, so there is no ansatz to train.
        clf = ag.QuantumClassifier(ag.amplitude_encoding(X_train.shape[1]))
        for objective, rows in errors.items():
            channel = ag.AlphaGammaChannel(
                clf, X_train, y_train, alpha=0.7, gamma=0.15, objective=objective
            )
            rows.append(1 - ag.pgd(clf.with_noise(channel), X_test, y_test, budgets).accuracy)
    means = {objective: np.mean(rows, axis=0) for objective, rows in errors.items()}
    return pd.DataFrame(means, index=pd.Index(budgets, name="budget")).T


def main(path=None):
    frame = None if path is None else pd.read_csv(path)
    table = error_under_attack(
        partial(ag.datasets.load_breast_cancer, frame), [0, 0.02, 0.04, 0.06, 0.08, 0.1]
    )
    table.loc["ratio"] = table.loc["margin"] / table.loc["probability"]
    print("Breast cancer: held-out error", table.round(3), sep="\n")
    table = error_under_attack(partial(ag.datasets.load_iris, "amplitude"), [0, 0.1, 0.125, 0.15])
    print("\nIris: held-out error", table.round(3), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
