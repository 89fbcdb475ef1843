"""A QNode's function, run on symbols in place of its features and weights, as a Qiskit circuit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector

from ...encodings.amplitude import AmplitudeGate
from ...operators.arrays import Array
from .gates import amplitudes_of, append
from .symbols import is_symbolic, symbols

_PREPARATIONS = qml.StatePrep, qml.MottonenStatePreparation


@dataclass(frozen=True, eq=False)
class Call:
    """How to call `qnode` on one sample, which it takes as `inputs`, in `shape`."""

    qnode: Any
    inputs: str
    shape: tuple[int, ...]
    arguments: Mapping[str, Any]

    def keywords(self, sample: Array) -> dict[str, Any]:
        return {**self.arguments, self.inputs: sample.reshape(self.shape)}

    def tape(self, sample: Array, **replaced: Any) -> Any:
        return qml.tape.make_qscript(self.qnode.func)(**self.keywords(sample) | replaced)


class Trace(NamedTuple):
    circuit: QuantumCircuit
    features: list[Parameter]
    weight_params: list[Parameter]
    weights: Array
    #: With wires numbered as the circuit's qubits.
    measurements: list[Any]
    loads_amplitudes: bool


def trial_sample(count: int, seed: int = 0) -> Array:
    """Distinct positive features of length 1, which every usual embedding takes."""
    sample = 1 + np.random.default_rng(seed).permutation(count) + 0.1 * seed
    return sample / np.linalg.norm(sample)


def trace(call: Call) -> Trace:
    """Arrays of floats become weights, except those that the QNode needs as plain numbers."""
    floats = [
        name
        for name, value in call.arguments.items()
        if isinstance(value, np.ndarray) and value.dtype.kind == "f"
    ]
    if _can_trace(call, floats):
        return _trace(call, floats)
    return _trace(call, [name for name in floats if _can_trace(call, [name])])


def _can_trace(call: Call, trained: list[str]) -> bool:
    try:
        _trace(call, trained)
    except ValueError:
        return False
    return True


def _trace(call: Call, trained: list[str]) -> Trace:
    count = call.shape[-1]
    features, sample = list(ParameterVector(call.inputs, count)), trial_sample(count)
    values = {name: call.arguments[name] for name in trained}
    parameters = {name: list(ParameterVector(name, value.size)) for name, value in values.items()}
    stand_ins = {name: symbols(parameters[name], value.shape) for name, value in values.items()}
    loads_amplitudes = _loads_amplitudes(call)
    try:
        # A preparation checks its amplitudes, so it gets numbers, and shows where each one went.
        tape = call.tape(sample if loads_amplitudes else symbols(features, (count,)), **stand_ins)
        tape, width = _on_qubits(tape, call.qnode.device)
        if any(is_symbolic(v) for m in tape.measurements if m.obs is not None for v in m.obs.data):
            raise TypeError("an observable depends on them")
        circuit, operations = QuantumCircuit(width), list(tape.operations)
        loader = _first_preparation(operations) if loads_amplitudes else None
        for operation in operations:
            if operation is loader:
                slots = _slots(amplitudes_of(loader), sample, features, len(loader.wires))
                circuit.append(AmplitudeGate(slots), loader.wires.tolist()[::-1], copy=False)
            else:
                append(circuit, operation, {qubit: qubit for qubit in range(width)})
    # The function is the user's, and ran on numbers before: whatever it raises is about symbols.
    except Exception as error:
        raise ValueError(
            f"qnode's features cannot be followed into its gates: {error}. They may go into one "
            "amplitude embedding, or into angles through arithmetic and the sin, cos, tan, arcsin, "
            "arccos, arctan, exp, log, sqrt, tanh and abs of NumPy or qml.math. Do other steps "
            "before the QNode."
        ) from error
    weight_params = [parameter for each in parameters.values() for parameter in each]
    weights = np.concatenate([np.empty(0), *(value.ravel() for value in values.values())])
    return Trace(circuit, features, weight_params, weights, tape.measurements, loads_amplitudes)


def _first_preparation(operations: Sequence[Any]) -> Any:
    return next((op for op in operations if isinstance(op, _PREPARATIONS)), None)


def _loads_amplitudes(call: Call) -> bool:
    tapes = (call.tape(trial_sample(call.shape[-1], seed)) for seed in (0, 1))
    first, second = (_first_preparation(tape.operations) for tape in tapes)
    if first is None or second is None:
        return False
    return not np.array_equal(amplitudes_of(first), amplitudes_of(second))


def normalises(call: Call) -> bool:
    """Whether a QNode that loads amplitudes takes samples of any length, or only of length 1."""
    try:
        tape = call.tape(2 * trial_sample(call.shape[-1]))
    except ValueError:
        return False
    return bool(np.linalg.norm(amplitudes_of(_first_preparation(tape.operations))) < 1.5)


def _slots(amplitudes: Array, sample: Array, features: list[Parameter], width: int) -> list[Any]:
    """For each basis state, the feature that is its amplitude, or 0."""
    filled = np.flatnonzero(amplitudes)
    filled = filled[np.argsort(amplitudes[filled].real)]
    order = np.argsort(sample)
    if len(filled) != len(sample) or not np.allclose(
        amplitudes[filled] / np.linalg.norm(amplitudes), sample[order], rtol=1e-6, atol=0
    ):
        raise TypeError("the amplitudes are not the features, each once, padded with zeros")
    slots: list[Any] = [0.0] * 2**width
    for state, feature in zip(filled, order, strict=True):
        slots[state] = features[feature]
    return slots


def _on_qubits(tape: Any, device: Any) -> tuple[Any, int]:
    """`tape` on the wires 0, 1, …, with measurements only at its end; and the number of wires."""
    wires = list(device.wires or tape.wires)
    if device.wires is None and set(wires) == set(range(len(wires))):
        wires.sort()
    if [type(m) for m in tape.measurements] == [qml.measurements.ProbabilityMP]:
        (read,) = tape.measurements
        tape = tape.copy(
            operations=[*tape.operations, *read.diagonalizing_gates()],
            measurements=[qml.probs(wires=read.wires or wires) if read.mv is None else read],
        )
    (tape,), _ = qml.map_wires(tape, {wire: qubit for qubit, wire in enumerate(wires)})
    if any(getattr(op, "postselect", None) is not None for op in tape.operations):
        raise TypeError("it postselects, and so its outputs are no expectations")
    (tape,), _ = qml.defer_measurements(tape)
    return tape, max(len(wires), max(tape.wires) + 1)
