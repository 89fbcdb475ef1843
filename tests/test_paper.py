"""The parts of examples/paper that need only scikit-learn's data, at a small size."""

from importlib import import_module
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "examples" / "paper")
    return import_module


@pytest.fixture
def iris(script):
    return script("models").trained_model("Iris amplitude", 0)


def test_table_two_has_equal_rows_and_a_row_of_ties(script, iris, tmp_path):
    table_two = script("table_two")
    tables = table_two.measure(iris, range(3))
    assert (tables[:, :6] == tables[:, :1]).all()
    assert abs(tables[:, 0].mean(axis=0) - table_two.PUBLISHED[0]).max() < 0.2
    assert not tables[:, 6].any()
    assert tables[0, 7] == pytest.approx(np.mean(iris.data.y_test == 0))
    table_two.report(script("output").Output(tmp_path), tables)
    assert "are identical | 3 |" in (tmp_path / "tables.md").read_text("utf-8")


def test_depolarizing_changes_accuracy_only_through_shots(script, iris):
    curves = script("curves")
    found = curves.measure(iris)
    np.testing.assert_array_equal(found[curves.EXACT, 0.9], found[curves.EXACT, 0.0])
    assert found[curves.FROM_SHOTS, 0.9][0] < 0.8 < found[curves.FROM_SHOTS, 0.1][0]


def test_the_halving_budget_is_close_above_its_certificate(script):
    qubits = script("qubits")
    *_, control, optimal, certified = qubits.measure(qubits.DIGITS, 2, 0)
    assert control == optimal
    assert certified <= optimal < 1.1 * certified
