"""The steps between a classifier's encoding and its readout.

Each is a channel on some qubits. Effects are pulled back through it in the cheapest form that
holds them, and become full matrices only on the qubits that the step and the effects touch.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .arrays import Array, Qubits
from .dense import DenseEffects
from .diagonal import DiagonalEffects
from .effects import Effects
from .limits import require_dense, require_width
from .local import locate, place, restrict
from .registers import embed_matrices, map_matrices, map_vectors, positions, reduced_states
from .rotated import QubitTurns, RotatedEffects
from .states import density_matrices

# Up to this width, full matrices are small, and measure a batch in one product.
_MAX_UNTURNED_QUBITS = 6
# Up to this width, it is quick to see whether a channel keeps some of its qubits to themselves.
_MAX_MARGINAL_QUBITS = 4


class Stage(ABC):
    """A channel E on `qubits` of a register."""

    qubits: Qubits

    @abstractmethod
    def act(self, matrices: Array) -> Array:
        """E on matrices (B, 2^m, 2^m) of its own qubits, Hermitian or not."""

    @abstractmethod
    def act_adjoint(self, matrices: Array) -> Array:
        """E†, likewise."""

    def acting_on(self, qubits: Qubits) -> Stage:
        """A stage that does the same to these of its `qubits`, on as few others as is known."""
        return self

    def push(self, states: Array) -> Array:
        """The states after this stage, for pure or mixed states of the whole register."""
        return map_matrices(density_matrices(states), self.qubits, self.act)

    def pull_back(self, effects: Effects) -> Effects:
        """The effects E†(M_k), which measure before this stage what M_k measure after it."""
        support, inner = locate(effects)
        if not set(support) & set(self.qubits):
            return effects
        if len(self.qubits) == 1 and (product := inner.as_product_observable()):
            before = product.mapped(support.index(self.qubits[0]), self.act_adjoint)
            return place(before, support, effects.num_qubits)
        register = self.qubits + tuple(qubit for qubit in support if qubit not in self.qubits)
        return place(self._pull_back_low(restrict(effects, register)), register, effects.num_qubits)

    def _pull_back_low(self, effects: Effects) -> Effects:
        """`pull_back` on a register whose lowest qubits are this stage's."""
        require_dense(
            effects.num_qubits,
            "This noise, with all that follows it,",
            'Use or measure fewer qubits, or attach earlier noise last, with order="post".',
        )
        own = tuple(range(len(self.qubits)))
        return DenseEffects(map_matrices(effects.matrices, own, self.act_adjoint))


def pull_back_through(stages: Sequence[Stage], effects: Effects) -> Effects:
    """The effects that measure before all `stages` what `effects` measure after them."""
    for stage in reversed(stages):
        effects = stage.pull_back(effects)
    return effects


def push_through(stages: Sequence[Stage], states: Array) -> Array:
    """The states after all `stages`. Pure states stay (N, d) while every stage is unitary."""
    for stage in stages:
        states = stage.push(states)
    return states


def confuse(effects: Effects, transitions: Array, qubits: Qubits) -> Effects:
    """Diagonal `effects` after `qubits` jump from value b to a with chance transitions[a, b]."""
    support, core = locate(effects)
    if core.table is None:
        return LocalChannel.of_jumps(transitions, qubits).pull_back(effects)
    register = support + tuple(qubit for qubit in qubits if qubit not in support)
    require_width(len(register), "The part of the register that noise ties to the readout")
    table = np.tile(core.table, 2 ** (len(register) - len(support)))
    table = map_vectors(table, positions(qubits, register), lambda rows: rows @ transitions)
    return place(DiagonalEffects(table), register, effects.num_qubits)


@dataclass(frozen=True, eq=False)
class LocalChannel(Stage):
    """Any channel on a few qubits, as Qiskit's column-stacking `SuperOp` matrix."""

    superoperator: Array
    qubits: Qubits

    @classmethod
    def of_jumps(cls, transitions: Array, qubits: Qubits) -> LocalChannel:
        """Read `qubits`, and turn their value b into a with chance transitions[a, b]."""
        dim = len(transitions)
        superoperator = np.zeros((dim**2, dim**2))
        superoperator[:: dim + 1, :: dim + 1] = transitions
        return cls(superoperator, qubits)

    def act(self, matrices: Array) -> Array:
        return self._multiply(matrices, self.superoperator.T)

    def act_adjoint(self, matrices: Array) -> Array:
        return self._multiply(matrices, self.superoperator.conj())

    @staticmethod
    def _multiply(matrices: Array, right: Array) -> Array:
        stacked = matrices.swapaxes(1, 2).reshape(len(matrices), -1) @ right
        return stacked.reshape(matrices.shape).swapaxes(1, 2)

    def pull_back(self, effects: Effects) -> Effects:
        support = locate(effects)[0]
        read = tuple(qubit for qubit in self.qubits if qubit in support)
        if 0 < len(read) < len(self.qubits) <= _MAX_MARGINAL_QUBITS:
            # Else a chain of errors on neighbours would spread the effects over the register.
            marginal = self._marginal(read)
            if marginal is not None:
                return marginal.pull_back(effects)
        return super().pull_back(effects)

    def _marginal(self, qubits: Qubits) -> LocalChannel | None:
        """What it does to `qubits`, if the others have no bearing on that, as for Pauli noise."""
        own, width, dim = positions(qubits, self.qubits), len(self.qubits), 2 ** len(qubits)
        units = np.eye(dim**2).reshape(-1, dim, dim).swapaxes(1, 2)
        images = self.act_adjoint(embed_matrices(units, own, width))
        reduced = reduced_states(images, own) * dim / 2**width
        if abs(embed_matrices(reduced, own, width) - images).max() >= 1e-14:
            return None
        return LocalChannel(reduced.swapaxes(1, 2).reshape(dim**2, -1).conj(), qubits)

    def _pull_back_low(self, effects: Effects) -> Effects:
        step = 2 ** len(self.qubits) + 1
        to_populations = self.superoperator[::step]
        from_coherences = np.delete(to_populations, np.s_[::step], axis=1)
        if locate(effects)[1].table is not None and np.all(abs(from_coherences) < 1e-15):
            return confuse(effects, to_populations[:, ::step].real, tuple(range(len(self.qubits))))
        turned = self._pull_back_turned(effects)
        return super()._pull_back_low(effects) if turned is None else turned

    def _pull_back_turned(self, effects: Effects) -> Effects | None:
        """For effects that are diagonal once each qubit is turned, if this channel keeps that."""
        support, core = locate(effects)
        own_turns, inner = core.turned()
        is_wide = effects.num_qubits > _MAX_UNTURNED_QUBITS
        if not (is_wide and own_turns and locate(inner)[1].table is not None):
            return None
        turns = {support[qubit]: matrix for qubit, matrix in own_turns.items()}
        own, identity = tuple(range(len(self.qubits))), np.eye(2 ** len(self.qubits))
        basis = QubitTurns({q: turns[q] for q in own if q in turns}).backward(identity)
        outcomes = basis.conj() @ self.act_adjoint(density_matrices(basis)) @ basis.T
        if abs(outcomes * (1 - identity)).max() >= 1e-15:
            return None
        diagonal = place(inner, support, effects.num_qubits)
        transitions = outcomes.diagonal(axis1=1, axis2=2).real
        return RotatedEffects(QubitTurns(turns), confuse(diagonal, transitions, own))


def _depolarized(matrices: Array) -> Array:
    dim = matrices.shape[1]
    return np.trace(matrices, axis1=1, axis2=2)[:, None, None] * np.eye(dim) / dim


@dataclass(frozen=True, eq=False)
class Depolarizer(Stage):
    """E(ρ) = (1 − probability) ρ + probability·I/d, on any number of qubits."""

    probability: float
    qubits: Qubits

    def act(self, matrices: Array) -> Array:
        return (1 - self.probability) * matrices + self.probability * _depolarized(matrices)

    def act_adjoint(self, matrices: Array) -> Array:
        return self.act(matrices)

    def acting_on(self, qubits: Qubits) -> Depolarizer:
        """Depolarizing some qubits and dropping a few is depolarizing the others."""
        return Depolarizer(self.probability, qubits)

    def pull_back(self, effects: Effects) -> Effects:
        if not set(support := locate(effects)[0]) <= set(self.qubits):
            # Only what happens to the qubits that are read matters.
            shared = tuple(qubit for qubit in self.qubits if qubit in support)
            return Stage.pull_back(self.acting_on(shared), effects)
        kept = (1 - self.probability) * np.eye(effects.num_classes)
        return effects.mixed(kept + self.probability * effects.mean_eigenvalues()[:, None])


@dataclass(frozen=True, eq=False)
class MeasurePrepare(Stage):
    """E(ρ) = (1 − alpha)·I/d + alpha·Σ_j Tr[P_j ρ] |σ_j⟩⟨σ_j|.

    `measurement` gives the P_j and the rows of `prepared` (J, 2^m) the σ_j, on this stage's qubits.
    """

    alpha: float
    measurement: Effects
    prepared: Array
    qubits: Qubits

    def act(self, matrices: Array) -> Array:
        return self._contract(matrices, self.measurement.matrices, density_matrices(self.prepared))

    def act_adjoint(self, matrices: Array) -> Array:
        return self._contract(matrices, density_matrices(self.prepared), self.measurement.matrices)

    def _contract(self, matrices: Array, read: Array, written: Array) -> Array:
        overlaps = np.tensordot(matrices, read.conj(), ([1, 2], [1, 2]))
        prepared = np.tensordot(overlaps, written, 1)
        return (1 - self.alpha) * _depolarized(matrices) + self.alpha * prepared

    def _pull_back_low(self, effects: Effects) -> Effects:
        if effects.num_qubits > len(self.qubits):
            return super()._pull_back_low(effects)
        given_outcome = self.alpha * effects.probabilities(self.prepared).T
        depolarized = (1 - self.alpha) * effects.mean_eigenvalues()[:, None]
        return self.measurement.mixed(given_outcome + depolarized)
