"""What the robust fit needs of an attacker, and what it learns from the states beforehand.

The symbols are those of "The robust objective" in docs/theory-synthesis.md.
"""

from __future__ import annotations

from typing import Protocol

import numpy as np

from ..operators.arrays import Array, intensities, one_hot
from ..operators.effects import Effects
from ..operators.span import orthonormal_span
from ..operators.states import weighted_sums
from .scores import Sums

# The most samples whose states are looked at, and the most entries that those may have.
_MAX_PROBES, _MAX_PROBE_ENTRIES = 512, 2**26
_MAX_MIXED_PROBES = 32


class Adversary(Protocol):
    """Moves samples within a threat model. Its points are opaque to the fit."""

    #: Class indices, and positive weights that sum to 1.
    labels: Array
    weights: Array
    num_classes: int
    #: The dimension of the states that reach the channel.
    dim: int

    def probes(self, rows: Array) -> Array:
        """Points (2, rows, …): the samples, and a point at the edge of each one's reach."""

    def attack(self, scores: Effects, rows: Array, rounds: int) -> tuple[Array, Array]:
        """Allowed points at which `scores` have a high `cross_entropy`, and the scores there.

        The effort grows with `rounds`. With 0, the points are those of the last call.
        """

    def sums(self, points: Array, coefficients: Array) -> Sums:
        """Σ_i coefficients[i, k] ρ(points[i]), as the points' vectors or as a matrix for each k."""


def cross_entropy(scores: Array, labels: Array) -> tuple[Array, Array]:
    """Each row's loss −ln q_label for q = softmax(scores), and its gradient q − onehot(label)."""
    own = one_hot(labels, scores.shape[1])
    shifted = scores - scores.max(axis=1, keepdims=True)
    odds = np.exp(shifted)
    totals = odds.sum(axis=1)
    return np.log(totals) - shifted[own], odds / totals[:, None] - own


def survey(adversary: Adversary, rng: np.random.Generator) -> tuple[Array, Array, float]:
    """The mean ρ̄ of the states within reach, and their variance: the mean of ‖ρ − ρ̄‖².

    ρ̄ is given by eigenvectors as rows, and its eigenvalues, which descend.
    """
    weights, count = adversary.weights, min(_MAX_PROBES, _MAX_PROBE_ENTRIES // (2 * adversary.dim))
    keys = rng.exponential(size=len(weights)) / weights
    rows = np.argsort(keys)[: max(count, 4 * adversary.num_classes)]
    points = np.concatenate(adversary.probes(rows))
    # A draw by weight stands for the weights itself.
    shares = np.tile(weights[rows] if len(rows) == len(weights) else np.ones(len(rows)), 2)
    shares = shares[:, None] / shares.sum()
    states = np.concatenate([part for part, _ in adversary.sums(points, shares)])
    span = None
    if states.ndim == 2 and len(states) < adversary.dim:
        span, states = orthonormal_span(states, overwrite=True)
    mean = weighted_sums(states, shares)[0] if states.ndim == 2 else states.sum(axis=0)
    values, columns = np.linalg.eigh(mean)
    if states.ndim == 2:
        variance = 1 - values @ values
    else:
        few = points[:: -(-len(points) // _MAX_MIXED_PROBES), None]
        alone = (sum(part for part, _ in adversary.sums(one, np.ones((1, 1)))) for one in few)
        variance = np.mean([intensities(state - mean).sum() for state in alone])
    vectors = np.ascontiguousarray(columns.T[::-1])
    vectors = vectors if span is None else vectors @ span
    return vectors, np.maximum(values[::-1], 1e-15), max(float(variance), 1e-12)
