"""The search of `polytopes.py` for small tensors whose axes have many vertices, compiled by Numba.

It splits the vertices into clusters. Around the middle of a box that holds each axis's cluster, the
function is a sum of one term for each axis, up to products that shrink with the boxes. Vertex a
of axis i is `vertices[i, a]` = (1, u), and a cluster is a range of `members[i]`.
"""

import numpy as np

from ...operators.arrays import Array
from ...simulation.compiling import compiled, entry_point

#: The components of a vertex.
WIDTH = 4
_MAX_DEPTH = 400


@compiled
def _shift(tensor: Array, stride: int, centre: Array) -> None:
    """Make the tensor a function of u − `centre` on the axis with this `stride`."""
    for block in range(0, len(tensor), WIDTH * stride):
        for entry in range(block, block + stride):
            for part in range(1, WIDTH):
                tensor[entry] += centre[part] * tensor[entry + part * stride]


@compiled
def _enclose(vertices: Array, members: Array, centre: Array, half: Array) -> None:
    for part in range(1, WIDTH):
        low, high = np.inf, -np.inf
        for member in members:
            low, high = min(low, vertices[member, part]), max(high, vertices[member, part])
        centre[part] = (low + high) / 2
        half[part] = max(high - centre[part], centre[part] - low)


@compiled
def _share_products(tensor: Array, half: Array, shares: Array) -> None:
    """A product of k ≥ 2 numbers in [−1, 1] is at most the mean of their squares."""
    depth = len(half)
    shares[:] = 0
    for entry in range(len(tensor)):
        size, order = abs(tensor[entry]), 0
        for axis in range(depth):
            part = entry >> 2 * (depth - 1 - axis) & 3
            size, order = size * half[axis, part], order + (part > 0)
        if order > 1:
            for axis in range(depth):
                shares[axis, entry >> 2 * (depth - 1 - axis) & 3] += size / order


@compiled
def _move_to_front(members: Array, keys: Array, limit: float) -> int:
    """Put first the members whose key is below `limit`, and count them."""
    count = 0
    for place in range(len(members)):
        member = members[place]
        if keys[member] < limit:
            members[place], members[count] = members[count], member
            count += 1
    return count


@entry_point
def search(
    tensor: Array,
    counts: Array,
    vertices: Array,
    penalties: Array,
    costs: Array,
    threshold: float,
    limit: float,
    patience: float,
) -> tuple[float, Array, float, bool]:
    """As `polytope_kernel.search`, for a tensor with `WIDTH` components on every axis."""
    depth, most = vertices.shape[:2]
    members, values = np.empty((depth, most), np.int64), np.empty((depth, most))
    members[:] = np.arange(most)
    pending = np.zeros((_MAX_DEPTH + 1, depth, 2), np.int64)
    pending[0, :, 1] = counts
    centre, half, shares = (
        np.zeros((depth, WIDTH)),
        np.ones((depth, WIDTH)),
        np.zeros((depth, WIDTH)),
    )
    slopes, bends, least, cheapest = (
        np.zeros(WIDTH),
        np.zeros(WIDTH),
        np.zeros(depth),
        np.zeros(depth),
    )
    chosen, found, local = np.zeros(depth, np.int64), np.full(depth, -1), tensor.copy()
    best, spent, top = threshold, 0.0, 0
    while top >= 0:
        if spent > limit or top == _MAX_DEPTH:
            return best, found, spent, False
        ranges, before = pending[top], 0
        local[:] = tensor
        for axis in range(depth):
            cluster = members[axis, ranges[axis, 0] : ranges[axis, 1]]
            _enclose(vertices[axis], cluster, centre[axis], half[axis])
            _shift(local, WIDTH ** (depth - 1 - axis), centre[axis])
            before += len(cluster)
        _share_products(local, half, shares)
        spent += 3 * depth * len(tensor) + 9 * before + 200
        for axis in range(depth):
            for part in range(1, WIDTH):
                slopes[part] = local[part * WIDTH ** (depth - 1 - axis)]
                bends[part] = 1 / half[axis, part] if half[axis, part] > 1e-300 else 0.0
            least[axis] = cheapest[axis] = np.inf
            for member in members[axis, ranges[axis, 0] : ranges[axis, 1]]:
                value = penalties[axis, member]
                for part in range(1, WIDTH):
                    offset = vertices[axis, member, part] - centre[axis, part]
                    value += (
                        slopes[part] * offset - shares[axis, part] * (offset * bends[part]) ** 2
                    )
                values[axis, member] = value
                cheapest[axis] = min(cheapest[axis], costs[axis, member])
                if value < least[axis]:
                    least[axis], chosen[axis] = value, member
        bound, spare = local[0] + least.sum(), 1 - cheapest.sum()
        if bound >= best or spare < 0:
            top -= 1
            continue

        # The function itself, where its bound is least.
        local[:], value, used = tensor, 0.0, 0.0
        for axis in range(depth):
            stride = WIDTH ** (depth - 1 - axis)
            _shift(local[: WIDTH * stride], stride, vertices[axis, chosen[axis]])
            value, used = value + penalties[axis, chosen[axis]], used + costs[axis, chosen[axis]]
        if used <= 1 and value + local[0] < best:
            best, found[:], limit = value + local[0], chosen, min(limit, spent + patience)

        after, is_empty = 0, False
        for axis in range(depth):
            cluster = members[axis, ranges[axis, 0] : ranges[axis, 1]]
            count = _move_to_front(cluster, values[axis], least[axis] + best - bound)
            count = _move_to_front(cluster[:count], costs[axis], cheapest[axis] + spare + 1e-12)
            ranges[axis, 1], after = ranges[axis, 0] + count, after + count
            is_empty |= count == 0
        if is_empty or before == depth:
            top -= 1
        elif after > 0.7 * before:
            shares[:, 0] = -1
            axis, part = divmod(int(shares.argmax()), WIDTH)
            if not shares[axis, part] > 0 or ranges[axis, 1] - ranges[axis, 0] == 1:
                axis = int((ranges[:, 1] - ranges[:, 0]).argmax())
            cluster = members[axis, ranges[axis, 0] : ranges[axis, 1]]
            count = _move_to_front(cluster, vertices[axis, :, part], centre[axis, part])
            if not 0 < count < len(cluster):
                if after < before:
                    continue
                count = len(cluster) // 2
            pending[top + 1] = ranges
            # The half with the least bound is searched first.
            side = int(vertices[axis, chosen[axis], part] < centre[axis, part])
            cut = ranges[axis, 0] + count
            pending[top + 1, axis, side], pending[top, axis, 1 - side] = cut, cut
            top += 1
    return best, found, spent, True
