"""Logistic regression on the same features, which gives an audit's figures a scale."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..classifiers.base import Classifier
from ..classifiers.scorer import Cotangent, Scorer
from ..classifiers.threat import Threat
from ..operators.arrays import Array, frozen, one_hot

# Taken off each difference of logits, beside the size of its terms.
_LOGIT_ALLOWANCE = 1e-9


@dataclass(frozen=True, eq=False)
class _Softmax(Scorer):
    """The softmax of the logits `slopes` (K, F) · x + `offsets`."""

    slopes: Array
    offsets: Array

    @property
    def num_classes(self) -> int:
        return len(self.slopes)

    @property
    def num_features(self) -> int:
        return int(self.slopes.shape[1])

    def probabilities(self, inputs: Array) -> Array:
        from scipy.special import softmax

        return softmax(inputs @ self.slopes.T + self.offsets, axis=1)

    def gradient(self, inputs: Array, cotangent: Cotangent) -> tuple[Array, Array]:
        values = self.probabilities(inputs)
        coefficients = cotangent(values, slice(0, len(inputs)))
        # Centred on the likeliest class, so that a saturated probability keeps its slope.
        coefficients = coefficients - np.take_along_axis(coefficients, values.argmax(1)[:, None], 1)
        weighted = values * (coefficients - np.vecdot(coefficients, values)[:, None])
        return values, weighted @ self.slopes


class LogisticClassifier(Classifier):
    """scikit-learn's logistic regression on standardised `inputs`, which have every class."""

    def __init__(self, inputs: Array, indices: Array, classes: Array) -> None:
        from sklearn.linear_model import LogisticRegression
        from sklearn.preprocessing import StandardScaler

        if len(np.unique(indices)) < len(classes):
            raise ValueError("It needs samples of every class.")
        scaler = StandardScaler().set_output(transform="default").fit(inputs)
        fitted = LogisticRegression(max_iter=1000).fit(scaler.transform(inputs), indices)
        slopes = fitted.coef_ / scaler.scale_
        offsets = fitted.intercept_ - slopes @ scaler.mean_
        if len(classes) == 2:
            slopes, offsets = np.vstack([0 * slopes, slopes]), np.append(0, offsets)
        self._classes, self._softmax = classes, _Softmax(slopes, offsets)

    @property
    def classes(self) -> Array:
        return self._classes

    @property
    def _scorer(self) -> Scorer:
        return self._softmax

    def radii(self, inputs: Array, indices: Array, threat: Threat) -> Array:
        """The distance to the nearest boundary of class `indices[i]`, with no credit for bounds."""
        slopes, offsets = self._softmax.slopes, self._softmax.offsets
        logits, own = inputs @ slopes.T + offsets, one_hot(indices, len(slopes))
        sizes = 1 + (abs(inputs) @ abs(slopes.T) + abs(offsets)).max(axis=1, keepdims=True)
        gaps = logits[own][:, None] - logits - _LOGIT_ALLOWANCE * sizes
        steepness = threat.norm.dual_length((slopes[:, None] - slopes) * threat.scale)[indices]
        with np.errstate(divide="ignore", invalid="ignore"):
            radii = np.where(own, np.inf, np.where(gaps > 0, gaps / steepness, 0))
        return frozen(radii.min(axis=1))
