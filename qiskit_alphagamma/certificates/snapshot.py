"""Inputs that a result needs later, which the caller is free to change in the meantime."""

import numpy as np

from ..operators.arrays import Array

# Larger inputs take longer to copy than to certify, and would double the memory in use.
_MAX_COPIED_BYTES = 2**26


class Snapshot:
    """A copy of small inputs; for large ones, the caller's array and a fingerprint of it."""

    def __init__(self, inputs: Array) -> None:
        is_small = inputs.nbytes <= _MAX_COPIED_BYTES
        self._inputs = inputs.copy() if is_small else inputs
        self._fingerprint = None if is_small else _fingerprint(inputs)

    def inputs(self) -> Array:
        """The inputs as they were."""
        if self._fingerprint is not None:
            change = abs(_fingerprint(self._inputs) - self._fingerprint).max()
            if not change <= 1e-12 * abs(self._fingerprint).max():
                raise ValueError(
                    "X has changed since it was certified, and was too large to keep a copy of. "
                    "Read `counterexamples` before changing X, or certify a copy."
                )
        return self._inputs


def _fingerprint(inputs: Array) -> Array:
    """Each row's product with one fixed random vector."""
    rows = inputs.reshape(len(inputs), -1)
    return rows @ np.random.default_rng(0).normal(size=rows.shape[1]).astype(rows.dtype)
