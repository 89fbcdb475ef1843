"""Any unitary Qiskit circuit as a flat list of standard gates and matrices, exactly."""

from collections.abc import Collection, Iterator
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ControlFlowOp, Instruction, ParameterExpression
from qiskit.circuit.library import (
    HamiltonianGate,
    PauliEvolutionGate,
    UnitaryGate,
    get_standard_gate_name_mapping,
)
from qiskit.quantum_info import Operator, SparsePauliOp

from ..operators.arrays import Qubits
from ..operators.limits import require_dense

#: An operation and the qubits that it acts on.
Leaf: TypeAlias = tuple[Any, Qubits]

#: Instructions that load their parameters as amplitudes: ours, and qiskit-machine-learning's.
AMPLITUDE_NAMES = ("amplitude_encoding", "ParameterizedInitialize")

# Up to this width a fixed custom gate is one matrix; wider ones are cheaper gate by gate.
_MAX_MATRIX_QUBITS = 2


def operations(circuit: QuantumCircuit, wires: Qubits | None = None) -> Iterator[Leaf]:
    """The circuit's own instructions, with qubit i renamed to wires[i]."""
    wire = dict(zip(circuit.qubits, wires or range(circuit.num_qubits), strict=True))
    return ((item.operation, tuple(wire[qubit] for qubit in item.qubits)) for item in circuit.data)


def parameters_of(operation: Any) -> set[Any]:
    """The unbound parameters that `operation` depends on."""
    values = getattr(operation, "params", ())
    return {
        p for value in values if isinstance(value, ParameterExpression) for p in value.parameters
    }


def flatten(circuit: QuantumCircuit, keep: Collection[str] = ()) -> list[Leaf]:
    """Unwrap `circuit` to standard instructions, `UnitaryGate`s and amplitude encodings.

    Gates whose label or name is in `keep` stay whole.
    """
    return [leaf for op, qubits in operations(circuit) for leaf in unwrap(op, qubits, keep)]


def to_circuit(leaves: list[Leaf], num_qubits: int) -> QuantumCircuit:
    circuit = QuantumCircuit(num_qubits)
    for operation, qubits in leaves:
        circuit.append(operation, qubits)
    return circuit


def noise_key(operation: Any) -> str:
    """The name under which Aer looks `operation` up in a noise model."""
    return str(getattr(operation, "label", None) or operation.name)


def refuse_classical(operation: Any, qubits: Qubits) -> None:
    if operation.num_clbits or not qubits or isinstance(operation, ControlFlowOp):
        raise ValueError(
            f"The instruction '{operation.name}' on qubits {list(qubits)} is not supported: a "
            "classifier's circuit is unitary, with measurements only at its end."
        )


def unwrap(operation: Any, qubits: Qubits, keep: Collection[str] = ()) -> Iterator[Leaf]:
    """`flatten` for one operation."""
    if operation.name in ("barrier", "global_phase"):
        return
    refuse_classical(operation, qubits)
    if (
        is_standard(operation)
        or isinstance(operation, UnitaryGate)
        or (operation.name in AMPLITUDE_NAMES and parameters_of(operation))
        or noise_key(operation) in keep
    ):
        yield operation, qubits
    else:
        for inner, inner_qubits in operations(expansion(operation), qubits):
            yield from unwrap(inner, inner_qubits, keep)


@cache
def standard_classes() -> dict[str, type]:
    return {name: gate.base_class for name, gate in get_standard_gate_name_mapping().items()}


def is_standard(operation: Any) -> bool:
    """Whether `operation` is one of Qiskit's own, and no custom gate with such a name."""
    return getattr(operation, "base_class", type(operation)) is standard_classes().get(
        operation.name
    )


def expansion(operation: Any) -> QuantumCircuit:
    """An exact circuit of simpler operations for `operation`."""
    if isinstance(operation, PauliEvolutionGate):
        return _pauli_evolution(operation)
    if isinstance(operation, HamiltonianGate):
        return _diagonalized_evolution(*operation.params)
    circuit = QuantumCircuit(operation.num_qubits)
    if not isinstance(operation, Instruction):
        # Annotated operations and Cliffords have no definition until they are synthesized.
        circuit.append(operation, circuit.qubits)
        return transpile(
            circuit, basis_gates=["u", "cx"], optimization_level=0, qubits_initially_zero=False
        )
    is_fixed_matrix = hasattr(operation, "__array__") and not parameters_of(operation)
    if is_fixed_matrix and (operation.num_qubits <= _MAX_MATRIX_QUBITS or not operation.definition):
        circuit.unitary(Operator(operation), circuit.qubits)
        return circuit
    if operation.name in ("kraus", "quantum_channel", "qerror_loc"):
        raise ValueError(
            f"The instruction '{operation.name}' is noise, and a classifier's circuit is unitary. "
            "Leave it out, and attach the noise with with_noise."
        )
    if operation.definition is None:
        raise ValueError(
            f"The instruction '{operation.name}' has no definition or matrix, so it cannot be "
            "simulated. Define it in terms of other gates."
        )
    return operation.definition


def _pauli_evolution(gate: PauliEvolutionGate) -> QuantumCircuit:
    """exp(-itH) itself, as `Statevector` applies it; the gate's definition is a Trotter step."""
    parts = gate.operator if isinstance(gate.operator, list) else [gate.operator]
    hamiltonian = SparsePauliOp.sum(
        [
            p if isinstance(p, SparsePauliOp) else SparsePauliOp.from_sparse_observable(p)
            for p in parts
        ]
    ).simplify(atol=0)
    paulis = hamiltonian.paulis
    if all(paulis.commutes(pauli).all() for pauli in paulis):
        return PauliEvolutionGate(hamiltonian, gate.time).definition
    support = np.flatnonzero((paulis.x | paulis.z).any(axis=0)).tolist()
    require_dense(2 * len(support), "An evolution under terms that do not commute", _TROTTER)
    local = SparsePauliOp(
        type(paulis).from_symplectic(paulis.z[:, support], paulis.x[:, support]), hamiltonian.coeffs
    )
    circuit = QuantumCircuit(gate.num_qubits)
    return circuit.compose(_diagonalized_evolution(local.to_matrix(), gate.time), support)


_TROTTER = "Call circuit.decompose() first to classify with its Trotter steps."


def _diagonalized_evolution(hamiltonian: Any, time: Any) -> QuantumCircuit:
    energies, columns = np.linalg.eigh(hamiltonian)
    diagonal = SparsePauliOp.from_operator(np.diag(energies), atol=1e-15, rtol=1e-15)
    circuit = QuantumCircuit(diagonal.num_qubits)
    circuit.unitary(columns.conj().T, circuit.qubits)
    circuit.compose(PauliEvolutionGate(diagonal, time).definition, inplace=True)
    circuit.unitary(columns, circuit.qubits)
    return circuit
