"""Class probabilities and their gradients: all that attacks and smoothing need of a model."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ..inputs import ColumnNames, check_columns, check_features
from ..operators.arrays import Array

#: Takes the probabilities of the samples in a slice to the coefficients c of the loss Σ_k c_k p_k.
Cotangent: TypeAlias = Callable[[Array, slice], Array]
#: Below this, a probability is rounding error.
LEAST_PROBABILITY = 1e-15
#: Stands for the infinite slope on the edge of an angle's domain. Its square does not overflow.
STEEPEST = 1e100


class Scorer(ABC):
    """Checked arrays in, arrays out, in bounded memory."""

    #: The columns of the DataFrame that it was trained on.
    feature_names: ColumnNames = None
    #: How far a lead from `gradient` may be from that of `probabilities`, where it is estimated.
    sampling_error: float = 0.0

    @property
    @abstractmethod
    def num_classes(self) -> int: ...

    @property
    @abstractmethod
    def num_features(self) -> int | None:
        """None where the inputs are states."""

    @abstractmethod
    def probabilities(self, inputs: Array) -> Array:
        """The class probabilities (N, K)."""

    @abstractmethod
    def gradient(self, inputs: Array, cotangent: Cotangent) -> tuple[Array, Array]:
        """The probabilities, and each sample's gradient of Σ_k c_k p_k in its features."""

    def undefined(self, inputs: Array) -> Array:
        """Which entries of `inputs` keep their row from being scored."""
        return np.zeros(inputs.shape, bool)

    def check_inputs(self, X: Any) -> Array:
        """Users' `X` as the array that the other methods take."""
        if self.feature_names:
            self.columns(X)
        return self._as_inputs(X)

    def columns(self, X: Any) -> ColumnNames:
        """The names of the features: its own, or else those of users' `X`. The two must agree."""
        return check_columns(X, self.num_features, self.feature_names)

    def _as_inputs(self, X: Any) -> Array:
        return check_features(X, self.require_features("This classifier"))

    def require_features(self, what: str) -> int:
        """The number of features, which `what` needs."""
        if (count := self.num_features) is None:
            raise ValueError(
                f"{what} works on features, and this classifier takes states as inputs. Use "
                'certify with metric="infidelity" for the closest states that change its labels.'
            )
        return count


def cross_entropy_cotangent(targets: Array, probabilities: Array) -> Array:
    """The derivative of -Σ targets·ln(probabilities) in the probabilities."""
    return targets / np.minimum(-probabilities, -LEAST_PROBABILITY)
