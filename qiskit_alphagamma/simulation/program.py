"""A lowered circuit, and what is compiled from it on demand."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ..operators.arrays import Array, Qubits
from ..operators.limits import require_width
from .angles import Angles
from .density import DensitySimulator
from .gates import Gate, Noise, Rotation
from .networks.contraction import Contraction
from .statevector import StatevectorSimulator

_NEEDS_STATE = "This needs the whole state, and the circuit"


class Program:
    """`gates` on a register. It holds no weights, so retraining compiles nothing again."""

    def __init__(self, num_qubits: int, gates: tuple[Gate, ...], angles: Angles) -> None:
        self.num_qubits, self.gates, self.angles = num_qubits, gates, angles
        self.is_noisy = any(isinstance(gate, Noise) for gate in gates)
        self._cones: dict[tuple[Qubits, Qubits | None], tuple[Qubits, Program]] = {}
        self._joined: dict[Program, StatevectorSimulator] = {}
        #: Those of the networks that end in this program.
        self.contractions: dict[tuple[object, ...], Contraction] = {}

    @cached_property
    def statevector(self) -> StatevectorSimulator:
        require_width(self.num_qubits, _NEEDS_STATE)
        return StatevectorSimulator(self.num_qubits, self.gates, self.angles.num_row_sources)

    def gates_after(self, head: Program) -> list[Gate]:
        """The gates, with their sources numbered after those of `head`."""
        first = head.angles.num_sources
        return [
            gate._replace(source=gate.source + first) if isinstance(gate, Rotation) else gate
            for gate in self.gates
        ]

    def statevector_after(self, head: Program) -> StatevectorSimulator:
        """`head`, on the same register, and then this program, in one run."""
        if head not in self._joined:
            require_width(self.num_qubits, _NEEDS_STATE)
            gates, rows = (*head.gates, *self.gates_after(head)), head.angles.num_row_sources
            self._joined = {head: StatevectorSimulator(self.num_qubits, gates, rows)}
        return self._joined[head]

    @cached_property
    def density(self) -> DensitySimulator:
        return DensitySimulator(self.num_qubits, self.gates)

    @cached_property
    def row_scales(self) -> Array:
        """For each per-sample source, Σ|scale| over the rotations that it turns."""
        scales = np.zeros(self.angles.num_sources)
        for gate in self.gates:
            if isinstance(gate, Rotation):
                scales[gate.source] += abs(gate.scale)
        return scales[: self.angles.num_row_sources]

    @cached_property
    def fingerprint(self) -> bytes:
        """Equal for programs with the same gates, so for the same unitary at the same sources."""
        return b"|".join(
            repr(gate).encode()
            if isinstance(gate, Rotation)
            else repr(gate.qubits).encode() + gate.matrix.tobytes()
            for gate in self.gates
        )

    @cached_property
    def num_joint_gates(self) -> int:
        """The unitaries on two qubits or more, which is roughly the passes that it takes."""
        return sum(len(gate.qubits) > 1 and not isinstance(gate, Noise) for gate in self.gates)

    def light_cone(
        self, measured: Qubits, register: Qubits | None = None
    ) -> tuple[Qubits, Program]:
        """The qubits that can affect `measured`, and the program of the gates that do.

        That program is on those qubits, or on a `register` that holds them.
        """
        if (measured, register) not in self._cones:
            reached, kept = set(measured), []
            for gate in reversed(self.gates):
                if not reached.isdisjoint(gate.qubits):
                    reached.update(gate.qubits)
                    kept.append(gate)
            cone = tuple(sorted(reached))
            if register == cone:
                program = self.light_cone(measured)[1]
            else:
                program = self._part(kept[::-1], register or cone)
            self._cones[measured, register] = cone, program
        return self._cones[measured, register]

    def last_gates(self, measured: Qubits, width: int) -> Program:
        """The end of the light cone of `measured`, as far back as it has at most `width` qubits."""
        reached, blocked, kept = set(measured), set[int](), []
        for gate in reversed(self.gates):
            is_reached = not reached.isdisjoint(gate.qubits)
            if not blocked.isdisjoint(gate.qubits) or (
                is_reached and len(reached.union(gate.qubits)) > width
            ):
                blocked.update(gate.qubits)
            elif is_reached:
                reached.update(gate.qubits)
                kept.append(gate)
        return Program(self.num_qubits, tuple(reversed(kept)), self.angles)

    def _part(self, gates: list[Gate], register: Qubits) -> Program:
        if len(gates) == len(self.gates) and register == tuple(range(self.num_qubits)):
            return self
        place = {qubit: position for position, qubit in enumerate(register)}
        moved = (gate._replace(qubits=tuple(place[q] for q in gate.qubits)) for gate in gates)
        return Program(len(register), tuple(moved), self.angles)
