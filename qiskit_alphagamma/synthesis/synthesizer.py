"""The optimal channel for any α and γ, by the cheapest route that is exact.

The symbols are those of "The reduction" in docs/theory-synthesis.md.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ..operators.arrays import Array, leads
from ..operators.stages import LocalChannel, MeasurePrepare
from ..operators.tolerances import TIE_TOLERANCE
from .choi_sdp import value_of
from .discrimination import discriminate
from .downstream import Downstream
from .margin import maximize_margin
from .povm import TARGET_GAP, Solution, normalized, positive_part
from .reduction import Reduction, least_reducing_floor, reduction_of, spread_of
from .routes import (
    MAX_OUTCOME_UNKNOWNS,
    binding_floor,
    choi_route,
    outcome_route,
    solve_on_register,
)
from .samples import FittingData, Margin, Samples


@dataclass(frozen=True, eq=False)
class Design:
    """A feasible channel, its objective `value`, and a proved `gap` to the optimum."""

    stage: LocalChannel | MeasurePrepare
    value: float
    gap: float
    #: What the margin objective aimed at.
    trace_radius: float | None = None
    #: The constants of the robust objective.
    ridge: float | None = None
    temperature: float | None = None


class Synthesizer:
    """Fits channels to `data` on the register of `downstream`.

    The objective is the margin if the data has samples, and the probability otherwise. Whatever
    does not depend on α and γ is solved once.
    """

    def __init__(
        self, downstream: Downstream, data: FittingData, radius: float | None, progress: bool
    ) -> None:
        self._downstream, self._data, self._radius = downstream, data, radius
        self._progress = progress
        self._uniform = np.full(downstream.num_classes, 1 / downstream.num_classes)
        self._level_margin: Solution | None = None

    def solvable_floor(self, alpha: float, floor: float) -> float:
        """The equal `floor`, raised until no SDP is needed if that SDP would be past its limit."""
        downstream, data = self._downstream, self._data
        if downstream.eigenstates is None or downstream.solver != "auto":
            return floor
        is_free = binding_floor(downstream, alpha, floor) is None and data.samples is None
        unknowns = len(downstream.eigenstates.states) * data.operators.shape[1] ** 2
        if is_free or unknowns <= MAX_OUTCOME_UNKNOWNS:
            return floor
        return least_reducing_floor(downstream, alpha, floor)

    def solve(self, alpha: float, floor: float) -> Design:
        """The best channel that keeps every class at `floor`, which must be feasible."""
        downstream, data = self._downstream, self._data
        floors = np.maximum(downstream.natural_floors(alpha), floor)
        reduction = reduction_of(downstream, alpha, floors)
        if reduction is not None:
            return self._reduced(alpha, floor, reduction)
        measures = downstream.eigenstates is not None and downstream.solver == "auto"
        route = partial(
            partial(outcome_route, data) if measures else choi_route, downstream, alpha, floor
        )
        radius, spread = self._radius, spread_of(floors)
        if data.samples is None:
            stage, solution = route(data.operators)
        else:
            if radius is None:
                radius = _typical_radius(data.samples, route(data.operators)[1].point, spread)
            stage, solution = route(Margin(data.samples, 2 * spread * radius, 0 * floors))
        return Design(stage, solution.value, solution.gap, radius)

    @cached_property
    def _discrimination(self) -> Solution:
        return discriminate(self._data.operators, progress=self._progress)

    @cached_property
    def _reduced_radius(self) -> float | None:
        if self._radius is not None or self._data.samples is None:
            return self._radius
        return _typical_radius(self._data.samples, self._discrimination.point, 1.0)

    def _reduced(self, alpha: float, floor: float, reduction: Reduction) -> Design:
        data, radius = self._data, self._reduced_radius
        floors, spread = reduction.floors, reduction.spread
        goal: Array | Margin = data.operators
        if data.samples is not None and radius is not None:
            goal = Margin(data.samples, 2 * spread * radius, 0 * floors)

        def effects(povm: Array) -> Array:
            return floors[:, None, None] * np.eye(povm.shape[1]) + spread * povm

        if not spread:
            # Only one set of effects is feasible.
            povm = self._uniform[:, None, None] * np.eye(data.operators.shape[1])
            value, gap = value_of(goal, effects(povm)), 0.0
        elif self._downstream.solver != "auto":
            found = solve_on_register(self._downstream, alpha, floor, goal)
            excess = self._downstream.choi_map(alpha).effects(found.point) - effects(
                0 * data.operators
            )
            povm = data.levelled(normalized(positive_part(excess / spread)), self._uniform)
            value = value_of(goal, effects(povm))
            gap = Solution(povm, value, found.bound).gap
        elif isinstance(goal, Margin):
            best = self._margin(goal.samples, reduction)
            povm, value, gap = best.point, spread * best.value, spread * best.gap
        else:
            best = self._discrimination
            value = float(floors @ data.totals) + spread * best.value
            povm, gap = best.point, spread * best.gap

        stage = reduction.channel(self._downstream, alpha, data.effects(povm, self._uniform))
        return Design(stage, value, gap, radius)

    def _margin(self, samples: Samples, reduction: Reduction) -> Solution:
        """The best N for the margin in units of s. Under equal floors it is always the same."""
        assert self._reduced_radius is not None
        margin = Margin(samples, 2 * self._reduced_radius, reduction.offsets)
        start = self._discrimination.point
        if margin.offsets.any():
            return maximize_margin(
                margin, start, TARGET_GAP / reduction.spread, progress=self._progress
            )
        if self._level_margin is None:
            self._level_margin = maximize_margin(margin, start, progress=self._progress)
        return self._level_margin


def _typical_radius(samples: Samples, effects: Array, spread: float) -> float:
    """Half the median trace radius, lead/(2·spread), of the samples that `effects` get right."""
    lead = leads(samples.expectations(effects), samples.labels)
    right = lead > TIE_TOLERANCE
    if not (spread and right.any()):
        return 0.0
    # A hair under one half, so that rounding in the weights cannot pick the sample.
    median = np.quantile(
        lead[right], 0.5 - 1e-9, weights=samples.weights[right], method="inverted_cdf"
    )
    return float(median) / (4 * spread)
