"""The order in which to contract a network. It changes the cost, and never the value."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Iterable
from math import inf, prod
from typing import Any, TypeAlias

from ...operators.limits import MAX_MULTIPLICATIONS
from .network import Network

#: Pairs of tensors to contract. Each result takes the next number after all tensors so far.
Path: TypeAlias = list[tuple[int, int]]

# The cost of a contraction is its multiplications, plus this many for each entry that it writes.
_WRITE_COST = 4
# (From this cost on, so many greedy searches, and so many temperatures of annealing; unless the
# cost is still this many times too high to be of use, or there are more than so many tensors.)
_EFFORT = (
    (5e4, 1, 0, inf, inf),
    (5e4, 2, 10, 10, inf),
    (2e7, 8, 20, 100, inf),
    (1e9, 16, 40, 30, inf),
    # Before a refusal. On layers of pooling, sweeps and greedy orders can be 1e10 times too costly.
    (MAX_MULTIPLICATIONS, 1, 8, inf, 1000),
    (MAX_MULTIPLICATIONS, 1, 40, 1e8, 1000),
)


class _Graph:
    """A network's shape, as it is contracted."""

    def __init__(self, legs: Iterable[Iterable[int]], sizes: dict[int, int]) -> None:
        self.legs, self.sizes = dict(enumerate(map(frozenset, legs))), sizes
        self.count, self.cost = len(self.legs), 0
        self.path: Path = []

    def size(self, legs: Iterable[int]) -> int:
        return prod(self.sizes[leg] for leg in legs)

    def contract(self, first: int, second: int) -> int:
        left, right = self.legs.pop(first), self.legs.pop(second)
        self.legs[self.count] = left ^ right
        self.cost += self.size(left | right) + _WRITE_COST * self.size(left ^ right)
        self.path.append((first, second))
        self.count += 1
        return self.count - 1


def _absorb(graph: _Graph, hearts: dict[int, int], spared: set[int]) -> None:
    """Contract pairs whose result is no larger than one of them, the smallest first.

    `spared` tensors are left alone. `hearts` has the network's tensor at the heart of each.
    """
    holders = defaultdict(set)
    for node, legs in graph.legs.items():
        for leg in legs:
            holders[leg].add(node)
    queue = sorted((graph.size(legs), node) for node, legs in graph.legs.items())
    while queue:
        size, node = heapq.heappop(queue)
        if node not in graph.legs or node in spared:
            continue
        legs = graph.legs[node]
        others = {other for leg in legs for other in holders[leg]} - {node} - spared
        for other_size, other in sorted((graph.size(graph.legs[o]), o) for o in others):
            merged_size = graph.size(legs ^ graph.legs[other])
            if merged_size <= max(size, other_size):
                merged = graph.contract(node, other)
                hearts[merged] = hearts[other if other_size >= size else node]
                for leg in graph.legs[merged]:
                    holders[leg] = holders[leg] - {node, other} | {merged}
                heapq.heappush(queue, (merged_size, merged))
                break


def _qubit_ranks(network: Network) -> dict[int, int]:
    """The qubits on a line, with coupled ones close together."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    ends = defaultdict(list)
    for tensor in network.tensors:
        for leg in tensor.legs:
            ends[leg].append(tensor.qubit)
    width = 1 + max(tensor.qubit for tensor in network.tensors)
    rows, columns = [q[0] for q in ends.values()], [q[-1] for q in ends.values()]
    coupling = csr_array(([1] * len(rows), (rows, columns)), shape=(width, width))
    return {qubit: rank for rank, qubit in enumerate(reverse_cuthill_mckee(coupling).tolist())}


def _sweep(order: list[int]) -> Path:
    """One tensor that takes in all others in `order`."""
    return list(zip([order[0], *range(len(order), 2 * len(order) - 2)], order[1:], strict=False))


def _search(
    legs: list[frozenset[int]], sizes: dict[int, int], seeds: list[Path], ceiling: float
) -> Path:
    """The best of `seeds` and of cotengra's paths. The costlier it is, the longer the search."""

    def cost(path: Path) -> int:
        graph = _Graph(legs, sizes)
        for pair in path:
            graph.contract(*pair)
        return graph.cost

    least, best = min((cost(path), path) for path in seeds)
    ceiling = min(ceiling, MAX_MULTIPLICATIONS)
    if min(least, ceiling) < _EFFORT[0][0]:
        return best
    import cotengra

    names = {leg: cotengra.get_symbol(i) for i, leg in enumerate(sizes)}
    problem: tuple[Any, ...] = (
        [[names[leg] for leg in sorted(own)] for own in legs],
        [names[leg] for leg in sizes if leg < 0],
        {names[leg]: size for leg, size in sizes.items()},
    )
    for level, (threshold, trials, temperatures, excess, most) in enumerate(_EFFORT):
        if min(least, ceiling) < threshold or least > excess * ceiling or len(legs) > most:
            continue
        # Its optional accelerator draws other random numbers, which would change the last bits.
        greedy = cotengra.RandomGreedyOptimizer(trials, seed=level, accel=False, parallel=False)
        path = greedy.ssa_path(*problem)
        least, best = min((least, best), (cost(path), [(a, b) for a, b in path]))
        if temperatures:
            tree = cotengra.ContractionTree.from_path(*problem, ssa_path=best)
            tree.simulated_anneal_(
                tsteps=temperatures, numiter=15, minimize=f"combo-{_WRITE_COST}", seed=level
            )
            path = tree.get_ssa_path()
            least, best = min((least, best), (cost(path), [(a, b) for a, b in path]))
    return best


def contraction_path(network: Network, varying: set[int], ceiling: float) -> Path:
    """A cheap path. One that costs more than `ceiling` is of no use, so it gets less search."""
    graph = _Graph((tensor.legs for tensor in network.tensors), network.sizes)
    hearts = {node: node for node in graph.legs}
    # What is contracted before the `varying` tensors join in is done once for all samples.
    _absorb(graph, hearts, varying)
    _absorb(graph, hearts, set())
    nodes = sorted(graph.legs, key=hearts.__getitem__)
    in_time = list(range(len(nodes)))
    path = _sweep(in_time)
    if len(nodes) > 2:
        # Greedy searches miss the plain sweeps, which are best for chains and for deep circuits.
        qubits, ranks = [network.tensors[hearts[n]].qubit for n in nodes], _qubit_ranks(network)
        by_number = sorted(in_time, key=qubits.__getitem__)
        by_rank = sorted(in_time, key=lambda i: ranks[qubits[i]])
        seeds = [_sweep(o[::step]) for o in (in_time, by_number, by_rank) for step in (1, -1)]
        legs = [graph.legs[node] for node in nodes]
        path = _search(
            legs, {leg: network.sizes[leg] for own in legs for leg in sorted(own)}, seeds, ceiling
        )
    for first, second in path:
        nodes.append(graph.contract(nodes[first], nodes[second]))
    return graph.path
