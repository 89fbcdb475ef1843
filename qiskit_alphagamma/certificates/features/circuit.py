"""The prover for circuits: the first-order bound, and then whichever method suits the circuit."""

from functools import cached_property

import numpy as np

from ...operators.arrays import lengths
from .angle_series import AngleSeries
from .first_order import FirstOrderProver
from .interpolation import Interpolation
from .neighbourhoods import Frame
from .product import ProductBounds
from .prover import Claims
from .sample import Method, Sample
from .taylor import TaylorBounds

# A search goes in rounds. One is worth this many gradients, and each is four times the one before.
_ROUND = 13_500
# No round is smaller than this, in operations, unless that one is.
_LEAST_OPERATIONS = 3e6
# The share of a radius that the round of `_ROUND` gradients may leave.
_PRECISION = 0.01
# A grid suits up to so many features, or the second number if no angle takes two of them. It still
# gains on the gradient up to the third.
_FEW_FEATURES, _FEW_SEPARATE_FEATURES, _MAX_GRID_FEATURES = 4, 6, 13
# Where the angles turn further than this in L2, a product's bounds beat a Taylor model's axes.
_MAX_TAYLOR_TURN = 2.2
# A gate in a tensor network is taken to cost what it would on a state of this size.
_NETWORK_ENTRIES = 32


class CircuitProver(FirstOrderProver):
    @cached_property
    def _series(self) -> AngleSeries:
        return AngleSeries(self._encoding, self._model.weights)

    @cached_property
    def _taylor(self) -> TaylorBounds | None:
        return TaylorBounds.of(self._model, self._encoding, self._series)

    @cached_property
    def _method(self) -> Method | None:
        series = self._series
        if not (count := len(series.features)):
            return None
        if product := ProductBounds.of(self._model, self._encoding, series):
            return product
        is_few = count <= (
            _FEW_SEPARATE_FEATURES if series.is_separable(series.features) else _FEW_FEATURES
        )
        if not is_few and self._taylor:
            return self._taylor
        return Interpolation(series) if count <= _MAX_GRID_FEATURES else None

    @cached_property
    def _gradient_cost(self) -> float:
        """The operations in a gradient: some for the sample, and the rest for each amplitude."""
        gates = len(self._encoding.program.gates) + len(self._model.program.gates)
        entries = self._encoding.state_entries() if self._model.holds_states else _NETWORK_ENTRIES
        return 1000 + 0.16 * gates * entries

    def splitting_share(self) -> float:
        """Splitting copes with the kinks, jumps and edges that stop every polynomial."""
        return 1.0 if self._method is None else 0.0 if self._series.is_polynomial else 0.09

    def widen(self, claims: Claims, work: float) -> float:
        return self._search(claims, work, 1.0)

    def _frame(self, claims: Claims) -> Frame | None:
        """The axes of a neighbourhood that lies askew, which only a Taylor model can follow."""
        around, series = claims.around, self._series
        frame = around.principal_frame(series.features, claims.goal[0]) if self._taylor else None
        if frame and isinstance(self._method, ProductBounds):
            speeds = series.speeds(around.origin[0], around.origin[0])[:, 1]
            if lengths(speeds * around.extent(claims.goal).half_width[0]) > _MAX_TAYLOR_TURN:
                return None
        return frame

    def _search(self, claims: Claims, work: float, share: float) -> float:
        """`widen`, as one of several searches that gets this `share` of the `work`."""
        if self._method is None:
            return super().widen(claims, work)
        low, high = (table[claims.own[0]] for table in self._ranges)
        cost, radius, goal = self._gradient_cost, claims.radius[0], claims.goal[0]
        frame, work = self._frame(claims), share * work
        method = self._taylor if frame and self._taylor else self._method
        ranges = high - low, (high + low) / 2
        sample = Sample(self._model, claims, cost, *ranges, radius, goal, frame)
        size = float(_ROUND)
        while size / 4 * cost >= share * _LEAST_OPERATIONS and size > _ROUND / 64:
            size /= 4
        while (work := work - size) >= 0 and sample.radius < sample.goal:
            if sample.needs_goal and sample.is_broken:
                break
            sample.precision = min(_PRECISION * (_ROUND / size) ** 0.5, 0.02)
            if sample.needs_goal and size >= _ROUND:
                # A sample that is still open may be robust by very little.
                sample.precision /= 4
            if sample.needs_goal or sample.radius < sample.goal * (1 - 3 * sample.precision):
                with np.errstate(over="ignore", invalid="ignore"):
                    sample.radius = max(sample.radius, method.radius(sample, size * cost))
            size *= 4
        return sample.radius
