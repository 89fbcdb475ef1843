"""Train a 100-qubit classifier on 10 × 10 images, attack it, certify it, and deploy it.

The images are the digits 3 and 5 of MNIST (LeCun, Cortes and Burges), from `mnist/mnist_0135.npz`
in the folder that ALPHAGAMMA_DATA names, or else from OpenML. The device is a fake one of 127
qubits from qiskit-ibm-runtime: no service is contacted.
"""

import os
from pathlib import Path

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit_ibm_runtime.fake_provider import FakeSherbrooke
from sklearn.datasets import fetch_openml
from sklearn.model_selection import train_test_split

import qiskit_alphagamma as ag

WIDTH, READ, BUDGET = 100, 50, 0.03


def digits():
    """1000 images, cropped to their middle 20 × 20 pixels and averaged to 10 × 10."""
    if folder := os.environ.get("ALPHAGAMMA_DATA"):
        data = np.load(Path(folder, "mnist", "mnist_0135.npz"))
        images, labels = data["images"], data["labels"]
    else:
        images, labels = fetch_openml("mnist_784", version=1, return_X_y=True, as_frame=False)
    kept = np.flatnonzero(np.isin(labels.astype(int), [3, 5]))[:1000]
    middles = images[kept].reshape(-1, 28, 28)[:, 4:24, 4:24] / 255
    pixels = middles.reshape(-1, 10, 2, 10, 2).mean(axis=(2, 4)).reshape(-1, WIDTH)
    return pixels, labels[kept].astype(int)


def untrained():
    """One pixel on each qubit, and two chains of gates that meet at the qubit that is read."""
    encoding, ansatz = QuantumCircuit(WIDTH), QuantumCircuit(WIDTH)
    weights = iter(ParameterVector("w", 4 * WIDTH))
    for qubit, pixel in enumerate(ParameterVector("x", WIDTH)):
        encoding.ry(1.5 * pixel, qubit)
        ansatz.ry(next(weights), qubit)
    links = [(q, q + 1) for q in range(READ)] + [(q, q - 1) for q in range(WIDTH - 1, READ, -1)]
    for outer, inner in links:
        ansatz.cx(inner, outer)
        ansatz.ry(next(weights), inner)
        ansatz.ry(next(weights), outer)
        ansatz.cx(outer, inner)
        ansatz.ry(next(weights), inner)
    # From random angles of full size, the gradients of so long a chain vanish.
    start = np.random.default_rng(0).normal(0, 0.1, ansatz.num_parameters)
    return ag.QuantumClassifier(encoding, ansatz, readout=ag.Readout.qubits([READ]), weights=start)


def judge(name, clf, X, y):
    attacked = ag.pgd(clf, X, y, budget=BUDGET, bounds=(0, 1)).accuracy
    radius = ag.certify(clf, X, y, metric="linf", bounds=(0, 1), work=0).radius
    print(
        f"{name}: accuracy {clf.score(X, y):.2f}; at an L∞ budget of {BUDGET}, {attacked:.2f} "
        f"under attack and {np.mean(radius > BUDGET):.2f} certified"
    )


def main():
    X, y = digits()
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=200, random_state=0)
    clf = ag.train(untrained(), X_train, y_train, epochs=30, learning_rate=0.02)
    judge("Without noise", clf, X_test, y_test)

    deployment = ag.deploy(clf, FakeSherbrooke())
    pubs = deployment.pubs(X_test, shots=4000)
    print(
        f"For {deployment.backend_name}: {len(pubs)} ISA circuit of {pubs[0][0].num_qubits} "
        f"qubits, with {deployment.two_qubit_gates} two-qubit gates"
    )
    judge("Under the device's noise", deployment.classifier, X_test, y_test)


if __name__ == "__main__":
    main()
