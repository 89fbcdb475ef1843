"""The caller's choice between exact and synthesized evolutions, written into a circuit."""

from typing import Any

from qiskit.circuit import AnnotatedOperation
from qiskit.circuit.library import PauliEvolutionGate

from ..simulation.evolutions import evolution_circuit
from ..simulation.flattening import composite, is_block, noise_key, operations, with_contents


def with_evolution(operation: Any, evolution: str | None) -> Any:
    """`operation`, with each `PauliEvolutionGate` in it replaced by the circuit that is meant.

    The result means the same to every simulator and transpiler, and in a saved file.
    """
    if evolution is None:
        return operation
    if isinstance(operation, PauliEvolutionGate):
        return composite(evolution_circuit(operation, evolution), noise_key(operation))
    if isinstance(operation, AnnotatedOperation):
        return AnnotatedOperation(with_evolution(operation.base_op, evolution), operation.modifiers)
    if operation.name == "quantum_channel" or not is_block(operation):
        return operation
    contents = list(operations(operation.definition))
    chosen = [(with_evolution(inner, evolution), qubits) for inner, qubits in contents]
    if all(new[0] is old[0] for new, old in zip(chosen, contents, strict=True)):
        return operation
    block = with_contents(operation, chosen)
    # It counts where the block is controlled.
    block.definition.global_phase = operation.definition.global_phase
    block.params = list(block.definition.parameters)
    return block
