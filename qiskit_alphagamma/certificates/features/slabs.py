"""Circuits behind preprocessing whose L2 neighbourhoods are needles, proved a slab at a time.

A scaler can make one rarely lit pixel turn the angles by many radians, which no single expansion
follows. Let u be the inputs' change in units of their scale, G the map from u to the features,
and v a unit vector. Then Gu = t·Gv + G(I − vvᵀ)w, for t = v·u and w = u − tv, and ‖w‖² = ‖u‖² − t².
With (w, t) as the inputs and a short range of t at a time, the neighbourhoods are round again.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ...classifiers.threat import L2, Threat
from ...encodings.preprocessing import Step
from ...operators.arrays import Array, leads, lengths
from .neighbourhoods import Neighbourhoods
from .preprocessed import PreprocessedCircuitProver, behind_step
from .prover import Claims

_MAX_SLABS, _MAX_FEATURES = 16, 32
# A needle is so many times longer than it is wide, and its tips turn the angles by so much.
_LEAST_ASPECT, _LEAST_TURN = 3, 1.5
# A slab is at least this many times as thick as the needle's half-width.
_THICKNESS = 0.8
# A slab is this part of the length of the ellipsoid that stands for it.
_FILLED = 0.55
# The share of the work that still goes to the needle as a whole.
_WHOLE_SHARE = 0.1
# Each further goal is lower by this factor.
_RETREAT = 3
# Covers the rounding of v's length, and of the sums that make t and a radius.
_SPARE = 1 + 1e-9


@dataclass(frozen=True, eq=False)
class _Needle:
    """One sample's neighbourhoods, as the `step` from (w, t) to the features, within `error`."""

    step: Step
    error: Array
    #: v, and the bounds of u.
    axis: Array
    low: Array
    high: Array
    #: Where t is cut, over its whole range at the budget that is wanted.
    edges: Array

    def slab(self, start: float, end: float, stretch: float) -> Neighbourhoods:
        """Those of t from `start` to `end`, with ‖w‖² + ((t − middle)/`stretch`)² ≤ budget²."""
        shifts = np.outer([start, end], self.axis)
        spare = (_SPARE - 1) * abs(shifts).max(axis=0)
        low = np.append(np.minimum(self.low - shifts.max(axis=0), 0) - spare, start)
        high = np.append(np.maximum(self.high - shifts.min(axis=0), 0) + spare, end)
        threat = Threat(L2, 0.0, low, high, np.append(np.ones(len(self.axis)), stretch))
        inputs = np.append(0 * self.axis, (start + end) / 2)[None]
        return behind_step(self.step, self.error, inputs, threat)


class SlabProver(PreprocessedCircuitProver):
    def _needle(self, around: Neighbourhoods, goal: float) -> _Needle | None:
        """None where the neighbourhood at the budget `goal` is no needle."""
        (step, *later), threat, x = self._preprocessing.steps, around.threat, around.inputs[0]
        is_few = 1 < len(step.offset) <= _MAX_FEATURES and self._maps[0].mixes
        if later or threat.norm != L2 or not (is_few and self._series.is_polynomial):
            return None
        matrix = step.matrix if isinstance(step.matrix, np.ndarray) else step.matrix.toarray()
        matrix = matrix * threat.scale
        _, (length, width, *_), (axis, *_) = np.linalg.svd(np.pad(matrix, (0, 1)), False)
        axis = axis[:-1]
        along, speeds = matrix @ axis, self._series.speeds(around.origin[0], around.origin[0])[:, 1]
        if not (length > _LEAST_ASPECT * width and goal * lengths(speeds * along) > _LEAST_TURN):
            return None
        units = np.where(threat.scale > 0, threat.scale, 1)
        low, high = ((side.ravel() - x) / units * _SPARE for side in (threat.low, threat.high))
        in_units = Neighbourhoods(np.zeros((2, len(x))), Threat(L2, 0.0, low, high, units / units))
        least = in_units.minimize(np.array([axis, -axis]), np.full(2, goal))[0]
        first, last = (least - (_SPARE - 1) * goal) * [1, -1]
        count = (last - first) / goal / max(_THICKNESS * width / length, 1 / _MAX_SLABS)
        edges = np.linspace(first, last, min(int(count) + 1, _MAX_SLABS) + 1)
        sizes = abs(step.matrix) @ (abs(x) + goal * threat.scale) + abs(step.offset)
        sizes += abs(matrix) @ abs(axis) * (goal * abs(axis).sum())
        matrix = np.column_stack([matrix - np.outer(along, axis), along])
        cut = replace(step, matrix=matrix, offset=step.unclipped(x[None])[0])
        return _Needle(cut, (len(x) + 16) * 2.0**-48 * sizes, axis, low, high, edges)

    def widen(self, claims: Claims, work: float) -> float:
        goal = float(claims.goal[0])
        if (needle := self._needle(claims.around, goal)) is None:
            return super().widen(claims, work)
        radius = self._search(claims, work, _WHOLE_SHARE)
        # A goal that is out of reach fails at its first slabs, and leaves the work for a lower one.
        while needle is not None and radius < goal:
            radius = self._cut(replace(claims, goal=np.array([goal])), needle, radius, work)
            goal /= _RETREAT
            needle = None if claims.needs_goal else self._needle(claims.around, goal)
        return radius

    def _cut(self, claims: Claims, needle: _Needle, proved: float, work: float) -> float:
        """The radius that all slabs allow, from the middle outward, or the one already `proved`."""
        radius = goal = float(claims.goal[0])
        for start, end in sorted(pairwise(needle.edges.tolist()), key=lambda slab: abs(sum(slab))):
            # No smaller budget takes t into the slab.
            if (nearest := max(start, -end, 0) / _SPARE) < radius:
                found = self._slab_radius(claims, needle, start, end, work)
                radius = min(radius, max(found, nearest))
            if radius <= proved or (claims.needs_goal and radius < goal):
                return proved
        return radius

    def _slab_radius(
        self, claims: Claims, needle: _Needle, start: float, end: float, work: float
    ) -> float:
        """A budget, up to the goal, at which the lead holds wherever t is in the slab.

        The slab's own budget ρ covers a radius r if ρ² ≥ r² − t² + ((t − middle)/stretch)² for all
        its t. With a stretch of 1 at most, that is convex in t, so the ends decide.
        """
        goal, half = float(claims.goal[0]), (end - start) / 2
        stretch = min(half / (_FILLED * goal), 1)
        extra = (half / stretch) ** 2 - min(start**2, end**2) + (_SPARE - 1) * goal**2
        around, wanted = needle.slab(start, end, stretch), np.sqrt([goal**2 + extra]) * _SPARE

        def refute(samples: Array, inputs: Array, budgets: Array) -> Array:
            """A lost lead ends the slab's search, though it is at no input of the classifier."""
            probabilities = self._model.probabilities(around.features_of(inputs))
            return leads(probabilities, claims.own.repeat(len(inputs))) <= 0

        slab = Claims(
            around,
            claims.own,
            claims.num_classes,
            np.zeros(1),
            wanted,
            claims.needs_goal,
            refute,
            claims.samples,
        )
        found = self._search(slab, work, (1 - _WHOLE_SHARE) / (len(needle.edges) - 1))
        # A budget of 0 is what a search gives when it has proved nothing.
        return min(float(np.sqrt(max(found**2 - extra, 0))), goal) if found > 0 else 0.0
