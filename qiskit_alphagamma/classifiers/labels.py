"""Users' labels as class indices."""

from typing import Any

import numpy as np

from ..operators.arrays import Array, frozen
from ..operators.effects import Effects

# A class whose mean probability is below this has no outcome.
_NEVER = 1e-15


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


def _label_array(y: Any, num_samples: int, name: str) -> Array:
    """`y` as (N,), or as (N, columns) if it has several."""
    if y is None:
        raise TypeError(f"{name} is None. Pass a label for each sample.")
    if np.ma.is_masked(y):
        raise ValueError(f"{name} has masked entries. Drop the rows without a label.")
    labels = np.atleast_1d(np.asarray(y.toarray() if hasattr(y, "toarray") else y))
    if labels.dtype.kind == "U" and isinstance(y, list | tuple):
        # NumPy would turn a number or a NaN among strings into one more string.
        labels = np.array(y, object)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim > 2 or len(labels) != num_samples:
        raise ValueError(
            f"{name} has shape {labels.shape}, but X has {num_samples} samples. Pass a label each."
        )
    return labels


def _distinct(labels: Array, name: str) -> list[Any]:
    found = list(dict.fromkeys(labels.tolist()))
    # A missing value is no string or number, or differs from itself.
    missing = [v for v in found if not isinstance(v, str | int | float | np.generic) or v != v]
    if missing or len({isinstance(value, str) for value in found}) > 1:
        raise ValueError(
            f"{name} holds {(missing or found)[:5]}, but labels must be all numbers or all "
            "strings, with none missing. Drop the rows without a label."
        )
    return sorted(found)


def distinct_labels(y: Any, num_samples: int, name: str = "y") -> list[Any]:
    """The sorted labels in `y`; for one-hot rows, the names of the columns, or their numbers."""
    labels = _label_array(y, num_samples, name)
    if labels.ndim == 2:
        labels = np.array(list(getattr(y, "columns", range(labels.shape[1]))), object)
    return _distinct(labels, name)


def flat_labels(y: Any, classes: Array, num_samples: int, name: str = "y") -> Array:
    """`y` as one label for each sample, with one-hot rows resolved. Clean labels are not copied."""
    labels, columns = _label_array(y, num_samples, name), list(getattr(y, "columns", ()))
    if labels.ndim == 1:
        # `pandas.get_dummies` gives a batch of one class a single column, which is all True.
        is_dummy = len(columns) == 1 and labels.dtype == bool and labels.all()
        if not is_dummy or columns[0] == 1 or columns[0] not in classes.tolist():
            return labels
        if 1 in classes.tolist():
            raise ValueError(
                f"{name} is one column of True, named {columns[0]!r}. That can be the label True "
                f"for every sample, or the one-hot form of the label {columns[0]!r}. Pass the "
                "labels as a flat array."
            )
        labels = labels[:, None]
    named, ones = _column_classes(columns, classes, name), labels == 1
    is_one_hot = (ones.sum(axis=1) == 1).all() and (labels[~ones] == 0).all()
    if not is_one_hot or (named is None and labels.shape[1] != len(classes)):
        raise ValueError(
            f"{name} has shape {labels.shape}, so its rows must be one-hot over {len(classes)} "
            "classes: one 1, and 0 elsewhere. Or pass one label for each sample."
        )
    if hasattr(y, "toarray") and (classes != np.sort(classes)).any():
        raise ValueError(
            f"{name} is a sparse one-hot matrix. Its columns can follow the classes, "
            f"{classes.tolist()}, or OneHotEncoder's order, {sorted(classes.tolist())}. Pass the "
            f"labels themselves, as from encoder.inverse_transform({name})."
        )
    return (classes if named is None else named)[ones.argmax(axis=1)]


def _column_classes(columns: list[Any], classes: Array, name: str) -> Array | None:
    """The class that each one-hot column is named for, as "yes" or "label_yes". None if unnamed."""
    labels = classes.tolist()
    if columns and set(columns) <= set(labels):
        return classes[[labels.index(column) for column in columns]]
    if not columns or columns == list(range(len(columns))):
        return None
    places = {str(label): place for place, label in enumerate(labels)}
    texts = [str(column) for column in columns]
    prefixes = ["", *(texts[0][: i + 1] for i, char in enumerate(texts[0]) if not char.isalnum())]
    found = [[places.get(text.removeprefix(prefix)) for text in texts] for prefix in prefixes]
    if whole := [each for each in found if None not in each]:
        return classes[np.array(whole[0])]
    # Classes that are only numbers from 0 say nothing that a name could contradict.
    if labels == list(range(len(labels))) and all(set(each) == {None} for each in found):
        return None
    raise ValueError(
        f"{name} has the one-hot columns {columns[:10]}, but the classes are {labels[:10]}. Name "
        f"each column for its class, or pass {name}.to_numpy() to read them in that order."
    )


def class_indices(y: Any, classes: Array, num_samples: int, name: str = "y") -> Array:
    """The position in `classes` of each label, or of the class of each one-hot row."""
    labels = flat_labels(y, classes, num_samples, name)
    if labels.dtype == object:
        _distinct(labels, name)
    indices = np.full(num_samples, -1)
    for index, label in enumerate(classes):
        indices[labels == label] = index
    if indices.min() < 0:
        raise ValueError(
            f"{name} has the labels {_distinct(labels[indices < 0], name)[:5]}, which the readout "
            f"cannot produce: its classes are {classes.tolist()}. Build the classifier with "
            "classes=, or with a readout of more classes."
        )
    return indices


def require_reachable(
    classes: Array, measurement: Effects, y: Any, num_samples: int, *, every_class: bool
) -> None:
    """Refuse a readout in which a label of `y` has no outcome; if `every_class`, any class."""
    never = measurement.mean_eigenvalues() <= _NEVER
    if not never.any():
        return
    present = np.bincount(class_indices(y, classes, num_samples), minlength=len(classes)) > 0
    remedy = (
        "Use a readout with one class for each label, and an outcome for each class. In "
        f"qiskit-machine-learning, give the model output_shape={present.sum()}."
    )
    if missed := classes[never & present].tolist():
        raise ValueError(
            f"y has the labels {missed}, which the readout cannot produce: no outcome maps to "
            f"them. {remedy}"
        )
    if every_class:
        raise ValueError(
            f"The readout cannot produce the classes {classes[never].tolist()}, so no channel can "
            f"give them a floor. {remedy}"
        )
