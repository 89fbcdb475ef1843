"""The lead of one class over a rival, as the operator M_own − M_rival."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from ..operators.arrays import Array
from ..operators.effects import Effects
from ..operators.tolerances import LEAD_FLOOR


def class_pairs(effects: Effects, labels: Array) -> Iterator[tuple[int, int, Array]]:
    """Each pair of classes of which one is in `labels`, with the coefficients of M_a − M_b."""
    units, present = np.eye(effects.num_classes), set(np.unique(labels))
    for first, second in combinations(range(effects.num_classes), 2):
        if {first, second} & present:
            yield first, second, units[first] - units[second]


def lead_ranges(effects: Effects) -> tuple[Array, Array]:
    """Tables (K, K) of the least and greatest eigenvalue of M_own − M_rival − LEAD_FLOOR·I."""
    lowest = np.zeros((effects.num_classes, effects.num_classes))
    for first, second, coefficients in class_pairs(effects, np.arange(effects.num_classes)):
        low, high = effects.eigenvalue_range(coefficients)
        lowest[first, second], lowest[second, first] = low, -high
    return lowest - LEAD_FLOOR, -lowest.T - LEAD_FLOOR


def against_each_rival(labels: Array, num_classes: int) -> tuple[Array, Array]:
    """The sample and the rival class of every contest, sample by sample."""
    samples, rivals = np.nonzero(labels[:, None] != np.arange(num_classes))
    return samples, rivals


def lead_coefficients(own: Array, rival: Array, num_classes: int) -> Array:
    """Rows c with Σ_k c_k M_k = M_own − M_rival."""
    units = np.eye(num_classes)
    return units[own] - units[rival]
