"""The interface that every form of a measurement shares."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from .arrays import Array, chunks, one_hot, qubit_count
from .limits import require_dense, require_memory

if TYPE_CHECKING:
    from .low_rank import LowRankEffects
    from .product_observable import ProductObservable

#: Takes coefficients c (N, K) to the rows Σ_k c_ik M_k ψ_i.
Pullback: TypeAlias = Callable[[Array], Array]


class Spectrum(ABC):
    """A Hermitian operator Σ_j values[j] P_j, where each projector P_j has rank 1 or more."""

    values: Array

    @abstractmethod
    def populations(self, vectors: Array) -> Array:
        """⟨ψ_i|P_j|ψ_i⟩, shape (N, J)."""

    @abstractmethod
    def transform(self, vectors: Array, factors: Array) -> Array:
        """The rows Σ_j factors[i, j] P_j ψ_i."""

    @abstractmethod
    def eigenvector(self, index: int) -> Array:
        """A unit vector in the range of P_index."""


class Effects(ABC):
    """K positive operators M_k that sum to the identity. Class k has probability Tr[M_k ρ].

    Instances are immutable. Vectors are rows, real or complex, and need not be normalised.
    """

    num_classes: int
    dim: int
    #: How many rows a call should get at least, to amortise reading the effects from memory.
    batch_rows: int = 1
    #: P(class k | basis state b) as (K, d), where the effects are held as diagonals.
    table: Array | None = None
    #: False where `core` only has ranges of eigenvalues that contain those of these effects.
    has_exact_core = True

    @property
    def num_qubits(self) -> int:
        return qubit_count(self.dim)

    @abstractmethod
    def linearize(self, vectors: Array) -> tuple[Array, Pullback]:
        """⟨ψ_i|M_k|ψ_i⟩ as (N, K), and a pullback that reuses the work done for it."""

    @abstractmethod
    def spectrum(self, coefficients: Array) -> Spectrum:
        """The eigendecomposition of Σ_k coefficients[k] M_k."""

    @abstractmethod
    def mixed(self, matrix: Array) -> Effects:
        """The effects Σ_j matrix[k, j] M_j, in the same form."""

    @abstractmethod
    def mean_eigenvalues(self) -> Array:
        """Tr M_k / d: the class probabilities of the maximally mixed state."""

    @property
    def core(self) -> Effects:
        """The smallest effects with the same eigenvalues, without any circuit or basis around them.

        Reading a state against many combinations of the effects costs one `to_core`, and not one
        run of the circuit for each combination.
        """
        return self

    def to_core(self, vectors: Array) -> Array:
        """Each vector as consecutive rows on `core`, which together have its populations."""
        return vectors

    def turned(self) -> tuple[dict[int, Array], Effects]:
        """A unitary for each of some qubits, and the effects that follow them."""
        return {}, self

    def as_low_rank(self) -> LowRankEffects | None:
        """The same effects as a basis and its cores, if they have that form."""
        return None

    def as_product_observable(self) -> ProductObservable | None:
        """The same effects as one product over the qubits, if they are held in that form."""
        return None

    @property
    def spectrum_cost(self) -> int:
        """About how many operations an `eigenvalue_range` of a core takes."""
        return self.dim**3

    def eigenvalue_range(self, coefficients: Array) -> tuple[float, float]:
        """The least and the greatest eigenvalue of Σ_k coefficients[k] M_k.

        Behind noise on many qubits, these are bounds from outside.
        """
        values = self.spectrum(coefficients).values
        return float(values.min()), float(values.max())

    def apply(self, vectors: Array, coefficients: Array) -> Array:
        """The rows Σ_k c_ik M_k ψ_i, for coefficients (N, K) or (K,)."""
        shape = (len(vectors), self.num_classes)
        return self.linearize(vectors)[1](np.broadcast_to(coefficients, shape))

    def probabilities(self, states: Array) -> Array:
        """Tr[M_k ρ_i] as (N, K), for pure states (N, d) or mixed states (N, d, d)."""
        if states.ndim == 2:
            return self.linearize(states)[0]
        flat = self.matrices.reshape(self.num_classes, -1)
        return (states.reshape(len(states), -1) @ flat.conj().T).real

    @cached_property
    def matrices(self) -> Array:
        """The effects as (K, d, d). Refused where d is large."""
        what = f"Writing out {self.num_classes} effects"
        require_dense(self.num_qubits, what)
        require_memory(16 * self.num_classes * self.dim**2, what, "Use fewer classes or qubits.")
        return self._matrices()

    def columns(self, indices: Array) -> Iterator[tuple[int, slice, Array]]:
        """(k, rows, the rows M_k|b⟩ for b in indices[rows]), in pieces of bounded memory."""
        for rows in chunks(len(indices), self.dim, self.batch_rows):
            basis = one_hot(indices[rows], self.dim).astype(float)
            pull = self.linearize(basis)[1]
            for k, unit in enumerate(np.eye(self.num_classes)):
                yield k, rows, pull(np.tile(unit, (len(basis), 1)))

    def _matrices(self) -> Array:
        matrices = np.empty((self.num_classes, self.dim, self.dim), complex)
        for k, rows, columns in self.columns(np.arange(self.dim)):
            # A column is the conjugate of its row.
            matrices[k, rows] = columns.conj()
        return matrices


def measure(effects: Effects, states: Array) -> tuple[Array, Pullback]:
    """`Effects.linearize` for pure or mixed states."""
    if states.ndim == 2:
        return effects.linearize(states)
    return effects.probabilities(states), lambda c: np.tensordot(c, effects.matrices, 1)
