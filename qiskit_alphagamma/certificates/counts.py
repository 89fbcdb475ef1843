"""Certificates from a finite number of shots."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..arguments import check_number, check_option
from ..classifier import QuantumClassifier, model_of
from ..classifiers.labels import class_indices
from ..classifiers.model import Model
from ..classifiers.threat import NORMS
from ..inputs import as_numbers
from ..operators.arrays import Array, frozen
from ..operators.limits import require_memory
from ..operators.tolerances import LEAD_FLOOR
from ..privacy.probability_ranges import contraction, single_classes
from ..statistics import clopper_pearson_lower, clopper_pearson_upper
from .certify import METRICS, require_metric
from .features.angle_bounds import largest_budget
from .features.provers import prover_for
from .result import CountsCertificate

# The chance of wrongly refusing a classifier as the source of the counts.
_FALSE_ALARM = 1e-12


def certify_counts(
    counts: Any,
    y: Any = None,
    *,
    metric: str,
    classifier: QuantumClassifier | None = None,
    X: Any = None,
    confidence: float = 0.999,
) -> CountsCertificate:
    """Certify each sample's most likely class from shots, with a stated confidence.

    Clopper–Pearson bounds give ``y_C`` from below for the most frequent class, and ``y_k`` from
    above for the runner-up, corrected for picking both from the same counts. Where they overlap the
    sample abstains. Otherwise the label holds while ``τ < (y_C - y_k) / (2 α)``, or while
    ``1 - F`` is below ``(sqrt(y_C) - sqrt(y_k))² / 2`` or the square of that trace radius.

    Without a classifier, α is 1, and the result holds for any device whose shots are independent
    and identically distributed. The number of shots must be fixed before looking at them.

    Args:
        counts: Class counts (N, K), as from :func:`sample`, or (K,) for one sample. Or Qiskit's
            dictionary of counts, or a list of them, in which each bitstring is the index of a
            class, as in the circuit of :func:`to_aer`.
        y: The true labels. With them, a misclassified sample has radius 0.
        metric: ``"trace"`` or ``"infidelity"``; with ``classifier`` and ``X``, also ``"linf"`` or
            ``"l2"``.
        classifier: The noisy classifier that was run. It supplies α and the labels.
        X: The features of each sample, for a feature metric.
        confidence: The least probability that one sample's class and radius are right. For N
            samples to be right together, pass ``1 - risk / N``.

    Returns:
        The radii, and where the counts made it abstain.

    Raises:
        ValueError: If the counts are not whole numbers, or ``classifier`` cannot have given them.
    """
    check_option("metric", metric, METRICS)
    risk = 1 - check_number("confidence", confidence, 0, 1, open_low=True, open_high=True)
    model = None if classifier is None else model_of(classifier)
    table = _check_counts(counts, None if model is None else model.num_classes)
    count, num_classes = table.shape
    classes = np.arange(num_classes) if classifier is None else classifier.classes
    alpha = 1.0
    if model is not None:
        require_metric(model, metric, "certify_counts")
        alpha = _consistent_alpha(model, table)

    predicted, shots = table.argmax(axis=1), table.sum(axis=1)
    second, first = np.partition(table, -2, axis=1)[:, -2:].T
    # A result is wrong only if some class's lower bound fails, or the upper bound of one of the two
    # that are truly most likely. With two classes, those are the same two events.
    share = risk / (2 if num_classes == 2 else num_classes + 2)
    least = clopper_pearson_lower(first, shots, share)
    most = np.minimum(clopper_pearson_upper(second, shots, share), 1 - least) + LEAD_FLOOR
    abstained = least <= most
    trace = (least - most) / (2 * alpha)
    # τ² ≤ 1 − F, so the trace radius gives one in infidelity too, which gains from α.
    infidelity = np.maximum((np.sqrt(least) - np.sqrt(most)) ** 2 / 2, trace**2)
    if metric in NORMS:
        radius = _feature_radius(model, X, metric, np.sqrt(infidelity))
    else:
        radius = trace if metric == "trace" else infidelity
    radius[abstained] = 0
    if y is not None:
        radius[predicted != class_indices(y, classes, count, "y")] = 0
    return CountsCertificate(
        frozen(radius),
        metric,
        frozen(classes[predicted]),
        confidence=float(confidence),
        abstained=frozen(abstained),
    )


def _consistent_alpha(model: Model, table: Array) -> float:
    """The classifier's α, unless the counts show less noise than it has."""
    singles = single_classes(model.effects)
    shots, risk = table.sum(axis=1, keepdims=True), _FALSE_ALARM / (2 * table.size)
    outside = np.argwhere((table > shots * singles.high) | (table < shots * singles.low))
    seen, shots = table[tuple(outside.T)], shots[outside[:, 0], 0]
    refuted = clopper_pearson_lower(seen, shots, risk) > singles.high[outside[:, 1]]
    refuted |= clopper_pearson_upper(seen, shots, risk) < singles.low[outside[:, 1]]
    # A device may give a class that the classifier never does; that contradicts no α below 1.
    alpha = contraction(model.effects, singles)[1]
    if refuted.any() and alpha < 1:
        row, column = outside[refuted.argmax()]
        raise ValueError(
            f"counts[{row}] has the share {table[row, column] / table[row].sum():.4g} in class "
            f"{column}, but classifier keeps that class between {singles.low[column]:.4g} and "
            f"{singles.high[column]:.4g}. Its noise did not act in this run, so its α does not "
            "hold. Pass the classifier that was run, or none."
        )
    return alpha


def _feature_radius(model: Model | None, X: Any, norm: str, distance: Array) -> Array:
    """The budgets that keep √(1 − F) below `distance`."""
    if model is None or X is None:
        raise ValueError(
            f"metric={norm!r} depends on the encoding and the features. Pass classifier= and X=, "
            'or use metric="trace" or "infidelity".'
        )
    inputs = model.check_encodable(X)
    if len(inputs) != len(distance):
        raise ValueError(
            f"X has {len(inputs)} samples, but counts has {len(distance)}. Pass one row for each."
        )
    limit, prover = np.minimum(distance, 1), prover_for(model)
    return largest_budget(
        lambda budget: prover.state_distance(inputs, budget, NORMS[norm], tight=False) < limit,
        len(inputs),
    )


def _check_counts(counts: Any, num_classes: int | None) -> Array:
    """`counts` as (N, K)."""
    if isinstance(counts, Mapping):
        counts = [counts]
    if isinstance(counts, list | tuple) and counts and all(isinstance(c, Mapping) for c in counts):
        counts = _tabulated(counts, num_classes)
    table = np.atleast_2d(as_numbers("counts", counts))
    width = table.shape[1]
    if table.ndim != 2 or not len(table) or width < 2 or num_classes not in (None, width):
        raise ValueError(
            f"counts has shape {table.shape}. Pass (samples, {num_classes or 'classes'}): a row "
            "for each sample, and a column for each of at least two classes."
        )
    whole = np.isfinite(table) & (table >= 0) & (table == np.round(table))
    if not whole.all():
        where = np.argwhere(~whole)[0].tolist()
        raise ValueError(
            f"counts{where} is {table[tuple(where)]}, but counts must be whole numbers of shots, "
            "not probabilities or mitigated values."
        )
    if not table.any(axis=1).all():
        raise ValueError(f"counts[{table.any(axis=1).argmin()}] has no shots. Drop the row.")
    return table


def _tabulated(runs: Any, num_classes: int | None) -> Array:
    """Qiskit's dictionaries as rows of class counts."""
    keys = list(dict.fromkeys(key for run in runs for key in run))
    for key in keys:
        if not isinstance(key, str) or not key or set(key) - {"0", "1"}:
            raise ValueError(
                f"counts has the key {key!r}, which is not the bits of one register. Pass "
                "get_counts() of the register that holds the class, or an array (samples, classes)."
            )
    if num_classes is None:
        num_classes = 2 ** max(map(len, keys), default=1)
    bits = (num_classes - 1).bit_length()
    if wrong := [key for key in keys if len(key) != bits or int(key, 2) >= num_classes]:
        raise ValueError(
            f"counts has the key {wrong[0]!r}, which is not the {bits}-bit index of one of "
            f"{num_classes} classes. Add up the bitstrings of each class, and pass an array "
            "(samples, classes)."
        )
    remedy = "Add up the bitstrings of each class."
    require_memory(8 * len(runs) * num_classes, f"Counts of {num_classes} classes", remedy)
    table = np.zeros((len(runs), num_classes))
    for row, run in zip(table, runs, strict=True):
        row[[int(key, 2) for key in run]] = as_numbers("counts", list(run.values()))
    return table
