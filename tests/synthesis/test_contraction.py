import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit.quantum_info import Choi, SuperOp, random_quantum_channel
from qiskit_aer.noise import depolarizing_error, thermal_relaxation_error
from scipy.optimize import minimize

from qiskit_alphagamma.synthesis.contraction import contraction_bounds
from tests.oracles.random_objects import generators


def searched_contraction(rng, channel):
    """The best orthogonal pair that a general optimiser finds."""
    dim, superoperator = channel.dim[0], SuperOp(channel).data

    def loss(numbers):
        pair = np.linalg.qr(numbers.view(complex).reshape(dim, 2)).Q
        difference = (pair * [1, -1]) @ pair.conj().T
        output = (superoperator @ difference.ravel("F")).reshape(dim, dim)
        return -np.abs(np.linalg.eigvalsh(output)).sum() / 2

    return -min(minimize(loss, rng.normal(size=4 * dim)).fun for _ in range(3))


@pytest.mark.parametrize(("dim", "rank"), [(2, 2), (2, 4), (4, 5), (4, 16)])
def test_the_lower_bound_is_the_best_pair_found_by_search(rng, dim, rank):
    channel = random_quantum_channel(dim, rank=rank, seed=rng)
    lower, upper = contraction_bounds(Choi(channel).data)
    assert searched_contraction(rng, channel) == pytest.approx(lower, abs=1e-6)
    assert lower == upper if dim == 2 else lower < upper


@pytest.mark.parametrize("seed", [0, 1, None])
def test_the_upper_bound_is_the_optimum_of_its_sdp(seed):
    relaxation = thermal_relaxation_error(1, 1.2, 0.8, 0.2)
    channel = (
        random_quantum_channel(4, seed=seed or 0) if seed is not None else relaxation ^ relaxation
    )
    choi = Choi(channel).data
    constant = cp.Variable((4, 4), hermitian=True)
    slack = (choi + choi.conj().T) / 2 - cp.kron(np.eye(4), constant)
    best = cp.Problem(cp.Maximize(cp.real(cp.trace(constant))), [slack >> 0]).solve("CLARABEL")
    assert contraction_bounds(choi)[1] == pytest.approx(1 - best, abs=1e-6)


@given(generators, st.integers(1, 16))
def test_the_bounds_are_ordered_and_never_worse_than_the_papers(rng, rank):
    choi = Choi(random_quantum_channel(4, rank=rank, seed=rng)).data
    lower, upper = contraction_bounds(choi)
    assert lower - 1e-12 <= upper <= 1 - 4 * np.linalg.eigvalsh(choi)[0] + 1e-12


def test_two_depolarized_qubits():
    choi = Choi(depolarizing_error(0.3, 1) ^ depolarizing_error(0.3, 1)).data
    lower, upper = contraction_bounds(choi)
    assert lower == pytest.approx(0.7)
    assert 0.7 <= upper <= 1 - 0.3**2 + 1e-7
