"""The margin objective on pure states, by the method of multipliers on factors of the effects.

The effects are N_k = U_k† U_k, where the stacked U_k have orthonormal columns and not many more
rows. See "The margin objective" in docs/theory-synthesis.md.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count

import numpy as np

from ..operators.arrays import Array, dagger, intensities, real_dot, with_precision
from .povm import hermitian_part, lifted, onto_simplex, orthonormal, times_triangle
from .quasi_newton import QuasiNewton
from .samples import Margin

_STEPS_PER_UPDATE, _UPDATES_PER_CHECK = 7, 11
# The hinge's smoothing, in units of the target.
_SMOOTHING = 0.2
# A rival is followed if it is within this many times the scores' last move of binding.
_WATCHED = 2.0
# A factor keeps this many rows beyond those with a squared length above the least share.
_LEAST_SHARE, _SPARE_ROWS = 1e-3, 2
# The first updates aim this much higher. If all samples can reach the target, they then pass it.
_FIRST_AIM = 1.04
# The unknown is U·diag(σ)^power for the mean state's eigenvalues σ, which evens out the curvature.
_PRECONDITIONING_POWER = 0.5
# The rows of each factor, over the greatest rank of the first effects.
_SPARE_RANK = 1.5
# Rows are dropped from this check on.
_FIRST_PRUNING = 2
# Steps are in single precision until a check leaves more than this share of the gap.
_SINGLE_PROGRESS = 0.7


def factor_steps(
    margin: Margin, start: Array, gaps: list[float]
) -> Iterator[tuple[Array, Array, Array]]:
    """Measurements from `start` on, each with its `Margin.majorant` rivals and a dual guess Y.

    The caller adds to `gaps` after each.
    """
    precision: type = np.float32
    search = _Search(Margin(margin.samples, _FIRST_AIM * margin.target, margin.offsets), start)
    for check in count():
        if check >= _FIRST_PRUNING:
            search.prune()
            if gaps[-1] > _SINGLE_PROGRESS * gaps[-2]:
                precision = np.float64
        search.set_precision(precision)
        for _ in range(_UPDATES_PER_CHECK):
            if search.update() > margin.target:
                break
        search.margin = margin
        yield search.measurement(), search.rivals, search.dual()


class _Search:
    """The iterate, in the eigenbasis of the mean state, largest eigenvalue first."""

    def __init__(self, margin: Margin, start: Array) -> None:
        samples, self.margin = margin.samples, margin
        values, columns = np.linalg.eigh(samples.sums(samples.weights[:, None])[0])
        kept = np.flatnonzero(values > 1e-15 * values[-1])[::-1]
        self._basis, self._weights = columns[:, kept], samples.weights[:, None]
        self._exact_states = samples.states @ self._basis.conj()
        shares, vectors = np.linalg.eigh(dagger(self._basis) @ start @ self._basis)
        rank = min(
            int(_SPARE_RANK * (shares > _LEAST_SHARE).sum(axis=1).max()) + _SPARE_ROWS, len(kept)
        )
        # A row that starts at zero would stay there.
        rows = dagger(vectors * np.sqrt(np.maximum(shares, 1e-2))[:, None])
        factors, self._ends = np.concatenate(rows[:, -rank:]), rank * np.arange(1, len(start))
        scales = (values[kept] / values[-1] + 1e-6) ** _PRECONDITIONING_POWER
        self._descent = QuasiNewton(factors * scales, 0.1 * float(np.linalg.norm(scales)))
        self._smoothing, self.rivals = _SMOOTHING * max(margin.target, 1e-4), margin.own
        self._move, self._scores = margin.target, samples.expectations(start)
        self._last: tuple[Array, tuple[Array, Array]] | None = None

    def prune(self) -> None:
        """Drop the rows that have died away, if they are many: they cost time, and die slowly."""
        kept = []
        blocks = np.split(self._factors, self._ends)
        for block, rows in zip(blocks, np.split(self._descent.point, self._ends), strict=True):
            shares, turn = np.linalg.eigh(block @ dagger(block))
            kept.append((dagger(turn) @ rows)[-(shares > _LEAST_SHARE).sum() - _SPARE_ROWS :])
        sizes = np.cumsum([len(rows) for rows in kept])
        if self._basis.shape[1] <= sizes[-1] < 0.9 * len(self._factors):
            self._ends = sizes[:-1]
            self._descent = QuasiNewton(np.concatenate(kept), 1e-3)

    def set_precision(self, precision: type) -> None:
        self._precision, self._states = precision, with_precision(self._exact_states, precision)
        self._descent.point = with_precision(self._descent.point, precision)
        self._look()

    def _orthonormal(self, point: Array) -> tuple[Array, Array]:
        """`orthonormal`, kept for the last point: an update ends and the next begins there."""
        if self._last is None or self._last[0] is not point:
            self._last = point, orthonormal(point)
        return self._last[1]

    def _look(self) -> None:
        """Score all samples, and pick the pairs of a sample and a class that the steps follow."""
        self._factors = self._orthonormal(self._descent.point)[0]
        amplitudes = intensities(self._states @ self._factors.T)
        scores = np.add.reduceat(amplitudes, [0, *self._ends], axis=1)
        self._losses = self.margin.losses(scores)
        self._move = max(self._move / 2, abs(scores - self._scores).max())
        self._scores = scores
        own, top = self.margin.own > 0, self._losses.max(axis=1, keepdims=True)
        near = (self._losses > top - _WATCHED * self._move) | (self.rivals > 0)
        self._watched = (near | own) & (near & ~own).any(axis=1, keepdims=True)
        self._members = [self._states[column] for column in self._watched.T]

    def _next_rivals(self, losses: Array) -> Array:
        return onto_simplex(self.rivals + losses / self._smoothing)

    def _lagrangian(self, point: Array) -> tuple[float, Array]:
        """The hinge loss, smoothed around the present `rivals`, and its gradient."""
        margin, watched = self.margin, self._watched
        factors, inverse = self._orthonormal(point)
        probabilities, blocks = np.zeros(watched.shape), np.split(factors, self._ends)
        amplitudes = [states @ block.T for states, block in zip(self._members, blocks, strict=True)]
        probabilities.T[watched.T] = np.concatenate([real_dot(a, a) for a in amplitudes])
        losses = np.where(watched, margin.losses(probabilities), margin.own - 1)
        rivals = self._next_rivals(losses)
        terms = rivals * losses - self._smoothing / 2 * (rivals - self.rivals) ** 2
        slopes = (2 * self._weights * (rivals - margin.own)).astype(self._precision)
        parts = zip(amplitudes, self._members, slopes.T, watched.T, strict=True)
        gradient = np.concatenate([(a.T.conj() * c[rows]) @ z for a, z, c, rows in parts]).conj()
        # The derivative of the QR factorisation.
        upper = np.triu(dagger(factors) @ gradient)
        normal = upper + dagger(upper) - np.diag(upper.diagonal().real)
        return float((self._weights * terms).sum()), times_triangle(
            gradient - factors @ normal, inverse
        )

    def update(self) -> float:
        """Take some steps and move the multipliers. Give the least lead, up to the target."""
        self._descent.descend(self._lagrangian, _STEPS_PER_UPDATE)
        self._look()
        self.rivals = self._next_rivals(self._losses)
        return self.margin.target - float(self._losses.max())

    def measurement(self) -> Array:
        # Orthonormalising once more removes the rounding error of the search.
        blocks = np.split(orthonormal(with_precision(self._factors, np.float64))[0], self._ends)
        cores = np.stack([dagger(block) @ block for block in blocks])
        return lifted(cores, self._basis, np.full(len(cores), 1 / len(cores)))

    def dual(self) -> Array:
        """The Hermitian part of Σ_k B_k N_k, for the operators B_k of `Margin.majorant`."""
        slopes = self._weights * (self.margin.own - self.rivals)
        total = np.zeros((), self._states.dtype)
        for block, column in zip(np.split(self._factors, self._ends), slopes.T, strict=True):
            states = self._states[column != 0]
            total = total + (states.T * column[column != 0]) @ (states @ block.T).conj() @ block
        return self._basis @ hermitian_part(total) @ dagger(self._basis)
