"""Measurements as arrays (K, r, r): repairing them, and bounding what any of them can reach.

The symbols are those of "Discrimination and its dual" in docs/theory-synthesis.md.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..operators.arrays import Array, dagger

#: Iterations stop at this duality gap.
TARGET_GAP = 2e-7
#: Where the classes' operators differ by less than this share of their sum's norm, no class wins.
INDIFFERENCE = 1e-10


@dataclass(frozen=True)
class Solution:
    """A feasible `point`, its objective `value`, and a proved upper `bound` on the optimum."""

    point: Array
    value: float
    bound: float

    @property
    def gap(self) -> float:
        return max(self.bound - self.value, 0.0)


def compose(values: Array, columns: Array) -> Array:
    """The Hermitian matrices with these eigenvalues and eigenvectors."""
    return (columns * values[..., None, :]) @ dagger(columns)


def hermitian_part(matrices: Array) -> Array:
    """(M + M†)/2 of each matrix."""
    return (matrices + dagger(matrices)) / 2


def positive_part(matrices: Array) -> Array:
    """The nearest positive matrix to each of the Hermitian `matrices`."""
    values, columns = np.linalg.eigh(matrices)
    return compose(np.maximum(values, 0), columns)


def inverse_root(matrix: Array) -> Array:
    """M^(-1/2) of a positive definite matrix."""
    values, columns = np.linalg.eigh(matrix)
    return compose(np.maximum(values, np.finfo(float).tiny) ** -0.5, columns)


def normalized(parts: Array) -> Array:
    """Positive `parts` whose sum is near the identity, changed so that it is the identity."""
    total = parts.sum(axis=0)
    # Filling up first keeps the sum invertible, however far off it was.
    missing = positive_part(np.eye(len(total)) - total)
    root = inverse_root(total + missing)
    return hermitian_part(root @ (parts + missing / len(parts)) @ root)


def one_blas_thread() -> Any:
    """For loops that alternate between NumPy's BLAS and SciPy's, which the three below call.

    Each has its own threads, which spin while the other works: several times slower than one.
    """
    import scipy.linalg  # noqa: F401  Only a loaded library can be limited.
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1, "blas")


def lower_gram(rows: Array) -> Array:
    """The lower triangle of `rows`†·`rows`, with zeros above it."""
    from scipy.linalg import get_blas_funcs

    return get_blas_funcs("herk" if rows.dtype.kind == "c" else "syrk", [rows])(1.0, rows.T).T


def orthonormal(point: Array) -> tuple[Array, Array]:
    """Q and L⁻¹ with `point` = Q L†, for orthonormal columns Q and a lower triangle L."""
    from scipy.linalg import cholesky, get_lapack_funcs

    # NumPy's factorisation would copy its input, and always in double precision.
    upper = cholesky(lower_gram(point).T, overwrite_a=True, check_finite=False)
    inverse = get_lapack_funcs("trtri", [upper])(upper, overwrite_c=True)[0].T
    return times_triangle(point, inverse, adjoint=True), inverse


def times_triangle(rows: Array, lower: Array, *, adjoint: bool = False) -> Array:
    """`rows` times the triangle `lower`, or its adjoint, in half the time of a full product."""
    from scipy.linalg import get_blas_funcs

    multiply = get_blas_funcs("trmm", [rows, lower])
    return multiply(1.0, (lower.conj() if adjoint else lower).T, rows.T, trans_a=int(adjoint)).T


def onto_simplex(rows: Array) -> Array:
    """The nearest distribution to each vector along the last axis."""
    descending = -np.sort(-rows, axis=-1)
    levels = (descending.cumsum(axis=-1) - 1) / np.arange(1, rows.shape[-1] + 1)
    shares = np.maximum(rows - levels.max(axis=-1, keepdims=True), 0)
    return shares / shares.sum(axis=-1, keepdims=True)


def pack(matrices: Array) -> Array:
    """Hermitian matrices as the real matrices Re H + Im H, which keeps inner products."""
    return matrices.real + matrices.imag if matrices.dtype.kind == "c" else matrices


def unpack(packed: Array, real: bool) -> Array:
    """The inverse of `pack`, for matrices that are known to be `real` or not."""
    transposed = packed.swapaxes(-1, -2)
    result = (packed + transposed) / 2
    return result if real else result + 0.5j * (packed - transposed)


def support(operators: Array, scale: float) -> Array:
    """Orthonormal columns for the space on which some operator exceeds `INDIFFERENCE`·scale."""
    stacked = operators.reshape(-1, operators.shape[2])
    _, values, rows = np.linalg.svd(np.linalg.qr(stacked, mode="r"), full_matrices=False)
    return dagger(rows[values > INDIFFERENCE * scale])


def contested(operators: Array) -> Array:
    """The `support` of the differences between the classes' operators.

    For two classes, these are the eigenvectors of A_0 − A_1 past the cutoff.
    """
    scale = np.linalg.eigvalsh(operators.sum(axis=0))[-1]
    return support(np.sqrt(2) * (operators - operators.mean(axis=0)), scale)


def lifted(cores: Array, columns: Array, outside: Array) -> Array:
    """The operators that are `cores` on the span of `columns`, and outside[k]·I off it."""
    shifts = outside[:, None, None]
    excess = columns @ (cores - shifts * np.eye(columns.shape[1])) @ dagger(columns)
    return hermitian_part(excess + shifts * np.eye(len(columns)))


def success(operators: Array, povm: Array) -> float:
    """Σ_k Tr[A_k N_k], for the `operators` A_k and the `povm` N_k."""
    return float(np.vdot(operators, povm).real)


def success_bound(operators: Array, guess: Array) -> float:
    """An upper bound on `success` over all measurements, tight if `guess` is the dual optimum.

    Any Y ⪰ A_k for all k gives the bound Tr Y. The guess is raised until it is one.
    """
    if len(operators) == 2:
        spread = np.abs(np.linalg.eigvalsh(operators[0] - operators[1])).sum()
        return float(np.trace(operators.sum(axis=0)).real + spread) / 2
    for operator in operators:
        guess = guess + positive_part(operator - guess)
    return float(np.trace(guess).real)
