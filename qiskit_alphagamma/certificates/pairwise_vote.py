"""What is proved of a one-against-one vote, from what is proved of each of its ballots.

Within its radius a ballot keeps its sign. The winner's standing among the signed radii is the
largest distance at which the ballots that keep their signs still decide the vote: docs/kernels.md.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ..arguments import check_integer, check_seed
from ..attacks.nearest import Nearest
from ..classifier import QuantumClassifier
from ..classifiers.base import label_indices, scorer_of
from ..classifiers.pairwise_vote import standings
from ..classifiers.threat import NORMS, Threat
from ..inputs import sample_shape
from ..one_vs_one import OneVsOneClassifier, ballot_of, ballots_at
from ..operators.arrays import Array, frozen, winners
from .radius_search import MAX_WORK, batches
from .result import Certificate

#: Takes a ballot's classifier and some rows of the inputs to its radii there.
BallotRadii: TypeAlias = Callable[[QuantumClassifier, Array], Array]


def vote_radii(
    vote: OneVsOneClassifier,
    inputs: Array,
    own: Array,
    first: BallotRadii,
    better: BallotRadii | None,
    enough: float = np.inf,
) -> Array:
    """The radius of each sample's class `own`; 0 where that does not win.

    `first` is asked of every ballot. `better` is asked only where that could raise a radius that is
    not above `enough` already.
    """
    count, samples = vote.num_classes, np.arange(len(inputs))
    signs = np.where(ballots_at(vote, inputs) > 0, 1, -1)

    def standing(radii: Array) -> Array:
        return np.maximum(standings(signs * radii, count)[samples, own], 0)

    indices = range(signs.shape[1])
    radii = np.column_stack([first(ballot_of(vote, index), samples) for index in indices])
    if better is None:
        return standing(radii)
    pairs = np.resize(np.transpose(np.triu_indices(count, 1)), (len(indices), 2))
    is_own, is_open = (pairs == own[:, None, None]).any(axis=2), np.ones(radii.shape, bool)
    # A class's own pairs mostly settle its radius, so they go first.
    for group in (is_own, ~is_own):
        for index in indices:
            ceiling = standing(np.where(is_open, np.inf, radii))
            least = np.maximum(standing(radii), radii[:, index])
            if len(rows := np.flatnonzero(group[:, index] & (least < ceiling) & (least <= enough))):
                found = better(ballot_of(vote, index), rows)
                radii[rows, index] = np.maximum(radii[rows, index], found)
            is_open[group[:, index], index] = False
    return standing(radii)


def certify_vote(
    vote: OneVsOneClassifier,
    X: Any,
    y: Any,
    certify: Callable[..., Certificate],
    *,
    metric: str,
    bounds: Any,
    scale: Any,
    work: int,
    seed: int | None,
) -> Certificate:
    """`certify` for a vote, given `certify` for its ballots."""
    scorer, work = scorer_of(vote), check_integer("work", work, 0, MAX_WORK)
    inputs, rng = scorer.check_inputs(X), np.random.default_rng(check_seed(seed))
    predicted = winners(scorer.probabilities(inputs))
    own = predicted if y is None else label_indices(vote, y, len(inputs))
    threat = Threat.check(scorer, X, metric, 0, bounds, scale) if metric in NORMS else None

    def radii(work: int, ballot: QuantumClassifier, rows: Array) -> Array:
        options = threat[rows].limits() if threat else {"bounds": bounds, "scale": scale}
        return certify(ballot, inputs[rows], metric=metric, work=work, seed=seed, **options).radius

    better = partial(radii, work) if threat and work else None
    radius = frozen(vote_radii(vote, inputs, own, partial(radii, 0), better))
    classes = frozen(vote.classes[predicted])
    if not threat:
        return Certificate(radius, metric, classes)
    if not work:
        return Certificate(
            radius, metric, classes, False, None, np.where(own != predicted, 0, np.inf)
        )
    nearest, samples = Nearest(scorer, threat, inputs, own), np.arange(len(inputs))
    standing = np.flatnonzero(~nearest.offer(samples, inputs) & np.isfinite(radius))
    for rows in batches(standing, inputs.shape[1]):
        nearest.search(rows, radius[rows], rng)
    points = nearest.points.reshape(-1, *sample_shape(X, inputs.shape[1]))
    return Certificate(
        radius, metric, classes, False, partial(np.asarray, points), nearest.distances
    )
