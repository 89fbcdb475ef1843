"""Users' counts, in any of Qiskit's forms, as a table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from qiskit.primitives import BitArray, PrimitiveResult, SamplerPubResult

from ..counts import JOB_KEY
from ..inputs import as_numbers
from ..operators.arrays import Array
from ..operators.limits import require_memory


def check_counts(counts: Any, num_classes: int | None) -> Array:
    """`counts` as (N, K)."""
    if runs := _dictionaries(counts):
        counts = _tabulated(runs, num_classes)
    table = np.atleast_2d(as_numbers("counts", counts))
    width = table.shape[1]
    if table.ndim != 2 or not len(table) or width < 2 or num_classes not in (None, width):
        raise ValueError(
            f"counts has shape {table.shape}. Pass (samples, {num_classes or 'classes'}): a row "
            "for each sample, and a column for each of at least two classes."
        )
    whole = np.isfinite(table) & (table >= 0) & (table == np.round(table))
    if not whole.all():
        where = np.argwhere(~whole)[0].tolist()
        raise ValueError(
            f"counts{where} is {table[tuple(where)]}, but counts must be whole numbers of shots, "
            "not probabilities or mitigated values."
        )
    if not table.any(axis=1).all():
        raise ValueError(f"counts[{table.any(axis=1).argmin()}] has no shots. Drop the row.")
    return table


def _dictionaries(counts: Any) -> list[Any]:
    """A dictionary for each sample, if `counts` is made of Qiskit's own objects."""
    if isinstance(counts, Mapping):
        return [counts]
    if isinstance(counts, BitArray):
        return [counts.get_counts(index or None) for index in np.ndindex(counts.shape)]
    if isinstance(counts, SamplerPubResult):
        if JOB_KEY in counts.metadata.get("circuit_metadata", ()):
            raise ValueError(
                "counts is the result of a deployment, whose bits are not yet classes. Pass "
                "deployment.counts(result)."
            )
        if len(counts.data) != 1:
            raise ValueError(
                f"counts has the registers {list(counts.data)}. Pass the one that holds the class."
            )
        return _dictionaries(*counts.data.values())
    if isinstance(counts, list | tuple | PrimitiveResult):
        parts = [_dictionaries(each) for each in counts]
        return [run for part in parts for run in part] if all(parts) else []
    return []


def _tabulated(runs: Any, num_classes: int | None) -> Array:
    """Qiskit's dictionaries as rows of class counts."""
    keys = list(dict.fromkeys(key for run in runs for key in run))
    for key in keys:
        if not isinstance(key, str) or not key or set(key) - {"0", "1"}:
            raise ValueError(
                f"counts has the key {key!r}, which is not the bits of one register. Pass "
                "get_counts() of the register that holds the class, or an array (samples, classes)."
            )
    if num_classes is None:
        num_classes = 2 ** max(map(len, keys), default=1)
    bits = (num_classes - 1).bit_length()
    if wrong := [key for key in keys if len(key) != bits or int(key, 2) >= num_classes]:
        raise ValueError(
            f"counts has the key {wrong[0]!r}, which is not the {bits}-bit index of one of "
            f"{num_classes} classes. Add up the bitstrings of each class, and pass an array "
            "(samples, classes)."
        )
    remedy = "Add up the bitstrings of each class."
    require_memory(8 * len(runs) * num_classes, f"Counts of {num_classes} classes", remedy)
    table = np.zeros((len(runs), num_classes))
    for row, run in zip(table, runs, strict=True):
        row[[int(key, 2) for key in run]] = as_numbers("counts", list(run.values()))
    return table
