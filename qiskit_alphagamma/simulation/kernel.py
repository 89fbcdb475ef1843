"""The statevector inner loops, compiled by Numba on first use and cached on disk.

One sample at a time runs through the whole tape, so its state stays in the nearest cache. A state
is two rows of `work`, real then imaginary, so that eight amplitudes fill two registers.
"""

import threading
from typing import Any, TypeAlias

import numpy as np

from ..operators.arrays import Array
from ..operators.limits import MAX_QUBITS
from .compiling import compiled, entry_point, index, inlined, signed, summing
from .lanes import (
    LANES,
    exchange,
    first_line,
    fma,
    load,
    negative,
    prefetch,
    signs,
    splat,
    store,
    times,
)
from .tape import BLOCK, LOW_TABLE, MATRIX, PHASES, Tape

#: (a, b) stands for [[a, -b*], [b, a*]]: a gate of determinant 1, or a multiple of a generator.
Pair: TypeAlias = tuple[complex, complex]
#: Eight amplitudes in a row, as their real and their imaginary parts.
Vector: TypeAlias = tuple[Any, Any]

# Rows of `work`. The state and its cotangent alternate between two pairs of rows each.
# Kept tables of phases follow the one for scratch.
_STATE, _COTANGENT, _FACTOR, _TABLE, _HEIGHT = 0, 4, 8, 10, 12
_SPARE = 2
_ONE = index(1)
_LANE_QUBITS = 3
# A part of a state with this many amplitudes stays in the cache for all gates within it.
_CACHED = 2**14
# A larger state leaves the cache between passes.
_PREFETCHED = 2**17
# Up to this many amplitudes each thread keeps its `work`: fresh pages take a sixth of a deep run.
_KEPT_DIM = 2**20


class _Kept(threading.local):
    memory: Array = np.empty(0)


_kept = _Kept()


def memory_for(dim: int, kept_tables: int) -> Array:
    """Room for `work` on states of `dim` amplitudes. NumPy, unlike Numba, asks for large pages."""
    # The odd length of a row keeps rows out of each other's cache sets. Lanes past a tiny state are
    # computed with it, and arbitrary bits there can be slow numbers.
    height = _HEIGHT + 2 * kept_tables
    if dim < LANES:
        return np.zeros(height * LANES + LANES)
    size = height * (dim + 9 * LANES) + LANES
    if dim > _KEPT_DIM:
        return np.empty(size)
    if len(_kept.memory) < size:
        _kept.memory = np.empty(size)
    return _kept.memory[:size]


@inlined
def _get(work: Array, row: int, i: int) -> complex:
    return complex(work[index(row), index(i)], work[index(row + 1), index(i)])


@inlined
def _put(work: Array, row: int, i: int, value: complex) -> None:
    work[index(row), index(i)] = value.real
    work[index(row + 1), index(i)] = value.imag


@inlined
def _sign(bits: int) -> float:
    """(-1) to the parity of `bits`."""
    bits ^= bits >> 16
    bits ^= bits >> 8
    bits ^= bits >> 4
    bits ^= bits >> 2
    return 1.0 - 2.0 * ((bits ^ bits >> 1) & 1)


@inlined
def _pair(table: Array, row: int) -> Pair:
    return table[row, 0], table[row, 1]


@inlined
def _times(m: Pair, n: Pair) -> Pair:
    return m[0] * n[0] - m[1].conjugate() * n[1], m[1] * n[0] + m[0].conjugate() * n[1]


@inlined
def _dagger(m: Pair) -> Pair:
    return m[0].conjugate(), -m[1]


@inlined
def _weights(m: Pair, sides: Any) -> tuple[Any, ...]:
    """The real and imaginary parts of what `m` gives an amplitude of itself, and of its partner.

    `sides` is 1 in the lanes where the qubit is 0, and −1 in the others.
    """
    own, other = times(sides, splat(m[0].imag)), times(sides, splat(-m[1].real))
    return splat(m[0].real), own, other, splat(m[1].imag)


@inlined
def _mixed(w: tuple[Any, ...], own: Vector, other: Vector) -> Vector:
    real = fma(w[2], other[0], fma(negative(w[1]), own[1], times(w[0], own[0])))
    imag = fma(w[2], other[1], fma(w[1], own[0], times(w[0], own[1])))
    return fma(negative(w[3]), other[1], real), fma(w[3], other[0], imag)


@inlined
def _turned(w: tuple[Any, ...], low: Vector, high: Vector) -> tuple[Vector, Vector]:
    return _mixed(w, low, high), _mixed((w[0], negative(w[1]), negative(w[2]), w[3]), high, low)


@inlined
def _get_vector(work: Array, at: int) -> Vector:
    return load(work, at), load(work, at + work.shape[1] // LANES)


@inlined
def _put_vector(work: Array, at: int, value: Vector) -> None:
    store(work, at, value[0])
    store(work, at + work.shape[1] // LANES, value[1])


@compiled
def _mix_lanes(work: Array, start: int, count: int, qubits: int, waiting: Array) -> None:
    """The blocks on the three lowest qubits, which number the lanes of a vector."""
    first, second = _weights(_pair(waiting, 0), signs(1)), _weights(_pair(waiting, 1), signs(2))
    third = _weights(_pair(waiting, 2), signs(4))
    for at in range(start, start + count):
        x = _get_vector(work, at)
        if qubits & 1:
            x = _mixed(first, x, (exchange(x[0], 1), exchange(x[1], 1)))
        if qubits & 2:
            x = _mixed(second, x, (exchange(x[0], 2), exchange(x[1], 2)))
        if qubits & 4:
            x = _mixed(third, x, (exchange(x[0], 4), exchange(x[1], 4)))
        _put_vector(work, at, x)


@compiled
def _mix_vectors(work: Array, start: int, count: int, qubits: int, waiting: Array) -> None:
    """The blocks on higher `qubits`, two for each time that the vectors are read."""
    found, near, first = False, 0, _weights(_pair(waiting, 0), splat(1.0))
    qubit = _LANE_QUBITS - 1
    while qubits >> qubit + 1:
        qubit += 1
        if not qubits >> qubit & 1:
            continue
        far, second = 1 << qubit - _LANE_QUBITS, _weights(_pair(waiting, qubit), splat(1.0))
        if found:
            for i in range(count // 4):
                # Adding the bits from some place up to themselves puts a zero in that place.
                at = i + (i & -near)
                at += start + (at & -far)
                a, b = _turned(first, _get_vector(work, at), _get_vector(work, at + near))
                c, d = _get_vector(work, at + far), _get_vector(work, at + far + near)
                c, d = _turned(first, c, d)
                (a, c), (b, d) = _turned(second, a, c), _turned(second, b, d)
                _put_vector(work, at, a)
                _put_vector(work, at + near, b)
                _put_vector(work, at + far, c)
                _put_vector(work, at + far + near, d)
        found, near, first = not found, far, second
    for i in range(count // 2 if found else 0):
        at = start + i + (i & -near)
        a, b = _turned(first, _get_vector(work, at), _get_vector(work, at + near))
        _put_vector(work, at, a)
        _put_vector(work, at + near, b)


@compiled
def _apply_blocks(work: Array, row: int, size: int, qubits: int, waiting: Array) -> None:
    """Apply `waiting[q]` to each qubit q in the mask `qubits`."""
    start, count = row * (work.shape[1] // LANES), max(size // LANES, 1)
    part, first = min(count, _CACHED // LANES), start
    while first < start + count:
        if qubits & LANES - 1:
            _mix_lanes(work, first, part, qubits, waiting)
        if qubits & _CACHED - LANES:
            _mix_vectors(work, first, part, qubits & _CACHED - LANES, waiting)
        first += part
    if qubits >= _CACHED:
        _mix_vectors(work, start, count, qubits & -_CACHED, waiting)


@summing
def _cross(work: Array, row: int, size: int, qubit: int) -> Pair:
    """The traceless part of |ψ⟩⟨λ| − |λ⟩⟨ψ| on `qubit`, which gives all of a block's slopes."""
    a, b, stride = 0.0, 0j, _ONE << index(qubit)
    # All pairs this far apart are multiplied and half dropped, which vectorises for any qubit.
    for i in range(index(size) - stride):
        j, kept = index(i) + stride, 0.0 if index(i) & stride else 1.0
        low, high = _get(work, row, i), _get(work, row, j)
        co_low, co_high = _get(work, row + _COTANGENT, i), _get(work, row + _COTANGENT, j)
        a += kept * (low * co_low.conjugate() - high * co_high.conjugate()).imag
        term = high * co_low.conjugate() - low.conjugate() * co_high
        b += complex(kept * term.real, kept * term.imag)
    return complex(0.0, a), b


@inlined
def _factor(factors: Array, factor_angles: Array, turns: Array, f: int) -> Pair:
    m, turn = _pair(factors, f), turns[factor_angles[f]]
    return m[0] * turn, m[1] * turn


@compiled
def _block_matrix(
    factors: Array, factor_angles: Array, turns: Array, start: int, stop: int
) -> Pair:
    m = _factor(factors, factor_angles, turns, start)
    for f in range(start + 1, stop):
        m = _times(_factor(factors, factor_angles, turns, f), m)
    return m


@compiled
def _block_slopes(
    factors: Array,
    factor_angles: Array,
    turns: Array,
    start: int,
    stop: int,
    cross: Pair,
    slopes: Array,
) -> None:
    for f in range(stop - 1, start - 1, -1):
        m = _factor(factors, factor_angles, turns, f)
        cross = _times(_dagger(m), _times(cross, m))
        slopes[factor_angles[f]] += cross[0].imag


@compiled
def _repeat(work: Array, length: int, wanted: int) -> int:
    """Double the factor row, by repeating it, until it has at least `wanted` entries."""
    while length < wanted:
        for i in range(length):
            _put(work, _FACTOR, length + i, _get(work, _FACTOR, i))
        length *= 2
    return length


@compiled
def _phase_table(
    work: Array, table: int, size: int, terms: Array, start: int, stop: int, turns: Array
) -> None:
    """Tabulate a product of Z-string rotations bit by bit, in O(size) for two-qubit terms."""
    _put(work, table, 0, 1 + 0j)
    half, term = 1, start
    while half < size:
        _put(work, _FACTOR, 0, 1 + 0j)
        length = 1
        while term < stop and terms[term, 0] < 2 * half:
            rest, turn = terms[term, 0] - half, turns[terms[term, 1]]
            length = _repeat(work, length, rest + 1)
            for i in range(length):
                phase = complex(turn.real, _sign(i & rest) * turn.imag)
                _put(work, _FACTOR, i, _get(work, _FACTOR, i) * phase)
            term += 1
        _repeat(work, length, half)
        for i in range(half):
            value, factor = _get(work, table, i), _get(work, _FACTOR, i)
            _put(work, table, i, value * factor)
            _put(work, table, half + i, value * factor.conjugate())
        half *= 2


@compiled
def _apply_phases(work: Array, row: int, table: int, size: int, direction: float) -> None:
    for i in range(size):
        phase = _get(work, table, i)
        _put(work, row, i, _get(work, row, i) * complex(phase.real, direction * phase.imag))


@summing
def _phase_slopes(
    work: Array, row: int, size: int, terms: Array, start: int, stop: int, slopes: Array
) -> None:
    """`_phase_table` in reverse: each slope is a Walsh coefficient of Im(λ* ψ)."""
    for i in range(size):
        overlap = _get(work, row, i) * _get(work, row + _COTANGENT, i).conjugate()
        work[_TABLE, index(i)] = overlap.imag
    half, term = size // 2, stop - 1
    while term >= start:
        for i in range(half):
            low, high = work[_TABLE, index(i)], work[_TABLE, index(half + i)]
            work[_TABLE, index(i)], work[_FACTOR, index(i)] = low + high, low - high
        length = half
        while term >= start and terms[term, 0] >= half:
            rest = terms[term, 0] - half
            while length // 2 > rest:
                length //= 2
                for i in range(length):
                    work[_FACTOR, index(i)] += work[_FACTOR, index(length + i)]
            total = 0.0
            for i in range(length):
                total += _sign(i & rest) * work[_FACTOR, index(i)]
            slopes[terms[term, 1]] += total
            term -= 1
        half //= 2


@inlined
def _prefetch_moves(work: Array, row: int, targets: Array, table: int, high: int) -> None:
    """The processor cannot foresee a permutation. These moves meet each cache line of a group."""
    length = work.shape[1] // LANES
    for line in range(LOW_TABLE // LANES):
        at = row * length + signed(high ^ targets[table + line * LANES + line % LANES]) // LANES
        prefetch(work, at)
        prefetch(work, at + length)


@compiled
def _permute(
    work: Array, row: int, size: int, targets: Array, start: int, dim: int, reverse: bool
) -> None:
    low, tables = min(size, LOW_TABLE), min(dim, LOW_TABLE) + max(dim // LOW_TABLE, 1)
    old, new = (start + tables, start) if reverse else (start, start + tables)
    for group in range(min(dim, LOW_TABLE), min(dim, LOW_TABLE) + size // low):
        old_high, new_high = targets[old + group], targets[new + group]
        if size > _PREFETCHED and group + 1 < tables:
            _prefetch_moves(work, row, targets, old, targets[old + group + 1])
            _prefetch_moves(work, row ^ _SPARE, targets, new, targets[new + group + 1])
        for i in range(low):
            value = _get(work, row, signed(old_high ^ targets[index(old + i)]))
            _put(work, row ^ _SPARE, signed(new_high ^ targets[index(new + i)]), value)


@compiled
def _clear(work: Array, row: int, size: int) -> None:
    for i in range(size):
        _put(work, row, i, 0j)


@compiled
def _apply_matrix(
    work: Array, row: int, size: int, entries: Array, start: int, width: int, reverse: bool
) -> None:
    run, out = size // width, row ^ _SPARE
    _clear(work, out, size)
    for a in range(width):
        for b in range(width):
            entry = entries[start + a * width + b]
            if reverse:
                entry = entries[start + b * width + a].conjugate()
            for i in range(run if entry != 0 else 0):
                total = _get(work, out, a * run + i) + entry * _get(work, row, b * run + i)
                _put(work, out, a * run + i, total)


@compiled
def _load(work: Array, row: int, vectors: Array, sample: int) -> None:
    for i in range(vectors.shape[1]):
        _put(work, row, i, vectors[sample, index(i)])


@entry_point
def run_tape(
    tape: Tape,
    memory: Array,
    reverse: bool,
    from_zero: bool,
    shared_values: Array,
    shared_gradient: Array,
    row_values: Array,
    vectors: Array,
    cotangents: Array,
    results: Array,
    row_gradient: Array,
) -> None:
    """Run every sample through `tape`, or through its inverse, into `results`.

    With `cotangents` λ, the reverse run starts from the outputs ψ, and adds the derivatives of
    2 Re⟨λ|ψ⟩ to the gradients. An empty array stands for what is not given or not wanted.
    """
    passes, factor_angles, factors, terms, targets, entries, sources, scales = tape
    dim, num_row_sources = vectors.shape[1], row_values.shape[1]
    differentiate, want_shared = len(cotangents) > 0, len(shared_gradient) > 0
    height = _HEIGHT
    for p in range(len(passes)):
        height += 2 * (passes[p, 0] == PHASES and passes[p, 3] > 0)
    work = memory[first_line(memory) :][: len(memory) - LANES].reshape(height, -1)
    # The last entry serves the factors without a rotation.
    turns, slopes = np.empty(len(sources) + 1, np.complex128), np.zeros(len(sources) + 1)
    turns[-1] = 1
    blocks = np.empty((len(passes), 2), np.complex128)
    # Blocks on different qubits commute, so they wait to be applied together.
    waiting = np.zeros((MAX_QUBITS, 2), np.complex128)
    crosses = np.zeros((len(passes), 2), np.complex128)

    for sample in range(len(row_values)):
        for a in range(len(sources)):
            source = sources[a]
            if 0 <= source < num_row_sources:
                value = row_values[sample, source]
            elif sample == 0:
                value = shared_values[source] if source >= 0 else 1.0
            else:
                continue
            half_angle = 0.5 * scales[a] * value
            turns[a] = complex(np.cos(half_angle), -np.sin(half_angle))

        row = signed(_STATE)
        if from_zero and not reverse:
            _clear(work, row, dim)
            _clear(work, row ^ _SPARE, dim)
            _put(work, row, 0, 1 + 0j)
        else:
            _load(work, row, vectors, sample)
        if differentiate:
            _load(work, row + _COTANGENT, cotangents, sample)
        last, qubits = _COTANGENT if differentiate else 0, 0

        for step in range(len(passes)):
            p = len(passes) - 1 - step if reverse else step
            kind, start, stop, detail = passes[p, 0], passes[p, 1], passes[p, 2], passes[p, 3]
            size, varies = passes[p, 4] if from_zero else dim, passes[p, 5] != 0
            wanted = differentiate and (varies or want_shared)
            if kind == BLOCK:
                if varies or sample == 0:
                    m = _block_matrix(factors, factor_angles, turns, start, stop)
                    m = _dagger(m) if reverse else m
                    for j in range(2):
                        blocks[p, j] = m[j]
                if wanted and factor_angles[stop - 1] >= 0:
                    cross = _cross(work, row, size, detail)
                    # Derivatives are linear in it, so a shared block is unpicked only once.
                    for j in range(2):
                        crosses[p, j] = cross[j] + (0 if varies else crosses[p, j])
                    if varies or sample == len(row_values) - 1:
                        cross = _pair(crosses, p)
                        _block_slopes(factors, factor_angles, turns, start, stop, cross, slopes)
                for j in range(2):
                    waiting[detail, j] = blocks[p, j]
                qubits |= 1 << detail
                following = p - 1 if reverse else p + 1
                if (
                    step == len(passes) - 1
                    or passes[following, 0] != BLOCK
                    or qubits >> passes[following, 3] & 1
                    or (from_zero and passes[following, 4] != size)
                ):
                    for r in range(row, row + last + 1, _COTANGENT):
                        _apply_blocks(work, r, size, qubits, waiting)
                    qubits = 0
            elif kind == PHASES:
                if wanted:
                    _phase_slopes(work, row, size, terms, start, stop, slopes)
                table = _TABLE + 2 * detail
                if detail == 0 or sample == 0:
                    _phase_table(work, table, size, terms, start, stop, turns)
                for r in range(row, row + last + 1, _COTANGENT):
                    _apply_phases(work, r, table, size, -1.0 if reverse else 1.0)
            else:
                for r in range(row, row + last + 1, _COTANGENT):
                    if kind == MATRIX:
                        _apply_matrix(work, r, size, entries, start, detail, reverse)
                    else:
                        _permute(work, r, size, targets, start, dim, reverse)
                row ^= _SPARE

        for i in range(dim if len(results) else 0):
            results[sample, index(i)] = _get(work, row, i)
        for a in range(len(sources) if differentiate else 0):
            if 0 <= sources[a] < num_row_sources:
                row_gradient[sample, sources[a]] += scales[a] * slopes[a]
            elif sources[a] >= 0 and want_shared:
                shared_gradient[sources[a]] += scales[a] * slopes[a]
            slopes[a] = 0.0
