"""The features that a threat lets each sample reach, at any budget."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ...classifiers.threat import L2, Threat
from ...operators.arrays import Array, lengths
from .regions import OUTWARD, Extent, box_around


class Frame(NamedTuple):
    """A neighbourhood in coordinates w, where the features change by `rotation`·Δw ± `drift`."""

    around: Neighbourhoods
    rotation: Array
    drift: float


@dataclass(frozen=True, eq=False)
class Neighbourhoods:
    """All that provers know of a threat. Its own budget is ignored: `budgets` (N,) set the sizes.

    A neighbourhood is a set of the features that the encoding itself takes. It grows with its
    budget, and it holds its `origin`.
    """

    inputs: Array
    threat: Threat

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, rows: Array | slice) -> Self:
        return replace(self, inputs=self.inputs[rows], threat=self.threat[rows])

    @property
    def origin(self) -> Array:
        return self.inputs

    @property
    def is_extent(self) -> bool:
        """Whether `extent` gives the neighbourhoods themselves, and not just sets around them."""
        return True

    def extent(self, budgets: Array) -> Extent:
        """A box and an ellipsoid around each neighbourhood."""
        threat = self.threat
        reach = budgets[:, None] * (threat.scale * OUTWARD)
        low, high = box_around(self.inputs, reach)
        low, high = np.maximum(low, threat.low), np.minimum(high, threat.high)
        return Extent(low, high, self.inputs, reach if threat.norm == L2 else None)

    def minimize(self, slopes: Array, budgets: Array) -> tuple[Array, Array]:
        """A lower bound on slopes·(features − origin), and features that nearly have it."""
        return self.extent(budgets).minimize(slopes, self.inputs)

    def largest_fall(self, slopes: Array, errors: Array, extent: Extent, budgets: Array) -> Array:
        """A quick bound on errors·|δ| − slopes·δ for the changes δ, given their `extent`."""
        below, above = self.origin - extent.low, extent.high - self.origin
        in_box = np.maximum((errors + slopes) * below, (errors - slopes) * above).sum(axis=1)
        if extent.semi_axes is None:
            return in_box
        worst = np.where(slopes > 0, below, above) > 0
        return np.minimum(in_box, lengths((abs(slopes) * worst + errors) * extent.semi_axes))

    def features_of(self, inputs: Array) -> Array:
        return inputs

    def principal_frame(self, features: Array, budget: float) -> Frame | None:
        """For one sample: the axes along which these `features` spread, if not their own."""
        return None

    def inputs_near(self, features: Array, budgets: Array) -> Array:
        """Inputs that the encoding gets as nearly these `features`."""
        return features

    def changes(self) -> Self:
        """Neighbourhoods whose extents hold the difference between any two features in bounds."""
        widths = self.threat.high - self.threat.low
        threat = replace(self.threat, low=-widths, high=widths)
        return replace(self, inputs=np.zeros(self.inputs.shape), threat=threat)

    def full_budgets(self) -> Array:
        """The budgets past which the bounds let no neighbourhood grow."""
        threat = self.threat
        room = np.maximum(threat.high - self.inputs, self.inputs - threat.low)
        units = np.divide(room, threat.scale, out=np.zeros(room.shape), where=threat.scale > 0)
        # A length that underflowed to 0 would pass for a threat that can move nothing.
        limits = np.finfo(float)
        units = np.maximum(units, limits.tiny * ((room > 0) & (threat.scale > 0)))
        largest = np.clip(units.max(axis=1), limits.tiny, limits.max)
        return threat.norm.length(units / largest[:, None]) * largest * OUTWARD
