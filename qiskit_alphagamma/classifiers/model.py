"""The numerical side of a classifier: checked arrays in, arrays out."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from ..encodings.encoding import (
    AmplitudeEncoding,
    CircuitEncoding,
    Encoding,
    FeatureEncoding,
    normalisation_gradient,
)
from ..inputs import check_features, check_states, require_amplitudes
from ..operators.arrays import Array, chunks, qubit_count
from ..operators.dense import DenseEffects
from ..operators.effects import Effects, Pullback
from ..operators.limits import require_dense
from ..operators.stages import Stage, pull_back_through, push_through
from ..simulation.program import Program
from ..simulation.stages import CircuitStage, circuit_stage

#: Takes the probabilities of the samples in a slice to the coefficients c of the loss Σ_k c_k p_k.
Cotangent: TypeAlias = Callable[[Array, slice], Array]

# Up to this many amplitudes, a real quadratic form is quicker than any circuit.
_MAX_FOLDED_FEATURES = 64


@dataclass(frozen=True, eq=False)
class Model:
    """encoder → `pre` → ansatz → `post` → `measurement`."""

    encoder: Encoding
    pre: tuple[Stage, ...]
    program: Program
    post: tuple[Stage, ...]
    #: The readout with its own errors, on the whole register.
    measurement: Effects
    weights: Array
    #: The columns of the DataFrame that it was trained on.
    feature_names: tuple[str, ...] | None = None

    @property
    def num_qubits(self) -> int:
        return self.program.num_qubits

    @property
    def num_classes(self) -> int:
        return self.measurement.num_classes

    @cached_property
    def ansatz(self) -> CircuitStage:
        return circuit_stage(self.program, self.weights)

    @cached_property
    def effects(self) -> Effects:
        """All that follows the encoding, as effects on the encoded state."""
        return pull_back_through((*self.pre, self.ansatz, *self.post), self.measurement)

    @cached_property
    def _loaded_effects(self) -> Effects:
        return pull_back_through(self.encoder.tail, self.effects)

    @cached_property
    def feature_effects(self) -> DenseEffects:
        """For amplitude encoding, real matrices Q_k with p_k(x) = xᵀQ_k x / xᵀx."""
        encoder, effects = self.encoder, self._loaded_effects
        assert isinstance(encoder, AmplitudeEncoding)
        count = encoder.num_features
        require_dense(qubit_count(2 * count - 1), f"A quadratic form in {count} features")
        matrices = np.empty((self.num_classes, count, count))
        for k, rows, columns in effects.columns(encoder.positions):
            matrices[k, rows] = columns[:, encoder.positions].real
        return DenseEffects((matrices + matrices.swapaxes(1, 2)) / 2)

    @cached_property
    def _is_folded(self) -> bool:
        encoder = self.encoder
        return (
            isinstance(encoder, AmplitudeEncoding) and encoder.num_features <= _MAX_FOLDED_FEATURES
        )

    def require_input_state(self, what: str) -> None:
        if self.encoder.uses_weights:
            raise ValueError(
                f"{what} needs a single input state, and this circuit has none: it re-uploads its "
                "features, or mixes them with trained weights. Work in feature space "
                '("l2" or "linf"), and attach noise after the circuit.'
            )

    def require_features(self, what: str) -> FeatureEncoding:
        if not isinstance(self.encoder, FeatureEncoding):
            raise ValueError(
                f"{what} works on features, and this classifier takes states as inputs. Use "
                'certify with metric="infidelity" for the closest states that change its labels.'
            )
        return self.encoder

    def check_inputs(self, X: Any) -> Array:
        """Features (N, F), state vectors (N, d) or density matrices (N, d, d)."""
        if self.encoder.num_features is None:
            return check_states(X, 2**self.num_qubits)
        if self.feature_names and (names := column_names(X)) not in (None, self.feature_names):
            raise ValueError(
                f"X has the columns {list(names or ())}, but the classifier was trained on "
                f"{list(self.feature_names)}. Select those, in that order."
            )
        features = check_features(X, self.encoder.num_features)
        if isinstance(self.encoder, AmplitudeEncoding):
            require_amplitudes(features)
        return features

    def check_encodable(self, X: Any) -> Array:
        """`check_inputs`, for callers that never compute the states, which would check the rest."""
        inputs = self.check_inputs(X)
        if isinstance(self.encoder, FeatureEncoding):
            undefined = self.encoder.undefined(inputs, self.weights).any(axis=1)
            if undefined.any():
                # Encoding such a row raises the error that names its feature and the angle.
                self.states(inputs[undefined][:1])
        return inputs

    def chunks(self, inputs: Array, min_rows: int = 2) -> Iterator[slice]:
        """Slices of `inputs` whose states take bounded memory."""
        mixed = inputs.ndim == 3 or self.encoder.is_noisy
        return chunks(len(inputs), (4 if mixed else 2) ** self.num_qubits, 1 if mixed else min_rows)

    def states(self, inputs: Array) -> Array:
        """The encoded states, on which `effects` act."""
        return push_through(self.encoder.tail, self.encoder.load(inputs, self.weights))

    def _batches(self, inputs: Array) -> Iterator[slice]:
        if self._is_folded:
            return chunks(len(inputs), 4 * self.num_classes * inputs.shape[1])
        return self.chunks(inputs, max(2, self._loaded_effects.batch_rows))

    def probabilities(self, inputs: Array) -> Array:
        result = np.empty((len(inputs), self.num_classes))
        for rows in self._batches(inputs):
            result[rows] = self._linearize(inputs[rows])[0]
        return _clipped(result)

    def gradient(
        self, inputs: Array, cotangent: Cotangent, *, in_sources: bool = False
    ) -> tuple[Array, Array]:
        """The probabilities, and each sample's gradient of Σ_k c_k p_k in its features.

        With `in_sources`, the gradient is in the per-sample sources of a circuit's angles.
        """
        probabilities, gradients = [], []
        for rows in self._batches(inputs):
            values, pull = self._linearize(inputs[rows], in_sources)
            probabilities.append(_clipped(values))
            gradients.append(pull(cotangent(values, rows)))
        return np.concatenate(probabilities), np.concatenate(gradients)

    def _linearize(self, inputs: Array, in_sources: bool = False) -> tuple[Array, Pullback]:
        if self._is_folded:
            inverse_norms = np.einsum("ij,ij->i", inputs, inputs)[:, None] ** -0.5
            units = inputs * inverse_norms
            values, pull = self.feature_effects.linearize(units)
            return values, lambda c: normalisation_gradient(units, inverse_norms, pull(c))
        states = self.encoder.load(inputs, self.weights)
        values, pull = measure(self._loaded_effects, states)

        def pull_to_inputs(coefficients: Array) -> Array:
            encoder = self.require_features("A gradient")
            arguments = inputs, self.weights, states, pull(coefficients)
            if in_sources and isinstance(encoder, CircuitEncoding):
                return encoder.source_gradient(*arguments).rows
            return encoder.feature_gradient(*arguments)

        return values, pull_to_inputs


def measure(effects: Effects, states: Array) -> tuple[Array, Pullback]:
    """`Effects.linearize` for pure or mixed states."""
    if states.ndim == 2:
        return effects.linearize(states)
    return effects.probabilities(states), lambda c: np.tensordot(c, effects.matrices, 1)


def cross_entropy_cotangent(targets: Array, probabilities: Array) -> Array:
    """The derivative of -Σ targets·ln(probabilities) in the probabilities."""
    # Below this, a probability is rounding error.
    return targets / np.minimum(-probabilities, -1e-15)


def column_names(X: Any) -> tuple[str, ...] | None:
    """The names of a DataFrame's columns, if they are strings."""
    names = tuple(getattr(X, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def _clipped(probabilities: Array) -> Array:
    np.maximum(probabilities, 0.0, out=probabilities)
    np.minimum(probabilities, 1.0, out=probabilities)
    return probabilities
