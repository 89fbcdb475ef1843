"""The closed forms of the paper: Theorem 1, and Eqs. 7, 8 and 25."""

import math

import numpy as np

from ..arguments import check_integer, check_number
from ..operators.arrays import Array
from ..operators.tolerances import LEAD_FLOOR
from ..statistics import top_two
from .composition import epsilon_of


def epsilon_bound(alpha: float, gamma: float, distance: float) -> float:
    """Theorem 1: the privacy loss of one shot of any (α, γ) classifier, ``ln(1 + α τ / γ)``.

    :func:`privacy_loss` gives the exact value for a given classifier, which is never larger.

    Args:
        alpha: The contraction α of the whole noisy classifier, as from :func:`characterize`.
        gamma: The least probability γ of any class, from the same source.
        distance: The trace distance τ between neighbouring input states.

    Returns:
        ε. It is 0 where ``α τ = 0``, and otherwise infinite where ``γ = 0``.

    Raises:
        ValueError: If an argument is outside [0, 1].
    """
    change = check_number("alpha", alpha, 0, 1) * check_number("distance", distance, 0, 1)
    return epsilon_of(change, check_number("gamma", gamma, 0, 1))


def depolarizing_epsilon(probability: float, distance: float, *, dimension: int) -> float:
    """Eq. 7, the bound published for depolarizing noise: ``ln(1 + D (1 - p) τ / p)``.

    Args:
        probability: The chance p that the state is replaced by the maximally mixed one.
        distance: The trace distance τ between neighbouring input states.
        dimension: D, the dimension of the measured qubits: 2 for one qubit. The bound holds if
            every class has at least ``1 / D`` of the outcomes of a projective readout.

    Returns:
        ε for one shot.

    Raises:
        ValueError: If an argument is out of range.
    """
    probability = check_number("probability", probability, 0, 1)
    floor = probability / check_integer("dimension", dimension, 2)
    return epsilon_bound(1 - probability, floor, distance)


def random_rotation_epsilon(tangent: float, distance: float, *, num_qubits: int) -> float:
    """Eq. 8, as published for random rotations: ``ln(1 + τ / tⁿ)``, ``t = (1 + h) / 2^(1/n)``.

    This is for comparison with the literature, and is **no guarantee**: it takes ``tⁿ >= 1/2`` as
    the least probability of a class, which holds for no classifier that depends on its input. Use
    :func:`privacy_loss` on the noisy classifier for the true value.

    Args:
        tangent: h, the lower bound on the tangent of each rotation angle.
        distance: The trace distance τ between neighbouring input states.
        num_qubits: The number n of rotated qubits.

    Returns:
        The published ε.

    Raises:
        ValueError: If an argument is out of range.
    """
    tangent = check_number("tangent", tangent, -1, open_low=True)
    exponent = check_integer("num_qubits", num_qubits, 1) * math.log1p(tangent)
    if check_number("distance", distance, 0, 1) == 0:
        return 0.0
    return float(np.logaddexp(0, math.log(2 * distance) - exponent))


def paper_radius(probabilities: Array, alpha: float, gamma: float) -> Array:
    """Eq. 25, (√(y_C / y_k) − 1) γ/α, against each row's runner-up k."""
    if gamma == 0:
        return np.zeros(len(probabilities))
    runner_up, best = top_two(probabilities)
    ratio = np.maximum(best - LEAD_FLOOR, 0) / np.maximum(runner_up, gamma)
    return np.maximum(np.sqrt(ratio) - 1, 0) * gamma / alpha
