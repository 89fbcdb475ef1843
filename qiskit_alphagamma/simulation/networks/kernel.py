"""The compiled loops of `small_steps.py`. An index into `work` counts vectors of eight samples."""

from typing import Any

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
def _multiply(work: Array, products: Array, offsets: Array, start: int, stop: int) -> None:
    """C[i, j] = Σ_k A[i, k]·B[j, k] for each product, in tiles of 4 × 4 that stay in registers."""
    zero = splat(0.0)
    for p in range(start, stop):
        c, a, b = products[p, 0], products[p, 1], products[p, 2]
        rows, columns, depth = products[p, 3], products[p, 4], products[p, 5]
        c_i, c_j, a_i, a_k = products[p, 6], products[p, 7], products[p, 8], products[p, 9]
        b_j, b_k, adds = products[p, 10], products[p, 11], products[p, 12]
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
                    left = _load_four(work, a_rows, offsets[index(a_k + k)])
                    right = _load_four(work, b_at, offsets[index(b_k + k)])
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
                    left = _load_four(work, a_rows, offsets[index(a_k + k)])
                    s0 = _add_four(s0, left, load(work, b_column + offsets[index(b_k + k)]))
                _store_four(work, c_rows, c_column, s0)


@compiled
def _put_samples(work: Array, start: int, rows: Array, first: int) -> None:
    for lane in range(LANES):
        for e in range(rows.shape[1]):
            value = rows[first + lane, index(e)] if first + lane < len(rows) else 0.0
            work[index((start + e) * LANES + lane)] = value


@entry_point
def run_products(
    tape: tuple[Array, ...],
    memory: Array,
    shared: Array,
    shared_cotangents: Array,
    own: Array,
    upstream: Array,
    results: Array,
) -> None:
    """Run the `products` in three `stages`: once, for each eight samples, and once again.

    A product is (the starts of C, A and B; the counts of i, j and k; where in `offsets` the tables
    of C's i and j, A's i and k, and B's j and k are; whether it adds to C). `work` starts with the
    `constants`. The rows of `places` bound `shared`, `own`, `results`, `shared_cotangents`,
    `upstream`, and the sums over samples.
    """
    products, offsets, constants, stages, places = tape
    work = memory[first_line(memory) :][: len(memory) - LANES]
    for e in range(len(constants)):
        store(work, e, splat(constants[e]))
    for e in range(len(shared)):
        store(work, places[0, 0] + e, splat(shared[e]))
    for e in range(places[5, 0], places[5, 1]):
        store(work, e, splat(0.0))
    _multiply(work, products, offsets, stages[0], stages[1])
    for first in range(0, len(own), LANES):
        _put_samples(work, places[1, 0], own, first)
        _put_samples(work, places[4, 0], upstream, first)
        _multiply(work, products, offsets, stages[1], stages[2])
        for lane in range(min(LANES, len(own) - first)):
            for e in range(results.shape[1]):
                results[first + lane, index(e)] = work[index((places[2, 0] + e) * LANES + lane)]
    _multiply(work, products, offsets, stages[2], stages[3])
    for e in range(len(shared_cotangents) * LANES):
        shared_cotangents[e // LANES] += work[places[3, 0] * LANES + e]
