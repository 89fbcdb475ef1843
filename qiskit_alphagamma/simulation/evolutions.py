"""The two circuits that a `PauliEvolutionGate` can stand for.

`Statevector` applies exp(−itH) itself. The transpiler, and so a device or Aer, applies the gate's
`synthesis`, which by default is one Trotter step.
"""

from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import PauliEvolutionGate
from qiskit.quantum_info import PauliList, SparseObservable, SparsePauliOp
from qiskit.synthesis import LieTrotter, MatrixExponential, QDrift, SuzukiTrotter

from ..operators.limits import MAX_DENSE_QUBITS, require_dense

EVOLUTIONS = ("exact", "synthesized")


def evolution_circuit(gate: PauliEvolutionGate, evolution: str | None = None) -> QuantumCircuit:
    """`gate` as one of `EVOLUTIONS`. None is for gates of which the two agree."""
    synthesis = type(gate.synthesis)
    if synthesis in (LieTrotter, SuzukiTrotter) and _terms_commute(gate):
        return gate.definition
    if evolution == "exact" or synthesis is MatrixExponential:
        return _exact(gate)
    if evolution is None:
        raise ValueError(
            f"The PauliEvolutionGate '{gate.label}' has two meanings: Statevector applies it "
            f"exactly, and transpiling replaces it with its {synthesis.__name__} steps, which "
            'differ. Pass evolution="exact" or evolution="synthesized", as it was trained and runs.'
        )
    if issubclass(synthesis, QDrift):
        raise ValueError(
            f"The PauliEvolutionGate '{gate.label}' is synthesized by QDrift, which draws another "
            "circuit each time. Transpile or decompose it, and import the circuit that you run."
        )
    return gate.definition


def _parts(gate: PauliEvolutionGate) -> list[Any]:
    return gate.operator if isinstance(gate.operator, list) else [gate.operator]


def _hamiltonian(gate: PauliEvolutionGate) -> SparsePauliOp:
    """With every term as it was given: those that cancel are still Trotter steps."""
    parts = []
    for part in _parts(gate):
        if isinstance(part, SparseObservable):
            # A projector on n qubits is 2ⁿ Pauli strings.
            width = max((len(term.indices) for term in part), default=0)
            require_dense(width, "An evolution under projectors that do not commute", _SYNTHESIZED)
            part = SparsePauliOp.from_sparse_observable(part)
        parts.append(part)
    return SparsePauliOp.sum(parts)


def _terms_commute(gate: PauliEvolutionGate) -> bool:
    bases = [p.pauli_bases() if isinstance(p, SparseObservable) else p.paulis for p in _parts(gate)]
    x, z = (np.concatenate([getattr(each, side) for each in bases]) for side in "xz")
    axes_used = sum(axis.any(axis=0).astype(int) for axis in (x & ~z, x & z, z & ~x))
    if np.all(axes_used <= 1):
        return True
    projectors = [p for p in _parts(gate) if isinstance(p, SparseObservable)]
    if any(len(term.indices) > MAX_DENSE_QUBITS for part in projectors for term in part):
        return False
    return _commute(_hamiltonian(gate).paulis)


def _commute(paulis: PauliList) -> bool:
    return all(paulis.commutes(pauli).all() for pauli in paulis)


_SYNTHESIZED = 'Pass evolution="synthesized" to classify with its Trotter steps.'


def _exact(gate: PauliEvolutionGate) -> QuantumCircuit:
    hamiltonian = _hamiltonian(gate).simplify(atol=0)
    paulis = hamiltonian.paulis
    if _commute(paulis):
        return PauliEvolutionGate(hamiltonian, gate.time).definition
    support = np.flatnonzero((paulis.x | paulis.z).any(axis=0)).tolist()
    require_dense(2 * len(support), "An evolution under terms that do not commute", _SYNTHESIZED)
    local = PauliList.from_symplectic(paulis.z[:, support], paulis.x[:, support])
    matrix = SparsePauliOp(local, hamiltonian.coeffs).to_matrix()
    return QuantumCircuit(gate.num_qubits).compose(matrix_evolution(matrix, gate.time), support)


def matrix_evolution(hamiltonian: Any, time: Any) -> QuantumCircuit:
    """exp(−i·time·hamiltonian), as phases in the eigenbasis, so that `time` may be unbound."""
    energies, columns = np.linalg.eigh(hamiltonian)
    diagonal = SparsePauliOp.from_operator(np.diag(energies), atol=1e-15, rtol=1e-15)
    circuit = QuantumCircuit(diagonal.num_qubits)
    circuit.unitary(columns.conj().T, circuit.qubits)
    circuit.compose(PauliEvolutionGate(diagonal, time).definition, inplace=True)
    circuit.unitary(columns, circuit.qubits)
    return circuit
