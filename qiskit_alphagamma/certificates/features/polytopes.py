"""The least value of a multilinear function on a product of polytopes, which is at a vertex."""

from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from typing import NamedTuple

import numpy as np

from ...operators.arrays import Array

# Bounds the relative error of a contraction, with room for centring each axis before it.
_CONTRACTION_ROUNDING = 2.0**-30
# Entries smaller than this, beside the largest, are not worth a scale of their own.
_LEAST_SCALE = 1e-6
# A polytope with more vertices is reduced to its convex hull, at about this cost for each.
_FEW_VERTICES, _HULL_OPERATIONS = 64, 2000
# Points move by this share of their range first, which is far above Qhull's own error.
_JOGGLE = 1e-7
# The search keeps what is left of the tensor at each vertex of the first axis, in 256 MB at most.
_MAX_CHILD_ENTRIES = 2**25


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


class Kept(NamedTuple):
    """The vertices that an outline keeps, and the operations that it took."""

    rows: Array
    operations: float


def outline(polytope: Polytope) -> tuple[Polytope, Kept]:
    """The same polytope without the vertices that cannot be the least of any function."""
    vertices, slack, penalties, costs = polytope
    rows, operations = np.flatnonzero(costs <= max(1, costs.min())), 0.0
    if len(rows) > _FEW_VERTICES and 2 < vertices.shape[1] <= 4:
        from scipy.spatial import ConvexHull, QhullError

        has_penalty = bool(np.ptp(penalties) > 0)
        points = np.column_stack([vertices[rows, 1:], penalties[rows]][: 1 + has_penalty])
        # Points in general position, at one scale, leave Qhull no ties to settle by rounding.
        widths = np.maximum(np.ptp(points, axis=0), np.finfo(float).tiny)
        points = (points - points.min(axis=0)) / widths
        points += np.random.default_rng(0).uniform(-_JOGGLE, _JOGGLE, points.shape)
        operations = _HULL_OPERATIONS * len(rows) * 4**has_penalty
        with suppress(QhullError):
            rows = rows[ConvexHull(points).vertices]
            slack = slack + 4 * _JOGGLE * np.append(0, widths[: len(slack) - 1])
            penalties = penalties - 4 * _JOGGLE * widths[-1] * has_penalty
            # A vertex now stands for others too, which may have cost less.
            costs = np.zeros(len(costs))
    return Polytope(vertices[rows], slack, penalties[rows], costs[rows]), Kept(rows, operations)


def minimize(
    tensor: Array, polytopes: Sequence[Polytope], constant: float, limit: float
) -> Minimum:
    """Decide if `tensor`, plus the penalties and `constant`, is positive at all the vertices.

    It stops undecided after `limit` operations.
    """
    # Numba loads slowly, so it waits for the first proof.
    from .polytope_kernel import search

    sizes = [abs(polytope.vertices).max(axis=0) for polytope in polytopes]
    constant -= slack_of(tensor, sizes, [polytope.slack for polytope in polytopes])[0]
    constant -= _CONTRACTION_ROUNDING * sum(abs(each.penalties).max() for each in polytopes)
    preparation = 12.0 * tensor.size + 1e5 * len(polytopes)
    children = len(polytopes[0].vertices) * tensor[0].size
    if not np.isfinite(constant) or children > _MAX_CHILD_ENTRIES:
        return Minimum(False, np.nan, None, preparation)

    tensor, offsets = _centred(tensor, polytopes)
    counts = np.array([len(each) for each in offsets])
    vertices = np.zeros((len(counts), max(tensor.shape), counts.max()))
    penalties, costs = np.zeros((2, len(counts), counts.max()))
    for axis, (polytope, rows) in enumerate(zip(polytopes, offsets, strict=True)):
        vertices[axis, : rows.shape[1], : len(rows)] = rows.T
        penalties[axis, : len(rows)], costs[axis, : len(rows)] = polytope[2:]
    value, found, spent, finished = search(
        tensor.ravel(),
        np.array(tensor.shape),
        counts,
        vertices,
        penalties,
        costs,
        _product_weights(offsets[1:]),
        _product_growth(offsets),
        -float(constant),
        float(limit),
        limit / 8,
    )
    if found[0] < 0:
        return Minimum(finished, np.nan, None, preparation + spent)
    return Minimum(False, value + constant, found, preparation + spent)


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
    # Reading the scales of one axis from its own slices keeps its products small.
    squares, scales = tensor**2, []
    for size in tensor.shape:
        slices = squares.reshape(size, -1)
        norms, squares = np.sqrt(slices.sum(axis=1)), slices[0]
        scale = np.clip(norms / max(norms[0], _LEAST_SCALE), _LEAST_SCALE, 1)
        scales.append(np.append(1, scale[1:]))
    tensor /= reduce(np.multiply.outer, scales)
    return tensor, [rows * scale for rows, scale in zip(offsets, scales, strict=True)]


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
