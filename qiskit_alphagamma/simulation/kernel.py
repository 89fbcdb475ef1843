"""The statevector inner loops, compiled by Numba on first use and cached on disk.

One sample at a time runs through the whole tape, so its state stays in the nearest cache. A state
is two rows of `work`, real then imaginary, because that layout vectorises six times better than
complex numbers.
"""

from typing import TypeAlias

import numpy as np

from ..operators.arrays import Array
from .compiling import compiled, entry_point, index, inlined, signed, summing
from .tape import BLOCK, LOW_TABLE, MATRIX, PHASES, Tape

#: (a, b) stands for [[a, -b*], [b, a*]]: a gate of determinant 1, or a multiple of a generator.
Pair: TypeAlias = tuple[complex, complex]

# Rows of `work`. The state and its cotangent alternate between two pairs of rows each.
# Kept tables of phases follow the one for scratch.
_STATE, _COTANGENT, _FACTOR, _TABLE = 0, 4, 8, 10
_SPARE = 2
_ONE, _TWO, _FOUR = index(1), index(2), index(4)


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
def _mix_halves(real: Array, imag: Array, size: int, stride: int, m: Pair) -> None:
    for group in range(index(size) // (_TWO * stride)):
        for offset in range(stride):
            i = index(group) * _TWO * stride + index(offset)
            j = i + stride
            low, high = complex(real[i], imag[i]), complex(real[j], imag[j])
            low, high = _times(m, (low, high))
            real[i], imag[i], real[j], imag[j] = low.real, low.imag, high.real, high.imag


@compiled
def _mix_rows(real: Array, imag: Array, size: int, qubit: int, m: Pair) -> None:
    # This vectorises only with the two rows as separate arguments, and with strides shorter than
    # a vector register as constants.
    if qubit == 0:
        _mix_halves(real, imag, size, _ONE, m)
    elif qubit == 1:
        _mix_halves(real, imag, size, _TWO, m)
    else:
        _mix_halves(real, imag, size, _ONE << index(qubit), m)


@compiled
def _mix_masked(
    real: Array, imag: Array, new_real: Array, new_imag: Array, size: int, m: Pair
) -> None:
    """A stride of 4 vectorises only as masked writes to other rows, one half at a time."""
    for half in range(_TWO):
        a, b = (m[1], m[0].conjugate()) if half else (m[0], -m[1].conjugate())
        for i in range(index(size) - _FOUR):
            if not index(i) & _FOUR:
                j, k = index(i) + _FOUR, index(i) + index(half) * _FOUR
                value = a * complex(real[i], imag[i]) + b * complex(real[j], imag[j])
                new_real[k], new_imag[k] = value.real, value.imag


@compiled
def _apply_block(work: Array, row: int, size: int, qubit: int, m: Pair) -> int:
    """Apply `m`, and return `_SPARE` if that moved the state to its other rows."""
    if qubit == 2:
        spare = row ^ _SPARE
        _mix_masked(work[row], work[row + 1], work[spare], work[spare + 1], size, m)
        return _SPARE
    _mix_rows(work[row], work[row + 1], size, qubit, m)
    return 0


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


@compiled
def _permute(
    work: Array, row: int, size: int, targets: Array, start: int, dim: int, reverse: bool
) -> None:
    low = min(size, LOW_TABLE)
    for group in range(size // low):
        high = targets[start + min(dim, LOW_TABLE) + group]
        for i in range(low):
            old, new = group * low + i, signed(high ^ targets[index(start + i)])
            if reverse:
                _put(work, row ^ _SPARE, old, _get(work, row, new))
            else:
                _put(work, row ^ _SPARE, new, _get(work, row, old))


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
    # Rows start on cache lines, and their odd length keeps them out of each other's cache sets.
    length = max(dim, 8) + 72
    height = _TABLE + 2
    for p in range(len(passes)):
        height += 2 * (passes[p, 0] == PHASES and passes[p, 3] > 0)
    memory = np.empty(height * length + 8)
    offset = -(signed(memory.ctypes.data) // 8) % 8
    work = memory[offset : offset + height * length].reshape(height, length)
    # The last entry serves the factors without a rotation.
    turns, slopes = np.empty(len(sources) + 1, np.complex128), np.zeros(len(sources) + 1)
    turns[-1] = 1
    blocks = np.empty((len(passes), 2), np.complex128)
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
        last = _COTANGENT if differentiate else 0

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
                if differentiate:
                    _apply_block(work, row + _COTANGENT, size, detail, _pair(blocks, p))
                row ^= _apply_block(work, row, size, detail, _pair(blocks, p))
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
