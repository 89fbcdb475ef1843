"""A stage as a mixture of circuits on its own qubits, the form in which a NoiseModel holds it."""

from __future__ import annotations

from functools import singledispatch
from typing import TypeAlias

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Instruction, Reset

from ..operators.arrays import Array, qubit_count
from ..operators.representations import kraus_operators, significant
from ..operators.stages import Depolarizer, LocalChannel, MeasurePrepare, Stage
from ..operators.states import ensembles

Mixture: TypeAlias = list[tuple[QuantumCircuit, float]]

#: Marks instructions of these circuits, so that they are known inside a composed error too.
BRANCH_LABEL = "qiskit_alphagamma"


def kraus_circuit(stage: Stage) -> QuantumCircuit:
    """`stage` as one `kraus` instruction."""
    return _from_operators(kraus_operators(stage))


def short_kraus_circuit(stage: Stage) -> QuantumCircuit:
    """`stage` as `kraus` instructions with few operators, each of which costs Aer a product.

    Measuring and preparing takes d² operators in one step, and a few times d in two: the first
    writes the outcome, or that it depolarizes, as a basis state, and the second reads that.
    """
    dim = 2 ** len(stage.qubits)
    if not isinstance(stage, MeasurePrepare) or len(stage.prepared) >= dim:
        return kraus_circuit(stage)
    count, basis = len(stage.prepared), np.eye(dim, dtype=complex)
    bras = np.sqrt(stage.alpha) * ensembles(stage.measurement.matrices).conj()
    writing = [np.outer(basis[j], bra) for j in range(count) for bra in bras[j]]
    writing += [np.outer(basis[count], bra) for bra in np.sqrt(1 - stage.alpha) * basis]
    reading = [np.outer(state, basis[j]) for j, state in enumerate(stage.prepared)]
    reading += [np.outer(state, basis[count]) for state in basis / np.sqrt(dim)]
    reading.append(np.diag(np.arange(dim) > count))
    return _from_operators(np.array(writing)).compose(_from_operators(np.array(reading)))


def _from_operators(operators: Array) -> QuantumCircuit:
    kept = significant(operators)
    circuit = QuantumCircuit(qubit_count(operators.shape[1]))
    kraus = Instruction("kraus", circuit.num_qubits, 0, list(kept), label=BRANCH_LABEL)
    circuit.append(kraus, circuit.qubits)
    return circuit


@singledispatch
def mixture(stage: Stage) -> Mixture:
    """Circuits without ancillas, and their probabilities, that average to `stage`."""
    raise TypeError(f"No mixture of circuits is known for {type(stage).__name__}.")


@mixture.register
def _channel_mixture(stage: LocalChannel) -> Mixture:
    return [(kraus_circuit(stage), 1.0)]


@mixture.register
def _depolarizer_mixture(stage: Depolarizer) -> Mixture:
    kept = QuantumCircuit(len(stage.qubits))
    kept.id(kept.qubits)
    return _or_depolarized(kept, 1 - stage.probability)


@mixture.register
def _measure_prepare_mixture(stage: MeasurePrepare) -> Mixture:
    # Gates and resets merge basis states in pairs, so without an ancilla they cannot even measure
    # a projector of odd rank. This branch needs Kraus operators.
    bras = ensembles(stage.measurement.matrices).conj()
    operators = stage.prepared[:, None, :, None] * bras[:, :, None, :]
    return _or_depolarized(_from_operators(np.concatenate(operators).astype(complex)), stage.alpha)


def _or_depolarized(kept: QuantumCircuit, chance: float) -> Mixture:
    depolarized = [(_random_state(kept.num_qubits, bit), (1 - chance) / 2) for bit in (False, True)]
    return [branch for branch in [(kept, chance), *depolarized] if branch[1] > 0]


def _random_state(num_qubits: int, last_bit: bool) -> QuantumCircuit:
    """Set the last qubit to `last_bit` and the others to uniformly random bits."""
    circuit, last = QuantumCircuit(num_qubits), num_qubits - 1
    circuit.append(Reset(label=BRANCH_LABEL), [circuit.qubits])
    for qubit in range(last):
        circuit.h(qubit)
        circuit.cx(qubit, last)
        circuit.reset(last)
    if last_bit:
        circuit.x(last)
    return circuit
