"""The attacker against which a robust channel is fitted."""

from __future__ import annotations

import numpy as np

from ..attacks.projection import direction, project, random_offsets
from ..classifiers.threat import Threat
from ..encodings.encoding import MeasuredEncoding
from ..operators.arrays import Array
from ..operators.effects import Effects
from ..operators.local import place
from ..operators.stages import pull_back_through
from ..synthesis.adversary import cross_entropy
from ..synthesis.scores import Sums
from .fitting_data import Targets
from .upstream import Upstream

# In units of the budget, the step that crosses the ball, and the least share of it that is tried.
_LONGEST, _SHORTEST_SHARE = 2.0, 1 / 8


class FeatureAdversary:
    """A projected gradient ascent on the features, which remembers each sample's worst point.

    Every call climbs on from there and from a fresh start, so over a fit one step a call adds up
    to a long search with many restarts.
    """

    def __init__(
        self, upstream: Upstream, inputs: Array, targets: Targets, threat: Threat, seed: int
    ) -> None:
        labels, weights = targets.resolved()
        kept = np.flatnonzero(weights)
        self.labels, self.weights, self._threat = labels[kept], weights[kept], threat[kept]
        self.num_classes, self.dim = len(targets.classes), upstream.dim
        self._upstream, self._inputs, self._worst = upstream, inputs[kept], inputs[kept]
        self._rng = np.random.default_rng([seed, 1])

    def _moved(self, rows: Array, offsets: Array) -> Array:
        return project(self._upstream.model, self._threat[rows], self._inputs[rows], offsets)

    def _edge(self, rows: Array) -> Array:
        """Random offsets that use the whole budget."""
        origins, threat = self._inputs[rows], self._threat[rows]
        slopes = random_offsets(threat, self._rng, origins.shape)
        return threat.budget * direction(threat, origins, slopes)

    def probes(self, rows: Array) -> Array:
        return np.stack([self._inputs[rows], self._moved(rows, self._edge(rows))])

    def sums(self, points: Array, coefficients: Array) -> Sums:
        return self._upstream.sums(points, coefficients)

    def attack(self, scores: Effects, rows: Array, steps: int) -> tuple[Array, Array]:
        upstream, model, count = self._upstream, self._upstream.model, len(rows)
        # `measured` adds the encoding's tail, with which the upstream stages begin.
        stages = upstream.stages[len(model.encoding.tail) :]
        effects = pull_back_through(stages, place(scores, upstream.register, model.num_qubits))
        measured, twice = model.encoding.measured(effects, model.weights), np.tile(rows, 2)
        origins, labels, threat = self._inputs[twice], self.labels[twice], self._threat[twice]
        fresh = self._moved(rows, self._edge(rows) * (self._rng.random((count, 1)) < 0.5))
        points = np.concatenate([self._worst[rows], fresh])
        lengths = np.full((2 * count, 1), _LONGEST)
        lengths[:count] *= _SHORTEST_SHARE ** self._rng.random((count, 1))
        found = []
        for step in range(steps + 1):
            values, gradient = _evaluate(measured, points, labels, with_gradient=step < steps)
            found.append((points, values))
            if step < steps:
                stride = threat.budget * lengths * (1 - step / steps) ** 2
                offsets = points - origins + stride * direction(threat, points, gradient)
                points = self._moved(twice, offsets)
        points, values = map(np.concatenate, zip(*found, strict=True))
        losses = cross_entropy(values, np.tile(labels, steps + 1))[0]
        worst = losses.reshape(-1, count).argmax(axis=0) * count + np.arange(count)
        self._worst[rows] = points[worst]
        return points[worst], values[worst]


def _evaluate(
    measured: MeasuredEncoding, points: Array, labels: Array, *, with_gradient: bool
) -> tuple[Array, Array]:
    """The scores at `points`, and the gradient of their cross-entropy in the features."""
    scores, gradient = [], np.zeros(points.shape)
    for rows in measured.chunks(points):
        values, pull = measured.linearize(points[rows])
        scores.append(values)
        if with_gradient:
            gradient[rows] = pull(cross_entropy(values, labels[rows])[1])
    return np.concatenate(scores), gradient
