"""The numerical side of a quantum classifier."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..encodings.encoding import Encoding, MeasuredEncoding
from ..operators.arrays import Array
from ..operators.effects import Effects
from ..operators.stages import Stage, pull_back_through, push_through
from ..simulation.program import Program
from ..simulation.stages import CircuitStage, circuit_stage
from .scorer import Cotangent, Scorer


@dataclass(frozen=True, eq=False)
class Model(Scorer):
    """`encoding` → `pre` → ansatz → `post` → `measurement`."""

    encoding: Encoding
    pre: tuple[Stage, ...]
    program: Program
    post: tuple[Stage, ...]
    #: The readout with its own errors, on the whole register.
    measurement: Effects
    weights: Array
    feature_names: tuple[str, ...] | None = None

    @property
    def num_qubits(self) -> int:
        return self.program.num_qubits

    @property
    def num_classes(self) -> int:
        return self.measurement.num_classes

    @property
    def num_features(self) -> int | None:
        return self.encoding.num_features

    @cached_property
    def ansatz(self) -> CircuitStage:
        return circuit_stage(self.program, self.weights)

    @cached_property
    def effects(self) -> Effects:
        """All that follows the encoding, as effects on the encoded state."""
        return pull_back_through((*self.pre, self.ansatz, *self.post), self.measurement)

    @cached_property
    def measured(self) -> MeasuredEncoding:
        return self.encoding.measured(self.effects, self.weights)

    def require_input_state(self, what: str) -> None:
        if self.encoding.uses_weights:
            raise ValueError(
                f"{what} needs a single input state, and this circuit has none: it re-uploads its "
                "features, or mixes them with trained weights. Work in feature space "
                '("l2" or "linf"), and attach noise after the circuit.'
            )

    def _as_inputs(self, X: Any) -> Array:
        return self.encoding.check(X)

    def check_encodable(self, X: Any) -> Array:
        """`check_inputs`, for callers that never compute the states, which would check the rest."""
        inputs = self.check_inputs(X)
        if self.num_features is not None and (rows := self.undefined(inputs).any(axis=1)).any():
            # Encoding such a row raises the error that names its feature and the angle.
            self.states(inputs[rows][:1])
        return inputs

    def undefined(self, inputs: Array) -> Array:
        return self.encoding.undefined(inputs, self.weights)

    def states(self, inputs: Array) -> Array:
        """The encoded states, on which `effects` act."""
        return push_through(self.encoding.tail, self.encoding.load(inputs, self.weights))

    def probabilities(self, inputs: Array) -> Array:
        result = np.empty((len(inputs), self.num_classes))
        for rows in self.measured.chunks(inputs):
            result[rows] = self.measured.linearize(inputs[rows])[0]
        return _clipped(result)

    def gradient(self, inputs: Array, cotangent: Cotangent) -> tuple[Array, Array]:
        probabilities, gradients = [], []
        for rows in self.measured.chunks(inputs):
            values, pull = self.measured.linearize(inputs[rows])
            probabilities.append(_clipped(values))
            gradients.append(pull(cotangent(values, rows)))
        return np.concatenate(probabilities), np.concatenate(gradients)


def _clipped(probabilities: Array) -> Array:
    np.maximum(probabilities, 0.0, out=probabilities)
    np.minimum(probabilities, 1.0, out=probabilities)
    return probabilities
