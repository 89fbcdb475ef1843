"""Expectation values of a circuit, and their gradients, by contracting its tensor network."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ...operators.arrays import Array
from ..angles import SourceGradient
from ..gates import Gate
from .large_steps import LargeSteps
from .network import build_network
from .observables import Observables
from .small_steps import SmallSteps
from .tree import PER_SAMPLE, SHARED, Tree

# Nanoseconds for one sample: (a step, a multiplication, an entry that is read or written).
_SMALL_STEP_TIMES = 2.0, 0.025, 0.03
_LARGE_STEP_TIMES = 15e3, 0.03, 1.5
# The kernel keeps eight samples of all that a gradient needs, which must stay below this.
_MAX_KERNEL_BYTES = 2**29


class _Angles:
    """Some rotations of a network, as the vectors (1, cos θ, sin θ) that it is linear in."""

    def __init__(self, tree: Tree, kind: int) -> None:
        rotations = [turn for node, turn in tree.rotations.items() if tree.kinds[node] == kind]
        self.count = len(rotations)
        self._sources = np.array([rotation.source for rotation in rotations], int)
        self._scales = np.array([rotation.scale for rotation in rotations], float)

    def vectors(self, values: Array) -> Array:
        """The vectors (N, 3·A) for `values` (N, sources)."""
        angles = values[:, self._sources] * self._scales
        vectors = np.ones((*angles.shape, 3))
        vectors[:, :, 1], vectors[:, :, 2] = np.cos(angles), np.sin(angles)
        return vectors.reshape(len(values), -1)

    def gradient(self, vectors: Array, cotangents: Array, num_sources: int) -> Array:
        slopes = cotangents[:, 2::3] * vectors[:, 1::3] - cotangents[:, 1::3] * vectors[:, 2::3]
        cells = np.arange(len(slopes))[:, None] * num_sources + self._sources
        sums = np.bincount(cells.ravel(), (slopes * self._scales).ravel(), len(cells) * num_sources)
        return sums.astype(float, copy=False).reshape(len(cells), num_sources)


class Contraction:
    """Tr[B_j ρ] for the B_j of `observables`, and the state ρ that `gates` make of zero.

    `rows` (N, R) are the per-sample sources of the angles, and `shared` all the others. `rival` is
    the time in nanoseconds of another way to the same values, which limits the search for an order.
    """

    def __init__(
        self, gates: Sequence[Gate], observables: Observables, num_row_sources: int, rival: float
    ) -> None:
        self.tree = tree = Tree(
            build_network(gates, observables), num_row_sources, rival / _SMALL_STEP_TIMES[1]
        )
        self._own, self._shared = _Angles(tree, PER_SAMPLE), _Angles(tree, SHARED)
        #: The numbers that one sample takes outside the contraction itself.
        self.row_entries = tree.entries[tree.root] + 3 * self._own.count
        self.multiplications = sum(map(tree.multiplications, tree.steps))
        #: The size of the largest tensor.
        self.bytes = 8 * max(tree.entries)
        moved = sum(tree.entries[node] for step in tree.steps for node in step)
        counts = [float(min(c, 10**300)) for c in (len(tree.steps), self.multiplications, moved)]
        small, large = (np.dot(counts, times) for times in (_SMALL_STEP_TIMES, _LARGE_STEP_TIMES))
        self._is_small = small < large and 64 * sum(tree.entries) <= _MAX_KERNEL_BYTES
        #: An estimate of the time for one sample.
        self.nanoseconds = float(small if self._is_small else large)

    @cached_property
    def steps(self) -> SmallSteps | LargeSteps:
        return (SmallSteps if self._is_small else LargeSteps)(self.tree)

    def expectations(self, rows: Array, shared: Array) -> Array:
        """The values, (N, J)."""
        return self.steps.values(self._own.vectors(rows), self._shared.vectors(shared[None])[0])

    def differentiate(
        self, rows: Array, shared: Array, upstream: Array, *, want_shared: bool
    ) -> SourceGradient:
        """The gradient of Σ_ij upstream[i, j]·Tr[B_j ρ_i]."""
        own, common = self._own.vectors(rows), self._shared.vectors(shared[None])
        if self.tree.kinds[self.tree.root] < PER_SAMPLE:
            # No sample differs from another, so the first stands for them all.
            own, upstream = own[:1], upstream.sum(axis=0, keepdims=True)
        of_own, of_shared = self.steps.cotangents(
            own, common[0], upstream, SHARED if want_shared else PER_SAMPLE
        )
        in_rows = np.zeros(rows.shape)
        in_rows[:] = self._own.gradient(own, of_own, rows.shape[1])
        if not want_shared:
            return SourceGradient(in_rows, np.zeros(0))
        return SourceGradient(
            in_rows, self._shared.gradient(common, of_shared[None], len(shared))[0]
        )
