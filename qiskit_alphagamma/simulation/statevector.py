"""Batches of pure states through a unitary program, on all cores."""

from __future__ import annotations

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise

import numpy as np

from ..operators.arrays import Array
from .angles import SourceGradient
from .fusion import fuse
from .gates import Gate
from .tape import pack

# Amplitudes times passes that take about as long as waking a thread several times over.
_MIN_WORK_PER_THREAD = 400_000


@cache
def _kernel() -> tuple[Callable[..., None], int]:
    """The kernel and the thread count. Numba loads slowly, so it waits for the first circuit."""
    from numba import config

    from .kernel import sweep

    return sweep, config.NUMBA_NUM_THREADS


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, because threads do not survive a fork."""
    return ThreadPoolExecutor(_kernel()[1], thread_name_prefix=f"alphagamma-{process}")


def _plain(array: Array, dtype: type) -> Array:
    """The one array type that the kernel is compiled for."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.writeable else array.copy()


class StatevectorSimulator:
    """Runs fused gates. `rows` (N, R) are the per-sample sources, `shared` all the others.

    States come out up to a global phase.
    """

    def __init__(self, num_qubits: int, gates: tuple[Gate, ...], num_row_sources: int) -> None:
        self.dim = 2**num_qubits
        # A plain tuple, which Numba recognises faster than a named one.
        self._tape = tuple(pack(fuse(gates, num_qubits), num_qubits, num_row_sources))
        self.num_passes = len(self._tape[0])
        self._none = np.empty((0, self.dim), complex)

    def run(
        self, rows: Array, shared: Array, vectors: Array | None, *, reverse: bool = False
    ) -> Array:
        """The circuit, or its inverse, applied to `vectors`, or to the zero state for None."""
        results = np.empty((len(rows), self.dim), complex)
        given = self._none if vectors is None else _plain(vectors, complex)
        self._sweep(reverse, vectors is None, rows, shared, given, self._none, results, rows[:0], 0)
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
    ) -> tuple[SourceGradient, Array]:
        """The gradient of 2 Re⟨λ|ψ⟩ by the adjoint method, and U†λ unless `from_zero`."""
        results = self._none if from_zero else np.empty((len(rows), self.dim), complex)
        row_gradient = np.zeros(rows.shape)
        arrays = _plain(outputs, complex), _plain(cotangents, complex), results, row_gradient
        total = self._sweep(True, from_zero, rows, shared, *arrays, len(shared) * want_shared)
        return SourceGradient(row_gradient, total), results

    def _sweep(
        self,
        reverse: bool,
        from_zero: bool,
        rows: Array,
        shared: Array,
        vectors: Array,
        cotangents: Array,
        results: Array,
        row_gradient: Array,
        num_shared: int,
    ) -> Array:
        sweep, threads = _kernel()
        rows, shared, row_gradient = (_plain(a, float) for a in (rows, shared, row_gradient))

        def run_part(part: slice) -> Array:
            total = np.zeros(num_shared)
            batch = vectors[part], cotangents[part], results[part], row_gradient[part]
            sweep(self._tape, reverse, from_zero, rows[part], shared, *batch, total)
            return total

        work = len(rows) * (self.dim + 32) * self.num_passes * (3 if len(cotangents) else 1)
        count = min(threads, len(rows), work // _MIN_WORK_PER_THREAD)
        if count < 2:
            return run_part(slice(None))
        edges = [len(rows) * i // count for i in range(count + 1)]
        first, *others = (slice(*edge) for edge in pairwise(edges))
        futures = [_pool(os.getpid()).submit(run_part, part) for part in others]
        total: Array = run_part(first) + sum(future.result() for future in futures)
        return total
