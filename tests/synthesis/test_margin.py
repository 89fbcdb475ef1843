import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from qiskit_alphagamma.synthesis.discrimination import discriminate
from qiskit_alphagamma.synthesis.margin import maximize_margin
from qiskit_alphagamma.synthesis.margin_factors import factor_steps
from qiskit_alphagamma.synthesis.samples import Margin, Samples, class_sums
from tests.oracles.choi_sdp import balanced_weights, objective_of
from tests.oracles.random_objects import pure_states


def solved(states, labels, target, offsets, **options):
    weights = balanced_weights(labels)
    start = discriminate(class_sums(states, labels, weights, len(offsets))).point
    found = maximize_margin(
        Margin(Samples(states, labels, weights), target, offsets), start, **options
    )
    np.testing.assert_allclose(found.point.sum(axis=0), np.eye(states.shape[1]), atol=1e-12)
    assert np.linalg.eigvalsh(found.point).min() > -1e-12
    matrices = states if states.ndim == 3 else states[:, :, None] * states[:, None].conj()
    scores = np.einsum("kab,nba->nk", found.point, matrices).real + offsets
    assert found.value == pytest.approx(objective_of(scores, labels, weights, target), abs=1e-12)
    return found


@pytest.mark.parametrize(
    ("offsets", "target", "real"),
    [
        ([0, 0], 0.95, False),
        ([0, 0, 0], 0.5, True),
        ([0.05, 0, 0.02], 0.7, False),
        ([0] * 4, 0.35, False),
    ],
)
def test_vectors_reach_the_optimum_of_their_density_matrices(rng, offsets, target, real):
    labels, offsets = np.arange(60) % len(offsets), np.array(offsets, float)
    states = pure_states(rng, 60, 24) + 0.4 * pure_states(rng, len(offsets), 24)[labels]
    states = states.real if real else states
    states /= np.linalg.norm(states, axis=1, keepdims=True)
    pure = solved(states, labels, target, offsets)
    mixed = solved(states[:, :, None] * states[:, None].conj(), labels, target, offsets)
    assert max(pure.gap, mixed.gap) <= 1e-6
    assert pure.value <= mixed.bound + 1e-12
    assert mixed.value <= pure.bound + 1e-12


def test_an_early_stop_has_a_true_bound(rng):
    problem = pure_states(rng, 60, 24), np.arange(60) % 3, 0.7, np.zeros(3)
    early, best = solved(*problem, tolerance=0.01), solved(*problem)
    assert early.value + 1e-6 < best.value <= early.bound


def test_a_target_of_zero_evens_out_the_offsets(rng):
    states = pure_states(rng, 1, 24).repeat(6, axis=0)
    found = solved(states, np.arange(6) % 3, 0.0, np.array([0.2, 0, 0]))
    assert found.value == pytest.approx(0, abs=1e-6)


def test_the_search_on_factors_takes_one_blas_thread_and_gives_the_rest_back(rng, monkeypatch):
    def threads():
        return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]

    def watched(*arguments):
        during.extend(threads())
        yield from factor_steps(*arguments)

    during, problem = [], (pure_states(rng, 60, 24), np.arange(60) % 3, 0.7, np.zeros(3))
    monkeypatch.setattr("qiskit_alphagamma.synthesis.margin.factor_steps", watched)
    with threadpool_limits(2, "blas"):
        before = threads()
        solved(*problem, tolerance=0.01)
        assert set(during) == {1}
        assert threads() == before
