"""A test for samplers that give every parameter set the same random numbers.

Qiskit's ``StatevectorSampler`` does that with an integer seed. A shot is then the outcome at which
its random number falls in some fixed order. So if two shots have the outcomes a and then b in one
set, they have b and then a in no other. Independent shots have either order with chance 1/2.
"""

import numpy as np

from ...operators.arrays import Array

# Independent shots fail with a chance of 2 to the minus this.
_EVIDENCE = 32
_MAX_SETS, _MAX_SHOTS = 1024, 256


def shares_random_numbers(outcomes: Array) -> bool:
    """Whether the integer `outcomes` (sets, shots) of one pub are all but proved to share them."""
    outcomes = outcomes[:: -(-len(outcomes) // _MAX_SETS), :_MAX_SHOTS]
    return any(_agree_in_order(outcomes[:, first:]) for first in (0, 1))


def _agree_in_order(outcomes: Array) -> bool:
    """For disjoint pairs of neighbouring shots, whose orders are independent coins."""
    first, second = outcomes[:, :-1:2], outcomes[:, 1::2]
    differ = first != second
    columns, first, second = np.nonzero(differ)[1], first[differ], second[differ]
    pairs = np.column_stack([columns, np.minimum(first, second), np.maximum(first, second)])
    kinds = len(np.unique(pairs, axis=0))
    ordered_kinds = len(np.unique(np.column_stack([pairs, first < second]), axis=0))
    return ordered_kinds == kinds and len(pairs) - kinds > _EVIDENCE
