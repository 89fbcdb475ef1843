"""An orthonormal basis for a few long vectors, in about the time of their Gram matrix.

The symbols are those of "Off the span" in docs/theory-synthesis.md.
"""

import numpy as np

from .arrays import Array, chunks, dagger, one_hot

# One Cholesky step leaves an error of about 1e-15 over the Gram matrix's least eigenvalue.
_WELL_CONDITIONED = 0.02
# A direction that adds less than this to the unit vectors is rounding error, not data.
_NEGLIGIBLE = 1e-12


def orthonormal_span(vectors: Array, *, overwrite: bool = False) -> tuple[Array, Array]:
    """Orthonormal rows `basis` (r, d), and `coordinates` (N, r) with vectors = coordinates @ basis.

    The vectors are at most of unit length, and may be equal or nearly dependent. A Gram matrix
    resolves directions only down to 1e-8, so where it shows smaller ones, they are stretched and
    looked at again. Nothing of the vectors' size is allocated but the basis, and with `overwrite`
    not even that.
    """
    from scipy.linalg import get_blas_funcs

    rows = np.ascontiguousarray(vectors)
    if len(used := np.flatnonzero(rows[0])) <= len(rows):
        used = np.flatnonzero(rows.any(axis=0))
    if len(used) <= len(rows):
        # Padding and blank pixels leave no more entries in use than there are vectors.
        return one_hot(used, rows.shape[1]).astype(rows.dtype), rows[:, used]
    update, multiply = get_blas_funcs(
        ("herk" if rows.dtype.kind == "c" else "syrk", "trmm"), [rows]
    )
    coordinates = np.eye(len(rows), dtype=rows.dtype)
    while True:
        upper = update(1.0, rows.T, trans=2)
        gram = upper.T + np.triu(upper, 1).conj()
        shares = np.linalg.norm(coordinates, axis=0) * np.sqrt(gram.diagonal().real)
        rank = np.flatnonzero(shares > _NEGLIGIBLE)[-1] + 1
        rows, coordinates, gram = rows[:rank], coordinates[:, :rank], gram[:rank, :rank]
        borrowed = not overwrite and np.may_share_memory(rows, vectors)
        values, directions = np.linalg.eigh(gram)
        if values[0] >= _WELL_CONDITIONED:
            factor = np.linalg.cholesky(gram)
            basis = multiply(1.0, np.linalg.inv(factor).T, rows.T, side=1, overwrite_b=not borrowed)
            return basis.T, coordinates @ factor
        lengths = np.sqrt(np.maximum(values, 1e-15 * values[-1]))[::-1]
        directions = np.ascontiguousarray(directions[:, ::-1])
        coordinates = coordinates @ (directions * lengths)
        stretch = dagger(directions / lengths)
        stretched = np.empty_like(rows) if borrowed else rows
        for columns in chunks(rows.shape[1], rank, min_rows=2**14):
            np.matmul(stretch, rows[:, columns], out=stretched[:, columns])
        rows = stretched
