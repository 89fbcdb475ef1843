"""Expectation values of a circuit, and their gradients, by contracting its tensor network."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ...operators.arrays import Array
from ..angles import SourceGradient
from ..gates import Gate
from .large_steps import LargeSteps
from .network import build_network
from .observables import Observables
from .small_steps import SmallSteps
from .tree import PER_SAMPLE, SHARED, Outcome, Steps, Tree

# Nanoseconds for one sample: (a step, a multiplication, an entry that is read or written).
_SMALL_STEP_TIMES = 2.0, 0.025, 0.03
_LARGE_STEP_TIMES = 15e3, 0.03, 1.5
# The kernel keeps eight samples of all that a gradient needs, which must stay below this.
_MAX_KERNEL_BYTES = 2**29


class Contraction:
    """Tr[B_j ρ] for the B_j of `observables`, and the state ρ that `gates` make of zero.

    `rival` is the time in nanoseconds of another way to them, which limits the search for an order.
    """

    def __init__(
        self, gates: Sequence[Gate], observables: Observables, num_row_sources: int, rival: float
    ) -> None:
        self.tree = tree = Tree(
            build_network(gates, observables), num_row_sources, rival / _SMALL_STEP_TIMES[1]
        )
        self.multiplications = sum(map(tree.multiplications, tree.steps))
        #: The size of the largest tensor.
        self.bytes = 8 * max(tree.entries)
        moved = sum(tree.entries[node] for step in tree.steps for node in step)
        counts = [float(min(c, 10**300)) for c in (len(tree.steps), self.multiplications, moved)]
        small, large = (
            float(np.dot(counts, times)) for times in (_SMALL_STEP_TIMES, _LARGE_STEP_TIMES)
        )
        self._small_time = small if 64 * sum(tree.entries) <= _MAX_KERNEL_BYTES else np.inf
        self._large_time = large
        #: An estimate of the time for one sample in a batch.
        self.nanoseconds = min(self._small_time, large)

    @cached_property
    def _small(self) -> Steps:
        return SmallSteps(self.tree)

    @cached_property
    def _large(self) -> Steps:
        return LargeSteps(self.tree)

    def steps(self, count: int) -> Steps:
        """The quicker way to run `count` samples. The kernel takes as long for one as for eight."""
        is_small = self._small_time * (count + -count % 8) < self._large_time * count
        return self._small if is_small else self._large


class Expectations:
    """A `contraction` at the values `shared` of the sources that all samples share."""

    def __init__(self, contraction: Contraction, shared: Array) -> None:
        self._contraction, self._count = contraction, len(shared)
        self._vectors = contraction.tree.shared.vectors(shared)
        self._folded: dict[Steps, Any] = {}

    def _run(self, rows: Array, upstream: Array | None, least_kind: int) -> Outcome:
        steps = self._contraction.steps(len(rows))
        if steps not in self._folded:
            self._folded[steps] = steps.fold(self._vectors)
        return steps.run(self._folded[steps], rows, upstream, least_kind)

    def values(self, rows: Array) -> Array:
        """The values (N, J), for the per-sample sources `rows` (N, R)."""
        return self._run(rows, None, PER_SAMPLE).values

    def row_gradient(self, rows: Array, upstream: Array) -> tuple[Array, Array]:
        """The values, and the gradient of Σ upstream·values in `rows`."""
        return self._run(rows, upstream, PER_SAMPLE)[:2]

    def gradient(self, rows: Array, upstream: Array) -> SourceGradient:
        """The gradient of Σ upstream·values in all sources."""
        _, in_rows, cotangents = self._run(rows, upstream, SHARED)
        return SourceGradient(
            in_rows, self._contraction.tree.shared.gradient(self._vectors, cotangents, self._count)
        )
