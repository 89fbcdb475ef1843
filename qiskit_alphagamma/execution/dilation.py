"""Stages and input states as circuits that Aer runs at any width.

Aer may turn every error it is given into a 4ⁿ × 4ⁿ matrix. So no error here has more than two
qubits: all that is wide is a gate, and ancillas carry what must be remembered. Each circuit has the
stage's own qubits first and then its ancillas, which it takes and leaves in |0⟩.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache, singledispatch

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Instruction, Reset
from qiskit.circuit.library import CXGate, CYGate, CZGate, IGate, ZGate
from qiskit_aer.noise import QuantumError

from ..channels.mixtures import kraus_circuit
from ..operators.arrays import Array, index_bits, qubit_count
from ..operators.stages import Depolarizer, LocalChannel, MeasurePrepare, Stage
from .ideal_gates import change_basis, pad, prepare, spread
from .naimark import write_outcome

_NEGLIGIBLE_POPULATION = 1e-14


@cache
def _random_choice(*operations: type[Instruction]) -> Instruction:
    """One of `operations`, each equally likely. Inside an error, it escapes a device's noise."""
    chance = 1 / len(operations)
    return QuantumError([(operation(), chance) for operation in operations]).to_instruction()


def _reset(circuit: QuantumCircuit, qubits: Iterable[int]) -> None:
    for qubit in qubits:
        circuit.append(_random_choice(Reset), [qubit])


def _depolarize(circuit: QuantumCircuit, probability: float, qubits: range, coin: int) -> None:
    """Toss `coin`, and where it shows 1, apply a random Pauli to each of `qubits`."""
    if probability > 0:
        spread(circuit, np.array([[1 - probability, probability]]), [coin])
        for qubit in qubits:
            circuit.append(_random_choice(IGate, CXGate, CYGate, CZGate), [coin, qubit])
        _reset(circuit, [coin])


@singledispatch
def dilate(stage: Stage) -> QuantumCircuit:
    """A circuit that applies `stage` to its first qubits."""
    raise TypeError(f"No circuit is known for {type(stage).__name__}.")


# In a circuit, unlike in an error, Kraus operators are applied as they are.
dilate.register(LocalChannel, kraus_circuit)


@dilate.register
def _dilate_depolarizer(stage: Depolarizer) -> QuantumCircuit:
    own = range(len(stage.qubits))
    circuit = QuantumCircuit(len(own) + 1)
    _depolarize(circuit, stage.probability, own, coin=len(own))
    return circuit


@dilate.register
def _dilate_measure_prepare(stage: MeasurePrepare) -> QuantumCircuit:
    own = range(len(stage.qubits))
    circuit = QuantumCircuit(len(own) + index_bits(max(2, len(stage.prepared))))
    ancillas = range(len(own), circuit.num_qubits)
    write_outcome(circuit, stage.measurement, own, ancillas)
    _reset(circuit, own)
    prepare(circuit, stage.prepared, own, ancillas)
    _reset(circuit, ancillas)
    _depolarize(circuit, 1 - stage.alpha, own, coin=ancillas[0])
    return circuit


class KrausCircuits:
    """Circuits for the superoperators of gate errors, each of which recurs many times."""

    def __init__(self) -> None:
        self._known: dict[bytes, QuantumCircuit] = {}

    def of(self, superoperator: Array) -> QuantumCircuit:
        key = superoperator.tobytes()
        if key not in self._known:
            qubits = tuple(range(qubit_count(len(superoperator)) // 2))
            self._known[key] = kraus_circuit(LocalChannel(superoperator, qubits))
        return self._known[key]


def state_circuit(state: Array) -> QuantumCircuit:
    """A circuit without ancillas that prepares a pure state (d,) or a mixed state (d, d)."""
    qubits = range(qubit_count(len(state)))
    circuit = QuantumCircuit(len(qubits))
    if state.ndim == 1:
        prepare(circuit, state[None], qubits)
        return circuit
    populations, columns = np.linalg.eigh(state)
    kept = populations > _NEGLIGIBLE_POPULATION
    low = qubits[: index_bits(int(kept.sum()))]
    spread(circuit, pad(populations[kept], 2 ** len(low))[None], low)
    for qubit in low:
        circuit.append(_random_choice(IGate, ZGate), [qubit])
    change_basis(circuit, columns.T[kept], qubits)
    return circuit
