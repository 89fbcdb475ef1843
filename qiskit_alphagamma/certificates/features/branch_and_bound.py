"""Split each sample's neighbourhood until every part is proved, or one holds a counterexample."""

from dataclasses import replace

import numpy as np

from ...operators.arrays import Array, chunks
from .prover import Claims, Findings, Prover
from .regions import Regions

# Samples are searched together while their open boxes are sure to fit in this many numbers.
_FRONTIER_ENTRIES = 2**22
#: The search holds about this many copies of the open boxes.
FRONTIER_COPIES = 16
# `split_for_radii` halves the gap this many times with each number of boxes.
_BISECTIONS = 6
# A radius within this share of its goal, or a round that gains less, ends a search.
_ENOUGH = 0.02


def branch_and_bound(prover: Prover, claims: Claims, budgets: Array, max_boxes: int) -> Array:
    """Which claims are proved at their `budgets`, with at most `max_boxes` boxes for each."""
    proved = np.zeros(len(claims), bool)
    together = max(1, _FRONTIER_ENTRIES // (max(max_boxes, 1) * claims.around.inputs.shape[1]))
    for start in range(0, len(claims), together):
        rows = slice(start, start + together)
        proved[rows] = _search(prover, claims[rows], budgets[rows], max_boxes)
    return proved


def _search(prover: Prover, claims: Claims, budgets: Array, max_boxes: int) -> Array:
    """The search is breadth first, so all samples share each batch."""
    extent = claims.around.extent(budgets)
    owners, regions = Regions.against_rivals(extent, claims.own, claims.num_classes)
    failed, spent = np.zeros(len(claims), bool), np.zeros(len(claims), int)
    while True:
        regions = regions.trimmed()
        # A box that overflowed to NaN is not empty.
        alive = ~(regions.low > regions.high).any(axis=1)
        spent += np.bincount(owners[alive], minlength=len(claims))
        failed |= spent > max_boxes
        alive &= ~failed[owners]
        if not alive.any():
            return ~failed
        regions, owners = regions[alive], owners[alive]
        parts = [prover.examine(regions[rows]) for rows in chunks(*regions.low.shape)]
        proved, candidates, features = Findings(*map(np.concatenate, zip(*parts, strict=True)))
        regions, owners, features = regions[~proved], owners[~proved], features[~proved]
        if len(owners):
            failed[owners[claims[owners].refuted_at(candidates[~proved], budgets[owners])]] = True
        regions, owners = _halves(regions, features), owners.repeat(2)


def _halves(regions: Regions, features: Array) -> Regions:
    """Both halves of each region, cut across its entry of `features`."""
    rows = np.arange(len(features))
    doubled = regions[rows.repeat(2)]
    low, high = doubled.low.copy(), doubled.high.copy()
    high[2 * rows, features] = low[2 * rows + 1, features] = regions.centre[rows, features]
    return replace(doubled, low=low, high=high)


def bisect_radii(prover: Prover, claims: Claims, max_boxes: int, steps: int) -> Array:
    """Radii between each claim's radius, which is positive, and its goal."""
    low, high = claims.radius.copy(), claims.goal.copy()
    for _ in range(steps):
        rows = np.flatnonzero(high > low * (1 + _ENOUGH / 8))
        budgets = np.sqrt(low[rows]) * np.sqrt(high[rows])
        proved = branch_and_bound(prover, claims[rows], budgets, max_boxes)
        low[rows[proved]], high[rows[~proved]] = budgets[proved], budgets[~proved]
    return low


def split_for_radii(prover: Prover, claims: Claims, boxes: float) -> Array:
    """Radii from rounds with ever more boxes, as long as they gain and `boxes` cover them."""
    radius, size = claims.radius.copy(), 8 * (claims.num_classes - 1)
    rows = np.flatnonzero(radius > 0)
    while (boxes := boxes - _BISECTIONS * size) >= 0:
        rows = rows[radius[rows] < (1 - _ENOUGH) * claims.goal[rows]]
        if not len(rows):
            break
        part = replace(claims, radius=radius, goal=np.minimum(claims.goal, 4 * radius))[rows]
        radius[rows] = bisect_radii(prover, part, size, _BISECTIONS)
        rows, size = rows[radius[rows] > (1 + _ENOUGH / 4) * part.radius], 4 * size
    return radius
