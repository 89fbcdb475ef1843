"""Trained models of qiskit-machine-learning, imported and then checked against their source."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.exceptions import QiskitError

from ..classifiers.labels import check_classes
from ..classifiers.model import Model
from ..classifiers.observables import check_head
from ..classifiers.readout import Readout
from ..classifiers.specification import Specification
from ..operators.arrays import Array
from .circuits import split_circuit
from .primitives import refuse_remote, shots_of
from .probes import DEVIATIONS, EXACT, FALSE_ALARM, agree, probe_inputs, require_agreement
from .qiskit_ml_private import target_labels
from .qiskit_ml_readouts import before_layout, estimator_readout, observables_of, sampler_readout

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
    kind = _kind(network)
    if network is None or kind is None or not hasattr(model, "num_classes"):
        raise TypeError(
            "model must be a VQC, a NeuralNetworkClassifier over a SamplerQNN or EstimatorQNN, a "
            f"QSVC or a PegasosQSVC, got {type(model).__name__}. For a network alone, give its "
            "circuit, input_params and weight_params to QuantumClassifier.from_circuit."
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
    classes = _classes(model, max(2, math.prod(shape)))
    head = check_head(None, None, shape[0])[0] if kind == "estimator" else None
    return replace(_import(network, weights, head), classes=classes)


def import_network(network: Any, weights: Array) -> tuple[Specification, Array | None]:
    """A classifier, and a matrix that takes its probabilities to the outputs of `network`.

    The matrix is None where they are the same.
    """
    kind = _kind(network)
    if kind is None or not network.num_inputs:
        raise ValueError(
            f"A TorchConnector must hold a SamplerQNN or an EstimatorQNN that has input_params, "
            f"but one holds a {type(network).__name__} with {network.num_inputs} inputs."
        )
    if kind == "sampler":
        return _import(network, weights, None), None
    # Probabilities tell only differences of scores, so one more class has the score 0.
    (count,) = network.output_shape
    specification = _import(network, weights, np.eye(count + 1, count, -1))
    differences = np.vstack([-np.ones(count), np.eye(count)])
    return specification, specification.readout.score_scale * differences


def _kind(network: Any) -> str | None:
    return next((name for name in ("sampler", "estimator") if hasattr(network, name)), None)


def _import(network: Any, weights: Array, head: Array | None) -> Specification:
    """`head` takes an estimator network's outputs to the scores. A sampler network has none."""
    kind = "sampler" if head is None else "estimator"
    remedy = _EXACT_PRIMITIVE.format(kind, kind.title())
    refuse_remote(getattr(network, kind), remedy)
    source = _sampler_source(network) if head is None else _estimator_source(network, head)
    circuit = network.circuit
    readout = before_layout(source.readout, circuit)
    specification = split_circuit(
        circuit, network.input_params, network.weight_params, weights, readout, "exact"
    )
    _compare(specification.compile(), network, source, remedy)
    return specification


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

    shots = shots_of(network.sampler)
    readout = sampler_readout(network, is_exact=shots is None)
    if shots is None:
        return _Source(readout, np.asarray, np.zeros_like, "is exact")

    def allowance(probabilities: Array) -> Array:
        ends = np.array(binom.interval(1 - FALSE_ALARM, shots, probabilities)) / shots
        return abs(ends - probabilities).max(axis=0)

    return _Source(readout, np.asarray, allowance, f"takes {shots} shots")


def _estimator_source(network: Any, head: Array) -> _Source:
    # The package's exact estimator ignores the precision that the network asks for.
    asked = network.default_precision
    trial = network.estimator.run([(QuantumCircuit(1), "Z")], precision=asked).result()[0]
    precision = trial.metadata.get("target_precision", asked) or 0
    observables = observables_of(network)
    readout = estimator_readout(observables, head)
    matrix = readout.probabilities_of(head.T) - 1 / len(head)
    # An estimator that counts shots has this precision in each term, not in their sum.
    spreads = precision * np.array([max(1, abs(each.coeffs).sum()) for each in observables])
    allowed = DEVIATIONS * np.sqrt(spreads**2 @ matrix**2)
    return _Source(
        readout,
        lambda expectations: 1 / readout.num_classes + expectations @ matrix,
        lambda probabilities: np.broadcast_to(allowed, probabilities.shape),
        f"has the precision {precision:g}" if precision else "is exact",
    )


def _compare(model: Model, network: Any, source: _Source, remedy: str) -> None:
    inputs = probe_inputs(model)
    ours = model.probabilities(inputs)
    allowed = source.allowance(ours) + EXACT

    def theirs(rows: Array) -> Array:
        try:
            outputs = network.forward(rows, model.weights)
        except (QiskitError, ValueError) as error:
            raise ValueError(
                f"model fails on a probe input, so the import cannot be checked: {error}. Import "
                "its circuit with QuantumClassifier.from_circuit."
            ) from error
        return source.to_probabilities(outputs.todense() if network.sparse else outputs)

    if agree(theirs(inputs), ours, allowed):
        return
    singles = np.concatenate([theirs(row[None]) for row in inputs])
    if agree(singles, ours, allowed):
        warnings.warn(
            "model gives other outputs for a batch than for its rows one at a time, as a "
            "SamplerQNN does when its classical register is not named 'meas': it gives every row "
            "the batch's mean. The imported classifier equals it on single rows. Training in "
            "batches had the same fault, so rename the register and train again.",
            stacklevel=5,
        )
        return
    cause = (
        "Its outputs do not sum to 1: it drops outcomes with more bits than it has qubits."
        if abs(singles.sum(axis=1) - 1).max() > 1e-6
        else f"Its primitive is noisy, or its network does more than run the circuit. {remedy}"
    )
    accuracy = f"a primitive that {source.accuracy}"
    require_agreement("model", inputs, singles, ours, allowed, accuracy, cause)
