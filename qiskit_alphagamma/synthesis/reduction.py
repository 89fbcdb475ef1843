"""The exact reduction: the feasible effects are M_k = f_k I + s N_k for any measurement {N_k}.

The symbols are those of "The reduction" in docs/theory-synthesis.md.
"""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from ..operators.arrays import Array
from ..operators.effects import Effects
from ..operators.stages import MeasurePrepare
from ..operators.tolerances import FLOOR_TOLERANCE
from .downstream import Downstream, InfeasibleError

_FLOOR_STEPS = 10**4


@dataclass(frozen=True, eq=False)
class Reduction:
    """The `floors` f, and the `mixtures` (J, K) of eigenstates to prepare on outcome k of N."""

    floors: Array
    mixtures: Array

    @property
    def spread(self) -> float:
        """s = 1 − Σ f_k."""
        return spread_of(self.floors)

    @property
    def offsets(self) -> Array:
        """What the floors add to the scores Tr[N_k ρ], in units of s: zero if they are equal."""
        if np.ptp(self.floors) <= FLOOR_TOLERANCE or not self.spread:
            return np.zeros_like(self.floors)
        return (self.floors - self.floors.min()) / self.spread

    def channel(self, downstream: Downstream, alpha: float, measurement: Effects) -> MeasurePrepare:
        """The channel that gives the effects f_k I + s N_k, for the `measurement` N."""
        assert downstream.eigenstates is not None
        used = self.mixtures.any(axis=1)
        states = downstream.eigenstates.states[used]
        return MeasurePrepare(
            alpha, measurement.mixed(self.mixtures[used]), states, downstream.qubits
        )


def spread_of(floors: Array) -> float:
    """The probability that is left above the `floors`."""
    spread = 1 - float(floors.sum())
    return spread if spread > FLOOR_TOLERANCE else 0.0


def least_reducing_floor(downstream: Downstream, alpha: float, floor: float) -> float:
    """The least equal floor from `floor` up that has a reduction; `floor` if none below 1/K has.

    A higher floor moves every corner towards the uniform distribution, so a bisection finds it.
    """
    count = downstream.num_classes

    def reduces(candidate: float) -> bool:
        return reduction_of(downstream, alpha, np.full(count, candidate)) is not None

    if reduces(floor):
        return floor
    candidates = np.linspace(floor, 1 / count, _FLOOR_STEPS, endpoint=False).tolist()
    return float(candidates[bisect_left(candidates, True, key=reduces) % _FLOOR_STEPS])


def reduction_of(downstream: Downstream, alpha: float, floors: Array) -> Reduction | None:
    """The reduction, if a state can be prepared for each corner f + s e_k of the feasible set.

    That is always so for two classes and for a projective readout.
    """
    if downstream.eigenstates is None:
        return None
    corners = floors[:, None] + spread_of(floors) * np.eye(len(floors))
    mixtures = downstream.eigenstates.mixtures(alpha, corners)
    return None if mixtures is None else Reduction(floors, mixtures)


def required_reduction(downstream: Downstream, alpha: float, floor: float) -> Reduction:
    """The reduction at `floor`, for the fits that have no other route."""
    floors = np.maximum(downstream.natural_floors(alpha), floor)
    if (reduction := reduction_of(downstream, alpha, floors)) is None:
        raise InfeasibleError(
            f"With alpha={alpha} and a floor of {floor:.4g}, the noise after the channel keeps it "
            'from favouring each class in turn, which objective="robust" and bases= need. Raise '
            "alpha, or let equal_floors=True raise the floor."
        )
    return reduction
