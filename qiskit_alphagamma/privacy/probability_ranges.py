"""The least and the greatest probability that any input gives a class, or a set of classes."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..operators.arrays import Array
from ..operators.effects import Effects
from ..operators.tolerances import ROUNDING

# Sets of classes are listed up to this many, and this many operations: a few seconds.
_MAX_SETS = 2**11
_MAX_OPERATIONS = 2**32


@dataclass(frozen=True)
class ProbabilityRanges:
    """Sets S of classes as rows of 0 and 1, with λmin(M_S) rounded down and λmax(M_S) up."""

    members: Array
    low: Array
    high: Array

    @property
    def spread(self) -> Array:
        """The most that the probability of each set changes per unit of trace distance."""
        return self.high - self.low


def _measured(core: Effects, members: Array) -> ProbabilityRanges:
    low, high = np.array([core.eigenvalue_range(row) for row in members]).T
    # An effect that is exactly zero belongs to a class that the readout never gives.
    allowance = np.where((low == 0) & (high == 0), 0, ROUNDING)
    return ProbabilityRanges(
        members, np.clip(low - allowance, 0, 1), np.clip(high + allowance, 0, 1)
    )


def single_classes(effects: Effects) -> ProbabilityRanges:
    """The range of each class's probability."""
    return _measured(effects.core, np.eye(effects.num_classes))


def class_sets(effects: Effects, singles: ProbabilityRanges) -> ProbabilityRanges | None:
    """The range of every proper set of classes, or None where there are too many to list."""
    core, count = effects.core, effects.num_classes
    halves = 2 ** (count - 1) - 1 - count
    if halves > min(_MAX_SETS, _MAX_OPERATIONS // core.spectrum_cost):
        return None
    # A set's complement has the complementary range, so only sets without the last class are
    # measured.
    larger = [
        np.isin(np.arange(count), chosen).astype(float)
        for size in range(2, count - 1)
        for chosen in combinations(range(count - 1), size)
    ]
    parts = [singles, *([_measured(core, np.array(larger))] if larger else [])]
    parts += [
        ProbabilityRanges(1 - part.members, 1 - part.high, 1 - part.low)
        for part in parts
        if count > 2
    ]
    return ProbabilityRanges(
        np.concatenate([part.members for part in parts]),
        np.concatenate([part.low for part in parts]),
        np.concatenate([part.high for part in parts]),
    )


def spread_ceiling(singles: ProbabilityRanges) -> float:
    """An upper bound on the spread of every set of classes, without listing them.

    M_S lies between its classes' floors and the identity less the other classes' floors, and a set
    or its complement has at most half of the summed spreads.
    """
    ceiling = min(1 - singles.low.sum(), singles.spread.sum() / 2)
    return float(max(ceiling, singles.spread.max()))


def contraction(effects: Effects, singles: ProbabilityRanges) -> tuple[float, float]:
    """Bounds on max_S λmax(M_S) − λmin(M_S), the contraction from states to class distributions."""
    widest, ceiling = float(singles.spread.max()), spread_ceiling(singles)
    is_open = ceiling > widest + effects.num_classes * ROUNDING
    if is_open and (sets := class_sets(effects, singles)) is not None:
        widest = ceiling = float(sets.spread.max())
    return max(widest - 4 * ROUNDING, 0.0) if effects.has_exact_core else 0.0, ceiling
