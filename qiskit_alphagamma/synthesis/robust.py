"""The measurement that is best against an attacker.

It maximises −Σ_i w_i max_x CE(H, x) − ridge·penalty(H) over the score operators H_k, where x
ranges over what the attacker can make of sample i and CE is the cross-entropy. See "The robust
objective" in docs/theory-synthesis.md.
"""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..operators.arrays import Array
from ..operators.effects import Effects
from ..operators.tolerances import FLOOR_TOLERANCE
from ..progress import progress_bar
from .adam import falling_rate
from .adversary import Adversary, cross_entropy, survey
from .downstream import Downstream, InfeasibleError
from .product_scores import ProductScores
from .reduction import Reduction, least_reducing_floor, required_reduction
from .robust_bound import Attacks, robust_bound
from .scores import Scores, SubspaceScores
from .synthesizer import Design

# The default ridge is this times the variance of the states, over the number of samples.
_RIDGE = 0.03
_BATCH = 96
# By default, there are enough epochs for both of these. Long states get half as many steps.
_LEAST_EPOCHS, _LEAST_STEPS, _LONG_STATE = 16, 72, 2**11
_FINAL_ROUNDS = 3
# The cross-entropy's curvature in the offsets is at most 1/2, so this rate never overshoots.
_OFFSET_RATE, _OFFSET_STEPS = 2.0, 30
# A direction is left out where the data's curvature is below this many times the ridge.
_NEGLIGIBLE_CURVATURE = 2
# Real directions cost a quarter as much, so more of them are always kept.
_LEAST_RANK, _LEAST_REAL_RANK, _MAX_RANK = 32, 256, 512
# The bound uses the attacks of the last half of the epochs, up to this many features in all.
_MAX_KEPT_ENTRIES = 2**24


@dataclass(frozen=True)
class RobustOptions:
    """The arguments of `AlphaGammaChannel` that have these names."""

    ridge: float | None
    epochs: int | None
    bases: int | None
    seed: int
    progress: bool


class _Descent(NamedTuple):
    #: The objective, under the strongest attack found.
    value: float
    attacks: list[Attacks]


class RobustSynthesizer:
    """Fits the scores once. α and γ then only set how far the effects are from an even guess."""

    def __init__(self, downstream: Downstream, adversary: Adversary, options: RobustOptions):
        self._downstream, count = downstream, adversary.num_classes
        rng = np.random.default_rng(options.seed)
        vectors, populations, variance = survey(adversary, rng)
        weights = adversary.weights
        ridge = options.ridge or _RIDGE * variance * float(weights @ weights)
        needed = np.count_nonzero(populations * populations[0] > _NEGLIGIBLE_CURVATURE * ridge)
        is_real = vectors.dtype.kind != "c"
        rank = min(max(int(needed), _LEAST_REAL_RANK if is_real else _LEAST_RANK), _MAX_RANK)
        basis = vectors[:rank].copy()
        del vectors

        batches = max(1, round(len(weights) / _BATCH))
        steps = _LEAST_STEPS if adversary.dim < _LONG_STATE else _LEAST_STEPS // 2
        epochs = [options.epochs or max(_LEAST_EPOCHS, -(-steps // batches))]
        forms: list[Scores] = [SubspaceScores(count, variance, ridge, basis, populations[:rank])]
        if options.bases:
            shape = options.bases, count, adversary.dim
            forms.append(ProductScores(shape, variance, ridge, rng, real=is_real))
            # The unrestricted fit is then only for the bound.
            epochs.insert(0, -(-epochs[0] // 2))
        with progress_bar("fit", sum(epochs) * batches, options.progress) as bar:
            runs = zip(forms, epochs, strict=True)
            found = [_descend(form, adversary, n, batches, rng, bar) for form, n in runs]
        self._scores, self._value = forms[-1], found[-1].value
        self._bound = robust_bound(adversary, found[0].attacks, basis, ridge)
        self._lowest = self._scores.lowest()

    def solvable_floor(self, alpha: float, floor: float) -> float:
        return least_reducing_floor(self._downstream, alpha, floor)

    def solve(self, alpha: float, floor: float) -> Design:
        """The channel with the largest leads that has these scores and keeps `floor`."""
        reduction, scores = required_reduction(self._downstream, alpha, floor), self._scores
        even = _even_guess(reduction, alpha)
        falling = self._lowest < 0
        contrast = float((even[falling] / -self._lowest[falling]).min()) if falling.any() else 0.0
        stage = reduction.channel(self._downstream, alpha, scores.measurement(even, contrast))
        temperature = reduction.spread * contrast
        value, gap = self._value, max(self._bound - self._value, 0.0)
        if not reduction.spread:
            # Only ties are feasible.
            value, gap = -float(np.log(len(even))), 0.0
        return Design(stage, value, gap, ridge=scores.ridge, temperature=temperature)


def _even_guess(reduction: Reduction, alpha: float) -> Array:
    """The distribution of outcomes under which all classes tie."""
    room = 1 / len(reduction.floors) - reduction.floors
    if not reduction.spread and room.min() >= -FLOOR_TOLERANCE:
        return np.full(len(room), 1 / len(room))
    if room.min() <= 0:
        raise InfeasibleError(
            f"alpha={alpha} leaves one of the {len(room)} classes a floor of "
            f'{reduction.floors.max():.4g}, and objective="robust" needs every floor below '
            f"1/{len(room)}. Raise alpha."
        )
    return room / room.sum()


def _descend(
    scores: Scores,
    adversary: Adversary,
    epochs: int,
    batches: int,
    rng: np.random.Generator,
    bar: Any,
) -> _Descent:
    """Alternate between an attack on a batch of samples and a step of `scores` against it."""
    labels, weights = adversary.labels, adversary.weights
    # A longer run takes shorter steps, so that its attacks and scores jump about less.
    pace = min(1.0, (2 * _LEAST_STEPS / (epochs * batches)) ** 0.5)
    kept: deque[Attacks] = deque()
    for epoch in range(epochs):
        parts, order = [], rng.permutation(len(labels))
        for number, rows in enumerate(np.array_split(order, batches)):
            points, values = adversary.attack(scores.rough_effects(), rows, rounds=1)
            slopes = cross_entropy(values, labels[rows])[1]
            parts.append((points, slopes))
            shares = weights[rows, None] * (len(labels) / len(rows))
            pull = (shares * slopes).sum(axis=0)
            rate = pace * falling_rate(epoch * batches + number, epochs * batches)
            centred = shares * (slopes - pull / shares.sum())
            coefficients = np.column_stack([centred, shares / shares.sum()])
            scores.descend(adversary.sums(points, coefficients), rate)
            scores.offsets -= _OFFSET_RATE * rate * pull
            bar.update()
        kept.append(Attacks(order, *map(np.concatenate, zip(*parts, strict=True))))
        if len(kept) > max(1, min(epochs // 2, _MAX_KEPT_ENTRIES // kept[0].points.size)):
            kept.popleft()
    return _Descent(_finish(scores, adversary, batches), list(kept))


def _finish(scores: Scores, adversary: Adversary, batches: int) -> float:
    """The objective under a longer attack, once any lagging offsets are fitted to all samples."""
    labels, weights = adversary.labels, adversary.weights

    def attacked(effects: Effects, rounds: int) -> Array:
        groups = np.array_split(np.arange(len(labels)), batches)
        return np.concatenate([adversary.attack(effects, rows, rounds)[1] for rows in groups])

    if scores.offsets_lag:
        values = attacked(scores.rough_effects(), 1) - scores.offsets
        for _ in range(_OFFSET_STEPS):
            slopes = cross_entropy(values + scores.offsets, labels)[1]
            scores.offsets -= _OFFSET_RATE * weights @ slopes
    attacked(scores.rough_effects(), _FINAL_ROUNDS)
    losses = cross_entropy(attacked(scores.effects(), 0), labels)[0]
    return -float(weights @ losses) - scores.ridge * scores.penalty()
