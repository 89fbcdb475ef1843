"""How a defence's accuracy differs from its reference's, on the same samples."""

from typing import NamedTuple

import numpy as np

from ..operators.arrays import Array
from ..statistics import paired_intervals
from .measuring import DefenceResult


class Changes(NamedTuple):
    """For each budget, from 0 up: the change in attacked accuracy, and the ends of its interval."""

    change: Array
    low: Array
    high: Array


def changes(result: DefenceResult, reference: DefenceResult, confidence: float) -> Changes:
    """The intervals of all budgets above 0 hold together. That of clean accuracy stands alone."""
    ours, theirs = result.attacked, reference.attacked
    # Each budget is one more chance of a false alarm, so they share the risk.
    shared = 1 - (1 - confidence) / (len(ours) - 1)
    levels = np.where(np.arange(len(ours)) > 0, shared, confidence)
    return Changes(ours.mean(axis=1) - theirs.mean(axis=1), *paired_intervals(ours, theirs, levels))
