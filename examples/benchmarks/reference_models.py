"""Ordinary trained classifiers, on which the benchmarks judge proofs and defences.

    m = reference_model("cancer-zz4", split=0)
    ag.pgd(m.clf, m.X_test, m.y_test, m.budget).accuracy

MNIST comes from `mnist/mnist_0135.npz` in the folder that ALPHAGAMMA_DATA names. If
ALPHAGAMMA_CACHE names a folder, trained weights are kept there. Run as a script, this trains the
named models, or else all nine, and prints their accuracy.
"""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import real_amplitudes, z_feature_map, zz_feature_map
from sklearn import datasets
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import qiskit_alphagamma as ag

TRAINING = {"epochs": 40, "learning_rate": 0.03, "seed": 0, "progress": False}
HELD_OUT = 200


@dataclass(frozen=True)
class ReferenceModel:
    name: str
    clf: ag.QuantumClassifier
    X_train: np.ndarray
    y_train: np.ndarray
    #: At most HELD_OUT samples.
    X_test: np.ndarray
    y_test: np.ndarray
    #: The attacker's L∞ budget. The features have no bounds.
    budget: float


def _table(load):
    return partial(load, return_X_y=True)


def _selected(X, y, digits):
    kept = np.isin(y, digits)
    return X[kept], np.searchsorted(digits, y[kept])


def _digits(*digits):
    X, y = datasets.load_digits(return_X_y=True)
    return _selected(X / 16, y, digits)


def _mnist(*digits):
    data = np.load(Path(os.environ["ALPHAGAMMA_DATA"], "mnist", "mnist_0135.npz"))
    padded = np.pad(data["images"] / 255, [(0, 0), (2, 2), (2, 2)])
    pixels = padded.reshape(-1, 16, 2, 16, 2).mean(axis=(2, 4)).reshape(-1, 256)
    return _selected(pixels, data["labels"], digits)


def _pca(count, high=1.0, standardise=False):
    first = [StandardScaler()] if standardise else []
    return make_pipeline(*first, PCA(count, svd_solver="full"), MinMaxScaler((0, high)))


def _zz(n, reps, entanglement="full", classes=2):
    readout = ag.Readout.qubits([0, 1], classes) if classes > 2 else None
    encoding = zz_feature_map(n, reps=reps, entanglement=entanglement)
    return ag.QuantumClassifier(encoding, real_amplitudes(n, reps=3), readout=readout)


def _z8():
    return ag.QuantumClassifier(z_feature_map(8), real_amplitudes(8, reps=3))


def _angle(n, classes=2):
    readout = ag.Readout.qubits([0, 1], classes) if classes > 2 else None
    ansatz = ag.strongly_entangling_layers(n, 3)
    return ag.QuantumClassifier(ag.angle_encoding(n), ansatz, readout=readout)


def _amplitude(n):
    return ag.QuantumClassifier(ag.amplitude_encoding(2**n), ag.strongly_entangling_layers(n, 8))


def _ring(circuit):
    for qubit in range(circuit.num_qubits):
        circuit.cx(qubit, (qubit + 1) % circuit.num_qubits)


def _reupload6():
    x, w = ParameterVector("x", 6), ParameterVector("w", 36)
    circuit, weights = QuantumCircuit(6), iter(w)
    for _ in range(3):
        for qubit in range(6):
            circuit.rx(x[qubit], qubit)
            circuit.ry(next(weights), qubit)
            circuit.rz(next(weights), qubit)
        _ring(circuit)
    return ag.QuantumClassifier.from_circuit(circuit, x, w, None)


def _pixels8():
    x, w = ParameterVector("x", 256), ParameterVector("w", 2 * 11 * 8 * 3)
    circuit = QuantumCircuit(8)
    angles = (w[2 * j] * x[j % 256] + w[2 * j + 1] for j in range(len(w) // 2))
    for _ in range(11):
        for qubit in range(8):
            for rotate in (circuit.rz, circuit.ry, circuit.rz):
                rotate(next(angles), qubit)
        _ring(circuit)
    weights = np.random.default_rng(0).normal(0, 0.1, len(w))
    readout = ag.Readout.qubits([0, 1])
    return ag.QuantumClassifier.from_circuit(circuit, x, w, weights, readout=readout)


@dataclass(frozen=True)
class _Recipe:
    data: Callable
    #: A scikit-learn transformer, fitted on the training part; or None.
    transformer: object
    untrained: Callable
    budget: float


_IRIS, _WINE = _table(datasets.load_iris), _table(datasets.load_wine)
_CANCER, _DIGITS = _table(datasets.load_breast_cancer), partial(_digits, 3, 8)
_NINE = {
    "iris-zz4": _Recipe(_IRIS, MinMaxScaler(), partial(_zz, 4, 1, classes=3), 0.04),
    "cancer-zz4": _Recipe(_CANCER, _pca(4, standardise=True), partial(_zz, 4, 2), 0.03),
    "cancer-zz8": _Recipe(_CANCER, _pca(8, standardise=True), partial(_zz, 8, 2, "linear"), 0.02),
    "digits-z8": _Recipe(_DIGITS, _pca(8), _z8, 0.1),
    "digits-angle8": _Recipe(_DIGITS, _pca(8, np.pi), partial(_angle, 8), 0.45),
    "digits-reupload6": _Recipe(_DIGITS, _pca(6), _reupload6, 0.14),
    "digits-amplitude6": _Recipe(_DIGITS, None, partial(_amplitude, 6), 0.14),
    "mnist-amplitude8": _Recipe(partial(_mnist, 3, 5), None, partial(_amplitude, 8), 0.06),
    "mnist-pixels8": _Recipe(partial(_mnist, 0, 1, 3, 5), None, _pixels8, 0.05),
}
_VARIANTS = {
    "wine-zz4": _Recipe(_WINE, _pca(4, standardise=True), partial(_zz, 4, 1, classes=3), 0.04),
    "wine-angle6": _Recipe(_WINE, _pca(6, np.pi, True), partial(_angle, 6, 3), 0.3),
    "digits49-z8": _Recipe(partial(_digits, 4, 9), _pca(8), _z8, 0.13),
    "digits17-angle8": _Recipe(partial(_digits, 1, 7), _pca(8, np.pi), partial(_angle, 8), 0.45),
    "digits59-reupload6": _Recipe(partial(_digits, 5, 9), _pca(6), _reupload6, 0.14),
    "digits59-amplitude6": _Recipe(partial(_digits, 5, 9), None, partial(_amplitude, 6), 0.14),
    "mnist05-amplitude8": _Recipe(partial(_mnist, 0, 5), None, partial(_amplitude, 8), 0.08),
}

NINE = tuple(_NINE)
#: Those that do not re-upload their features.
SEVEN = tuple(name for name in NINE if name not in ("digits-reupload6", "mnist-pixels8"))
#: The same kinds of circuit on other data.
VARIANTS = tuple(_VARIANTS)


def untrained_model(name, split=0):
    """The named model before training, with the data of the split that `split` seeds."""
    recipe = (_NINE | _VARIANTS)[name]
    X, y = recipe.data()
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, test_size=0.35, stratify=y, random_state=split
    )
    if recipe.transformer is not None:
        X_train = recipe.transformer.fit_transform(X_train)
        X_test = recipe.transformer.transform(X_test)
    data = X_train, y_train, X_test[:HELD_OUT], y_test[:HELD_OUT]
    return ReferenceModel(name, recipe.untrained(), *data, recipe.budget)


def reference_model(name, split=0):
    """The named model, trained on the split that `split` seeds."""
    m = untrained_model(name, split)
    folder = os.environ.get("ALPHAGAMMA_CACHE")
    kept = Path(folder, f"{name}-{split}.npy") if folder else None
    if kept and kept.exists():
        clf = m.clf.with_weights(np.load(kept))
    else:
        clf = ag.train(m.clf, m.X_train, m.y_train, **TRAINING)
        if kept:
            np.save(kept, clf.weights)
    return ReferenceModel(name, clf, m.X_train, m.y_train, m.X_test, m.y_test, m.budget)


if __name__ == "__main__":
    for name in sys.argv[1:] or NINE:
        m = reference_model(name)
        print(f"{name:20} accuracy {m.clf.score(m.X_test, m.y_test):.2f}", flush=True)
