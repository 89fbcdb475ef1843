"""Users' numbers as checked arrays. Clean data is not copied."""

from typing import Any

import numpy as np

from .operators.arrays import Array


def as_numbers(name: str, values: Any, *, allow_complex: bool = False) -> Array:
    """`values` in double precision."""
    if type(values) is np.ndarray and values.dtype == float:
        return values
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries. Drop or fill them.")
    if hasattr(values, "toarray"):
        raise TypeError(f"{name} is a sparse matrix. Convert it with {name}.toarray().")
    try:
        array = np.asarray(values)
        if array.dtype.kind in "mM":
            raise TypeError("it holds dates or durations")
        is_complex = array.dtype.kind == "c" or (allow_complex and array.dtype == object)
        array = array.astype(complex if is_complex else float, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must be a rectangular array of numbers, with none missing: {error}"
        ) from None
    if is_complex and not allow_complex:
        raise ValueError(f"{name} is complex, but must be real. Only states may be complex.")
    return array


def require_finite(name: str, array: Array) -> None:
    # The sum of squares allocates nothing, and is finite unless an entry is huge or not finite.
    flat = array.ravel("K")
    if not np.isfinite(np.vdot(flat, flat)) and not np.isfinite(array).all():
        where = tuple(np.argwhere(~np.isfinite(array))[0].tolist())
        raise ValueError(
            f"{name}{list(where)} is {array[where]}. Drop or fill NaN and infinite values."
        )


def require_samples(array: Array) -> None:
    if array.size == 0:
        raise ValueError(f"X is empty, with shape {array.shape}. Pass at least one sample.")


def check_features(X: Any, num_features: int) -> Array:
    """`X` as (N, num_features). A flat array is one sample, or one feature if there is only one."""
    features = as_numbers("X", X)
    require_samples(features)
    if features.ndim < 2 and num_features in (1, features.size):
        features = features.reshape(-1, num_features)
    if features.ndim != 2 or features.shape[1] != num_features:
        raise ValueError(
            f"X has shape {features.shape}, but the encoding takes {num_features} features. Pass "
            f"an array of shape (samples, {num_features})."
        )
    require_finite("X", features)
    return features


def column_names(X: Any) -> tuple[str, ...] | None:
    """The names of a DataFrame's columns, if they are strings."""
    names = tuple(getattr(X, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None
