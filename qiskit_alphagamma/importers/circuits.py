"""One circuit taken apart into an encoding and an ansatz, on the qubits that matter."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

from ..arguments import check_option
from ..classifiers.readout import Readout
from ..classifiers.specification import Specification, check_readout, check_weights
from ..encodings.encoding import Encoding
from ..encodings.linear_sums import LinearSums, separate_sums
from ..encodings.preprocessed import PreprocessedEncoding
from ..encodings.preprocessing import Preprocessing
from ..encodings.recognition import encoding_of
from ..operators.registers import positions
from ..simulation.evolutions import EVOLUTIONS
from ..simulation.flattening import Leaf, expansion, is_block, operations, parameters_of, to_circuit
from .layouts import first_output, require_unmoved, simulated_wires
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
    wires, readout = simulated_wires(
        circuit, unmeasured._replace(leaves=leaves), readout, bool(features)
    )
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
    readout = check_readout(readout, (readout is None and first_output(body)) or 0)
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
