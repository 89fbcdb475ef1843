"""Foolbox, through `to_torch`, against `pgd` and `certify` on the reference models.

    python foolbox_attacks.py [samples to certify] [model ...]

Foolbox's accuracy is the share that survives all of its attacks. Each point that it finds is
evaluated afresh, and a certificate is broken if such a point lies inside its radius.
"""

import sys

import numpy as np
import torch
from foolbox import PyTorchModel, attacks
from reference_models import NINE, reference_model

import qiskit_alphagamma as ag

RESTARTS = 5
ATTACKS = {
    "linf": (np.inf, attacks.LinfPGD(rel_stepsize=0.1), attacks.LinfDeepFoolAttack()),
    "l2": (2, attacks.L2PGD(rel_stepsize=0.1), attacks.L2DeepFoolAttack()),
}


def nearest_found(clf, X, y, norm, budget):
    """Each sample's distance to the nearest point of another label that Foolbox finds."""
    order, descent, minimal = ATTACKS[norm]
    model = PyTorchModel(ag.to_torch(clf).requires_grad_(False), bounds=(-100, 100))
    samples = torch.tensor(X), torch.tensor(y)
    found = [descent.run(model, *samples, epsilon=budget).numpy() for _ in range(RESTARTS)]
    found.append(minimal.run(model, *samples).numpy())
    distances = [
        np.where(clf.predict(points) != y, np.linalg.norm(points - X, order, axis=1), np.inf)
        for points in (X, *found)
    ]
    return np.min(distances, axis=0)


def main(certified, names):
    torch.manual_seed(0)
    print("model              norm  budget    pgd  Foolbox  broken  least distance/radius")
    for name in names:
        m = reference_model(name)
        X, y = m.X_test, m.y_test
        for norm, budget in (("linf", m.budget), ("l2", m.budget * X.shape[1] ** 0.5 / 1.5)):
            nearest = nearest_found(m.clf, X, y, norm, budget)
            ours = ag.pgd(m.clf, X, y, budget, norm=norm).accuracy
            theirs = np.mean(nearest > budget * (1 + 1e-9))
            rows = slice(certified)
            radius = ag.certify(m.clf, X[rows], y[rows], metric=norm, progress=False).radius
            ratios = nearest[rows][radius > 0] / radius[radius > 0]
            print(
                f"{name:18} {norm:5} {budget:6.3f} {ours:6.3f} {theirs:8.3f} "
                f"{(ratios < 1).sum():3}/{len(ratios):<3} {ratios.min():10.3f}",
                flush=True,
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else None, sys.argv[2:] or NINE)
