"""Batches of pure states through a unitary program, on all cores."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np

from ..operators.arrays import Array, qubit_count
from .angles import SourceGradient
from .fusion import fuse
from .gates import Gate
from .tape import count_kept_tables, pack
from .threads import in_parts, plain

# States that share all gates run this many at once, as long as they fit the cache together.
_LANES, _MAX_INTERLEAVED_DIM = 8, 2**11


@cache
def _kernel() -> Any:
    """Numba loads slowly, so it waits for the first circuit."""
    from . import kernel

    return kernel


class StatevectorSimulator:
    """Runs fused gates. `rows` (N, R) are the per-sample sources, `shared` all the others.

    States come out up to a global phase.
    """

    def __init__(self, num_qubits: int, gates: tuple[Gate, ...], num_row_sources: int) -> None:
        self.dim, self._gates = 2**num_qubits, gates
        # A plain tuple, which Numba recognises faster than a named one.
        self._tape = tuple(pack(fuse(gates, num_qubits), num_qubits, num_row_sources))
        self.num_passes, self._kept_tables = len(self._tape[0]), count_kept_tables(self._tape[0])
        self._none, self._no_gradient = np.empty((0, self.dim), complex), np.empty((0, 0))
        self._interleaves = (
            not num_row_sources and self.dim <= _MAX_INTERLEAVED_DIM and self.num_passes > _LANES
        )

    @cached_property
    def _interleaved(self) -> StatevectorSimulator:
        """The same gates on `_LANES` states at once, which are numbered by extra low qubits.

        Every gate then works on whole vector registers, and its overhead is shared.
        """
        extra = qubit_count(_LANES)
        gates = tuple(g._replace(qubits=tuple(q + extra for q in g.qubits)) for g in self._gates)
        simulator = StatevectorSimulator(qubit_count(self.dim) + extra, gates, 0)
        simulator._interleaves = False
        return simulator

    def run(
        self, rows: Array, shared: Array, vectors: Array | None, *, reverse: bool = False
    ) -> Array:
        """The circuit, or its inverse, applied to `vectors`, or to the zero state for None."""
        if vectors is not None and self._interleaves and len(rows) >= _LANES:
            packed = _interleave(vectors)
            packed = self._interleaved.run(rows[: len(packed)], shared, packed, reverse=reverse)
            return _separate(packed, len(rows))
        results = np.empty((len(rows), self.dim), complex)
        given = self._none if vectors is None else plain(vectors, complex)
        batch = plain(rows, float), given, self._none, results, self._no_gradient
        self._run_kernel(reverse, vectors is None, shared, 0, batch)
        return results

    def differentiate(
        self,
        rows: Array,
        shared: Array,
        outputs: Array,
        cotangents: Array,
        *,
        from_zero: bool,
        want_shared: bool,
    ) -> SourceGradient:
        """The gradient of Σ_i 2 Re⟨λ_i|ψ_i⟩ for `outputs` ψ, by the adjoint method."""
        if self._interleaves and len(rows) >= _LANES:
            packed = _interleave(outputs), _interleave(cotangents)
            gradient = self._interleaved.differentiate(
                rows[: len(packed[0])], shared, *packed, from_zero=False, want_shared=want_shared
            )
            return SourceGradient(rows, gradient.shared)
        row_gradient = np.zeros(rows.shape)
        states = plain(outputs, complex), plain(cotangents, complex)
        batch = plain(rows, float), *states, self._none, row_gradient
        total = self._run_kernel(True, from_zero, shared, len(shared) * want_shared, batch)
        return SourceGradient(row_gradient, total)

    def _run_kernel(
        self, reverse: bool, from_zero: bool, shared: Array, num_shared: int, batch: Sequence[Array]
    ) -> Array:
        """Run the kernel on `batch`, its arrays over samples, and return the shared gradient."""
        kernel = _kernel()

        def run_part(part: Sequence[Array]) -> Array:
            total, memory = np.zeros(num_shared), kernel.memory_for(self.dim, self._kept_tables)
            kernel.run_tape(self._tape, memory, reverse, from_zero, shared, total, *part)
            return total

        work = len(batch[0]) * (self.dim + 32) * self.num_passes * (3 if len(batch[2]) else 1)
        return in_parts(run_part, batch, work)


def _interleave(vectors: Array) -> Array:
    count, dim = vectors.shape
    if count % _LANES:
        vectors = np.concatenate([vectors, np.zeros((-count % _LANES, dim))])
    return vectors.reshape(-1, _LANES, dim).swapaxes(1, 2).reshape(-1, dim * _LANES)


def _separate(packed: Array, count: int) -> Array:
    vectors = packed.reshape(len(packed), -1, _LANES).swapaxes(1, 2)
    return vectors.reshape(len(packed) * _LANES, -1)[:count]
