"""The interface of what one kind of encoding can prove about changes of its features."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from ...classifiers.threat import Norm
from ...operators.arrays import Array
from .regions import Regions


class Findings(NamedTuple):
    """For each region: whether the lead is proved, a likely counterexample, and where to split."""

    proved: Array
    candidate: Array
    split_feature: Array


class Prover(ABC):
    """Bounds for one model. `provers.py` says which encoding has which."""

    @abstractmethod
    def radii(self, inputs: Array, norm: Norm) -> tuple[Array, Array, Array | None]:
        """Each input's class and a radius in which it leads; the nearest rival if that is exact."""

    @abstractmethod
    def examine(self, regions: Regions) -> Findings:
        """Try to prove the lead in each region."""

    @abstractmethod
    def state_distance(self, inputs: Array, budget: Array, norm: Norm, *, tight: bool) -> Array:
        """A bound on √(1 − F), and so on the trace distance, within each input's `budget`.

        It may take far longer if `tight`.
        """
