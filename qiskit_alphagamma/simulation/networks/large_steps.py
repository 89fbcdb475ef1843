"""A tree of large contractions, run sample by sample as matrix products."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from ...operators.arrays import Array
from .tree import SHARED, Outcome, Step, Steps, Tree, Turns

#: A tensor, and the names of its axes in the order that they happen to have.
Named: TypeAlias = tuple[Array, tuple[int, ...]]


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


class LargeSteps(Steps):
    """What all samples share is folded into (the network's own tensors, what they give).

    A gradient keeps the results of all steps; past `kept_bytes` it computes them again.
    """

    def __init__(self, tree: Tree, kept_bytes: int = 2**29) -> None:
        self._tree, self._kept_bytes = tree, kept_bytes
        self._constants = {
            node: (value.reshape(tree.shape(node)), tree.legs[node])
            for node, value in tree.constants.items()
        }

    def _leaves(self, turns: Turns, vectors: Array) -> dict[int, Named]:
        pairs = zip(turns.nodes, vectors.reshape(-1, 3), strict=True)
        return {node: (vector, self._tree.legs[node]) for node, vector in pairs}

    def fold(self, vectors: Array) -> tuple[dict[int, Named], ...]:
        leaves = self._constants | self._leaves(self._tree.shared, vectors)
        return leaves, _forward(self._tree.once, leaves, keep=False)

    def run(
        self,
        folded: tuple[dict[int, Named], ...],
        rows: Array,
        upstream: Array | None,
        least_kind: int,
    ) -> Outcome:
        tree, (leaves, common) = self._tree, folded
        values, gradient = np.empty((len(rows), tree.entries[tree.root])), np.zeros(rows.shape)
        sums: dict[int, Named] = {}
        for i, row in enumerate(rows):
            vectors = tree.own.vectors(row)
            live = common | self._leaves(tree.own, vectors)
            if upstream is None:
                values[i] = _forward(tree.each, live, keep=False)[tree.root][0]
                continue
            found = {tree.root: (upstream[i].reshape(tree.shape(tree.root)), tree.legs[tree.root])}
            values[i] = self._backward(tree.each, live, found, least_kind)
            cotangents = np.ravel([found.pop(node)[0] for node in tree.own.nodes])
            gradient[i] = tree.own.gradient(vectors, cotangents, len(row))
            for node, (term, legs) in found.items():
                sums[node] = term + sums.get(node, (0,))[0], legs
        if upstream is None or least_kind > SHARED:
            return Outcome(values, gradient, np.zeros(0))
        if tree.once:
            self._backward(tree.once, leaves, sums, least_kind)
        return Outcome(values, gradient, np.ravel([sums[node][0] for node in tree.shared.nodes]))

    def _backward(
        self, steps: list[Step], live: dict[int, Named], found: dict[int, Named], least_kind: int
    ) -> Array:
        """Replace the cotangents in `found` of the steps' results by those of what they take.

        Returns the last result.
        """
        tree = self._tree
        if (
            len(steps) > 1
            and 8 * sum(tree.entries[step.result] for step in steps) > self._kept_bytes
        ):
            first, second = steps[: len(steps) // 2], steps[len(steps) // 2 :]
            last = self._backward(second, _forward(first, live, keep=False), found, least_kind)
            self._backward(first, live, found, least_kind)
            return last
        live = _forward(steps, live, keep=True)
        last = live[steps[-1].result][0]
        for result, left, right in reversed(steps):
            if result in found:
                cotangent = found.pop(result)
                for node, other in ((left, right), (right, left)):
                    if tree.kinds[node] >= least_kind:
                        found[node] = _product(cotangent, live[other])
            del live[left], live[right]
        return last
