"""A lowered circuit, and what is compiled from it on demand."""

from __future__ import annotations

from functools import cached_property

from ..operators.arrays import Qubits
from ..operators.registers import positions
from .angles import Angles
from .density import DensitySimulator
from .gates import Gate, Noise, Rotation
from .statevector import StatevectorSimulator


class Program:
    """`gates` on a register. It holds no weights, so retraining compiles nothing again."""

    def __init__(self, num_qubits: int, gates: tuple[Gate, ...], angles: Angles) -> None:
        self.num_qubits, self.gates, self.angles = num_qubits, gates, angles
        self.is_noisy = any(isinstance(gate, Noise) for gate in gates)
        self._cones: dict[Qubits, tuple[Qubits, Program]] = {}

    @cached_property
    def statevector(self) -> StatevectorSimulator:
        return StatevectorSimulator(self.num_qubits, self.gates, self.angles.num_row_sources)

    @cached_property
    def density(self) -> DensitySimulator:
        return DensitySimulator(self.num_qubits, self.gates)

    @cached_property
    def fingerprint(self) -> bytes:
        """Equal for programs with the same gates, so for the same unitary at the same sources."""
        return b"|".join(
            repr(gate).encode()
            if isinstance(gate, Rotation)
            else repr(gate.qubits).encode() + gate.matrix.tobytes()
            for gate in self.gates
        )

    def light_cone(self, measured: Qubits) -> tuple[Qubits, Program]:
        """The qubits that can affect `measured`, and the program of the gates that do, on them."""
        if measured not in self._cones:
            reached, kept = set(measured), []
            for gate in reversed(self.gates):
                if not reached.isdisjoint(gate.qubits):
                    reached.update(gate.qubits)
                    kept.append(gate)
            cone = tuple(sorted(reached))
            gates = tuple(g._replace(qubits=positions(g.qubits, cone)) for g in reversed(kept))
            self._cones[measured] = cone, Program(len(cone), gates, self.angles)
        return self._cones[measured]
