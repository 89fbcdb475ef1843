"""Users' labels as class indices, and the weights of samples."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..arguments import check_number, check_option
from ..inputs import as_numbers, require_finite
from ..operators.arrays import Array, frozen


def check_classes(classes: Any, num_classes: int) -> Array:
    """The label of each of the readout's classes."""
    labels = np.array(np.asarray(classes).tolist() if hasattr(classes, "__len__") else classes)
    if labels.shape != (num_classes,) or len(set(labels.tolist())) != num_classes:
        raise ValueError(
            f"classes={classes!r} must be {num_classes} distinct labels, one for each class of "
            "the readout. For another number, pass a readout such as Readout.qubits([0, 1], 3)."
        )
    if labels.tolist() != list(classes) or labels.dtype == object:
        raise ValueError(f"classes={classes!r} must be all numbers or all strings.")
    return frozen(labels)


def _flat_labels(y: Any, num_samples: int, name: str) -> Array:
    """`y` as (N,), or as (N, columns) if it has several."""
    if y is None:
        raise TypeError(f"{name} is None. Pass a label for each sample.")
    labels = np.atleast_1d(np.asarray(y))
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim > 2 or len(labels) != num_samples:
        raise ValueError(
            f"{name} has shape {labels.shape}, but X has {num_samples} samples. Pass a label each."
        )
    return labels


def distinct_labels(y: Any, num_samples: int, name: str = "y") -> list[Any]:
    """The sorted labels in `y`; for one-hot rows, the numbers of the columns."""
    labels = _flat_labels(y, num_samples, name)
    if labels.ndim == 2:
        return list(range(labels.shape[1]))
    found = list(dict.fromkeys(labels.tolist()))
    # A missing value is no string or number, or differs from itself.
    missing = [v for v in found if not isinstance(v, str | int | float | np.generic) or v != v]
    if missing or len({isinstance(value, str) for value in found}) > 1:
        raise ValueError(
            f"{name} holds {(missing or found)[:5]}, but labels must be all numbers or all "
            "strings, with none missing. Drop the rows without a label."
        )
    return sorted(found)


def class_indices(y: Any, classes: Array, num_samples: int, name: str) -> Array:
    """The position in `classes` of each label, or of the 1 in each one-hot row."""
    labels = _flat_labels(y, num_samples, name)
    if labels.ndim == 2:
        ones = labels == 1
        if (
            labels.shape[1] != len(classes)
            or (ones.sum(axis=1) != 1).any()
            or (labels[~ones] != 0).any()
        ):
            raise ValueError(
                f"{name} has shape {labels.shape}, so its rows must be one-hot over {len(classes)} "
                "classes: one 1, and 0 elsewhere. Or pass one label for each sample."
            )
        # The columns of `pandas.get_dummies` are named by their labels, in an order of their own.
        columns, names = list(getattr(y, "columns", ())), classes.tolist()
        if set(columns) == set(names):
            ones = ones[:, [columns.index(label) for label in names]]
        return ones.argmax(axis=1)
    if labels.dtype == object:
        distinct_labels(labels, num_samples, name)
    indices = np.full(num_samples, -1)
    for index, label in enumerate(classes):
        indices[labels == label] = index
    if indices.min() < 0:
        unknown = distinct_labels(labels[indices < 0], (indices < 0).sum(), name)
        raise ValueError(
            f"{name} has the labels {unknown[:5]}, which the readout "
            f"cannot produce: its classes are {classes.tolist()}. Build the classifier with "
            "classes=, or with a readout of more classes."
        )
    return indices


def sample_weights(indices: Array, classes: Array, class_weight: Any, sample_weight: Any) -> Array:
    """Weights that sum to 1. "balanced" gives each class the same total."""
    weights = np.ones(len(indices))
    if sample_weight is not None:
        given = as_numbers("sample_weight", sample_weight)
        require_finite("sample_weight", given)
        if given.shape not in ((len(indices),), (len(indices), 1)) or given.min() < 0:
            raise ValueError(
                f"sample_weight must be {len(indices)} numbers, none negative; got shape "
                f"{given.shape} with least value {given.min(initial=np.inf):g}."
            )
        weights[:] = given.ravel()
    totals = np.bincount(indices, weights, len(classes))
    if not totals.all():
        raise ValueError(
            f"y has no sample with weight of the classes {classes[totals == 0].tolist()}. Pass "
            "samples of every class, or use a readout with fewer classes."
        )
    if isinstance(class_weight, Mapping):
        if unknown := [label for label in class_weight if label not in classes.tolist()]:
            raise ValueError(
                f"class_weight names {unknown}, but the classes are {classes.tolist()}."
            )
        factors = np.array(
            [
                check_number(
                    f"class_weight[{label!r}]", class_weight.get(label, 1), 0, open_low=True
                )
                for label in classes.tolist()
            ]
        )
    elif check_option("class_weight", class_weight, ("balanced", None)):
        factors = 1 / totals
    else:
        factors = np.ones(len(classes))
    weights *= (factors / (factors @ totals))[indices]
    return weights
