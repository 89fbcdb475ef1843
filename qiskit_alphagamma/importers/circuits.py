"""One circuit taken apart into an encoding and an ansatz, on the qubits that matter."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

from ..classifiers.readout import Readout
from ..classifiers.specification import (
    Specification,
    check_readout,
    check_weights,
    require_readable,
)
from ..encodings.encoding import Encoding
from ..encodings.recognition import encoding_of
from ..operators.arrays import Qubits
from ..operators.limits import MAX_DENSE_QUBITS, MAX_QUBITS
from ..operators.registers import positions
from ..simulation.flattening import (
    AMPLITUDE_NAMES,
    Leaf,
    expansion,
    is_standard,
    operations,
    parameters_of,
    refuse_classical,
    to_circuit,
)


def check_circuit(name: str, circuit: Any) -> QuantumCircuit:
    if not isinstance(circuit, QuantumCircuit):
        raise TypeError(f"{name} must be a QuantumCircuit, got {type(circuit).__name__}.")
    if circuit.num_qubits == 0:
        raise ValueError(f"{name} has no qubits. Pass a circuit with at least one.")
    return circuit


def _opened(leaves: list[Leaf], should_open: Any) -> list[Leaf]:
    """`leaves`, with each operation for which `should_open` holds replaced by its contents."""
    opened = []
    for operation, qubits in leaves:
        if should_open(operation):
            opened += _opened(list(operations(expansion(operation), qubits)), should_open)
        else:
            opened.append((operation, qubits))
    return opened


def without_final_measurements(circuit: QuantumCircuit) -> tuple[list[Leaf], dict[int, int]]:
    """The other instructions, and the qubit that is measured into each classical bit."""
    leaves: list[Leaf] = []
    measured: dict[int, int] = {}

    def visit(block: QuantumCircuit, wires: Qubits | None, bits: Sequence[int]) -> None:
        for item, (operation, qubits) in zip(block.data, operations(block, wires), strict=True):
            clbits = [bits[block.find_bit(clbit).index] for clbit in item.clbits]
            if operation.name == "measure":
                measured[clbits[0]] = qubits[0]
                finished.add(qubits[0])
            elif clbits and operation.definition is not None:
                visit(operation.definition, qubits, clbits)
            elif not clbits and finished.intersection(qubits):
                if operation.name not in ("barrier", "delay"):
                    raise ValueError(
                        f"The instruction 'measure' is followed by '{operation.name}' on qubits "
                        f"{list(qubits)}. Mid-circuit measurement is not supported; measure last."
                    )
            elif operation.name not in ("barrier", "global_phase"):
                refuse_classical(operation, qubits)
                leaves.append((operation, qubits))

    finished: set[int] = set()
    visit(circuit, None, range(circuit.num_clbits))
    return leaves, dict(sorted(measured.items()))


def _parameters(name: str, given: Any, circuit: QuantumCircuit) -> tuple[Parameter, ...]:
    """The circuit's own parameters for `given`: parameters, or their names."""
    named = {parameter.name: parameter for parameter in circuit.parameters}
    found = []
    for each in [] if given is None else [given] if isinstance(given, Parameter | str) else given:
        if not isinstance(each, Parameter) and each not in named:
            raise ValueError(f"{name} holds {each!r}, which is no parameter of the circuit.")
        # A parameter that the circuit lacks is kept: transpiling drops gates that change nothing.
        found.append(named.get(getattr(each, "name", each), each))
    return tuple(found)


def _head(leaves: list[Leaf], features: set[Parameter]) -> list[bool]:
    """Which leaves encode: those before the first weight, and those that a feature's gate needs."""
    used = [parameters_of(operation) for operation, _ in leaves]
    has_feature = [not features.isdisjoint(parameters) for parameters in used]
    weighted = [i for i, parameters in enumerate(used) if parameters - features]
    first = weighted[0] if weighted else max((i for i, f in enumerate(has_feature) if f), default=0)
    needed: set[int] = set()
    head = [bool(features) and i < first for i in range(len(leaves))]
    for i, (operation, qubits) in reversed(list(enumerate(leaves))):
        prepares = bool(features) and operation.name in ("reset", "initialize")
        if has_feature[i] or prepares or needed.intersection(qubits):
            head[i] = True
            needed.update(qubits)
    return head


def _has_layout(circuit: QuantumCircuit) -> bool:
    # OpenQASM 3 with physical qubits gives a layout over loose qubits, which maps nothing.
    return bool(circuit.layout and circuit.qregs)


def logical_wires(circuit: QuantumCircuit) -> list[int]:
    """The wire on which each qubit of the circuit before transpiling ends."""
    wires = (
        circuit.layout.final_index_layout() if _has_layout(circuit) else range(circuit.num_qubits)
    )
    return list(wires)


def require_unmoved(name: str, circuit: QuantumCircuit) -> QuantumCircuit:
    if _has_layout(circuit) and not (
        circuit.layout.initial_index_layout()
        == logical_wires(circuit)
        == [*range(circuit.num_qubits)]
    ):
        raise ValueError(
            f"{name} was transpiled, which moved its qubits. Compose the encoding and the ansatz, "
            "transpile them together, and use QuantumClassifier.from_circuit."
        )
    return circuit


def _wires(
    circuit: QuantumCircuit,
    leaves: list[Leaf],
    readout: Readout | None,
    measured: list[int],
    drop_idle: bool,
) -> tuple[Qubits, Readout]:
    """The wires to simulate, in the classifier's order, and the readout in that order."""
    logical = logical_wires(circuit)
    follows_measurement = readout is None and bool(measured)
    readout = check_readout(readout, measured[0] if measured else 0)
    # An observable as wide as the device has had the layout applied to it.
    if follows_measurement or len(logical) < readout.width == circuit.num_qubits:
        read = readout.indices
    else:
        require_readable(readout, len(logical))
        read = tuple(logical[qubit] for qubit in readout.indices)
        if readout.width == circuit.num_qubits and read != readout.indices:
            raise ValueError(
                f"Transpiling moved the qubits to the wires {logical}, and the readout could be "
                "written for either order. Write it for the circuit as it was before, and say so "
                f"by building it with indices=range({readout.width})."
            )
    active = {q for op, qubits in leaves if op.name != "delay" for q in qubits}.union(read)
    # OpenQASM drops the layout, and leaves a device's worth of idle wires. A circuit with only a
    # few is someone's own, whose numbering must stay.
    is_mostly_idle = len(logical) > min(MAX_QUBITS, max(MAX_DENSE_QUBITS, 2 * len(active) - 1))
    if drop_idle and not _has_layout(circuit) and is_mostly_idle:
        logical = [wire for wire in logical if wire in active]
    wires = (*logical, *sorted(active - set(logical)))
    return wires, replace(readout, indices=positions(read, wires), width=0)


def split_circuit(
    circuit: Any, input_params: Any, weight_params: Any, weights: Any, readout: Readout | None
) -> Specification:
    """The specification of `QuantumClassifier.from_circuit`."""
    check_circuit("circuit", circuit)
    features = _parameters("input_params", input_params, circuit)
    trained = _parameters("weight_params", weight_params, circuit)
    listed = {*features, *trained}
    if len(listed) < len(features) + len(trained):
        raise ValueError("input_params and weight_params name a parameter twice. List each once.")
    if unbound := [parameter.name for parameter in circuit.parameters if parameter not in listed]:
        raise ValueError(
            f"The parameters {unbound[:10]} are unbound: they are in neither input_params "
            "nor weight_params. List them, or bind them with assign_parameters."
        )
    feature_set = set(features)

    def hides_the_boundary(operation: Any) -> bool:
        used = parameters_of(operation)
        whole = is_standard(operation) or operation.name in AMPLITUDE_NAMES
        return not whole and bool(used & feature_set) and bool(used - feature_set)

    leaves, measured = without_final_measurements(circuit)
    leaves = _opened(leaves, hides_the_boundary)
    wires, readout = _wires(circuit, leaves, readout, list(measured.values()), bool(features))
    leaves = [(op, positions(qubits, wires)) for op, qubits in leaves if set(qubits) <= set(wires)]
    head = _head(leaves, feature_set)
    encoding, ansatz = (
        to_circuit(
            [leaf for leaf, encodes in zip(leaves, head, strict=True) if encodes == side],
            len(wires),
        )
        for side in (True, False)
    )
    checked = check_weights(weights, len(trained))
    encoded = encoding_of(encoding if features else None, features, trained, len(wires))
    return Specification(encoded, ansatz, trained, checked, readout, None, wires)


def join_circuits(
    encoding: Any, ansatz: Any, weights: Any, readout: Readout | None
) -> Specification:
    """The specification of `QuantumClassifier(encoding, ansatz, weights)`."""
    widths = {
        name: (part if isinstance(part, Encoding) else check_circuit(name, part)).num_qubits
        for name, part in (("encoding", encoding), ("ansatz", ansatz))
        if part is not None
    }
    if len(set(widths.values())) > 1:
        raise ValueError(
            f"The circuits differ in their number of qubits: {widths}. Make them equal."
        )
    if not widths and readout is None:
        raise ValueError(
            "With no encoding, ansatz or readout, the number of qubits is unknown. Pass "
            "ansatz=QuantumCircuit(num_qubits) for a classifier that only measures."
        )
    trained = () if ansatz is None else tuple(ansatz.parameters)
    leaves, measured = (
        ([], {})
        if ansatz is None
        else without_final_measurements(require_unmoved("ansatz", ansatz))
    )
    readout = check_readout(readout, next(iter(measured.values()), 0))
    width = max(widths.values(), default=max(max(readout.indices) + 1, readout.width))
    if encoding is None:
        encoding = encoding_of(None, (), (), width)
    elif not isinstance(encoding, Encoding):
        encoding = _encoding_before(encoding, leaves, trained)
    checked, wires = check_weights(weights, len(trained)), tuple(range(width))
    return Specification(
        encoding, to_circuit(leaves, width), trained, checked, readout, None, wires
    )


def _encoding_before(
    circuit: QuantumCircuit, ansatz: list[Leaf], trained: Sequence[Parameter]
) -> Encoding:
    features, width = tuple(circuit.parameters), circuit.num_qubits
    if not features:
        raise ValueError(
            "encoding has no parameters, so no features. For states as inputs, pass None."
        )
    if not set(features).isdisjoint(trained):
        raise ValueError(
            "encoding and ansatz share parameters. For re-uploading, compose them and use "
            "QuantumClassifier.from_circuit."
        )
    leaves, ended = without_final_measurements(require_unmoved("encoding", circuit))
    if ended and ansatz:
        raise ValueError("encoding ends in 'measure', before the ansatz. Remove its measurements.")
    return encoding_of(to_circuit(leaves, width), features, (), width)
