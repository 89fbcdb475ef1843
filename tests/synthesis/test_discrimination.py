import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_digits

from qiskit_alphagamma.synthesis import discrimination
from qiskit_alphagamma.synthesis.discrimination import discriminate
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


def test_the_fallback_reaches_the_same_optimum(rng, monkeypatch):
    operators = mixed_states(rng, 4, 6, rank=3) / 4
    expected = check_solved(operators).value
    monkeypatch.setattr(discrimination, "_MAX_POWER_CHECKS", 1)
    monkeypatch.setattr(discrimination, "_STEPS_PER_CHECK", 2)
    assert check_solved(operators).value == pytest.approx(expected, abs=1e-6)


def test_ten_digits():
    X, y = load_digits(return_X_y=True)
    check_solved(np.stack([X[y == k].T @ X[y == k] for k in range(10)]) / (X**2).sum())


@given(generators, st.integers(2, 4))
def test_any_guess_gives_a_bound(rng, classes):
    operators, guess = mixed_states(rng, classes, 3) / classes, ginibre(rng, 3, 3) / 20
    bound = success_bound(operators, guess + guess.conj().T)
    assert bound >= discriminate(operators).value - 1e-13
    assert bound >= np.einsum("kab,kba", operators, povm(rng, classes, 3)).real
