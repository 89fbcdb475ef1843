"""What a channel on a few qubits sees at the end of a classifier too wide to hold its state."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from ..classifiers.tomography import Tomography
from ..encodings.encoding import Evaluation
from ..operators.arrays import Array
from ..operators.effects import Effects, Pullback
from ..operators.states import weighted_sums
from .upstream import Upstream


@dataclass(frozen=True, eq=False)
class LocalUpstream(Upstream):
    """Its `stages` are all those of its model, and it computes the state of `register` alone."""

    @cached_property
    def _tomography(self) -> Tomography:
        return Tomography(self.model, self.register)

    @property
    def _outcomes(self) -> Evaluation:
        return self._tomography.outcomes.measured

    def is_pure(self, inputs: Array) -> bool:
        return False

    def pieces(self, inputs: Array) -> Iterator[slice]:
        return self._outcomes.chunks(inputs)

    def reduced(self, inputs: Array) -> Array:
        return self._tomography.states(inputs)

    def before_noise(self) -> None:
        return None

    def require_affordable(self, inputs: Array) -> None:
        _ = self._outcomes

    def summed(self, inputs: Array, coefficients: Array) -> Array:
        parts = (
            weighted_sums(self.reduced(inputs[r]), coefficients[r]) for r in self.pieces(inputs)
        )
        return sum(parts)

    def measured(self, scores: Effects) -> Evaluation:
        return _Mixed(self._outcomes, scores.probabilities(self._tomography.duals))


@dataclass(frozen=True, eq=False)
class _Mixed(Evaluation):
    """The probabilities of `inner` times a `matrix`."""

    inner: Evaluation
    matrix: Array

    def chunks(self, inputs: Array) -> Iterator[slice]:
        return self.inner.chunks(inputs)

    def linearize(self, inputs: Array) -> tuple[Array, Pullback]:
        values, pull = self.inner.linearize(inputs)
        return values @ self.matrix, lambda coefficients: pull(coefficients @ self.matrix.T)
