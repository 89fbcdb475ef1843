"""Modules that run on this package's simulator, with gradients in inputs and weights."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch

from ..classifier import QuantumClassifier, model_of
from ..classifiers.base import Classifier, scorer_of
from ..classifiers.model import Model
from ..classifiers.scorer import LEAST_PROBABILITY, Scorer
from ..defences.weight_gradient import WeightGradient
from ..importers.qiskit_ml import import_network
from ..operators.arrays import Array


def as_array(tensor: torch.Tensor) -> Array:
    """A copy in double precision, which later steps of an optimiser leave alone."""
    return tensor.detach().to("cpu", torch.float64, copy=True).numpy()


class _Probabilities(torch.autograd.Function):  # type: ignore[misc]
    """The probabilities of `scorer`, in double precision."""

    @staticmethod
    def forward(ctx: Any, inputs: Any, scorer: Scorer) -> Any:
        ctx.scorer, ctx.device = scorer, inputs.device
        ctx.rows = scorer.check_inputs(as_array(inputs))
        return torch.from_numpy(scorer.probabilities(ctx.rows))

    @staticmethod
    @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
    def backward(ctx: Any, upstream: Any) -> Any:
        cotangents = as_array(upstream)
        gradient = ctx.scorer.gradient(ctx.rows, lambda _, rows: cotangents[rows])[1]
        return torch.from_numpy(gradient).to(ctx.device), None


class _TrainedProbabilities(torch.autograd.Function):  # type: ignore[misc]
    """`_Probabilities` of a `model` that holds the values of `weight`, with its gradient too."""

    @staticmethod
    def forward(ctx: Any, inputs: Any, weight: Any, model: Model, gradient: WeightGradient) -> Any:
        rows, ctx.devices = model.check_inputs(as_array(inputs)), (inputs.device, weight.device)
        parts = list(gradient.chunks(model, rows))
        if len(parts) == 1:
            values, kept = gradient.linearize(model, rows)
            ctx.pullbacks = lambda: [(parts[0], kept)]
        else:
            # The states of a large batch are computed again, and not held.
            values = model.probabilities(rows)
            ctx.pullbacks = lambda: ((p, gradient.linearize(model, rows[p])[1]) for p in parts)
        return torch.from_numpy(values.clip(0, 1))

    @staticmethod
    @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
    def backward(ctx: Any, upstream: Any) -> Any:
        cotangents, in_inputs, in_weights = as_array(upstream), [], 0
        for part, pull in ctx.pullbacks():
            term, in_features = pull(cotangents[part])
            in_weights += term
            if ctx.needs_input_grad[0]:
                in_inputs.append(torch.from_numpy(in_features()))
        return (
            torch.cat(in_inputs).to(ctx.devices[0]) if in_inputs else None,
            torch.from_numpy(in_weights).to(ctx.devices[1]),
            None,
            None,
        )


class _WeightedModel:
    """A model at changing weights. It keeps the last, which has its ansatz folded already."""

    def __init__(self, model: Model) -> None:
        self._model = model.narrowed

    def __call__(self, inputs: torch.Tensor, weight: torch.Tensor) -> Any:
        weights = as_array(weight)
        if not np.array_equal(weights, self._model.weights):
            self._model = replace(self._model, weights=weights)
        if weight.requires_grad and torch.is_grad_enabled():
            return _TrainedProbabilities.apply(inputs, weight, self._model, self._gradient)
        return _Probabilities.apply(inputs, self._model)

    @cached_property
    def _gradient(self) -> WeightGradient:
        return WeightGradient(self._model)


def log_of(probabilities: torch.Tensor) -> torch.Tensor:
    return probabilities.clamp_min(LEAST_PROBABILITY).log()


class ClassifierModule(torch.nn.Module):  # type: ignore[misc]
    """What `to_torch` returns: the log-probabilities of a classifier.

    Attributes:
        weight: The weights of a `QuantumClassifier`, in double precision. None if it has none.
    """

    weight: torch.nn.Parameter | None

    def __init__(self, clf: Classifier) -> None:
        super().__init__()
        self.weight = None
        if isinstance(clf, QuantumClassifier) and clf.weight_params:
            if clf.weights is None:
                clf = clf.with_weights(as_array(2 * np.pi * torch.rand(len(clf.weight_params))))
            self.weight = torch.nn.Parameter(torch.tensor(clf.weights))
            self._weighted = _WeightedModel(model_of(clf))
        self._clf, self.in_features = clf, scorer_of(clf).require_features("to_torch")

    @property
    def classifier(self) -> Any:
        """The classifier, with the weights as they are now."""
        clf: Any = self._clf
        return clf if self.weight is None else clf.with_weights(as_array(self.weight))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        """Shape (N, K) for inputs (N, …), in their precision; shape (K,) for one flat sample."""
        if inputs.ndim == 1:
            return self.forward(inputs[None])[0]
        rows = inputs.flatten(1)
        if self.weight is None:
            probabilities = _Probabilities.apply(rows, scorer_of(self._clf))
        else:
            probabilities = self._weighted(rows, self.weight)
        dtype = inputs.dtype if inputs.is_floating_point() else torch.get_default_dtype()
        return log_of(probabilities).to(inputs.device, dtype)

    def extra_repr(self) -> str:
        return repr(self._clf)


class ConnectorLayer(torch.nn.Module):  # type: ignore[misc]
    """Stands in for a ``TorchConnector``: the same outputs, and the same keys in `state_dict`."""

    def __init__(self, connector: Any, weight: torch.nn.Parameter) -> None:
        super().__init__()
        self.weight = self._weights = weight
        network = connector.neural_network
        specification, matrix = import_network(network, as_array(weight))
        self._weighted = _WeightedModel(specification.compile())
        self._matrix = None if matrix is None else torch.from_numpy(matrix)
        self.in_features = network.num_inputs

    def forward(self, input_data: torch.Tensor) -> torch.Tensor:
        rows = input_data.flatten(0, -2) if input_data.ndim > 1 else input_data[None]
        outputs: torch.Tensor = self._weighted(rows, self.weight)
        if self._matrix is not None:
            outputs = outputs @ self._matrix
        return outputs.reshape(*input_data.shape[:-1], -1).to(input_data.device, self.weight.dtype)
