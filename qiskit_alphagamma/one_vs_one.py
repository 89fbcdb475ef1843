"""The public face of a kernel classifier of several classes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from .classifier import QuantumClassifier, model_of, specification_of, updated
from .classifiers.base import Classifier
from .classifiers.pairwise_vote import PairwiseVote, ballots_of
from .classifiers.readout import Readout
from .operators.arrays import Array, index_bits
from .operators.kernel_effects import KernelEffects


@dataclass(frozen=True, eq=False, repr=False)
class OneVsOneClassifier(Classifier):
    """A vote among quantum classifiers, one for each pair of classes. It is immutable.

    `QuantumClassifier.from_qiskit_ml` gives it for a ``QSVC`` of three classes or more. Labels,
    attacks and certificates are those of the vote, with the source's rule for ties.
    `predict_proba` is no measurement: it is a continuous score that is largest for the winner.
    """

    #: Draws one of the vote's ballots, and measures it. Its readout holds `KernelEffects`.
    _measurement: QuantumClassifier
    _classes: Array
    #: The norm of each ballot's observable.
    _scales: Array
    #: The source's `decision_function_shape`.
    _shape: str
    _remedy = "A vote is not one measurement. Its method pair gives the classifier of two labels."

    @property
    def classes(self) -> Array:
        """The label of each column of `predict_proba`."""
        return self._classes

    @cached_property
    def _scorer(self) -> PairwiseVote:
        model = model_of(self._measurement)
        return PairwiseVote(model, self.num_classes, model.feature_names)

    @property
    def num_classes(self) -> int:
        """The number of classes."""
        return len(self._classes)

    @property
    def num_features(self) -> int | None:
        """The width of X."""
        return self._measurement.num_features

    @property
    def num_qubits(self) -> int:
        """The width of the feature map."""
        return self._measurement.num_qubits

    def pair(self, first: Any, second: Any) -> QuantumClassifier:
        """The classifier that decides between two labels, with the vote's noise."""
        labels = self._classes.tolist()
        if first == second or first not in labels or second not in labels:
            raise ValueError(f"first={first!r} and second={second!r} must be two of {labels}.")
        ends = tuple(sorted(map(labels.index, (first, second))))
        return ballot_of(self, _pairs(self).index(ends))

    def decision_function(self, X: Any) -> Array:
        """The source's scores, in its ``decision_function_shape``.

        For ``"ovo"`` they are each pair's decision, positive for its first class. For ``"ovr"``
        they are each class's votes plus s/(3|s| + 3), where s sums the decisions in its favour.
        """
        ballots = ballots_of(self._measurement.predict_proba(X)) * self._scales
        decisions = -ballots[:, : len(_pairs(self))]
        if self._shape == "ovo":
            return decisions
        first, second = np.eye(self.num_classes)[np.transpose(_pairs(self))]
        sums = decisions @ (first - second)
        return (decisions >= 0) @ first + (decisions < 0) @ second + sums / (3 * abs(sums) + 3)

    def with_noise(self, noise: Any, **placement: Any) -> OneVsOneClassifier:
        """This vote with the same noise in every pair, as in `QuantumClassifier.with_noise`."""
        return replace(self, _measurement=self._measurement.with_noise(noise, **placement))

    def without_noise(self) -> OneVsOneClassifier:
        """This vote with no noise attached."""
        return replace(self, _measurement=self._measurement.without_noise())

    def with_preprocessing(self, transformer: Any) -> OneVsOneClassifier:
        """This vote on raw inputs, as in `QuantumClassifier.with_preprocessing`."""
        return replace(self, _measurement=self._measurement.with_preprocessing(transformer))

    def __repr__(self) -> str:
        return (
            f"<OneVsOneClassifier: {self.num_features} features, {self.num_qubits} qubits, "
            f"classes {self._classes.tolist()}>"
        )


def _pairs(vote: OneVsOneClassifier) -> list[tuple[int, ...]]:
    return list(combinations(range(vote.num_classes), 2))


def parts_of(vote: OneVsOneClassifier) -> tuple[QuantumClassifier, Array, Array, str]:
    """All that defines `vote`, as its constructor takes it."""
    return vote._measurement, vote._classes, vote._scales, vote._shape


def ballots_at(vote: OneVsOneClassifier, inputs: Array) -> Array:
    """Each ballot at checked inputs, shape (N, ballots)."""
    return ballots_of(model_of(vote._measurement).probabilities(inputs))


def ballot_of(vote: OneVsOneClassifier, index: int) -> QuantumClassifier:
    """The classifier whose second class leads where the ballot `index` is positive."""
    count, pairs = len(vote._scales), _pairs(vote)
    readout = specification_of(vote._measurement).readout
    assert isinstance(readout.joint, KernelEffects)
    effects = readout.joint.mixed(count * np.eye(2, 2 * count, 2 * index)).orthonormal
    return updated(
        vote._measurement,
        readout=replace(readout, joint=effects, score_scale=float(vote._scales[index])),
        classes=vote._classes[list(pairs[index % len(pairs)])],
    )


def refittable(vote: OneVsOneClassifier) -> QuantumClassifier | None:
    """The vote's encoding and classes, read from qubits, for a channel to fit a measurement to.

    None where there are more classes than basis states.
    """
    qubits = range(index_bits(vote.num_classes))
    if len(qubits) > vote.num_qubits:
        return None
    readout = Readout.qubits(qubits, vote.num_classes)
    return updated(vote._measurement, readout=readout, classes=vote.classes)
