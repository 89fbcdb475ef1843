"""A trained classifier with the data to fit on and the data to report on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..arguments import check_share
from ..classifier import QuantumClassifier
from ..classifiers.base import Classifier, label_indices, scorer_of
from ..classifiers.threat import Threat
from ..defences.feature_names import with_columns_of
from ..defences.training import train
from ..inputs import check_columns
from ..operators.arrays import Array


@dataclass(frozen=True, eq=False)
class LabelledData:
    """Checked `inputs`, with their `labels` as the user writes them and as class `indices`.

    `bounds` are (low, high), each (N, F), where an attacker has any.
    """

    inputs: Array
    labels: Array
    indices: Array
    bounds: tuple[Array, Array] | None = None

    @classmethod
    def check(cls, clf: Classifier, X: Any, y: Any) -> "LabelledData":
        inputs = scorer_of(clf).check_inputs(X)
        indices = label_indices(clf, y, len(inputs))
        return cls(inputs, clf.classes[indices], indices)

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, rows: Array | slice) -> "LabelledData":
        bounds = self.bounds and (self.bounds[0][rows], self.bounds[1][rows])
        return LabelledData(self.inputs[rows], self.labels[rows], self.indices[rows], bounds)

    def within(self, threat: Threat) -> "LabelledData":
        """The same samples, with the bounds of `threat`."""
        low, high = (np.broadcast_to(side, self.inputs.shape) for side in (threat.low, threat.high))
        return replace(self, bounds=(low, high))


@dataclass(frozen=True, eq=False)
class DataSplit:
    """`trained_here` says whether the weights of `clf` were fitted to `fitting` alone."""

    clf: Any
    fitting: LabelledData
    held_out: LabelledData
    trained_here: bool


def split_data(
    clf: Any,
    X: Any,
    y: Any,
    *,
    held_out: Any,
    test_size: float,
    seed: int,
    progress: bool,
    bounds: Any = None,
) -> DataSplit:
    """Split the data unless `held_out` is given, and train `clf` if it has no weights.

    `bounds` that differ by sample are those of `held_out`, if it is given.
    """
    test_size = check_share("test_size", test_size)
    if untrained := isinstance(clf, QuantumClassifier) and clf.weights is None:
        # With no epoch, this only draws weights and names the classes and the features.
        clf = train(clf, X, y, epochs=0, seed=seed)
    else:
        clf = with_columns_of(clf, X)
    given = LabelledData.check(clf, X, y)
    if held_out is None:
        if bounds is not None:
            given = given.within(Threat.check(scorer_of(clf), X, "linf", bounds=bounds))
        fitting, testing = _split(given, clf.classes, test_size, seed)
    elif isinstance(held_out, tuple | list) and len(held_out) == 2:
        scorer = scorer_of(clf)
        check_columns(held_out[0], scorer.num_features, scorer.columns(X))
        fitting, testing = given, LabelledData.check(clf, *held_out)
        if bounds is not None:
            threat = Threat.check(scorer, held_out[0], "linf", bounds=bounds)
            testing = testing.within(threat)
            if threat.low.ndim == 1:
                fitting = fitting.within(threat)
            elif all(np.ndim(side) < 2 for side in bounds):
                # Only a scaler's rounding has made them differ by sample.
                fitting = fitting.within(Threat.check(scorer, X, "linf", bounds=bounds))
    else:
        raise TypeError(
            f"held_out must be a pair (X_test, y_test), got {type(held_out).__name__}. Leave it "
            "out to have X split."
        )
    if untrained:
        clf = train(clf, fitting.inputs, fitting.labels, seed=seed, progress=progress)
    return DataSplit(clf, fitting, testing, untrained)


def _split(
    given: LabelledData, classes: Array, test_size: float, seed: int
) -> tuple[LabelledData, LabelledData]:
    """Each class gives `test_size` of its samples to the second part, and keeps one in each."""
    counts = np.bincount(given.indices, minlength=len(classes))
    if (counts == 1).any():
        raise ValueError(
            f"y has fewer than 2 samples of the classes {classes[counts == 1].tolist()}, so they "
            "cannot be on both sides of a split. Pass more samples, or held_out=(X_test, y_test)."
        )
    order = np.random.default_rng(seed).permutation(len(given))
    is_held_out = np.zeros(len(given), bool)
    for index, size in enumerate(np.clip(np.rint(test_size * counts), 1, counts - 1)):
        is_held_out[order[given.indices[order] == index][: int(size)]] = True
    return given[~is_held_out], given[is_held_out]
