"""The paper's three data sets, with the preprocessing and splits of its Appendix B."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .arguments import check_option, check_seed
from .operators.arrays import Array

__all__ = ["Split", "load_breast_cancer", "load_iris", "load_pima"]

_MISSING = ("", "?", "na", "n/a", "nan", "none", "null", "<na>")


class Split(NamedTuple):
    """Features and labels (0 or 1), in the order of scikit-learn's ``train_test_split``."""

    X_train: Array
    X_test: Array
    y_train: Array
    y_test: Array


@dataclass(frozen=True)
class _Table:
    """A public table, as its common copies spell it."""

    loader: str
    openml_id: int
    #: The names of each feature and then of the class, OpenML's first.
    columns: tuple[tuple[str, ...], ...]
    #: The ways to write the labels of class 0 and class 1.
    labels: tuple[tuple[str, str], ...]
    low: float
    high: float


_PIMA = _Table(
    "load_pima",
    37,
    (
        ("preg", "Pregnancies"),
        ("plas", "Glucose"),
        ("pres", "BloodPressure"),
        ("skin", "SkinThickness"),
        ("insu", "Insulin"),
        ("mass", "BMI"),
        ("pedi", "DiabetesPedigreeFunction"),
        ("age",),
        ("class", "Outcome", "target"),
    ),
    (("tested_negative", "tested_positive"), ("0", "1"), ("false", "true")),
    0,
    1000,
)
_BREAST_CANCER = _Table(
    "load_breast_cancer",
    15,
    (
        ("Clump_Thickness",),
        ("Cell_Size_Uniformity", "Uniformity_of_Cell_Size"),
        ("Cell_Shape_Uniformity", "Uniformity_of_Cell_Shape"),
        ("Marginal_Adhesion",),
        ("Single_Epi_Cell_Size", "Single_Epithelial_Cell_Size"),
        ("Bare_Nuclei",),
        ("Bland_Chromatin",),
        ("Normal_Nucleoli",),
        ("Mitoses",),
        ("Class", "target"),
    ),
    (("benign", "malignant"), ("2", "4"), ("0", "1"), ("false", "true")),
    1,
    10,
)


def load_iris(encoding: str, *, seed: int | None = 0) -> Split:
    """Setosa (0) against virginica (1) without the petal width: 40 training and 60 test samples.

    Args:
        encoding: ``"amplitude"`` divides each sample by its L2 norm. ``"angle"`` instead scales
            each of the three features to [0, π].
        seed: Of the split; None for a new one on each call.
    """
    from sklearn import datasets

    check_option("encoding", encoding, ("amplitude", "angle"))
    rng = np.random.default_rng(check_seed(seed))
    X, species = datasets.load_iris(return_X_y=True)
    X, y = X[species != 1, :3], species[species != 1] // 2
    X = _scaled(X, 0, np.pi) if encoding == "angle" else _unit_rows(X)
    return _split(X, y, 40, rng)


def load_pima(frame: Any = None, *, seed: int | None = 0) -> Split:
    """Pima Indians Diabetes, negative (0) against positive (1): 375 training and 161 test samples.

    Incomplete and repeated rows are dropped, the larger class is cut at random to the size of the
    smaller, and each sample of 8 features is divided by its L2 norm.

    Args:
        frame: The table as a ``DataFrame``, class column included; by default OpenML's data set 37.
        seed: Of the rows that are cut and of the split; None for new ones on each call.

    Raises:
        ConnectionError: Without ``frame``, where OpenML cannot be reached.
        ValueError: For a ``frame`` that is not this table, with the cause.
    """
    rng = np.random.default_rng(check_seed(seed))
    X, y = _read(_PIMA, frame)
    distinct = np.sort(np.unique(X, axis=0, return_index=True)[1])
    members = [distinct[y[distinct] == label] for label in (0, 1)]
    size = min(map(len, members))
    kept = np.concatenate([rng.permutation(rows)[:size] for rows in members])
    return _split(_unit_rows(X[kept]), y[kept], 7 * len(kept) // 10, rng)


def load_breast_cancer(frame: Any = None, *, seed: int | None = 0) -> Split:
    """Breast Cancer Wisconsin, benign (0) against malignant (1): 478 training and 205 test samples.

    Incomplete rows are dropped, and repeated ones stay. The 9 features are reduced to 8 by PCA,
    each is scaled into (0, 1], and each sample is divided by its L2 norm. As in the paper, the PCA
    and the scaling see the features of both parts of the split.

    Args:
        frame: The table as a ``DataFrame``, class column included; by default OpenML's data set 15.
        seed: Of the split; None for a new one on each call.

    Raises:
        ConnectionError: Without ``frame``, where OpenML cannot be reached.
        ValueError: For a ``frame`` that is not this table, with the cause.
    """
    from sklearn.decomposition import PCA

    rng = np.random.default_rng(check_seed(seed))
    X, y = _read(_BREAST_CANCER, frame)
    # The interval is open at 0, so that no sample is a zero vector.
    X = _scaled(PCA(8, svd_solver="full").fit_transform(X), 1e-6, 1)
    return _split(_unit_rows(X), y, 7 * len(y) // 10, rng)


def _scaled(X: Any, low: float, high: float) -> Array:
    """Each column from `low` to `high`, as an array whatever scikit-learn is set to return."""
    from sklearn.preprocessing import MinMaxScaler

    return np.asarray(MinMaxScaler((low, high)).set_output(transform="default").fit_transform(X))


def _unit_rows(X: Array) -> Array:
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def _split(X: Array, y: Array, train_size: int, rng: np.random.Generator) -> Split:
    train, test = np.split(rng.permutation(len(y)), [train_size])
    return Split(X[train], X[test], y[train], y[test])


def _download(table: _Table) -> Any:
    from sklearn import datasets

    try:
        return datasets.fetch_openml(data_id=table.openml_id, as_frame=True).frame
    except OSError as error:
        raise ConnectionError(
            f"OpenML's data set {table.openml_id} could not be fetched ({error}). Pass a copy of "
            f"it: {table.loader}(pandas.read_csv(path)), with the columns {_names(table)}."
        ) from error


def _names(table: _Table) -> list[str]:
    return [names[0] for names in table.columns]


def _plain(name: Any) -> str:
    return re.sub("[^a-z0-9]", "", str(name).lower())


def _select(table: _Table, frame: Any) -> Any:
    """The table's columns, in order. Others, such as an id, are left out."""
    given, count = list(frame.columns), len(table.columns)
    if given == list(range(len(given))) and len(given) in (count, count + 1):
        return frame.iloc[:, -count:].set_axis(_names(table), axis=1)
    matches = [
        [i for i, name in enumerate(given) if _plain(name) in map(_plain, names)]
        for names in table.columns
    ]
    if wrong := [name for name, m in zip(_names(table), matches, strict=True) if len(m) != 1]:
        if len(given) == 1:
            remedy = "The file has another separator, or a title: give read_csv sep= or skiprows=."
        elif sum(_plain(name).isdigit() for name in given) > len(given) / 2:
            remedy = "For a file without a header, give read_csv header=None."
        else:
            remedy = "Rename them, or give read_csv skiprows= for lines above the header."
        raise ValueError(
            f"frame must have each of the columns {wrong} once, but has {given[:12]}. {remedy}"
        )
    return frame.iloc[:, [found[0] for found in matches]]


def _read(table: _Table, frame: Any) -> tuple[Array, Array]:
    """The features and classes of the complete rows."""
    import pandas as pd

    frame = _download(table) if frame is None else frame
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(
            f"frame must be a pandas DataFrame, got {type(frame).__name__}. Read a file with "
            "pandas.read_csv, or leave frame out to fetch the data from OpenML."
        )
    cells = _select(table, frame)
    # Through text, every dtype that a reader may have chosen gives the same numbers.
    text = np.strings.strip(np.stack([np.asarray(c).astype(str) for _, c in cells.items()], axis=1))
    text = np.strings.lower(text)
    missing = np.isin(text, _MISSING)
    if empty := cells.columns[missing.all(axis=0)].tolist():
        raise ValueError(f"frame has no values in the columns {empty}. Pass the whole table.")
    complete = ~missing.any(axis=1)
    cells, text = cells[complete], text[complete]
    X = pd.to_numeric(text[:, :-1].ravel(), errors="coerce").astype(float)
    X = X.reshape(len(text), text.shape[1] - 1)
    if (invalid := np.argwhere(~((table.low <= X) & (table.high >= X)))).size:
        row, column = invalid[0]
        raise ValueError(
            f"frame has {str(text[row, column])!r} in row {cells.index[row]}, column "
            f"{cells.columns[column]!r}, where the raw table has a number from {table.low} to "
            f"{table.high}. Correct or drop the row; for decimal commas, give read_csv decimal=','."
        )
    labels = [label.removesuffix(".0") for label in text[:, -1].tolist()]
    for spelling in table.labels:
        if set(labels) == set(spelling) and len(labels) >= len(table.columns):
            return X, (np.array(labels) == spelling[1]).astype(int)
    raise ValueError(
        f"frame has {len(labels)} complete rows, with the labels {sorted(set(labels))[:6]} in "
        f"column {cells.columns[-1]!r}. It needs at least {len(table.columns)}, with both labels "
        f"of one of the pairs {list(table.labels)} and no other."
    )
