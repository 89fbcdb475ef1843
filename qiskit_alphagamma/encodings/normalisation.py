"""Which rows of features can be normalised to amplitudes."""

import numpy as np

from ..operators.arrays import Array, chunks, real_dot
from ..operators.tolerances import LEAST_SQUARED_NORM


def unnormalisable(inputs: Array) -> Array:
    """True on all entries of the rows that are too near zero."""
    return np.broadcast_to((real_dot(inputs, inputs) < LEAST_SQUARED_NORM)[:, None], inputs.shape)


def require_amplitudes(features: Array) -> Array:
    """`features`, unless a row cannot be normalised."""
    for rows in chunks(*features.shape):
        squares = np.einsum("ij,ij->i", features[rows], features[rows])
        if squares.min() < LEAST_SQUARED_NORM or squares.max() > 1 / LEAST_SQUARED_NORM:
            valid = (squares >= LEAST_SQUARED_NORM) & (squares <= 1 / LEAST_SQUARED_NORM)
            row = rows.start + int(valid.argmin())
            fault = "too small or large to normalise" if features[row].any() else "a zero vector"
            raise ValueError(
                f"X[{row}] is {fault}, so amplitude encoding gives it no state. Drop the row, or "
                "shift or rescale the features."
            )
    return features
