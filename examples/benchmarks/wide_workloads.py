"""Wide, shallow classifiers and deep ones, as (encoding, ansatz, the qubit that is read)."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.library import efficient_su2, real_amplitudes, z_feature_map, zz_feature_map

import qiskit_alphagamma as ag


def ry_encoding(n):
    circuit = QuantumCircuit(n)
    for qubit, feature in enumerate(ParameterVector("x", n)):
        circuit.ry(feature, qubit)
    return circuit


def layered(n, layers, gate="cx"):
    """RY and RZ on every qubit before each layer of pairs, and after the last."""
    circuit, w = QuantumCircuit(n), iter(ParameterVector("w", 2 * n * (len(layers) + 1)))
    for pairs in [*layers, []]:
        for qubit in range(n):
            circuit.ry(next(w), qubit)
            circuit.rz(next(w), qubit)
        for pair in pairs:
            getattr(circuit, gate)(*pair)
    return circuit


def brickwork(n=100, layers=4):
    pairs = [(q, q + 1) for start in (0, 1) for q in range(start, n - 1, 2)]
    return ry_encoding(n), layered(n, [pairs] * layers), n // 2


def chains(n, layers):
    return ry_encoding(n), layered(n, [[(q, q + 1) for q in range(n - 1)]] * layers), n - 1


def su2(n=20, reps=3, entanglement="reverse_linear"):
    return z_feature_map(n, reps=1), efficient_su2(n, reps=reps, entanglement=entanglement), 0


def qcnn(n=64, *, on_line=True):
    """The convolutional network of qiskit-machine-learning's tutorial 11.

    The tutorial convolves on a ring, and pools the first half of the qubits into the second. That
    is out of reach at 64 qubits (docs/wide.md), so `on_line` opens the ring and pools neighbours.
    """
    circuit, alive = QuantumCircuit(n), list(range(n))

    def turn(a, b):
        angles = [Parameter(f"w{circuit.num_parameters + i:04}") for i in range(3)]
        circuit.rz(-np.pi / 2, b)
        circuit.cx(b, a)
        circuit.rz(angles[0], a)
        circuit.ry(angles[1], b)
        circuit.cx(a, b)
        circuit.ry(angles[2], b)

    while len(alive) > 1:
        pairs = list(zip(alive[::2], alive[1::2], strict=True))
        following = alive[2::2] if on_line else [*alive[2::2], alive[0]]
        for a, b in [*pairs, *zip(alive[1::2], following, strict=False)]:
            turn(a, b)
            circuit.cx(b, a)
            circuit.rz(np.pi / 2, a)
        half = len(alive) // 2
        sources, alive = (alive[::2], alive[1::2]) if on_line else (alive[:half], alive[half:])
        for a, b in zip(sources, alive, strict=True):
            turn(a, b)
    return z_feature_map(n), circuit, n - 1


def zz_chain(n=40):
    return zz_feature_map(n, reps=1, entanglement="linear"), real_amplitudes(n, reps=2), 0


def grid(side=7):
    """One round of CZ gates along each of the four directions of a square lattice."""
    sites = np.arange(side**2).reshape(side, side)
    layers = [
        [(int(line[i]), int(line[i + 1])) for line in lines for i in range(start, side - 1, 2)]
        for start in (0, 1)
        for lines in (sites, sites.T)
    ]
    return ry_encoding(side**2), layered(side**2, layers + layers[:2], "cz"), side**2 // 2


def ring(n=60):
    return su2(n, 2, "circular")


def deep(n, layers=6):
    return ag.angle_encoding(n), ag.strongly_entangling_layers(n, layers), 0


def w2():
    return zz_feature_map(8, reps=2), real_amplitudes(8, reps=3), 0
