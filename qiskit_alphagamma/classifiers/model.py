"""The numerical side of a quantum classifier."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..encodings.encoding import ContractedEncoding, Encoding, Evaluation
from ..inputs import ColumnNames
from ..operators.arrays import Array
from ..operators.deferred import DeferredEffects
from ..operators.effects import Effects
from ..operators.limits import MAX_DENSE_QUBITS, MAX_QUBITS
from ..operators.stages import Stage, pull_back_through, push_through
from ..simulation.program import Program
from ..simulation.remainder import Remainder
from ..simulation.stages import CircuitStage, circuit_stage
from .scorer import Cotangent, Scorer

# Past this width, a full matrix takes seconds to diagonalise.
_MAX_QUICK_DENSE_QUBITS = 9
# Past this width, a state takes far longer than a tensor network that was preferred to it.
_MAX_QUICK_QUBITS = 16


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
    feature_names: ColumnNames = None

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
    def remainder(self) -> Remainder:
        """All that follows the encoding, with `post` folded into the measurement."""
        return Remainder(self.pre, self.program, pull_back_through(self.post, self.measurement))

    @cached_property
    def _noisy_width(self) -> int:
        """The qubits on which noise makes `effects` full matrices; 0 if it need not."""
        rest = self.remainder
        return len(rest.light_cone[0]) if rest.has_gates and rest.needs_full_matrices else 0

    @cached_property
    def effects(self) -> Effects:
        """All that follows the encoding, as effects on the encoded state."""
        stages, last = (*self.pre, self.ansatz), self.remainder.effects
        if self.num_qubits > _MAX_QUICK_DENSE_QUBITS < self._noisy_width:
            return DeferredEffects(stages, last, self._noisy_width, self.ansatz.pull_back_last)
        return pull_back_through(stages, last)

    @cached_property
    def _light_cone(self) -> Model | None:
        register, encoding = self.encoding.restriction(self.remainder.light_cone[0])
        if encoding is self.encoding:
            return None
        rest = self.remainder.on(register)
        narrowed = replace(
            self,
            encoding=encoding,
            pre=rest.pre,
            program=rest.program,
            post=(),
            measurement=rest.effects,
        )
        vars(narrowed)["_light_cone"] = None
        return narrowed

    @property
    def narrowed(self) -> Model:
        """The same probabilities from the same features and weights, by the light cone alone.

        Its qubits are numbered anew, and its states are not those of this model.
        """
        return self._light_cone or self

    @cached_property
    def contracted(self) -> ContractedEncoding | None:
        """The tensor network of this model, where that is cheaper than its states."""
        if self._light_cone:
            return self._light_cone.contracted
        return self.encoding.contracted(self.remainder, self.weights)

    @property
    def holds_states(self) -> bool:
        """Whether `states`, and `effects` on them, are affordable. All else works either way."""
        if self.num_qubits <= _MAX_QUICK_DENSE_QUBITS:
            return True
        if self.encoding.is_noisy or self._noisy_width > _MAX_QUICK_DENSE_QUBITS:
            return self.num_qubits <= MAX_DENSE_QUBITS and not self.contracted
        return self.num_qubits <= _MAX_QUICK_QUBITS or (
            self.num_qubits <= MAX_QUBITS and not self.contracted
        )

    @cached_property
    def measured(self) -> Evaluation:
        """The cheapest way to the probabilities."""
        model = self.narrowed
        return model.contracted or model.encoding.measured(model.effects, self.weights)

    def require_affordable(self) -> None:
        """Refuse now, and not at first use, a model that is too costly by either route."""
        if self.num_qubits > (MAX_DENSE_QUBITS if self.encoding.is_noisy else MAX_QUBITS):
            _ = self.contracted

    @property
    def _state_limit(self) -> int:
        is_dense = self.encoding.is_noisy or self._noisy_width > MAX_DENSE_QUBITS
        return MAX_DENSE_QUBITS if is_dense else MAX_QUBITS

    @property
    def has_states(self) -> bool:
        """Whether `states`, and `effects` on them, are within the limits, however slow."""
        return self.num_qubits <= self._state_limit

    def require_states(self, what: str, remedy: str) -> None:
        """Refuse `what`, which needs the encoded states, if they or their effects are too large."""
        if not self.has_states:
            noise = " under this noise" if self._state_limit < MAX_QUBITS else ""
            raise ValueError(
                f"{what} needs the whole state, and the classifier has {self.num_qubits} qubits; "
                f"the limit is {self._state_limit}{noise}. {remedy}"
            )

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
            self.probabilities(inputs[rows][:1])
        return inputs

    def undefined(self, inputs: Array) -> Array:
        return self.encoding.undefined(inputs, self.weights)

    def states(self, inputs: Array) -> Array:
        """The encoded states, on which `effects` act."""
        return push_through(self.encoding.tail, self.encoding.load(inputs, self.weights))

    def probabilities(self, inputs: Array) -> Array:
        result = np.empty((len(inputs), self.num_classes))
        for rows in self.measured.chunks(inputs):
            result[rows] = self.measured.probabilities(inputs[rows])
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
