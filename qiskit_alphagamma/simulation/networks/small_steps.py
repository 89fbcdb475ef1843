"""A tree of small contractions, run by the compiled kernel for eight samples at a time.

Every entry of every tensor is a vector over the samples. So tensors are never transposed: the
kernel finds entries by tables of offsets, and every multiplication fills a whole register.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ...operators.arrays import Array
from ..threads import in_parts, plain
from .tree import PER_SAMPLE, SHARED, Outcome, Steps, Tree

_LANES = 8


class _Product(NamedTuple):
    """`target` = `left`·`right`, or += if it `adds`. ~n stands for the cotangent of node n."""

    target: int
    left: int
    right: int
    adds: bool = False


class _Tape(NamedTuple):
    """The `arrays` that `run_products` reads, the doubles that it needs, and its work."""

    arrays: tuple[Array, ...]
    size: int
    multiplications: int


@cache
def _kernel() -> Any:
    """Numba loads slowly, so it waits for the first circuit."""
    from . import kernel

    return kernel


class SmallSteps(Steps):
    """What all samples share is folded into one flat array of plain numbers."""

    def __init__(self, tree: Tree) -> None:
        self._tree, self._offsets, memory = tree, _Offsets(tree), _Memory(tree)
        memory.append(tree.shared.nodes)
        distinct = {id(value): node for node, value in tree.constants.items()}
        memory.append(list(distinct.values()))
        self._constants = np.concatenate([tree.constants[n].ravel() for n in distinct.values()])
        memory.starts |= {n: memory.starts[distinct[id(v)]] for n, v in tree.constants.items()}
        memory.append([step.result for step in tree.once])
        self._folded = memory
        self._folding = self._offsets.rows(
            [_Product(*step) for step in tree.once], memory.starts, {}
        )
        self._tapes: dict[int | None, _Tape] = {}

    def fold(self, vectors: Array) -> Array:
        numbers = np.empty(self._folded.size)
        numbers[: len(vectors)] = vectors
        numbers[len(vectors) :][: len(self._constants)] = self._constants
        _kernel().fold(*self._folding, numbers)
        return numbers

    def run(self, folded: Array, rows: Array, upstream: Array | None, least_kind: int) -> Outcome:
        tree, key = self._tree, None if upstream is None else least_kind
        if key not in self._tapes:
            self._tapes[key] = self._compile(key)
        tape, count = self._tapes[key], len(rows)

        def run_part(part: Sequence[Array]) -> Array:
            total = np.zeros(3 * len(tree.shared.nodes) if key == SHARED else 0)
            _kernel().run_products(tape.arrays, np.empty(tape.size), folded, total, *part)
            return total

        values, none = np.empty((count, tree.entries[tree.root])), np.empty((count, 0))
        gradient = none if upstream is None else np.zeros(rows.shape)
        given = none if upstream is None else plain(upstream, float)
        batch = plain(rows, float), given, values, gradient
        total = in_parts(run_part, batch, count * tape.multiplications // _LANES, _LANES)
        return Outcome(values, gradient, total)

    def _compile(self, least_kind: int | None) -> _Tape:
        """The tape of the values, and of the cotangents of rotations from `least_kind` up."""
        tree, memory = self._tree, _Memory(self._tree)
        each, after = _schedule(tree, least_kind)
        memory.append(tree.own.nodes)
        starts = [memory.append(nodes) for nodes in ([tree.root], [~tree.root])]
        starts.append(memory.append([~node for node in tree.own.nodes]))
        starts.append(memory.append([~node for node in tree.shared.nodes if least_kind == SHARED]))
        memory.append([p.target for p in each if p.adds and p.target not in memory.starts])
        places = np.array([*starts, memory.size, len(each)], np.int64)
        for products in each, after:
            made = {product.target for product in products} - set(memory.starts)
            last_use = {node: product for product in products for node in product[1:3]}
            for product in products:
                if product.target in made:
                    memory.take(product.target)
                for node in product[1:3]:
                    if node in made and last_use[node] is product:
                        memory.release(node)
        table, offsets = self._offsets.rows(each + after, memory.starts, self._folded.starts)
        arrays = table, offsets, tree.own.sources, tree.own.scales, places
        return _Tape(arrays, _LANES * (memory.size + 1), int(table[:, 3:6].prod(axis=1).sum()))


def _schedule(tree: Tree, least_kind: int | None) -> tuple[list[_Product], list[_Product]]:
    """The products to run for each eight samples, and after them all."""
    each, after = [_Product(*step) for step in tree.each], list[_Product]()
    for result, left, right in reversed(tree.steps):
        varies = tree.kinds[result] == PER_SAMPLE
        for node, other in ((left, right), (right, left)):
            if least_kind is not None and tree.kinds[node] >= least_kind:
                adds = varies and tree.kinds[node] == SHARED
                (each if varies else after).append(_Product(~node, ~result, other, adds))
    return each, after


class _Memory:
    """Where each node is in the kernel's memory. Space is reused, so that it stays in the cache."""

    def __init__(self, tree: Tree) -> None:
        self._tree, self.size = tree, 0
        self.starts: dict[int, int] = {}
        self._free: defaultdict[int, list[int]] = defaultdict(list)

    def _entries(self, node: int) -> int:
        return self._tree.entries[max(node, ~node)]

    def append(self, nodes: Sequence[int]) -> int:
        """Place `nodes` in a row in new space, and return its start."""
        first = self.size
        for node in nodes:
            self.starts[node], self.size = self.size, self.size + self._entries(node)
        return first

    def take(self, node: int) -> None:
        if free := self._free[self._entries(node)]:
            self.starts[node] = free.pop()
        else:
            self.append([node])

    def release(self, node: int) -> None:
        self._free[self._entries(node)].append(self.starts[node])


class _Offsets:
    """Tables of the offsets within a tensor that all values of some of its legs give."""

    def __init__(self, tree: Tree) -> None:
        self._tree, self._length = tree, 0
        self._tables: list[Array] = [np.zeros(0, np.int64)]
        self._known: dict[tuple[tuple[int, ...], ...], int] = {}

    def _table(self, shape: tuple[int, ...], axes: tuple[int, ...]) -> int:
        if (shape, axes) in self._known:
            return self._known[shape, axes]
        self._known[shape, axes] = self._length
        table = np.zeros(1, np.int64)
        for axis in axes:
            table = np.add.outer(table, np.arange(shape[axis]) * prod(shape[axis + 1 :])).ravel()
        self._tables.append(table)
        self._length += len(table)
        return self._length - len(table)

    def rows(
        self, products: list[_Product], starts: dict[int, int], folded: dict[int, int]
    ) -> tuple[Array, Array]:
        """`products` as the kernel reads them, and the tables that they point to."""
        rows = [self._row(product, starts, folded) for product in products]
        return np.array(rows, np.int64).reshape(-1, 15), np.concatenate(self._tables)

    def _row(self, product: _Product, starts: dict[int, int], folded: dict[int, int]) -> list[int]:
        tree, nodes = self._tree, list(product[:3])
        # The larger factor is read once, by the outer loop.
        if tree.entries[max(nodes[1], ~nodes[1])] < tree.entries[max(nodes[2], ~nodes[2])]:
            nodes[1:] = nodes[2], nodes[1]
        named = [max(node, ~node) for node in nodes]
        target, left, right = (tree.legs[node] for node in named)
        i, j = ([leg for leg in legs if leg in target] for legs in (left, right))
        k = [leg for leg in left if leg in right]
        tables = [
            self._table(tree.shape(node), tuple(map(tree.legs[node].index, legs)))
            for node, pair in zip(named, ((i, j), (i, k), (j, k)), strict=True)
            for legs in pair
        ]
        counts = [prod(tree.sizes[leg] for leg in legs) for legs in (i, j, k)]
        places = [folded[node] if node in folded else starts[node] for node in nodes]
        return [*places, *counts, *tables, product.adds, *(node in folded for node in nodes[1:])]
