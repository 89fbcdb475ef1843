"""Effects of one observable that is a product over more qubits than a state can have."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import NoReturn

import numpy as np

from .arrays import Array
from .diagonal import DiagonalEffects
from .effects import Effects
from .limits import MAX_QUBITS


class ProductObservable(Effects):
    """M_k = offsets[k]·I + slopes[k]·⊗_q factors[q], for Hermitian `factors` (n, 2, 2).

    A tensor network takes it as it is, and noise on single qubits keeps its form.
    """

    def __init__(self, factors: Array, slopes: Array, offsets: Array) -> None:
        self.factors, self.slopes, self.offsets = factors, slopes, offsets
        self.num_classes, self.dim = len(offsets), 2 ** len(factors)

    @classmethod
    def of_parity(cls, table: Array, num_qubits: int) -> ProductObservable:
        """Class k has the chance `table[k, b]` where the bits have the parity b."""
        even, odd = table.T
        factors = np.tile(np.diag([1, -1 + 0j]), (num_qubits, 1, 1))
        return cls(factors, (even - odd) / 2, (even + odd) / 2)

    def as_product_observable(self) -> ProductObservable:
        return self

    def mapped(self, qubit: int, adjoint: Callable[[Array], Array]) -> ProductObservable:
        """The effects before a channel on `qubit`, given its `adjoint` on a batch of matrices."""
        factors = self.factors.astype(complex)
        factors[qubit] = adjoint(factors[qubit, None])[0]
        return ProductObservable(factors, self.slopes, self.offsets)

    def mixed(self, matrix: Array) -> ProductObservable:
        return ProductObservable(self.factors, matrix @ self.slopes, matrix @ self.offsets)

    def mean_eigenvalues(self) -> Array:
        means = np.trace(self.factors, axis1=1, axis2=2).real / 2
        return self.offsets + self.slopes * means.prod()

    @cached_property
    def core(self) -> DiagonalEffects:
        """The effects on the product's least and greatest eigenvalue, which decide every range."""
        ends = np.ones(2)
        for values in np.linalg.eigvalsh(self.factors):
            products = np.outer(ends, values)
            ends = np.array([products.min(), products.max()])
        return DiagonalEffects(self.offsets[:, None] + np.outer(self.slopes, ends))

    def eigenvalue_range(self, coefficients: Array) -> tuple[float, float]:
        return self.core.eigenvalue_range(coefficients)

    def linearize(self, vectors: Array) -> NoReturn:
        self._refuse_states()

    def spectrum(self, coefficients: Array) -> NoReturn:
        self._refuse_states()

    def to_core(self, vectors: Array) -> NoReturn:
        self._refuse_states()

    def _refuse_states(self) -> NoReturn:
        raise ValueError(
            f"This needs the state of the {self.num_qubits} measured qubits; the limit is "
            f"{MAX_QUBITS}. Measure fewer qubits."
        )
