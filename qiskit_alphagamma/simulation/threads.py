"""A batch of samples handed to a kernel, and split over the cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise

import numpy as np

from ..operators.arrays import Array

# Amplitudes times passes that take about as long as waking a thread several times over.
_MIN_WORK_PER_THREAD = 400_000


@cache
def _thread_count() -> int:
    from numba import config

    return int(config.NUMBA_NUM_THREADS)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, because threads do not survive a fork."""
    return ThreadPoolExecutor(_thread_count(), thread_name_prefix=f"alphagamma-{process}")


def in_parts(
    run_part: Callable[[Sequence[Array]], Array], batch: Sequence[Array], work: int, unit: int = 1
) -> Array:
    """The sum of `run_part` over parts of `batch`, which are multiples of `unit` samples."""
    if work < 2 * _MIN_WORK_PER_THREAD:
        return run_part(batch)
    units = -(-len(batch[0]) // unit)
    count = min(_thread_count(), units, work // _MIN_WORK_PER_THREAD)
    if count < 2:
        return run_part(batch)
    edges = pairwise(unit * (units * i // count) for i in range(count + 1))
    first, *others = ([array[start:stop] for array in batch] for start, stop in edges)
    futures = [_pool(os.getpid()).submit(run_part, part) for part in others]
    return run_part(first) + sum(future.result() for future in futures)


def plain(array: Array, dtype: type) -> Array:
    """The one array type that a kernel is compiled for."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.writeable else array.copy()
