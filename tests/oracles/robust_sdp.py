"""The robust objective on a fixed set of attacks, as a conic problem over Choi matrices."""

import cvxpy as cp
import numpy as np
from scipy.special import logsumexp

from .choi_sdp import feasible_effects


def robust_objective(effects, attacks, labels, weights, temperature, ridge):
    """The objective of `effects` (K, d, d), where sample i may become any of `attacks[i]`."""
    scores = np.einsum("nax,kxy,nay->nak", attacks.conj(), effects, attacks).real / temperature
    losses = logsumexp(scores, axis=2) - scores[np.arange(len(labels)), :, labels]
    dim = effects.shape[1]
    centred = effects - np.einsum("kaa->k", effects)[:, None, None] * np.eye(dim) / dim
    return -weights @ losses.max(axis=1) - ridge * np.sum(abs(centred / temperature) ** 2)


def robust_optimum(readout, alpha, gamma, attacks, labels, weights, temperature, ridge):
    """The greatest `robust_objective` of any (α, γ) channel that `readout` follows."""
    effects, constraints = feasible_effects(readout, alpha, gamma)
    dim, own = len(readout[0]), np.eye(len(readout))[labels]
    flat = cp.vstack([cp.vec(effect, order="C") for effect in effects]).T / temperature
    worst = cp.Variable(len(labels))
    for vectors in attacks.swapaxes(0, 1):
        rows = np.einsum("nx,ny->nxy", vectors.conj(), vectors).reshape(len(labels), -1)
        scores = cp.real(rows @ flat)
        right = cp.sum(cp.multiply(own, scores), axis=1)
        constraints.append(cp.log_sum_exp(scores, axis=1) - right <= worst)
    identity = np.eye(dim).ravel()
    centred = (np.eye(dim**2) - np.outer(identity, identity) / dim) @ flat
    penalty = cp.sum_squares(cp.real(centred)) + cp.sum_squares(cp.imag(centred))
    problem = cp.Problem(cp.Maximize(-weights @ worst - ridge * penalty), constraints)
    problem.solve(solver="CLARABEL", tol_feas=1e-7, tol_gap_abs=1e-7, tol_gap_rel=1e-7)
    if problem.status != "optimal":
        # Clarabel stalls on about one problem in a hundred.
        problem.solve(solver="SCS", eps_abs=1e-8, eps_rel=1e-8)
    assert problem.status == "optimal"
    return problem.value
