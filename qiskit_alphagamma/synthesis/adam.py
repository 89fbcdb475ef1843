"""Adam's steps (Kingma and Ba, 2015), under a rate that falls to zero."""

import numpy as np

from ..operators.arrays import Array, intensities

_MOMENTUM, _SQUARE_MOMENTUM = 0.5, 0.95


def falling_rate(step: int, steps: int) -> float:
    """From 1 to 0 over `steps`. The long tail averages out the noise of batches and attacks."""
    return float((1 - step / steps) ** 1.75)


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
        scale = np.sqrt(self._square / (1 - _SQUARE_MOMENTUM**self._count)) + 1e-10
        return self._mean * (1 / scale)
