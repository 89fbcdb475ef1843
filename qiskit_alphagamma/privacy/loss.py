"""The differential privacy that a classifier's labels give to its input state."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..arguments import check_integer, check_number
from ..classifier import QuantumClassifier, model_of
from ..classifiers.base import as_classifier
from ..operators.arrays import Array, frozen
from ..operators.effects import Effects
from ..operators.limits import require_dense, require_width
from ..operators.states import density_matrices
from .composition import MAX_SHOTS, composed_epsilon, epsilon_of, epsilons_of
from .probability_ranges import (
    ProbabilityRanges,
    class_sets,
    contraction,
    single_classes,
    spread_ceiling,
)


@dataclass(frozen=True, eq=False)
class PrivacyLoss:
    """The result of :func:`privacy_loss`.

    Attributes:
        epsilon: The privacy loss ε, rounded up. It can be infinite.
        delta: The δ at which it holds.
        distance: The trace distance between neighbouring states.
        shots: The number of labels released.
        exact: Whether ``worst_pair`` reaches ``epsilon``. If not, ``epsilon`` is an upper bound.
        event: The set of classes, as columns of ``predict_proba``, that tells most in one shot.
    """

    epsilon: float
    delta: float
    distance: float
    shots: int
    exact: bool
    event: tuple[int, ...]
    _effects: Effects = field(repr=False)

    @cached_property
    def extreme_states(self) -> Array:
        """The state vectors (2, d) that make ``event`` most likely and least likely."""
        require_width(
            self._effects.num_qubits, "extreme_states are whole states, and the classifier"
        )
        members = np.isin(np.arange(self._effects.num_classes), self.event).astype(float)
        spectrum = self._effects.spectrum(members)
        ends = spectrum.values.argmax(), spectrum.values.argmin()
        return frozen(np.array([spectrum.eigenvector(int(end)) for end in ends], complex))

    @cached_property
    def worst_pair(self) -> Array:
        """Density matrices (2, d, d), ``distance`` apart, that ``event`` tells apart best.

        The second is the least likely of ``extreme_states``. The first mixes it with the most
        likely, which gets the weight ``distance``.
        """
        require_dense(self._effects.num_qubits, "worst_pair", "Use extreme_states instead.")
        most, least = density_matrices(self.extreme_states)
        return frozen(np.array([self.distance * most + (1 - self.distance) * least, least]))


def privacy_loss(
    clf: QuantumClassifier, distance: float, *, delta: float = 0.0, shots: int = 1
) -> PrivacyLoss:
    """Compute the least ε for which a classifier's labels are (ε, δ)-differentially private.

    This protects the **input state**, against someone who sees **only the class label** of each
    shot. It does not protect the training or fitting data, and it does not hold if bitstrings or
    exact probabilities are released. Under a ``NoiseModel``, the input state is the one that leaves
    the noisy encoding.

    For one shot, with ``M_S`` the sum of the effects of a set S of classes::

        ε = max_S ln(1 + (τ (λmax(M_S) - λmin(M_S)) - δ) / λmin(M_S))

    That is exact, and never above :func:`epsilon_bound`. At δ = 0, n shots cost exactly n ε. At
    δ > 0 they cost far less, and the result is an upper bound that grows about as √n.

    Args:
        clf: The classifier, with any noise attached.
        distance: The trace distance τ within which two input states are neighbours.
            :func:`worst_trace_distance` converts from a change in the features.
        delta: The δ of (ε, δ)-privacy, in [0, 1).
        shots: How many labels are released for one input, over all queries.

    Returns:
        ``epsilon``, with the ``worst_pair`` of states. ε is infinite if some input makes a class
        impossible, or leaves it a probability too small to tell from rounding error.

    Raises:
        ValueError: If an argument is out of range, or the circuit re-uploads its inputs.
    """
    model = model_of(as_classifier(clf))
    model.require_input_state("privacy_loss")
    distance, delta, shots = check_privacy_terms(distance, delta, shots)
    effects = model.effects
    singles = single_classes(effects)
    epsilon, members, exact = _one_shot(effects, singles, distance, delta / shots)
    epsilon *= shots
    if shots > 1 and delta > 0 and epsilon > 0:
        pure = _one_shot(effects, singles, distance, 0)[0]
        variation = distance * contraction(effects, singles)[1]
        epsilon, exact = min(epsilon, composed_epsilon(pure, variation, shots, delta)), False
    exact = exact and effects.has_exact_core
    event = tuple(np.flatnonzero(members).tolist())
    return PrivacyLoss(epsilon, delta, distance, shots, exact, event, effects)


def check_privacy_terms(distance: float, delta: float, shots: int) -> tuple[float, float, int]:
    """The arguments that define a privacy guarantee, checked."""
    return (
        check_number("distance", distance, 0, 1),
        check_number("delta", delta, 0, 1, open_high=True),
        check_integer("shots", shots, 1, MAX_SHOTS),
    )


def _one_shot(
    effects: Effects, singles: ProbabilityRanges, distance: float, delta: float
) -> tuple[float, Array, bool]:
    """ε, the worst set of classes, and whether that set reaches ε."""
    epsilon, members = _worst_event(singles, distance, delta)
    # A ratio of sums is at most the largest ratio, so without δ a single class is worst.
    if delta == 0:
        return epsilon, members, True
    floor = singles.low[singles.high > 0].min()
    ceiling = min(
        epsilon_of(distance * spread_ceiling(singles) - delta, floor),
        _worst_event(singles, distance, 0)[0],
    )
    if math.isclose(ceiling, epsilon, rel_tol=1e-9):
        return ceiling, members, True
    if (sets := class_sets(effects, singles)) is None:
        return ceiling, members, False
    return *_worst_event(sets, distance, delta), True


def _worst_event(ranges: ProbabilityRanges, distance: float, delta: float) -> tuple[float, Array]:
    epsilons = epsilons_of(distance * ranges.spread - delta, ranges.low)
    worst = np.lexsort((ranges.spread, epsilons))[-1]
    return float(epsilons[worst]), ranges.members[worst]
