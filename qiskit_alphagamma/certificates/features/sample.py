"""One sample of a circuit model, as the methods that widen its radius see it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...classifiers.model import Model
from ...operators.arrays import Array
from ..leads import lead_coefficients
from .neighbourhoods import Frame, Neighbourhoods
from .prover import Claims
from .regions import Extent

# What it costs to call on NumPy and the simulator for a few points, in operations.
_CALL_OPERATIONS = 2e5
_BISECTIONS = 8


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
    #: If there is one, all points and slopes here are in its coordinates.
    frame: Frame | None
    #: The share of a radius that is not worth another step.
    precision: float = 0.01
    #: Whether a counterexample has been met.
    is_broken: bool = False

    @cached_property
    def own(self) -> int:
        return int(self.claims.own[0])

    @cached_property
    def _around(self) -> Neighbourhoods:
        return self.frame.around if self.frame else self.claims.around

    @cached_property
    def origin(self) -> Array:
        return self._around.origin[0]

    @cached_property
    def hint(self) -> Array | None:
        """A point where the lead is low, in or past the neighbourhood of the first goal."""
        hints = self.claims.hints
        return (
            None if hints is None or np.isnan(hints).any() else self._around.features_of(hints)[0]
        )

    def _features(self, points: Array) -> Array:
        if self.frame is None:
            return points
        features = self.claims.around.origin + (points - self.origin) @ self.frame.rotation.T
        # Rounding may take a point on the edge of an angle's domain past it.
        is_undefined = self.model.undefined(features).any(axis=1, keepdims=True)
        return np.where(is_undefined, self.claims.around.origin, features)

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
        probabilities = self.model.probabilities(self.claims.around.origin)[0]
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

    def largest(self, holds: Callable[[float], bool], high: float) -> float:
        """Nearly the largest budget up to `high` at which `holds` is true, or else the radius."""
        if holds(high):
            return high
        low = self.radius
        for _ in range(0 if self.needs_goal else _BISECTIONS):
            middle = np.sqrt(max(low, high / 256)) * np.sqrt(high)
            low, high = (middle, high) if holds(middle) else (low, middle)
        return low

    def extent(self, budget: float) -> Extent:
        return self._around.extent(np.array([budget]))

    def minimize(self, slopes: Array, budget: float) -> tuple[float, Array]:
        bounds, points = self._around.minimize(slopes[None], np.array([budget]))
        return bounds[0], points[0]

    def leads_at(self, points: Array, rival: int) -> Array:
        probabilities = self.model.probabilities(self._features(points))
        return probabilities[:, self.own] - probabilities[:, rival]

    def gradient(self, point: Array, rival: int) -> Array:
        coefficients = lead_coefficients(self.claims.own, np.array([rival]), len(self.leads))
        slopes = self.model.gradient(self._features(point[None]), lambda *_: coefficients)[1][0]
        return np.nan_to_num(slopes @ self.frame.rotation if self.frame else slopes)

    def is_refuted_at(self, point: Array, budget: float) -> bool:
        """Try a suspect point. A counterexample lowers the goal."""
        claims, budgets = self.claims, np.array([budget])
        inputs = self._around.inputs_near(point[None], budgets)
        is_refuted = bool(claims.refute(claims.samples, inputs, budgets)[0])
        if is_refuted:
            self.goal = min(self.goal, budget)
            self.is_broken = True
        return is_refuted


class Method(ABC):
    """A way to prove more of one sample than its gradient can."""

    @abstractmethod
    def radius(self, sample: Sample, operations: float) -> float:
        """A radius that is proved in about so many operations, or the one that `sample` has."""
