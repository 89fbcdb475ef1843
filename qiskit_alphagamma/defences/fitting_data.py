"""A classifier's inputs, reduced to what a channel on some of its qubits sees of them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..classifiers.labels import class_indices, flat_labels
from ..classifiers.sample_weights import check_sample_weight, class_factors
from ..operators.arrays import Array, Qubits, one_hot
from ..operators.limits import MAX_DENSE_QUBITS, require_memory
from ..operators.registers import reduced_states, split
from ..operators.span import orthonormal_span
from ..operators.stages import Stage, push_through
from ..synthesis.samples import FittingData, Samples, class_sums
from .upstream import Upstream, as_rows

# Up to this many qubits, a circuit runs on the K class operators rather than on the samples.
_MAX_SUM_FIRST_QUBITS = 6
_LABELS_PER_BLOCK = 2**15
_FEWER = "Fit the channel on fewer samples, or on fewer qubits with qubits=."


@dataclass(frozen=True, eq=False)
class Targets:
    """A label and a factor for each sample. They share memory with clean arguments."""

    classes: Array
    labels: Array
    factors: Array
    #: What each class multiplies its samples' factors by, so that all sum to 1.
    class_factors: Array

    @classmethod
    def check(
        cls, classes: Array, y: Any, count: int, class_weight: Any, sample_weight: Any
    ) -> Targets:
        labels, factors = flat_labels(y, classes, count), check_sample_weight(sample_weight, count)
        unweighted = cls(classes, labels, factors, np.ones(len(classes)))
        sizes, totals = np.zeros((2, len(classes)))
        for _, indices, weights in unweighted.blocks():
            sizes += np.bincount(indices, minlength=len(classes))
            totals += np.bincount(indices, weights, len(classes))
        if not sizes.all():
            raise ValueError(
                f"y has no sample of the classes {classes[sizes == 0].tolist()}, so the channel "
                "would never give them. Pass samples of every class, or use a readout with fewer."
            )
        return replace(unweighted, class_factors=class_factors(totals, classes, class_weight))

    def resolved(self, rows: slice = slice(None)) -> tuple[Array, Array]:
        """The class indices and the weights of `rows`."""
        indices = class_indices(self.labels[rows], self.classes, len(self.labels[rows]))
        return indices, self.factors[rows] * self.class_factors[indices]

    def blocks(self) -> Iterator[tuple[slice, Array, Array]]:
        """Rows, their class indices and their weights, in memory that does not grow."""
        for start in range(0, len(self.labels), _LABELS_PER_BLOCK):
            rows = slice(start, start + _LABELS_PER_BLOCK)
            yield rows, *self.resolved(rows)


def fitting_data(
    upstream: Upstream, inputs: Array, targets: Targets, *, in_span: bool, keep_samples: bool
) -> FittingData:
    """The data in the smallest form that holds it; `in_span` allows the span of its states.

    Nothing in the result shares memory with the arguments.
    """
    if earlier := upstream.before_noise():
        data = fitting_data(earlier[0], inputs, targets, in_span=False, keep_samples=keep_samples)
        return _after(earlier[1], data, tuple(range(len(upstream.register))))
    upstream.require_affordable(inputs)
    copies = 2**upstream.model.num_qubits // upstream.dim
    low_rank = in_span and upstream.is_pure(inputs) and len(inputs) * copies < upstream.dim
    dim = len(inputs) * copies if low_rank else upstream.dim
    if dim > 2**MAX_DENSE_QUBITS:
        raise ValueError(
            f"The pure states of {len(inputs)} samples on {len(upstream.register)} qubits span "
            f"up to {dim} dimensions; the limit is {2**MAX_DENSE_QUBITS}. {_FEWER}"
        )
    num_classes = len(targets.classes)
    require_memory(64 * num_classes * dim**2, f"Fitting {num_classes} classes", _FEWER)
    if not (low_rank or keep_samples):
        return FittingData(_accumulated(upstream, inputs, targets))

    labels, weights = targets.resolved()
    if not weights.all():
        inputs, labels, weights = inputs[weights > 0], labels[weights > 0], weights[weights > 0]
    pure = copies == 1 and upstream.is_pure(inputs)
    if keep_samples:
        size = 16 * len(inputs) * (dim if pure else dim**2)
        require_memory(size, f"The margin objective on {len(inputs)} samples", _FEWER)
    if not low_rank:
        states = _gathered(upstream, inputs, as_vectors=pure)
        operators = class_sums(states, labels, weights, num_classes)
        return FittingData(operators, Samples(states, labels, weights))

    size = 16 * len(inputs) * 2**upstream.model.num_qubits
    require_memory(size, f"The states of {len(inputs)} samples", _FEWER)
    if pure and upstream.model.encoding.num_features is None and not upstream.stages:
        basis, states = orthonormal_span(split(inputs, upstream.register)[:, 0])
    else:
        basis, states = orthonormal_span(
            _gathered(upstream, inputs, as_vectors=True), overwrite=True
        )
    operators = class_sums(states, labels.repeat(copies), weights.repeat(copies), num_classes)
    if not keep_samples:
        return FittingData(operators, basis=basis)
    if not pure:
        parts = states.reshape(len(inputs), copies, -1)
        states = parts.swapaxes(1, 2) @ parts.conj()
    return FittingData(operators, Samples(states, labels, weights), basis)


def _after(noise: list[Stage], data: FittingData, register: Qubits) -> FittingData:
    """What is left of dense `data` on `register` after the `noise`."""

    def image(states: Array) -> Array:
        return reduced_states(push_through(noise, states), register)

    samples = data.samples and replace(data.samples, states=image(data.samples.states))
    return FittingData(image(data.operators), samples)


def _gathered(upstream: Upstream, inputs: Array, *, as_vectors: bool) -> Array:
    """All states on the register, in one new array."""
    result = None
    for rows in upstream.pieces(inputs):
        part = (
            as_rows(upstream.states(inputs[rows]), upstream.register)
            if as_vectors
            else upstream.reduced(inputs[rows])
        )
        copies = len(part) // (rows.stop - rows.start)
        if result is None:
            result = np.empty((len(inputs) * copies, *part.shape[1:]), part.dtype)
        result[rows.start * copies : rows.stop * copies] = part
    assert result is not None
    return result


def _accumulated(upstream: Upstream, inputs: Array, targets: Targets) -> Array:
    """The class operators on the register, from one chunk of samples at a time."""
    model, num_classes = upstream.model, len(targets.classes)
    if not upstream.is_pure(inputs):
        return sum(
            upstream.summed(inputs[block], one_hot(labels, num_classes) * weights[:, None])
            for block, labels, weights in targets.blocks()
        )
    # Stages are linear, so they can act on the sums.
    sum_first = model.num_qubits <= _MAX_SUM_FIRST_QUBITS
    early = Upstream(model, (), tuple(range(model.num_qubits))) if sum_first else upstream
    operators = np.zeros(())
    for block, labels, weights in targets.blocks():
        for rows in early.pieces(inputs[block]):
            states = early.states(inputs[block][rows])
            if not sum_first:
                states = as_rows(states, upstream.register)
            copies = len(states) // len(labels[rows])
            operators = operators + class_sums(
                states, labels[rows].repeat(copies), weights[rows].repeat(copies), num_classes
            )
    if sum_first:
        return reduced_states(push_through(upstream.stages, operators), upstream.register)
    return operators
