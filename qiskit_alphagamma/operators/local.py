"""Effects that read only some qubits of a register."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from .arrays import Array, Qubits
from .diagonal import DiagonalEffects
from .effects import Effects, Pullback, Spectrum
from .registers import embed_diagonals, embed_matrices, join, positions, split

# A diagonal is written out over the whole register, which saves a transpose, up to this size.
_MAX_WIDENED_ENTRIES = 2**22


def place(effects: Effects, qubits: Qubits, num_qubits: int) -> Effects:
    """`effects` on `qubits` of a register, first qubit lowest."""
    support, core = locate(effects)
    placed = tuple(qubits[qubit] for qubit in support)
    return core if placed == tuple(range(num_qubits)) else LocalEffects(core, placed, num_qubits)


def locate(effects: Effects) -> tuple[Qubits, Effects]:
    """The qubits that `effects` read, and the effects on those qubits alone."""
    if isinstance(effects, LocalEffects):
        return effects.qubits, effects.inner
    return tuple(range(effects.num_qubits)), effects


def restrict(effects: Effects, register: Qubits) -> Effects:
    """`effects` on a smaller `register` that holds every qubit they read."""
    support, core = locate(effects)
    return place(core, positions(support, register), len(register))


class LocalEffects(Effects):
    """`inner` on `qubits`, times the identity on the rest. Build it with `place`."""

    def __init__(self, inner: Effects, qubits: Qubits, num_qubits: int) -> None:
        self.inner, self.qubits = inner, qubits
        self.num_classes, self.dim = inner.num_classes, 2**num_qubits
        self.copies = self.dim // inner.dim
        self.batch_rows = max(1, inner.batch_rows // self.copies)

    def to_inner(self, vectors: Array) -> Array:
        """Each vector as `copies` consecutive rows on the inner qubits."""
        return split(vectors, self.qubits).reshape(-1, self.inner.dim)

    def from_inner(self, rows: Array) -> Array:
        """The inverse of `to_inner`."""
        return join(rows.reshape(-1, self.copies, self.inner.dim), self.qubits)

    def total(self, rows: Array) -> Array:
        """Sum what the inner effects gave for the copies of each vector."""
        return np.einsum("nck->nk", rows.reshape(-1, self.copies, rows.shape[1]))

    @cached_property
    def _widened(self) -> DiagonalEffects | None:
        if self.inner.table is not None and self.num_classes * self.dim <= _MAX_WIDENED_ENTRIES:
            return DiagonalEffects(embed_diagonals(self.inner.table, self.qubits, self.num_qubits))
        return None

    def linearize(self, vectors: Array) -> tuple[Array, Pullback]:
        if self._widened is not None:
            return self._widened.linearize(vectors)
        values, pull = self.inner.linearize(self.to_inner(vectors))
        return self.total(values), lambda c: self.from_inner(pull(c.repeat(self.copies, axis=0)))

    def spectrum(self, coefficients: Array) -> Spectrum:
        return LocalSpectrum(self, self.inner.spectrum(coefficients))

    def eigenvalue_range(self, coefficients: Array) -> tuple[float, float]:
        return self.inner.eigenvalue_range(coefficients)

    @property
    def core(self) -> Effects:
        return self.inner.core

    def to_core(self, vectors: Array) -> Array:
        return self.inner.to_core(self.to_inner(vectors))

    def mixed(self, matrix: Array) -> LocalEffects:
        return LocalEffects(self.inner.mixed(matrix), self.qubits, self.num_qubits)

    def mean_eigenvalues(self) -> Array:
        return self.inner.mean_eigenvalues()

    def _matrices(self) -> Array:
        return embed_matrices(self.inner.matrices, self.qubits, self.num_qubits)


class LocalSpectrum(Spectrum):
    """The inner spectrum, each eigenspace times the rest of the register."""

    def __init__(self, effects: LocalEffects, inner: Spectrum) -> None:
        self._effects, self._inner = effects, inner
        self.values = inner.values

    def populations(self, vectors: Array) -> Array:
        return self._effects.total(self._inner.populations(self._effects.to_inner(vectors)))

    def transform(self, vectors: Array, factors: Array) -> Array:
        effects = self._effects
        repeated = factors.repeat(effects.copies, axis=0)
        return effects.from_inner(self._inner.transform(effects.to_inner(vectors), repeated))

    def eigenvector(self, index: int) -> Array:
        rows = np.zeros((self._effects.copies, self._effects.inner.dim), complex)
        rows[0] = self._inner.eigenvector(index)
        return self._effects.from_inner(rows)[0]
