"""Array conventions shared by every layer.

A batch of pure states is an array (N, d), one state a row. A batch of mixed states is (N, d, d).
Qubit 0 is the lowest bit of an index, as in Qiskit.
"""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .tolerances import TIE_TOLERANCE

# NumPy's stubs type most arithmetic as Any, which mypy lets a function return only if it says so.
Array: TypeAlias = NDArray[Any] | Any
Qubits: TypeAlias = tuple[int, ...]

# Entries in a chunk of states: 4 MB of complex numbers stay in the cache.
_CHUNK_ENTRIES = 2**18
# No request for more rows takes a chunk past 256 MB.
_MAX_CHUNK_ENTRIES = 2**24


def qubit_count(dim: int) -> int:
    """The number of qubits of a space of dimension `dim`."""
    return dim.bit_length() - 1


def index_bits(count: int) -> int:
    """The number of qubits that can index `count` things."""
    return (count - 1).bit_length()


def chunks(num_rows: int, row_entries: int, min_rows: int = 1) -> Iterator[slice]:
    """Slices that cover `num_rows` rows in pieces of bounded memory."""
    wanted = min(min_rows, _MAX_CHUNK_ENTRIES // row_entries)
    step = max(1, wanted, _CHUNK_ENTRIES // row_entries)
    return (slice(start, min(start + step, num_rows)) for start in range(0, num_rows, step))


def dagger(matrices: Array) -> Array:
    """The conjugate transpose of each matrix."""
    return matrices.conj().swapaxes(-1, -2)


def real_dot(left: Array, right: Array) -> Array:
    """Re ⟨left|right⟩ along the last axis."""
    return np.vecdot(left, right).real


def intensities(amplitudes: Array) -> Array:
    """The squared modulus of each entry."""
    if amplitudes.dtype.kind != "c":
        return amplitudes**2
    return amplitudes.real**2 + amplitudes.imag**2


def with_precision(array: Array, real_type: DTypeLike) -> Array:
    """`array` in the precision of `real_type`, and still complex if it was."""
    kind = np.result_type(real_type, np.complex64) if array.dtype.kind == "c" else real_type
    return array.astype(kind, copy=False)


def product(rows: Array, matrix: Array) -> Array:
    """`rows @ matrix`, without the complex copy that NumPy makes of a large real `matrix`."""
    if rows.dtype.kind == "c" and matrix.dtype.kind != "c":
        parts = np.concatenate([rows.real, rows.imag]) @ matrix
        result = parts[: len(rows)] + 1j * parts[len(rows) :]
    else:
        result = rows @ matrix
    return result


def frozen(array: Array) -> Array:
    """Make `array` read-only, and return it."""
    array.flags.writeable = False
    return array


def one_hot(labels: Array, num_classes: int) -> Array:
    """A boolean row for each class index."""
    return labels[:, None] == np.arange(num_classes)


def leads(probabilities: Array, labels: Array) -> Array:
    """Each row's lead of class `labels[i]` over the best other class; negative where it trails."""
    rows = np.arange(len(labels))
    rivals = probabilities.copy()
    rivals[rows, labels] = -np.inf
    return probabilities[rows, labels] - rivals.max(axis=1)


def winners(probabilities: Array) -> Array:
    """Each row's most likely class. A tie goes to the first class, not to rounding error."""
    best = probabilities.max(axis=1, keepdims=True)
    return (probabilities >= best - TIE_TOLERANCE).argmax(axis=1)


def lengths(inputs: Array) -> Array:
    """The L2 norm of each row."""
    return np.sqrt(np.vecdot(inputs, inputs))


def directions_of(inputs: Array) -> Array:
    """Each row, normalised."""
    return inputs / lengths(inputs)[:, None]
