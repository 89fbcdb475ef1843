"""Encodings whose features turn the angles of gates."""

from __future__ import annotations

import copy
from collections.abc import Sequence

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

from ..operators.arrays import Array, Qubits
from ..operators.limits import require_dense
from ..simulation.angles import SourceGradient
from ..simulation.device_noise import DeviceNoise
from ..simulation.flattening import Leaf, flatten
from ..simulation.lowering import lower
from ..simulation.program import Program
from .encoding import Encoding


def leaves_under(circuit: QuantumCircuit, devices: Sequence[DeviceNoise]) -> list[Leaf]:
    """`circuit` unwrapped as far as the gates that `devices` know."""
    return flatten(
        circuit, {name for device in devices for name in device.model.noise_instructions}
    )


class CircuitEncoding(Encoding):
    """`circuit` run from the zero state. With re-uploading, it holds some of `weights` too."""

    circuit: QuantumCircuit
    num_features: int

    def __init__(
        self,
        circuit: QuantumCircuit,
        features: Sequence[Parameter],
        weights: Sequence[Parameter],
        devices: Sequence[DeviceNoise] = (),
    ) -> None:
        self.circuit, self.features, self.num_features = circuit, tuple(features), len(features)
        self.uses_weights = bool(set(circuit.parameters) - set(features))
        self._weight_params = weights if self.uses_weights else ()
        leaves, width = leaves_under(circuit, devices), circuit.num_qubits
        self._adopt(
            lower(
                leaves, width, features, self._weight_params, starts_at_zero=True, devices=devices
            )
        )
        if self.is_noisy:
            require_dense(width, "Noise on the encoding's gates")

    def _adopt(self, program: Program) -> None:
        self.program, self.angles = program, program.angles
        self.num_qubits, self.is_noisy = program.num_qubits, program.is_noisy

    def under(self, devices: Sequence[DeviceNoise]) -> CircuitEncoding:
        if not devices:
            return self
        return CircuitEncoding(self.circuit, self.features, self._weight_params, devices)

    def restriction(self, qubits: Qubits) -> tuple[Qubits, CircuitEncoding]:
        """The light cone of `qubits`. Its `circuit` stays the whole one."""
        cone, program = self.program.light_cone(qubits)
        restricted = copy.copy(self)
        restricted._adopt(program)
        return cone, restricted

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
