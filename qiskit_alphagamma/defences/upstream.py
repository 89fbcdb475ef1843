"""All that a classifier's inputs pass before they reach a channel."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np

from ..classifiers.model import Model
from ..encodings.encoding import Evaluation
from ..operators.arrays import Array, Qubits, chunks
from ..operators.effects import Effects
from ..operators.limits import require_dense
from ..operators.local import place
from ..operators.registers import positions, reduced_states, split
from ..operators.stages import (
    Depolarizer,
    LocalChannel,
    MeasurePrepare,
    Stage,
    pull_back_through,
    push_through,
)
from ..operators.states import state_entries, weighted_sums
from ..simulation.stages import UnitaryStage
from ..synthesis.scores import Sums


@dataclass(frozen=True, eq=False)
class Upstream:
    """The inputs of `model` pass the `stages`, and then only `register` matters."""

    model: Model
    stages: tuple[Stage, ...]
    register: Qubits

    @property
    def dim(self) -> int:
        return 1 << len(self.register)

    def is_pure(self, inputs: Array) -> bool:
        """Whether the whole register stays in a pure state."""
        unitary = all(isinstance(stage, UnitaryStage) for stage in self.stages)
        return unitary and inputs.ndim == 2 and not self.model.encoding.is_noisy

    def states(self, inputs: Array) -> Array:
        return push_through(self.stages, self.model.encoding.load(inputs, self.model.weights))

    def reduced(self, inputs: Array) -> Array:
        """The density matrices of the register."""
        return reduced_states(self.states(inputs), self.register)

    def measured(self, scores: Effects) -> Evaluation:
        """What `scores` on the register give each input."""
        model = self.model
        # The encoding adds its own tail, with which the stages begin.
        stages = self.stages[len(model.encoding.tail) :]
        effects = pull_back_through(stages, place(scores, self.register, model.num_qubits))
        return model.encoding.measured(effects, model.weights)

    def pieces(self, inputs: Array) -> Iterator[slice]:
        entries = state_entries(self.model.num_qubits, mixed=not self.is_pure(inputs))
        return chunks(len(inputs), entries, min_rows=2)

    def before_noise(self) -> tuple[Upstream, list[Stage]] | None:
        """The part before the first noise, and that noise on the few qubits that it needs.

        Those are the earlier part's register, which starts with this one. None if all are needed.
        """
        head = tuple(takewhile(lambda stage: isinstance(stage, UnitaryStage), self.stages))
        cone, noise = self.register, list[Stage]()
        for stage in reversed(self.stages[len(head) :]):
            if not isinstance(stage, Depolarizer | LocalChannel | MeasurePrepare):
                return None
            if shared := tuple(qubit for qubit in stage.qubits if qubit in cone):
                own = stage.acting_on(shared).qubits
                cone += tuple(qubit for qubit in own if qubit not in cone)
                noise.insert(0, replace(stage, qubits=positions(own, cone)))
        if head == self.stages or len(cone) == self.model.num_qubits:
            return None
        return Upstream(self.model, head, cone), noise

    def require_affordable(self, inputs: Array) -> None:
        """Refuse noise that needs full matrices on too many qubits."""
        if earlier := self.before_noise():
            require_dense(len(earlier[0].register), "The noise before this channel")
            earlier[0].require_affordable(inputs)
        elif not self.is_pure(inputs):
            require_dense(
                self.model.num_qubits,
                "Fitting a channel behind this noise",
                'Attach the noise after the channel, or fit with order="post" and qubits= on the '
                "measured qubits, behind noise that follows the ansatz.",
            )

    def sums(self, inputs: Array, coefficients: Array) -> Sums:
        """The operators Σ_i coefficients[i, k] ρ_i on the register.

        They come as vectors with their coefficients where the register is pure, and else summed.
        """
        if self.is_pure(inputs) and len(self.register) == self.model.num_qubits:
            for rows in self.pieces(inputs):
                yield as_rows(self.states(inputs[rows]), self.register), coefficients[rows]
        else:
            yield self.summed(inputs, coefficients), np.eye(coefficients.shape[1])

    def summed(self, inputs: Array, coefficients: Array) -> Array:
        """`sums`, as full matrices."""
        if earlier := self.before_noise():
            noisy = push_through(earlier[1], earlier[0].summed(inputs, coefficients))
            return reduced_states(noisy, tuple(range(len(self.register))))
        # Stages are linear, so noise can act on the sums.
        is_pure, total = self.is_pure(inputs), np.zeros(())
        early = self if is_pure else Upstream(self.model, (), self.register)
        for rows in early.pieces(inputs):
            states = early.states(inputs[rows])
            states = as_rows(states, self.register) if is_pure else states
            copies = len(states) // len(inputs[rows])
            total = total + weighted_sums(states, coefficients[rows].repeat(copies, axis=0))
        return total if is_pure else reduced_states(push_through(self.stages, total), self.register)


class Undoing(Stage):
    """The inverse of the `ansatz`, as it would be without noise."""

    def __init__(self, ansatz: UnitaryStage) -> None:
        self._ansatz, self.qubits = ansatz, ansatz.qubits

    def act(self, matrices: Array) -> Array:
        return self._ansatz.act_adjoint(matrices)

    def act_adjoint(self, matrices: Array) -> Array:
        return self._ansatz.act(matrices)


def as_rows(states: Array, register: Qubits) -> Array:
    """Each pure state as consecutive vectors on `register`, whose mixture is its reduced state."""
    return split(states, register).reshape(-1, 2 ** len(register))
