import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_digits
from tqdm import tqdm

from qiskit_alphagamma.synthesis.discrimination import discriminate
from qiskit_alphagamma.synthesis.discrimination_factors import discriminate_factors
from qiskit_alphagamma.synthesis.povm import success_bound
from tests.oracles.random_objects import generators, ginibre, mixed_states, povm, pure_states


def check_solved(operators):
    solution = discriminate(operators)
    np.testing.assert_allclose(solution.point.sum(axis=0), np.eye(operators.shape[1]), atol=1e-13)
    assert np.linalg.eigvalsh(solution.point).min() > -1e-13
    assert solution.value == pytest.approx(np.einsum("kab,kba", operators, solution.point).real)
    assert -1e-13 <= solution.bound - solution.value <= 1e-6
    return solution


@pytest.mark.parametrize("count", [3, 5])
def test_states_evenly_spaced_on_a_circle(count):
    states = np.exp(2j * np.pi * np.outer(np.arange(count), [0, 1]) / count) / np.sqrt(2)
    operators = states[:, :, None] * states[:, None, :].conj() / count
    assert check_solved(operators).value == pytest.approx(2 / count, abs=1e-9)


@given(generators, st.integers(3, 5), st.integers(2, 8), st.integers(0, 9))
def test_clustered_states(rng, classes, dim, exponent):
    states = pure_states(rng, 1, dim) + 10.0**-exponent * pure_states(rng, 3 * classes, dim)
    groups = states.reshape(classes, 3, dim) / np.linalg.norm(states)
    check_solved(groups.swapaxes(1, 2) @ groups.conj())


@pytest.mark.parametrize("real", [False, True])
@pytest.mark.parametrize(("classes", "dim", "rank"), [(4, 6, 3), (3, 40, 9), (5, 30, 30)])
def test_many_dimensions_give_the_optimum_of_few(rng, classes, dim, rank, real):
    operators = (
        mixed_states(rng, classes, dim, rank=rank) * rng.dirichlet([3] * classes)[:, None, None]
    )
    turn = ginibre(rng, 128, dim)
    operators, turn = (operators.real, turn.real) if real else (operators, turn)
    isometry = np.linalg.qr(turn)[0]
    few, many = check_solved(operators), check_solved(isometry @ operators @ isometry.conj().T)
    assert few.value <= many.bound + 1e-13
    assert many.value <= few.bound + 1e-13


@pytest.mark.parametrize("distance", [0, 1e-9, 1e-6, 1e-3])
def test_nearly_equal_classes_in_many_dimensions(rng, distance):
    states = pure_states(rng, 9, 128) + distance * pure_states(rng, 27, 128).reshape(3, 9, 128)
    check_solved(states.swapaxes(1, 2) @ states.conj() / np.sum(abs(states) ** 2))


def test_a_class_without_weight_in_many_dimensions(rng):
    operators = mixed_states(rng, 3, 128, rank=70) / 2
    operators[1] = 0
    helstrom = (1 + abs(np.linalg.eigvalsh(operators[0] - operators[2])).sum()) / 2
    assert check_solved(operators).value == pytest.approx(helstrom, abs=1e-6)


def test_ten_digits():
    X, y = load_digits(return_X_y=True)
    check_solved(np.stack([X[y == k].T @ X[y == k] for k in range(10)]) / (X**2).sum())


@given(generators, st.integers(2, 4))
def test_any_guess_gives_a_bound(rng, classes):
    operators, guess = mixed_states(rng, classes, 3) / classes, ginibre(rng, 3, 3) / 20
    bound = success_bound(operators, guess + guess.conj().T)
    assert bound >= discriminate(operators).value - 1e-13
    assert bound >= np.einsum("kab,kba", operators, povm(rng, classes, 3)).real


def test_factors_solve_classes_that_overlap_on_the_whole_space():
    rng = np.random.default_rng(7)
    labels = rng.choice(3, 3000, p=[0.4, 0.33, 0.27])
    states = rng.normal(size=(3000, 160)) + 0.5 * rng.normal(size=(3, 160))[labels] + 1
    states /= np.linalg.norm(states)
    operators = np.stack([states[labels == k].T @ states[labels == k] for k in range(3)])
    solution = discriminate_factors(operators, tqdm(disable=True))
    assert solution is not None
    assert solution.value == pytest.approx(check_solved(operators).value, abs=1e-9)
    # The optimality condition, which shares nothing with the solver's bound.
    dual = (operators @ solution.point).sum(axis=0)
    assert np.linalg.eigvalsh((dual + dual.T) / 2 - operators).min() > -1e-6
