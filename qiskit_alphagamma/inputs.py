"""Users' numbers as checked arrays, and the names of their columns. Clean data is not copied."""

import math
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from .operators.arrays import Array

#: The name of each feature, where they have names.
ColumnNames: TypeAlias = tuple[str, ...] | None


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
    """`X` as (N, num_features), with each image (N, H, W) as its rows in turn.

    A flat array is one sample, or one feature if there is only one.
    """
    features = as_numbers("X", X)
    require_samples(features)
    is_flat = features.ndim < 2 and num_features in (1, features.size)
    if not is_flat and (features.ndim < 2 or features[0].size != num_features):
        is_one = features.size == num_features
        raise ValueError(
            f"X has shape {features.shape}, but the encoding takes {num_features} features. Pass "
            f"an array of shape (samples, {num_features}){', or X[None] for one image' * is_one}."
        )
    require_finite("X", np.atleast_2d(features))
    return features if features.ndim == 2 else features.reshape(-1, num_features)


def sample_shape(X: Any, num_features: int) -> tuple[int, ...]:
    """The shape of one sample of users' `X`, in which results for each feature go back to them."""
    return tuple(np.shape(X)[1:]) if np.ndim(X) > 2 else (num_features,)


def column_names(values: Any, num_features: int | None) -> ColumnNames:
    """The features that a DataFrame's columns, or the index of one row as a Series, name.

    Numbers are no names. With a single feature, a Series is a column, and its index names samples.
    """
    if isinstance(values, list | tuple) and values and hasattr(values[0], "keys"):
        found = list(dict.fromkeys(column_names(row, num_features) for row in values))
        if len(found) > 1:
            raise ValueError(f"The rows name their features differently: {found[0]}, {found[1]}.")
        return found[0]
    names = getattr(values, "columns", ())
    if hasattr(values, "keys") and not len(names) and num_features != 1:
        names = values.keys()
    is_named = num_features is not None and any(isinstance(name, str | tuple) for name in names)
    return tuple(map(str, names)) if is_named else None


def check_columns(X: Any, num_features: int | None, fitted: ColumnNames) -> ColumnNames:
    """The names of the features: those `fitted` on, or else those of `X`. The two must agree."""
    names = column_names(X, num_features)
    if fitted and names not in (None, fitted):
        raise ValueError(
            f"X has the columns {list(names or ())}, but the classifier was trained on "
            f"{list(fitted)}. Select those, in that order."
        )
    return fitted or names


def per_feature(name: str, values: Any, shape: tuple[int, ...], names: ColumnNames) -> Array:
    """An argument such as `scale`, as numbers whose last axis follows the features.

    `shape` is that of one sample, and `names` are its features. A Series, a DataFrame or a mapping
    is read by name. For images, the argument may have any shape that broadcasts to theirs.
    """
    count = math.prod(shape)
    given = column_names(values, count)
    is_mapping = isinstance(values, Mapping)
    numbers = as_numbers(name, list(values.values()) if is_mapping else values)
    if (given and names and given != names) or is_mapping:
        if not names or not given or sorted(given) != sorted(set(names)):
            raise ValueError(
                f"{name} names the features {list(given or values)}, but "
                + (f"X has {list(names)}." if names else "those of X have no names.")
                + " Give one value for each feature, by its name or as an array in X's order."
            )
        places = {feature: place for place, feature in enumerate(given)}
        numbers = numbers[..., [places[feature] for feature in names]]
    if len(shape) == 1 and numbers.size == count and min(numbers.shape, default=1) > 1:
        # One image's worth of values goes with flattened images too.
        return numbers.ravel()
    if len(shape) == 1 or numbers.size == 1 or (numbers.ndim < 3 and numbers.shape[-1] == count):
        return numbers
    samples = numbers.shape[: -len(shape)]
    try:
        return np.broadcast_to(numbers, samples + shape).reshape(*samples, count)
    except ValueError:
        raise ValueError(
            f"{name} has shape {numbers.shape}, which does not fit images of shape {shape}."
        ) from None
