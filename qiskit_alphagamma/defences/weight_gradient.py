"""The gradient of a loss in a model's weights, through any noise."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..classifiers.model import Model
from ..operators.arrays import Array
from ..operators.effects import measure
from ..operators.local import locate, restrict
from ..operators.registers import join, split
from ..operators.stages import pull_back_through, push_through
from ..operators.states import weighted_sums
from ..simulation.stages import UnitaryStage


class WeightGradient:
    """Differentiates models that differ from `model` only in their weights."""

    def __init__(self, model: Model) -> None:
        self._final = pull_back_through(model.post, model.measurement)
        self._cone, self._program = model.program.light_cone(locate(self._final)[0])
        self._on_cone = restrict(self._final, self._cone)

    def __call__(
        self, model: Model, inputs: Array, states: Array, cotangent: Callable[[Array], Array]
    ) -> Array:
        """The gradient of Σ_ik c_ik p_ik, where c = cotangent(p) and `states` encode `inputs`."""
        is_pure = states.ndim == 2 and not model.pre and not model.program.is_noisy
        gradient, pulled = (self._pure if is_pure else self._mixed)(model, states, cotangent)
        if model.encoding.uses_weights:
            gradient = gradient + model.encoding.weight_gradient(
                inputs, model.weights, states, pulled()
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
        operators = push_through(model.pre, weighted_sums(states, coefficients))
        gradient = model.ansatz.operator_gradient(operators, self._final.matrices)
        return gradient, lambda: pull(coefficients)
