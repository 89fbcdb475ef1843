"""How far the gate angles of a circuit can turn while its features stay in a box or a ball."""

from typing import Any, NamedTuple

import numpy as np

from ...classifiers.threat import L2, Norm
from ...encodings.circuit import CircuitEncoding
from ...operators.arrays import Array
from ...simulation.angles import Template
from ...simulation.gates import Rotation
from .angle_series import derivative
from .intervals import Interval, boxes_of, enclose, multiply, rounding_error
from .regions import Extent

# The relative error of an angle as the simulator computes it from its source.
_ANGLE_ROUNDING = 2.0**-50
# The second derivative of a product state has trace norm at most (2 + 1/√2)·Σ S_c².
_PRODUCT_CURVATURE = 2.71


class AngleChange(NamedTuple):
    """Bounds for each sample, NaN where an angle may be undefined.

    S_c is the sum of |Δθ| over the rotations in cluster c, and S is the sum over all clusters.
    """

    #: Enclosures (N, E) of each source's derivative in each of its features; 0 where there is none.
    slopes: Interval
    #: The change (N, R) of each source that `slopes` do not account for.
    jumps: Array
    #: How fast (N, F) each feature raises S.
    speeds: Array
    #: S.
    total: Array
    #: The parts of S that come from `jumps`, and from the width of `slopes`.
    jumped: Array
    bent: Array
    #: The trace norm of the state's second derivative, along a straight line in the angles.
    curvature: Array
    #: 1 − F between the state at the centre and any other.
    infidelity: Array


class AngleBounds:
    """The dependence of a circuit's angles on its features.

    Each entry e is one feature of one source. Qubits that no gate joins before the last of their
    feature rotations are in different clusters, whose states are a product.
    """

    def __init__(self, encoding: CircuitEncoding, weights: Array) -> None:
        self._angles, self._weights = encoding.angles, encoding.own(weights)
        width, count = self._angles.num_features, self._angles.num_row_sources
        sources, variables = [np.arange(width)], [np.arange(width)]
        for template in self._angles.row_templates:
            sources += [np.arange(count)[template.sources]] * len(template.variables)
            variables += list(template.variables)
        self._is_feature = np.concatenate(variables) < width
        self._sources = np.concatenate(sources)[self._is_feature]
        self._features = np.concatenate(variables)[self._is_feature]
        self._scales = _cluster_scales(encoding)
        self.row_entries = 8 * len(self._sources)
        #: Whether some cluster has more than one feature rotation.
        self.is_entangling = _count_rotations(encoding) > self._scales.shape[1]

    def around(self, inputs: Array, budget: Array, norm: Norm) -> AngleChange:
        """The change of the angles within each input's `budget` in `norm`."""
        low, high = inputs - budget[:, None], inputs + budget[:, None]
        half = np.broadcast_to(budget[:, None], inputs.shape)
        return self.within(inputs, (low, high), half, half if norm == L2 else None)

    def across(self, centre: Array, extent: Extent) -> AngleChange:
        """The change from `centre` to any point of `extent`."""
        semi_axes = extent.semi_axes_about(centre)
        return self.within(centre, (extent.low, extent.high), extent.reach_from(centre), semi_axes)

    def between(self, domain: Extent, changes: Extent) -> AngleChange:
        """The change between any two points of `domain` that differ by one of `changes`."""
        box, half = (domain.low, domain.high), changes.reach_from(changes.origin)
        return self.within(domain.centre, box, half, changes.semi_axes, from_anywhere=True)

    def within(
        self,
        centre: Array,
        box: Interval,
        half: Array,
        ball: Array | None,
        *,
        from_anywhere: bool = False,
    ) -> AngleChange:
        """The change from `centre` to any point of `box` in the ellipsoid of semi-axes `ball`."""
        values = self._angles.row_values(centre, self._weights)
        spans, errors, slopes = self._enclose(box, half, values)
        if from_anywhere:
            # Both points can be a whole span from the centre.
            spans, values = 2 * spans, abs(values) + spans
        rough = np.isnan(errors + self._by_source(slopes[0]))
        low, high = (np.where(rough[:, self._sources], 0, side) for side in slopes)
        steepness = np.maximum(-low, high)
        rounding = _ANGLE_ROUNDING * abs(values)
        jumps = np.where(rough | np.isnan(spans), spans, 2 * errors) + rounding
        drifts = self._by_source(steepness * half[:, self._features]) + jumps
        turns = np.minimum(drifts, spans + rounding) @ self._scales
        total, combined = turns.sum(axis=1), np.linalg.norm(turns, axis=1)
        scales = self._scales[self._sources]
        speeds = self._by_feature(steepness * scales.sum(axis=1))
        jumped = (jumps @ self._scales).sum(axis=1)
        if ball is not None:
            total = np.minimum(total, np.linalg.norm(ball * speeds, axis=1) + jumped)
            # The row sums of VᵀV bound its norm, for the speeds V of each cluster in each feature.
            strides = ball[:, self._features] * steepness
            gram = self._by_feature(strides * (strides @ scales @ scales.T)).max(axis=1)
            combined = np.minimum(np.minimum(combined, total), np.sqrt(gram) + jumped)
        bent = ((high - low) * half[:, self._features]) @ scales.sum(axis=1)
        with np.errstate(divide="ignore"):
            product = -np.expm1(np.log1p(-_infidelity(turns)).sum(axis=1))
        return AngleChange(
            slopes=(low, high),
            jumps=jumps,
            speeds=speeds + self._by_feature(rough[:, self._sources] * scales.sum(axis=1)),
            total=total,
            jumped=jumped,
            bent=bent,
            curvature=np.minimum(total**2, _PRODUCT_CURVATURE * combined**2),
            infidelity=np.minimum(product, _infidelity(combined)),
        )

    def feature_slopes(self, change: AngleChange, gradient: Array) -> tuple[Array, Array, Array]:
        """For a `gradient` g in the sources: mid, error and rest, such that g·Δsources is within
        error·|δ| + rest of mid·δ.
        """
        upstream = gradient[:, self._sources]
        low, high = map(self._by_feature, multiply((upstream, upstream), change.slopes))
        return (low + high) / 2, (high - low) / 2, np.vecdot(abs(gradient), change.jumps)

    def _enclose(self, box: Interval, half: Array, values: Array) -> tuple[Array, Array, Interval]:
        """Each source's largest change and rounding error (N, R), and the entries' slopes."""
        lows, highs = (self._angles.variables(side, self._weights) for side in box)
        spans, errors, slopes = [half], [np.zeros(half.shape)], [np.ones((2, *half.shape))]
        for template in self._angles.row_templates:
            boxes = boxes_of(template, lows, highs)
            own = values[:, template.sources]
            low, high = enclose(template.formula, boxes)
            spans.append(np.maximum(high - own, own - low))
            errors.append(np.broadcast_to(rounding_error(template.formula, boxes), own.shape))
            for partial in _partials(template):
                slopes.append(
                    np.array([np.broadcast_to(s, own.shape) for s in enclose(partial, boxes)])
                )
        low, high = np.concatenate(slopes, axis=2)[:, :, self._is_feature]
        return np.hstack(spans), np.hstack(errors), (low, high)

    def _by_source(self, entries: Array) -> Array:
        return _gathered(entries, self._sources, len(self._scales))

    def _by_feature(self, entries: Array) -> Array:
        return _gathered(entries, self._features, self._angles.num_features)


def _gathered(entries: Array, targets: Array, count: int) -> Array:
    """Sum the columns of `entries` that have equal `targets`. Every target below `count` occurs."""
    if np.array_equal(targets, np.arange(count)):
        return entries
    order = np.argsort(targets, kind="stable")
    return np.add.reduceat(entries[:, order], np.searchsorted(targets[order], range(count)), axis=1)


def _partials(template: Template) -> list[Any]:
    return [derivative(template.formula, symbol) for symbol in template.symbols]


def _infidelity(turns: Array) -> Array:
    """Rotations by S in all turn a state by at most S/2."""
    return np.sin(np.minimum(turns, np.pi) / 2) ** 2


def _is_fed(gate: object, encoding: CircuitEncoding) -> bool:
    return isinstance(gate, Rotation) and gate.source < encoding.angles.num_row_sources


def _count_rotations(encoding: CircuitEncoding) -> int:
    return sum(_is_fed(gate, encoding) for gate in encoding.program.gates)


def _cluster_scales(encoding: CircuitEncoding) -> Array:
    """Σ|scale| (R, C) over the rotations of each source in each cluster."""
    program = encoding.program
    scales = np.zeros((encoding.angles.num_row_sources, program.num_qubits))
    cluster, reached = np.arange(program.num_qubits), set[int]()
    for gate in reversed(program.gates):
        if isinstance(gate, Rotation) and _is_fed(gate, encoding):
            scales[gate.source, gate.qubits[0]] += abs(gate.scale)
        elif reached.isdisjoint(gate.qubits):
            continue
        reached.update(gate.qubits)
        if len(gate.qubits) > 1:
            joined = cluster[list(gate.qubits)]
            cluster[(cluster[:, None] == joined).any(axis=1)] = joined[0]
    return scales @ (cluster[:, None] == np.unique(cluster[list(reached)]))
