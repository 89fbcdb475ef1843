"""The place of a classifier, or of a noise channel, on the (α, γ) plane."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Characterization:
    """How much noise contracts trace distances, and the least probability that it leaves a class.

    Attributes:
        alpha: A proved upper bound on the contraction: inputs at trace distance τ end at most
            ``alpha * τ`` apart.
        alpha_lower: A contraction that some pair of inputs reaches. The true value lies between
            ``alpha_lower`` and ``alpha``.
        gamma: The least probability that any input gives any class, ``min_k λmin(M_k)``.
    """

    alpha: float
    alpha_lower: float
    gamma: float
