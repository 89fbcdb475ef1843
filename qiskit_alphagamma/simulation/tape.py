"""Fused passes packed into the flat arrays that the compiled kernel reads."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from ..operators.arrays import Array
from .fusion import Block, Matrix, Pass, Phases
from .gates import Rotation

BLOCK, PHASES, PERMUTATION, MATRIX = range(4)
#: A list of indices is two small tables, for the low bits of a place and the rest, joined by XOR.
LOW_TABLE = 256
# Tables of phases that all samples share are kept, up to this many entries in all. That nearly
# halves the time of controlled rotations between re-uploads.
_KEPT_PHASES = 2**16


class Tape(NamedTuple):
    """Row i of `passes` is (kind, start, stop, detail, span, varies by sample).

    `start` and `stop` index `factors` for a block, `terms` for phases, `targets` for a permutation
    and `entries` for a matrix. `detail` is a block's qubit, a matrix's size, or the number of the
    table that keeps the phases, 0 for none. From the zero state, only `span` amplitudes are in use.
    """

    passes: Array
    #: A block is the product of its factors: the rotation by an angle (-1: none), then a matrix.
    factor_angles: Array
    #: Each matrix by its first column, which determines it once its determinant is 1.
    factors: Array
    #: (mask, angle) in ascending order of masks.
    terms: Array
    targets: Array
    entries: Array
    angle_sources: Array
    angle_scales: Array


def count_kept_tables(passes: Array) -> int:
    return int(passes[passes[:, 0] == PHASES, 3].max(initial=0))


def _xor_table(images: list[int]) -> Array:
    table = np.zeros(1, np.uint32)
    for image in images:
        table = np.concatenate([table, table ^ np.uint32(image)])
    return table


def _permutation_tables(masks: list[int], width: int) -> Array:
    """The old index of each move, then the new, for a permutation of the lowest `width` bits.

    Moves are ordered so that each stretch of them reads whole cache lines and writes whole ones.
    """

    def image(old: int) -> int:
        return sum(((mask & old).bit_count() & 1) << new for new, mask in enumerate(masks))

    # Gauss–Jordan elimination: pairs (new, old) become (a single bit, the index that goes there).
    pairs = [(image(1 << bit), 1 << bit) for bit in range(width)]
    for bit in range(width):
        pivot = pairs.pop(next(i for i in range(bit, width) if pairs[i][0] >> bit & 1))
        pairs = [(n ^ pivot[0], o ^ pivot[1]) if n >> bit & 1 else (n, o) for n, o in pairs]
        pairs.insert(bit, pivot)
    basis: list[int] = []
    echelon: list[int] = []
    for first in range(0, width, 3):
        bits = range(first, min(first + 3, width))
        for old in [*(1 << bit for bit in bits), *(pairs[bit][1] for bit in bits)]:
            if rest := reduce(lambda index, row: min(index, index ^ row), echelon, old):
                basis.append(old)
                echelon.append(rest)
    basis += [1 << bit for bit in range(width, len(masks))]
    low = LOW_TABLE.bit_length() - 1
    sides = basis, [image(old) for old in basis]
    return np.concatenate([_xor_table(part) for side in sides for part in (side[:low], side[low:])])


def _first_columns(matrices: Array) -> Array:
    return matrices[:, :, 0] / np.sqrt(np.linalg.det(matrices))[:, None]


def pack(passes: list[Pass], num_qubits: int, num_row_sources: int) -> Tape:
    rows = []
    factor_angles: list[int] = []
    factors: list[Array] = []
    terms: list[tuple[int, int]] = []
    targets: list[Array] = []
    entries: list[Array] = []
    angles: dict[tuple[int, float], int] = {}
    # The kernel works on eight amplitudes at once, however few are in use.
    width, kept_tables = min(3, num_qubits), 0
    for step in passes:
        sources, detail = [], 0
        if isinstance(step, Block):
            kind, start, detail = BLOCK, len(factors), step.qubit
            for gate in step.gates:
                if isinstance(gate, Rotation):
                    factor_angles.append(angles.setdefault((gate.source, gate.scale), len(angles)))
                    factors.append(np.eye(2))
                    sources.append(gate.source)
                elif len(factors) == start:
                    factor_angles.append(-1)
                    factors.append(gate.matrix)
                else:
                    factors[-1] = gate.matrix @ factors[-1]
            stop, reach = len(factors), step.qubit + 1
        elif isinstance(step, Phases):
            kind, start = PHASES, len(terms)
            for (mask, source), scale in sorted(step.terms.items()):
                terms.append((mask, angles.setdefault((source, scale), len(angles))))
                sources.append(source)
            stop, reach = len(terms), terms[-1][0].bit_length()
        elif isinstance(step, Matrix):
            kind, start, detail = MATRIX, sum(map(len, entries)), len(step.matrix)
            entries.append(step.matrix.ravel())
            stop, reach = start + step.matrix.size, num_qubits
        else:
            kind, start = PERMUTATION, sum(map(len, targets))
            moved = [mask | 1 << bit for bit, mask in enumerate(step.masks) if mask != 1 << bit]
            reach = max(moved).bit_length()
            targets.append(_permutation_tables(step.masks, reach))
            stop = start + len(targets[-1])
        width = max(width, reach)
        varies = any(0 <= source < num_row_sources for source in sources)
        if kind == PHASES and not varies and (kept_tables + 1) << num_qubits <= _KEPT_PHASES:
            kept_tables = detail = kept_tables + 1
        rows.append((kind, start, stop, detail, 2**width, varies))
    return Tape(
        np.array(rows, np.int64).reshape(-1, 6),
        np.array(factor_angles, np.int64),
        _first_columns(np.array(factors, complex).reshape(-1, 2, 2)),
        np.array(terms, np.int64).reshape(-1, 2),
        np.concatenate([np.zeros(0, np.uint32), *targets]),
        np.concatenate([np.zeros(0, complex), *entries]),
        np.array([source for source, _ in angles], np.int64),
        np.array([scale for _, scale in angles], float),
    )
