"""An upper bound on the robust objective of every channel, from any attacks.

It is derived under "What the attacks prove" in docs/theory-synthesis.md.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..operators.arrays import Array, intensities, one_hot, product
from ..operators.states import weighted_sums
from .adversary import Adversary
from .scores import Sums

# Up to this dimension the gradient is written out. Past it, its norm is bounded from a subspace.
_MAX_DENSE_DIM = 512
_SHRINKAGES = np.append(np.linspace(1, 0.5, 11), 0.5 ** np.arange(2, 12))


class Attacks(NamedTuple):
    """One allowed point for each of the samples `rows`, and q − onehot(label) for any q there."""

    rows: Array
    points: Array
    slopes: Array


def robust_bound(adversary: Adversary, rounds: list[Attacks], basis: Array, ridge: float) -> float:
    """The best bound from all `rounds`, from their last half, and so on.

    Early rounds met scores that had not settled, and few rounds do not average out their noise.
    Each round must hold every sample once. `basis` has orthonormal rows near which the states lie.
    """
    counts = [len(rounds) >> halvings for halvings in range(len(rounds).bit_length())]
    return min(_bound(adversary, rounds[-count:], basis, ridge) for count in counts)


def _bound(adversary: Adversary, rounds: list[Attacks], basis: Array, ridge: float) -> float:
    """‖G‖²/(4·ridge) − the mean entropy of q, for G_k = the mean of (q − onehot(label))_k ρ."""
    from scipy.special import entr

    rows, points, slopes = map(np.concatenate, zip(*rounds, strict=True))
    own = one_hot(adversary.labels[rows], adversary.num_classes)
    weights = adversary.weights[rows, None] / len(rounds)
    slopes = _balanced(slopes, own, weights)
    size = _squared_norm(adversary.sums(points, weights * slopes), basis) / (4 * ridge)
    bounds = [t**2 * size - (weights * entr(abs(own + t * slopes))).sum() for t in _SHRINKAGES]
    return min(0.0, float(min(bounds)))


def _balanced(slopes: Array, own: Array, weights: Array) -> Array:
    """`slopes` with each class's q moved towards its label, so that their mean is zero.

    The offsets have no penalty, so the bound needs that. The mean slopes of the classes are the
    rates of a Markov chain, and its stationary distribution gives the factors.
    """
    present = own.any(axis=0)
    rivals = np.where(present & ~own, np.maximum(slopes, 1e-12), 0)
    slopes = rivals - own * rivals.sum(axis=1, keepdims=True)
    rates = (own.T @ (weights * slopes))[np.ix_(present, present)]
    factors = np.zeros(own.shape[1])
    factors[present] = abs(np.linalg.svd(rates.T)[2][-1])
    return slopes * (own @ factors / factors.max())[:, None]


def _squared_norm(sums: Sums, basis: Array) -> float:
    """At least Σ_k ‖G_k‖² for the operators `sums`, which add up to zero."""
    written, columns, outside = np.zeros(()), np.zeros(()), np.zeros(())
    for states, coefficients in sums:
        if states.ndim == 3 or states.shape[1] <= _MAX_DENSE_DIM:
            written = written + weighted_sums(states, coefficients[:, :-1])
            continue
        overlaps = product(states.conj(), basis.T)
        columns = columns + (coefficients.T[:-1, None] * overlaps.T) @ states
        outside = outside + (1 - intensities(overlaps).sum(axis=1)) @ abs(coefficients)
    if written.ndim:
        return _with_last(written)
    # With P on the span of `basis` and Q = I − P: ‖G‖² = 2‖GP‖² − ‖PGP‖² + ‖QGQ‖².
    inside = columns @ basis.conj().T
    return 2 * _with_last(columns) - _with_last(inside) + float(np.sum(outside**2))


def _with_last(parts: Array) -> float:
    """Σ_k ‖parts[k]‖², with one more part that makes their sum zero."""
    return float(intensities(parts).sum() + intensities(parts.sum(axis=0)).sum())
