"""Feature certificates for amplitudes behind preprocessing."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...classifiers.model import Model
from ...classifiers.threat import L2, Norm, Threat, plain_threat
from ...operators.arrays import Array, chunks, lengths
from ...operators.tolerances import LEAD_FLOOR, ROUNDING
from ..leads import against_each_rival
from ..states.radii import encoded_radii, infidelity_radius
from .amplitude import AmplitudeProver
from .bisection import largest_budget
from .neighbourhoods import Frame, Neighbourhoods
from .preparation import PreparationProver
from .preprocessed import BehindPreprocessing
from .prover import Claims
from .regions import OUTWARD, Extent
from .state_distance import amplitude_distance

#: Tells which neighbourhoods keep their class at the given budgets.
_Test: TypeAlias = Callable[[Array], Array]

# Up to so many amplitudes, a lead's curvature is found in the shape of the neighbourhoods.
_MAX_SHAPED_FEATURES = 1024
# No amplitude counts as moving less than this share of the one that moves most.
_LEAST_SHAPE = 1e-6
# Covers a rotation's rounding error, which the least shape magnifies.
_SKEW = 1 + 1e-7
# A search halves the gap so many times, each with so many steps of descent, at this cost in all.
_HALVINGS, _STEPS, _SEARCH_COST = 10, 8, 1000


class _Metric(NamedTuple):
    """A positive matrix P, by what the bound needs of it."""

    times: Callable[[Array], Array]
    #: Takes budgets to a bound on √(dᵀPd) in each neighbourhood.
    longest: Callable[[Array], Array]
    #: Takes a class and its rival to the λ that makes their W + λP positive.
    lift: Callable[[int, int], float]


def _shape_of(extent: Extent) -> Array:
    """How far each coordinate of one `extent` moves, beside the one that moves most."""
    reach = extent.half_width[0]
    return np.maximum(reach / (reach.max() or 1), _LEAST_SHAPE)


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

    Take a positive P, an R ≥ dᵀPd on the neighbourhood, and a λ that makes H = W + λP positive.
    For every anchor s, the lead is then at least z₀ᵀWz₀ − λR − sᵀHs + 2 min (Wz₀ + Hs)·d.
    """

    def __init__(self, model: Model, encoding: Any) -> None:
        super().__init__(model, encoding)
        self._shapes: dict[tuple[str, bytes], tuple[Array, Callable[[int, int], float]]] = {}

    def _infidelity_radii(self, features: Array) -> tuple[Array, Array]:
        predicted, radius, _ = self.cone_radii(features)
        return predicted, (radius / lengths(features)) ** 2

    def _distance_in(self, origin: Array, extent: Extent) -> Array:
        return amplitude_distance(origin, extent.longest_from(origin), L2)

    def _test(self, around: Neighbourhoods, own: Array, infidelity: Array) -> _Test:
        by_distance = super()._test(around, own, infidelity)
        by_lead = self._leads(around, own, self._along_features(around), 0)
        return lambda budgets: by_distance(budgets) | by_lead(budgets)

    def _along_features(self, around: Neighbourhoods) -> _Metric:
        """The diagonal P of how far each amplitude moves, which all samples share."""
        threat, count = around.threat, around.origin.shape[1]
        if (key := (threat.norm.name, threat.scale.tobytes())) not in self._shapes:
            free = replace(plain_threat(threat.norm, around.inputs), scale=threat.scale)
            shape = _shape_of(replace(around[:1], threat=free).changes().extent(np.ones(1)))
            shape = shape if count <= _MAX_SHAPED_FEATURES else np.ones(count)
            self._shapes[key] = shape, cache(partial(self._lift, shape, None))
        shape, lift = self._shapes[key]
        return _Metric(
            lambda changes: changes / shape**2,
            lambda budgets: around.extent(budgets).longest_from(around.origin, shape),
            lift,
        )

    def _along_axes(self, frame: Frame, budget: Array) -> _Metric:
        """The P of one neighbourhood's principal axes, for budgets up to `budget`."""
        turned, rotation, shape = (
            frame.around,
            frame.rotation,
            _shape_of(frame.around.extent(budget)),
        )

        def longest(budgets: Array) -> Array:
            exact = turned.extent(budgets).longest_from(turned.origin, shape)
            return exact * _SKEW + frame.drift * lengths(1 / shape) * len(shape) ** 0.5

        return _Metric(
            lambda changes: changes @ rotation / shape**2 @ rotation.T,
            longest,
            partial(self._lift, shape, rotation),
        )

    def _lift(self, shape: Array, rotation: Array | None, own: int, rival: int) -> float:
        """λ for one pair of classes, and P = `rotation` diag(`shape`)⁻² `rotation`ᵀ."""
        if len(shape) > _MAX_SHAPED_FEATURES:
            return max(-float(self._ranges[0][own, rival]), 0)
        lead = self.effects.matrices[own] - self.effects.matrices[rival]
        lead = lead if rotation is None else rotation.T @ lead @ rotation
        least = np.linalg.eigvalsh(shape[:, None] * lead * shape)[0]
        return max(LEAD_FLOOR + ROUNDING - float(least), 0)

    def _leads(self, around: Neighbourhoods, own: Array, metric: _Metric, steps: int) -> _Test:
        """The bound above, with `steps` of Frank and Wolfe's descent for the anchor."""
        samples, rivals = against_each_rival(own, self.effects.num_classes)
        lift = np.array(list(map(metric.lift, own[samples].tolist(), rivals.tolist())))
        times, around = self._quadratic(own[samples], rivals)[0], around[samples]
        origin = around.origin
        slopes = times(origin)

        def is_safe(budgets: Array) -> Array:
            # No entry of a shape is above 1, so this bounds the plain length too.
            longest = metric.longest(budgets)[samples]
            noise = ROUNDING * (lengths(origin) + longest) ** 2
            room = np.vecdot(origin, slopes) - lift * longest**2 * OUTWARD - noise
            anchor, pushed = np.zeros((2, *origin.shape))
            proved = np.zeros(len(samples), bool)
            for step in range(steps + 1):
                least, point = around.minimize(slopes + pushed, budgets[samples])
                proved |= room - np.vecdot(anchor, pushed) * OUTWARD + 2 * least > 0
                if step == steps or proved.all():
                    break
                way = point - origin - anchor
                image = times(way) + lift[:, None] * metric.times(way)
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
        around = claims.around
        frame = around.principal_frame(np.arange(around.origin.shape[1]), high)
        metric = self._along_axes(frame, claims.goal) if frame else self._along_features(around)
        is_safe = self._leads(around, claims.own, metric, _STEPS)
        if is_safe(claims.goal)[0]:
            return high
        for _ in range(0 if claims.needs_goal else _HALVINGS):
            middle = np.sqrt(low) * np.sqrt(high)
            low, high = (middle, high) if is_safe(np.array([middle]))[0] else (low, middle)
        return low
