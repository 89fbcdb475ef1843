"""A program at given weights, as a stage of a classifier."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..operators.arrays import Array, chunks
from ..operators.dense import DenseEffects
from ..operators.effects import Effects
from ..operators.limits import require_memory
from ..operators.local import locate, place, restrict
from ..operators.rotated import RotatedEffects
from ..operators.stages import Stage
from .angles import SourceGradient
from .program import Program

# Effects are folded into full matrices only up to this dimension, where folding is quick.
_MAX_FOLDED_DIM = 256
# Up to this dimension, a product with the circuit's matrix is quicker than any circuit.
_MAX_BASIS_DIM = 32
# Up to this width, full matrices go through noisy gates in milliseconds.
_MAX_LAST_QUBITS = 6


def circuit_stage(program: Program, weights: Array) -> CircuitStage:
    return (CircuitStage if program.is_noisy else UnitaryStage)(program, weights)


def _no_features(count: int) -> Array:
    return np.empty((count, 0))


class CircuitStage(Stage):
    """Gates, noisy or not, that depend on `weights` and on no feature."""

    def __init__(self, program: Program, weights: Array) -> None:
        self.program, self.weights = program, weights
        self.qubits = tuple(range(program.num_qubits))
        self._shared = program.angles.shared_values(weights)

    def act(self, matrices: Array) -> Array:
        return self.program.density.run(_no_features(len(matrices)), self._shared, matrices)

    def act_adjoint(self, matrices: Array) -> Array:
        return self.program.density.run_adjoint(_no_features(len(matrices)), self._shared, matrices)

    def pull_back(self, effects: Effects) -> Effects:
        cone, program = self.program.light_cone(locate(effects)[0])
        if not program.gates:
            return effects
        stage = circuit_stage(program, self.weights)
        return place(stage._pull_back_low(restrict(effects, cone)), cone, effects.num_qubits)

    def pull_back_last(self, effects: Effects) -> Effects:
        """`pull_back` through as many of the last gates as keep the effects on a few qubits."""
        if len(measured := locate(effects)[0]) > _MAX_LAST_QUBITS:
            return effects
        program = self.program.last_gates(measured, _MAX_LAST_QUBITS)
        return circuit_stage(program, self.weights).pull_back(effects)

    def _weight_gradient(self, gradient: SourceGradient) -> Array:
        return self.program.angles.weight_gradient(gradient.rows, self.weights, gradient)

    def _pull_back_low(self, effects: Effects) -> Effects:
        density, count, (read, inner) = self.program.density, effects.num_classes, locate(effects)
        what = f"Writing out {count} effects"
        require_memory(16 * count * effects.dim**2, what, "Use fewer classes or qubits.")
        given, found = inner.matrices, np.empty((count, effects.dim, effects.dim), complex)
        # A channel's adjoint keeps the identity, so what completes it needs no run.
        is_complete = given[-1].any() and abs(given.sum(axis=0) - np.eye(inner.dim)).max() < 1e-15
        for rows in chunks(count - bool(is_complete), effects.dim**2):
            none = _no_features(len(given[rows]))
            density.run_adjoint(none, self._shared, given[rows], read, found[rows])
        if is_complete:
            np.negative(found[:-1].sum(axis=0, out=found[-1]), out=found[-1])
            found[-1].flat[:: effects.dim + 1] += 1
        return DenseEffects(found)

    def operator_gradient(self, operators: Array, effects: Effects) -> Array:
        """The gradient of Σ_k Tr[M_k E(operators[k])] in the weights, for the first `effects`."""
        (read, inner), total = locate(effects), np.zeros(len(self.weights))
        for rows in chunks(len(operators), operators[0].size):
            arguments = self._shared, operators[rows], inner.matrices[rows], read
            none = _no_features(len(operators[rows]))
            total += self._weight_gradient(self.program.density.differentiate(none, *arguments))
        return total


class UnitaryStage(CircuitStage):
    """Gates without noise, so that pure states stay pure."""

    def forward(self, vectors: Array) -> Array:
        return self.program.statevector.run(_no_features(len(vectors)), self._shared, vectors)

    def backward(self, vectors: Array) -> Array:
        rows = _no_features(len(vectors))
        return self.program.statevector.run(rows, self._shared, vectors, reverse=True)

    def forward_after(self, head: Program, rows: Array, shared: Array) -> Array:
        """`forward` of the states that `head` makes of zero, at these values of its sources."""
        simulator = self.program.statevector_after(head)
        return simulator.run(rows, np.concatenate([shared, self._shared]), None)

    def inverse(self) -> Inverse:
        return Inverse(self)

    def act(self, matrices: Array) -> Array:
        return _conjugate(self.forward, matrices)

    def act_adjoint(self, matrices: Array) -> Array:
        return _conjugate(self.backward, matrices)

    def push(self, states: Array) -> Array:
        if not self.program.gates:
            return states
        return self.forward(states) if states.ndim == 2 else self.act(states)

    def pull_back(self, effects: Effects) -> Effects:
        if isinstance(effects, RotatedEffects) and self._is_undone_by(effects.unitary):
            return effects.inner
        return super().pull_back(effects)

    def _is_undone_by(self, unitary: object) -> bool:
        return (
            isinstance(unitary, Inverse)
            and np.array_equal(unitary.stage._shared, self._shared)
            and unitary.stage.program.fingerprint == self.program.fingerprint
        )

    def _pull_back_low(self, effects: Effects) -> Effects:
        rotated = RotatedEffects(self, effects)
        if effects.dim > _MAX_FOLDED_DIM:
            return rotated
        # A pass over a state costs about what three rows of a matrix product do.
        rows = max(64, 3 * self.program.statevector.num_passes)
        if effects.num_classes * effects.dim <= rows:
            return DenseEffects(rotated.matrices)
        return rotated

    def linearize(self, vectors: Array) -> tuple[Array, Callable[[Array], Array]]:
        """The rows ψ = U·`vectors`, and λ ↦ the gradient of Σ_i 2 Re⟨λ_i|ψ_i⟩ in the weights."""
        count, dim = vectors.shape
        if count > dim and dim <= _MAX_BASIS_DIM:
            # By linearity, the basis vectors stand in for any larger batch.
            columns, pull = self.linearize(np.eye(dim, dtype=complex))
            return vectors @ columns, lambda cotangents: pull(vectors.conj().T @ cotangents)
        outputs = self.forward(vectors)

        def weight_gradient(cotangents: Array) -> Array:
            gradient = self.program.statevector.differentiate(
                _no_features(count),
                self._shared,
                outputs,
                cotangents,
                from_zero=False,
                want_shared=True,
            )
            return self._weight_gradient(gradient)

        return outputs, weight_gradient


class Inverse:
    """The unitary that undoes `stage`."""

    def __init__(self, stage: UnitaryStage) -> None:
        self.stage = stage

    def forward(self, vectors: Array) -> Array:
        return self.stage.backward(vectors)

    def backward(self, vectors: Array) -> Array:
        return self.stage.forward(vectors)


def _conjugate(unitary: Callable[[Array], Array], matrices: Array) -> Array:
    """U M U† for each matrix, from the action of U on rows."""
    for _ in range(2):
        rows = matrices.conj().reshape(-1, matrices.shape[2])
        matrices = unitary(rows).reshape(matrices.shape).swapaxes(1, 2)
    return matrices
