"""What follows a channel, and which floors and solvers that allows.

The symbols are those of "The reduction" in docs/theory-synthesis.md.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from functools import cached_property

import numpy as np

from ..operators.arrays import Array, Qubits
from ..operators.effects import Effects
from ..operators.local import locate, restrict
from ..operators.tolerances import FLOOR_TOLERANCE
from .choi_map import ChoiMap
from .choi_sdp import fairest_channel, lowest_floor
from .eigenstates import extreme_eigenstates, joint_eigenstates

#: The widest channel whose Choi SDP each solver takes. It has 16ⁿ unknowns.
MAX_SDP_QUBITS = {"SCS": 4, "CLARABEL": 3, "MOSEK": 3}
#: The most that the channel's qubits and the register's, which include them, may add up to.
MAX_SDP_TOTAL_QUBITS = 11
#: The widest register on which the SDP imposes a floor.
MAX_FLOOR_QUBITS = 8
# Errors name an α or γ to six decimals, rounded so that it works.
_STEPS = 10**6


class InfeasibleError(ValueError):
    """No channel has the requested α and γ."""


class Downstream:
    """The `effects` that read the register after a channel on `qubits`.

    Attributes:
        register: The channel's qubits, then the others that are read.
        covered: Whether there are no others. Only then does the channel contract what is read.
        eigenstates: The states to prepare, if the channel covers effects that commute. If it
            `must_measure`, it has to cover them, and gets states even if they do not commute.
    """

    def __init__(
        self, effects: Effects, qubits: Qubits, solver: str, *, must_measure: bool = False
    ) -> None:
        self.qubits, self.solver = qubits, solver
        self.register = qubits + tuple(q for q in locate(effects)[0] if q not in qubits)
        self.covered = self.register == qubits
        if must_measure and not self.covered:
            raise ValueError(
                f'objective="robust" and bases= fit a measurement, so qubits={list(qubits)} must '
                f"include all that are read after the channel: {sorted(self.register)}."
            )
        self.effects = restrict(effects, self.register)
        self.num_classes = effects.num_classes
        if solver != "auto":
            self._require_small(f'solver="{solver}" asks for it; solver="auto" may not need it.')
        if not self.covered:
            self._require_small(
                'The channel leaves out qubits that are read after it: use order="post" with '
                "qubits that include the measured ones, or the whole register."
            )
        self.eigenstates = joint_eigenstates(self.effects) if self.covered else None
        if self.eigenstates is None and must_measure:
            self.eigenstates = extreme_eigenstates(self.effects)
        if self.eigenstates is None:
            self._require_small(
                "More than two classes are read by effects that do not commute: use "
                'order="post" with only the measured qubits.'
            )
        self.mean = self.effects.mean_eigenvalues()
        self._fairest: tuple[float, Array] | None = None

    def _require_small(self, remedy: str) -> None:
        solver = "SCS" if self.solver == "auto" else self.solver
        width, limit = len(self.qubits), MAX_SDP_QUBITS[solver]
        if width > limit:
            raise ValueError(
                f"The Choi SDP on {width} qubits has 16^{width} unknowns; the limit for "
                f"{solver} is {limit} qubits. {remedy}"
            )
        limit = MAX_SDP_TOTAL_QUBITS - width
        if len(self.register) > limit:
            raise ValueError(
                f"The Choi SDP for qubits={list(self.qubits)} has constraints on "
                f"{len(self.register)} qubits; the limit is {limit}. {remedy}"
            )

    @cached_property
    def _lowest(self) -> Array:
        if self.eigenstates is not None:
            result = self.eigenstates.table.min(axis=1)
        else:
            result = np.linalg.eigvalsh(self.effects.matrices)[:, 0]
        return result

    def natural_floors(self, alpha: float) -> Array:
        """Probabilities that the classes keep under every channel with this `alpha`."""
        if not self.covered:
            return self._lowest
        return (1 - alpha) * self.mean + alpha * self._lowest

    def choi_map(self, alpha: float) -> ChoiMap:
        return ChoiMap.quantum(self.effects.matrices, 2 ** len(self.qubits), alpha)

    def fairest_channel(self, alpha: float) -> Array:
        """The Choi blocks with the highest floor. The last answer is kept, as it is asked twice."""
        if self._fairest is None or self._fairest[0] != alpha:
            self._fairest = alpha, fairest_channel(self.choi_map(alpha), self.solver)
        return self._fairest[1]

    def largest_floor(self, alpha: float) -> float:
        if self.eigenstates is not None:
            return float(
                (self.eigenstates.reachable(alpha) @ self.eigenstates.fairest(alpha)).min()
            )
        return lowest_floor(self.choi_map(alpha), self.fairest_channel(alpha))

    def common_floor(self, alpha: float, gamma: float, equal_floors: bool) -> float:
        """The floor to impose on every class: `gamma`, or more to level the natural floors."""
        levelled = 0.0
        if equal_floors and self.covered:
            levelled = float(self.natural_floors(alpha).max())
            if not self._can_level(alpha):
                raise InfeasibleError(self._unequal_floors(alpha))
        if gamma > levelled and not self._reaches(alpha, gamma):
            largest = math.floor((self.largest_floor(alpha) + FLOOR_TOLERANCE) * _STEPS) / _STEPS
            raise InfeasibleError(
                f"gamma={gamma} is infeasible with alpha={alpha}: no channel on qubits "
                f"{list(self.qubits)} keeps all {self.num_classes} classes that likely. The "
                f"largest gamma that works is {max(largest, 0):g}."
            )
        return max(gamma, levelled)

    def _reaches(self, alpha: float, floor: float) -> bool:
        floor -= FLOOR_TOLERANCE
        if floor <= self.natural_floors(alpha).min():
            return True
        if self.eigenstates is None:
            if len(self.register) > MAX_FLOOR_QUBITS:
                raise ValueError(
                    f"gamma > 0 constrains all {len(self.register)} qubits that the channel acts "
                    f"on or that are read after it; the limit is {MAX_FLOOR_QUBITS}. Use gamma=0, "
                    'or order="post" with qubits that include the measured ones.'
                )
            choi = self.choi_map(alpha)
            if floor <= lowest_floor(choi, choi.depolarizing()):
                return True
        return floor <= 1 / self.num_classes and floor <= self.largest_floor(alpha)

    def _can_level(self, alpha: float) -> bool:
        return self._reaches(alpha, float(self.natural_floors(alpha).max()))

    def _unequal_floors(self, alpha: float) -> str:
        floors = ", ".join(f"{floor:.4g}" for floor in self.natural_floors(alpha))
        steps = range(_STEPS + 1)
        least = bisect_left(steps, True, key=lambda step: self._can_level(step / _STEPS))
        remedy = (
            f"The least alpha that works is {least / _STEPS:g}; or give"
            if least in steps
            else "No alpha works with this readout: give"
        )
        return (
            f"alpha={alpha} is infeasible with equal floors: it leaves the classes the floors "
            f"{floors}, and not all can be raised to the largest. {remedy} AlphaGammaChannel "
            "equal_floors=False, which biases the decision towards the classes with high floors."
        )
