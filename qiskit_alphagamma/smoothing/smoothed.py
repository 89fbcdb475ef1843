"""`smooth`, and the classifier that it returns."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..arguments import check_integer, check_seed
from ..classifier import QuantumClassifier
from ..classifiers.base import Classifier, as_classifier, label_indices, scorer_of
from ..classifiers.sample_weights import sample_weights
from ..operators.arrays import Array
from ..operators.limits import require_memory
from .feature_noise import FeatureNoise, Purpose
from .smoothed_scorer import SmoothedScorer

MAX_DRAWS = 10**9
# A channel is fitted to at least this many noisy copies.
_FITTING_COPIES = 4000


@dataclass(frozen=True, eq=False, repr=False)
class SmoothedClassifier(Classifier):
    """The class that ``base`` names most often under Gaussian noise. `smooth` builds it.

    ``predict_proba`` gives each class's share of the votes.

    Attributes:
        base: The classifier that votes.
        draws: The votes behind an answer. A close vote takes up to 16 times as many.
        seed: Seeds those draws, which are the same for every input and every call.
    """

    base: Classifier
    _noise: FeatureNoise
    draws: int
    seed: int
    _remedy = "Its attribute base is the classifier that votes."

    @property
    def sigma(self) -> float:
        """The noise's standard deviation, before ``scale``."""
        return self._noise.sigma

    @property
    def scale(self) -> Array:
        """The factor on ``sigma`` for each feature."""
        return self._noise.scale

    @property
    def bounds(self) -> tuple[Array, Array]:
        """The least and the greatest value of each noisy feature."""
        return self._noise.low, self._noise.high

    @property
    def classes(self) -> Array:
        """The label of each column of `predict_proba`."""
        return self.base.classes

    @cached_property
    def _scorer(self) -> SmoothedScorer:
        base = scorer_of(self.base)
        return SmoothedScorer(base, self._noise, self.draws, self.seed, base.feature_names)

    def abstains(self, X: Any) -> Array:
        """Where the vote is too close to call, so that `predict` is only the likeliest guess.

        A sample has a chance of 0.001 at most of getting, without abstention, another label than
        endless draws would give it.
        """
        return self._scorer.shares(self._scorer.check_inputs(X))[1]

    def noisy_copies(self, X: Any, draws: int, *, seed: int | None = None) -> Array:
        """Independent draws of the noisy features, shape (N, draws, features).

        Raises:
            ValueError: If a copy is outside the domain of the encoding.
        """
        vote = self._scorer
        inputs, draws = vote.check_inputs(X), check_integer("draws", draws, 1)
        require_memory(3 * draws * inputs.nbytes, "The noisy copies", "Pass fewer draws.")
        copies = self._noise.draw(inputs, draws, Purpose.COPIES.generator(check_seed(seed)))
        if (undefined := vote.undefined(copies.reshape(-1, inputs.shape[1]))).any():
            row, column = np.argwhere(undefined)[0]
            raise ValueError(
                f"The noise takes X[{row // draws}, {column}] to where the encoding is undefined. "
                "Pass smooth the bounds of its domain."
            )
        return copies

    def with_noise(self, noise: Any, **placement: Any) -> SmoothedClassifier:
        """The same vote, of ``base.with_noise(noise, **placement)``."""
        if not hasattr(self.base, "with_noise"):
            raise TypeError(f"The base {self.base!r} has no circuit to attach noise to.")
        return replace(self, base=self.base.with_noise(noise, **placement))

    def __repr__(self) -> str:
        return f"<SmoothedClassifier: sigma={self.sigma:g}, {self.draws} draws of {self.base!r}>"


def smooth(
    clf: Classifier,
    sigma: float,
    *,
    scale: Any = None,
    bounds: Any = None,
    draws: int = 1024,
    seed: int | None = 0,
) -> SmoothedClassifier:
    """The classifier that adds Gaussian noise to the features, and lets the draws vote.

    ``certify(smoothed, X, y, metric="l2")`` proves its radii, whatever ``clf`` is. They reach about
    three times ``sigma``, and a larger ``sigma`` costs clean accuracy. `train` and
    `AlphaGammaChannel` take the smoothed classifier too, and then fit under its noise.

    Args:
        clf: Any classifier that takes features.
        sigma: The noise's standard deviation, in the units of the features.
        scale: A factor on ``sigma`` for each feature.
        bounds: ``(low, high)``, each a number or one for each feature. Noisy features are clipped
            to them. Without them, a draw outside the domain of the encoding votes for no class.
        draws: The votes behind an answer, rounded up to a multiple of 64.
        seed: Seeds them. None draws a seed that an attacker cannot know.
    """
    clf = probe = as_classifier(clf)
    if isinstance(clf, QuantumClassifier) and clf.weights is None:
        probe = clf.with_weights(np.zeros(len(clf.weight_params)))
    scorer = scorer_of(probe)
    count = scorer.require_features("Smoothing")
    noise = FeatureNoise.check(sigma, scale, bounds, count, scorer.feature_names)
    draws = check_integer("draws", draws, 1, MAX_DRAWS)
    return SmoothedClassifier(clf, noise, draws, check_seed(seed))


def base_of(clf: Any) -> Any:
    """The classifier that votes in a smoothed one, and any other as it is."""
    return clf.base if isinstance(clf, SmoothedClassifier) else clf


def smoothed_scorer_of(smoothed: SmoothedClassifier) -> SmoothedScorer:
    return smoothed._scorer


def fitting_copies(
    smoothed: SmoothedClassifier, X: Any, y: Any, sample_weight: Any
) -> tuple[Array, Array, Array]:
    """Noisy copies of users' samples to fit the base on, with their labels and weights."""
    scorer = smoothed._scorer
    inputs = scorer.check_inputs(X)
    indices = label_indices(smoothed, y, len(inputs))
    weights = sample_weights(indices, smoothed.classes, None, sample_weight)
    draws = math.ceil(_FITTING_COPIES / len(inputs))
    copies = scorer.training_copies(inputs, draws, Purpose.FITTING.generator(smoothed.seed))
    return copies, smoothed.classes[indices].repeat(draws), weights.repeat(draws)
