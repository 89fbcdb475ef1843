"""The compiled loops of `small_steps.py`. An index into `work` counts vectors of eight samples."""

from typing import Any

import numpy as np

from ...operators.arrays import Array
from ..compiling import compiled, entry_point, index, inlined
from ..lanes import LANES, first_line, fma, load, splat, store


@inlined
def _four(offsets: Array, table: int, first: int, count: int, base: int) -> tuple[int, ...]:
    """Four offsets in a row. Past the table's end the last repeats, which only repeats work."""
    last = table + count - 1
    return (
        base + offsets[index(table + first)],
        base + offsets[index(min(table + first + 1, last))],
        base + offsets[index(min(table + first + 2, last))],
        base + offsets[index(min(table + first + 3, last))],
    )


@inlined
def _load_four(work: Array, at: tuple[int, ...], shift: int) -> tuple[Any, ...]:
    return (
        load(work, at[0] + shift),
        load(work, at[1] + shift),
        load(work, at[2] + shift),
        load(work, at[3] + shift),
    )


@inlined
def _read_four(
    work: Array, numbers: Array, is_shared: int, at: tuple[int, ...], shift: int
) -> tuple[Any, ...]:
    if is_shared:
        return (
            splat(numbers[index(at[0] + shift)]),
            splat(numbers[index(at[1] + shift)]),
            splat(numbers[index(at[2] + shift)]),
            splat(numbers[index(at[3] + shift)]),
        )
    return _load_four(work, at, shift)


@inlined
def _store_four(work: Array, at: tuple[int, ...], shift: int, values: tuple[Any, ...]) -> None:
    store(work, at[0] + shift, values[0])
    store(work, at[1] + shift, values[1])
    store(work, at[2] + shift, values[2])
    store(work, at[3] + shift, values[3])


@inlined
def _add_four(sums: tuple[Any, ...], values: tuple[Any, ...], factor: Any) -> tuple[Any, ...]:
    return (
        fma(values[0], factor, sums[0]),
        fma(values[1], factor, sums[1]),
        fma(values[2], factor, sums[2]),
        fma(values[3], factor, sums[3]),
    )


@compiled
def _multiply(
    work: Array, numbers: Array, products: Array, offsets: Array, start: int, stop: int
) -> None:
    """C[i, j] = Σ_k A[i, k]·B[j, k] for each product, in tiles of 4 × 4 that stay in registers."""
    zero = splat(0.0)
    for p in range(start, stop):
        c, a, b = products[p, 0], products[p, 1], products[p, 2]
        rows, columns, depth = products[p, 3], products[p, 4], products[p, 5]
        c_i, c_j, a_i, a_k = products[p, 6], products[p, 7], products[p, 8], products[p, 9]
        b_j, b_k, adds = products[p, 10], products[p, 11], products[p, 12]
        a_shared, b_shared = products[p, 13], products[p, 14]
        for i in range(0, rows, 4):
            a_rows, c_rows = _four(offsets, a_i, i, rows, a), _four(offsets, c_i, i, rows, c)
            j = 0
            while columns - j > 2:
                b_at, c_at = _four(offsets, b_j, j, columns, b), _four(offsets, c_j, j, columns, 0)
                s0 = s1 = s2 = s3 = (zero, zero, zero, zero)
                if adds:
                    s0, s1 = _load_four(work, c_rows, c_at[0]), _load_four(work, c_rows, c_at[1])
                    s2, s3 = _load_four(work, c_rows, c_at[2]), _load_four(work, c_rows, c_at[3])
                for k in range(depth):
                    left = _read_four(work, numbers, a_shared, a_rows, offsets[index(a_k + k)])
                    right = _read_four(work, numbers, b_shared, b_at, offsets[index(b_k + k)])
                    s0, s1 = _add_four(s0, left, right[0]), _add_four(s1, left, right[1])
                    s2, s3 = _add_four(s2, left, right[2]), _add_four(s3, left, right[3])
                _store_four(work, c_rows, c_at[0], s0)
                _store_four(work, c_rows, c_at[1], s1)
                _store_four(work, c_rows, c_at[2], s2)
                _store_four(work, c_rows, c_at[3], s3)
                j += 4
            for rest in range(j, columns):
                b_column, c_column = b + offsets[index(b_j + rest)], offsets[index(c_j + rest)]
                s0 = _load_four(work, c_rows, c_column) if adds else (zero, zero, zero, zero)
                for k in range(depth):
                    left = _read_four(work, numbers, a_shared, a_rows, offsets[index(a_k + k)])
                    at = b_column + offsets[index(b_k + k)]
                    s0 = _add_four(
                        s0, left, splat(numbers[index(at)]) if b_shared else load(work, at)
                    )
                _store_four(work, c_rows, c_column, s0)


@entry_point
def fold(products: Array, offsets: Array, numbers: Array) -> None:
    """Run `products` whose tensors are all in `numbers`."""
    for p in range(len(products)):
        c, a, b, rows, columns, depth, c_i, c_j, a_i, a_k, b_j, b_k = products[p, :12]
        for i in range(rows):
            for j in range(columns):
                total, left, right = 0.0, a + offsets[a_i + i], b + offsets[b_j + j]
                for k in range(depth):
                    first = numbers[index(left + offsets[index(a_k + k)])]
                    total += first * numbers[index(right + offsets[index(b_k + k)])]
                numbers[c + offsets[c_i + i] + offsets[c_j + j]] = total


@entry_point
def run_products(
    tape: tuple[Array, ...],
    memory: Array,
    numbers: Array,
    shared_cotangents: Array,
    rows: Array,
    upstream: Array,
    values: Array,
    row_gradient: Array,
) -> None:
    """Run the first `products` for each eight samples, and the others once, after them all.

    A product is (the starts of C, A and B; the counts of i, j and k; where in `offsets` the tables
    of C's i and j, A's i and k, and B's j and k are; whether it adds to C; whether A, and B, is
    among the `numbers` that all samples share). `work` starts with the vectors (1, cos θ, sin θ),
    for θ = `scales`·`rows[sources]`. `places` has the starts of the values, of their cotangents and
    of those of these vectors, the bounds of all sums over samples, which begin with
    `shared_cotangents`, and the count of the first products. What is not wanted is empty.
    """
    products, offsets, sources, scales, places = tape
    value_at, upstream_at, turns_at, sums_at, sums_end, count = places
    work = memory[first_line(memory) :][: len(memory) - LANES]
    for e in range(sums_at, sums_end):
        store(work, e, splat(0.0))
    for first in range(0, len(rows), LANES):
        used = min(LANES, len(rows) - first)
        for a in range(len(sources)):
            for e in range(3):
                store(work, 3 * a + e, splat(1.0))
            for lane in range(used):
                angle, at = scales[a] * rows[first + lane, sources[a]], 3 * a * LANES + lane
                work[index(at + LANES)], work[index(at + 2 * LANES)] = np.cos(angle), np.sin(angle)
        for e in range(upstream.shape[1]):
            store(work, upstream_at + e, splat(0.0))
            for lane in range(used):
                work[(upstream_at + e) * LANES + lane] = upstream[first + lane, e]
        _multiply(work, numbers, products, offsets, 0, count)
        for lane in range(used):
            for e in range(values.shape[1]):
                values[first + lane, e] = work[(value_at + e) * LANES + lane]
        for a in range(len(sources) if upstream.shape[1] else 0):
            for lane in range(used):
                at = (3 * a + 1) * LANES + lane
                of_cosine, of_sine = work[turns_at * LANES + at], work[(turns_at + 1) * LANES + at]
                slope = of_sine * work[at] - of_cosine * work[at + LANES]
                row_gradient[first + lane, sources[a]] += scales[a] * slope
    _multiply(work, numbers, products, offsets, count, len(products))
    for e in range(len(shared_cotangents) * LANES):
        shared_cotangents[e // LANES] += work[sums_at * LANES + e]
