"""The benchmark's classifiers, each written once for Qiskit and once for PennyLane."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pennylane as qml
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import efficient_su2, real_amplitudes, z_feature_map, zz_feature_map

import qiskit_alphagamma as ag


@dataclass
class Workload:
    name: str
    circuit: QuantumCircuit
    #: Applies the same gates in PennyLane to features x (..., F) and flat weights w.
    gates: Callable
    samples: int
    #: The least speed-up over the fastest peer.
    target: float

    def __post_init__(self):
        self.features = [p for p in self.circuit.parameters if p.name.startswith("x")]
        self.parameters = [p for p in self.circuit.parameters if not p.name.startswith("x")]
        rng = np.random.default_rng(0)
        self.X = rng.uniform(0.1, 1.5, (self.samples, len(self.features)))
        self.y = np.arange(self.samples) % 2
        self.weights = rng.uniform(0, 2 * np.pi, len(self.parameters))

    def classifier(self):
        return ag.QuantumClassifier.from_circuit(
            self.circuit, self.features, self.parameters, self.weights
        )


def _entangling(name, encoding, embed, layers, samples, target):
    n = encoding.num_qubits

    def gates(x, w):
        embed(x)
        qml.StronglyEntanglingLayers(w.reshape(layers, n, 3), wires=range(n))

    return Workload(
        name, encoding.compose(ag.strongly_entangling_layers(n, layers)), gates, samples, target
    )


def w1():
    def embed(x):
        qml.AmplitudeEmbedding(x, wires=[2, 1, 0], normalize=True)

    return _entangling("W1", ag.amplitude_encoding(8), embed, 40, 200, 5)


def w2(n=8):
    def gates(x, w):
        for _ in range(2):
            for q in range(n):
                qml.Hadamard(q)
                qml.PhaseShift(2 * x[..., q], q)
            for a, b in combinations(range(n), 2):
                qml.IsingZZ(2 * (np.pi - x[..., a]) * (np.pi - x[..., b]), [a, b])
        for layer in range(4):
            for q in range(n - 2, -1, -1) if layer else ():
                qml.CNOT([q, q + 1])
            for q in range(n):
                qml.RY(w[n * layer + q], q)

    return Workload(
        "W2", zz_feature_map(n, reps=2).compose(real_amplitudes(n, reps=3)), gates, 256, 4
    )


def w3():
    return _entangling(
        "W3", ag.angle_encoding(12), lambda x: qml.AngleEmbedding(x, range(12)), 6, 256, 2
    )


def reuploading(n=6, layers=5):
    x, w = ParameterVector("x", n), ParameterVector("w", 3 * n * layers)
    circuit = QuantumCircuit(n)
    for i in range(n * layers):
        circuit.ry(w[3 * i] * x[i % n] + w[3 * i + 1], i % n)
        circuit.crx(w[3 * i + 2], i % n, (i + 1) % n)

    def gates(x, w):
        for i in range(n * layers):
            qml.RY(w[3 * i] * x[..., i % n] + w[3 * i + 1], i % n)
            qml.CRX(w[3 * i + 2], [i % n, (i + 1) % n])

    return Workload("re-uploading, 6 qubits", circuit, gates, 256, 2)


def reuploading_layers(n=7, layers=4):
    x, w = ParameterVector("x", n), ParameterVector("w", 2 * n * layers)
    circuit = QuantumCircuit(n)
    for layer in range(layers):
        for q in range(n):
            circuit.rx(x[(q + layer) % n], q)
            circuit.ry(w[2 * (n * layer + q)], q)
            circuit.rz(w[2 * (n * layer + q) + 1], q)
        for q in range(n):
            circuit.cx(q, (q + 1) % n)

    def gates(x, w):
        for layer in range(layers):
            for q in range(n):
                qml.RX(x[..., (q + layer) % n], q)
                qml.RY(w[2 * (n * layer + q)], q)
                qml.RZ(w[2 * (n * layer + q) + 1], q)
            for q in range(n):
                qml.CNOT([q, (q + 1) % n])

    return Workload("re-uploading, 7 qubits", circuit, gates, 256, 2)


def su2(name, n, reps, samples):
    def gates(x, w):
        for q in range(n):
            qml.Hadamard(q)
            qml.PhaseShift(2 * x[..., q], q)
        for layer in range(reps + 1):
            for q in range(-1, n - 1) if layer else ():
                qml.CNOT([q % n, q + 1])
            for q in range(n):
                qml.RY(w[2 * n * layer + q], q)
                qml.RZ(w[2 * n * layer + n + q], q)

    ansatz = efficient_su2(n, reps=reps, entanglement="circular")
    return Workload(name, z_feature_map(n, reps=1).compose(ansatz), gates, samples, 2)


def sixteen_qubits():
    return su2("16 qubits", 16, 2, 32)


def one_sample():
    return su2("one sample, 10 qubits", 10, 3, 1)


def one_tiny_sample():
    return su2("one sample, 4 qubits", 4, 2, 1)


ALL = [w1, w2, w3, reuploading, reuploading_layers, sixteen_qubits, one_sample, one_tiny_sample]
