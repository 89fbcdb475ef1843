"""`train(certified_budget=)` against a penalty on the Lipschitz constant, on mnist-pixels8.

The penalty is λ·Σw² over the weights that scale the pixels (Wendlinger, Tscharke and Debus,
arXiv:2404.16154). It gets the same steps and the same falling learning rate, and its best λ is
picked in sight of the held-out result. Pass the seeds of the splits to run.
"""

import sys
from dataclasses import replace

import numpy as np
from reference_models import TRAINING, untrained_model

import qiskit_alphagamma as ag
from qiskit_alphagamma.classifier import model_of
from qiskit_alphagamma.defences.weight_gradient import WeightGradient

PENALTIES, BATCH = (0.01, 0.02, 0.05, 0.1), 32


def with_penalty(m, penalty):
    model, rng = model_of(m.clf), np.random.default_rng(0)
    differentiate, targets = WeightGradient(model), np.eye(m.clf.num_classes)[m.y_train]
    count, mean, square = len(targets), 0, 0
    batches = [
        batch
        for _ in range(TRAINING["epochs"])
        for batch in np.split(rng.permutation(count), range(BATCH, count, BATCH))
    ]
    for step, batch in enumerate(batches, 1):
        wanted = targets[batch] / len(batch)
        gradient = differentiate(model, m.X_train[batch], lambda p, rows, t=wanted: -t[rows] / p)
        gradient[::2] += 2 * penalty * model.weights[::2]
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        rate = TRAINING["learning_rate"] * (1 + np.cos(np.pi * step / len(batches))) / 2
        change = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
        model = replace(model, weights=model.weights - rate * change)
    return m.clf.with_weights(model.weights)


def measure(m, clf):
    verdict = ag.verify(clf, m.X_test, m.y_test, m.budget, progress=False)
    return clf.score(m.X_test, m.y_test), verdict.robust.mean(), 1 - verdict.broken.mean()


def main(splits):
    rows = {}
    for split in splits:
        m = untrained_model("mnist-pixels8", split)
        trained = {f"penalty {penalty}": with_penalty(m, penalty) for penalty in PENALTIES}
        trained["certified_budget"] = ag.train(
            m.clf, m.X_train, m.y_train, **TRAINING | {"certified_budget": m.budget}
        )
        for name, clf in trained.items():
            rows.setdefault(name, []).append(measure(m, clf))
    means = {name: np.mean(found, axis=0) for name, found in rows.items()}
    print(f"{'training':18} clean  proved  attacked")
    for name, values in means.items():
        print(f"{name:18}", *(f"{value:.3f} " for value in values))
    ours = means.pop("certified_budget")[1]
    best = max(values[1] for values in means.values())
    print(f"certified error over the best penalty's: {(1 - ours) / (1 - best):.2f}")


if __name__ == "__main__":
    main([int(seed) for seed in sys.argv[1:]] or range(5))
