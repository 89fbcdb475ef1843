"""A tree of small contractions, run by the compiled kernel for eight samples at a time.

Every entry of every tensor is a vector over the samples. So tensors are never transposed: the
kernel finds entries by tables of offsets, and every multiplication fills a whole register.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from math import prod
from typing import NamedTuple

import numpy as np

from ...operators.arrays import Array
from ..threads import in_parts
from .tree import CONSTANT, PER_SAMPLE, SHARED, Tree

_LANES = 8


class _Product(NamedTuple):
    """`target` = `left`·`right`, or += if it `adds`. ~n stands for the cotangent of node n."""

    target: int
    left: int
    right: int
    adds: bool = False


class _Tape(NamedTuple):
    """What the kernel reads; `run_products` describes it."""

    products: Array
    offsets: Array
    constants: Array
    stages: Array
    places: Array


class SmallSteps:
    """Values and cotangents of `tree`. Rotations come as vectors (1, cos θ, sin θ), three numbers
    in a row: `own` (N, 3·A) for those that vary by sample, and `shared` for the others.
    """

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._tapes: dict[int | None, tuple[tuple[Array, ...], int]] = {}

    def values(self, own: Array, shared: Array) -> Array:
        results = np.empty((len(own), self._tree.entries[self._tree.root]))
        self._run(None, own, shared, results[:, :0].copy(), results)
        return results

    def cotangents(
        self, own: Array, shared: Array, upstream: Array, least_kind: int
    ) -> tuple[Array, Array]:
        """Those of `own` and, summed over samples and if `least_kind` asks for them, `shared`."""
        results = np.empty(own.shape)
        return results, self._run(least_kind, own, shared, upstream, results)

    def _run(
        self, least_kind: int | None, own: Array, shared: Array, upstream: Array, results: Array
    ) -> Array:
        from .kernel import run_products

        if least_kind not in self._tapes:
            tape, size = _compile(self._tree, least_kind)
            self._tapes[least_kind] = tuple(tape), size
        arrays, size = self._tapes[least_kind]

        def run_part(part: Sequence[Array]) -> Array:
            total = np.zeros(len(shared) if least_kind == SHARED else 0)
            run_products(arrays, np.empty(_LANES * (size + 1)), shared, total, *part)
            return total

        work = len(own) * int(arrays[0][:, 3:6].prod(axis=1).sum()) // _LANES
        return in_parts(run_part, (own, upstream, results), work, _LANES)


def _schedule(tree: Tree, least_kind: int | None) -> list[list[_Product]]:
    """The products to run before all samples, for each eight of them, and after all."""
    before: list[_Product] = []
    each: list[_Product] = []
    after: list[_Product] = []
    for step in tree.steps:
        (each if tree.kinds[step.result] == PER_SAMPLE else before).append(_Product(*step))
    for result, left, right in reversed(tree.steps) if least_kind else ():
        varies = tree.kinds[result] == PER_SAMPLE
        for node, other in ((left, right), (right, left)):
            if tree.kinds[node] >= (least_kind or CONSTANT):
                adds = varies and tree.kinds[node] == SHARED
                (each if varies else after).append(_Product(~node, ~result, other, adds))
    if least_kind:
        # A gradient needs no value that only leads to the result.
        needed: set[int] = set()
        for products in (after, each, before):
            kept = []
            for product in reversed(products):
                if product.target < 0 or product.target in needed:
                    needed.update((product.left, product.right))
                    kept.append(product)
            products[:] = reversed(kept)
    return [before, each, after]


class _Memory:
    """Where each node is in the kernel's memory. Space is reused, so that it stays in the cache."""

    def __init__(self, tree: Tree) -> None:
        self._tree, self.size = tree, 0
        self.starts: dict[int, int] = {}
        self._free: defaultdict[int, list[int]] = defaultdict(list)

    def _entries(self, node: int) -> int:
        return self._tree.entries[max(node, ~node)]

    def append(self, nodes: Sequence[int]) -> tuple[int, int]:
        """Place `nodes` in a row in new space, and return its bounds."""
        first = self.size
        for node in nodes:
            self.starts[node], self.size = self.size, self.size + self._entries(node)
        return first, self.size

    def take(self, node: int) -> None:
        if free := self._free[self._entries(node)]:
            self.starts[node] = free.pop()
        else:
            self.append([node])

    def release(self, node: int) -> None:
        self._free[self._entries(node)].append(self.starts[node])


def _compile(tree: Tree, least_kind: int | None) -> tuple[_Tape, int]:
    """The tape for values (None), or for the cotangents of rotations from `least_kind` up."""
    stages, memory = _schedule(tree, least_kind), _Memory(tree)
    distinct = {id(value): node for node, value in tree.constants.items()}
    memory.append(list(distinct.values()))
    memory.starts.update({n: memory.starts[distinct[id(v)]] for n, v in tree.constants.items()})
    constants = [tree.constants[node].ravel() for node in distinct.values()]

    own, shared = ([n for n in tree.rotations if tree.kinds[n] == k] for k in (PER_SAMPLE, SHARED))
    places = [memory.append(shared), memory.append(own)]
    if least_kind:
        sums = [product.target for product in stages[1] if product.adds]
        wanted = [~node for node in shared] if least_kind == SHARED else []
        places += [memory.append([~node for node in own]), memory.append(wanted)]
        summed = memory.append([node for node in sums if node not in memory.starts])
        if ~tree.root not in memory.starts:
            memory.append([~tree.root])
        start = memory.starts[~tree.root]
        places += [(start, start + tree.entries[tree.root]), (places[-1][0], summed[1])]
    elif tree.root not in memory.starts:
        memory.append([tree.root])
    if not least_kind:
        start = memory.starts[tree.root]
        places += [(start, start + tree.entries[tree.root]), (0, 0), (0, 0), (0, 0)]

    rows, offsets = [], _Offsets(tree)
    fixed = set(memory.starts)
    last_use = {n: p for products in stages for p in products for n in (p.left, p.right)}
    for products in stages:
        made = {product.target for product in products} - fixed
        for product in products:
            if product.target in made:
                memory.take(product.target)
            rows.append(offsets.row(product, memory.starts))
            for node in (product.left, product.right):
                if node in made and last_use[node] is product:
                    memory.release(node)
    tape = _Tape(
        np.array(rows, np.int64).reshape(-1, 13),
        np.concatenate([np.zeros(0, np.int64), *offsets.tables]),
        np.concatenate([np.zeros(0), *constants]),
        np.cumsum([0, *map(len, stages)]),
        np.array(places, np.int64),
    )
    return tape, memory.size


class _Offsets:
    """Tables of the offsets within a tensor that all values of some of its legs give."""

    def __init__(self, tree: Tree) -> None:
        self._tree, self._length = tree, 0
        self.tables: list[Array] = []
        self._table = cache(self._new_table)

    def _new_table(self, shape: tuple[int, ...], axes: tuple[int, ...]) -> int:
        table = np.zeros(1, np.int64)
        for axis in axes:
            table = np.add.outer(table, np.arange(shape[axis]) * prod(shape[axis + 1 :])).ravel()
        self.tables.append(table)
        self._length += len(table)
        return self._length - len(table)

    def row(self, product: _Product, starts: dict[int, int]) -> list[int]:
        tree, nodes = self._tree, list(product[:3])
        # The larger factor is read once, by the outer loop.
        if tree.entries[max(nodes[1], ~nodes[1])] < tree.entries[max(nodes[2], ~nodes[2])]:
            nodes[1:] = nodes[2], nodes[1]
        plain = [max(node, ~node) for node in nodes]
        target, left, right = (tree.legs[node] for node in plain)
        i, j = ([leg for leg in legs if leg in target] for legs in (left, right))
        k = [leg for leg in left if leg in right]
        tables = [
            self._table(tree.shape(node), tuple(map(tree.legs[node].index, legs)))
            for node, pair in zip(plain, ((i, j), (i, k), (j, k)), strict=True)
            for legs in pair
        ]
        counts = [prod(tree.sizes[leg] for leg in legs) for legs in (i, j, k)]
        return [*(starts[node] for node in nodes), *counts, *tables, product.adds]
