"""Keeps Aer from diagonalising a wide channel that a NoiseModel holds.

Once any error of a model has Kraus operators, Aer's statevector and matrix product state methods
diagonalise the Choi matrix of every error. From 3 qubits on, LAPACK does that in blocks, and the
OpenBLAS in Aer's wheel then reads past the end of the matrix, which can kill the process. Kraus
operators that stand in the circuit are applied as they are. An error cannot see the run that it is
in, so the move is made as each run starts.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import Any

from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Gate
from qiskit.circuit.library import IGate
from qiskit_aer.noise import NoiseModel, QuantumError

from ..aer_private import quantum_error_for, quantum_errors, with_errors
from ..classifiers.noise import StagedNoise
from ..operators.arrays import Qubits
from ..operators.stages import LocalChannel
from ..simulation.flattening import expansion, has_open_controls, noise_key, operations
from ..simulation.superoperators import superoperator
from .mixtures import BRANCH_LABEL, kraus_circuit, short_kraus_circuit

# A Choi matrix of up to 32 rows is diagonalised without blocks.
_MAX_SAFE_QUBITS = 2


def inline_wide_errors(
    circuits: list[QuantumCircuit], model: NoiseModel
) -> tuple[list[QuantumCircuit], NoiseModel]:
    """The same run, with the model's wide errors written into the circuits.

    A run is left alone unless one of those errors is made from a channel of this package.
    """
    errors = [error for _, _, error in quantum_errors(model)]
    wide = {error.id: error for error in errors if error.num_qubits > _MAX_SAFE_QUBITS}
    if not (
        any(item.label == BRANCH_LABEL for error in wide.values() for item in _contents(error))
        and any(item.name == "kraus" for error in errors for item in _contents(error))
    ):
        return circuits, model

    @cache
    def block(identifier: str) -> QuantumCircuit:
        error = wide[identifier]
        qubits = tuple(range(error.num_qubits))
        if isinstance(error, StagedNoise):
            return short_kraus_circuit(error.stage(qubits))
        return kraus_circuit(LocalChannel(superoperator(error), qubits))

    inlined = [circuit.copy_empty_like() for circuit in circuits]
    for circuit, target in zip(circuits, inlined, strict=True):
        for item, qubits in _as_aer_runs(circuit):
            target.append(item, copy=False)
            error = quantum_error_for(model, _key(item.operation), qubits)
            if error is not None and error.id in wide:
                target.compose(block(error.id), qubits[: error.num_qubits], inplace=True)
    # An idle error, unlike none, leaves Aer's automatic choice of method as it was.
    idle = QuantumError([(IGate(), 1)])
    return inlined, with_errors(model, lambda error: idle if error.id in wide else error)


def _contents(error: Any) -> list[Any]:
    circuits = error.circuits if isinstance(error, QuantumError) else []
    return [item for circuit in circuits for item in circuit.data]


def _as_aer_runs(circuit: QuantumCircuit) -> Iterator[tuple[CircuitInstruction, Qubits]]:
    """Each instruction and its qubits. The error of open controls falls between their X gates."""
    for item, (operation, qubits) in zip(circuit.data, operations(circuit), strict=True):
        if has_open_controls(operation):
            for gate, wires in operations(expansion(operation), qubits):
                yield CircuitInstruction(gate, [circuit.qubits[wire] for wire in wires]), wires
        else:
            yield item, qubits


def _key(operation: Any) -> str:
    """`noise_key`, for the instructions on three qubits or more to which Aer gives errors."""
    if not isinstance(operation, Gate) and operation.name not in ("qerror_loc", "initialize"):
        return ""
    # A controlled swap is the one gate that can still have an open control in its name.
    return noise_key(operation) if operation.label else noise_key(operation).partition("_o")[0]
