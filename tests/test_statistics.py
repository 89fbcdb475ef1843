import numpy as np
import pytest
from scipy.stats import binom, binomtest

from qiskit_alphagamma import statistics


@pytest.mark.parametrize("hits", [0, 1, 13, 20])
def test_intervals_are_scipys_exact_ones(hits):
    found = statistics.share_intervals(np.arange(20) < hits, 0.9)
    assert found == pytest.approx(binomtest(hits, 20).proportion_ci(0.9))


def test_only_samples_that_differ_enter_the_paired_test():
    first = np.array([True] * 9 + [False] * 2 + [True] * 30)
    second = np.array([False] * 9 + [True] * 2 + [True] * 30)
    assert statistics.paired_p_values(first, second) == pytest.approx(binomtest(9, 11).pvalue)
    assert statistics.paired_p_values(first, first) == 1


@pytest.mark.parametrize("best", [0.51, 0.7, 0.9])
def test_the_shots_suffice_and_are_not_far_too_many(best):
    pairs = statistics.top_two(np.array([[0.5, 0.5], [best, 1 - best], [0, 1]]))
    shots = statistics.median_shots(pairs, 2, 0.99)
    assert binom.cdf(shots // 2, shots, best) <= 0.01
    assert binom.cdf(shots // 6, shots // 3, best) > 0.01


def test_a_certain_class_takes_one_shot_and_a_tie_never_resolves():
    assert statistics.median_shots(np.array([[0.0], [1.0]]), 2, 0.95) == 1
    assert statistics.median_shots(np.array([[0.5], [0.5]]), 2, 0.95) == np.inf
