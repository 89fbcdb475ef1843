"""How a batch of inputs becomes a batch of states, and how gradients get back.

The cotangent of pure states is λ with dL = 2 Re⟨λ|dψ⟩. That of mixed states is Λ with
dL = Tr[Λ dρ].
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

from ..operators.arrays import Array, real_dot
from ..operators.limits import require_dense
from ..operators.stages import Stage
from ..operators.tolerances import LEAST_SQUARED_NORM
from ..simulation.angles import Angles, SourceGradient
from ..simulation.device_noise import DeviceNoise
from ..simulation.flattening import AMPLITUDE_NAMES, Leaf, flatten, parameters_of
from ..simulation.lowering import lower
from ..simulation.program import Program
from ..simulation.stages import UnitaryStage, circuit_stage


class Encoding(ABC):
    #: None where the inputs are states.
    num_features: int | None = None
    #: Fixed gates that follow `load` and are still part of the encoding.
    tail: tuple[Stage, ...] = ()
    is_noisy = False
    uses_weights = False

    @abstractmethod
    def load(self, inputs: Array, weights: Array) -> Array:
        """The states, before `tail`."""


class StateEncoding(Encoding):
    """The inputs are states already."""

    def load(self, inputs: Array, weights: Array) -> Array:
        return inputs


class FeatureEncoding(Encoding):
    num_features: int

    @abstractmethod
    def feature_gradient(
        self, inputs: Array, weights: Array, states: Array, cotangents: Array
    ) -> Array:
        """Each sample's gradient in its features, given what `load` returned and its cotangent."""

    @abstractmethod
    def undefined(self, inputs: Array, weights: Array) -> Array:
        """Which entries of `inputs` keep their row from being encoded."""


class AmplitudeEncoding(FeatureEncoding):
    """Feature j, normalised, is the amplitude of basis state `positions[j]`."""

    def __init__(self, positions: Array, num_qubits: int, tail: tuple[Stage, ...]) -> None:
        self.positions, self.dim, self.tail = positions, 2**num_qubits, tail
        self.num_features = len(positions)
        self.is_noisy = not all(isinstance(stage, UnitaryStage) for stage in tail)

    def embed(self, vectors: Array) -> Array:
        """Vectors over the features as vectors of the register."""
        states = np.zeros((len(vectors), self.dim), vectors.dtype)
        states[:, self.positions] = vectors
        return states

    def load(self, inputs: Array, weights: Array) -> Array:
        return self.embed(inputs / np.sqrt(real_dot(inputs, inputs))[:, None])

    def feature_gradient(
        self, inputs: Array, weights: Array, states: Array, cotangents: Array
    ) -> Array:
        inverse_norms = 1 / np.sqrt(real_dot(inputs, inputs))[:, None]
        return normalisation_gradient(
            inputs * inverse_norms, inverse_norms, cotangents[:, self.positions].real
        )

    def undefined(self, inputs: Array, weights: Array) -> Array:
        return np.broadcast_to(
            (real_dot(inputs, inputs) < LEAST_SQUARED_NORM)[:, None], inputs.shape
        )


def normalisation_gradient(units: Array, inverse_norms: Array, cotangents: Array) -> Array:
    """The gradient in x, from the real cotangent of `units` = x/‖x‖."""
    return (cotangents - real_dot(units, cotangents)[:, None] * units) * (2 * inverse_norms)


class CircuitEncoding(FeatureEncoding):
    """Features turn the angles of gates. With re-uploading, so do weights."""

    def __init__(self, program: Program) -> None:
        self.program, self.angles = program, program.angles
        self.num_features = self.angles.num_features
        self.is_noisy, self.uses_weights = program.is_noisy, self.angles.num_weights > 0

    def own(self, weights: Array) -> Array:
        """The weights as `angles` takes them: none, unless the encoding re-uploads."""
        return weights[: self.angles.num_weights]

    def _sources(self, inputs: Array, weights: Array) -> tuple[Array, Array]:
        rows = self.angles.row_values(inputs, self.own(weights))
        if self.angles.row_templates and not np.isfinite(rows).all():
            formulas = [template.formula for template in self.angles.row_templates]
            if not self.undefined(inputs, weights).any():
                raise ValueError(f"X is so large that one of the angles {formulas} overflows.")
            row, column = np.argwhere(self.undefined(inputs, weights))[0]
            raise ValueError(
                f"X has the value {inputs[row, column]} in feature {column}, for which an angle of "
                f"the circuit is undefined: one of {formulas}. Scale the features into its domain."
            )
        return rows, self.angles.shared_values(self.own(weights))

    def load(self, inputs: Array, weights: Array) -> Array:
        simulator = self.program.density if self.is_noisy else self.program.statevector
        return simulator.run(*self._sources(inputs, weights), None)

    def source_gradient(
        self,
        inputs: Array,
        weights: Array,
        states: Array,
        cotangents: Array,
        *,
        shared: bool = False,
    ) -> SourceGradient:
        """The gradient in the sources of the angles; in those that samples share only if asked."""
        sources = self._sources(inputs, weights)
        if self.is_noisy:
            return self.program.density.differentiate(*sources, None, cotangents)
        return self.program.statevector.differentiate(
            *sources, states, cotangents, from_zero=True, want_shared=shared
        )

    def feature_gradient(
        self, inputs: Array, weights: Array, states: Array, cotangents: Array
    ) -> Array:
        rows = self.source_gradient(inputs, weights, states, cotangents).rows
        return self.angles.feature_gradient(inputs, self.own(weights), rows)

    def weight_gradient(
        self, inputs: Array, weights: Array, states: Array, cotangents: Array
    ) -> Array:
        gradient = self.source_gradient(inputs, weights, states, cotangents, shared=True)
        return self.angles.weight_gradient(inputs, weights, gradient)

    def undefined(self, inputs: Array, weights: Array) -> Array:
        return self.angles.undefined_features(inputs, self.own(weights))


def leaves_under(circuit: QuantumCircuit, devices: Sequence[DeviceNoise]) -> list[Leaf]:
    """`circuit` unwrapped as far as the gates that `devices` know."""
    return flatten(
        circuit, {name for device in devices for name in device.model.noise_instructions}
    )


def compile_encoding(
    circuit: QuantumCircuit | None,
    features: Sequence[Parameter],
    weights: Sequence[Parameter],
    devices: Sequence[DeviceNoise],
) -> Encoding:
    if circuit is None:
        return StateEncoding()
    leaves = leaves_under(circuit, devices)
    if any(op.name in AMPLITUDE_NAMES and parameters_of(op) for op, _ in leaves):
        return _amplitude_encoder(leaves, circuit.num_qubits, features, devices)
    used = weights if len(set(circuit.parameters) - set(features)) else ()
    program = lower(
        leaves, circuit.num_qubits, features, used, starts_at_zero=True, devices=devices
    )
    if program.is_noisy:
        require_dense(circuit.num_qubits, "Noise on the encoding's gates")
    return CircuitEncoding(program)


def _amplitude_encoder(
    leaves: list[Leaf],
    num_qubits: int,
    features: Sequence[Parameter],
    devices: Sequence[DeviceNoise],
) -> AmplitudeEncoding:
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
    positions = sum((local >> bit & 1) << qubit for bit, qubit in enumerate(qubits))
    rest = lower(
        leaves[:first] + leaves[first + 1 :],
        num_qubits,
        (),
        (),
        starts_at_zero=False,
        devices=devices,
    )
    errors = tuple(error for device in devices for error in device.after(loader, qubits))
    program = Program(num_qubits, errors + rest.gates, Angles((), (), ()))
    tail = (circuit_stage(program, np.empty(0)),) if program.gates else ()
    return AmplitudeEncoding(np.asarray(positions), num_qubits, tail)
