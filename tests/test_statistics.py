import numpy as np
import pytest
from scipy.stats import binom, binomtest, multinomial

from qiskit_alphagamma import statistics


@pytest.mark.parametrize("hits", [0, 1, 13, 20])
def test_intervals_are_scipys_exact_ones(hits):
    found = statistics.share_intervals(np.arange(20) < hits, 0.9)
    assert found == pytest.approx(binomtest(hits, 20).proportion_ci(0.9))


def paired(gains, losses, count):
    places = np.arange(count)
    return places < np.array(gains)[..., None], places >= count - np.array(losses)[..., None]


@pytest.mark.parametrize("count", [10, 60])
def test_paired_intervals_cover_the_true_difference(count):
    table = np.array(
        [(g, n, count - g - n) for g in range(count + 1) for n in range(count + 1 - g)]
    )
    low, high = statistics.paired_intervals(*paired(*table.T[:2], count), 0.95)
    for gain, loss in (0.01, 0.2), (0.1, 0.1), (0.3, 0.05), (0, 0.03), (0.5, 0.45), (0.9, 0.02):
        chances = multinomial.pmf(table, count, [gain, loss, 1 - gain - loss])
        assert chances[(low <= gain - loss) & (gain - loss <= high)].sum() >= 0.95


@pytest.mark.parametrize(("gains", "losses"), [(5, 0), (6, 0), (9, 2), (10, 2), (2, 15), (0, 0)])
def test_a_paired_interval_leaves_out_zero_where_the_exact_test_does(gains, losses):
    low, high = statistics.paired_intervals(*paired(gains, losses, 50), 0.95)
    assert low < (gains - losses) / 50 < high
    assert (low * high > 0) == (gains > 0 and binomtest(gains, gains + losses).pvalue < 0.05)


@pytest.mark.parametrize("best", [0.51, 0.7, 0.9])
def test_the_shots_suffice_and_are_not_far_too_many(best):
    pairs = statistics.top_two(np.array([[0.5, 0.5], [best, 1 - best], [0, 1]]))
    shots = statistics.median_shots(pairs, 2, 0.99)
    assert binom.cdf(shots // 2, shots, best) <= 0.01
    assert binom.cdf(shots // 6, shots // 3, best) > 0.01


def test_a_certain_class_takes_one_shot_and_a_tie_never_resolves():
    assert statistics.median_shots(np.array([[0.0], [1.0]]), 2, 0.95) == 1
    assert statistics.median_shots(np.array([[0.5], [0.5]]), 2, 0.95) == np.inf
