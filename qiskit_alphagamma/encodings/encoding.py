"""The interface that every way of turning inputs into states shares.

The cotangent of pure states is λ with dL = 2 Re⟨λ|dψ⟩. That of mixed states is Λ with
dL = Tr[Λ dρ].
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

from ..inputs import check_features
from ..operators.arrays import Array, Qubits, chunks
from ..operators.effects import Effects, Pullback, measure
from ..operators.stages import Stage, pull_back_through
from ..operators.states import state_entries
from ..simulation.device_noise import DeviceNoise
from ..simulation.remainder import Remainder


class Encoding(ABC):
    """Turns a batch of inputs into a batch of states. Instances are immutable.

    A new kind sets `num_qubits` and `num_features`, and writes `load` and `feature_gradient`.
    `weights` are always all of the classifier's, whether the encoding uses any or not.
    """

    num_qubits: int
    #: None where the inputs are states.
    num_features: int | None
    #: The encoding as gates, if it has any, with the parameter of each feature. Never changed.
    circuit: QuantumCircuit | None = None
    features: tuple[Parameter, ...] = ()
    #: Fixed gates that follow `load` and are still part of the encoding.
    tail: tuple[Stage, ...] = ()
    #: Whether the states can be mixed where the inputs are not.
    is_noisy = False
    uses_weights = False
    #: Whether a positive factor on a row of features leaves its state as it is.
    ignores_length = False

    @abstractmethod
    def load(self, inputs: Array, weights: Array) -> Array:
        """The states before `tail`: vectors (N, d) or density matrices (N, d, d)."""

    @abstractmethod
    def feature_gradient(
        self, inputs: Array, weights: Array, states: Array, cotangents: Array
    ) -> Array:
        """Each sample's gradient in its features, given what `load` returned and its cotangent."""

    def weight_gradient(
        self, inputs: Array, weights: Array, states: Array, cotangents: Array
    ) -> Array:
        """The gradient in the weights, summed over samples. Only asked for if `uses_weights`."""
        raise NotImplementedError(f"{type(self).__name__} has no gradient in the weights.")

    def turned_angles(self, inputs: Array, weights: Array) -> tuple[Array, Pullback]:
        """The angles θ (N, R) that features turn, and c ↦ the gradient of Σ c·θ in the weights.

        Rotations by multiples of one formula count as one. Only asked for if `uses_weights`.
        """
        raise NotImplementedError(f"{type(self).__name__} has no angles.")

    def check(self, X: Any) -> Array:
        """Users' `X` as the array that `load` takes."""
        assert self.num_features is not None
        return check_features(X, self.num_features)

    def undefined(self, inputs: Array, weights: Array) -> Array:
        """Which entries of `inputs` keep their row from being encoded."""
        return np.zeros(inputs.shape, bool)

    def under(self, devices: Sequence[DeviceNoise]) -> Encoding:
        """This encoding, with the errors that `devices` give its gates."""
        if devices:
            raise ValueError(
                f"{type(self).__name__} has no gates, so a NoiseModel cannot act on it. Attach "
                "the model's errors one by one."
            )
        return self

    def as_gates(self) -> Encoding:
        """An encoding of the same states whose `circuit` has the same gates for every input."""
        raise ValueError(
            f"{type(self).__name__} has no gates that prepare its states, so no device can run "
            "it. Use a classifier whose encoding is a circuit of features."
        )

    def with_circuit(self, circuit: QuantumCircuit) -> Encoding:
        """What `as_gates` gave, with other gates of the same `features` and of no weights."""
        raise NotImplementedError(f"{type(self).__name__} has no gates to replace.")

    def circuit_features(self, inputs: Array) -> Array:
        """The value of each of `features`, for each of the checked `inputs`."""
        return inputs

    def constants(self) -> list[Array]:
        """Numbers that tell apart encodings with one `circuit` and other `circuit_features`."""
        return []

    def restriction(self, qubits: Qubits) -> tuple[Qubits, Encoding]:
        """Some qubits, `qubits` among them, and an encoding on those alone.

        It takes the same features, and leaves `qubits` in the same reduced state.
        """
        return tuple(range(self.num_qubits)), self

    def measured(self, effects: Effects, weights: Array) -> MeasuredEncoding:
        """This encoding followed by `effects`, in the form that is quickest to evaluate."""
        return MeasuredEncoding(self, effects, weights)

    def contracted(self, rest: Remainder, weights: Array) -> ContractedEncoding | None:
        """This encoding and the `rest` as a tensor network, if that is cheaper than its states."""
        return None

    def state_entries(self, inputs: Array | None = None) -> int:
        """The complex numbers in the state of one of `inputs`, or of one row of features."""
        mixed = self.is_noisy or (inputs is not None and inputs.ndim == 3)
        return state_entries(self.num_qubits, mixed)

    def chunks(self, inputs: Array, min_rows: int = 2) -> Iterator[slice]:
        """Slices of `inputs` whose states take bounded memory."""
        entries = self.state_entries(inputs)
        return chunks(len(inputs), entries, min_rows if entries == 2**self.num_qubits else 1)


class Evaluation(ABC):
    """A way to the class probabilities of a classifier."""

    @abstractmethod
    def chunks(self, inputs: Array) -> Iterator[slice]:
        """Slices of `inputs` that `linearize` takes in bounded memory."""

    @abstractmethod
    def linearize(self, inputs: Array) -> tuple[Array, Pullback]:
        """The probabilities p (N, K), and c ↦ each row's gradient of Σ_k c_k p_k in its input."""

    def probabilities(self, inputs: Array) -> Array:
        """The first part of `linearize`."""
        return self.linearize(inputs)[0]

    def linearize_sources(self, inputs: Array) -> tuple[Array, Pullback]:
        """`linearize`, with the gradient in the per-sample sources of a circuit's angles."""
        raise NotImplementedError(f"{type(self).__name__} has no angles.")


class ContractedEncoding(Evaluation):
    """The evaluation of a whole classifier at once, which never holds a state."""

    @abstractmethod
    def linearize_weights(self, inputs: Array) -> tuple[Array, Pullback]:
        """`linearize`, with the gradient in the weights, summed over samples."""


class MeasuredEncoding(Evaluation):
    """The class probabilities Tr[M_k ρ(x)], for the `effects` M_k that follow `encoding`."""

    def __init__(self, encoding: Encoding, effects: Effects, weights: Array) -> None:
        self.encoding, self.effects, self.weights = encoding, effects, weights

    @cached_property
    def loaded_effects(self) -> Effects:
        """The effects on what `Encoding.load` returns."""
        return pull_back_through(self.encoding.tail, self.effects)

    def chunks(self, inputs: Array) -> Iterator[slice]:
        return self.encoding.chunks(inputs, max(2, self.loaded_effects.batch_rows))

    def linearize(self, inputs: Array) -> tuple[Array, Pullback]:
        states = self.encoding.load(inputs, self.weights)
        values, pull = measure(self.loaded_effects, states)
        return values, lambda c: self.encoding.feature_gradient(
            inputs, self.weights, states, pull(c)
        )
