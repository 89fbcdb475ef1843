"""The inner loop of `polytopes.py`, compiled by Numba on first use and cached on disk.

A depth-first search fixes one axis of the tensor after another at a vertex, which shrinks the
tensor at each step. Vertex a of axis i is `vertices[i, :, a]` = (1, u). What is left of the tensor
is a constant, terms linear in one axis's u, and products of several, which are bounded as a whole.
"""

import numpy as np

from ...operators.arrays import Array
from ...simulation.compiling import entry_point, summing

#: Stands for infinity, which the reordering of sums may not meet.
EXCLUDED = 1e300
# The cost of visiting a vertex beside its arithmetic, in operations.
_OVERHEAD = 12


@summing
def _combine(tensor: Array, vertex: Array, child: Array) -> None:
    size = len(child)
    for entry in range(size):
        child[entry] = tensor[entry]
    for component in range(1, len(tensor) // size):
        factor, part = vertex[component], tensor[component * size :]
        for entry in range(size):
            child[entry] += factor * part[entry]


@summing
def _products(tensor: Array, weights: Array) -> tuple[float, float]:
    """Σ|entry|·weight and √Σ entry², over the entries that have a weight."""
    total = squares = 0.0
    for entry in range(len(tensor)):
        total += abs(tensor[entry]) * weights[entry]
        squares += tensor[entry] ** 2 if weights[entry] > 0 else 0.0
    return total, np.sqrt(squares)


@summing
def _linear(
    tensor: Array, stride: int, length: int, vertices: Array, penalties: Array, values: Array
) -> None:
    """At each vertex of the axis with this `stride` and `length`: its linear terms and penalty."""
    for vertex in range(len(values)):
        values[vertex] = penalties[vertex]
    for component in range(1, length):
        slope, row = tensor[component * stride], vertices[component]
        for vertex in range(len(values)):
            values[vertex] += slope * row[vertex]


@summing
def _affordable(costs: Array, count: int, spare: float) -> int:
    """How many of the first `count` costs, which are in order, are at most `spare`."""
    total = 0
    for vertex in range(count):
        total += costs[vertex] <= spare
    return total


@summing
def _least(values: Array, lengths: Array, curvature: float) -> tuple[float, float]:
    plain = bent = EXCLUDED
    for vertex in range(len(values)):
        plain = min(plain, values[vertex])
        bent = min(bent, values[vertex] - curvature * lengths[vertex])
    return plain, bent


@entry_point
def search(
    tensor: Array,
    shape: Array,
    counts: Array,
    vertices: Array,
    penalties: Array,
    costs: Array,
    weights: Array,
    growth: Array,
    threshold: float,
    limit: float,
    patience: float,
) -> tuple[float, Array, float, bool]:
    """The least value found below `threshold`, its vertices, the operations, and if it finished.

    It gives up after `limit` operations, or `patience` after the first such value.
    """
    depth, most = len(shape), counts.max()
    sizes = np.ones(depth + 1, np.int64)
    for axis in range(depth - 1, -1, -1):
        sizes[axis] = sizes[axis + 1] * shape[axis]
    starts = np.zeros(depth + 1, np.int64)
    starts[1:] = np.cumsum(counts * sizes[1:])
    children, values = np.empty(starts[-1]), np.empty(most)
    lengths = (vertices[:, 1:] ** 2).sum(axis=1)
    bounds = np.empty((depth, most))
    paid, used = np.zeros(depth + 1), np.zeros(depth + 1)
    path, found = np.zeros(depth, np.int64), np.full(depth, -1)
    best, spent, level, parent = threshold, 0.0, 0, tensor
    while True:
        size = sizes[level + 1]
        for vertex in range(counts[level]):
            bounds[level, vertex] = EXCLUDED
            spare = 1 - used[level] - costs[level, vertex]
            if spare < 0:
                continue
            child = children[starts[level] + vertex * size :][:size]
            _combine(parent, vertices[level, :, vertex], child)
            plain = bent = paid[level] + penalties[level, vertex] + child[0]
            total, norm = _products(child, weights)
            spent += _OVERHEAD + size * (shape[level] + 2) / 6
            for axis in range(level + 1, depth):
                count = _affordable(costs[axis], counts[axis], spare)
                if not count:
                    plain = bent = EXCLUDED
                    break
                _linear(
                    child,
                    sizes[axis + 1],
                    shape[axis],
                    vertices[axis],
                    penalties[axis],
                    values[:count],
                )
                least = _least(values[:count], lengths[axis], norm * growth[level + 1])
                plain, bent = plain + least[0], bent + least[1]
                spent += _OVERHEAD + count * (shape[axis] + 6) / 6
            bounds[level, vertex] = max(plain - total, bent)
        while True:
            vertex = int(np.argmin(bounds[level, : counts[level]]))
            bound, path[level] = bounds[level, vertex], vertex
            bounds[level, vertex] = EXCLUDED
            if bound >= best:
                level -= 1
                if level < 0:
                    return best, found, spent, True
            elif level < depth - 1:
                break
            else:
                best, found[:], limit = bound, path, min(limit, spent + patience)
        if spent > limit:
            return best, found, spent, False
        size = sizes[level + 1]
        parent = children[starts[level] + vertex * size :][:size]
        paid[level + 1] = paid[level] + penalties[level, vertex]
        used[level + 1] = used[level] + costs[level, vertex]
        level += 1
