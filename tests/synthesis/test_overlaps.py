import numpy as np
import pytest

from qiskit_alphagamma.synthesis.overlaps import OverlapSketch
from qiskit_alphagamma.synthesis.samples import Samples


@pytest.mark.parametrize("mixed", [False, True])
def test_the_sketch_finds_every_outlier(rng, mixed):
    # A missed outlier sets the remainder, which slows the margin objective tenfold or more.
    vectors = rng.normal(size=(1500, 24)) * (np.arange(24) < 8)
    vectors[:16] = 5 * np.eye(24)[8:]
    states = vectors[:, :, None] * vectors[:, None, :] if mixed else vectors
    weights = np.full(1500, 1 / 1500)
    sketch = OverlapSketch(Samples(states, np.zeros(1500, int), weights))
    assert sketch.remainder < 1e-6
    right = rng.normal(size=(1500, 2))
    solved = sketch.solve(right, 0.1)
    overlaps = (vectors @ vectors.T) ** 2 / 1500
    np.testing.assert_allclose(overlaps @ solved + 0.1 * solved, right, atol=1e-5)
