"""Any Qiskit circuit without classical bits as a flat list of simple instructions, exactly."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, TypeAlias

from qiskit import QuantumCircuit, transpile
from qiskit.circuit import (
    AnnotatedOperation,
    ControlFlowOp,
    ControlledGate,
    Gate,
    Instruction,
    ParameterExpression,
)
from qiskit.circuit.library import (
    HamiltonianGate,
    PauliEvolutionGate,
    UnitaryGate,
    get_standard_gate_name_mapping,
)
from qiskit.quantum_info import Operator
from qiskit.transpiler import TranspilerError

from ..aer_private import NATIVE_GATES, appended_error
from ..operators.arrays import Qubits
from ..operators.limits import require_dense
from ..operators.representations import kraus_operators
from ..operators.stages import LocalChannel
from .evolutions import evolution_circuit, matrix_evolution
from .superoperators import factors

#: An operation and the qubits that it acts on.
Leaf: TypeAlias = tuple[Any, Qubits]

#: Instructions that load their parameters as amplitudes: ours, and qiskit-machine-learning's.
AMPLITUDE_NAMES = ("amplitude_encoding", "ParameterizedInitialize")

#: The name of a gate whose definition is ours or Qiskit's, and not what its user wrote.
COMPOSITE = "composite"
#: The labels of what stands for a measurement in mid-circuit, and for a gate that depends on one.
MEASURED, CONDITIONED = "mid_circuit_measure", "if_else"

# Aer ignores the labels of these.
_KNOWN_BY_NAME = ("reset", "initialize", "diagonal", "multiplexer")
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


def flatten(circuit: QuantumCircuit) -> list[Leaf]:
    """`circuit` as standard instructions, `UnitaryGate`s, Kraus maps and amplitude encodings."""
    return [leaf for op, qubits in operations(circuit) for leaf in unwrap(op, qubits)]


def to_circuit(leaves: list[Leaf], num_qubits: int) -> QuantumCircuit:
    circuit = QuantumCircuit(num_qubits)
    for operation, qubits in leaves:
        circuit.append(operation, qubits)
    return circuit


def composite(definition: QuantumCircuit, label: str) -> Gate:
    """A gate that runs `definition`, and that a noise model takes as a whole, under `label`."""
    gate = Gate(COMPOSITE, definition.num_qubits, list(definition.parameters), label)
    gate.definition = definition
    return gate


def with_contents(operation: Any, leaves: list[Leaf]) -> Instruction:
    """What runs `leaves` in place of `operation`, and is the same to a noise model."""
    width, definition = operation.num_qubits, to_circuit(leaves, operation.num_qubits)
    if not is_block(operation):
        return composite(definition, noise_key(operation))
    name, params = "block", list(definition.parameters)
    is_gate = isinstance(operation, Gate)
    block = Gate(name, width, params) if is_gate else Instruction(name, width, 0, params)
    block.label, block.definition = noise_key(operation), definition
    return block


def noise_key(operation: Any) -> str:
    """The name under which Aer looks `operation` up in a noise model; empty if it does not."""
    if operation.name == "pauli":
        return str(operation.params[0])
    if has_open_controls(operation):
        return str(operation.label or "")
    label = None if operation.name in _KNOWN_BY_NAME else getattr(operation, "label", None)
    return str(label or operation.name)


def has_open_controls(operation: Any) -> bool:
    """Whether Aer runs `operation` with closed controls, between X gates."""
    name, is_open, _ = operation.name.partition("_o")
    return (
        bool(is_open)
        and name in NATIVE_GATES
        and isinstance(operation, ControlledGate)
        and operation.num_qubits == operation.num_ctrl_qubits + 1
    )


def is_block(operation: Any) -> bool:
    """Whether running `operation` means running its `expansion`, gate for gate.

    Qiskit's own gates are not blocks: Aer runs them whole, or else the transpiler picks the gates.
    """
    if has_open_controls(operation) or operation.name == "quantum_channel":
        return True
    return not (
        operation.name in (COMPOSITE, *AMPLITUDE_NAMES, *NATIVE_GATES)
        or is_standard(operation)
        or isinstance(operation, ControlledGate)
        or _is_library(operation)
        or getattr(operation, "definition", None) is None
    )


def _is_library(operation: Any) -> bool:
    return type(operation).__module__.startswith("qiskit.circuit.library")


def is_channel(operation: Any) -> bool:
    """Whether `operation` is a Kraus map, as which every error in a circuit is unwrapped."""
    return bool(operation.name == "kraus")


def refuse_classical(operation: Any, qubits: Qubits) -> None:
    if operation.num_clbits or not qubits or isinstance(operation, ControlFlowOp):
        raise ValueError(
            f"The instruction '{operation.name}' on qubits {list(qubits)} is not supported. Of "
            "classical steps, a circuit may have measure, if_test, switch and for_loop."
        )


def unwrap(
    operation: Any, qubits: Qubits, stays_whole: Callable[[Any], bool] | None = None
) -> Iterator[Leaf]:
    """`flatten` for one operation, which stops early at those for which `stays_whole` holds."""
    if operation.name in ("barrier", "global_phase"):
        return
    refuse_classical(operation, qubits)
    if (
        is_standard(operation)
        or isinstance(operation, UnitaryGate)
        or is_channel(operation)
        or (operation.name in AMPLITUDE_NAMES and parameters_of(operation))
        or (stays_whole and stays_whole(operation))
    ):
        yield operation, qubits
    else:
        for inner, inner_qubits in operations(expansion(operation), qubits):
            yield from unwrap(inner, inner_qubits, stays_whole)


standard_gates = cache(get_standard_gate_name_mapping)


@cache
def standard_classes() -> dict[str, type]:
    return {name: gate.base_class for name, gate in standard_gates().items()}


def is_standard(operation: Any) -> bool:
    """Whether `operation` is one of Qiskit's own, and no custom gate with such a name."""
    return getattr(operation, "base_class", type(operation)) is standard_classes().get(
        operation.name
    )


def expansion(operation: Any) -> QuantumCircuit:
    """An exact circuit of simpler operations for `operation`."""
    if isinstance(operation, PauliEvolutionGate):
        return evolution_circuit(operation)
    if isinstance(operation, HamiltonianGate):
        return matrix_evolution(*operation.params)
    if has_open_controls(operation):
        return _between_x_gates(operation)
    circuit = QuantumCircuit(operation.num_qubits)
    if operation.name == "quantum_channel":
        for qubits, matrix in factors(appended_error(operation)):
            operators = list(kraus_operators(LocalChannel(matrix, qubits)))
            circuit.append(Instruction("kraus", len(qubits), 0, operators), qubits)
        return circuit
    if not isinstance(operation, Instruction) or (
        _is_library(operation)
        and operation.num_qubits > _MAX_MATRIX_QUBITS
        and operation.definition is None
    ):
        return _synthesized(operation)
    if (
        hasattr(operation, "__array__")
        and not parameters_of(operation)
        and (operation.num_qubits <= _MAX_MATRIX_QUBITS or operation.definition is None)
    ):
        remedy = "Define it in terms of other gates."
        require_dense(operation.num_qubits, f"The gate '{operation.name}'", remedy)
        circuit.unitary(Operator(operation), circuit.qubits)
        return circuit
    if operation.name == "qerror_loc":
        raise ValueError(
            "The instruction 'qerror_loc' only marks where a noise model's error acts. Append the "
            "error itself, or attach it with with_noise."
        )
    if operation.definition is None:
        raise ValueError(
            f"The instruction '{operation.name}' has no definition or matrix, so it cannot be "
            "simulated. Define it in terms of other gates."
        )
    return operation.definition


def _between_x_gates(gate: ControlledGate) -> QuantumCircuit:
    closed = gate.to_mutable()
    closed.ctrl_state = 2**gate.num_ctrl_qubits - 1
    flips = QuantumCircuit(gate.num_qubits)
    for qubit in range(gate.num_ctrl_qubits):
        if not gate.ctrl_state >> qubit & 1:
            flips.x(qubit, label=gate.label)
    return flips.compose(closed).compose(flips)


def _synthesized(operation: Any) -> QuantumCircuit:
    """For annotated operations, Cliffords and the library's gates that have no definition."""
    circuit = QuantumCircuit(operation.num_qubits)
    if isinstance(operation, AnnotatedOperation):
        # This refuses an evolution in it, whose meaning the transpiler would choose.
        list(unwrap(operation.base_op, tuple(range(operation.base_op.num_qubits))))
    circuit.append(operation, circuit.qubits)
    try:
        return transpile(
            circuit, basis_gates=["u", "cx"], optimization_level=0, qubits_initially_zero=False
        )
    except TranspilerError as error:
        raise ValueError(
            f"The instruction '{operation.name}' has no definition, and Qiskit cannot synthesize "
            f"it on its own qubits ({error}). Transpile the circuit, and import that."
        ) from error
