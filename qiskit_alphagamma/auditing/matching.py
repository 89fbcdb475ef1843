"""The one α and γ at which an audit compares its channels."""

from typing import Any

import numpy as np

from ..arguments import check_number
from ..classifier import QuantumClassifier, model_of
from ..classifiers.base import Classifier
from ..operators.local import locate
from ..privacy.characterization import characterize_effects
from ..privacy.probability_ranges import single_classes

# The share of each lead that an optimal channel gives up by default.
_DEFAULT_LOSS = 0.3
# Leads that shrink by more than this can end in ties.
_LEAST_FACTOR = 0.01
_MAX_COMPARED_DIM = 256


def matched(
    clf: QuantumClassifier, noisy: Classifier | None, alpha: Any, gamma: Any
) -> tuple[float, float]:
    """Fill in α and γ: from the user's `noisy` classifier, or else those of depolarizing noise."""
    model = model_of(clf)
    means = model.measurement.mean_eigenvalues()
    if gamma is not None:
        gamma = check_number("gamma", gamma, 0, 1 / clf.num_classes)
    if alpha is not None:
        alpha = check_number("alpha", alpha, 0, 1)
    elif gamma is not None:
        # Any less would raise the floor of the class with the most outcomes, and so all, above γ.
        alpha = max(1 - gamma / means.max(), 0)
    elif noisy is not None:
        before, after = (characterize_effects(model_of(c).effects) for c in (clf, noisy))
        alpha, gamma = min(after.alpha / before.alpha, 1), after.gamma
    else:
        # Equal floors rise to that of the class with the most outcomes.
        alpha = 1 - _DEFAULT_LOSS / (clf.num_classes * means.max())
    gamma = (1 - alpha) * means.min() if gamma is None else gamma
    return round(float(alpha), 10), round(float(gamma), 10)


def depolarizing_share(clf: QuantumClassifier, alpha: float, gamma: float) -> float:
    """The least depolarizing noise that contracts by `alpha` and gives every class `gamma`."""
    measurement = model_of(clf).measurement
    low, means = single_classes(measurement).low, measurement.mean_eigenvalues()
    short = (low < gamma) & (low < means)
    return min(float(np.max((gamma - low)[short] / (means - low)[short], initial=1 - alpha)), 1)


def only_shrinks_leads(noisy: Classifier, clf: Classifier) -> bool:
    """Whether `noisy`, which is `clf` with more noise, has the effects s·M_k + (1 − s)·I/K."""
    if not (isinstance(noisy, QuantumClassifier) and isinstance(clf, QuantumClassifier)):
        return False
    after, before = model_of(noisy), model_of(clf)
    if after.program is not before.program or len(after.pre) != len(before.pre):
        return False
    (qubits, new), (support, old) = (locate(each.remainder.effects) for each in (after, before))
    if qubits != support:
        return False
    if new.table is not None and old.table is not None:
        ours, theirs = (each - 1 / clf.num_classes for each in (new.table, old.table))
    elif new.dim <= _MAX_COMPARED_DIM:
        ours, theirs = (each.matrices - np.eye(new.dim) / clf.num_classes for each in (new, old))
    else:
        return False
    factor = np.vdot(theirs, ours).real / (np.vdot(theirs, theirs).real or 1)
    return bool(factor >= _LEAST_FACTOR and abs(ours - factor * theirs).max() <= 1e-14)
