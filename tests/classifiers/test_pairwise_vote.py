"""The standings are compared with a plain count of votes, over every way that ballots can turn."""

from itertools import combinations, product

import numpy as np
import pytest

from qiskit_alphagamma.classifiers.pairwise_vote import standings


def winner(is_positive, count):
    pairs = list(combinations(range(count), 2))
    votes = np.bincount([pair[side] for pair, side in zip(pairs, is_positive, strict=False)])
    return votes.argmax()


@pytest.mark.parametrize("count", [3, 4, 5])
def test_the_standing_is_the_least_change_of_the_ballots_that_unseats_the_winner(rng, count):
    patterns = np.array(list(product([0, 1], repeat=count * (count - 1) // 2)))
    winners = np.array([winner(pattern, count) for pattern in patterns])
    ballots = (2 * patterns - 1) * rng.random(patterns.shape)
    found = standings(ballots, count)
    assert ((found > 0) == (winners[:, None] == np.arange(count))).all()
    for pattern, sizes, own, row in zip(patterns, abs(ballots), winners, found, strict=True):
        assert row[own] == ((patterns[winners != own] != pattern) * sizes).max(axis=1).min()
