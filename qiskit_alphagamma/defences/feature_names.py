"""Keeping the names of users' columns through fits, which see plain rows."""

from dataclasses import replace
from typing import Any

from ..classifier import QuantumClassifier, updated
from ..classifiers.base import Classifier, scorer_of
from ..one_vs_one import OneVsOneClassifier, parts_of
from ..smoothing.smoothed import SmoothedClassifier


def with_columns_of(clf: Classifier, X: Any) -> Classifier:
    """`clf` with the names of the features of `X`, where its kind keeps any."""
    if isinstance(clf, SmoothedClassifier):
        return replace(clf, base=with_columns_of(clf.base, X))
    if isinstance(clf, OneVsOneClassifier):
        return replace(clf, _measurement=_named(parts_of(clf)[0], X))
    return _named(clf, X) if isinstance(clf, QuantumClassifier) else clf


def _named(clf: QuantumClassifier, X: Any) -> QuantumClassifier:
    return updated(clf, feature_names=scorer_of(clf).columns(X))
