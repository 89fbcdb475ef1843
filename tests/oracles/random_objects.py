"""Random complex states and measurements."""

import numpy as np
from hypothesis import strategies as st
from scipy.linalg import inv, sqrtm

generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def ginibre(rng, *shape):
    return rng.normal(size=shape) + 1j * rng.normal(size=shape)


def pure_states(rng, count, dim):
    vectors = ginibre(rng, count, dim)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def mixed_states(rng, count, dim, rank=None):
    factors = ginibre(rng, count, dim, rank or dim)
    matrices = factors @ factors.conj().swapaxes(1, 2)
    return matrices / np.trace(matrices, axis1=1, axis2=2).real[:, None, None]


def povm(rng, num_classes, dim):
    parts = mixed_states(rng, num_classes, dim)
    root = inv(sqrtm(parts.sum(axis=0)))
    return root @ parts @ root
