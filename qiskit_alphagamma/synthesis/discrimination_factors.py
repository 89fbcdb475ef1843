"""Discrimination in many dimensions, with no large eigendecomposition in its loop.

With A_k = V_k† V_k, the best effects are N_k = U_k† U_k for U_k = C_k V_k Y⁻¹, where the C_k are
small and Y² = Σ_k V_k† C_k† C_k V_k. See "Many dimensions" in docs/theory-synthesis.md.
"""

from __future__ import annotations

from contextlib import suppress
from math import isqrt
from typing import Any

import numpy as np

from ..operators.arrays import Array, dagger, intensities, with_precision
from .acceleration import Anderson
from .povm import TARGET_GAP, Solution, lower_gram, one_blas_thread, orthonormal

# The first steps find Y exactly, after which it stays nearly diagonal in that eigenbasis.
_EXACT_STEPS = 2
_MAX_STEPS, _STEPS_PER_CHECK = 200, 3
# The gap is checked once a step changes the C_k by less than this share.
_CHECK_BELOW = 2.5e-5
# So many checks are made before the steps go from single to double precision.
_SINGLE_CHECKS = 4
# Eigenvalues of the mean state below this share of the largest are rounding error.
_NULL = 1e-15
# Y is raised by this much more than is needed to first order.
_SAFETY = 1.05
# Where an effect is near 0, a step takes this power of B_k in place of B_k.
_STRIDE = 8
# Those directions are first found at this step, and anew after so many steps.
_FIRST_STRIDE, _STEPS_PER_STRIDE = 3, 5
# Y cannot follow long strides if its off-diagonal part is above this share of its diagonal.
_MAX_DRIFT = 0.08


def discriminate_factors(operators: Array, bar: Any) -> Solution | None:
    """The best measurement; None where the problem is too ill-conditioned for this method."""
    with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
        search = _Search(operators)
        solution = _converged(search, bar, strides=True)
        if solution is None and search.fading:
            return _converged(_Search(operators), bar, strides=False)
        return solution
    return None


def _converged(search: _Search, bar: Any, *, strides: bool) -> Solution | None:
    near = 0
    with suppress(np.linalg.LinAlgError), one_blas_thread():
        for step in range(1, _MAX_STEPS + 1):
            if step == _FIRST_STRIDE:
                strides = strides and search.drift() < _MAX_DRIFT
            if strides and step % _STEPS_PER_STRIDE == _FIRST_STRIDE:
                search.find_fading()
            change = search.step()
            bar.update()
            if not change < 1:
                break
            near += bool(near or change < _CHECK_BELOW)
            if near % _STEPS_PER_CHECK == 1 and (solution := search.solution()):
                return solution
            if near == 1 + _STEPS_PER_CHECK * (_SINGLE_CHECKS - 1):
                search.set_precision(np.float64)
    return None


def _factor(operator: Array) -> Array:
    """Rows V, as few as the rank, with V†V = `operator` up to a rest of rounding size."""
    from scipy.linalg import get_lapack_funcs

    upper, pivots, rank, _ = get_lapack_funcs("pstrf", [operator])(operator.T)
    return np.triu(upper[:rank])[:, np.argsort(pivots)].conj()


def _divided(rows: Array, dual: Array) -> Array:
    """`rows` times the inverse of the positive definite `dual`."""
    from scipy.linalg import cho_factor, cho_solve

    factor = cho_factor(dual, check_finite=False)
    return dagger(cho_solve(factor, dagger(rows), check_finite=False))


def _packed(matrix: Array) -> Array:
    """The lower triangle as a vector."""
    from scipy.linalg import get_lapack_funcs

    return get_lapack_funcs("trttp", [matrix])(matrix.T)[0]


def _unpacked(vector: Array) -> Array:
    """The lower triangle that was `_packed`, with zeros above it."""
    from scipy.linalg import get_lapack_funcs

    return get_lapack_funcs("tpttr", [vector])(isqrt(2 * len(vector)), vector)[0].T


class _Search:
    """The V_k stacked as `_rows`, the C_k as `_mixers` and Y, `_packed`, as `_dual`.

    All are in the coordinates of the columns `_basis`, which leave out `_null`.
    """

    def __init__(self, operators: Array) -> None:
        factors = [_factor(operator) for operator in operators]
        self._ends = np.cumsum([len(rows) for rows in factors])[:-1]
        whole = np.concatenate(factors)
        values, columns = np.linalg.eigh(operators.sum(axis=0))
        kept = values > _NULL * values[-1]
        self._basis, self._null = columns[:, kept], columns[:, ~kept]
        # What the factors and the basis leave out is added to the bound.
        self._unfactored = abs(np.einsum("kaa->", operators).real - intensities(whole).sum())
        self._off_basis = np.sqrt(self._null.shape[1]) * np.linalg.norm(whole @ self._null)

        self._rows, diagonal = whole @ self._basis, np.sqrt(values[kept])
        self._mixers = [np.eye(len(rows)) for rows in factors]
        for _ in range(_EXACT_STEPS):
            blocks = self._split(self._rows / np.sqrt(diagonal))
            self._mixers = [c @ (v @ dagger(v)) for c, v in zip(self._mixers, blocks, strict=True)]
            stacked = self._mixed(self._rows)
            values, columns = np.linalg.eigh(dagger(stacked) @ stacked)
            self._basis, self._rows = self._basis @ columns, self._rows @ columns
            diagonal = np.sqrt(np.maximum(values, _NULL * values[-1]))
        self._dual = _packed(np.diag(diagonal)).astype(whole.dtype)
        diagonal = diagonal.astype(np.float32)
        self._lyapunov = 1 / _packed(diagonal[:, None] + diagonal)
        self._units = np.sqrt(_packed(np.outer(diagonal, diagonal)))
        #: (I − U_k U_k†)² for each k, once long strides are taken.
        self.fading: list[Array] = []
        self.set_precision(np.float32)

    def set_precision(self, precision: type) -> None:
        self._precision, self._working = precision, with_precision(self._rows, precision)
        self._mixers = [with_precision(mixer, precision) for mixer in self._mixers]
        self._dual = with_precision(self._dual, precision)
        self._point = self._joined()
        self._anderson = Anderson(len(self._point), memory=5, dtype=precision)

    def _full_dual(self) -> Array:
        lower = _unpacked(self._dual)
        full = lower + dagger(lower)
        np.fill_diagonal(full, lower.diagonal().real)
        return full

    def _split(self, rows: Array) -> list[Array]:
        return np.split(rows, self._ends)

    def _mixed(self, rows: Array) -> Array:
        return np.concatenate([c @ v for c, v in zip(self._mixers, self._split(rows), strict=True)])

    def _overlaps(self, rows: Array, dual: Array) -> list[Array]:
        """B_k = V_k Y⁻¹ V_k†. Y is above A_k just if B_k is below the identity."""
        from scipy.linalg import cholesky, get_blas_funcs

        upper = cholesky(dual.T, check_finite=False)
        solved = get_blas_funcs("trsm", [upper, rows])(1.0, upper, dagger(rows), trans_a=1)
        return [v.conj() @ v.T for v in self._split(solved.T)]

    def _joined(self) -> Array:
        """The iterate as one real vector, in which all directions of Y count alike."""
        parts = [*self._mixers, self._dual / self._units]
        return np.concatenate(parts, axis=None).view(self._precision)

    def drift(self) -> float:
        """How far Y is from diagonal: the typical length of a row, in units of the diagonal."""
        off_diagonal = np.tril(_unpacked(self._dual / self._units), -1)
        return float(np.linalg.norm(off_diagonal) / np.sqrt(len(off_diagonal)))

    def find_fading(self) -> None:
        """Find where the effects are near 0. There B_k hardly depends on C_k, so steps crawl."""
        if not self.fading:
            self._anderson.restart()
        factors = self._split(self._mixed(_divided(self._working, self._full_dual())))
        rests = (np.eye(len(u), dtype=u.dtype) - u @ dagger(u) for u in factors)
        self.fading = [rest @ rest for rest in rests]

    def step(self) -> float:
        """Take a step of the C_k, and one of Newton's towards their Y. Give the relative change."""
        before, overlaps = self._mixers, self._overlaps(self._working, _unpacked(self._dual))
        self._mixers = [c @ b for c, b in zip(before, overlaps, strict=True)]
        for k, fading in enumerate(self.fading):
            stride = before[k] @ np.linalg.matrix_power(overlaps[k], _STRIDE)
            self._mixers[k] += fading @ (stride - self._mixers[k])
        stacked = self._mixed(self._working)
        missing = _packed(lower_gram(stacked))
        missing -= _packed(lower_gram(self._full_dual()))
        missing *= self._lyapunov
        self._dual = missing + self._dual
        old, new = (np.concatenate(mixers, axis=None) for mixers in (before, self._mixers))
        self._point = self._anderson.propose(self._point, self._joined())
        ends = np.cumsum([mixer.size for mixer in before])
        *mixers, dual = np.split(self._point.view(self._dual.dtype), ends)
        self._mixers = [flat.reshape(c.shape) for flat, c in zip(mixers, before, strict=True)]
        self._dual = dual * self._units
        return float(np.linalg.norm(new - old) / np.linalg.norm(old))

    def solution(self) -> Solution | None:
        """The measurement and its bound, if they are within the target gap."""
        dual = with_precision(self._full_dual(), np.float64)
        solved = _divided(self._rows, dual)
        blocks = self._split(self._rows)
        raising = np.concatenate(list(map(_raising, blocks, self._split(solved))))
        if intensities(raising).sum() > TARGET_GAP:
            return None
        factors = orthonormal(self._mixed(solved))[0]
        pairs = zip(self._split(factors), blocks, strict=True)
        value = sum(float(intensities(u @ dagger(v)).sum()) for u, v in pairs)
        bound = self._bound(dual + dagger(raising) @ raising)
        if not bound - value <= TARGET_GAP:
            return None
        povm = np.empty((len(blocks), len(self._basis), len(self._basis)), factors.dtype)
        for effect, rows in zip(povm, self._split(factors @ dagger(self._basis)), strict=True):
            rows = np.concatenate([rows, dagger(self._null) / np.sqrt(len(blocks))])
            np.matmul(dagger(rows), rows, out=effect)
        return Solution(povm, value, bound)

    def _bound(self, dual: Array) -> float:
        """A bound on the optimum from any positive definite Y.

        Adding V_k† (I − B_k⁻¹)₊ V_k for each k takes Y above all A_k, if it is not there yet.
        """
        inside = np.trace(dual).real
        for v, b in zip(self._split(self._rows), self._overlaps(self._rows, dual), strict=True):
            values, columns = np.linalg.eigh(b)
            inside += (1 - 1 / np.maximum(values, 1)) @ intensities(dagger(columns) @ v).sum(axis=1)
        return float((np.sqrt(inside) + self._off_basis) ** 2 + self._unfactored)


def _raising(block: Array, solved: Array) -> Array:
    """Rows R such that adding R†R to Y takes the eigenvalues of B_k above 1 down to it.

    `block` is V_k, and `solved` is V_k Y⁻¹. To first order, the other eigenvalues stay.
    """
    values, columns = np.linalg.eigh(solved @ dagger(block))
    excess = columns[:, values > 1] * np.sqrt(_SAFETY * (values[values > 1] - 1))
    return dagger(np.linalg.solve(solved @ dagger(solved), excess)) @ solved
