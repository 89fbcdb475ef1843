"""Effects of measuring every qubit on its own, in one of a few bases that is picked at random."""

from __future__ import annotations

from functools import cached_property, reduce

import numpy as np

from .arrays import Array, chunks, intensities, qubit_count, with_precision
from .dense import DenseEffects
from .diagonal import DiagonalEffects
from .effects import Effects, Pullback, Spectrum
from .local import locate
from .registers import embed_diagonals
from .rotated import QubitTurns, RotatedEffects

# Qubits are turned in groups of at most this many, each by one matrix product.
_GROUP = 4


class ProductBases:
    """B bases, in each of which qubit q is measured along the Bloch axis `angles[b, q]` = (θ, φ).

    That is RZ(−φ), RY(−θ) and a measurement of Z. U_b is the product of those turns. Products are
    taken in the precision of `angles`.
    """

    def __init__(self, angles: Array) -> None:
        self.angles = angles
        count, width = angles.shape[:2]
        cos, sin = np.cos(angles[..., 0] / 2), np.sin(angles[..., 0] / 2)
        phase = np.exp(-1j * angles[..., 1]) if angles[..., 1].any() else 1.0
        entries = np.stack([cos, sin * phase, -sin, cos * phase], axis=-1)
        #: The turn of each qubit, (B, n, 2, 2), up to a phase.
        self.turns = entries.reshape(count, width, 2, 2)
        #: The qubits of each group, lowest first.
        self.groups = np.array_split(np.arange(width), -(-width // _GROUP))
        self._factors = [reduce(_kron, self.turns[:, qs].swapaxes(0, 1)) for qs in self.groups]

    def forward(self, vectors: Array) -> Array:
        """The amplitudes ⟨z|U_b|ψ_i⟩ as (B, d, N)."""
        tensor = with_precision(vectors, self.angles.dtype)[None]
        # Each product takes the last axis to the front, so that no copy is needed to move it.
        for factor in self._factors:
            tensor = factor @ tensor.reshape(len(tensor), -1, factor.shape[1]).swapaxes(1, 2)
        return tensor.reshape(len(tensor), *vectors.shape[::-1])

    def backward(self, amplitudes: Array) -> Array:
        """The adjoint of `forward`: rows (N, d), summed over the bases."""
        tensor = amplitudes
        for factor in reversed(self._factors):
            tensor = tensor.reshape(len(tensor), factor.shape[1], -1).swapaxes(1, 2) @ factor.conj()
        return tensor.sum(axis=0).reshape(amplitudes.shape[:0:-1])


def bloch_angles(vectors: Array) -> Array:
    """(θ, φ) of each state (..., 2) of one qubit."""
    zero, one = np.moveaxis(vectors, -1, 0)
    return np.stack([2 * np.arctan2(abs(one), abs(zero)), np.angle(one * zero.conj())], axis=-1)


def _kron(low: Array, high: Array) -> Array:
    blocks = high[:, :, None, :, None] * low[:, None, :, None, :]
    return blocks.reshape(len(low), -1, low.shape[1] * high.shape[1])


class ProductEffects(Effects):
    """M_k = Σ_b shares[b]·U_b† diag(tables[b, k]) U_b, which needs no two-qubit gate.

    Basis b of the `ProductBases` with these `angles` is picked with chance `shares[b]`, and the
    bits z then give class k with chance `tables[b, k, z]`.
    """

    batch_rows = 16

    def __init__(self, angles: Array, shares: Array, tables: Array) -> None:
        self.angles, self.shares, self.tables = angles, shares, tables
        self.num_classes, self.dim = tables.shape[1:]
        self.bases = ProductBases(angles)
        self._weighted = with_precision(shares[:, None, None] * tables, angles.dtype)

    @classmethod
    def of_turns(cls, turns: dict[int, Array], table: Array) -> ProductEffects:
        """One basis: the unitary `turns[q]` on qubit q, and then `table` (K, d) on the bits."""
        angles = np.zeros((1, qubit_count(table.shape[1]), 2))
        for qubit, turn in turns.items():
            angles[0, qubit] = bloch_angles(turn[0].conj())
        return cls(angles, np.ones(1), table[None])

    def turns(self, basis: int) -> QubitTurns:
        """U_b for b = `basis`."""
        return QubitTurns(dict(enumerate(self.bases.turns[basis])))

    def linearize(self, vectors: Array) -> tuple[Array, Pullback]:
        pieces = list(chunks(len(vectors), 4 * len(self.shares) * self.dim))
        amplitudes = [self.bases.forward(vectors[rows]) for rows in pieces]
        values = [(self._weighted @ intensities(part)).sum(axis=0).T for part in amplitudes]

        def pull(coefficients: Array) -> Array:
            parts = zip(pieces, amplitudes, strict=True)
            factors = self._weighted.swapaxes(1, 2)
            coefficients = coefficients.astype(factors.dtype)
            return np.concatenate(
                [self.bases.backward(factors @ coefficients[rows].T * part) for rows, part in parts]
            )

        return np.concatenate(values), pull

    @cached_property
    def _solvable(self) -> Effects:
        """The same effects in a form that knows its eigenvectors."""
        if len(self.shares) == 1:
            return RotatedEffects(self.turns(0), DiagonalEffects(self.tables[0]))
        return DenseEffects(self.matrices)

    def spectrum(self, coefficients: Array) -> Spectrum:
        return self._solvable.spectrum(coefficients)

    def eigenvalue_range(self, coefficients: Array) -> tuple[float, float]:
        return self._solvable.eigenvalue_range(coefficients)

    @property
    def core(self) -> Effects:
        return self._solvable.core

    def to_core(self, vectors: Array) -> Array:
        return self._solvable.to_core(vectors)

    def mixed(self, matrix: Array) -> ProductEffects:
        return ProductEffects(self.angles, self.shares, matrix @ self.tables)

    def mean_eigenvalues(self) -> Array:
        return self._weighted.sum(axis=0).mean(axis=1)

    def _matrices(self) -> Array:
        # Each qubit's projectors, (B, n, outcome, row, column), take the place of its bit in turn.
        projectors = self.bases.turns.conj()[..., None] * self.bases.turns[..., None, :]
        total = np.zeros((self.num_classes, self.dim, self.dim), projectors.dtype)
        for table, qubits in zip(self._weighted, projectors, strict=True):
            blocks = table.reshape(-1, 1, 1)
            for pair in qubits:
                size = blocks.shape[1]
                blocks = np.einsum("rzxy,zab->raxby", blocks.reshape(-1, 2, size, size), pair)
                blocks = blocks.reshape(-1, 2 * size, 2 * size)
            total += blocks
        return total


def as_product(effects: Effects) -> ProductEffects | None:
    """`effects` as product bases, if they are held in a form that shows them to be that."""
    if isinstance(effects, ProductEffects):
        return effects
    turns, effects = effects.turned()
    support, core = locate(effects)
    if core.table is None:
        return None
    return ProductEffects.of_turns(turns, embed_diagonals(core.table, support, effects.num_qubits))
