"""Gaussian noise on the features."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from ..arguments import check_number
from ..inputs import ColumnNames, per_feature
from ..operators.arrays import Array, frozen

# Past this, noisy features overflow in an encoding.
_MAX_WIDTH = 1e100


class Purpose(IntEnum):
    """Each has its own draws, whatever the seeds: a certificate must not see those of a fit."""

    PREDICTION = 1
    SELECTION = 2
    ESTIMATION = 3
    FITTING = 4
    COPIES = 5

    def generator(self, seed: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(0, int(self))))


@dataclass(frozen=True, eq=False)
class FeatureNoise:
    """x becomes clip(x + sigma·scale·z, low, high), for standard normal z. Arrays are (F,)."""

    sigma: float
    scale: Array
    low: Array
    high: Array

    @classmethod
    def check(
        cls, sigma: Any, scale: Any, bounds: Any, count: int, names: ColumnNames
    ) -> FeatureNoise:
        """The noise that users' arguments describe, on `count` features with these `names`."""

        def read(name: str, values: Any, default: float) -> Array:
            numbers = per_feature(name, default if values is None else values, (count,), names)
            if numbers.size not in (1, count):
                raise ValueError(
                    f"{name} has shape {numbers.shape}. The noise is the same for every sample: "
                    f"pass a number, or one for each of the {count} features."
                )
            return frozen(np.full(count, numbers.ravel()))

        sigma = check_number("sigma", sigma, 0, _MAX_WIDTH, open_low=True)
        factors = read("scale", scale, 1.0)
        if not ((factors >= 0) & (factors <= _MAX_WIDTH / sigma)).all() or not factors.any():
            raise ValueError(f"scale={scale!r} must be finite, not negative, and not all 0.")
        try:
            least, most = (None, None) if bounds is None else bounds
        except (TypeError, ValueError):
            raise ValueError(f"bounds={bounds!r} must be a pair (low, high).") from None
        low, high = read("bounds", least, -np.inf), read("bounds", most, np.inf)
        if not (low <= high).all():
            raise ValueError(f"bounds={bounds!r} must have low <= high, and no NaN.")
        return cls(sigma, factors, low, high)

    def copies(self, inputs: Array, normals: Array) -> Array:
        """Noisy copies (N, D, F) of `inputs`, from standard `normals` (N, D, F) or (D, F)."""
        noisy = inputs[:, None] + self.sigma * self.scale * normals
        return np.clip(noisy, self.low, self.high, out=noisy)

    def draw(self, inputs: Array, draws: int, rng: np.random.Generator) -> Array:
        """Independent noisy copies (N, draws, F)."""
        return self.copies(inputs, rng.standard_normal((len(inputs), draws, inputs.shape[1])))
