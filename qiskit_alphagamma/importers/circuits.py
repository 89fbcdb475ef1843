"""One circuit taken apart into an encoding and an ansatz, on the qubits that matter."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

from ..arguments import check_option
from ..classifiers.readout import Readout
from ..classifiers.specification import (
    Specification,
    check_readout,
    check_weights,
    require_readable,
)
from ..encodings.encoding import Encoding
from ..encodings.linear_sums import LinearSums, separate_sums
from ..encodings.preprocessed import PreprocessedEncoding
from ..encodings.preprocessing import Preprocessing
from ..encodings.recognition import encoding_of
from ..operators.arrays import Qubits
from ..operators.limits import MAX_DENSE_QUBITS, MAX_QUBITS
from ..operators.registers import positions
from ..simulation.evolutions import EVOLUTIONS
from ..simulation.flattening import (
    Leaf,
    expansion,
    is_block,
    operations,
    parameters_of,
    to_circuit,
)
from .measurements import DEFERRABLE, Unmeasured, deferred, without_measurements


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
    # A qubit's first instruction may prepare it, which needs the zero state that encodings have.
    earliest = {
        qubit: i for i, (_, qubits) in reversed(list(enumerate(leaves))) for qubit in qubits
    }
    head = [bool(features) and i < first for i in range(len(leaves))]
    for i, (operation, qubits) in reversed(list(enumerate(leaves))):
        prepares = bool(features) and operation.name in ("reset", "initialize")
        prepares = prepares and all(earliest[qubit] == i for qubit in qubits)
        if has_feature[i] or prepares or needed.intersection(qubits):
            head[i] = True
            needed.update(qubits)
    return head


def _parts(leaves: list[Leaf], features: set[Parameter]) -> tuple[list[Leaf], list[Leaf]]:
    """The encoding and the ansatz."""
    sides = list(zip(leaves, _head(leaves, features), strict=True))
    head, tail = ([leaf for leaf, encodes in sides if encodes == side] for side in (True, False))
    if any(parameters_of(operation) - features for operation, _ in head):
        # With re-uploading no noise can come between the two, so a loss of phase may wait.
        tail += [leaf for leaf in head if leaf[0] is DEFERRABLE]
        head = [leaf for leaf in head if leaf[0] is not DEFERRABLE]
    return head, deferred(tail)


def _refuse_ancillas(name: str, circuit: QuantumCircuit, unmeasured: Unmeasured) -> None:
    if unmeasured.num_qubits > circuit.num_qubits:
        raise ValueError(
            f"{name} changes a qubit between a 'measure' and a condition on its result. Keeping "
            "the result takes one more qubit, which only from_circuit adds, and only to a circuit "
            "with features. Use that, or apply the conditioned gates first."
        )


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


def _first_output(unmeasured: Unmeasured) -> int | None:
    """The qubit behind the first classical bit that no condition reads; None without any bit."""
    if not unmeasured.measured:
        return None
    qubit = unmeasured.measured[unmeasured.outputs[0]] if unmeasured.outputs else None
    if qubit is None:
        raise ValueError(
            "The circuit measures in mid-circuit, and its first classical bit is no final result. "
            "Say which qubits give the class at its end, with readout=."
        )
    return qubit


def _default_wire(circuit: QuantumCircuit, unmeasured: Unmeasured) -> int:
    """The wire to read where no readout is given."""
    logical, wire = logical_wires(circuit), _first_output(unmeasured)
    if wire is None or wire == logical[0]:
        return logical[0]
    if not _has_layout(circuit) or wire >= circuit.num_qubits:
        return wire
    # Measuring after transpiling numbers the bits by wire, and no longer by qubit.
    wires = [unmeasured.measured[bit] or 0 for bit in unmeasured.outputs]
    by_wire = wires == sorted(wires) and set(logical) <= set(wires)
    if by_wire and wire not in logical:
        return logical[0]
    if by_wire or wire not in logical:
        holds = f"qubit {logical.index(wire)}" if wire in logical else "no qubit"
        raise ValueError(
            f"The circuit was measured after transpiling. Its first classical bit reads wire "
            f"{wire}, which holds {holds}, and qubit 0 is on wire {logical[0]}. Say which qubit "
            "gives the class, numbered as before transpiling: readout=Readout.qubits([0])."
        )
    return wire


def _wires(
    circuit: QuantumCircuit, unmeasured: Unmeasured, readout: Readout | None, has_features: bool
) -> tuple[Qubits, Readout]:
    """The wires to simulate, in the classifier's order, and the readout in that order."""
    logical, is_default = logical_wires(circuit), readout is None
    active = {q for op, qubits in unmeasured.leaves if op.name != "delay" for q in qubits}
    readout = check_readout(readout, _default_wire(circuit, unmeasured) if is_default else 0)
    if is_default and has_features and active and active.isdisjoint(readout.indices):
        raise ValueError(
            f"By default the class is read from wire {readout.indices[0]}, which no gate touches, "
            f"so it would be constant. The gates are on {sorted(active)}. Pass readout=."
        )
    # An observable as wide as the device has had the layout applied to it.
    if is_default or len(logical) < readout.width == circuit.num_qubits:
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
    active.update(read)
    # OpenQASM drops the layout, and leaves a device's worth of idle wires. A circuit with only a
    # few is someone's own, whose numbering must stay.
    is_mostly_idle = len(logical) > min(MAX_QUBITS, max(MAX_DENSE_QUBITS, 2 * len(active) - 1))
    if has_features and not _has_layout(circuit) and is_mostly_idle:
        logical = [wire for wire in logical if wire in active]
    wires = (*logical, *sorted(active - set(logical)))
    return wires, replace(readout, indices=positions(read, wires), width=0)


def split_circuit(
    circuit: Any,
    input_params: Any,
    weight_params: Any,
    weights: Any,
    readout: Readout | None,
    evolution: str | None = None,
    *,
    keep_sums: bool = False,
) -> Specification:
    """The specification of `QuantumClassifier.from_circuit`.

    Only with `keep_sums` is the encoding's circuit sure to be in `input_params`: see `LinearSums`.
    """
    check_circuit("circuit", circuit)
    check_option("evolution", evolution, (*EVOLUTIONS, None))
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
        whole = not is_block(operation)
        return not whole and bool(used & feature_set) and bool(used - feature_set)

    unmeasured = without_measurements(circuit, evolution)
    if not features:
        _refuse_ancillas("circuit", circuit, unmeasured)
    leaves = _opened(unmeasured.leaves, hides_the_boundary)
    wires, readout = _wires(circuit, unmeasured._replace(leaves=leaves), readout, bool(features))
    leaves = [(op, positions(qubits, wires)) for op, qubits in leaves if set(qubits) <= set(wires)]
    encoding, ansatz = (to_circuit(part, len(wires)) for part in _parts(leaves, feature_set))
    checked = check_weights(weights, len(trained))
    if features and not keep_sums:
        encoded, sums = _encoding_with_sums(encoding, features, trained)
    else:
        encoded = encoding_of(encoding if features else None, features, trained, len(wires))
        sums = None
    return Specification(encoded, ansatz, trained, checked, readout, None, wires, sums=sums)


def _encoding_with_sums(
    circuit: QuantumCircuit, features: Sequence[Parameter], weights: Sequence[Parameter]
) -> tuple[Encoding, LinearSums | None]:
    circuit, parameters, sums = separate_sums(circuit, features, weights) or (
        circuit,
        features,
        None,
    )
    encoding = encoding_of(circuit, parameters, weights, circuit.num_qubits)
    if sums is None:
        return encoding, None
    return PreprocessedEncoding(Preprocessing.affine(sums.matrix), encoding), sums


def join_circuits(
    encoding: Any, ansatz: Any, weights: Any, readout: Readout | None, evolution: str | None = None
) -> Specification:
    """The specification of `QuantumClassifier(encoding, ansatz, weights)`."""
    check_option("evolution", evolution, (*EVOLUTIONS, None))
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
    body = Unmeasured([], 0, {}, []) if ansatz is None else _part("ansatz", ansatz, evolution)
    leaves = deferred(body.leaves)
    readout = check_readout(readout, (readout is None and _first_output(body)) or 0)
    width = max(widths.values(), default=max(max(readout.indices) + 1, readout.width))
    sums = None
    if encoding is None:
        encoding = encoding_of(None, (), (), width)
    elif not isinstance(encoding, Encoding):
        encoding, sums = _encoding_before(encoding, leaves, trained, evolution)
    checked, wires = check_weights(weights, len(trained)), tuple(range(width))
    return Specification(
        encoding, to_circuit(leaves, width), trained, checked, readout, None, wires, sums=sums
    )


def _part(name: str, circuit: QuantumCircuit, evolution: str | None) -> Unmeasured:
    unmeasured = without_measurements(require_unmoved(name, circuit), evolution)
    _refuse_ancillas(name, circuit, unmeasured)
    return unmeasured


def _encoding_before(
    circuit: QuantumCircuit, ansatz: list[Leaf], trained: Sequence[Parameter], evolution: str | None
) -> tuple[Encoding, LinearSums | None]:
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
    leaves, _, measured, outputs = _part("encoding", circuit, evolution)
    if ansatz and any(measured[bit] is not None for bit in outputs):
        raise ValueError("encoding ends in 'measure', before the ansatz. Remove its measurements.")
    return _encoding_with_sums(to_circuit(leaves, width), features, ())
