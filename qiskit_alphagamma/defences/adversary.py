"""The attacker against which a robust channel is fitted."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from ..attacks.projection import LONGEST_STEP, direction, project, random_offsets
from ..classifiers.threat import Threat
from ..encodings.encoding import Evaluation
from ..operators.arrays import Array
from ..operators.effects import Effects
from ..synthesis.adversary import cross_entropy
from ..synthesis.scores import Sums
from .fitting_data import Targets
from .upstream import Upstream


class FeatureAdversary:
    """A projected gradient ascent on the features, which remembers each sample's worst point.

    A round of an attack takes one long step from a fresh start, and then a short one from the worst
    point so far. Over a fit, that adds up to a long search with many restarts.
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

    def attack(self, scores: Effects, rows: Array, rounds: int) -> tuple[Array, Array]:
        evaluate = partial(_evaluate, self._upstream.measured(scores), self.labels[rows])
        origins, threat = self._inputs[rows], self._threat[rows]

        def stepped(start: _Trial, lengths: Array | float) -> Array:
            stride = threat.budget * lengths * direction(threat, start.points, start.gradient)
            return self._moved(rows, start.points - origins + stride)

        worst = evaluate(self._worst[rows], with_gradient=rounds > 0)
        for done in range(1, rounds + 1):
            coins, shares = self._rng.random((2, len(rows), 1))
            fresh = evaluate(self._moved(rows, self._edge(rows) * (coins < 0.5)))
            worst = _worse(worst, evaluate(stepped(fresh, LONGEST_STEP)))
            refined = stepped(worst, (0.5 + shares) / done)
            worst = _worse(worst, evaluate(refined, with_gradient=done < rounds))
        self._worst[rows] = worst.points
        return worst.points, worst.scores


class _Trial(NamedTuple):
    """Points with their scores, their cross-entropy (N, 1), and its gradient in the features."""

    points: Array
    scores: Array
    losses: Array
    gradient: Array


def _worse(first: _Trial, second: _Trial) -> _Trial:
    chosen = second.losses > first.losses
    return _Trial(*(np.where(chosen, new, old) for old, new in zip(first, second, strict=True)))


def _evaluate(
    measured: Evaluation, labels: Array, points: Array, *, with_gradient: bool = True
) -> _Trial:
    scores, losses, gradient = [], np.empty((len(points), 1)), np.zeros(points.shape)
    for rows in measured.chunks(points):
        values, pull = measured.linearize(points[rows])
        losses[rows, 0], slopes = cross_entropy(values, labels[rows])
        scores.append(values)
        if with_gradient:
            gradient[rows] = pull(slopes)
    return _Trial(points, np.concatenate(scores), losses, gradient)
