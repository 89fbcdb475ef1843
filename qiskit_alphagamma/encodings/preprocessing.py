"""Classical preprocessing as plain data: affine maps, each followed by clipping."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy  # It loads scipy.sparse on first use.

from ..operators.arrays import Array
from ..operators.limits import require_memory

# A matrix with a larger share of nonzero entries multiplies faster in full.
_MAX_SPARSE_DENSITY = 0.1


@dataclass(frozen=True, eq=False)
class Step:
    """z = clip(`matrix` x + `offset`, `low`, `high`). The matrix is an array, or sparse by rows."""

    matrix: Any
    offset: Array
    low: Array
    high: Array

    @cached_property
    def clips(self) -> bool:
        return bool(np.isfinite(self.low).any() or np.isfinite(self.high).any())

    def unclipped(self, points: Array) -> Array:
        return np.ascontiguousarray(points @ self.matrix.T) + self.offset

    def clipped(self, values: Array) -> Array:
        return np.clip(values, self.low, self.high) if self.clips else values


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """`steps` in turn. All but the last clip, since affine maps in a row are multiplied out."""

    steps: tuple[Step, ...]

    @classmethod
    def affine(cls, matrix: Any, offset: Any = 0.0) -> Preprocessing:
        """x ↦ `matrix` x + `offset`, from copies of both."""
        count = matrix.shape[0]
        shift, free = np.zeros(count) + offset, np.full(count, np.inf)
        return cls((Step(_compact(matrix.astype(float)), shift, -free, free),))

    @classmethod
    def scaling(cls, width: int, factors: Any = 1.0, offset: Any = 0.0) -> Preprocessing:
        """x ↦ `factors`·x + `offset`, feature by feature."""
        entries = np.zeros(width) + factors, np.arange(width), np.arange(width + 1)
        return cls.affine(scipy.sparse.csr_array(entries, shape=(width, width)), offset)

    @classmethod
    def selection(cls, width: int, columns: Any) -> Preprocessing:
        """x ↦ x[`columns`]."""
        count = len(columns)
        entries = np.ones(count), np.asarray(columns, int), np.arange(count + 1)
        return cls.affine(scipy.sparse.csr_array(entries, shape=(count, width)))

    @classmethod
    def stacked(cls, branches: Sequence[Preprocessing]) -> Preprocessing:
        """The outputs of `branches`, which all take the same inputs, side by side."""
        depth = max(len(branch.steps) for branch in branches)
        padded = [
            each.steps + cls.scaling(each.num_outputs).steps * (depth - len(each.steps))
            for each in branches
        ]
        steps: list[Step] = []
        for level in zip(*padded, strict=True):
            join = scipy.sparse.block_diag if steps else scipy.sparse.vstack
            matrix = _compact(join([scipy.sparse.csr_array(step.matrix) for step in level]))
            vectors = np.hstack([[step.offset, step.low, step.high] for step in level])
            steps.append(Step(matrix, *vectors))
        return cls(tuple(steps))

    @property
    def num_inputs(self) -> int:
        return int(self.steps[0].matrix.shape[1])

    @property
    def num_outputs(self) -> int:
        return len(self.steps[-1].offset)

    @property
    def is_linear(self) -> bool:
        """Whether scaling an input scales its output alike."""
        return not any(step.clips or step.offset.any() for step in self.steps)

    def then(self, later: Preprocessing) -> Preprocessing:
        """This, and then `later`."""
        last, first = self.steps[-1], later.steps[0]
        if last.clips:
            return Preprocessing(self.steps + later.steps)
        if not (scipy.sparse.issparse(first.matrix) and scipy.sparse.issparse(last.matrix)):
            outputs, inputs = first.matrix.shape[0], last.matrix.shape[1]
            what = f"An affine map from {inputs} features to {outputs}"
            require_memory(8 * outputs * inputs, what, "Use fewer of either.")
        matrix, offset = first.matrix @ last.matrix, first.matrix @ last.offset + first.offset
        joined = replace(first, matrix=_compact(matrix), offset=offset)
        return Preprocessing((*self.steps[:-1], joined, *later.steps[1:]))

    def then_clip(self, low: Any = None, high: Any = None) -> Preprocessing:
        """This, and then `numpy.clip`."""
        last = self.steps[-1]
        low, high = -np.inf if low is None else low, np.inf if high is None else high
        low, high = np.clip([last.low, last.high], low, high)
        return Preprocessing((*self.steps[:-1], replace(last, low=low, high=high)))

    def apply(self, inputs: Array) -> Array:
        return self.linearize(inputs)[0]

    def linearize(self, inputs: Array) -> tuple[Array, Callable[[Array], Array]]:
        """The outputs, and the map from each sample's gradient in them to that in `inputs`."""
        points, passed = inputs, []
        for step in self.steps:
            values = step.unclipped(points)
            points = step.clipped(values)
            passed.append(values == points if step.clips else None)

        def pull(gradient: Array) -> Array:
            for step, is_free in zip(self.steps[::-1], passed[::-1], strict=True):
                gradient = (gradient if is_free is None else gradient * is_free) @ step.matrix
            return np.ascontiguousarray(gradient)

        return points, pull

    def magnitudes(self, inputs: Array) -> Array:
        """For each output, the size of all terms that it sums, which sets its rounding error."""
        sizes = abs(inputs)
        for step in self.steps:
            ends = np.nan_to_num([step.low, step.high], posinf=0, neginf=0)
            sizes = sizes @ abs(step.matrix).T + abs(step.offset) + abs(ends).max(axis=0)
        return sizes


def _compact(matrix: Any) -> Any:
    """`matrix` in the form that multiplies faster."""
    if not scipy.sparse.issparse(matrix):
        return np.ascontiguousarray(matrix)
    is_dense = matrix.nnz > _MAX_SPARSE_DENSITY * matrix.shape[0] * matrix.shape[1]
    return matrix.toarray() if is_dense else scipy.sparse.csr_array(matrix)
