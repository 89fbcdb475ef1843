"""Certificates from a finite number of shots."""

from typing import Any

import numpy as np

from ..arguments import check_option, check_share
from ..classifier import QuantumClassifier, model_of, specification_of
from ..classifiers.base import as_classifier
from ..classifiers.labels import class_indices
from ..classifiers.model import Model
from ..classifiers.threat import NORMS, Threat
from ..counts import Origin, origin_of, require_same_inputs
from ..operators.arrays import Array, frozen
from ..operators.tolerances import LEAD_FLOOR
from ..privacy.probability_ranges import contraction, single_classes
from ..smoothing.smoothed import SmoothedClassifier
from ..statistics import clopper_pearson_lower, clopper_pearson_upper
from .certify import METRICS, require_metric
from .features.bisection import largest_budget
from .features.provers import prover_for
from .provenance import require_source
from .result import CountsCertificate
from .smoothing import noise_width, vote_radius
from .tabulation import check_counts

# The chance of wrongly refusing a classifier as the source of the counts.
_FALSE_ALARM = 1e-12


def certify_counts(
    counts: Any,
    y: Any = None,
    *,
    metric: str,
    classifier: Any = None,
    X: Any = None,
    confidence: float = 0.999,
    scale: Any = None,
    noise_acted: bool = False,
) -> CountsCertificate:
    """Certify each sample's most likely class from shots, with a stated confidence.

    Clopper–Pearson bounds give ``y_C`` from below for the most frequent class, and ``y_k`` from
    above for the runner-up, corrected for picking both from the same counts. Where they overlap the
    sample abstains. Otherwise the label holds while ``τ < (y_C - y_k) / (2 α)``, or while
    ``1 - F`` is below ``(sqrt(y_C) - sqrt(y_k))² / 2`` or the square of that trace radius.

    The shots must be independent and identically distributed, and their number fixed beforehand.
    Counts from :func:`sample` or a deployment know what ran: with ``classifier``, they get the α
    of the noise that is known to have acted, and their feature radii follow the gates that ran.
    Other counts get α = 1. Their feature radii hold if the encoding ran as the classifier's gates,
    the same for every input, under any noise on those gates that does not depend on the input.

    The votes of a smoothed deployment get the radius of `smooth`, which needs none of that.

    Args:
        counts: Class counts (N, K), as from :func:`sample`, or (K,) for one sample. Or Qiskit's
            dictionary of counts, ``BitArray`` or sampler result, or a list of them, in which each
            bitstring is the index of a class, as in the circuit of :func:`to_aer`.
        y: The true labels. With them, a misclassified sample has radius 0.
        metric: ``"trace"`` or ``"infidelity"``; with ``classifier`` and ``X``, also ``"linf"`` or
            ``"l2"``.
        classifier: The classifier that was run. It supplies the labels and the encoding.
        X: The features of each sample, for a feature metric.
        confidence: The least probability that one sample's class and radius are right. For N
            samples to be right together, pass ``1 - risk / N``.
        scale: For a feature metric, a factor on the radius for each feature, as for `certify`.
        noise_acted: True vouches that the run had exactly the noise of ``classifier``, as in a
            simulator. Its α then counts, and amplitudes count as exactly prepared. For a
            smoothed classifier, it vouches that the counts are votes, one for each draw.

    Returns:
        The radii, and where the counts made it abstain.

    Raises:
        ValueError: If the counts are not whole numbers, are seen not to be independent, or
            ``classifier`` cannot have given them.
    """
    check_option("metric", metric, METRICS)
    risk = 1 - check_share("confidence", confidence)
    classifier, origin = as_classifier(classifier), origin_of(counts)
    if classifier is None and noise_acted:
        raise ValueError("noise_acted=True speaks of a classifier's noise. Pass classifier= too.")
    if origin is not None and not origin.is_independent:
        raise ValueError(
            "The sampler gave every parameter set the same random numbers, or sorted its shots, "
            "so those behind counts are not independent. StatevectorSampler does the first with an "
            "integer seed: run again with seed=numpy.random.default_rng(0), or with none."
        )
    voters = _voters(classifier, origin, metric, noise_acted)
    model = None if classifier is None or voters else model_of(classifier)
    table = check_counts(counts, None if classifier is None else len(classifier.classes))
    count, num_classes = table.shape
    classes = np.arange(num_classes) if classifier is None else classifier.classes
    if metric in NORMS and (classifier is None or X is None):
        raise ValueError(
            f"metric={metric!r} depends on the encoding and the features. Pass classifier= and X=, "
            'or use metric="trace" or "infidelity".'
        )
    if origin is not None and classifier is not None:
        require_source(origin, classifier, X)
    alpha = 1.0
    if model is not None:
        require_metric(model, metric, "certify_counts")
        # Of an exact run, all is known, and nobody need vouch for it.
        if noise_acted and not (origin and origin.measurements is None):
            alpha = _consistent_alpha(model, table)
        elif origin is not None:
            alpha = _known_alpha(origin)
        elif classifier.noise:
            _consistent_alpha(model, table)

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
    if metric not in NORMS:
        if scale is not None:
            raise ValueError(f"scale is for features, and metric={metric!r} is between states.")
        radius = trace if metric == "trace" else infidelity
    elif voters is not None:
        threat = _threat(model_of(voters.base), counts, count, X, metric, scale)[1]
        radius = vote_radius(least, most, noise_width(voters, threat.norm, threat.scale))
    else:
        ran = (origin or _presumed_origin(classifier, noise_acted)).model
        radius = _feature_radius(ran, *_threat(ran, counts, count, X, metric, scale), infidelity)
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


def _voters(
    classifier: Any, origin: Origin | None, metric: str, is_vouched: bool
) -> SmoothedClassifier | None:
    """The smoothed classifier whose votes the counts are; None where they are shots."""
    ran = classifier if origin is None else origin.classifier
    if not isinstance(ran, SmoothedClassifier) and not isinstance(classifier, SmoothedClassifier):
        return None
    if not isinstance(ran, SmoothedClassifier) or (origin is None and not is_vouched):
        raise ValueError(
            "A smoothed classifier is certified from votes, one for each noisy draw, and counts "
            "are not known to be that. Pass what a deployment's counts returned; or, for votes "
            "that you saved or counted yourself, pass noise_acted=True."
        )
    if not isinstance(classifier, SmoothedClassifier) or metric not in NORMS:
        raise ValueError(
            "counts are the votes of a smoothed classifier, whose noise is on the features. Pass "
            'it as classifier=, with X= and metric="l2".'
        )
    return ran


def _known_alpha(origin: Origin) -> float:
    measurements = origin.measurements or ((1.0, origin.model.effects),)
    return sum(share * contraction(each, single_classes(each))[1] for share, each in measurements)


def _presumed_origin(classifier: QuantumClassifier, is_exact: bool) -> Origin:
    """No device loads amplitudes exactly, so their radius must hold for gates that prepare them."""
    encoding = specification_of(classifier).encoding
    is_own = is_exact or encoding.circuit is None or encoding.as_gates() is encoding
    return Origin(classifier, encoding=None if is_own else encoding.as_gates())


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


def _threat(
    model: Model, counts: Any, count: int, X: Any, norm: str, scale: Any
) -> tuple[Array, Threat]:
    """The checked inputs of `count` rows of `counts`, and what may be done to them."""
    inputs = model.check_encodable(X)
    if len(inputs) != count:
        raise ValueError(
            f"X has {len(inputs)} samples, but counts has {count}. Pass one row for each."
        )
    require_same_inputs(counts, inputs)
    return inputs, Threat.check(model, X, norm, 0, None, scale)


def _feature_radius(model: Model, inputs: Array, threat: Threat, infidelity: Array) -> Array:
    """The budgets that keep 1 − F below `infidelity`, even if every feature had the top scale."""
    limit, prover, top = np.sqrt(infidelity.clip(max=1)), prover_for(model), threat.scale.max()
    return largest_budget(
        lambda budget: (
            prover.state_distance(inputs, top * budget, threat.norm, tight=False) < limit
        ),
        len(inputs),
    )
