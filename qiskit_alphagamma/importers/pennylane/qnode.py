"""A trained QNode, imported and then checked against its source."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np
import pennylane as qml

from ...arguments import check_integer
from ...classifiers.observables import Observables, check_head
from ...classifiers.readout import Readout, readout_of
from ...classifiers.specification import Specification
from ...operators.arrays import Array
from ...operators.limits import MAX_PARAMETERS, require_memory
from ..circuits import split_circuit
from ..probes import EXACT, probe_inputs, require_agreement
from .gates import pauli_sum
from .tracing import Call, Trace, normalises, trace, trial_sample

_SIMULATORS = "default.", "lightning.", "reference."
_EXACT_DEVICE = (
    "Import qnode.update(device=qml.device('default.qubit')), and attach any noise with with_noise."
)
# PennyLane computes a gate's matrix in the precision of its angle.
_SINGLE_PRECISION = 1e-5


def import_qnode(
    qnode: Any, num_features: Any, weights: Any, inputs: str, head: Any, bias: Any
) -> Specification:
    """The specification of `QuantumClassifier.from_pennylane`."""
    call = _checked_call(qnode, num_features, weights, inputs)
    traced = trace(call)
    if not set(traced.features) & set(traced.circuit.parameters):
        raise ValueError(f"No gate of qnode depends on {inputs!r}. Name its features in inputs=.")
    readout = _readout(traced, head, bias)
    specification = split_circuit(
        traced.circuit, traced.features, traced.weight_params, traced.weights, readout, "exact"
    )
    model = specification.compile()
    probes = probe_inputs(model)
    if traced.loads_amplitudes and not normalises(call):
        probes /= np.linalg.norm(probes, axis=1, keepdims=True)
    _require_checkable(call, probes[0])
    outputs = np.array([_outputs(call, probe) for probe in probes])
    matrix, offset = check_head(head, bias, outputs.shape[1], "head")
    is_single = any(
        qml.math.get_dtype_name(value) in ("float32", "complex64")
        for value in call.tape(probes[0]).get_parameters(trainable_only=False)
    )
    require_agreement(
        "qnode",
        probes,
        readout.probabilities_of(outputs @ matrix.T + offset),
        model.probabilities(probes),
        _SINGLE_PRECISION if is_single else EXACT,
        "rounding",
        "Its device is noisy, a transform changes its outputs, or it uses its features in a way "
        f"that was not followed, such as in both amplitudes and angles. {_EXACT_DEVICE}",
    )
    return specification


def _require_checkable(call: Call, sample: Array) -> None:
    """Refuse a QNode whose own device cannot hold its state, however small its light cone."""
    name, width = call.qnode.device.name, len(call.tape(sample).wires)
    if not name.endswith((".tensor", ".clifford")):
        require_memory(
            16 * (4 if name.endswith(".mixed") else 2) ** width,
            f"Checking the import against {name} on {width} wires",
            "Use fewer wires, or write the circuit in Qiskit for QuantumClassifier.from_circuit.",
        )


def _checked_call(qnode: Any, num_features: Any, weights: Any, inputs: str) -> Call:
    if not isinstance(qnode, qml.QNode):
        raise TypeError(
            f"qnode must be a PennyLane QNode, got {type(qnode).__name__}. For a TorchLayer, pass "
            "layer.qnode, with weights=layer.qnode_weights."
        )
    count = check_integer("num_features", num_features, 1, MAX_PARAMETERS)
    if not isinstance(weights, Mapping):
        raise TypeError(
            "weights must map the names of qnode's other arguments to their values, as in "
            f"{{'weights': array}}; got {type(weights).__name__}."
        )
    signature = inspect.signature(qnode.func)
    try:
        signature.bind(**weights, **{inputs: None})
    except TypeError as error:
        raise ValueError(
            f"qnode takes {signature}, which inputs={inputs!r} and weights for {list(weights)} do "
            f"not fit: {error}. Name the features' argument in inputs=, and the others in weights=."
        ) from None
    if not qnode.device.name.startswith(_SIMULATORS):
        raise ValueError(
            f"qnode runs on {qnode.device.name}, which is none of PennyLane's own simulators, so "
            f"checking the import could submit jobs to your account. {_EXACT_DEVICE}"
        )
    exact = qml.set_shots(qnode, shots=None).update(interface="auto", diff_method=None)
    arguments = {name: _as_argument(name, value) for name, value in weights.items()}
    errors = []
    # A function that is written for batches indexes its features as inputs[:, j].
    for shape in ((count,), (1, count)):
        call = Call(exact, inputs, shape, arguments)
        try:
            call.tape(trial_sample(count))
        except Exception as error:
            errors.append(error)
        else:
            return call
    raise ValueError(
        f"qnode fails on a NumPy array of {count} real features: {errors[0]}. Check num_features "
        "and the shapes of the weights. Features must not need to be whole numbers, or tensors."
    ) from errors[0]


def _as_argument(name: str, value: Any) -> Any:
    """Floats of any library as a NumPy array in double precision. Other values stay."""
    try:
        array = np.asarray(qml.math.unwrap([value])[0])
    except (TypeError, ValueError):
        return value
    if array.dtype.kind != "f":
        return value
    if not np.isfinite(array).all():
        raise ValueError(f"weights[{name!r}] holds NaN or an infinite value.")
    return array.astype(float)


def _outputs(call: Call, sample: Array) -> Array:
    try:
        result = call.qnode(**call.keywords(sample))
    except Exception as error:
        raise ValueError(
            f"qnode fails on a probe input, so the import cannot be checked: {error}"
        ) from error
    parts = result if isinstance(result, list | tuple) else [result]
    return np.concatenate([np.ravel(qml.math.unwrap([part])[0]) for part in parts]).astype(float)


def _readout(traced: Trace, head: Any, bias: Any) -> Readout:
    measurements, width = traced.measurements, traced.circuit.num_qubits
    kinds = [type(m) for m in measurements if m.mv is None]
    if measurements and kinds == [qml.measurements.ExpectationMP] * len(measurements):
        observables = [pauli_sum(m.obs, range(width)) for m in measurements]
        return Readout.linear(observables, *check_head(head, bias, len(observables), "head"))
    if kinds != [qml.measurements.ProbabilityMP] or len(measurements) > 1:
        raise ValueError(
            f"qnode returns {measurements}, but a classifier needs one qml.probs, or one or more "
            "qml.expval of observables."
        )
    # PennyLane's first wire is the highest bit of an outcome.
    qubits = tuple(measurements[0].wires)[::-1]
    if head is None and bias is None:
        return Readout.qubits(qubits)
    matrix, offset = check_head(head, bias, 2 ** len(qubits), "head")
    values = Observables(matrix + offset[:, None], "Z" * len(qubits), qubits, width)
    return readout_of("head", values)
