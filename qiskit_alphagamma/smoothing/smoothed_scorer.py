"""The vote of a scorer over noisy copies of each input."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..classifiers.scorer import STEEPEST, Cotangent, Scorer
from ..inputs import ColumnNames
from ..operators.arrays import Array, chunks, leads
from ..operators.effects import Pullback
from ..operators.tolerances import TIE_TOLERANCE
from ..statistics import top_two
from .feature_noise import FeatureNoise, Purpose

#: The chance that a vote which does not abstain names another class than endless draws would.
VOTE_RISK = 1e-3
# A close vote is held again with these multiples of its draws.
_ROUNDS = 1, 4, 16
# Draws are made this many at a time, and a gradient averages over one such block.
_BLOCK = 64
# A soft vote's temperature, as a share of the root mean square of the leads.
_SOFTNESS = 0.25


@dataclass(frozen=True, eq=False)
class SmoothedScorer(Scorer):
    """The share of draws of `noise` in which each class of `base` wins.

    A draw that ties, or that `base` cannot score, is void. Every input meets the same draws, in
    opposite pairs, so that an answer is a function of the input alone.
    """

    base: Scorer
    noise: FeatureNoise
    draws: int
    seed: int
    feature_names: ColumnNames = None

    sampling_error = 2 / math.sqrt(_BLOCK)

    @property
    def num_classes(self) -> int:
        return self.base.num_classes

    @property
    def num_features(self) -> int:
        return len(self.noise.scale)

    def undefined(self, inputs: Array) -> Array:
        return self.base.undefined(inputs)

    def check_inputs(self, X: Any) -> Array:
        inputs = self.base.check_inputs(X)
        if (undefined := self.undefined(inputs).any(axis=1)).any():
            # Scoring the rows up to that one raises the error that names its cause.
            self.base.probabilities(inputs[: undefined.argmax() + 1])
        return inputs

    def probabilities(self, inputs: Array) -> Array:
        return self.shares(inputs)[0]

    def shares(self, inputs: Array) -> tuple[Array, Array]:
        """The shares (N, K), with void draws split evenly; and where they are too close to call."""
        counts, totals = np.zeros((len(inputs), self.num_classes)), np.zeros((len(inputs), 1))
        close, rng, done = np.arange(len(inputs)), Purpose.PREDICTION.generator(self.seed), 0
        surprise = math.log(len(_ROUNDS) * (self.num_classes - 1) / VOTE_RISK)
        for multiple in _ROUNDS:
            while done < multiple * self.draws and len(close):
                normals = self._pairs(rng)
                for rows in chunks(len(close), normals.size):
                    copies = self.noise.copies(inputs[close[rows]], normals)
                    counts[close[rows]] += self._tally(copies)
                done += _BLOCK
            totals[close] = done
            # Hoeffding's bound for done/2 independent pairs, each worth from −2 to 2 votes.
            second, first = top_two(counts[close])
            close = close[first - second <= math.sqrt(4 * done * surprise)]
        void = (totals - counts.sum(axis=1, keepdims=True)) / self.num_classes
        return (counts + void) / totals, np.isin(np.arange(len(inputs)), close)

    def counts(self, inputs: Array, draws: int, rng: np.random.Generator) -> Array:
        """The votes (N, K) of `draws` independent draws for each input."""
        counts = np.zeros((len(inputs), self.num_classes), int)
        for block in chunks(draws, self.num_features):
            size = block.stop - block.start
            for rows in chunks(len(inputs), size * self.num_features):
                counts[rows] += self._tally(self.noise.draw(inputs[rows], size, rng))
        return counts

    def gradient(self, inputs: Array, cotangent: Cotangent) -> tuple[Array, Array]:
        """A vote has no slope, so this is of a soft one: the mean of softmax(p/τ) over a block.

        τ follows the size of each sample's leads, so faint probabilities hide nothing.
        """
        shares, gradient = np.empty((len(inputs), self.num_classes)), np.empty(inputs.shape)
        for rows in chunks(len(inputs), self._first_block.size):
            copies = self.noise.copies(inputs[rows], self._first_block)
            values, pull = self._linearize(copies)
            winner = values.mean(axis=1).argmax(axis=1).repeat(_BLOCK)
            lead = leads(values.reshape(len(winner), -1), winner).reshape(-1, _BLOCK, 1)
            tau = _SOFTNESS * np.sqrt(np.mean(lead**2, axis=1, keepdims=True)) + TIE_TOLERANCE
            soft = np.exp((values - values.max(axis=2, keepdims=True)) / tau)
            soft /= soft.sum(axis=2, keepdims=True)
            shares[rows] = soft.mean(axis=1)
            wanted = cotangent(shares[rows], rows)[:, None]
            pulled = soft * (wanted - np.vecdot(wanted, soft)[..., None]) / tau
            # A feature that the bounds hold does not follow the input.
            free = (copies > self.noise.low) & (copies < self.noise.high) | (self.noise.scale == 0)
            gradient[rows] = np.mean(np.nan_to_num(pull(pulled)) * free, axis=1)
        return shares, gradient

    def training_copies(self, inputs: Array, draws: int, rng: np.random.Generator) -> Array:
        """`draws` noisy copies of each input in turn, (N·draws, F). A void one is the input."""
        copies = self.noise.draw(inputs, draws, rng).reshape(-1, self.num_features)
        void = np.flatnonzero(self.undefined(copies).any(axis=1))
        copies[void] = inputs[void // draws]
        return copies

    @cached_property
    def _first_block(self) -> Array:
        return self._pairs(Purpose.PREDICTION.generator(self.seed))

    def _pairs(self, rng: np.random.Generator) -> Array:
        normals = rng.standard_normal((_BLOCK // 2, self.num_features))
        return np.concatenate([normals, -normals])

    def _is_valid(self, copies: Array) -> Array:
        """Which of the `copies` (N, D, F) the base can score."""
        undefined = self.undefined(copies.reshape(-1, self.num_features))
        valid = ~undefined.any(axis=1) if undefined.any() else np.ones(len(undefined), bool)
        return valid.reshape(copies.shape[:2])

    def _even(self, copies: Array) -> Array:
        return np.full((*copies.shape[:2], self.num_classes), 1 / self.num_classes)

    def _scores(self, copies: Array) -> Array:
        """The base's probabilities (N, D, K), all equal where it has none."""
        if (valid := self._is_valid(copies)).all():
            points = copies.reshape(-1, self.num_features)
            return self.base.probabilities(points).reshape(*valid.shape, -1)
        values = self._even(copies)
        if valid.any():
            values[valid] = self.base.probabilities(copies[valid])
        return values

    def _base_gradient(self, copies: Array, coefficients: Array) -> tuple[Array, Array]:
        """`_scores`, and the gradients (N, D, F) for the `coefficients` (N, D, K)."""
        values, slopes = self._even(copies), np.zeros(copies.shape)
        if (valid := self._is_valid(copies)).any():
            own = coefficients[valid]
            values[valid], slopes[valid] = self.base.gradient(copies[valid], lambda _, r: own[r])
        return values, slopes

    def _linearize(self, copies: Array) -> tuple[Array, Pullback]:
        if self.num_classes > 2:
            return self._scores(copies), lambda c: self._base_gradient(copies, c)[1]
        # Every gradient is a multiple of that of the second class, so one run gives all.
        values, slopes = self._base_gradient(copies, np.tile([0.0, 1.0], (*copies.shape[:2], 1)))
        finite = np.nan_to_num(slopes, posinf=STEEPEST, neginf=-STEEPEST)
        return values, lambda c: np.diff(c) * finite

    def _tally(self, copies: Array) -> Array:
        # With the classes first, every reduction runs over long rows.
        values = np.ascontiguousarray(np.moveaxis(self._scores(copies), 2, 0))
        wins = values >= values.max(axis=0) - TIE_TOLERANCE
        return np.count_nonzero(wins & (wins.sum(axis=0) == 1), axis=2).T
