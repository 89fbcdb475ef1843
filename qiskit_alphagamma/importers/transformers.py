"""Fitted transformers of scikit-learn, read as data and then checked against their source."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ..classifiers.specification import Specification
from ..encodings.preprocessed import PreprocessedEncoding
from ..encodings.preprocessing import Preprocessing
from ..operators.arrays import Array, chunks
from .traced_function import trace

#: Transformers that act in turn, each with the name that an error gives it.
Steps: TypeAlias = list[tuple[str, Any]]

# Each probe has one of these sizes, so that some are clipped and some are not.
_PROBE_SIZES = np.array([0, 1e-3, 0.1, 0.5, 1, 3, 10, 100, 1e4])
# How far a probe may differ, as a share of the terms that are summed.
_TOLERANCE = 1e-9


def with_transformer(specification: Specification, transformer: Any) -> Specification:
    """`specification` behind `transformer`, with the raw features and their names."""
    inner, steps = specification.encoding, _in_turn(transformer, "transformer")
    assert inner.num_features is not None
    preprocessing, normaliser = _fitted_chain(steps, inner.num_features)
    if normaliser and not inner.ignores_length:
        raise _refusal(normaliser, "Normalizer", "this classifier tells lengths apart")
    names = getattr(steps[0][1], "feature_names_in_", None) if steps else None
    _compare(preprocessing, steps, names, up_to_length=normaliser is not None)
    if specification.feature_names:
        _require_order(transformer, specification.feature_names)
    return replace(
        specification,
        encoding=PreprocessedEncoding(preprocessing, inner),
        feature_names=None if names is None else tuple(map(str, names)),
    )


def _require_order(transformer: Any, trained: tuple[str, ...]) -> None:
    """Refuse outputs that are the `trained` columns in another order. Other names may be new."""
    with suppress(AttributeError):
        given = list(transformer.get_feature_names_out())
        if given != list(trained) and set(given) == set(trained):
            raise ValueError(
                f"transformer gives the columns {given}, but the classifier was trained on "
                f"{list(trained)}. Fit the transformer so that it gives them in that order."
            )


def _fitted_chain(steps: Steps, num_outputs: int) -> tuple[Preprocessing, str | None]:
    """`_chain`, on the number of inputs for which it gives `num_outputs`."""
    # A function does not know its width: it may be fitted on images, or not at all.
    sure = [each for each in steps if _kind(each[1]) not in ("FunctionTransformer", "Normalizer")]
    widths = [getattr(step, "n_features_in_", None) for _, step in steps[:1] + sure[:1]]
    errors = []
    for width in dict.fromkeys(filter(None, [*widths, num_outputs])):
        try:
            preprocessing, normaliser = _chain(steps, width)
            _require_width("transformer gives", preprocessing.num_outputs, num_outputs)
        except ValueError as error:
            errors.append(error)
        else:
            return preprocessing, normaliser
    raise next((error for error in errors if not isinstance(error, _WidthError)), errors[0])


class _WidthError(ValueError):
    """Two steps do not fit together."""


def _require_width(source: str, given: int, taken: int) -> None:
    if given != taken:
        raise _WidthError(
            f"{source} {given} features, but what follows takes {taken}. Pass the transformer "
            "whose output the classifier was built for."
        )


def _kind(step: Any) -> str:
    """The name of the scikit-learn class whose `transform` is that of `step`; else empty."""
    from sklearn.feature_selection import SelectorMixin

    own = getattr(type(step), "transform", None)
    if own is SelectorMixin.transform:
        return "SelectorMixin"
    base = next((c for c in type(step).__mro__ if c.__module__.startswith("sklearn.")), None)
    return base.__name__ if base and getattr(base, "transform", None) is own else ""


def _in_turn(transformer: Any, path: str) -> Steps:
    """The steps of nested pipelines."""
    from sklearn.frozen import FrozenEstimator
    from sklearn.pipeline import Pipeline

    if transformer is None or (isinstance(transformer, str) and transformer == "passthrough"):
        return []
    if isinstance(transformer, FrozenEstimator):
        return _in_turn(transformer.estimator, path)
    if isinstance(transformer, Pipeline):
        return [s for name, step in transformer.steps for s in _in_turn(step, f"{path}[{name!r}]")]
    return [(path, transformer)]


def _chain(steps: Steps, width: int) -> tuple[Preprocessing, str | None]:
    """`steps` on `width` features, and the name of a `Normalizer` among them, which is left out."""
    done, normaliser = None, None
    for path, step in steps:
        if _kind(step) == "Normalizer":
            normaliser = path
            continue
        read = _read(path, step, width)
        if normaliser and not read.is_linear:
            raise _refusal(normaliser, "Normalizer", f"{path} shifts or clips what it gives")
        done, width = read if done is None else done.then(read), read.num_outputs
    return done or Preprocessing.scaling(width), normaliser


def _refusal(path: str, name: str, reason: str) -> ValueError:
    return ValueError(
        f"{path}, a {name}, cannot be followed: {reason}. Preprocessing can be affine (scalers, "
        "PCA, selection), can clip, and can normalise just before amplitude encoding. Apply this "
        "step, and those before it, to X yourself; budgets and radii are then in its outputs."
    )


def _read(path: str, step: Any, width: int) -> Preprocessing:
    from sklearn.utils.validation import check_is_fitted

    kind, name = _kind(step), type(step).__name__
    if not hasattr(step, "transform"):
        raise TypeError(
            f"{path} must be a fitted scikit-learn transformer, got {name}. Wrap a function in "
            "FunctionTransformer, and pass pipeline[:-1] for a pipeline that ends in a model."
        )
    if kind == "FunctionTransformer":
        return _function(path, step, width)
    if kind not in _READERS or not _CONDITIONS.get(kind, bool)(step):
        raise _refusal(path, name, "it is not known to be affine")
    check_is_fitted(step, msg=f"{path}, a %(name)s, is not fitted. Fit it on the training data.")
    _require_width(f"The step before {path} gives", width, getattr(step, "n_features_in_", width))
    return _READERS[kind](path, step, width)


def _function(path: str, step: Any, width: int) -> Preprocessing:
    if step.func is None:
        return Preprocessing.scaling(width)
    try:
        return trace(partial(step.func, **(step.kw_args or {})), width)
    # The function is the user's, and may fail on the stand-in in any way.
    except Exception as error:
        name = f"FunctionTransformer of {getattr(step.func, '__name__', step.func)}"
        raise _refusal(path, name, str(error).rstrip(".")) from error


def _standardiser(width: int, centre: Array | None, scale: Array | None) -> Preprocessing:
    factors = 1.0 if scale is None else 1 / scale.astype(float)
    return Preprocessing.scaling(width, factors, 0.0 if centre is None else -centre * factors)


def _min_max(path: str, step: Any, width: int) -> Preprocessing:
    scaled = Preprocessing.scaling(width, step.scale_, step.min_)
    return scaled.then_clip(*step.feature_range) if step.clip else scaled


def _max_abs(path: str, step: Any, width: int) -> Preprocessing:
    scaled = _standardiser(width, None, step.scale_)
    return scaled.then_clip(-1, 1) if getattr(step, "clip", False) else scaled


def _principal_components(path: str, step: Any, width: int) -> Preprocessing:
    # The offset and the scale are rounded as scikit-learn rounds them, in the type of the fit.
    matrix, offset = step.components_, -(step.mean_[None] @ step.components_.T)[0]
    if step.whiten:
        scale = np.sqrt(step.explained_variance_)
        scale = np.maximum(scale, np.finfo(scale.dtype).eps).astype(float)
        matrix, offset = matrix / scale[:, None], offset / scale
    return Preprocessing.affine(matrix, offset)


def _on_unit_vectors(path: str, step: Any, width: int) -> Preprocessing:
    """A transformer that is known to be affine, from what it does to 0 and to each axis."""
    names = getattr(step, "feature_names_in_", None)
    offset = _transformed([step], np.zeros((1, width)), names)[0]
    # A long vector keeps the digits of the matrix next to a large offset.
    length = 2.0**40
    images = [
        _transformed([step], length * np.eye(rows.stop - rows.start, width, rows.start), names)
        for rows in chunks(width, width)
    ]
    return Preprocessing.affine((np.concatenate(images) - offset).T / length, offset)


def _side_by_side(path: str, step: Any, width: int) -> Preprocessing:
    """A `ColumnTransformer` or a `FeatureUnion`."""
    import pandas as pd
    from sklearn.utils import _safe_indexing

    places = pd.DataFrame([range(width)], columns=getattr(step, "feature_names_in_", None))
    parts = getattr(step, "transformers_", None) or step.transformer_list
    branches = []
    for name, part, *columns in parts:
        taken = np.ravel(_safe_indexing(places, columns[0], axis=1) if columns else places)
        if (isinstance(part, str) and part == "drop") or not len(taken):
            continue
        own = f"{path}[{name!r}]"
        branch, normaliser = _chain(_in_turn(part, own), len(taken))
        if normaliser:
            raise _refusal(normaliser, "Normalizer", "it rescales only a part of each sample")
        weight = (step.transformer_weights or {}).get(name, 1)
        branch = Preprocessing.selection(width, taken).then(branch)
        if weight != 1:
            branch = branch.then(Preprocessing.scaling(branch.num_outputs, weight))
        branches.append(branch)
    return Preprocessing.stacked(branches)


def _projection(path: str, step: Any, width: int) -> Preprocessing:
    return Preprocessing.affine(step.components_)


_READERS: dict[str, Callable[[str, Any, int], Preprocessing]] = {
    "StandardScaler": lambda _, step, width: _standardiser(
        width, step.mean_ if step.with_mean else None, step.scale_ if step.with_std else None
    ),
    "RobustScaler": lambda _, step, width: _standardiser(width, step.center_, step.scale_),
    "MinMaxScaler": _min_max,
    "MaxAbsScaler": _max_abs,
    "SelectorMixin": lambda _, step, width: Preprocessing.selection(width, step.get_support(True)),
    **dict.fromkeys(["PCA", "IncrementalPCA"], _principal_components),
    **dict.fromkeys(["ColumnTransformer", "FeatureUnion"], _side_by_side),
    **dict.fromkeys(
        [
            *("TruncatedSVD", "GaussianRandomProjection", "SparseRandomProjection"),
            "NeighborhoodComponentsAnalysis",
        ],
        _projection,
    ),
    **dict.fromkeys(
        [
            *("FastICA", "FactorAnalysis", "SparsePCA", "MiniBatchSparsePCA", "KernelPCA"),
            *("LinearDiscriminantAnalysis", "PLSRegression", "PLSCanonical", "PLSSVD", "CCA"),
            *("FeatureAgglomeration", "SimpleImputer"),
        ],
        _on_unit_vectors,
    ),
}
#: Kinds that are affine only with some options. An imputer leaves complete samples as they are.
_CONDITIONS: dict[str, Callable[[Any], bool]] = {
    "KernelPCA": lambda step: step.kernel == "linear",
    "FeatureAgglomeration": lambda step: step.pooling_func in (np.mean, np.sum),
    "SimpleImputer": lambda step: str(step.missing_values) in ("nan", "<NA>", "None"),
}


def _transformed(steps: list[Any], points: Array, names: Any) -> Array:
    """What `steps` make of `points`, given as they were fitted: with column `names`, or without."""
    values: Any = points.copy()
    if names is not None:
        import pandas as pd

        values = pd.DataFrame(values, columns=names)
    for step in steps:
        values = step.transform(values)
    dense = values.toarray() if hasattr(values, "toarray") else values
    return np.asarray(dense, float).reshape(len(points), -1)


def _compare(preprocessing: Preprocessing, steps: Steps, names: Any, *, up_to_length: bool) -> None:
    rng = np.random.default_rng(0)
    probes = _PROBE_SIZES[:, None] * rng.normal(size=(len(_PROBE_SIZES), preprocessing.num_inputs))
    theirs = _transformed([step for _, step in steps], probes, names)
    ours = preprocessing.apply(probes)
    if up_to_length and theirs.shape == ours.shape:
        lengths = np.linalg.norm([ours, theirs], axis=2, keepdims=True)
        theirs = theirs * lengths[0] / np.where(lengths[1] > 0, lengths[1], 1)
    allowed = _TOLERANCE * preprocessing.magnitudes(probes)
    if theirs.shape != ours.shape or not (abs(theirs - ours) <= allowed).all():
        kinds = ", ".join(type(step).__name__ for _, step in steps)
        raise ValueError(
            f"transformer ({kinds}) differs on probe inputs from what its fitted attributes and "
            "functions describe, so it cannot be followed. Each step must treat every sample "
            "alike, and on its own. Apply it to X yourself."
        )
