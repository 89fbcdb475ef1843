"""L-BFGS whose memory outlasts a small change of the function, as SciPy's cannot."""

from collections import deque
from collections.abc import Callable

import numpy as np

from ..operators.arrays import Array

_MEMORY = 5
_SUFFICIENT_DECREASE = 1e-4
_BACKTRACKS = 12


def _dot(left: Array, right: Array) -> float:
    return float(np.vdot(left, right).real)


class QuasiNewton:
    """Minimises from `point`, a real or complex array, with a first step of length `reach`."""

    def __init__(self, point: Array, reach: float) -> None:
        self.point, self._reach = point, reach
        #: Steps s, changes y of the gradient, and ⟨s, y⟩.
        self._pairs: deque[tuple[Array, Array, float]] = deque(maxlen=_MEMORY)

    def _direction(self, gradient: Array) -> Array:
        direction, shares = -gradient, []
        for step, change, curvature in reversed(self._pairs):
            shares.append(_dot(step, direction) / curvature)
            direction -= shares[-1] * change
        if self._pairs:
            _, change, curvature = self._pairs[-1]
            direction *= curvature / _dot(change, change)
        else:
            direction *= self._reach / (float(np.linalg.norm(gradient)) + 1e-30)
        for (step, change, curvature), share in zip(self._pairs, shares[::-1], strict=True):
            direction += (share - _dot(change, direction) / curvature) * step
        return direction

    def descend(self, function: Callable[[Array], tuple[float, Array]], steps: int) -> None:
        """Take up to `steps` on a `function` that gives its value and its gradient.

        The value is taken to be made of terms of size 1.
        """
        value, gradient = function(self.point)
        resolution = float(np.finfo(self.point.dtype).eps)
        for _ in range(steps):
            if not gradient.any():
                return
            step = self._direction(gradient)
            for _ in range(_BACKTRACKS):
                reached, slope = function(point := self.point + step)
                descent, rise = _dot(gradient, step), reached - value
                if abs(rise) < resolution:
                    # Rounding hides the change of the value, but not that of the slopes.
                    rise = (descent + _dot(slope, step)) / 2
                if rise < _SUFFICIENT_DECREASE * descent:
                    break
                step /= 3
            else:
                self._pairs.clear()
                return
            change = slope - gradient
            if (curvature := _dot(step, change)) > 0:
                self._pairs.append((step, change, curvature))
            self.point, value, gradient = point, reached, slope
