"""A tree of large contractions, run sample by sample as matrix products."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from ...operators.arrays import Array
from .tree import PER_SAMPLE, SHARED, Step, Tree

#: A tensor, and the names of its axes in the order that they happen to have.
Named: TypeAlias = tuple[Array, tuple[int, ...]]

# A gradient keeps the results of all steps; past this much it computes them again.
_KEPT_BYTES = 2**29


def _product(left: Named, right: Named) -> Named:
    (large, legs), (small, others) = (
        (left, right) if left[0].size >= right[0].size else (right, left)
    )
    summed = [leg for leg in legs if leg in others]
    free = [leg for leg in others if leg not in summed]
    rest = [leg for leg in legs if leg not in summed]
    axes = [others.index(leg) for leg in summed], [legs.index(leg) for leg in summed]
    # The large tensor's last axes stay last where they can, so that it is copied in long runs.
    if legs and legs[-1] in summed:
        return np.tensordot(large, small, axes[::-1]), (*rest, *free)
    return np.tensordot(small, large, axes), (*free, *rest)


def _forward(steps: Sequence[Step], live: dict[int, Named], *, keep: bool) -> dict[int, Named]:
    live = dict(live)
    take = live.__getitem__ if keep else live.pop
    for result, left, right in steps:
        live[result] = _product(take(left), take(right))
    return live


class LargeSteps:
    """As `SmallSteps`."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._once = [step for step in tree.steps if tree.kinds[step.result] < PER_SAMPLE]
        self._each = [step for step in tree.steps if tree.kinds[step.result] == PER_SAMPLE]
        self._own, self._shared = (
            [node for node in tree.rotations if tree.kinds[node] == kind]
            for kind in (PER_SAMPLE, SHARED)
        )
        self._constants = {
            node: (value.reshape(tree.shape(node)), tree.legs[node])
            for node, value in tree.constants.items()
        }

    def _leaves(self, nodes: list[int], vectors: Array) -> dict[int, Named]:
        pairs = zip(nodes, vectors.reshape(-1, 3), strict=True)
        return {node: (vector, self._tree.legs[node]) for node, vector in pairs}

    def values(self, own: Array, shared: Array) -> Array:
        leaves = self._constants | self._leaves(self._shared, shared)
        common = _forward(self._once, leaves, keep=False)
        results = np.empty((len(own), self._tree.entries[self._tree.root]))
        for result, row in zip(results, own, strict=True):
            live = _forward(self._each, common | self._leaves(self._own, row), keep=False)
            result[:] = live[self._tree.root][0]
        return results

    def cotangents(
        self, own: Array, shared: Array, upstream: Array, least_kind: int
    ) -> tuple[Array, Array]:
        tree, leaves = self._tree, self._constants | self._leaves(self._shared, shared)
        common = _forward(self._once, leaves, keep=False)
        results = np.empty(own.shape)
        sums: dict[int, Named] = {}
        for result, row, cotangent in zip(results, own, upstream, strict=True):
            found = {tree.root: (cotangent.reshape(tree.shape(tree.root)), tree.legs[tree.root])}
            self._backward(self._each, common | self._leaves(self._own, row), found, least_kind)
            result[:] = np.ravel([found.pop(node)[0] for node in self._own])
            for node, (term, legs) in found.items():
                sums[node] = term + sums.get(node, (0,))[0], legs
        if least_kind > SHARED:
            return results, np.zeros(0)
        self._backward(self._once, leaves, sums, least_kind)
        return results, np.ravel([sums[node][0] for node in self._shared])

    def _backward(
        self, steps: list[Step], live: dict[int, Named], found: dict[int, Named], least_kind: int
    ) -> None:
        """Replace the cotangents in `found` of the steps' results by those of what they take."""
        tree = self._tree
        if len(steps) > 1 and 8 * sum(tree.entries[step.result] for step in steps) > _KEPT_BYTES:
            first, second = steps[: len(steps) // 2], steps[len(steps) // 2 :]
            self._backward(second, _forward(first, live, keep=False), found, least_kind)
            self._backward(first, live, found, least_kind)
            return
        live = _forward(steps[:-1], live, keep=True)
        for result, left, right in reversed(steps):
            if result in found:
                cotangent = found.pop(result)
                for node, other in ((left, right), (right, left)):
                    if tree.kinds[node] >= least_kind:
                        found[node] = _product(cotangent, live[other])
            del live[left], live[right]
