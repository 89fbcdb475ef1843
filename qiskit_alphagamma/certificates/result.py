"""What `certify` and `certify_counts` return."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..arguments import check_number
from ..operators.arrays import Array, frozen


@dataclass(frozen=True, eq=False)
class Certificate:
    """For each sample, a distance within which its label cannot change or tie.

    Attributes:
        radius: Every input strictly closer than this keeps the label. It is 0 for a sample that is
            misclassified or tied, and infinite where no input at all has another label.
        metric: The unit of ``radius``: ``"trace"``, ``"infidelity"``, ``"l2"`` or ``"linf"``.
        predicted: The predicted label of each sample.
        exact: Whether each radius is the true distance to a change of label, not just below it.
    """

    radius: Array
    metric: str
    predicted: Array
    exact: bool = False
    _find_counterexamples: Callable[[], Array] | None = field(default=None, repr=False)
    #: `upper`, or what takes the counterexamples to it.
    _upper: Array | Callable[[Array], Array] | None = field(default=None, repr=False)

    def accuracy(self, radius: Any = 0.0) -> Any:
        """The certified accuracy: the share of samples whose radius is above ``radius``.

        Args:
            radius: A distance in ``metric``, or a sequence of distances.

        Returns:
            A float, or an array with one share for each distance.

        Raises:
            ValueError: If a distance is negative or not finite.
        """
        if np.ndim(radius):
            return np.array([self.accuracy(each) for each in radius])
        return float(np.mean(self.radius > check_number("radius", radius, 0)))

    @cached_property
    def upper(self) -> Array:
        """For ``"linf"`` and ``"l2"``, the distance of each sample's nearest known counterexample.

        The true distance to a change of label is from ``radius`` to ``upper``. It is 0 for a
        misclassified sample, and infinite where none was found, or none was sought.
        """
        if self._upper is None:
            return frozen(np.full(len(self.radius), np.inf))
        return frozen(self._upper(self.counterexamples) if callable(self._upper) else self._upper)

    @cached_property
    def counterexamples(self) -> Array | None:
        """For each sample, the nearest known input that loses the label; None if none was sought.

        They are features at the distance ``upper`` for ``"linf"`` and ``"l2"``, inside the bounds.
        For ``"infidelity"`` they are the nearest states, pure where the sample is. Each changes the
        prediction, or ties. A misclassified sample is its own counterexample, and a row is NaN
        where there is none. Exact ones are computed on first access.
        """
        return None if self._find_counterexamples is None else frozen(self._find_counterexamples())


@dataclass(frozen=True, eq=False, kw_only=True)
class CountsCertificate(Certificate):
    """A :class:`Certificate` from a finite number of shots.

    Attributes:
        confidence: Each sample's radius is right with at least this probability.
        abstained: Where the counts do not single out a class. The radius there is 0, and
            ``predicted`` is only the most frequent class.
    """

    confidence: float
    abstained: Array
