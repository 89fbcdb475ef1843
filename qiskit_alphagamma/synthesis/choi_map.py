"""A classifier's effects as a linear function of a channel's Choi matrix. No solver is needed.

Choi matrices follow Qiskit: J[(a, c), (b, e)] = ⟨c|G(|a⟩⟨b|)|e⟩. In the index strings, a and b are
the channel's input, c and e its output, x and y the other qubits that are read, k the class, and
j the block: a channel with a classical output has one small Choi matrix for each outcome.

The symbols are those of "Where the reduction fails" in docs/theory-synthesis.md.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..operators.arrays import Array
from .povm import hermitian_part, inverse_root, pack, positive_part


@dataclass(frozen=True, eq=False)
class ChoiMap:
    """The map from Choi blocks G_j to the effects M_k = Σ_j G_j†(gains[j, k]).

    `gains` has the axes (j, k, x, e, y, c), and the channel's input has `input_dim` dimensions.
    """

    gains: Array
    input_dim: int

    @classmethod
    def quantum(cls, matrices: Array, dim: int, alpha: float) -> ChoiMap:
        """For (1 − alpha)·depolarize + alpha·G on the lowest `dim` dimensions of the effects."""
        others = matrices.shape[1] // dim
        effects = matrices.reshape(len(matrices), others, dim, others, dim)
        depolarized = np.einsum("kxaya,ec->kxeyc", effects, np.eye(dim) / dim)
        return cls((alpha * effects + (1 - alpha) * depolarized)[None], dim)

    @classmethod
    def classical(cls, table: Array, dim: int) -> ChoiMap:
        """For a measurement whose outcome j gives class k with chance table[k, j]."""
        return cls(table.T.reshape(*table.T.shape, 1, 1, 1, 1), dim)

    @property
    def num_classes(self) -> int:
        return int(self.gains.shape[1])

    @property
    def output_dim(self) -> int:
        return int(self.gains.shape[3])

    @property
    def effect_dim(self) -> int:
        return int(self.gains.shape[2]) * self.input_dim

    @property
    def shape(self) -> tuple[int, int, int]:
        """The shape of the Choi blocks."""
        size = self.input_dim * self.output_dim
        return len(self.gains), size, size

    def trace(self) -> ChoiMap:
        """The map to Σ_j G_j†(I), which is the identity for a channel."""
        identity = np.eye(self.output_dim)[None, None, None, :, None, :]
        return ChoiMap(identity.repeat(len(self.gains), axis=0), self.input_dim)

    def depolarizing(self) -> Array:
        """The blocks of the channel whose output is maximally mixed."""
        blocks, size, _ = self.shape
        return np.tile(np.eye(size) / (blocks * self.output_dim), (blocks, 1, 1))

    def effects(self, blocks: Array) -> Array:
        tensor = blocks.reshape(len(blocks), *[self.input_dim, self.output_dim] * 2)
        effects = np.einsum("jacbe,jkxeyc->kxbya", tensor, self.gains, optimize=True)
        return hermitian_part(effects.reshape(-1, self.effect_dim, self.effect_dim))

    def costs(self, operators: Array) -> Array:
        """The adjoint of `effects`: the C with Σ_j Tr[C_j G_j] = Σ_k Tr[operators_k M_k]."""
        tensor = operators.reshape(len(operators), *[self.gains.shape[2], self.input_dim] * 2)
        costs = np.einsum("kyaxb,jkxeyc->jbeac", tensor, self.gains, optimize=True)
        return hermitian_part(costs.reshape(self.shape))

    def repaired(self, blocks: Array) -> Array:
        """Nearby blocks that are completely positive and trace preserving up to rounding."""
        blocks = positive_part(blocks) + 1e-15 * self.depolarizing()
        for _ in range(2):
            root = inverse_root(self.trace().effects(blocks)[0])
            widened = np.kron(root.T, np.eye(self.output_dim))
            blocks = hermitian_part(widened @ blocks @ widened)
        return blocks

    def bound(self, operators: Array, guess: Array) -> float:
        """An upper bound on Σ_k Tr[operators_k M_k] over all channels, from any dual `guess`."""
        slack = self.costs(operators) - self.trace().costs(guess[None])
        return float(np.trace(guess).real + self.input_dim * np.linalg.eigvalsh(slack).max())

    def matrix(self, k: int) -> Any:
        """The sparse real matrix that takes the packed blocks to the packed effect of class k."""
        from scipy.sparse import coo_array

        dim, out, size = self.input_dim, self.output_dim, self.shape[1]
        j, x, e, y, c = (index[:, None] for index in np.nonzero(self.gains[:, k]))
        a, b = np.divmod(np.arange(dim**2), dim)
        values = self.gains[j, k, x, e, y, c].repeat(dim**2)
        rows = ((x * dim + b) * self.effect_dim + y * dim + a).ravel()
        left, right = a * out + c, b * out + e
        columns = [(j * size + left) * size + right, (j * size + right) * size + left]
        entries = np.concatenate([values.real, values.imag])
        indices = np.tile(rows, 2), np.concatenate(columns, axis=None)
        matrix = coo_array((entries, indices), (self.effect_dim**2, np.prod(self.shape))).tocsr()
        matrix.eliminate_zeros()
        return matrix

    def sample_matrix(self, states: Array) -> Array:
        """The rows (N, K, ·) that take the packed blocks to Tr[M_k ρ_i], for mixed `states`."""
        tensor = states.reshape(len(states), *[self.gains.shape[2], self.input_dim] * 2)
        costs = np.einsum("nyaxb,jkxeyc->nkjbeac", tensor, self.gains, optimize=True)
        return pack(costs).reshape(len(states), self.num_classes, -1)
