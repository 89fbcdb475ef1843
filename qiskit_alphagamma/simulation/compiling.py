"""How the kernels are compiled by Numba, on first use, and cached on disk.

The cache notices changes only to an entry point's own file, so a kernel keeps its helpers there.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])
#: Indices are unsigned, which spares every access a check for negative ones.
index: Any = np.uint64
signed: Any = np.int64

# No fast maths: under it, freshly compiled and cached code differ in their last bits.
_OPTIONS = {"fastmath": False, "nogil": True, "error_model": "numpy"}
# Helpers are never called from Python and allocate nothing, so they need no wrappers, which take
# time to compile, and no reference counts, which would double the cost of a gate on few qubits.
_HELPER = {**_OPTIONS, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}


def compiled(function: Function) -> Function:
    return cast(Function, njit(function, **_HELPER))


def summing(function: Function) -> Function:
    """For the sums in a gradient, which vectorise only if their terms may be reordered."""
    return cast(Function, njit(function, **{**_HELPER, "fastmath": True}))


def inlined(function: Function) -> Function:
    return cast(Function, njit(function, forceinline=True, **_HELPER))


def entry_point(function: Function) -> Function:
    kernel = njit(function, **_OPTIONS)
    # Numba raises where it can write to no folder. Each process then compiles for itself.
    with suppress(RuntimeError):
        kernel.enable_caching()
    return cast(Function, kernel)
