"""Features as the amplitudes of a state."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Gate, Parameter, ParameterVector
from qiskit.circuit.library import StatePreparation

from ..arguments import check_integer
from ..operators.arrays import Array, chunks, directions_of, index_bits, lengths, real_dot
from ..operators.dense import DenseEffects
from ..operators.effects import Effects, Pullback
from ..operators.limits import MAX_PARAMETERS, require_dense
from ..simulation.angles import Angles
from ..simulation.device_noise import DeviceNoise
from ..simulation.flattening import AMPLITUDE_NAMES, Leaf, flatten, parameters_of, to_circuit
from ..simulation.lowering import lower
from ..simulation.program import Program
from ..simulation.stages import circuit_stage
from .circuit import CircuitEncoding, leaves_under
from .encoding import Encoding, MeasuredEncoding
from .normalisation import require_amplitudes, unnormalisable
from .preparation import PreparedEncoding, preparation_circuit

# Up to this many amplitudes, a real quadratic form is quicker than any circuit.
_MAX_FOLDED_FEATURES = 64


class AmplitudeGate(Gate):  # type: ignore[misc]
    """Prepares its parameters, padded with zeros and normalised, as amplitudes."""

    def __init__(self, amplitudes: Sequence[Any]) -> None:
        super().__init__(AMPLITUDE_NAMES[0], max(1, index_bits(len(amplitudes))), amplitudes)

    def _define(self) -> None:
        if parameters_of(self):
            return
        amplitudes = np.zeros(2**self.num_qubits)
        amplitudes[: len(self.params)] = self.params
        circuit = QuantumCircuit(self.num_qubits)
        circuit.append(StatePreparation(amplitudes, normalize=True), circuit.qubits)
        self.definition = circuit


def amplitude_encoding(num_features: int) -> QuantumCircuit:
    """Encode features as the amplitudes ``x/‖x‖`` of ⌈log₂ num_features⌉ qubits, padded with zeros.

    Args:
        num_features: At most 2²⁰.
    """
    count = check_integer("num_features", num_features, 1, MAX_PARAMETERS)
    gate = AmplitudeGate(list(ParameterVector("x", count)))
    circuit = QuantumCircuit(gate.num_qubits, name="amplitude_encoding")
    circuit.append(gate, circuit.qubits, copy=False)
    return circuit


class AmplitudeEncoding(Encoding):
    """Feature j, normalised, is the amplitude of basis state `positions[j]`.

    One instruction of `circuit` loads the features. Its other gates are the `tail`.
    """

    circuit: QuantumCircuit
    num_features: int
    ignores_length = True

    def __init__(
        self,
        circuit: QuantumCircuit,
        features: Sequence[Parameter],
        devices: Sequence[DeviceNoise] = (),
    ) -> None:
        self.circuit, self.features, self.num_features = circuit, tuple(features), len(features)
        self.num_qubits, leaves = circuit.num_qubits, leaves_under(circuit, devices)
        first, self.positions = _loader_and_positions(leaves, features)
        others = leaves[:first] + leaves[first + 1 :]
        rest = lower(others, self.num_qubits, (), (), starts_at_zero=False, devices=devices)
        errors = tuple(error for device in devices for error in device.after(*leaves[first]))
        program = Program(self.num_qubits, errors + rest.gates, Angles((), (), ()))
        self.tail = (circuit_stage(program, np.empty(0)),) if program.gates else ()
        self.is_noisy = program.is_noisy

    def under(self, devices: Sequence[DeviceNoise]) -> AmplitudeEncoding:
        return type(self)(self.circuit, self.features, devices) if devices else self

    def as_gates(self) -> Encoding:
        # A subclass may load other states than its circuit says.
        if type(self) is not AmplitudeEncoding:
            return super().as_gates()
        leaves = flatten(self.circuit)
        _, qubits = leaves.pop(_loader_and_positions(leaves, self.features)[0])
        slots = sum((self.positions >> qubit & 1) << bit for bit, qubit in enumerate(qubits))
        preparation = preparation_circuit(len(qubits))
        circuit = to_circuit(leaves, self.num_qubits).compose(preparation, qubits, front=True)
        return PreparedEncoding(slots, CircuitEncoding(circuit, preparation.parameters, ()))

    def check(self, X: Any) -> Array:
        return require_amplitudes(super().check(X))

    def embed(self, vectors: Array) -> Array:
        """Vectors over the features as vectors of the register."""
        states = np.zeros((len(vectors), 2**self.num_qubits), vectors.dtype)
        states[:, self.positions] = vectors
        return states

    def load(self, inputs: Array, weights: Array) -> Array:
        return self.embed(directions_of(inputs))

    def feature_gradient(
        self, inputs: Array, weights: Array, states: Array, cotangents: Array
    ) -> Array:
        kind, base = type(self), AmplitudeEncoding
        if kind.load is not base.load and kind.feature_gradient is base.feature_gradient:
            raise ValueError(
                f"{kind.__name__} overrides load, so the inherited gradient is that of other "
                "states. Override feature_gradient too."
            )
        inverse_norms = 1 / lengths(inputs)[:, None]
        return _normalisation_gradient(
            inputs * inverse_norms, inverse_norms, cotangents[:, self.positions].real
        )

    def undefined(self, inputs: Array, weights: Array) -> Array:
        return unnormalisable(inputs)

    def measured(self, effects: Effects, weights: Array) -> MeasuredEncoding:
        # Quadratic forms never call `load` or `feature_gradient`, which a subclass may replace.
        if type(self) is not AmplitudeEncoding:
            return super().measured(effects, weights)
        return QuadraticForms(self, effects, weights)


class QuadraticForms(MeasuredEncoding):
    """Amplitudes under effects, where p_k(x) = xᵀQ_k x / xᵀx for real matrices Q_k."""

    encoding: AmplitudeEncoding

    @cached_property
    def forms(self) -> DenseEffects:
        """The Q_k."""
        positions, count = self.encoding.positions, self.encoding.num_features
        require_dense(index_bits(count), f"A quadratic form in {count} features")
        matrices = np.empty((self.effects.num_classes, count, count))
        for k, rows, columns in self.loaded_effects.columns(positions):
            matrices[k, rows] = columns[:, positions].real
        return DenseEffects((matrices + matrices.swapaxes(1, 2)) / 2)

    def chunks(self, inputs: Array) -> Iterator[slice]:
        if inputs.shape[1] > _MAX_FOLDED_FEATURES:
            return super().chunks(inputs)
        return chunks(len(inputs), 4 * self.effects.num_classes * inputs.shape[1])

    def linearize(self, inputs: Array) -> tuple[Array, Pullback]:
        if inputs.shape[1] > _MAX_FOLDED_FEATURES:
            return super().linearize(inputs)
        inverse_norms = np.einsum("ij,ij->i", inputs, inputs)[:, None] ** -0.5
        units = inputs * inverse_norms
        values, pull = self.forms.linearize(units)
        return values, lambda c: _normalisation_gradient(units, inverse_norms, pull(c))


def _normalisation_gradient(units: Array, inverse_norms: Array, cotangents: Array) -> Array:
    """The gradient in x, from the real cotangent of `units` = x/‖x‖."""
    return (cotangents - real_dot(units, cotangents)[:, None] * units) * (2 * inverse_norms)


def _loader_and_positions(leaves: list[Leaf], features: Sequence[Parameter]) -> tuple[int, Array]:
    """Which of `leaves` loads the features, and the basis state that each feature goes to."""
    (first, (loader, qubits)), *others = (
        (i, leaf) for i, leaf in enumerate(leaves) if parameters_of(leaf[0])
    )
    slots = {
        value: slot for slot, value in enumerate(loader.params) if isinstance(value, Parameter)
    }
    padding = [value for value in loader.params if not isinstance(value, Parameter)]
    if (
        others
        or any(set(earlier) & set(qubits) for _, earlier in leaves[:first])
        or len(slots) != len(features)
        or len(slots) + len(padding) != len(loader.params)
        or any(value != 0 for value in padding)
        or not all(feature in slots for feature in features)
    ):
        raise ValueError(
            "An amplitude encoding must be the first instruction on its qubits and take each "
            "feature once, unchanged, and no other gate may depend on a feature. Transform the "
            "features before passing them in."
        )
    local = np.array([slots[feature] for feature in features])
    return first, sum((local >> bit & 1) << qubit for bit, qubit in enumerate(qubits))
