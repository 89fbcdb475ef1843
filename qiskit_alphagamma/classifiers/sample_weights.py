"""How much each sample counts, from users' `sample_weight` and `class_weight`."""

from typing import Any

import numpy as np

from ..arguments import check_number, check_option
from ..inputs import as_numbers, require_finite
from ..operators.arrays import Array


def check_sample_weight(sample_weight: Any, count: int) -> Array:
    """A factor for each of `count` samples, from as many or from one. Clean ones are not copied."""
    given = as_numbers("sample_weight", 1.0 if sample_weight is None else sample_weight)
    require_finite("sample_weight", given)
    if given.shape not in ((), (count,), (count, 1)) or given.min() < 0:
        raise ValueError(
            f"sample_weight must be {count} numbers, or one, and none negative; got shape "
            f"{given.shape} with least value {given.min(initial=np.inf):g}."
        )
    if not given.any():
        raise ValueError("sample_weight is all zero. Give weight to some samples.")
    return np.broadcast_to(given.reshape(-1), count)


def class_factors(totals: Array, classes: Array, class_weight: Any) -> Array:
    """The factor on each class that makes its samples' weights, `totals` in all, sum to 1."""
    if hasattr(class_weight, "items"):
        given, labels = dict(class_weight.items()), classes.tolist()
        # As in scikit-learn: a fold may lack a label, but one next to an unnamed class is a typo.
        if (unknown := [label for label in given if label not in labels]) and (
            set(labels) - set(given)
        ):
            raise ValueError(f"class_weight names {unknown}, but the classes are {labels}.")
        factors = np.array(
            [check_number(f"class_weight[{label!r}]", given.get(label, 1), 0) for label in labels]
        )
    elif check_option("class_weight", class_weight, ("balanced", None)):
        factors = (totals > 0) / np.where(totals > 0, totals, 1)
    else:
        factors = np.ones(len(classes))
    if not factors @ totals:
        raise ValueError(f"class_weight={class_weight!r} leaves no sample any weight.")
    return factors / (factors @ totals)


def sample_weights(indices: Array, classes: Array, class_weight: Any, sample_weight: Any) -> Array:
    """Weights that sum to 1. "balanced" gives each class that has any weight the same total."""
    given = check_sample_weight(sample_weight, len(indices))
    totals = np.bincount(indices, given, len(classes))
    return given * class_factors(totals, classes, class_weight)[indices]
