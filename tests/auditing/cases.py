"""Small classifiers and data for the tests of audits and sweeps."""

from functools import cache

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

import qiskit_alphagamma as ag


def clusters(num_features, sizes=(36, 24), spread=0.35, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    centres = rng.normal(size=(len(sizes), num_features))
    return centres[y] + spread * rng.normal(size=(len(y), num_features)), y


def with_random_weights(encoding, num_qubits=2, **options):
    ansatz = ag.strongly_entangling_layers(num_qubits, 1)
    weights = np.random.default_rng(1).uniform(0, 6, ansatz.num_parameters)
    return ag.QuantumClassifier(encoding, ansatz, weights, **options)


def amplitude(**options):
    return with_random_weights(ag.amplitude_encoding(4), **options)


def three_classes():
    """Class 0 has two of the four outcomes."""
    return amplitude(readout=ag.Readout.qubits([0, 1], 3)), *clusters(4, (20, 16, 12))


def reuploading():
    x, w, circuit = ParameterVector("x", 2), ParameterVector("w", 2), QuantumCircuit(2)
    for weight in w:
        circuit.rx(x[0], 0)
        circuit.ry(x[1], 1)
        circuit.cx(1, 0)
        circuit.ry(weight, 0)
    return ag.QuantumClassifier.from_circuit(circuit, x, w, [0.4, 1.3]), *clusters(2, (12, 12))


@cache
def default_report():
    """An audit of an untrained classifier, with no other argument."""
    clf = ag.QuantumClassifier(ag.amplitude_encoding(4), ag.strongly_entangling_layers(2, 1))
    X, y = clusters(4)
    return ag.audit(clf, X, np.array(["no", "yes"])[y])
