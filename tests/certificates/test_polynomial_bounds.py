"""Each link of a radius on its own, where the slack of the others cannot hide a fault."""

import itertools
from functools import reduce

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.polynomial.chebyshev import chebval, chebvander
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import zz_feature_map
from qiskit.quantum_info import Statevector, random_unitary
from scipy.optimize import minimize as local_minimum

import qiskit_alphagamma as ag
from qiskit_alphagamma.certificates.features.angle_series import AngleSeries, state_series
from qiskit_alphagamma.certificates.features.bound_gates import bound_gates
from qiskit_alphagamma.certificates.features.chebyshev import choose_counts, interpolate, spline
from qiskit_alphagamma.certificates.features.monomials import monomials
from qiskit_alphagamma.certificates.features.polytopes import Polytope, minimize
from qiskit_alphagamma.certificates.features.regions import Extent
from qiskit_alphagamma.certificates.features.semidefinite import least_on_cube
from qiskit_alphagamma.certificates.features.state_polynomial import StatePolynomial, layers_of
from qiskit_alphagamma.classifier import model_of
from tests.oracles.random_objects import generators
from tests.oracles.robustness import boundary_offsets


@pytest.mark.parametrize("counts", [(7, 3, 5, 6, 1), (70, 30, 9)])
@given(generators, st.sampled_from([0, 0.5, 1]), st.sampled_from([0.1, 1]))
def test_the_search_finds_the_least_of_all_vertices(counts, rng, cost, width):
    tensor = rng.normal(size=rng.integers(2, 5, len(counts)))
    polytopes, values = [], tensor
    for count, size in zip(counts, tensor.shape, strict=True):
        vertices = np.c_[np.ones(count), rng.normal(width * rng.normal(), width, (count, size - 1))]
        costs = cost * np.append(0, rng.random(count - 1))
        polytopes.append(Polytope(vertices, np.zeros(size), rng.normal(size=count) * width, costs))
        values = np.tensordot(values, vertices, (0, 1))
    values = values + reduce(np.add.outer, [each.penalties for each in polytopes])
    values[reduce(np.add.outer, [each.costs for each in polytopes]) > 1] = np.inf
    assert minimize(tensor, polytopes, 1e-4 - values.min(), 1e12).is_positive
    found = minimize(tensor, polytopes, -1e-4 - values.min(), 1e12)
    assert not found.is_positive
    assert values[tuple(found.vertices)] == pytest.approx(values.min())
    assert not minimize(tensor, polytopes, -1e-4 - values.min(), 0).is_positive


@given(generators, st.integers(1, 9), st.integers(2, 8))
def test_control_points_enclose_every_polynomial(rng, cells, count):
    knots, coefficients = np.sort(rng.uniform(-2, 2, cells + 1)), rng.normal(size=count)
    curve, points = spline(knots, 2.0, count), np.linspace(knots[0], knots[-1], 500)
    bend, tilt = rng.normal(size=2) * 3
    control = curve.basis @ coefficients + bend * curve.cells.prod(axis=0) + tilt * curve.positions
    has_weight = (curve.support[0] <= points[:, None]) & (points[:, None] <= curve.support[1])
    least = np.where(has_weight, control, np.inf).min(axis=1) - curve.slack @ abs(coefficients)
    values = chebval(points / 2, coefficients) + bend * points**2 + tilt * points
    assert (least <= values + 1e-12).all()


@pytest.mark.parametrize(
    "angle",
    [lambda a, b: 3 * a, lambda a, b: 2 * a * b, lambda a, b: a.arccos(), lambda a, b: a**3],
)
@settings(max_examples=settings().max_examples // 3)
@given(generators, st.sampled_from([4, 12, 30]))
def test_interpolation_stays_within_its_error(angle, rng, nodes):
    """On one qubit the bound is nearly reached, so a smaller one would show."""
    x, circuit = ParameterVector("x", 2), QuantumCircuit(1)
    circuit.ry(angle(*x) + rng.uniform(0, 6), 0)
    circuit.ry(x[1], 0)
    clf, centre, half = ag.QuantumClassifier(circuit), rng.uniform(-0.4, 0.4, 2), rng.random(2) / 2
    model, features = model_of(clf), np.arange(2)
    series = AngleSeries(model.encoding, model.weights)
    terms = state_series(series.speeds(centre - half, centre + half), half)
    counts, error = choose_counts(terms, series.is_separable(features), 0, nodes)
    tensors = interpolate(clf.predict_proba, centre, half, features, counts)
    side = np.linspace(-1, 1, 41)
    first, second = (chebvander(side, count - 1) for count in counts)
    exact = clf.predict_proba(centre + half * np.array(list(itertools.product(side, side))))
    worst = abs((first @ (tensors[0] - tensors[1]) @ second.T).ravel() - exact @ [1, -1]).max()
    assert worst <= error + 1e-13


@settings(max_examples=settings().max_examples // 2)
@given(generators, st.integers(2, 5), st.sampled_from(["linf", "l2"]), st.sampled_from([0.02, 0.1]))
def test_the_state_stays_within_the_remainder_of_its_polynomial(rng, degree, norm, reach):
    circuit = zz_feature_map(3, reps=1)
    x = circuit.parameters
    circuit.unitary(random_unitary(4, seed=rng), [2, 0])
    circuit.swap(0, 1)
    circuit.crz(4 * x[1] ** 2 - x[2], 1, 2)
    circuit.y(2)
    circuit.rzz(x[0], 0, 2)
    model, origin = model_of(ag.QuantumClassifier(circuit)), rng.uniform(0, 3, 3)
    terms, series = monomials(3, degree), AngleSeries(model.encoding, model.weights)
    linear, quadratic, *_ = series.quadratics(origin, origin - reach, origin + reach)
    sources = np.zeros((len(linear), terms.starts[3]))
    sources[:, 0] = model.encoding.angles.row_values(origin[None], model.weights)[0]
    sources[:, 1:4] = linear * reach
    np.add.at(sources.T, terms.products(1, 1), np.moveaxis(quadratic, 0, -1) * reach**2)
    layers = layers_of(bound_gates(model.encoding, model.weights), 3)
    state = StatePolynomial.expand(*layers, sources, terms, degree)
    distances = []
    for unit in boundary_offsets(rng, 12, 3, norm):
        exact = Statevector(circuit.assign_parameters(origin + reach * unit)).data
        near = (unit**terms.exponents).prod(axis=1) @ state.coefficients
        distances.append(np.linalg.norm(near - exact * np.exp(1j * np.angle(np.vdot(exact, near)))))
    remainder = state.remainder(1 if norm == "l2" else np.sqrt(3), 1)
    assert remainder / 300 < max(distances) <= remainder


@given(generators, st.integers(1, 8))
def test_the_relaxation_is_just_below_a_quadratic_on_a_cube(rng, size):
    slopes, matrix = rng.normal(size=size), rng.normal(size=(size, size))
    matrix += matrix.T

    def value(u):
        return np.vecdot(u, 2 * slopes + u @ matrix)

    corners = np.array(list(itertools.product([-1, 0, 1], repeat=size)))
    least = local_minimum(value, corners[value(corners).argmin()], bounds=[(-1, 1)] * size).fun
    assert 1.4 * least <= least_on_cube(slopes, matrix) <= least


@given(generators)
def test_a_linear_function_is_bounded_exactly_on_a_box_cut_to_an_ellipsoid(rng):
    semi_axes, inside = rng.uniform(0.2, 2, 4), rng.uniform(-0.4, 0.4, 4)
    low, high = (inside + sign * rng.choice([0, 0.1, 1], 4) for sign in (-1, 1))
    slopes = rng.normal(size=4) * rng.choice([0, 1, 1], 4)
    extent = Extent(*(part[None] * semi_axes for part in (low, high, np.zeros(4), np.ones(4))))
    bound = extent.minimize(slopes[None], extent.origin)[0][0]
    ball = {"type": "ineq", "fun": lambda u: 1 - u @ u}
    box, goal = np.c_[low, high], (slopes * semi_axes).dot
    least = local_minimum(goal, inside, bounds=box, constraints=ball, tol=1e-12).fun
    assert least - 1e-5 <= bound <= least + 1e-7
