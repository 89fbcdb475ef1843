import numpy as np
import pytest

from qiskit_alphagamma.arguments import check_number


@pytest.mark.parametrize("value", [1, np.float32(1), np.int8(1), np.array(1.0)])
def test_any_real_number_becomes_a_float(value):
    number = check_number("alpha", value, 0, 1)
    assert (number, type(number)) == (1, float)


@pytest.mark.parametrize("value", [True, "0.5", None, 1j, [0.5]])
def test_other_values_are_named(value):
    with pytest.raises(TypeError, match="alpha must be a real number"):
        check_number("alpha", value, 0, 1)
