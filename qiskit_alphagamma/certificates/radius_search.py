"""Narrow the gap between each sample's proved radius and its nearest counterexample."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..attacks.nearest import Nearest
from ..classifiers.model import Model
from ..classifiers.threat import MAX_BUDGET, Threat
from ..operators.arrays import Array
from .features.branch_and_bound import split_for_radii
from .features.prover import Claims, Prover

#: The default work for one sample, in gradients of the model.
DEFAULT_WORK = 20_000
#: More would take hours a sample, and gains nothing past the limits on memory.
MAX_WORK = 10**9
# Samples are taken together up to this number, and up to this many features in all.
_MAX_ROWS, _MAX_ENTRIES = 256, 2**16
# With no counterexample in sight, a radius is sought up to this many times the first one.
_MOST_GAIN = 16


class Bracket(NamedTuple):
    """Each sample's distance to another label is from `radius` to `upper`, that of its point."""

    radius: Array
    upper: Array
    points: Array


def batches(rows: Array, num_features: int) -> list[Array]:
    """`rows` in pieces whose search takes bounded memory."""
    size = int(np.clip(_MAX_ENTRIES // num_features, 1, _MAX_ROWS))
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def bracket(
    model: Model,
    prover: Prover,
    threat: Threat,
    inputs: Array,
    own: Array,
    radius: Array,
    work: int,
    rng: np.random.Generator,
    advance: Callable[[int], object],
) -> Bracket:
    """From the first `radius` of each sample's class `own`. `advance` counts finished samples.

    Neither the attack nor the steps of the proof depend on `work`, which only says when to stop.
    """
    nearest, samples = Nearest(model, threat, inputs, own), np.arange(len(inputs))
    around, radius = prover.neighbourhoods(inputs, threat), radius.copy()
    full = around.full_budgets()
    is_lost = nearest.offer(samples, inputs)
    rows = np.flatnonzero(~is_lost & (radius < np.minimum(full, MAX_BUDGET)))
    advance(len(inputs) - len(rows))
    if len(rows):
        nearest.search(rows, radius[rows], rng)
        found = nearest.distances.copy()
        hoped = np.where(np.isfinite(found), found, _MOST_GAIN * np.minimum(radius, MAX_BUDGET))
        goal = np.minimum(hoped, full)
        claims = Claims(around, own, model.num_classes, radius, goal, False, nearest.offer, samples)
        claims, share = replace(claims, hints=nearest.points.copy())[rows], prover.splitting_share()
        radius[rows] = split_for_radii(prover, claims, share * work / prover.region_cost)
        for place, row in enumerate(rows):
            if share < 1:
                widened = prover.widen(claims[place : place + 1], (1 - share) * work)
                radius[row] = max(radius[row], widened)
            advance(1)
        if len(rows := np.flatnonzero(nearest.distances < found)):
            nearest.polish(rows)
    return Bracket(radius, nearest.distances, nearest.points)
