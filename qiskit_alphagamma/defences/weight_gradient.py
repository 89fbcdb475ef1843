"""The gradient of a loss in a model's weights, through any noise."""

from __future__ import annotations

from collections.abc import Callable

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
        if self._is_contracted and (network := model.contracted):
            for rows in network.chunks(inputs):
                values, pull = network.linearize_weights(inputs[rows])
                total += pull(cotangent(np.maximum(values, 0), rows))
            return total
        for rows in model.encoding.chunks(inputs):
            if self._kept is None or indices is None:
                states = model.states(inputs[rows])
            else:
                states = self._kept[indices[rows]]
            total += self._through_states(model, inputs, states, cotangent, rows)
        return total

    def _through_states(
        self, model: Model, inputs: Array, states: Array, cotangent: Cotangent, rows: slice
    ) -> Array:
        is_pure = states.ndim == 2 and not model.pre and not model.program.is_noisy
        gradient, pulled = (self._pure if is_pure else self._mixed)(
            model, states, lambda values: cotangent(values, rows)
        )
        if model.encoding.uses_weights:
            gradient = gradient + model.encoding.weight_gradient(
                inputs[rows], model.weights, states, pulled()
            )
        return gradient

    def _pure(
        self, model: Model, states: Array, cotangent: Callable[[Array], Array]
    ) -> tuple[Array, Callable[[], Array]]:
        stage, blocks = UnitaryStage(self._program, model.weights), split(states, self._cone)
        outputs, weight_gradient = stage.linearize(blocks.reshape(-1, blocks.shape[2]))
        values, pull = self._on_cone.linearize(outputs)
        coefficients = cotangent(values.reshape(*blocks.shape[:2], -1).sum(axis=1))
        cotangents = pull(coefficients.repeat(blocks.shape[1], axis=0))

        def pulled() -> Array:
            return join(stage.backward(cotangents).reshape(blocks.shape), self._cone)

        return weight_gradient(cotangents), pulled

    def _mixed(
        self, model: Model, states: Array, cotangent: Callable[[Array], Array]
    ) -> tuple[Array, Callable[[], Array]]:
        # The loss is linear in the states, so K sums of them stand in for the whole batch.
        values, pull = measure(model.effects, states)
        coefficients = cotangent(np.maximum(values, 0))
        # The probabilities sum to 1, so one class needs none.
        differences = coefficients[:, :-1] - coefficients[:, -1:]
        operators = push_through(model.pre, weighted_sums(states, differences))
        gradient = model.ansatz.operator_gradient(operators, self._final)
        return gradient, lambda: pull(coefficients)


def _kept_states(model: Model, inputs: Array) -> Array | None:
    """All encoded states, if they neither change with the weights nor take much memory."""
    encoding = model.encoding
    size = 16 * len(inputs) * encoding.state_entries()
    if encoding.num_features is None or encoding.uses_weights or size > _KEPT_BYTES:
        return None
    return np.concatenate([model.states(inputs[rows]) for rows in encoding.chunks(inputs)])
