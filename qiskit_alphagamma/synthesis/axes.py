"""The Bloch axes of product bases as unknowns, and the gradient in them.

The symbols are those of "Product bases" in docs/theory-synthesis.md.
"""

from __future__ import annotations

import numpy as np

from ..operators.arrays import Array, chunks, intensities
from ..operators.product import ProductBases
from .adam import Adam
from .scores import Sums

# In radians.
_STRIDE = 0.4


class Axes:
    """A unit vector for each of `width` qubits in each of `count` bases, random at first.

    For `real` states they stay in the XZ plane, so that all arithmetic is real. `bases`
    work in the given `precision`, and `angles` are always in double.
    """

    def __init__(
        self,
        count: int,
        width: int,
        rng: np.random.Generator,
        *,
        real: bool,
        precision: type = float,
    ) -> None:
        self._adam, self._precision = Adam(shared=2), precision
        self._plane = np.array([1, not real, 1])
        self._set(rng.normal(size=(count, width, 3)))

    def _set(self, vectors: Array) -> None:
        vectors = vectors * self._plane
        self._vectors = vectors / np.linalg.norm(vectors, axis=2, keepdims=True)
        x, y, z = np.moveaxis(self._vectors, 2, 0)
        # θ takes the sign of x, which leaves φ = 0 in the XZ plane.
        sign = np.where(x < 0, -1, 1)
        angles = np.arctan2(sign * np.hypot(x, y), z), np.arctan2(sign * y, abs(x))
        self.angles = np.stack(angles, axis=2)
        self.bases = ProductBases(self.angles.astype(self._precision))

    def slopes(self, tables: Array, sums: Sums) -> tuple[Array, Array]:
        """The gradient of Σ_bk Tr[U_b† diag(tables[b, k]) U_b G_k], for the operators `sums`.

        That is in the tables, and for each axis along e_θ plus i times along e_φ.
        """
        populations, torques = np.zeros(()), np.zeros(())
        columns: Array = tables.swapaxes(1, 2).astype(self._precision)
        for states, coefficients in sums:
            if states.ndim == 3:
                states, coefficients = as_vectors(states, coefficients)
            coefficients = coefficients.astype(self._precision)
            for rows in chunks(len(states), 4 * tables[:, 0].size, min_rows=16):
                amplitudes = self.bases.forward(states[rows])
                populations = populations + intensities(amplitudes) @ coefficients[rows]
                factors = columns @ coefficients[rows].T
                torques = torques + self._torques(amplitudes, factors * amplitudes.conj())
        return populations.swapaxes(1, 2), torques

    def _torques(self, amplitudes: Array, bras: Array) -> Array:
        """Σ (f_0 − f_1) z_0* z_1 over the pairs of amplitudes z that differ in one qubit.

        `bras` holds f·z*, where f is the coefficient of |z|².
        """
        count, dim = amplitudes.shape[:2]
        torques = []
        for qubits in self.bases.groups:
            size = 2 ** len(qubits)
            shape = count, dim >> (qubits[-1] + 1), size, -1
            pairs = (bras.reshape(shape) @ amplitudes.reshape(shape).swapaxes(2, 3)).sum(axis=1)
            pairs = pairs - pairs.conj().swapaxes(1, 2)
            indices = np.arange(size)
            for bit in 2 ** np.arange(len(qubits)):
                zero = indices[indices & bit == 0]
                torques.append(pairs[:, zero, zero + bit].sum(axis=1))
        return np.column_stack(torques)

    def climb(self, torques: Array, rate: float) -> None:
        theta, phi = np.moveaxis(self.angles, 2, 0)
        across = (torques.real * np.cos(theta) + 1j * torques.imag) * np.exp(1j * phi)
        gradient = np.stack([across.real, across.imag, -torques.real * np.sin(theta)], axis=2)
        self._set(self._vectors + rate * _STRIDE * self._adam.step(gradient * self._plane))


def as_vectors(matrices: Array, coefficients: Array) -> tuple[Array, Array]:
    """Hermitian `matrices` with their `coefficients` (N, K), as eigenvectors with theirs."""
    values, columns = np.linalg.eigh(matrices)
    kept = abs(values) >= 1e-12 * abs(values).max()
    return columns.swapaxes(1, 2)[kept], (values[:, :, None] * coefficients[:, None])[kept]
