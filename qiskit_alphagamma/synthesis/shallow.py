"""Mixtures of product measurements for the probability and margin objectives.

The search is local. See "Product bases" in docs/theory-synthesis.md.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from ..operators.arrays import Array, qubit_count
from ..operators.limits import require_memory
from ..operators.product import ProductEffects
from ..progress import progress_bar
from .adam import Adam, falling_rate
from .axes import Axes, as_vectors
from .downstream import Downstream
from .povm import INDIFFERENCE, onto_simplex
from .reduction import least_reducing_floor, required_reduction
from .samples import FittingData, Margin, Samples
from .synthesizer import Design, Synthesizer

_STEPS = 150
_LEAST_STARTS = 4
# The steps of a table's entries, and of the logarithms of the bases' shares.
_TABLE_STRIDE, _SHARE_STRIDE = 0.1, 0.05
# The hinge's corner is rounded over this share of its target, less as the steps shrink.
_SMOOTHING = 0.1


class ShallowSynthesizer:
    """Fits channels of `count` product bases, and judges them by the bound of `unrestricted`."""

    def __init__(
        self,
        downstream: Downstream,
        data: FittingData,
        unrestricted: Synthesizer,
        count: int,
        seed: int,
        progress: bool,
    ) -> None:
        self._downstream, self._data, self._unrestricted = downstream, data, unrestricted
        self._count, self._seed, self._progress = count, seed, progress
        self._margins: dict[bytes, tuple[ProductEffects, float]] = {}

    def solvable_floor(self, alpha: float, floor: float) -> float:
        return least_reducing_floor(self._downstream, alpha, floor)

    def solve(self, alpha: float, floor: float) -> Design:
        reduction = required_reduction(self._downstream, alpha, floor)
        best = self._unrestricted.solve(alpha, floor)
        if best.trace_radius is None:
            measurement, success = self._discrimination
            value = float(reduction.floors @ self._data.totals) + reduction.spread * success
        else:
            measurement, reached = self._margin(best.trace_radius, reduction.offsets)
            value = reduction.spread * reached if reduction.spread else best.value
        stage = reduction.channel(self._downstream, alpha, measurement)
        return replace(best, stage=stage, value=value, gap=max(best.value + best.gap - value, 0.0))

    def _axes(self, count: int, states: Array) -> Axes:
        rng, width = np.random.default_rng(self._seed), qubit_count(states.shape[1])
        return Axes(count, width, rng, real=states.dtype.kind != "c")

    @cached_property
    def _discrimination(self) -> tuple[ProductEffects, float]:
        """A linear objective gains nothing by mixing, so the bases compete and the best is kept."""
        operators, basis = self._data.operators, self._data.basis
        vectors, coefficients = as_vectors(operators, np.eye(len(operators)))
        vectors = vectors if basis is None else vectors @ basis
        axes = self._axes(max(self._count, _LEAST_STARTS), vectors)
        tables, value = np.zeros((len(axes.angles), len(operators), vectors.shape[1])), -1.0
        for step in progress_bar("fit", _STEPS, self._progress, range(_STEPS)):
            populations, torques = axes.slopes(tables, [(vectors, coefficients)])
            top = populations.max(axis=1, keepdims=True)
            winners = populations >= top - INDIFFERENCE * top.max()
            tables = winners / winners.sum(axis=1, keepdims=True)
            reached = (tables * populations).sum(axis=(1, 2))
            if reached.max() > value:
                value, chosen = float(reached.max()), [reached.argmax()]
                best = ProductEffects(axes.angles[chosen], np.ones(1), tables[chosen])
            axes.climb(torques, falling_rate(step, _STEPS))
        return best, value

    def _margin(self, radius: float, offsets: Array) -> tuple[ProductEffects, float]:
        """The measurement N and its margin objective, in units of the spread s."""
        if (key := offsets.tobytes()) not in self._margins:
            assert self._data.samples is not None
            samples = _on_register(self._data.samples, self._data.basis)
            self._margins[key] = self._climb(Margin(samples, 2 * radius, offsets))
        return self._margins[key]

    def _climb(self, margin: Margin) -> tuple[ProductEffects, float]:
        from scipy.special import softmax

        states, weights, classes = (
            margin.samples.states,
            margin.samples.weights,
            len(margin.offsets),
        )
        axes, logits = self._axes(self._count, states), np.zeros(self._count)
        tables = np.full((self._count, classes, states.shape[1]), 1 / classes)
        table_adam, share_adam, value = Adam(shared=1), Adam(shared=0), -np.inf
        for step in progress_bar("fit", _STEPS, self._progress, range(_STEPS)):
            shares, rate = softmax(logits), falling_rate(step, _STEPS)
            effects = ProductEffects(axes.angles, shares, tables)
            losses = margin.losses(effects.probabilities(states))
            if (reached := margin.target - float(weights @ losses.max(axis=1))) > value:
                best, value = effects, reached
            rivals = softmax(losses / (_SMOOTHING * rate * margin.target + 1e-12), axis=1)
            sums = states, weights[:, None] * (margin.own - rivals)
            if states.ndim == 3:
                sums = margin.samples.sums(sums[1]), np.eye(classes)
            slopes, torques = axes.slopes(tables, [sums])
            gains = (slopes * tables).sum(axis=(1, 2))
            logits += rate * _SHARE_STRIDE * share_adam.step(gains - shares @ gains)
            moved = tables + rate * _TABLE_STRIDE * table_adam.step(slopes)
            tables = onto_simplex(moved.swapaxes(1, 2)).swapaxes(1, 2)
            axes.climb(torques, rate)
        return best, value


def _on_register(samples: Samples, basis: Array | None) -> Samples:
    """`samples` in the computational basis, from their coordinates in the rows of `basis`."""
    if basis is None:
        return samples
    entries = len(samples.states) * basis.shape[1] ** (samples.states.ndim - 1)
    require_memory(16 * entries, "The margin objective with bases=", "Use fewer samples or qubits.")
    return samples.transformed(basis.T)
