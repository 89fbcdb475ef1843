"""An encoding's gates at given weights, so that only those which take features still turn."""

from collections.abc import Sequence

import numpy as np

from ...encodings.circuit import CircuitEncoding
from ...operators.arrays import Array
from ...simulation.angles import Angles
from ...simulation.gates import Fixed, Gate, Rotation, z_rotation
from ...simulation.program import Program
from ...simulation.stages import CircuitStage, circuit_stage


def bound_gates(encoding: CircuitEncoding, weights: Array) -> list[Gate]:
    shared = encoding.angles.shared_values(encoding.own(weights))

    def bound(gate: Gate) -> Gate:
        if not isinstance(gate, Rotation):
            return gate
        if gate.source < encoding.angles.num_row_sources and gate.scale != 0:
            return gate
        return Fixed(gate.qubits, z_rotation(gate.scale * shared[gate.source]))

    return [bound(gate) for gate in encoding.program.gates]


def fixed_stage(num_qubits: int, gates: Sequence[Gate]) -> CircuitStage:
    """`gates`, of which none turns."""
    return circuit_stage(Program(num_qubits, tuple(gates), Angles((), (), ())), np.empty(0))
