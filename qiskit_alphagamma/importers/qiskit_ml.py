"""Trained models of qiskit-machine-learning, imported and then checked against their source."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.exceptions import QiskitError

from ..aer_private import target_labels
from ..classifiers.labels import check_classes
from ..classifiers.model import Model
from ..classifiers.readout import Readout
from ..classifiers.specification import Specification
from ..operators.arrays import Array
from .circuits import split_circuit
from .qiskit_ml_readouts import before_layout, estimator_readout, observables_of, sampler_readout

_NUM_PROBES = 12
# The package's exact sampler rounds each outcome's probability by up to 1e-12.
_SAMPLER_ERROR = 1e-8
# A right import fails a comparison by chance about this rarely: six standard deviations.
_FALSE_ALARM, _DEVIATIONS = 2e-9, 6
_EXACT_PRIMITIVE = (
    "Set model.neural_network.{0} to qiskit_machine_learning.primitives.QML{1}(), import again, "
    "and attach any noise with with_noise."
)


@dataclass(frozen=True)
class _Source:
    """How to compare a network's outputs with class probabilities."""

    readout: Readout
    to_probabilities: Callable[[Array], Array]
    #: How far the primitive may stray from the given exact probabilities.
    allowance: Callable[[Array], Array]
    #: The primitive's accuracy, in words.
    accuracy: str


def import_model(model: Any) -> Specification:
    """The specification of `QuantumClassifier.from_qiskit_ml`."""
    network = getattr(model, "neural_network", None)
    kind = next((name for name in ("sampler", "estimator") if hasattr(network, name)), None)
    if network is None or kind is None or not hasattr(model, "num_classes"):
        raise TypeError(
            "model must be a VQC, or a NeuralNetworkClassifier over a SamplerQNN or EstimatorQNN, "
            f"got {type(model).__name__}. For a network alone, give its circuit, input_params and "
            "weight_params to QuantumClassifier.from_circuit."
        )
    try:
        weights = model.weights
    except QiskitError:
        raise ValueError("model has not been fitted. Call model.fit first.") from None
    shape = tuple(network.output_shape)
    if not network.num_inputs or (kind, shape) == ("sampler", (1,)):
        raise ValueError(
            f"model has {network.num_inputs} inputs and the output shape {shape}, but a "
            "classifier needs input_params, and outputs that tell classes apart."
        )
    remedy = _EXACT_PRIMITIVE.format(kind, kind.title())
    _refuse_remote(getattr(network, kind), remedy)
    source = _sampler_source(network) if kind == "sampler" else _estimator_source(network)
    circuit = network.circuit
    readout = before_layout(source.readout, circuit)
    specification = replace(
        split_circuit(circuit, network.input_params, network.weight_params, weights, readout),
        classes=_classes(model, readout.num_classes),
    )
    _compare(specification.compile(), network, source, remedy)
    return specification


def _refuse_remote(primitive: Any, remedy: str) -> None:
    backend = getattr(primitive, "backend", None)
    backend = backend() if callable(backend) else backend
    if hasattr(backend, "service"):
        raise ValueError(
            "model runs on a remote device, where checking the import would submit jobs to your "
            f"account. {remedy}"
        )


def _classes(model: Any, count: int) -> Array:
    labels = target_labels(model)
    if tuple(model.neural_network.output_shape) == (1,):
        if labels is not None:
            raise ValueError(
                f"model has one output and predicts by its sign, but it trained on {labels} as 0 "
                "and 1, so it cannot predict them. Train it with the labels -1 and 1."
            )
        labels = [-1, 1]
    if labels is not None and len(labels) != count:
        raise ValueError(
            f"model has {count} outputs for the {len(labels)} labels {labels[:10]}, so they do not "
            "pair up. Give its network one output for each label, with interpret and output_shape."
        )
    return check_classes(range(count) if labels is None else labels, count)


def _sampler_source(network: Any) -> _Source:
    from scipy.stats import binom

    # Samplers keep their number of shots in different places, but all report it.
    trial = QuantumCircuit(1)
    trial.measure_all()
    shots = network.sampler.run([trial]).result()[0].data.meas.num_shots
    readout = sampler_readout(network, is_exact=shots is None)
    if shots is None:
        return _Source(readout, np.asarray, np.zeros_like, "is exact")

    def allowance(probabilities: Array) -> Array:
        ends = np.array(binom.interval(1 - _FALSE_ALARM, shots, probabilities)) / shots
        return abs(ends - probabilities).max(axis=0)

    return _Source(readout, np.asarray, allowance, f"takes {shots} shots")


def _estimator_source(network: Any) -> _Source:
    # The package's exact estimator ignores the precision that the network asks for.
    asked = network.default_precision
    trial = network.estimator.run([(QuantumCircuit(1), "Z")], precision=asked).result()[0]
    precision = trial.metadata.get("target_precision", asked) or 0
    observables = observables_of(network)
    readout, matrix = estimator_readout(observables)
    # An estimator that counts shots has this precision in each term, not in their sum.
    spreads = precision * np.array([max(1, abs(each.coeffs).sum()) for each in observables])
    allowed = _DEVIATIONS * np.sqrt(spreads**2 @ matrix**2)
    return _Source(
        readout,
        lambda expectations: 1 / readout.num_classes + expectations @ matrix,
        lambda probabilities: np.broadcast_to(allowed, probabilities.shape),
        f"has the precision {precision:g}" if precision else "is exact",
    )


def _probes(model: Model) -> Array:
    """Random inputs at which every angle is defined, from the widest range that has some."""
    count, rng = model.require_features("An import"), np.random.default_rng(0)
    for low, high in ((-np.pi, np.pi), (0, 1), (1, 100)):
        inputs = rng.uniform(low, high, (_NUM_PROBES, count))
        if not model.undefined(inputs).any():
            return inputs
    raise ValueError(
        "The model's angles are undefined on the probe inputs, so the import cannot be checked. "
        "Import the circuit with QuantumClassifier.from_circuit, and compare on your own data."
    )


def _compare(model: Model, network: Any, source: _Source, remedy: str) -> None:
    inputs = _probes(model)
    ours = model.probabilities(inputs)
    allowed = source.allowance(ours) + _SAMPLER_ERROR

    def theirs(rows: Array) -> Array:
        try:
            outputs = network.forward(rows, model.weights)
        except (QiskitError, ValueError) as error:
            raise ValueError(
                f"model fails on a probe input, so the import cannot be checked: {error}. Import "
                "its circuit with QuantumClassifier.from_circuit."
            ) from error
        return source.to_probabilities(outputs.todense() if network.sparse else outputs)

    if (abs(theirs(inputs) - ours) <= allowed).all():
        return
    singles = np.concatenate([theirs(row[None]) for row in inputs])
    excess = abs(singles - ours) - allowed
    if (excess <= 0).all():
        warnings.warn(
            "model gives other outputs for a batch than for its rows one at a time, as a "
            "SamplerQNN does when its classical register is not named 'meas': it gives every row "
            "the batch's mean. The imported classifier equals it on single rows. Training in "
            "batches had the same fault, so rename the register and train again.",
            stacklevel=4,
        )
        return
    row, column = np.unravel_index(excess.argmax(), excess.shape)
    cause = (
        "Its outputs do not sum to 1: it drops outcomes with more bits than it has qubits."
        if abs(singles[row].sum() - 1) > 1e-6
        else f"Its primitive is noisy, or its network does more than run the circuit. {remedy}"
    )
    raise ValueError(
        f"model differs from its own circuit. On the input {inputs[row, :8].round(3).tolist()} it "
        f"gives class {column} the probability {singles[row, column]:.6g}, and the circuit gives "
        f"{ours[row, column]:.6g}; a primitive that {source.accuracy} explains a gap of at most "
        f"{allowed[row, column]:.2g}. {cause}"
    )
