"""The compiled loops over Pauli coordinates, one row for each matrix.

An index is the sum of an entry of each of several tables of offsets. Rows are worked on in place,
in tiles that stay in the cache: at 12 qubits, one copy of a row costs more than a gate.
"""

import numpy as np

from ..operators.arrays import Array
from .compiling import compiled, entry_point, index


@compiled
def _gather(row: Array, base: int, own: Array, inner: Array, tile: Array) -> None:
    for i in range(len(own)):
        for j in range(len(inner)):
            tile[i, j] = row[index(base + own[i] + inner[j])]


@entry_point
def multiply(rows: Array, matrices: Array, own: Array, inner: Array, outer: Array) -> None:
    """Apply to the digits of `own` each row's matrix, or the only one."""
    tile, image = np.empty((len(own), len(inner))), np.empty((len(own), len(inner)))
    for r in range(len(rows)):
        row, matrix = rows[r], matrices[r % len(matrices)]
        for base in outer:
            _gather(row, base, own, inner, tile)
            np.dot(matrix, tile, image)
            for i in range(len(own)):
                for j in range(len(inner)):
                    row[index(base + own[i] + inner[j])] = image[i, j]


@entry_point
def cross(left: Array, right: Array, own: Array, inner: Array, outer: Array, sums: Array) -> None:
    """Add to `sums[r, i, j]` the products of left at i and right at j, over all other digits."""
    first, second = np.empty((len(own), len(inner))), np.empty((len(own), len(inner)))
    term = np.empty(sums.shape[1:])
    for r in range(len(left)):
        for base in outer:
            _gather(left[r], base, own, inner, first)
            _gather(right[r], base, own, inner, second)
            np.dot(first, second.T, term)
            for i in range(len(own)):
                for j in range(len(own)):
                    sums[r, i, j] += term[i, j]


@entry_point
def rearrange(matrices: Array, rows: Array, inner: Array, outer: Array, to_rows: bool) -> None:
    """Between flat Hermitian matrices S + iA and real rows that hold S + A.

    The columns of `inner` and `outer` are (a place in a matrix, in a row, of its mirror image).
    """
    for r in range(len(rows)):
        for o in range(len(outer)):
            for i in range(len(inner)):
                entry, at = index(outer[o, 0] + inner[i, 0]), index(outer[o, 1] + inner[i, 1])
                if to_rows:
                    rows[r, at] = matrices[r, entry].real + matrices[r, entry].imag
                else:
                    value, mirror = rows[r, at], rows[r, index(outer[o, 2] + inner[i, 2])]
                    matrices[r, entry] = complex(value + mirror, value - mirror) / 2
