"""Classifiers that between them use every part of the file format."""

from functools import cache

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Gate, Parameter
from qiskit.circuit.library import DiagonalGate, PauliEvolutionGate, efficient_su2, zz_feature_map
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import (
    PTM,
    Chi,
    Choi,
    Kraus,
    SparsePauliOp,
    Stinespring,
    SuperOp,
    random_clifford,
    random_quantum_channel,
    random_unitary,
)
from qiskit_aer import noise as aer

import qiskit_alphagamma as ag

LABELS = np.array(["no", "yes", "yes"] * 4)


def inputs(clf, count=12):
    """Inputs without a random generator. The probabilities beside the saved files are for these."""
    width = clf.num_features or 2**clf.num_qubits
    X = np.sin(np.arange(1, 1 + count * width) ** 2.0).reshape(count, width)
    if clf.num_features:
        return X
    states = X + 1j * X[::-1, ::-1]
    return states / np.linalg.norm(states, axis=1, keepdims=True)


def layered(encoding, width=2, **options):
    ansatz = ag.strongly_entangling_layers(width, 2)
    weights = np.cos(np.arange(ansatz.num_parameters))
    return ag.QuantumClassifier(encoding, ansatz, weights, classes=["no", "yes"], **options)


def plain(**options):
    return layered(ag.amplitude_encoding(3), **options)


def protected(clf, **options):
    channel = ag.AlphaGammaChannel(clf, inputs(clf), LABELS, alpha=0.8, gamma=0.11, **options)
    return clf.with_noise(channel)


class MatrixOnly(Gate):
    def __init__(self):
        super().__init__("matrix_only", 2, [])

    def __array__(self, dtype=None, copy=None):
        return random_unitary(4, seed=0).data


def odd_gates():
    x, w, unused = Parameter("x"), Parameter("w"), Parameter("unused")
    block = QuantumCircuit(2, global_phase=x)
    block.crx(x * w + 0.3, 0, 1, label="turn")
    block.barrier()
    block.ry(x.sin() + w - w, 1)
    circuit = QuantumCircuit(3)
    circuit.initialize([0.6, 0.8j], 0)
    circuit.append(block.to_instruction(label="mine"), [0, 2])
    circuit.append(MatrixOnly(), [2, 1])
    circuit.append(random_clifford(2, seed=0), [0, 1])
    circuit.append(PauliEvolutionGate(SparsePauliOp(["XY", "ZI"], [0.4, 0.7]), w), [1, 0])
    circuit.cry(2 * w, 2, 0, ctrl_state=0)
    circuit.pauli("XY", [0, 1])
    circuit.rx(x / x, 0)
    circuit.ry((x - x + 0.3).sin(), 0)
    circuit.ry((x + 0.2).bind({x: 0.1}), 0)
    return ag.QuantumClassifier.from_circuit(
        circuit, [x], [unused, w], [0.1, 0.7], evolution="exact"
    )


def by_hand():
    model = aer.NoiseModel(["u", "cx", "rz", "ry", "unitary"])
    model.add_all_qubit_quantum_error(aer.depolarizing_error(0.07, 2), "cx")
    model.add_quantum_error(aer.amplitude_damping_error(0.2), ["ry", "measure"], [0])
    model.add_all_qubit_quantum_error(
        aer.PauliError(["XZ", "II"], [0.1, 0.9]), "amplitude_encoding"
    )
    model.add_all_qubit_readout_error(aer.ReadoutError([[0.9, 0.1], [0.3, 0.7]]))
    model.add_readout_error(aer.ReadoutError([[0.8, 0.2], [0, 1]]), [1], warnings=False)
    return plain(readout=ag.Readout.parity([1, 0])).with_noise(model)


def on_device():
    backend = GenericBackendV2(3, seed=1)
    encoding, ansatz = zz_feature_map(2, reps=1), efficient_su2(2, reps=1)
    circuit = encoding.compose(ansatz)
    circuit.delay(400_000, 0)
    circuit = transpile(circuit, backend, initial_layout=[2, 0], optimization_level=0)
    circuit.delay(30.5, 2, unit="us")
    parameters = encoding.parameters, ansatz.parameters
    clf = ag.QuantumClassifier.from_circuit(circuit, *parameters, np.cos(np.arange(8)))
    return clf.with_noise(aer.NoiseModel.from_backend(backend))


def odd_error():
    gates, others = QuantumCircuit(1, global_phase=0.3), QuantumCircuit(1)
    gates.append(DiagonalGate([1, 1j]), [0])
    others.initialize([0.6, 0.8])
    others.barrier()
    return aer.QuantumError([(gates, 0.9), (others, 0.1)])


def every_error():
    channel = random_quantum_channel(2, seed=0)
    errors = [
        *(form(channel) for form in (Chi, Choi, Kraus, PTM, Stinespring, SuperOp)),
        aer.PauliError(["XY", "II"], [0.1, 0.9]),
        aer.PauliLindbladError(["Y", "Z"], [0.1, 0.2]),
        aer.thermal_relaxation_error(50, 30, 7, 0.1),
        aer.pauli_error([("X", 0.1), ("Y", 0.2), ("I", 0.7 - 1e-15)]),
        aer.coherent_unitary_error(random_unitary(4, seed=1)),
        aer.ReadoutError([[0.9, 0.1], [0.3, 0.7]]),
        ag.DepolarizingChannel(0.1, 2),
        ag.random_rotation_channel(0.1, 0.9, axis="Y"),
    ]
    return {f"error_{i}_{type(error).__name__}": error for i, error in enumerate(errors)}


@cache
def classifiers():
    effect = random_unitary(4, seed=2).data
    effect = effect * [0.1, 0.4, 0.8, 1] @ effect.conj().T
    twice = ag.DepolarizingChannel(0.2, 1)
    return {
        "odd_gates": odd_gates(),
        "by_hand": by_hand(),
        "on_device": on_device(),
        "povm": plain(readout=ag.Readout.povm([effect, np.eye(4) - effect], [1, 0])),
        "observable": plain(readout=ag.Readout.observable(SparsePauliOp(["XY", "IY"], [1, 0.3]))),
        "stacked": plain().with_noise(twice, order="pre", qubits=[1]).with_noise(twice),
        "post": protected(plain()),
        "pre": protected(layered(ag.angle_encoding(2)), order="pre"),
        "margin": protected(plain(), objective="margin"),
        "on_part": protected(plain(), qubits=[0]),
        "choi": protected(plain(), qubits=[1], order="pre", solver="SCS"),
        "low_rank": protected(layered(None, 7)),
        "retrained": protected(plain()).with_weights(np.arange(12)),
        **{name: plain().with_noise(error) for name, error in every_error().items()},
    }
