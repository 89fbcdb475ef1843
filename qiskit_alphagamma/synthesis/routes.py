"""The routes for problems that do not reduce to one measurement of the classes.

The symbols are those of "Where the reduction fails" in docs/theory-synthesis.md.
"""

from __future__ import annotations

import numpy as np

from ..operators.arrays import Array
from ..operators.limits import require_memory
from ..operators.stages import LocalChannel, MeasurePrepare
from ..operators.tolerances import FLOOR_TOLERANCE
from .choi_map import ChoiMap
from .choi_sdp import raised_to, solve_choi, value_of
from .discrimination import discriminate
from .downstream import Downstream
from .povm import Solution
from .samples import FittingData, Margin

#: The most unknowns, outcomes × dimensions², in the SDP of a measure-and-prepare channel.
MAX_OUTCOME_UNKNOWNS = 2**14


def binding_floor(downstream: Downstream, alpha: float, floor: float) -> float | None:
    return floor if floor > downstream.natural_floors(alpha).min() + FLOOR_TOLERANCE else None


def solve_on_register(
    downstream: Downstream, alpha: float, floor: float, goal: Array | Margin
) -> Solution:
    """The Choi SDP on the channel's qubits, as `solve_choi` leaves it."""
    binding = binding_floor(downstream, alpha, floor)
    return solve_choi(downstream.choi_map(alpha), goal, binding, downstream.solver)


def choi_route(
    downstream: Downstream, alpha: float, floor: float, goal: Array | Margin
) -> tuple[LocalChannel, Solution]:
    """Any channel, from the Choi SDP. The solution's point is the classifier's effects."""
    choi, dim = downstream.choi_map(alpha), 2 ** len(downstream.qubits)
    if floor >= 1 / downstream.num_classes - FLOOR_TOLERANCE:
        # All feasible channels give every class 1/K.
        blocks = downstream.fairest_channel(alpha)
        bound = value_of(goal, choi.effects(blocks))
    else:
        found = solve_on_register(downstream, alpha, floor, goal)
        blocks = raised_to(choi, found.point, floor, lambda: downstream.fairest_channel(alpha))
        bound = found.bound
    matrix = alpha * blocks + (1 - alpha) * choi.depolarizing()
    superoperator = matrix.reshape([dim] * 4).transpose(3, 1, 2, 0).reshape(dim**2, dim**2)
    effects = choi.effects(blocks)
    stage = LocalChannel(superoperator.astype(complex), downstream.qubits)
    return stage, Solution(effects, value_of(goal, effects), bound)


def outcome_route(
    data: FittingData, downstream: Downstream, alpha: float, floor: float, goal: Array | Margin
) -> tuple[MeasurePrepare, Solution]:
    """A measurement with one outcome for each joint eigenstate, as readout error needs."""
    assert downstream.eigenstates is not None
    corners = downstream.eigenstates.corners()
    table, fairest = corners.reachable(alpha), corners.fairest(alpha)
    binding, dim = binding_floor(downstream, alpha, floor), data.operators.shape[1]
    unknowns = len(fairest) * dim**2
    what = f"A measurement of {len(fairest)} outcomes in {dim} dimensions"
    remedy = 'Use order="post" with only the measured qubits.'
    if binding is None and not isinstance(goal, Margin):
        require_memory(16 * unknowns, what, remedy, limit=2**28)
        found = discriminate(np.tensordot(table.T, goal, 1))
        outcomes = found.point
    elif unknowns > MAX_OUTCOME_UNKNOWNS:
        raise ValueError(
            f"{what} needs an SDP with {unknowns} unknowns; the limit is {MAX_OUTCOME_UNKNOWNS}. "
            f"{remedy} Or raise gamma well above the readout's error rate, where no SDP is needed."
        )
    else:
        choi, real = ChoiMap.classical(table, dim), data.operators.dtype.kind != "c"
        found = solve_choi(choi, goal, binding, downstream.solver, real=real)
        blocks = raised_to(choi, found.point, floor, lambda: fairest[:, None, None] * np.eye(dim))
        outcomes = blocks.swapaxes(1, 2)
    outcomes = data.levelled(outcomes, fairest)
    effects = np.tensordot(table, outcomes, 1)
    used = outcomes.any(axis=(1, 2)) | (fairest > 0)
    measurement = data.effects(outcomes[used], fairest[used])
    stage = MeasurePrepare(alpha, measurement, corners.states[used], downstream.qubits)
    return stage, Solution(effects, value_of(goal, effects), found.bound)
