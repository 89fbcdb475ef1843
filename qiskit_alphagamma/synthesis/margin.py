"""The measurement that maximises the margin objective.

Pure states are first tried on factors of the effects. Douglas–Rachford splitting takes all else,
and whatever that leaves. See "The margin objective" in docs/theory-synthesis.md.
"""

from collections.abc import Generator
from contextlib import closing, suppress

import numpy as np

from ..operators.arrays import Array, dagger
from ..progress import progress_bar
from .acceleration import Anderson
from .margin_factors import factor_steps
from .overlaps import OverlapSketch
from .povm import (
    TARGET_GAP,
    Solution,
    hermitian_part,
    normalized,
    one_blas_thread,
    onto_simplex,
    pack,
    positive_part,
    success_bound,
    unpack,
)
from .samples import Margin

_STEPS_PER_CHECK = 10
_MAX_CHECKS = 1000
# A large problem gets fewer checks: this many multiplications, or else the least number.
_MAX_WORK = 1e12
_MIN_CHECKS = 100
# Below this dimension, splitting is the quicker.
_LEAST_FACTORED_DIM = 24
# The factors are given up once this many checks have not halved the gap.
_PATIENCE = 4


def maximize_margin(
    margin: Margin, start: Array, tolerance: float = TARGET_GAP, *, progress: bool = False
) -> Solution:
    """The best measurement, searched from `start`, which is kept if it is within `tolerance`."""
    best, gaps = Solution(start, margin.value(start), margin.target), list[float]()
    candidates = _candidates(margin, start, gaps)
    with progress_bar("fit", None, progress) as bar, closing(candidates):
        for povm, rivals, dual in candidates:
            if povm is not start and (reached := margin.value(povm)) > best.value:
                best = Solution(povm, reached, best.bound)
            if best.gap > tolerance:
                constant, slopes = margin.majorant(rivals)
                bound = min(best.bound, constant + success_bound(slopes, dual))
                best = Solution(best.point, best.value, bound)
            if best.gap <= tolerance:
                break
            gaps.append(best.gap)
            bar.set_postfix_str(f"gap {best.gap:.1e}", refresh=False)
            bar.update()
    return best


def _candidates(
    margin: Margin, start: Array, gaps: list[float]
) -> Generator[tuple[Array, Array, Array], None, None]:
    """Measurements with their rivals and dual guesses. The caller adds to `gaps` after each."""
    states = margin.samples.states
    rivals = np.eye(len(start))[margin.losses(margin.samples.expectations(start)).argmax(axis=1)]
    slopes = margin.majorant(rivals)[1]
    povm, dual = start, hermitian_part((slopes @ start).sum(axis=0))
    yield povm, rivals, dual
    known = None
    if states.ndim == 2 and states.shape[1] >= _LEAST_FACTORED_DIM:
        # A step that makes the factors' columns dependent ends the attempt.
        with suppress(np.linalg.LinAlgError), one_blas_thread():
            for povm, rivals, dual in factor_steps(margin, start, gaps):
                yield povm, rivals, dual
                known = rivals, dual
                if len(gaps) > _PATIENCE and gaps[-1] > gaps[-1 - _PATIENCE] / 2:
                    break
    splitting, rebalance_at = _Splitting(margin, povm, slopes, known), 2
    for check in range(1, _allowed_checks(margin) + 1):
        for _ in range(_STEPS_PER_CHECK):
            splitting.step()
        yield splitting.measurement(), splitting.rivals, splitting.dual()
        if check >= rebalance_at:
            rebalance_at = check * 3 // 2
            splitting.rebalance()


def _allowed_checks(margin: Margin) -> int:
    count, dim = margin.samples.states.shape[:2]
    work = _STEPS_PER_CHECK * len(margin.offsets) * dim**2 * (3 * count + 30 * dim)
    return min(_MAX_CHECKS, max(_MIN_CHECKS, int(_MAX_WORK / work)))


class _Splitting:
    """The iterate, in coordinates X_k = T (N_k − I/K) T and q_ik = √w_i (p_ik − 1/K).

    One half-step makes the effects N_k positive and takes a proximal step on the hinge loss of the
    scores p_ik. The other restores Σ N_k = I and p_ik = Tr[N_k ρ_i]. `slopes` set the first step
    size, and `known` rivals and a dual guess are where the multipliers start.

    T is the fourth root of the mean state, on its support. Real data lies close to a few
    directions, and this spreads its ill-conditioning evenly over primal and dual.
    """

    def __init__(
        self, margin: Margin, start: Array, slopes: Array, known: tuple[Array, Array] | None
    ) -> None:
        self._margin = margin
        samples, classes = margin.samples, len(start)
        span, mean = samples.span(), samples.sums(samples.weights[:, None])[0]
        values, columns = np.linalg.eigh(dagger(span) @ mean @ span)
        columns, scales = span @ columns, (abs(values) + 1e-8) ** 0.25
        self._stretch, self._shrink = columns * scales, columns / scales
        self._samples = samples.transformed(dagger(self._shrink))
        self._sketch = OverlapSketch(self._samples)
        self._roots = np.sqrt(samples.weights)[:, None]
        self._uniform = np.diag(scales**2) / classes

        effects = dagger(self._stretch) @ start @ self._stretch - self._uniform
        scores = self._scores(effects)
        self._zero = np.zeros_like(scores)
        self._reference = self._halves = (effects, np.zeros_like(effects), scores, self._zero)
        self._multipliers = self._zero
        pull = np.linalg.norm(dagger(self._shrink) @ slopes @ self._shrink)
        self._effect_step = float((np.linalg.norm(effects) + 1e-2) / (pull + 1e-2))
        self._score_step = float(np.clip(margin.target, 0.01, 1))
        if known is not None:
            slack = dagger(self._shrink) @ (margin.majorant(known[0])[1] - known[1]) @ self._shrink
            score_dual = self._roots * (known[0] - margin.own)
            self._reference = self._halves = (effects, slack, scores, score_dual)
            self._multipliers = -self._effect_step * score_dual
        self._restart()

    def _restart(self) -> None:
        effects, effect_dual, scores, score_dual = self._halves
        self._ratio = self._score_step / self._effect_step
        self._point = self._join(
            effects + self._effect_step * effect_dual,
            scores + self._score_step * score_dual,
            self._multipliers,
        )
        self._anderson = Anderson(self._point.size, memory=20)

    def _join(self, effects: Array, scores: Array, multipliers: Array) -> Array:
        """One vector, in the norm in which a step does not expand."""
        scaled = scores / np.sqrt(self._ratio), multipliers * np.sqrt(self._sketch.remainder)
        return np.concatenate([pack(effects), *scaled], axis=None)

    def _split(self, point: Array) -> tuple[Array, Array, Array]:
        like = self._halves[0]
        scores, multipliers = point[like.size :].reshape(2, *self._zero.shape)
        return (
            unpack(point[: like.size].reshape(like.shape), like.dtype.kind != "c"),
            scores * np.sqrt(self._ratio),
            multipliers / np.sqrt(self._sketch.remainder),
        )

    # Effects and scores sum to zero over the classes, so the last class is never computed.
    def _scores(self, effects: Array) -> Array:
        scores = self._roots * self._samples.expectations(effects[:-1])
        return np.column_stack([scores, -scores.sum(axis=1)])

    def _sums(self, multipliers: Array) -> Array:
        sums = self._samples.sums(self._roots * multipliers[:, :-1])
        return np.concatenate([sums, -sums.sum(axis=0, keepdims=True)])

    def step(self) -> None:
        margin = self._margin
        raw_effects, raw_scores, multipliers = self._split(self._point)
        effects = positive_part(raw_effects + self._uniform) - self._uniform
        pressure = (raw_scores / self._roots + margin.thresholds) / self._score_step
        self.rivals = onto_simplex(pressure + margin.own)
        score_dual = self._roots * (self.rivals - margin.own)
        scores = raw_scores - self._score_step * score_dual
        self._halves = effects, (raw_effects - effects) / self._effect_step, scores, score_dual

        mirrored, mirrored_scores = 2 * effects - raw_effects, 2 * scores - raw_scores
        self._excess = mirrored.mean(axis=0)
        mirrored -= self._excess
        mirrored_scores -= mirrored_scores.mean(axis=1, keepdims=True)
        # One preconditioned step towards the projection's multipliers is enough: with a sketch
        # that lies above the overlaps, it is the exact projection of a lifted problem.
        multipliers = multipliers - multipliers.mean(axis=1, keepdims=True)
        reached = self._scores(mirrored + self._sums(multipliers)) + self._ratio * multipliers
        self._multipliers = multipliers + self._sketch.solve(mirrored_scores - reached, self._ratio)
        image = self._join(
            raw_effects + mirrored + self._sums(self._multipliers) - effects,
            raw_scores + mirrored_scores - self._ratio * self._multipliers - scores,
            self._multipliers,
        )
        self._point = self._anderson.propose(self._point, image)

    def rebalance(self) -> None:
        """Move each step size towards the distance its primal moved over that of its dual."""
        pairs = zip(self._halves, self._reference, strict=True)
        moved = np.array([np.linalg.norm(new - old) for new, old in pairs]) + 1e-14
        self._reference = self._halves
        steps = np.array([self._effect_step, self._score_step])
        factors = np.clip(np.sqrt(moved[::2] / moved[1::2] / steps), 0.2, 5)
        if abs(np.log(factors)).max() > 0.3:
            self._effect_step, self._score_step = steps * factors
            self._multipliers = self._multipliers * factors[0]
            self._restart()

    def measurement(self) -> Array:
        parts = self._shrink @ (self._halves[0] + self._uniform) @ dagger(self._shrink)
        # This also gives each class 1/K off the support.
        return normalized(parts)

    def dual(self) -> Array:
        """The multiplier of Σ N_k = I, which is the guess for `success_bound`."""
        return self._stretch @ self._excess @ dagger(self._stretch) / self._effect_step
