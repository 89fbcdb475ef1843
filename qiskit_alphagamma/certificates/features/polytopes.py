"""The least value of a multilinear function on a product of polytopes, which is at a vertex."""

from collections.abc import Sequence
from functools import reduce
from math import prod
from typing import NamedTuple, TypeAlias

import numpy as np

from ...operators.arrays import Array

# Bounds the relative error of a contraction, with room for centring each axis before it.
_CONTRACTION_ROUNDING = 2.0**-30
# Entries smaller than this, beside the largest, are not worth a scale of their own.
_LEAST_SCALE = 1e-6
# The search keeps what is left of the tensor at each vertex of the first axis, in 256 MB at most.
_MAX_CHILD_ENTRIES = 2**25
# Clusters pay on up to so many axes, if one has more than so many vertices.
_MAX_CLUSTERED_AXES, _FEW_VERTICES = 6, 60
# A value, its vertices or −1, the operations, and whether the search finished.
_Searched: TypeAlias = tuple[float, Array, float, bool]


class Polytope(NamedTuple):
    """Holds each vector of one axis as a mean of `vertices` (m, n), to within `slack` (n,).

    The first component of every vertex is 1.
    """

    vertices: Array
    slack: Array
    #: Added to the function's value at each vertex.
    penalties: Array
    #: A choice of vertices matters only if these sum to 1 at most.
    costs: Array


class Minimum(NamedTuple):
    """What a search for a value of 0 or less came to."""

    is_positive: bool
    #: The least such value found, and the vertex of each polytope there; None if none was.
    value: float
    vertices: Array | None
    operations: float


def transform_axes(tensor: Array, matrices: Sequence[Array]) -> Array:
    """Multiply each of the leading axes of `tensor` by its matrix (new, old).

    Any further axes come first in the result.
    """
    others = tensor.shape[len(matrices) :]
    for matrix in matrices:
        tensor = tensor.reshape(matrix.shape[1], -1).T @ matrix.T
    return tensor.reshape(*others, *(len(matrix) for matrix in matrices))


def slack_of(tensor: Array, sizes: Sequence[Array], slacks: Sequence[Array]) -> Array:
    """How far a contraction can move if vectors within ±`sizes` each move by their `slacks`."""
    magnitudes = abs(tensor)
    near = transform_axes(magnitudes, [size[None] for size in sizes])
    far = transform_axes(magnitudes, [(a + b)[None] for a, b in zip(sizes, slacks, strict=True)])
    return (far * (1 + _CONTRACTION_ROUNDING) - near).ravel()


def has_clusters(num_axes: int) -> bool:
    """Whether so many axes of Bloch vectors can be searched in clusters."""
    return num_axes <= _MAX_CLUSTERED_AXES


def minimize(
    tensor: Array, polytopes: Sequence[Polytope], constant: float, limit: float
) -> Minimum:
    """Decide if `tensor`, plus the penalties and `constant`, is positive at all the vertices.

    It stops undecided after `limit` operations.
    """
    sizes = [abs(polytope.vertices.T).max(axis=1) for polytope in polytopes]
    constant -= slack_of(tensor, sizes, [polytope.slack for polytope in polytopes])[0]
    constant -= _CONTRACTION_ROUNDING * sum(abs(each.penalties).max() for each in polytopes)
    counts = np.array([len(each.costs) for each in polytopes])
    preparation = 12.0 * tensor.size + 1e5 * len(polytopes) + 20 * counts.sum()
    if (
        not np.isfinite(constant)
        or (counts / tensor.shape).max() * tensor.size > _MAX_CHILD_ENTRIES
    ):
        return Minimum(False, np.nan, None, preparation)
    in_clusters = (
        has_clusters(tensor.ndim) and max(tensor.shape) <= 4 and counts.max() > _FEW_VERTICES
    )
    search = _search_clusters if in_clusters else _search_axes
    limits = -float(constant), float(limit), float(limit) / 8
    value, found, spent, finished = search(tensor, polytopes, counts, limits)
    if found[0] < 0:
        return Minimum(finished, np.nan, None, preparation + spent)
    return Minimum(False, value + constant, found, preparation + spent)


def _search_clusters(
    tensor: Array, polytopes: Sequence[Polytope], counts: Array, limits: tuple[float, float, float]
) -> _Searched:
    # Numba loads slowly, so it waits for the first proof.
    from .cluster_kernel import WIDTH, search

    vertices = np.zeros((len(counts), counts.max(), WIDTH))
    penalties, costs = np.zeros((2, len(counts), counts.max()))
    for axis, (polytope, count) in enumerate(zip(polytopes, counts, strict=True)):
        vertices[axis, :count, : tensor.shape[axis]] = polytope.vertices
        penalties[axis, :count], costs[axis, :count] = polytope.penalties, polytope.costs
    padded = np.pad(tensor, [(0, WIDTH - size) for size in tensor.shape])
    return search(padded.ravel(), counts, vertices, penalties, costs, *limits)


def _search_axes(
    tensor: Array, polytopes: Sequence[Polytope], counts: Array, limits: tuple[float, float, float]
) -> _Searched:
    from .polytope_kernel import search

    tensor, offsets = _centred(tensor, polytopes)
    order = _search_order(tensor, offsets)
    tensor, offsets = tensor.transpose(order), [offsets[axis] for axis in order]
    vertices = np.zeros((len(counts), max(tensor.shape), counts.max()))
    penalties, costs = np.zeros((2, len(counts), counts.max()))
    by_cost = [np.argsort(polytopes[axis].costs, kind="stable") for axis in order]
    for level, (axis, rows) in enumerate(zip(order, by_cost, strict=True)):
        vertices[level, : tensor.shape[level], : len(rows)] = offsets[level][rows].T
        penalties[level, : len(rows)] = polytopes[axis].penalties[rows]
        costs[level, : len(rows)] = polytopes[axis].costs[rows]
    layout = np.array(tensor.shape), counts[order], vertices, penalties, costs
    products = _product_weights(offsets[1:]), _product_growth(offsets)
    value, places, spent, finished = search(tensor.ravel(), *layout, *products, *limits)
    if places[0] >= 0:
        places[order] = [rows[place] for rows, place in zip(by_cost, places, strict=True)]
    return value, places, spent, finished


def _centred(tensor: Array, polytopes: Sequence[Polytope]) -> tuple[Array, list[Array]]:
    """The same function of vertices (1, u), with u near 0 and its components of equal effect."""
    matrices, offsets = [], []
    for polytope in polytopes:
        weights = np.exp(-4 * polytope.costs)
        centre = weights @ polytope.vertices / weights.sum()
        matrix = np.eye(len(centre))
        matrix[0, 1:] = centre[1:]
        matrices.append(matrix)
        offsets.append(polytope.vertices - (matrix[0] - np.eye(len(centre))[0]))
    tensor = transform_axes(tensor, matrices)
    # The products are bounded by the length of their coefficients times that of u. That is least
    # where each component is scaled by the root of the one over the other.
    squares, scales = tensor**2, []
    for size, rows in zip(tensor.shape, offsets, strict=True):
        slices = squares.reshape(size, -1)
        norms, squares = np.sqrt(slices.sum(axis=1)), slices[0]
        widths = abs(rows).max(axis=0) + _LEAST_SCALE
        scale = np.sqrt(norms / max(norms[0], _LEAST_SCALE) / widths * widths[1:].max(initial=0))
        scales.append(np.append(1, np.clip(scale[1:], _LEAST_SCALE, 1 / _LEAST_SCALE)))
    tensor /= reduce(np.multiply.outer, scales)
    return tensor, [rows * scale for rows, scale in zip(offsets, scales, strict=True)]


def _search_order(tensor: Array, offsets: Sequence[Array]) -> Array:
    """The axes whose products are largest come first, so that the rest are soon nearly linear."""
    sizes = reduce(np.multiply.outer, [abs(rows).max(axis=0) for rows in offsets])
    squares, energies = (tensor * sizes) ** 2, []
    for axis, size in enumerate(tensor.shape):
        slices = squares.reshape(prod(tensor.shape[:axis]), size, -1)[:, 1:]
        energies.append(slices.sum() - 0.9 * slices[0, :, 0].sum())
    return np.argsort(energies)[::-1]


def _product_weights(offsets: Sequence[Array]) -> Array:
    """The largest size of each product of two or more u's; 0 for the constant and linear terms.

    Its first entries serve for fewer axes, since the leading ones then have the component 1.
    """
    weights, orders = np.ones(1), np.zeros(1, np.int8)
    for rows in reversed(offsets):
        weights = np.multiply.outer(abs(rows).max(axis=0), weights).ravel()
        orders = np.add.outer(np.arange(rows.shape[1]) > 0, orders).ravel()
    return np.where(orders > 1, weights, 0)


def _product_growth(offsets: Sequence[Array]) -> Array:
    """For the axes from each on, a g such that their products have a length of g·Σ‖u‖² at most.

    With s = Σ‖u‖² over k axes, the squared length is at most Σ_{j≥2} C(k, j)(s/k)^j.
    """
    largest = [np.vecdot(rows[:, 1:], rows[:, 1:]).max() for rows in offsets]
    growth = np.zeros(len(offsets) + 1)
    for axis in range(len(offsets) - 1):
        count, total = len(offsets) - axis, sum(largest[axis:])
        term, squared = (count - 1) / (2 * count), 0.0
        for order in range(2, count + 1):
            squared += term
            term *= (count - order) / (order + 1) * total / count
        growth[axis] = np.sqrt(squared) * (1 + _CONTRACTION_ROUNDING)
    return growth
