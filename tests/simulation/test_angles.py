"""Angle formulas against Qiskit's own binding."""

import operator

import numpy as np
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterExpression, ParameterVector

import qiskit_alphagamma as ag

x, w = ParameterVector("x", 3), Parameter("w")
POINTS = np.random.default_rng(1).uniform(-1, 2, (8, 3))


def turned_by(angle, features=x):
    """P(1) is (1 + sin angle)/2, which tells an angle from its negative."""
    circuit = QuantumCircuit(1)
    circuit.h(0)
    circuit.ry(angle, 0)
    return ag.QuantumClassifier.from_circuit(circuit, features, [], [])


def bound(angle, point, features=x):
    return angle.bind_all(dict(zip(features, point, strict=True)))


def assert_binds_as_qiskit(clf, angle, points, features=x):
    expected = [(1 + np.sin(bound(angle, point, features).real)) / 2 for point in points]
    np.testing.assert_allclose(clf.predict_proba(points)[:, 1], expected, rtol=0, atol=1e-9)


FUNCTIONS = ("sin", "cos", "tan", "arcsin", "arccos", "arctan", "exp", "log", "abs", "sign")
UNARY = [operator.neg, operator.neg, *map(operator.methodcaller, (*FUNCTIONS, "conjugate"))]
BINARY = [operator.add, operator.sub, operator.mul, operator.truediv]
NUMBERS = st.sampled_from([0, 1, -1, 2, 3, 0.5, -0.3, np.pi])
RECIPES = st.recursive(
    st.sampled_from([*x, w]),
    lambda inner: st.one_of(
        st.tuples(st.sampled_from(UNARY), inner),
        st.tuples(st.sampled_from([*BINARY, operator.pow]), inner, inner | NUMBERS),
        st.tuples(st.sampled_from(BINARY), NUMBERS, inner),
        st.tuples(st.just(operator.pow), st.sampled_from([2, 0.5]), inner),
    ),
    max_leaves=6,
)


def build(recipe):
    return recipe[0](*map(build, recipe[1:])) if isinstance(recipe, tuple) else recipe


def is_tame(recipe, point, weight):
    """Whether every step is real and moderate there, so that rounding cannot excuse a mismatch."""
    step = build(recipe)
    if not isinstance(step, ParameterExpression):
        return True
    value = step.bind_all({**dict(zip(x, point, strict=True)), w: weight})
    parts = recipe[1:] if isinstance(recipe, tuple) else ()
    return not value.imag and abs(value) < 100 and all(is_tame(p, point, weight) for p in parts)


@settings(max_examples=2 * settings().max_examples)
@given(RECIPES, st.sampled_from([0, 1, 0.3, -2]))
@example((operator.mul, (operator.mul, x[0], x[1]), (operator.methodcaller("cos"), w)), 0.3)
@example((operator.pow, 2, (operator.add, x[0], x[1])), 0)
def test_random_formulas_before_and_after_saving(tmp_path, recipe, weight):
    try:
        angle = build(recipe).bind({w: weight}, allow_unknown_parameters=True)
        points = [point for point in POINTS if is_tame(recipe, point, weight)]
    except (ArithmeticError, RuntimeError, TypeError):
        points = []
    # With a base of 0, a power jumps between 0, 1 and infinity.
    assume(points and angle.parameters and "0**" not in str(angle))
    clf = turned_by(angle)
    assert_binds_as_qiskit(clf, angle, points)
    ag.save(clf, tmp_path / "angle.ag")
    assert_binds_as_qiskit(ag.load(tmp_path / "angle.ag"), angle, points)


@pytest.mark.parametrize(
    "formula",
    [
        lambda x: x[0] + 0 * x[1],
        lambda x: np.array([1.0, 0.0]) @ x,
        lambda x: (x[0] + w * x[1]).bind({w: 0}),
        lambda x: x[1] + x[0] - x[1],
    ],
)
def test_a_feature_that_cancels_is_not_read(formula):
    # The order of an expression's parameters changes from one build to the next.
    for _ in range(12):
        features, circuit = ParameterVector("x", 2), QuantumCircuit(1)
        circuit.ry(formula(features), 0)
        clf = ag.QuantumClassifier(circuit)
        assert clf.predict_proba([0.2, 2.9])[0, 1] == pytest.approx(np.sin(0.1) ** 2)
    assert ag.certify(clf, [[0.2, 2.9]], metric="linf").radius[0] <= np.pi / 2 - 0.2


@pytest.mark.parametrize("angle", [x[0] / -x[1] * x[2], x[0] / -(x[1] * x[2])])
def test_formulas_that_qiskit_prints_alike(angle):
    assert_binds_as_qiskit(turned_by(angle), angle, POINTS)


@pytest.mark.parametrize("names", [("a-b", "a", "b"), ("2", "inf", "i"), ("sin", "θ[0]", "$x_1$")])
def test_names_that_look_like_arithmetic(names):
    a, b, c = features = [Parameter(name) for name in names]
    angle = 2 * a - (b * c).sin() / 3 + 2 ** (1 - a)
    assert_binds_as_qiskit(turned_by(angle, features), angle, POINTS, features)


def test_an_angle_that_is_misread_is_refused(monkeypatch):
    monkeypatch.setattr(ParameterExpression, "__str__", lambda self: "x[0] + x[1]")
    with pytest.raises(ValueError, match="Qiskit binds it to"):
        turned_by(x[0] - x[1])
