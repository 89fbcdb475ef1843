"""Effects behind noise on many qubits, which are written out only if somebody needs them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

from .arrays import Array
from .effects import Effects, Pullback, Spectrum
from .limits import MAX_DENSE_QUBITS
from .stages import Stage, pull_back_through


class DeferredEffects(Effects):
    """`inner` pulled back through `stages`, of which `width` qubits matter.

    `last_steps` pulls effects back through some of the last gates alone. Pulling back further can
    only narrow a range of eigenvalues, so those effects bound every range from outside.
    """

    def __init__(
        self,
        stages: Sequence[Stage],
        inner: Effects,
        width: int,
        last_steps: Callable[[Effects], Effects],
    ) -> None:
        self._stages, self._inner, self._width, self._last_steps = stages, inner, width, last_steps
        self.num_classes, self.dim = inner.num_classes, inner.dim
        self.has_exact_core = width <= MAX_DENSE_QUBITS

    @cached_property
    def _exact(self) -> Effects:
        return pull_back_through(self._stages, self._inner)

    @cached_property
    def _envelope(self) -> Effects:
        return self._last_steps(self._inner).core

    def eigenvalue_range(self, coefficients: Array) -> tuple[float, float]:
        return self._envelope.eigenvalue_range(coefficients)

    @property
    def core(self) -> Effects:
        return self._exact.core if self.has_exact_core else self._envelope

    def to_core(self, vectors: Array) -> Array:
        return self._exact.to_core(vectors)

    def linearize(self, vectors: Array) -> tuple[Array, Pullback]:
        return self._exact.linearize(vectors)

    def spectrum(self, coefficients: Array) -> Spectrum:
        return self._exact.spectrum(coefficients)

    def mixed(self, matrix: Array) -> DeferredEffects:
        return DeferredEffects(
            self._stages, self._inner.mixed(matrix), self._width, self._last_steps
        )

    def mean_eigenvalues(self) -> Array:
        return self._exact.mean_eigenvalues()

    def _matrices(self) -> Array:
        return self._exact.matrices
