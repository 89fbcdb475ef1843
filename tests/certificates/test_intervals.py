import numpy as np
import pytest
import sympy

from qiskit_alphagamma.certificates.features.intervals import enclose

x, y = sympy.symbols("x y", real=True)
SINGLE = [
    *(f(x) for f in (sympy.sin, sympy.cos, sympy.tan, sympy.asin, sympy.acos, sympy.atan)),
    *(f(x) for f in (sympy.exp, sympy.log, sympy.sign, sympy.Abs, sympy.sqrt)),
    *(x**power for power in (2, 3, -1, -2, 1.5)),
    x * y,
    x - 2 * y + sympy.pi,
    2**x,
]
COMPOSED = [x**y, (x - y) * sympy.sin(x * y), sympy.conjugate(sympy.acos(x)) / (1 + y**2)]


@pytest.mark.parametrize("expression", SINGLE + COMPOSED, ids=str)
def test_an_enclosure_holds_every_value_in_the_box(expression, rng):
    centre, half = rng.normal(size=(2, 300)) * [[1], [3]], 10 ** rng.uniform(-3, 0.7, (2, 300))
    low, high = enclose(
        expression, {s: (centre[i] - half[i], centre[i] + half[i]) for i, s in enumerate((x, y))}
    )
    grid = np.linspace(-1, 1, 41)
    xs, ys = centre[0] + half[0] * grid[:, None, None], centre[1] + half[1] * grid[:, None]
    with np.errstate(all="ignore"):
        values = sympy.lambdify((x, y), expression)(xs, ys).reshape(-1, 300)
    claimed = ~np.isnan(low)
    assert claimed.sum() > 50
    least, most = values.min(axis=0)[claimed], values.max(axis=0)[claimed]
    assert (low[claimed] <= least).all()
    assert (most <= high[claimed]).all()
    if expression in SINGLE:
        assert ((high - low)[claimed] <= 1.05 * (most - least) + 1e-12).all()


@pytest.mark.parametrize(
    "expression", [1 / x, sympy.tan(x + 1.5), sympy.DiracDelta(x), sympy.erf(x)]
)
def test_poles_jumps_and_unknown_functions_prove_nothing(expression):
    assert np.isnan(enclose(expression, {x: (np.array([-0.1]), np.array([0.1]))})).all()
