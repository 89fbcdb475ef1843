"""The radii of a smoothed classifier. docs/defending.md has the proof."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..arguments import check_integer, check_seed, check_share
from ..classifiers.base import label_indices
from ..classifiers.threat import LINF, NORMS, Norm, Threat
from ..operators.arrays import Array, chunks, frozen, one_hot
from ..progress import progress_bar
from ..smoothing.feature_noise import Purpose
from ..smoothing.smoothed import MAX_DRAWS, SmoothedClassifier, smoothed_scorer_of
from ..statistics import clopper_pearson_lower, clopper_pearson_upper
from .result import CountsCertificate

_SELECTION_DRAWS = 256
# Taken off each difference of quantiles, for the rounding of the bounds and of Φ⁻¹.
_ROUNDING = 1e-9


def certify_smoothed(
    smoothed: SmoothedClassifier,
    X: Any,
    y: Any,
    *,
    metric: str,
    bounds: Any,
    scale: Any,
    confidence: float,
    draws: int,
    seed: int | None,
    progress: bool,
) -> CountsCertificate:
    """`certify` for a smoothed classifier: some draws pick a class, and others bound its share."""
    if metric not in NORMS:
        raise ValueError(
            f"metric={metric!r} is a distance between states, and a smoothed classifier has its "
            'noise on the features. Use metric="l2".'
        )
    vote = smoothed_scorer_of(smoothed)
    inputs, threat = vote.check_inputs(X), Threat.check(vote, X, metric, 0, bounds, scale)
    labels = None if y is None else label_indices(smoothed, y, len(inputs))
    risk = 1 - check_share("confidence", confidence)
    draws, seed = check_integer("draws", draws, 1, MAX_DRAWS), check_seed(seed)
    unit = noise_width(smoothed, threat.norm, threat.scale)

    selecting, estimating = Purpose.SELECTION.generator(seed), Purpose.ESTIMATION.generator(seed)
    predicted, counts = np.empty(len(inputs), int), np.empty((len(inputs), vote.num_classes), int)
    with progress_bar("certify", len(inputs), progress) as bar:
        for rows in chunks(len(inputs), draws * inputs.shape[1]):
            predicted[rows] = vote.counts(inputs[rows], _SELECTION_DRAWS, selecting).argmax(axis=1)
            counts[rows] = vote.counts(inputs[rows], draws, estimating)
            bar.update(rows.stop - rows.start)

    is_chosen = one_hot(predicted, vote.num_classes)
    if vote.num_classes == 2:
        least = clopper_pearson_lower(counts[is_chosen], draws, risk)
        most = 1 - least
    else:
        # Only the bound on the rival that is truly strongest has to hold, and the largest is above.
        least = clopper_pearson_lower(counts[is_chosen], draws, risk / 2)
        rival = np.where(is_chosen, 0, counts).max(axis=1)
        most = np.minimum(clopper_pearson_upper(rival, draws, risk / 2), 1 - least)
    radius = vote_radius(least, most, unit)
    abstained = radius == 0
    if labels is not None:
        radius[predicted != labels] = 0
    return CountsCertificate(
        frozen(radius),
        metric,
        frozen(smoothed.classes[predicted]),
        confidence=float(confidence),
        abstained=frozen(abstained),
    )


def noise_width(smoothed: SmoothedClassifier, norm: Norm, scale: Array | float = 1.0) -> float:
    """The budget with which an attacker of this `scale` can move one standard deviation."""
    scale = np.broadcast_to(scale, smoothed.scale.shape)
    if len(bare := np.flatnonzero((scale > 0) & (smoothed.scale == 0))):
        raise ValueError(
            f"The features {bare[:10].tolist()} get no noise, so the vote proves nothing about a "
            "change to them. Freeze them with the scale that smooth was given."
        )
    ratios = scale[scale > 0] / smoothed.scale[scale > 0]
    if not len(ratios):
        return np.inf
    # Relative to the largest, the squares cannot underflow.
    spread = np.linalg.norm(ratios / ratios.max()) if norm == LINF else 1.0
    return smoothed.sigma / float(spread * ratios.max())


def vote_radius(least: Array, most: Array, width: float) -> Array:
    """width·(Φ⁻¹(least) − Φ⁻¹(most))/2, or 0 where the bounds on the two shares overlap."""
    from scipy.special import ndtri

    radius, apart = np.zeros(len(least)), least > most + _ROUNDING
    radius[apart] = width * (ndtri(least[apart]) - ndtri(most[apart]) - _ROUNDING) / 2
    return radius
