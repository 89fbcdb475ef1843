"""Adam's steps (Kingma and Ba, 2015), under a rate that falls to zero."""

import numpy as np

from ..operators.arrays import Array, intensities

_MOMENTUM, _SQUARE_MOMENTUM = 0.8, 0.95


def falling_rate(step: int, steps: int) -> float:
    """1 for the first half of `steps`, then linear. The fall averages the noise of the steps."""
    return min(1.0, 2 * (1 - step / steps))


class Adam:
    """Turns gradients into steps of about 1 in each entry.

    Entries along the axis `shared` have one scale, so that a sum of zero along it is kept.
    """

    def __init__(self, shared: int) -> None:
        self._shared, self._count = shared, 0
        self._mean: Array = 0.0
        self._square: Array = 0.0

    def step(self, gradient: Array) -> Array:
        self._count += 1
        self._mean += (1 - _MOMENTUM) * (gradient - self._mean)
        squares = intensities(gradient).mean(axis=self._shared, keepdims=True)
        self._square += (1 - _SQUARE_MOMENTUM) * (squares - self._square)
        # A gradient that is only rounding error must not become a whole step.
        scale = np.sqrt(self._square / (1 - _SQUARE_MOMENTUM**self._count)) + 1e-12
        return self._mean * (1 / scale)
