"""One sample of a circuit model, as the methods that widen its radius see it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...classifiers.model import Model
from ...operators.arrays import Array
from .prover import Claims
from .regions import Extent, lead_coefficients

# What it costs to call on NumPy and the simulator for a few points, in operations.
_CALL_OPERATIONS = 2e5


@dataclass(eq=False)
class Sample:
    """The one claim in `claims`. An operation is about one multiplication of complex numbers."""

    model: Model
    claims: Claims
    #: The operations in one gradient of the model.
    gradient_cost: float
    #: The largest eigenvalue of each rival's lead, less the least; and their mean.
    spreads: Array
    middles: Array
    #: What is proved so far, and the least budget known to be past proof.
    radius: float
    goal: float
    #: The share of a radius that is not worth another step.
    precision: float = 0.01
    #: Whether a counterexample has been met.
    is_broken: bool = False

    @cached_property
    def own(self) -> int:
        return int(self.claims.own[0])

    @cached_property
    def origin(self) -> Array:
        return self.claims.around.origin[0]

    @property
    def needs_goal(self) -> bool:
        return self.claims.needs_goal

    @property
    def is_ellipsoid(self) -> bool:
        """Whether `extent` is all there is to the neighbourhood."""
        return self.claims.around.is_extent

    @property
    def call_cost(self) -> float:
        return _CALL_OPERATIONS + 2 * self.gradient_cost

    @property
    def top(self) -> float:
        """The largest budget worth trying."""
        if self.needs_goal or self.goal >= self.claims.around.full_budgets()[0]:
            return self.goal
        return self.goal * (1 - self.precision)

    @cached_property
    def leads(self) -> Array:
        """Over each class."""
        probabilities = self.model.probabilities(self.origin[None])[0]
        return probabilities[self.own] - probabilities

    @cached_property
    def rivals(self) -> Array:
        """The other classes, the most likely first."""
        order = np.argsort(self.leads, kind="stable")
        return order[order != self.own]

    @cached_property
    def relative_lead(self) -> float:
        """The least of the leads, each in halves of its spread."""
        halves = np.maximum(self.spreads[self.rivals] / 2, np.finfo(float).eps)
        return float((self.leads[self.rivals] / halves).min())

    def extent(self, budget: float) -> Extent:
        return self.claims.around.extent(np.array([budget]))

    def minimize(self, slopes: Array, budget: float) -> tuple[float, Array]:
        bounds, points = self.claims.around.minimize(slopes[None], np.array([budget]))
        return bounds[0], points[0]

    def leads_at(self, points: Array, rival: int) -> Array:
        probabilities = self.model.probabilities(points)
        return probabilities[:, self.own] - probabilities[:, rival]

    def gradient(self, point: Array, rival: int) -> Array:
        coefficients = lead_coefficients(self.claims.own, np.array([rival]), len(self.leads))
        return np.nan_to_num(self.model.gradient(point[None], lambda *_: coefficients)[1][0])

    def is_refuted_at(self, features: Array, budget: float) -> bool:
        """Try a suspect point. A counterexample lowers the goal."""
        is_refuted = bool(self.claims.refuted_at(features[None], np.array([budget]))[0])
        if is_refuted:
            self.goal = min(self.goal, budget)
            self.is_broken = True
        return is_refuted


class Method(ABC):
    """A way to prove more of one sample than its gradient can."""

    @abstractmethod
    def radius(self, sample: Sample, operations: float) -> float:
        """A radius that is proved in about so many operations, or the one that `sample` has."""
