"""Adam's steps (Kingma and Ba, 2015), and a rate that falls to zero."""

import numpy as np

from ..operators.arrays import Array, intensities


def falling_rate(step: int, steps: int) -> float:
    """From 1 to 0 over `steps`. The long tail averages out the noise of batches and attacks."""
    return float((1 - step / steps) ** 1.75)


class Adam:
    """Turns gradients into steps of about 1 in each entry.

    Entries along the axis `shared` have one scale, so that a sum of zero along it is kept. The
    default `momenta`, of the gradient and of its square, suit the short fits of channels. The
    `stabiliser` keeps a gradient that is only rounding error from becoming a whole step.

    The mean gradient starts from 0 and is not corrected for that, so the first steps are shorter.
    """

    def __init__(
        self,
        shared: int | tuple[()] = (),
        momenta: tuple[float, float] = (0.5, 0.95),
        stabiliser: float = 1e-10,
    ) -> None:
        self._shared, self._momenta, self._stabiliser = shared, momenta, stabiliser
        self._count = 0
        self._mean: Array = 0.0
        self._square: Array = 0.0

    def step(self, gradient: Array) -> Array:
        momentum, square_momentum = self._momenta
        self._count += 1
        self._mean += (1 - momentum) * (gradient - self._mean)
        squares = intensities(gradient).mean(axis=self._shared, keepdims=True)
        self._square += (1 - square_momentum) * (squares - self._square)
        scale = np.sqrt(self._square / (1 - square_momentum**self._count)) + self._stabiliser
        return self._mean * (1 / scale)
