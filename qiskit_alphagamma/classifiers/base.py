"""What every kind of classifier offers its users."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from ..inputs import sample_shape
from ..operators.arrays import Array, one_hot, winners
from .labels import class_indices
from .scorer import Scorer, cross_entropy_cotangent


class Classifier(ABC):
    """The base of every classifier here, and what the attacks take."""

    #: What to tell a user who passes this kind where only a `QuantumClassifier` will do.
    _remedy: ClassVar[str] = (
        "Import other models with QuantumClassifier.from_qiskit_ml, .from_pennylane or "
        ".from_circuit, or with from_torch."
    )

    @property
    @abstractmethod
    def classes(self) -> Array:
        """The label of each column of `predict_proba`."""

    @property
    @abstractmethod
    def _scorer(self) -> Scorer: ...

    def predict_proba(self, X: Any) -> Array:
        """The class probabilities, shape (N, K)."""
        scorer = self._scorer
        return scorer.probabilities(scorer.check_inputs(X))

    def predict(self, X: Any) -> Array:
        """The label of each sample's most likely class. A tie goes to the first class."""
        return self.classes[winners(self.predict_proba(X))]

    def score(self, X: Any, y: Any) -> float:
        """The share of samples for which `predict` gives the label in ``y``."""
        predicted = winners(self.predict_proba(X))
        return float(np.mean(predicted == label_indices(self, y, len(predicted))))

    def loss_gradient(self, X: Any, y: Any) -> Array:
        """Each sample's gradient of ``-ln p_y(x)`` in its features: (N, features), or images."""
        scorer = self._scorer
        count = scorer.require_features("loss_gradient")
        inputs = scorer.check_inputs(X)
        targets = one_hot(label_indices(self, y, len(inputs)), scorer.num_classes)
        found = scorer.gradient(inputs, lambda p, rows: cross_entropy_cotangent(targets[rows], p))
        return found[1].reshape(-1, *sample_shape(X, count))

    def with_preprocessing(self, transformer: Any) -> Classifier:
        """This classifier behind a fitted scikit-learn transformer, where its kind allows that."""
        raise TypeError(
            f"A {type(self).__name__} cannot take preprocessing. Give it to the classifier that "
            "this one is made from, with its with_preprocessing."
        )


def as_classifier(clf: Any) -> Any:
    """A fitted estimator, or a pipeline or search that ends in one, as a classifier of raw inputs.

    Every public function begins with this. Anything else is returned as it is.
    """
    if isinstance(clf, Classifier):
        return clf
    if hasattr(clf, "to_classifier"):
        return clf.to_classifier()
    if hasattr(clf, "best_estimator_"):
        return as_classifier(clf.best_estimator_)
    if hasattr(clf, "named_steps") and isinstance(last := as_classifier(clf[-1]), Classifier):
        return last.with_preprocessing(clf[:-1]) if len(clf) > 1 else last
    return clf


def wrong_kind(clf: Any) -> TypeError:
    """The error of a function that cannot take `clf`."""
    remedy = clf._remedy if isinstance(clf, Classifier) else Classifier._remedy
    return TypeError(f"clf must be a QuantumClassifier, got {type(clf).__name__}. {remedy}")


def scorer_of(clf: Any) -> Scorer:
    """The numerical side of any classifier."""
    if not isinstance(clf, Classifier):
        raise wrong_kind(clf)
    return clf._scorer


def label_indices(clf: Classifier, y: Any, num_samples: int, name: str = "y") -> Array:
    """Users' labels as class indices."""
    return class_indices(y, clf.classes, num_samples, name)
