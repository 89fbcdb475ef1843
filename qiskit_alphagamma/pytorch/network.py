"""A PyTorch network as a classifier."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from ..arguments import check_integer, check_option
from ..classifiers.base import Classifier
from ..classifiers.labels import check_classes
from ..classifiers.scorer import Cotangent, Scorer
from ..inputs import as_numbers, check_features
from ..operators.arrays import Array, chunks
from ..operators.limits import require_memory
from .layers import ConnectorLayer, as_array
from .outputs import Outputs, kind_of, log_probabilities_of, probabilities_of, run

# The longest side of an image that is tried on a network whose input shape is not given.
_MAX_SIDE = 256
# What PyTorch and this package raise for an input of the wrong shape.
_WRONG_SHAPE = RuntimeError, ValueError, IndexError


def _on_our_simulator(module: torch.nn.Module) -> torch.nn.Module:
    """A copy on the CPU in evaluation mode, with a `ConnectorLayer` for each TorchConnector."""
    copies: dict[int, Any] = {}
    for layer in module.modules():
        if any(kind.__name__ == "TorchConnector" for kind in type(layer).__mro__):
            _require_plain_forward(layer)
            copies[id(layer)] = ConnectorLayer(layer, copy.deepcopy(layer.weight, copies))
    return copy.deepcopy(module, copies).cpu().eval()


def _require_plain_forward(connector: Any) -> None:
    if type(connector).forward.__qualname__ != "TorchConnector.forward":
        raise TypeError(
            f"{type(connector).__name__} is a TorchConnector with a forward of its own, which "
            "would be lost. Put a plain TorchConnector inside a module that does the rest."
        )


def _likely_shapes(module: torch.nn.Module) -> Iterator[tuple[int, ...]]:
    """The shapes of a sample that the layers of `module` could take, in their order."""
    for layer in module.modules():
        if hasattr(layer, "in_features"):
            yield (layer.in_features,)
        elif hasattr(layer, "in_channels"):
            sides = range(1, _MAX_SIDE + 1)
            yield from ((layer.in_channels, *[side] * len(layer.kernel_size)) for side in sides)


class Network(Scorer):
    """`module` on rows that are reshaped to `shape`.

    A module does not declare its input's shape, and pooling lets it take several. So unless it was
    given, `shape` is one that works, until the first inputs settle it.
    """

    def __init__(self, module: torch.nn.Module, input_shape: Any, outputs: str | None) -> None:
        check_option("outputs", outputs, ("logits", "probabilities", None))
        self.module = _on_our_simulator(module).requires_grad_(False)
        floats = (p.dtype for p in self.module.parameters() if p.is_floating_point())
        self._dtype = next(floats, torch.get_default_dtype())
        self._is_settled = input_shape is not None
        if self._is_settled:
            sides = np.atleast_1d(input_shape).tolist()
            self.shape = tuple(check_integer("input_shape", side, 1) for side in sides)
        elif (shape := next(filter(self._takes, _likely_shapes(self.module)), None)) is None:
            raise ValueError(
                "module gives a row of scores on no input that its layers suggest. Pass the shape "
                "of one sample, as in input_shape=(1, 28, 28)."
            )
        else:
            self.shape = shape
        trial = self._trial(self.shape, 12)
        self._count = max(2, trial.scores.shape[1])
        self.kind = kind_of(trial, outputs)

    def _trial(self, shape: tuple[int, ...], count: int) -> Outputs:
        """The outputs for random inputs."""
        size = 8 * count * math.prod(shape)
        require_memory(size, f"Trying {count} samples of the shape {shape}", "Use smaller ones.")
        inputs = torch.tensor(np.random.default_rng(0).random((count, *shape)), dtype=self._dtype)
        try:
            return run(self.module, inputs)
        except _WRONG_SHAPE as error:
            raise ValueError(f"module fails on samples of the shape {shape}: {error}") from error

    def _takes(self, shape: tuple[int, ...]) -> bool:
        try:
            self._trial(shape, 5)
        except ValueError:
            return False
        return True

    @property
    def num_classes(self) -> int:
        return self._count

    @property
    def num_features(self) -> int:
        return math.prod(self.shape)

    def _as_inputs(self, X: Any) -> Array:
        samples = as_numbers("X", as_array(X) if isinstance(X, torch.Tensor) else X)
        if not self._is_settled and samples.ndim > 1 and self._takes(samples.shape[1:]):
            self.shape = samples.shape[1:]
        if len(self.shape) == samples.ndim - 1 > 1 and samples.shape[1:] != self.shape:
            raise ValueError(
                f"X has samples of the shape {samples.shape[1:]}, but this network takes "
                f"{self.shape}. Reorder the axes, or pass input_shape to from_torch."
            )
        inputs = check_features(samples, self.num_features)
        self._is_settled = True
        return inputs

    def _tensor(self, rows: Array) -> torch.Tensor:
        return torch.tensor(rows, dtype=self._dtype).reshape(-1, *self.shape)

    def _chunks(self, inputs: Array) -> Iterator[slice]:
        # Hidden layers are wider than a few features are.
        return chunks(len(inputs), max(inputs.shape[1], 256))

    def _run(self, samples: torch.Tensor) -> Outputs:
        outputs = run(self.module, samples)
        if outputs.scores.isnan().any():
            raise ValueError("module gives NaN on a row of X. Check its weights, and X's range.")
        return outputs

    def _outputs(self, inputs: Array) -> Iterator[Outputs]:
        return (self._run(self._tensor(inputs[rows])) for rows in self._chunks(inputs))

    def scores(self, inputs: Array) -> Array:
        """The module's own outputs."""
        return np.concatenate([as_array(outputs.scores) for outputs in self._outputs(inputs)])

    def probabilities(self, inputs: Array) -> Array:
        parts = [as_array(probabilities_of(part, self.kind)) for part in self._outputs(inputs)]
        return np.concatenate(parts).clip(0, 1)

    @torch.enable_grad()  # type: ignore[untyped-decorator]
    def gradient(self, inputs: Array, cotangent: Cotangent) -> tuple[Array, Array]:
        result, gradient = np.empty((len(inputs), self._count)), np.empty(inputs.shape)
        for rows in self._chunks(inputs):
            samples = self._tensor(inputs[rows]).requires_grad_()
            # Some layers work in place, which PyTorch forbids on the tensor that gets the gradient.
            probabilities = probabilities_of(self._run(samples.clone()), self.kind)
            if not probabilities.requires_grad:
                raise ValueError("module detaches its input, so it has no gradient to attack with.")
            result[rows] = as_array(probabilities).clip(0, 1)
            upstream = torch.tensor(cotangent(result[rows], rows), dtype=torch.float64)
            (pulled,) = torch.autograd.grad(probabilities, samples, upstream)
            gradient[rows] = as_array(pulled.flatten(1))
        return result, gradient


class NetworkModule(torch.nn.Module):  # type: ignore[misc]
    """What `to_torch` returns for a `TorchClassifier`: its log-probabilities, with its weights."""

    def __init__(self, clf: TorchClassifier) -> None:
        super().__init__()
        self.module, self._network = clf.module, clf._scorer

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        network = self._network
        if inputs.ndim - 1 != len(network.shape):
            inputs = inputs.reshape(len(inputs), *network.shape)
        return log_probabilities_of(run(self.module, inputs), network.kind)


class TorchClassifier(Classifier):
    """What `from_torch` returns: a frozen copy of a network, to attack, defend and audit."""

    _remedy = (
        "A network can be attacked, smoothed, defended and audited. Certify smooth(clf, sigma), "
        "and save the module's state_dict with PyTorch."
    )

    def __init__(self, network: Network, classes: Any) -> None:
        count = network.num_classes
        self._network = network
        self._classes = check_classes(range(count) if classes is None else classes, count)

    @property
    def classes(self) -> Array:
        """The label of each column of `predict_proba`."""
        return self._classes

    @property
    def _scorer(self) -> Network:
        return self._network

    @property
    def module(self) -> torch.nn.Module:
        """A copy of the network that runs on this package's simulator, ready to be trained."""
        return copy.deepcopy(self._network.module).requires_grad_()

    def decision_function(self, X: Any) -> Array:
        """The network's own outputs, shape (N, outputs)."""
        return self._network.scores(self._network.check_inputs(X))

    def __repr__(self) -> str:
        name = type(self._network.module).__name__
        return f"<TorchClassifier: {name}, classes {self._classes.tolist()}>"
