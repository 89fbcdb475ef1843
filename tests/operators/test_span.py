import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qiskit_alphagamma.operators.span import orthonormal_span
from tests.oracles.random_objects import generators, pure_states


@given(generators, st.lists(st.integers(0, 18), min_size=1, max_size=12), st.booleans())
def test_basis_is_orthonormal_and_holds_nearly_dependent_vectors(rng, exponents, real):
    vectors = pure_states(rng, len(exponents) + 2, 300)
    vectors = vectors.real.copy() if real else vectors
    for row, exponent in enumerate(exponents, 2):
        vectors[row] = rng.normal(size=row) @ vectors[:row] + 10.0**-exponent * vectors[row]
        vectors[row] /= np.linalg.norm(vectors[row])
    before = vectors.copy()
    basis, coordinates = orthonormal_span(vectors)
    np.testing.assert_array_equal(vectors, before)
    assert basis.dtype == vectors.dtype
    assert abs(basis @ basis.conj().T - np.eye(len(basis))).max() < 1e-13
    assert np.linalg.norm(coordinates @ basis - vectors, axis=1).max() < 5e-12


@pytest.mark.parametrize("overwrite", [False, True])
def test_duplicates_and_zero_rows_add_no_rank(rng, overwrite):
    vectors = pure_states(rng, 5, 64)[[0, 1, 0, 2, 3, 4, 4, 1]]
    vectors[1] = 0
    basis, coordinates = orthonormal_span(given := vectors.copy(), overwrite=overwrite)
    assert len(basis) == 5
    assert np.shares_memory(basis, given) == overwrite
    np.testing.assert_allclose(coordinates @ basis, vectors, atol=1e-14)
