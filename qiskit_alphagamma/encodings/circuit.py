"""Encodings whose features turn the angles of gates."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

from ..operators.arrays import Array, Qubits, chunks
from ..operators.effects import Effects, Pullback, measure
from ..operators.rotated import RotatedEffects
from ..simulation.angles import Angles, SourceGradient
from ..simulation.device_noise import DeviceNoise
from ..simulation.flattening import Leaf, flatten, is_block, noise_key, operations, unwrap
from ..simulation.lowering import lower
from ..simulation.networks.contraction import Contraction, Expectations
from ..simulation.networks.observables import Observables
from ..simulation.program import Program
from ..simulation.remainder import Remainder
from ..simulation.routes import cheaper_contraction
from ..simulation.stages import UnitaryStage
from .encoding import ContractedEncoding, Encoding, MeasuredEncoding

# Up to this width, an ansatz is quicker on its own, where it takes eight states at once.
_MAX_APART_QUBITS = 11


def leaves_under(circuit: QuantumCircuit, devices: Sequence[DeviceNoise]) -> list[Leaf]:
    """`circuit` unwrapped to the instructions that `devices` may give errors, if there are any."""
    if not devices:
        return flatten(circuit)
    named = {name for device in devices for name in device.named_gates}

    def stays_whole(operation: Any) -> bool:
        return not is_block(operation) or noise_key(operation) in named

    return [leaf for op, qubits in operations(circuit) for leaf in unwrap(op, qubits, stays_whole)]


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

    def _adopt(self, program: Program) -> None:
        self.program, self.angles = program, program.angles
        self.num_qubits, self.is_noisy = program.num_qubits, program.is_noisy

    def under(self, devices: Sequence[DeviceNoise]) -> CircuitEncoding:
        if not devices:
            return self
        return type(self)(self.circuit, self.features, self._weight_params, devices)

    def as_gates(self) -> CircuitEncoding:
        return self

    def with_circuit(self, circuit: QuantumCircuit) -> CircuitEncoding:
        return CircuitEncoding(circuit, self.features, ())

    def restriction(self, qubits: Qubits) -> tuple[Qubits, CircuitEncoding]:
        """The light cone of `qubits`. Its `circuit` stays the whole one."""
        cone, program = self.program.light_cone(qubits)
        if program is self.program:
            return cone, self
        restricted = copy.copy(self)
        restricted._adopt(program)
        return cone, restricted

    def measured(self, effects: Effects, weights: Array) -> MeasuredCircuit:
        return MeasuredCircuit(self, effects, weights)

    def contracted(self, rest: Remainder, weights: Array) -> ContractedCircuit | None:
        found = cheaper_contraction(self.program, rest)
        return found and ContractedCircuit(self, rest.program.angles, *found, weights)

    def own(self, weights: Array) -> Array:
        """The weights as `angles` takes them: none, unless the encoding re-uploads."""
        return weights[: self.angles.num_weights]

    def sources(self, inputs: Array, weights: Array) -> tuple[Array, Array]:
        """The values of the angles' sources: each sample's own, and those that all share."""
        return self.rows(inputs, weights), self.angles.shared_values(self.own(weights))

    def rows(self, inputs: Array, weights: Array) -> Array:
        """Each sample's own sources."""
        rows = self.angles.row_values(inputs, self.own(weights))
        if self.angles.row_templates and not np.isfinite(rows).all():
            formulas = [template.formula for template in self.angles.row_templates]
            if not self.undefined(inputs, weights).any():
                raise ValueError(f"X is so large that one of the angles {formulas} overflows.")
            row, column = np.argwhere(self.undefined(inputs, weights))[0]
            raise ValueError(
                f"X has the value {inputs[row, column]} in feature {column}, for which an angle of "
                f"the circuit is undefined or overflows: one of {formulas}. Scale the features "
                "into its domain."
            )
        return rows

    def load(self, inputs: Array, weights: Array) -> Array:
        simulator = self.program.density if self.is_noisy else self.program.statevector
        return simulator.run(*self.sources(inputs, weights), None)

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
        sources = self.sources(inputs, weights)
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

    def turned_angles(self, inputs: Array, weights: Array) -> tuple[Array, Pullback]:
        angles = self.angles
        scales, shared = self.program.row_scales, np.zeros(angles.num_sources)
        return (
            angles.row_values(inputs, weights) * scales,
            lambda c: angles.weight_gradient(inputs, weights, SourceGradient(c * scales, shared)),
        )

    def undefined(self, inputs: Array, weights: Array) -> Array:
        return self.angles.undefined_features(inputs, self.own(weights))


class MeasuredCircuit(MeasuredEncoding):
    encoding: CircuitEncoding

    def probabilities(self, inputs: Array) -> Array:
        """With no gradient to follow, a wide state need not be written out before the ansatz."""
        encoding, effects = self.encoding, self.effects
        if (
            encoding.num_qubits > _MAX_APART_QUBITS
            and not encoding.is_noisy
            and isinstance(effects, RotatedEffects)
            and isinstance(ansatz := effects.unitary, UnitaryStage)
        ):
            sources = encoding.sources(inputs, self.weights)
            return effects.inner.probabilities(ansatz.forward_after(encoding.program, *sources))
        return super().probabilities(inputs)

    def linearize_sources(self, inputs: Array) -> tuple[Array, Pullback]:
        states = self.encoding.load(inputs, self.weights)
        values, pull = measure(self.effects, states)
        return (
            values,
            lambda c: self.encoding.source_gradient(inputs, self.weights, states, pull(c)).rows,
        )


@dataclass(frozen=True, eq=False)
class ContractedCircuit(ContractedEncoding):
    """The network of `encoding` and an ansatz, whose `angles` number their sources after it."""

    encoding: CircuitEncoding
    angles: Angles
    contraction: Contraction
    observables: Observables
    weights: Array

    def chunks(self, inputs: Array) -> Iterator[slice]:
        entries = len(self.observables.offsets) + self.encoding.angles.num_row_sources
        return chunks(len(inputs), entries, min_rows=64)

    @cached_property
    def _expectations(self) -> Expectations:
        own = self.encoding.angles.shared_values(self.encoding.own(self.weights))
        return Expectations(
            self.contraction, np.concatenate([own, self.angles.shared_values(self.weights)])
        )

    def _probabilities(self, values: Array) -> Array:
        return values @ self.observables.mixing + self.observables.offsets

    def probabilities(self, inputs: Array) -> Array:
        return self._probabilities(
            self._expectations.values(self.encoding.rows(inputs, self.weights))
        )

    def linearize_sources(self, inputs: Array) -> tuple[Array, Pullback]:
        rows, network = self.encoding.rows(inputs, self.weights), self._expectations
        unmixing = self.observables.mixing.T
        if unmixing.shape[1] > 1:
            probabilities = self._probabilities(network.values(rows))
            return probabilities, lambda c: network.row_gradient(rows, c @ unmixing)[1]
        # Every gradient is a multiple of that of the one observable, so one run gives all.
        values, slopes = network.row_gradient(rows, np.ones((len(rows), 1)))
        return self._probabilities(values), lambda c: c @ unmixing * slopes

    def linearize(self, inputs: Array) -> tuple[Array, Pullback]:
        values, pull = self.linearize_sources(inputs)
        angles, own = self.encoding.angles, self.encoding.own(self.weights)
        return values, lambda c: angles.feature_gradient(inputs, own, pull(c))

    def linearize_weights(self, inputs: Array) -> tuple[Array, Pullback]:
        def weight_gradient(coefficients: Array) -> Array:
            rows, shared = self._expectations.gradient(
                self.encoding.rows(inputs, self.weights), coefficients @ self.observables.mixing.T
            )
            own, later = np.split(shared, [self.encoding.angles.num_sources])
            none = np.empty((len(inputs), 0))
            total = self.angles.weight_gradient(none, self.weights, SourceGradient(none, later))
            if self.encoding.uses_weights:
                gradient = SourceGradient(rows, own)
                total = total + self.encoding.angles.weight_gradient(inputs, self.weights, gradient)
            return total

        return self.probabilities(inputs), weight_gradient
