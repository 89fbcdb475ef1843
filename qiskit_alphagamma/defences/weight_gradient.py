"""The gradient of a loss in a model's weights, through any noise."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias

import numpy as np

from ..classifiers.model import Model
from ..classifiers.scorer import Cotangent
from ..operators.arrays import Array
from ..operators.effects import measure
from ..operators.local import locate, restrict
from ..operators.registers import join, split
from ..operators.stages import push_through
from ..operators.states import weighted_sums
from ..simulation.stages import UnitaryStage

#: Takes coefficients c to the gradient of Σ_ik c_ik p_ik in the weights, and to a call that gives
#: it in what the classifier or its ansatz takes.
Pullbacks: TypeAlias = Callable[[Array], tuple[Array, Callable[[], Array]]]

# Encoded states are kept between epochs up to this size.
_KEPT_BYTES = 2**29


class WeightGradient:
    """Differentiates models that differ from `model` only in their weights.

    Pass `Model.narrowed`. The states of a `training_set` are kept, where that saves time.
    """

    def __init__(self, model: Model, training_set: Array | None = None) -> None:
        self._is_contracted, self._kept = model.contracted is not None, None
        if not self._is_contracted:
            self._final = model.remainder.effects
            self._cone, self._program = model.program.light_cone(locate(self._final)[0])
            self._on_cone = restrict(self._final, self._cone)
            self._kept = None if training_set is None else _kept_states(model, training_set)

    def __call__(
        self, model: Model, inputs: Array, cotangent: Cotangent, indices: Array | None = None
    ) -> Array:
        """The gradient of Σ_ik c_ik p_ik. `indices` say where the training set has `inputs`."""
        total = np.zeros(len(model.weights))
        for rows in self.chunks(model, inputs):
            kept = None if self._kept is None or indices is None else self._kept[indices[rows]]
            values, pull = self.linearize(model, inputs[rows], kept)
            total += pull(cotangent(np.maximum(values, 0), rows))[0]
        return total

    def chunks(self, model: Model, inputs: Array) -> Iterator[slice]:
        """Slices of `inputs` that `linearize` takes in bounded memory."""
        return ((self._is_contracted and model.contracted) or model.encoding).chunks(inputs)

    def linearize(
        self, model: Model, inputs: Array, states: Array | None = None
    ) -> tuple[Array, Pullbacks]:
        """The probabilities, and their pullbacks to the weights and the features."""
        encoding, weights = model.encoding, model.weights

        def afresh(coefficients: Array) -> Array:
            return model.gradient(inputs, lambda _, rows: coefficients[rows])[1]

        if self._is_contracted and (network := model.contracted):
            values, in_weights = network.linearize_weights(inputs)
            return values, lambda c: (in_weights(c), partial(afresh, c))
        states = model.states(inputs) if states is None else states
        is_pure = states.ndim == 2 and not model.pre and not model.program.is_noisy
        values, through_ansatz = (self._pure if is_pure else self._mixed)(model, states)

        def pull(coefficients: Array) -> tuple[Array, Callable[[], Array]]:
            gradient, in_states = through_ansatz(coefficients)
            if encoding.uses_weights:
                gradient = gradient + encoding.weight_gradient(inputs, weights, states, in_states())
            if encoding.tail:
                # These states have passed it, and the encoding's gradient starts before it.
                return gradient, partial(afresh, coefficients)
            return gradient, lambda: encoding.feature_gradient(inputs, weights, states, in_states())

        return values, pull

    def _pure(self, model: Model, states: Array) -> tuple[Array, Pullbacks]:
        stage, blocks = UnitaryStage(self._program, model.weights), split(states, self._cone)
        outputs, weight_gradient = stage.linearize(blocks.reshape(-1, blocks.shape[2]))
        values, pull_outputs = self._on_cone.linearize(outputs)

        def pull(coefficients: Array) -> tuple[Array, Callable[[], Array]]:
            cotangents = pull_outputs(coefficients.repeat(blocks.shape[1], axis=0))
            return (
                weight_gradient(cotangents),
                lambda: join(stage.backward(cotangents).reshape(blocks.shape), self._cone),
            )

        return values.reshape(*blocks.shape[:2], -1).sum(axis=1), pull

    def _mixed(self, model: Model, states: Array) -> tuple[Array, Pullbacks]:
        values, in_states = measure(model.effects, states)

        def pull(coefficients: Array) -> tuple[Array, Callable[[], Array]]:
            # The loss is linear in the states, so K sums of them stand in for the whole batch. The
            # probabilities sum to 1, so one class needs none.
            differences = coefficients[:, :-1] - coefficients[:, -1:]
            operators = push_through(model.pre, weighted_sums(states, differences))
            gradient = model.ansatz.operator_gradient(operators, self._final)
            return gradient, partial(in_states, coefficients)

        return values, pull


def _kept_states(model: Model, inputs: Array) -> Array | None:
    """All encoded states, if they neither change with the weights nor take much memory."""
    encoding = model.encoding
    size = 16 * len(inputs) * encoding.state_entries()
    if encoding.num_features is None or encoding.uses_weights or size > _KEPT_BYTES:
        return None
    return np.concatenate([model.states(inputs[rows]) for rows in encoding.chunks(inputs)])
