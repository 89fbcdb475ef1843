"""Anderson acceleration of a fixed-point iteration."""

import numpy as np

from ..operators.arrays import Array

_MAX_HISTORY_ENTRIES = 2**25


class Anderson:
    """Proposes where to evaluate a map T next, from its last values on real vectors of `size`."""

    def __init__(self, size: int, memory: int, dtype: type = float) -> None:
        memory = max(2, min(memory, _MAX_HISTORY_ENTRIES // size))
        history: Array = np.empty((2, memory, size), dtype)
        self._image_steps, self._residual_steps = history
        self._gram = np.empty((memory, memory))
        self.restart()

    def restart(self) -> None:
        """Forget the history, as one must when the map changes."""
        self._count = 0
        self._last: tuple[Array, Array, float] | None = None

    def propose(self, point: Array, image: Array) -> Array:
        """The next point, given `image` = T(`point`)."""
        residual = image - point
        length = float(residual @ residual)
        last, self._last = self._last, (image, residual, length)
        if last is None:
            return image
        if self._count and length > 4 * last[2]:
            # The extrapolation went wrong: take the plain step from before it.
            self.restart()
            return last[0]
        slot = self._count % len(self._gram)
        self._count += 1
        used = min(self._count, len(self._gram))
        self._image_steps[slot] = image - last[0]
        self._residual_steps[slot] = residual - last[1]
        steps = self._residual_steps[:used]
        self._gram[slot, :used] = self._gram[:used, slot] = steps @ steps[slot]
        gram = self._gram[:used, :used]
        # Damping by the residual keeps the step bounded where the map only drifts.
        damping = 1e-10 * np.trace(gram) + 1e-6 * length + np.finfo(float).tiny
        mixture = np.linalg.solve(gram + damping * np.eye(used), steps @ residual)
        return image - mixture.astype(image.dtype) @ self._image_steps[:used]
