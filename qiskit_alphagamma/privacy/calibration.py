"""The least noise that meets a privacy target."""

import math
from dataclasses import dataclass

import numpy as np

from ..arguments import check_number
from ..classifier import QuantumClassifier, model_of, specification_of
from ..classifiers.base import as_classifier
from ..operators.effects import Effects
from ..operators.tolerances import ROUNDING
from .composition import composed_epsilon, epsilon_of
from .loss import check_privacy_terms
from .probability_ranges import single_classes

# Certificates take ROUNDING off the floor, and must still find the target met.
_FLOOR_RESERVE = 4 * ROUNDING


@dataclass(frozen=True)
class NoiseCalibration:
    """The result of :func:`calibrate_noise`.

    Attributes:
        alpha: The α to pass to :class:`AlphaGammaChannel`.
        gamma: The γ to pass to it.
        margin_kept: ``1 - K γ``: the share of each lead that is left, against the same channel
            without noise. The shots needed to resolve a lead grow as its inverse square.
    """

    alpha: float
    gamma: float
    margin_kept: float


def calibrate_noise(
    clf: QuantumClassifier, epsilon: float, distance: float, *, delta: float = 0.0, shots: int = 1
) -> NoiseCalibration:
    """Pick the α and γ that meet a target ε and keep the most of each lead.

    A floor γ on each of K classes leaves ``s = 1 - K γ`` of each lead, and one shot then costs at
    most ``ε = ln(1 + (τ s - δ) / γ)``, whatever the data. So the least floor is::

        γ = (τ - δ) / (exp(ε) - 1 + K τ)

    α is the smallest value that costs no further lead: s itself for a balanced readout. It is 1
    for more than two classes that the readout cannot each give with certainty.

    Args:
        clf: The classifier that the channel is for, trained or not. Only its readout matters.
        epsilon: The target ε, for all shots together.
        distance: The trace distance τ within which two input states are neighbours.
        delta: The δ of (ε, δ)-privacy.
        shots: How many labels are released for one input.

    Returns:
        ``alpha`` and ``gamma`` for an :class:`AlphaGammaChannel` after the circuit. With that
        channel attached, :func:`privacy_loss` is at most ``epsilon``, unless γ is 1/K. The labels
        then ignore the input, and it gives only its allowance for rounding, ``4e-13 K τ`` a shot.

    Raises:
        ValueError: If an argument is out of range, or the circuit re-uploads its inputs.
    """
    clf = as_classifier(clf)
    if specification_of(clf).weights is None:
        clf = clf.with_weights(np.zeros(len(clf.weight_params)))
    model = model_of(clf)
    model.require_input_state("calibrate_noise")
    epsilon = check_number("epsilon", epsilon, 0)
    distance, delta, shots = check_privacy_terms(distance, delta, shots)
    count = model.num_classes
    gamma = _least_floor(count, epsilon, distance, delta, shots)
    if gamma > 0:
        gamma = min(gamma + _FLOOR_RESERVE, 1 / count)
    alpha = _least_alpha(model.measurement, gamma)
    return NoiseCalibration(alpha, gamma, max(1 - count * gamma, 0.0))


def _least_alpha(measurement: Effects, gamma: float) -> float:
    """With contraction α, class k cannot go below mean − α·(mean − λmin) of its effect."""
    singles = single_classes(measurement)
    # That is the only limit where one state takes all the rivals of a class to their least.
    if measurement.num_classes > 2 and singles.high.min() < 1:
        return 1.0
    means = measurement.mean_eigenvalues()
    above = means > gamma
    alpha = np.max((means[above] - gamma) / (means - singles.low)[above], initial=0.0)
    return min(float(alpha), 1.0)


def _least_floor(count: int, epsilon: float, distance: float, delta: float, shots: int) -> float:
    if distance <= delta / shots:
        return 0.0
    # Past 700 the exponential overflows, and the floor is far below the reserve anyway.
    growth = math.expm1(min(epsilon / shots, 700))
    high = (distance - delta / shots) / (growth + count * distance)
    if shots == 1 or delta == 0:
        return high
    low = _FLOOR_RESERVE
    while high > low * (1 + 1e-7):
        gamma = math.sqrt(low * high)
        variation = distance * (1 - count * gamma)
        if composed_epsilon(epsilon_of(variation, gamma), variation, shots, delta) <= epsilon:
            high = gamma
        else:
            low = gamma
    return high
