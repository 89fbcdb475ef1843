"""Split each sample's neighbourhood until every part is proved, or one holds a counterexample."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...operators.arrays import Array, chunks
from .prover import Findings, Prover
from .regions import Regions


def branch_and_bound(
    prover: Prover,
    regions: Regions,
    owners: Array,
    max_boxes: int,
    record_breaks: Callable[[Array, Array], Array],
) -> Array:
    """The samples whose regions are all proved, with at most `max_boxes` boxes for each.

    `owners` names the sample of each region. `record_breaks(samples, points)` tells which points
    are counterexamples. The search is breadth first, so all samples share each batch.
    """
    samples, owners = np.unique(owners, return_inverse=True)
    failed, spent = np.zeros(len(samples), bool), np.zeros(len(samples), int)
    while True:
        regions = regions.trimmed()
        # A box that overflowed to NaN is not empty.
        alive = ~(regions.low > regions.high).any(axis=1)
        spent += np.bincount(owners[alive], minlength=len(samples))
        failed |= spent > max_boxes
        alive &= ~failed[owners]
        if not alive.any():
            return samples[~failed]
        regions, owners = regions[alive], owners[alive]
        parts = [prover.examine(regions[rows]) for rows in chunks(*regions.low.shape)]
        proved, candidates, features = Findings(*map(np.concatenate, zip(*parts, strict=True)))
        regions, owners, features = regions[~proved], owners[~proved], features[~proved]
        if len(owners):
            failed[owners[record_breaks(samples[owners], candidates[~proved])]] = True
        regions, owners = _halves(regions, features), owners.repeat(2)


def _halves(regions: Regions, features: Array) -> Regions:
    """Both halves of each region, cut across its entry of `features`."""
    rows = np.arange(len(features))
    doubled = regions[rows.repeat(2)]
    low, high = doubled.low.copy(), doubled.high.copy()
    high[2 * rows, features] = low[2 * rows + 1, features] = regions.centre[rows, features]
    return replace(doubled, low=low, high=high)
