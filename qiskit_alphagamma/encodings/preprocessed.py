"""An encoding behind classical preprocessing, whose features are the raw ones."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from qiskit import QuantumCircuit

from ..operators.arrays import Array, Qubits
from ..operators.effects import Effects, Pullback
from ..simulation.device_noise import DeviceNoise
from ..simulation.remainder import Remainder
from .encoding import ContractedEncoding, Encoding, Evaluation, MeasuredEncoding
from .preprocessing import Preprocessing


class PreprocessedEncoding(Encoding):
    """`preprocessing`, and then `inner`, which has none. `circuit` and `features` are its."""

    num_features: int

    def __init__(self, preprocessing: Preprocessing, inner: Encoding) -> None:
        if isinstance(inner, PreprocessedEncoding):
            preprocessing, inner = preprocessing.then(inner.preprocessing), inner.inner
        self.preprocessing: Preprocessing = preprocessing
        self.inner: Encoding = inner
        self.num_features, self.num_qubits = preprocessing.num_inputs, inner.num_qubits
        self.circuit, self.features, self.tail = inner.circuit, inner.features, inner.tail
        self.is_noisy, self.uses_weights = inner.is_noisy, inner.uses_weights
        self.ignores_length = inner.ignores_length and preprocessing.is_linear

    def _around(self, inner: Encoding) -> PreprocessedEncoding:
        return self if inner is self.inner else PreprocessedEncoding(self.preprocessing, inner)

    def under(self, devices: Sequence[DeviceNoise]) -> PreprocessedEncoding:
        return self._around(self.inner.under(devices))

    def as_gates(self) -> PreprocessedEncoding:
        return self._around(self.inner.as_gates())

    def with_circuit(self, circuit: QuantumCircuit) -> PreprocessedEncoding:
        return self._around(self.inner.with_circuit(circuit))

    def restriction(self, qubits: Qubits) -> tuple[Qubits, PreprocessedEncoding]:
        cone, inner = self.inner.restriction(qubits)
        return cone, self._around(inner)

    def circuit_features(self, inputs: Array) -> Array:
        return self.inner.circuit_features(self.preprocessing.apply(inputs))

    def constants(self) -> list[Array]:
        constants = self.inner.constants()
        for step in self.preprocessing.steps:
            # One generic image tells a matrix apart, in whichever form it is held.
            image = step.matrix @ np.sqrt(np.pi + np.arange(step.matrix.shape[1]))
            constants.append(np.array([image, step.offset, step.low, step.high]))
        return constants

    def check(self, X: Any) -> Array:
        inputs = super().check(X)
        try:
            self.inner.check(self.preprocessing.apply(inputs))
        except ValueError as error:
            raise ValueError(f"After preprocessing, {error}") from None
        return inputs

    def load(self, inputs: Array, weights: Array) -> Array:
        return self.inner.load(self.preprocessing.apply(inputs), weights)

    def feature_gradient(
        self, inputs: Array, weights: Array, states: Array, cotangents: Array
    ) -> Array:
        features, pull = self.preprocessing.linearize(inputs)
        return pull(self.inner.feature_gradient(features, weights, states, cotangents))

    def weight_gradient(
        self, inputs: Array, weights: Array, states: Array, cotangents: Array
    ) -> Array:
        features = self.preprocessing.apply(inputs)
        return self.inner.weight_gradient(features, weights, states, cotangents)

    def turned_angles(self, inputs: Array, weights: Array) -> tuple[Array, Pullback]:
        return self.inner.turned_angles(self.preprocessing.apply(inputs), weights)

    def undefined(self, inputs: Array, weights: Array) -> Array:
        """The raw entries that feed an undefined feature."""
        entries = self.inner.undefined(self.preprocessing.apply(inputs), weights)
        if not entries.any():
            return np.zeros(inputs.shape, bool)
        rows = entries.any(axis=1, keepdims=True)
        for step in reversed(self.preprocessing.steps):
            entries = entries @ abs(step.matrix) > 0
        # A constant feature has no such entries.
        return np.where(entries.any(axis=1, keepdims=True), entries, rows)

    def measured(self, effects: Effects, weights: Array) -> MeasuredPreprocessing:
        return MeasuredPreprocessing(self, effects, weights)

    def contracted(self, rest: Remainder, weights: Array) -> ContractedPreprocessing | None:
        inner = self.inner.contracted(rest, weights)
        return None if inner is None else ContractedPreprocessing(self.preprocessing, inner)


class _Preprocessed(Evaluation):
    """`preprocessing` in front of whatever form is quickest for the inner encoding."""

    preprocessing: Preprocessing
    inner: Evaluation

    def chunks(self, inputs: Array) -> Iterator[slice]:
        shape = len(inputs), self.preprocessing.num_outputs
        return self.inner.chunks(np.broadcast_to(0.0, shape))

    def probabilities(self, inputs: Array) -> Array:
        return self.inner.probabilities(self.preprocessing.apply(inputs))

    def linearize(self, inputs: Array) -> tuple[Array, Pullback]:
        features, pull_features = self.preprocessing.linearize(inputs)
        values, pull = self.inner.linearize(features)
        return values, lambda coefficients: pull_features(pull(coefficients))


class MeasuredPreprocessing(_Preprocessed, MeasuredEncoding):
    encoding: PreprocessedEncoding
    inner: MeasuredEncoding

    def __init__(self, encoding: PreprocessedEncoding, effects: Effects, weights: Array) -> None:
        super().__init__(encoding, effects, weights)
        self.preprocessing = encoding.preprocessing
        self.inner = encoding.inner.measured(effects, weights)


class ContractedPreprocessing(_Preprocessed, ContractedEncoding):
    inner: ContractedEncoding

    def __init__(self, preprocessing: Preprocessing, inner: ContractedEncoding) -> None:
        self.preprocessing, self.inner = preprocessing, inner

    def linearize_weights(self, inputs: Array) -> tuple[Array, Pullback]:
        return self.inner.linearize_weights(self.preprocessing.apply(inputs))
