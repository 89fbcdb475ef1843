"""The α and γ of a whole noisy classifier."""

from ..classifiers.classifier import QuantumClassifier, model_of
from ..operators.characterization import Characterization
from ..operators.effects import Effects
from .events import contraction, single_classes


def characterize(clf: QuantumClassifier) -> Characterization:
    """Compute the α and γ that hold for a classifier, with its ansatz, noise and readout.

    The classifier is taken as one channel from the encoded state to a class label, with effects
    ``M_k``. Then ``γ = min_k λmin(M_k)``, and α is the most that the distribution of labels moves,
    in total variation, per unit of trace distance: the largest ``λmax(M_S) - λmin(M_S)`` over sets
    S of classes. These are the only values that enter a certificate. They can differ from what a
    channel was built for: a floor γ also lowers α, and retraining or more noise changes both.

    Noise that a ``NoiseModel`` puts on the encoding's gates is not counted, since α and γ describe
    what happens to the state that leaves the encoding.

    Args:
        clf: The classifier, with any noise attached.

    Returns:
        ``alpha`` rounded up and ``gamma`` rounded down. ``alpha_lower`` agrees with ``alpha`` to
        rounding error, unless there are too many sets of classes to list: more than 12 classes, or
        fewer on full matrices of 8 qubits or more.

    Raises:
        ValueError: If the circuit re-uploads its inputs, so that there is no input state.
    """
    model = model_of(clf)
    model.require_input_state("characterize")
    return characterize_effects(model.effects)


def characterize_effects(effects: Effects) -> Characterization:
    """`characterize` for a measurement."""
    singles = single_classes(effects)
    alpha_lower, alpha = contraction(effects, singles)
    return Characterization(alpha, alpha_lower, float(singles.low.min()))
