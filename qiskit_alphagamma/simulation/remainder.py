"""All that follows an encoding, cut to the light cone of what is measured."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from ..operators.arrays import Qubits
from ..operators.effects import Effects
from ..operators.local import locate, restrict
from ..operators.registers import positions
from ..operators.representations import superoperator_of
from ..operators.stages import Depolarizer, LocalChannel, Stage
from .gates import Fixed, Noise
from .program import Program

# Up to this width, any stage can be written out as a superoperator in no time.
_MAX_TABULATED_QUBITS = 4


@dataclass(frozen=True, eq=False)
class Remainder:
    """The stages `pre`, then the ansatz's `program`, then `effects`. It holds no weights."""

    pre: tuple[Stage, ...]
    program: Program
    effects: Effects

    @cached_property
    def light_cone(self) -> tuple[Qubits, tuple[Stage, ...]]:
        """The qubits that can affect what is measured, and the stages of `pre` that do."""
        cone = self.program.light_cone(locate(self.effects)[0])[0]
        if not self.pre:
            return cone, ()
        reached, kept = set(cone), []
        for stage in reversed(self.pre):
            if shared := tuple(qubit for qubit in stage.qubits if qubit in reached):
                kept.append(stage.acting_on(shared))
                reached.update(kept[-1].qubits)
        return tuple(sorted(reached)), tuple(reversed(kept))

    def on(self, register: Qubits) -> Remainder:
        """The same on a `register` that holds its light cone."""
        pre = tuple(_moved(stage, register) for stage in self.light_cone[1])
        program = self.program.light_cone(locate(self.effects)[0], register)[1]
        return Remainder(pre, program, restrict(self.effects, register))

    @property
    def has_gates(self) -> bool:
        """Whether `pre_gates` can write out all of `pre`."""
        return all(
            isinstance(stage, Depolarizer | LocalChannel)
            or len(stage.qubits) <= _MAX_TABULATED_QUBITS
            for stage in self.pre
        )

    @cached_property
    def needs_full_matrices(self) -> bool:
        """Whether pulling `effects` back leaves them without any structure."""
        cone, program = self.program.light_cone(locate(self.effects)[0])
        return program.is_noisy or (
            bool(program.gates)
            and not all(
                isinstance(stage, Depolarizer) and stage.qubits == cone
                for stage in self.light_cone[1]
            )
        )

    def pre_gates(self) -> list[Fixed | Noise]:
        spares = enumerate(self.pre, self.program.num_qubits)
        return [gate for spare, stage in spares for gate in _stage_gates(stage, spare)]


def _moved(stage: Stage, register: Qubits) -> Stage:
    qubits = positions(stage.qubits, register)
    return stage if qubits == stage.qubits else replace(cast(Any, stage), qubits=qubits)


def _stage_gates(stage: Stage, spare: int) -> Iterator[Fixed | Noise]:
    """`stage` as gates, which may use a `spare` qubit in the zero state."""
    if isinstance(stage, LocalChannel):
        yield Noise(stage.qubits, stage.superoperator)
    elif isinstance(stage, Depolarizer):
        # The spare qubit is a coin. Where it shows 1, each qubit is replaced in turn.
        stay, go = np.sqrt([1 - stage.probability, stage.probability])
        yield Fixed((spare,), np.array([[stay, -go], [go, stay]], complex))
        kraus = [np.diag([1, 0, 1, 0])]
        kraus += [np.kron(unit, np.diag([0, 1])) / 2**0.5 for unit in np.eye(4).reshape(4, 2, 2)]
        controlled = np.sum([np.kron(operator, operator) for operator in kraus], 0, complex)
        yield from (Noise((spare, qubit), controlled) for qubit in stage.qubits)
    else:
        yield Noise(stage.qubits, superoperator_of(stage))
