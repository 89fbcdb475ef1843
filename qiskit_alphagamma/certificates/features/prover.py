"""The interface of what one kind of encoding can prove about changes of its features."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ...classifiers.threat import Norm, Threat, is_plain
from ...operators.arrays import Array
from .neighbourhoods import Neighbourhoods
from .regions import Extent, Regions


class Findings(NamedTuple):
    """For each region: whether the lead is proved, a likely counterexample, and where to split."""

    proved: Array
    candidate: Array
    split_feature: Array


@dataclass(frozen=True, eq=False)
class Claims:
    """That class `own[i]` leads in neighbourhood i: proved up to `radius`, wanted up to `goal`."""

    around: Neighbourhoods
    own: Array
    num_classes: int
    radius: Array
    goal: Array
    #: Whether a proof that stops short of the goal is worthless.
    needs_goal: bool
    #: Takes entries of `samples`, suspect inputs and budgets, and tells which are counterexamples
    #: once they are inside those budgets.
    refute: Callable[[Array, Array, Array], Array]
    samples: Array
    #: For each claim, an input where its lead is low; NaN where none is known.
    hints: Array | None = None

    def __len__(self) -> int:
        return len(self.own)

    def __getitem__(self, rows: Array | slice) -> Self:
        names = "around", "own", "radius", "goal", "samples", "hints"
        parts = {name: part for name in names if (part := getattr(self, name)) is not None}
        return replace(self, **{name: part[rows] for name, part in parts.items()})

    def refuted_at(self, features: Array, budgets: Array) -> Array:
        """Try a point of each neighbourhood as a counterexample."""
        return self.refute(self.samples, self.around.inputs_near(features, budgets), budgets)


class Prover(ABC):
    """Bounds for one model. `provers.py` says which encoding has which.

    Bounds and scales only shrink a threat, once its budget is stretched by the largest scale. So
    the methods that take a whole threat are sound as they stand, and a prover may do better.
    """

    #: About how many gradients of the model it costs to examine a region.
    region_cost = 8.0

    @abstractmethod
    def radii(self, inputs: Array, norm: Norm) -> tuple[Array, Array, Array | None]:
        """Each input's class and a radius in which it leads; the nearest rival if that is exact."""

    @abstractmethod
    def examine(self, regions: Regions) -> Findings:
        """Try to prove the lead in each region."""

    @abstractmethod
    def state_distance(self, inputs: Array, budget: Array, norm: Norm, *, tight: bool) -> Array:
        """A bound on √(1 − F), and so on the trace distance, within each input's `budget`.

        It may take far longer if `tight`.
        """

    @abstractmethod
    def distance_across(self, domain: Extent, changes: Extent) -> Array:
        """A bound on √(1 − F) between any features in `domain` that differ by one of `changes`."""

    def neighbourhoods(self, inputs: Array, threat: Threat) -> Neighbourhoods:
        """What `threat` allows, in the features that `examine` takes."""
        return Neighbourhoods(inputs, threat)

    def radii_under(self, inputs: Array, threat: Threat) -> tuple[Array, Array, Array | None]:
        """`radii`, under bounds and scales."""
        predicted, radius, rival = self.radii(inputs, threat.norm)
        if is_plain(threat):
            return predicted, radius, rival
        with np.errstate(over="ignore"):
            return predicted, radius / max(threat.scale.max(), np.finfo(float).tiny), None

    def distance_under(self, inputs: Array, threat: Threat) -> Array:
        """The tight `state_distance`, at the budget of `threat` and under its bounds and scales."""
        budgets = np.minimum(threat.budget, Neighbourhoods(inputs, threat).full_budgets())
        return self.state_distance(inputs, budgets * threat.scale.max(), threat.norm, tight=True)

    def splitting_share(self) -> float:
        """The share of the work that is best spent on splitting regions, and not on `widen`."""
        return 1.0

    def widen(self, claims: Claims, work: float) -> float:
        """The radius of the one sample in `claims`, after `work` gradients' worth of search.

        More work only ever adds steps to the search.
        """
        return float(claims.radius[0])
