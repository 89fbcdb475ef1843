"""`defend(backend=)` on a fake device: held-out accuracy under attack, before and after.

    python device_defence.py [--splits N] [--samples N] [--backend FakeName] [MODEL ...]

The attack runs on the exact model of the device. The majority of SHOTS shots is drawn from that
model's probabilities at the attack's worst point for each sample.
"""

import argparse
import time

import numpy as np
import pandas as pd
from qiskit_ibm_runtime import fake_provider
from reference_models import reference_model

import qiskit_alphagamma as ag

MODELS, SHOTS, REPEATS = ["iris-zz4", "cancer-zz4", "digits-angle8"], 4000, 50


def judge(clf, backend, X, y, budget):
    deployment = ag.deploy(clf, backend)
    # Density matrices of 8 qubits are slow.
    effort = {"restarts": 2} if clf.num_qubits > 6 else {}
    attack = ag.pgd(deployment.classifier, X, y, budget, **effort)
    probabilities = deployment.classifier.predict_proba(attack.inputs)
    counts = np.random.default_rng(0).multinomial(SHOTS, probabilities, (REPEATS, len(X)))
    # The attack stops at its first success, where shots would often undo it: count those as lost.
    majority = (counts.argmax(axis=2) == y) & ~attack.success
    return {"exact": attack.accuracy, "shots": majority.mean(), "gates": deployment.two_qubit_gates}


def measure(name, split, backend, samples):
    m, start = reference_model(name, split), time.process_time()
    result = ag.defend(m.clf, m.X_train, m.y_train, m.budget, backend=backend, progress=False)
    row = {"model": name, "seconds": time.process_time() - start}
    for when, clf in ("before", m.clf), ("after", result.classifier):
        found = judge(clf, backend, m.X_test[:samples], m.y_test[:samples], m.budget)
        row |= {f"{key} {when}": value for key, value in found.items()}
    print(f"{name} {split}: {result.name}, {row['exact after']:.3f}", flush=True)
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--splits", type=int, default=1)
    parser.add_argument("--samples", type=int, default=200)
    parser.add_argument("--backend", default="FakeGuadalupeV2")
    given = parser.parse_args()
    backend = getattr(fake_provider, given.backend)()
    rows = [
        measure(name, split, backend, given.samples)
        for name in given.models
        for split in range(given.splits)
    ]
    table = pd.DataFrame(rows).groupby("model", sort=False).mean()
    table.loc["mean"] = table.mean()
    print(table.round(3).to_string())
