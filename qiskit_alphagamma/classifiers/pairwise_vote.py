"""One-against-one voting as a continuous function, whose largest class is the vote's winner.

Each of the P pairs of classes j < k has a *ballot*, a number that is positive where it votes for
k. Equal votes go to the first class, unless P more ballots follow, which break the ties of the same
pairs. docs/kernels.md derives the formula for a duel.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from ..inputs import ColumnNames
from ..operators.arrays import Array, chunks
from .scorer import Cotangent, Scorer


@cache
def _duels(count: int) -> tuple[Array, Array, Array]:
    """For each class c and each rival k: the pair (c, k), the other pairs of either, and c < k.

    A pair p is numbered p where its ballot favours c, and p + P where its negative does.
    """
    first, second = np.triu_indices(count, 1)
    pair = np.zeros((count, count), int)
    pair[second, first], pair[first, second] = np.arange(2 * len(first)).reshape(2, -1)
    duels = [(c, k) for c in range(count) for k in range(count) if c != k]
    sides = [
        [p for j in range(count) if j not in (c, k) for p in (pair[c, j], pair[j, k])]
        for c, k in duels
    ]
    own, rival = np.transpose(duels)
    return pair[own, rival], np.array(sides), own < rival


def _deciding(ballots: Array, count: int) -> tuple[Array, Array]:
    """For each row and class, the ballot that is its standing, and the sign that it has there."""
    direct, sides, is_first = _duels(count)
    num_pairs = len(direct) // 2
    # Only the order of the ballots matters, so their ranks say which one decides.
    parts = np.split(ballots, ballots.shape[1] // num_pairs, axis=1)
    order = np.hstack([sign * part for part in parts for sign in (1, -1)]).argsort(axis=1)
    ranks = order.argsort(axis=1)
    top, bottom = order.shape[1], -1
    # best[..., m] is the m-th best of the other pairs, so it is positive where m are in favour.
    best = np.pad(
        -np.sort(-ranks[:, sides], axis=2),
        ((0, 0), (0, 0), (1, 2)),
        constant_values=((0, 0), (0, 0), (top, bottom)),
    )
    draws, wins = (
        np.maximum(np.minimum(ranks[:, direct], best[..., m - 1]), best[..., m + 1])
        for m in (count - 2, count - 1)
    )
    tie = ranks[:, direct + 2 * num_pairs] if len(parts) > 1 else np.where(is_first, top, bottom)
    duels = np.maximum(wins, np.minimum(draws, tie)).reshape(len(ballots), count, -1)
    block, pair = np.divmod(np.take_along_axis(order, duels.min(axis=2), axis=1), num_pairs)
    return block // 2 * num_pairs + pair, 1 - 2 * (block % 2)


def standings(ballots: Array, count: int) -> Array:
    """For each of `count` classes, a number that is positive exactly where it wins, shape (N, K).

    The winner keeps the vote while all ballots of at least that size keep their signs.
    """
    result = np.empty((len(ballots), count))
    for rows in chunks(len(ballots), count**3):
        index, sign = _deciding(ballots[rows], count)
        result[rows] = sign * np.take_along_axis(ballots[rows], index, axis=1)
    return result


def ballots_of(outcomes: Array) -> Array:
    """Each ballot, from -1 to 1, given the probabilities of `PairwiseVote.measurement`."""
    return (outcomes[:, 1::2] - outcomes[:, ::2]) * (outcomes.shape[1] // 2)


@dataclass(frozen=True, eq=False)
class PairwiseVote(Scorer):
    """The softmax of K times the standings. That factor keeps a small lead above the standing."""

    #: Draws a ballot b uniformly, and measures it: against is the outcome 2b, in favour 2b + 1.
    measurement: Scorer
    count: int
    feature_names: ColumnNames = None

    @property
    def num_classes(self) -> int:
        return self.count

    @property
    def num_features(self) -> int | None:
        return self.measurement.num_features

    def check_inputs(self, X: Any) -> Array:
        return self.measurement.check_inputs(X)

    def undefined(self, inputs: Array) -> Array:
        return self.measurement.undefined(inputs)

    def _softmax(self, standing: Array) -> Array:
        odds = np.exp(self.count * standing)
        return odds / odds.sum(axis=1, keepdims=True)

    def probabilities(self, inputs: Array) -> Array:
        ballots = ballots_of(self.measurement.probabilities(inputs))
        return self._softmax(standings(ballots, self.count))

    def gradient(self, inputs: Array, cotangent: Cotangent) -> tuple[Array, Array]:
        result, gradient = np.empty((len(inputs), self.count)), np.empty(inputs.shape)
        for rows in chunks(len(inputs), self.count**3):

            def pull(outcomes: Array, part: slice, start: int = rows.start) -> Array:
                where, ballots = slice(start + part.start, start + part.stop), ballots_of(outcomes)
                index, sign = _deciding(ballots, self.count)
                result[where] = p = self._softmax(sign * np.take_along_axis(ballots, index, axis=1))
                weighted = cotangent(p, where) * p
                slopes = self.count * sign * (weighted - p * weighted.sum(axis=1, keepdims=True))
                in_ballots = np.zeros(ballots.shape)
                np.add.at(in_ballots, (np.arange(len(p))[:, None], index), slopes)
                return np.kron(in_ballots * ballots.shape[1], [-1, 1])

            gradient[rows] = self.measurement.gradient(inputs[rows], pull)[1]
        return result, gradient
