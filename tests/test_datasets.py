import io
from functools import partial
from types import SimpleNamespace
from unittest.mock import Mock
from urllib.error import URLError

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn import datasets as sklearn_datasets

from qiskit_alphagamma.datasets import load_breast_cancer, load_iris, load_pima

PIMA = ["preg", "plas", "pres", "skin", "insu", "mass", "pedi", "age"]
CELLS = [
    *("Clump_Thickness", "Cell_Size_Uniformity", "Cell_Shape_Uniformity", "Marginal_Adhesion"),
    *("Single_Epi_Cell_Size", "Bare_Nuclei", "Bland_Chromatin", "Normal_Nucleoli", "Mitoses"),
]


@pytest.fixture(autouse=True)
def openml(monkeypatch):
    """No test reaches the network."""
    fetch = Mock(side_effect=URLError("no route"))
    monkeypatch.setattr(sklearn_datasets, "fetch_openml", fetch)
    return fetch


@pytest.fixture
def pima(rng):
    frame = pd.DataFrame(rng.uniform(1, 99, (50, 8)).round(2), columns=PIMA)
    return frame.assign(**{"class": ["tested_positive"] * 15 + ["tested_negative"] * 35})


@pytest.fixture
def cancer(rng):
    frame = pd.DataFrame(rng.integers(1, 11, (42, 9)), columns=CELLS).astype({"Bare_Nuclei": float})
    frame.loc[[3, 8], "Bare_Nuclei"] = np.nan
    return frame.assign(Class=["benign", "benign", "malignant"] * 14)


def joined(split):
    return np.vstack(split[:2]), np.concatenate(split[2:])


def sorted_rows(X, y):
    rows = np.column_stack([y, X])
    return rows[np.lexsort(rows.round(9).T)]


def unit(X):
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def assert_same(left, right):
    for ours, theirs in zip(left, right, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def read(text, **options):
    return pd.read_csv(io.StringIO(text), **options)


@pytest.mark.parametrize("encoding", ["amplitude", "angle"])
def test_iris_is_setosa_and_virginica_without_the_petal_width(encoding):
    split = load_iris(encoding)
    assert [part.shape for part in split] == [(40, 3), (60, 3), (40,), (60,)]
    raw = sklearn_datasets.load_iris().data[np.r_[:50, 100:150], :3]
    scaled = np.pi * (raw - raw.min(axis=0)) / np.ptp(raw, axis=0)
    expected = sorted_rows(scaled if encoding == "angle" else unit(raw), np.repeat([0, 1], 50))
    np.testing.assert_allclose(sorted_rows(*joined(split)), expected, atol=1e-12)


def test_the_seed_decides_the_split(pima, cancer):
    for load, data in (load_iris, "angle"), (load_pima, pima), (load_breast_cancer, cancer):
        assert_same(load(data), load(data, seed=0))
        assert not np.array_equal(load(data).X_train, load(data, seed=1).X_train)
        assert not np.array_equal(load(data, seed=None).X_train, load(data, seed=None).X_train)


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match=r"encoding='basis'.*'amplitude', 'angle'"):
        load_iris("basis")
    with pytest.raises(ValueError, match="seed=-1"):
        load_iris("angle", seed=-1)
    with pytest.raises(TypeError, match=r"got str.*read_csv"):
        load_pima("pima.csv")


def test_pima_is_balanced_distinct_and_normalised(pima):
    split = load_pima(pd.concat([pima, pima[:5]]))
    X, y = joined(split)
    assert (len(split.y_train), np.bincount(y).tolist()) == (21, [15, 15])
    distances = np.linalg.norm(X[:, None] - unit(pima[PIMA].to_numpy()), axis=2)
    sources = distances.argmin(axis=1)
    assert distances.min(axis=1).max() < 1e-12
    assert len(set(sources)) == 30
    np.testing.assert_array_equal(y, sources < 15)


def test_breast_cancer_is_principal_components_scaled_and_normalised(cancer):
    complete = pd.concat([cancer, cancer[:2]]).dropna()
    centred = (complete[CELLS] - complete[CELLS].mean()).to_numpy()
    axes = np.linalg.eigh(centred.T @ centred)[1][:, :0:-1]
    scores = centred @ (axes * np.sign(axes[abs(axes).argmax(axis=0), range(8)]))
    scaled = 1e-6 + (1 - 1e-6) * (scores - scores.min(axis=0)) / np.ptp(scores, axis=0)
    expected = sorted_rows(unit(scaled), complete["Class"] == "malignant")
    split = load_breast_cancer(pd.concat([cancer, cancer[:2]]))
    np.testing.assert_allclose(sorted_rows(*joined(split)), expected, atol=1e-9)
    assert (len(split.y_train), len(split.y_test)) == (29, 13)


def as_uci(frame):
    frame = frame.assign(Class=frame["Class"].map({"benign": 2, "malignant": 4}))
    return read(frame.rename(lambda i: 1000 + i).to_csv(header=False, na_rep="?"), header=None)


FORMS = {
    "categories": lambda f: f.astype({"Class": "category", "Mitoses": "category"}),
    "nullable": lambda f: f.convert_dtypes(),
    "single": lambda f: f.astype(dict.fromkeys(CELLS, "float32")),
    "text": lambda f: read(f.to_csv(index=False), dtype=str, keep_default_na=False),
    "bytes": lambda f: f.assign(Class=[label.encode() for label in f["Class"]]),
    "question marks": lambda f: read(f.to_csv(index=False, na_rep="?")),
    "id": lambda f: read(f.to_csv(index_label="id")),
    "empty rows": lambda f: read(f.to_csv(index=False) + ",,,,,,,,,\n\n"),
    "spaces": lambda f: read(f.to_csv(index=False).replace(",", ", ").upper()),
    "reordered": lambda f: f.iloc[:, ::-1],
    "renamed": lambda f: f.rename(columns={"Cell_Size_Uniformity": "Uniformity of cell size"}),
    "numbered": lambda f: f.assign(Class=(f["Class"] == "malignant") * 1.0),
    "uci": as_uci,
}


@pytest.mark.parametrize("form", FORMS)
def test_frames_as_users_have_them_give_the_same_split(cancer, form):
    frame = FORMS[form](cancer)
    before = frame.copy()
    assert_same(load_breast_cancer(frame), load_breast_cancer(cancer))
    pd.testing.assert_frame_equal(frame, before)


MISTAKES = {
    "sep=": lambda f: read(f.to_csv(index=False, sep=";")),
    "header=None": lambda f: read(f.to_csv(index=False, header=False)),
    "skiprows=": lambda f: read("Diabetes,,,,,,,,\n" + f.to_csv(index=False)),
    r"columns \['class'\]": lambda f: f[PIMA],
    r"columns \['age'\] once": lambda f: f.assign(Age=1),
    "row 0, column 'preg'.*decimal=": lambda f: read(f.to_csv(sep=";", decimal=","), sep=";"),
    "'-1' in row 0, column 'age'": lambda f: f.assign(age=-1),
    "labels .*'maybe'": lambda f: f.replace("tested_negative", "maybe"),
    r"labels \['tested_positive'\]": lambda f: f[:15],
    r"no values in the columns \['skin'\]": lambda f: f.assign(skin=np.nan),
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_frame_that_is_not_the_table_names_the_cause(pima, cause):
    with pytest.raises(ValueError, match=cause):
        load_pima(MISTAKES[cause](pima))


def test_without_a_frame_the_data_comes_from_openml(openml, pima, cancer):
    for load, frame, data_id in (load_pima, pima, 37), (load_breast_cancer, cancer, 15):
        openml.side_effect = [SimpleNamespace(frame=frame)]
        assert_same(load(), load(frame))
        openml.assert_called_with(data_id=data_id, as_frame=True)


@pytest.mark.parametrize("load", [load_pima, load_breast_cancer])
def test_offline_the_error_says_how_to_pass_the_data(load):
    with pytest.raises(ConnectionError, match=rf"no route.*{load.__name__}\(pandas.read_csv"):
        load()


def test_the_public_tables_have_the_papers_sizes(public_data):
    pima = load_pima(pd.read_csv(public_data / "tabular" / "pima_diabetes.csv"))
    cancer = load_breast_cancer(pd.read_csv(public_data / "tabular" / "breast_w.csv"))
    assert [pima.X_train.shape, pima.X_test.shape] == [(375, 8), (161, 8)]
    assert [cancer.X_train.shape, cancer.X_test.shape] == [(478, 8), (205, 8)]
    assert [np.bincount(joined(s)[1]).tolist() for s in (pima, cancer)] == [[268, 268], [444, 239]]
    assert joined(cancer)[0].min() > 0


def test_scikit_learns_output_setting_changes_nothing(cancer):
    for load in partial(load_iris, "angle"), partial(load_breast_cancer, cancer):
        with config_context(transform_output="pandas"):
            found = load()
        for part, expected in zip(found, load(), strict=True):
            np.testing.assert_array_equal(part, expected, strict=True)
