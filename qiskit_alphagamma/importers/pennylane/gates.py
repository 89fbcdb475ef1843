"""PennyLane's operations as Qiskit's. Templates are taken apart by PennyLane itself."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pennylane as qml
from qiskit import QuantumCircuit
from qiskit.circuit.library import PauliEvolutionGate, StatePreparation
from qiskit.quantum_info import Kraus, SparsePauliOp

from ...operators.limits import require_dense
from ...simulation.flattening import standard_classes
from .symbols import is_symbolic, plain

# Gates that are equal in both, with their phase and the order of their qubits and parameters.
# They keep their names, so that a noise model finds them.
_STANDARD = {
    **{"PauliX": "x", "PauliY": "y", "PauliZ": "z", "Hadamard": "h", "S": "s", "T": "t"},
    **{"SX": "sx", "RX": "rx", "RY": "ry", "RZ": "rz", "PhaseShift": "p", "U3": "u"},
    **{"CNOT": "cx", "CY": "cy", "CZ": "cz", "CH": "ch", "SWAP": "swap", "ISWAP": "iswap"},
    **{"CRX": "crx", "CRY": "cry", "CRZ": "crz", "ControlledPhaseShift": "cp"},
    **{"IsingXX": "rxx", "IsingYY": "ryy", "IsingZZ": "rzz", "Toffoli": "ccx", "CSWAP": "cswap"},
}
_IDLE = "Identity", "Barrier", "Snapshot", "WireCut"


def append(circuit: QuantumCircuit, operation: Any, qubit_of: Mapping[Any, int]) -> None:
    """Append `operation`, whose parameters are numbers or symbols, with its global phase."""
    name, qubits = operation.name, [qubit_of[wire] for wire in operation.wires]
    is_fixed = not any(map(is_symbolic, operation.data))
    if name in _IDLE:
        return
    if name in _STANDARD:
        circuit.append(standard_classes()[_STANDARD[name]](*map(plain, operation.data)), qubits)
    elif name == "GlobalPhase":
        circuit.global_phase -= plain(operation.data[0])
    elif isinstance(operation, qml.ops.Adjoint):
        circuit.compose(_block(operation.base).inverse(), qubits, inplace=True)
    elif isinstance(operation, qml.ops.Controlled):
        values = operation.control_values
        state = sum(int(value) << place for place, value in enumerate(values))
        gate = _block(operation.base).to_gate()
        circuit.append(gate.control(len(values), ctrl_state=state, annotated=False), qubits)
    elif isinstance(operation, qml.ops.Evolution):
        hamiltonian = pauli_sum(operation.base, list(operation.wires))
        circuit.append(PauliEvolutionGate(hamiltonian, plain(operation.data[0])), qubits)
    # In a matrix or a state, PennyLane's first wire is the highest bit and Qiskit's the lowest.
    elif is_fixed and isinstance(operation, qml.QubitUnitary):
        circuit.unitary(_numbers(operation.matrix(), 2 ** len(qubits)), qubits[::-1])
    elif is_fixed and isinstance(operation, qml.StatePrep):
        circuit.append(StatePreparation(amplitudes_of(operation), normalize=True), qubits[::-1])
    elif is_fixed and isinstance(operation, qml.operation.Channel):
        matrices = [_numbers(matrix, 2 ** len(qubits)) for matrix in operation.kraus_matrices()]
        circuit.append(Kraus(matrices), qubits[::-1])
    elif operation.has_decomposition and not isinstance(operation, qml.StatePrep):
        for part in operation.decomposition():
            append(circuit, part, qubit_of)
    else:
        raise TypeError(f"{name} on the wires {list(operation.wires)} is not made of known gates")


def pauli_sum(observable: Any, wires: Sequence[Any]) -> SparsePauliOp:
    """`observable`, with `wires[i]` as qubit i."""
    if observable.pauli_rep is None:
        own = list(observable.wires)
        require_dense(len(own), f"The observable {observable.name}", "Write it in Paulis.")
        matrix = _numbers(qml.matrix(observable, wire_order=own[::-1]), 2 ** len(own))
        local = SparsePauliOp.from_operator(matrix, atol=1e-15, rtol=1e-15)
        return local.apply_layout([wires.index(wire) for wire in own], len(wires))
    terms = [
        ("".join(word.values()), [wires.index(wire) for wire in word], complex(coefficient))
        for word, coefficient in observable.pauli_rep.items()
    ]
    return SparsePauliOp.from_sparse_list(terms, len(wires))


def amplitudes_of(operation: Any) -> Any:
    """The state that a preparation is given, on its own wires."""
    return np.ravel(qml.math.unwrap([operation.data[0]])[0])


def _numbers(matrix: Any, dim: int) -> Any:
    return np.reshape(qml.math.unwrap([matrix])[0], (dim, dim))


def _block(operation: Any) -> QuantumCircuit:
    """`operation` on its own wires."""
    block = QuantumCircuit(len(operation.wires))
    append(block, operation, {wire: qubit for qubit, wire in enumerate(operation.wires)})
    return block
