"""Feature certificates for amplitudes behind preprocessing."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from ...classifiers.model import Model
from ...classifiers.threat import L2, Norm, Threat
from ...operators.arrays import Array, chunks, lengths
from ...operators.tolerances import LEAD_FLOOR, ROUNDING
from ..states.radii import encoded_radii, infidelity_radius
from .amplitude import AmplitudeProver
from .angle_bounds import largest_budget
from .neighbourhoods import Neighbourhoods
from .preparation import PreparationProver
from .preprocessed import BehindPreprocessing
from .prover import Claims, plain_threat
from .regions import OUTWARD, Extent, against_each_rival
from .state_distance import amplitude_distance

#: Tells which neighbourhoods keep their class at the given budgets.
_Test: TypeAlias = Callable[[Array], Array]

# Up to so many amplitudes, a lead's curvature is found in the shape of the neighbourhoods.
_MAX_SHAPED_FEATURES = 1024
# No amplitude counts as moving less than this share of the one that moves most.
_LEAST_SHAPE = 1e-6
# A search halves the gap so many times, each with so many steps of descent, at this cost in all.
_HALVINGS, _STEPS, _SEARCH_COST = 10, 8, 1000


class _ByStateDistance(BehindPreprocessing):
    """A class leads while the state stays within its infidelity radius."""

    @abstractmethod
    def _infidelity_radii(self, features: Array) -> tuple[Array, Array]:
        """Each class, and a 1 − F within which it leads."""

    @abstractmethod
    def _distance_in(self, origin: Array, extent: Extent) -> Array:
        """A bound on √(1 − F) between the state at `origin` and any in `extent`."""

    def _test(self, around: Neighbourhoods, own: Array, infidelity: Array) -> _Test:
        return lambda b: self._distance_in(around.origin, around.extent(b)) ** 2 < infidelity

    def state_distance(self, inputs: Array, budget: Array, norm: Norm, *, tight: bool) -> Array:
        around = self.neighbourhoods(inputs, plain_threat(norm, inputs))
        return self._distance_in(around.origin, around.extent(budget))

    def distance_under(self, inputs: Array, threat: Threat) -> Array:
        around = self.neighbourhoods(inputs, threat)
        return self._distance_in(around.origin, around.extent(np.full(len(inputs), threat.budget)))

    def radii(self, inputs: Array, norm: Norm) -> tuple[Array, Array, None]:
        return self.radii_under(inputs, plain_threat(norm, inputs))

    def radii_under(self, inputs: Array, threat: Threat) -> tuple[Array, Array, None]:
        around, radius = self.neighbourhoods(inputs, threat), np.empty(len(inputs))
        predicted, infidelity = self._infidelity_radii(around.origin)
        for rows in chunks(len(inputs), 8 * inputs.shape[1]):
            is_safe = self._test(around[rows], predicted[rows], infidelity[rows])
            radius[rows] = largest_budget(is_safe, len(predicted[rows]))
        return predicted, np.where(np.isinf(infidelity), np.inf, radius), None


class PreprocessedPreparationProver(_ByStateDistance, PreparationProver):
    def _infidelity_radii(self, features: Array) -> tuple[Array, Array]:
        return encoded_radii(self._model, features, infidelity_radius)[:2]

    def _distance_in(self, origin: Array, extent: Extent) -> Array:
        return self._distance(origin, extent.reach_from(origin), extent.longest_from(origin))


class PreprocessedAmplitudeProver(_ByStateDistance, AmplitudeProver):
    """A lead has the sign of zᵀWz, for the amplitudes z = z₀ + d that the preprocessing gives.

    Take a diagonal P, an R ≥ dᵀPd on the neighbourhood, and a λ that makes H = W + λP positive.
    For every anchor s, the lead is then at least z₀ᵀWz₀ − λR − sᵀHs + 2 min (Wz₀ + Hs)·d.
    """

    def __init__(self, model: Model, encoding: Any) -> None:
        super().__init__(model, encoding)
        self._shapes: dict[tuple[str, bytes], Array] = {}
        self._lifts: dict[tuple[bytes, int, int], float] = {}

    def _infidelity_radii(self, features: Array) -> tuple[Array, Array]:
        predicted, radius, _ = self.cone_radii(features)
        return predicted, (radius / lengths(features)) ** 2

    def _distance_in(self, origin: Array, extent: Extent) -> Array:
        return amplitude_distance(origin, extent.longest_from(origin), L2)

    def _test(self, around: Neighbourhoods, own: Array, infidelity: Array) -> _Test:
        by_distance, by_lead = super()._test(around, own, infidelity), self._leads(around, own, 0)
        return lambda budgets: by_distance(budgets) | by_lead(budgets)

    def _shape(self, around: Neighbourhoods) -> Array:
        """p with P = diag(p)⁻²: how far each amplitude moves, beside the one that moves most."""
        threat, count = around.threat, around.origin.shape[1]
        if count > _MAX_SHAPED_FEATURES:
            return np.ones(count)
        if (key := (threat.norm.name, threat.scale.tobytes())) not in self._shapes:
            free = replace(plain_threat(threat.norm, around.inputs), scale=threat.scale)
            reach = replace(around[:1], threat=free).changes().extent(np.ones(1)).half_width[0]
            self._shapes[key] = np.maximum(reach / (reach.max() or 1), _LEAST_SHAPE)
        return self._shapes[key]

    def _lift(self, shape: Array, own: int, rival: int) -> float:
        """λ for one pair of classes."""
        if len(shape) > _MAX_SHAPED_FEATURES:
            return max(-float(self._ranges[0][own, rival]), 0)
        if (key := (shape.tobytes(), own, rival)) not in self._lifts:
            matrices = self.effects.matrices
            lead = shape[:, None] * (matrices[own] - matrices[rival]) * shape
            self._lifts[key] = max(LEAD_FLOOR + ROUNDING - np.linalg.eigvalsh(lead)[0], 0)
        return self._lifts[key]

    def _leads(self, around: Neighbourhoods, own: Array, steps: int) -> _Test:
        """The bound above, with `steps` of Frank and Wolfe's descent for the anchor."""
        samples, rivals = against_each_rival(own, self.effects.num_classes)
        shape, around = self._shape(around), around[samples]
        pairs = zip(own[samples].tolist(), rivals.tolist(), strict=True)
        lift = np.array([self._lift(shape, *pair) for pair in pairs])
        times, origin = self._quadratic(own[samples], rivals)[0], around.origin
        slopes, weights = times(origin), lift[:, None] / shape**2

        def is_safe(budgets: Array) -> Array:
            extent = around.extent(budgets[samples])
            longest = extent.longest_from(origin, shape)
            noise = ROUNDING * (lengths(origin) + extent.longest_from(origin)) ** 2
            room = np.vecdot(origin, slopes) - lift * longest**2 * OUTWARD - noise
            anchor, pushed = np.zeros((2, *origin.shape))
            proved = np.zeros(len(samples), bool)
            for step in range(steps + 1):
                least, point = around.minimize(slopes + pushed, budgets[samples])
                proved |= room - np.vecdot(anchor, pushed) * OUTWARD + 2 * least > 0
                if step == steps or proved.all():
                    break
                way = point - origin - anchor
                image = times(way) + weights * way
                bend = np.maximum(np.vecdot(way, image), np.finfo(float).tiny)
                share = (np.clip(-np.vecdot(slopes + pushed, way), 0, bend) / bend)[:, None]
                anchor, pushed = anchor + share * way, pushed + share * image
            return proved.reshape(len(own), -1).all(axis=1)

        return is_safe

    def splitting_share(self) -> float:
        """Boxes of amplitudes are worth splitting only where they fit the neighbourhoods."""
        return 0.0 if any(each.mixes for each in self._maps) else 0.5

    def widen(self, claims: Claims, work: float) -> float:
        low, high = float(claims.radius[0]), float(claims.goal[0])
        if work < _SEARCH_COST:
            return low
        is_safe = self._leads(claims.around, claims.own, _STEPS)
        if is_safe(claims.goal)[0]:
            return high
        for _ in range(0 if claims.needs_goal else _HALVINGS):
            middle = np.sqrt(low) * np.sqrt(high)
            low, high = (middle, high) if is_safe(np.array([middle]))[0] else (low, middle)
        return low
