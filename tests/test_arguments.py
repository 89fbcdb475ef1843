import numpy as np
import pytest

import qiskit_alphagamma as ag
from qiskit_alphagamma.arguments import check_number


@pytest.mark.parametrize("value", [1, np.float32(1), np.int8(1), np.array(1.0)])
def test_any_real_number_becomes_a_float(value):
    number = check_number("alpha", value, 0, 1)
    assert (number, type(number)) == (1, float)


@pytest.mark.parametrize("value", [True, "0.5", None, 1j, [0.5]])
def test_other_values_are_named(value):
    with pytest.raises(TypeError, match="alpha must be a real number"):
        check_number("alpha", value, 0, 1)


class Scalar:
    """An array of no dimensions from another library, such as JAX."""

    ndim = 0

    def __init__(self, value):
        self.value = value

    def item(self):
        return self.value

    def __array__(self, dtype=None, copy=None):
        return np.array(self.value, dtype)


def test_array_scalars_of_other_libraries_are_numbers():
    clf, X = ag.QuantumClassifier(ag.angle_encoding(1)), [[1.0]]
    found = ag.pgd(clf, X, [0], Scalar(0.25), steps=Scalar(3), seed=np.array(1))
    np.testing.assert_allclose(found.inputs, [[1.25]])
    assert ag.verify(clf, X, [0], Scalar(0.25)).robust.all()
