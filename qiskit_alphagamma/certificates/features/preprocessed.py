"""What a threat to raw inputs lets the features behind affine maps and clipping reach."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from ...classifiers.model import Model
from ...classifiers.threat import Threat
from ...encodings.preprocessing import Preprocessing, Step
from ...operators.arrays import Array, chunks
from .circuit import CircuitProver
from .neighbourhoods import Frame, Neighbourhoods
from .prover import Prover
from .regions import OUTWARD, Extent

# Up to so many outputs, their Gram matrix is written out.
_MAX_GRAM_OUTPUTS = 32
# An ellipsoid's squared semi-axes grow by this share, to take in a box of rounding errors.
_GROWTH = 1e-6
_TINY = np.finfo(float).tiny


class _Image(NamedTuple):
    """Where a step's outputs lie before it clips them, and the rounding error in each."""

    extent: Extent
    rounding: Array


class _Map:
    """A `step`, with what is worked out from its matrix once. Its outputs may be `error` off."""

    def __init__(self, step: Step, error: Array | float = 0.0) -> None:
        self._error = error
        self.step, self._sizes, self._squares = step, abs(step.matrix), step.matrix * step.matrix
        self._rising, self._falling = (self._squares * (s * step.matrix > 0) for s in (1, -1))
        #: Whether any input feeds two outputs, so that a box around them is too wide.
        self.mixes = bool(((self._sizes > 0).sum(axis=0) > 1).any())

    def image(self, extent: Extent) -> _Image:
        step, half = self.step, extent.half_width
        largest = np.maximum(abs(extent.centre) + half, abs(extent.origin))
        share = (half.shape[1] + 16) * 2.0**-50
        rounding = share * (largest @ self._sizes.T + abs(step.offset)) + self._error
        centre, reach = step.unclipped(extent.centre), half @ self._sizes.T + rounding
        low, high = centre - reach, centre + reach
        if extent.semi_axes is None and not self.mixes:
            return _Image(Extent(low, high, centre, None), rounding)
        semi_axes = extent.semi_axes
        if semi_axes is None:
            # A box lies in the ellipsoid of half/√p for any shares p; here, by each input's effect.
            shares = half * np.sqrt(_reciprocal(reach) ** 2 @ self._squares) + _TINY**0.5
            semi_axes = half * np.sqrt(shares.sum(axis=1, keepdims=True) / shares)
        else:
            centre = step.unclipped(extent.origin)
        # In units of the largest, squares neither underflow nor overflow.
        unit = np.maximum(semi_axes.max(axis=1, keepdims=True), _TINY)
        semi_axes = np.where(semi_axes > 0, np.maximum(semi_axes / unit, 1e-100), 0)
        norms = np.sqrt(semi_axes**2 @ self._squares.T) * (1 + share)
        if extent.semi_axes is not None:
            # An input that rests on a bound moves one way only.
            up, down = semi_axes**2 * [extent.high > extent.origin, extent.low < extent.origin]
            rise = np.sqrt(up @ self._rising.T + down @ self._falling.T) * (1 + share)
            fall = np.sqrt(down @ self._rising.T + up @ self._falling.T) * (1 + share)
            low = np.maximum(low, centre - fall * unit - rounding)
            high = np.minimum(high, centre + rise * unit + rounding)
        exact = norms * unit * np.sqrt(self._overlap(semi_axes, norms) * (1 + _GROWTH) * OUTWARD)
        grown = np.hypot(exact, rounding * np.sqrt(norms.shape[1] * (1 + 1 / _GROWTH)))
        return _Image(Extent(low, high, centre, grown), rounding)

    def _overlap(self, semi_axes: Array, norms: Array) -> Array:
        """A bound (N, 1) on ‖B‖², for the matrix times `semi_axes` with its rows over `norms`."""
        inverse, matrix = _reciprocal(norms), self.step.matrix
        if not self.mixes or norms.shape[1] > _MAX_GRAM_OUTPUTS:
            sums = (inverse @ self._sizes * semi_axes**2) @ self._sizes.T * inverse
            return sums.max(axis=1, keepdims=True) * (1 + _GROWTH)
        matrix = matrix if isinstance(matrix, np.ndarray) else matrix.toarray()
        bounds = np.empty((len(norms), 1))
        for rows in chunks(len(norms), matrix.size):
            scaled = inverse[rows, :, None] * matrix * semi_axes[rows, None]
            bounds[rows] = np.linalg.eigvalsh(scaled @ scaled.swapaxes(1, 2))[:, -1:]
        return bounds * (1 + _GROWTH)

    def clipped(self, extent: Extent) -> Extent:
        """Clipping brings no two values further apart, so the ellipsoid only moves."""
        low, high, origin = map(self.step.clipped, (extent.low, extent.high, extent.origin))
        return Extent(low, high, origin, extent.semi_axes)

    def pull_back(self, slopes: Array, image: _Image) -> tuple[Array, Array]:
        """(g, c) with slopes·outputs ≥ g·inputs + c. A clip is its chord, up to its bends."""
        step, low, high = self.step, image.extent.low, image.extent.high
        constant = -np.vecdot(abs(slopes), 2 * image.rounding)
        if step.clips:
            chord = np.clip(
                (step.clipped(high) - step.clipped(low)) * _reciprocal(high - low), 0, 1
            )
            bends = np.array(
                [low, high, np.clip(step.low, low, high), np.clip(step.high, low, high)]
            )
            gaps = slopes * (step.clipped(bends) - chord * bends)
            constant += (gaps.min(axis=0) - (OUTWARD - 1) * abs(gaps).max(axis=0)).sum(axis=1)
            slopes = slopes * chord
        return np.ascontiguousarray(slopes @ step.matrix), constant + slopes @ step.offset


def _reciprocal(values: Array) -> Array:
    return np.divide(1, values, out=np.zeros(values.shape), where=values > _TINY)


@dataclass(frozen=True, eq=False)
class PreprocessedNeighbourhoods(Neighbourhoods):
    """The images under `preprocessing`: zonotopes in L∞, and ellipsoids in L2."""

    preprocessing: Preprocessing
    maps: tuple[_Map, ...]

    @property
    def is_extent(self) -> bool:
        return not any(each.mixes for each in self.maps)

    @cached_property
    def origin(self) -> Array:
        return self.features_of(self.inputs)

    def features_of(self, inputs: Array) -> Array:
        return self.preprocessing.apply(inputs)

    def _images(self, budgets: Array) -> tuple[list[Extent], list[_Image]]:
        """The extents of the inputs and after each step, and those before each clipping."""
        extents, images = [super().extent(budgets)], []
        for each in self.maps:
            images.append(each.image(extents[-1]))
            extents.append(each.clipped(images[-1].extent))
        return extents, images

    def extent(self, budgets: Array) -> Extent:
        return self._images(budgets)[0][-1]

    def changes(self) -> Self:
        """Offsets cancel. Clipping shrinks each change, which keeps it in its box and ellipsoid."""
        steps = tuple(Preprocessing.affine(each.step.matrix).steps[0] for each in self.maps)
        maps = tuple(map(_Map, steps))
        return replace(super().changes(), preprocessing=Preprocessing(steps), maps=maps)

    def principal_frame(self, features: Array, budget: float) -> Frame | None:
        """None too where the last step clips, since the features are then no affine image."""
        last = self.maps[-1]
        if not last.mixes or not 1 < len(features) <= _MAX_GRAM_OUTPUTS:
            return None
        (*_, before, after), (*_, image) = self._images(np.array([budget]))
        if (after.low != image.extent.low).any() or (after.high != image.extent.high).any():
            return None
        half = before.half_width[0]
        spread = last.step.matrix[features] * (half / max(half.max(), _TINY))
        gram = spread @ spread.T
        gram = gram if isinstance(gram, np.ndarray) else gram.toarray()
        rotation = np.eye(len(last.step.offset))
        rotation[np.ix_(features, features)] = np.linalg.eigh(gram)[1][:, ::-1]
        turned = Preprocessing.affine(rotation.T @ last.step.matrix, last.step.offset @ rotation)
        steps = Preprocessing(self.preprocessing.steps[:-1] + turned.steps)
        around = replace(self, preprocessing=steps, maps=(*self.maps[:-1], _Map(turned.steps[0])))
        return Frame(around, rotation, 8 * len(features) * float(image.rounding[0, features].sum()))

    def _least(self, slopes: Array, budgets: Array) -> tuple[Array, Array]:
        """A lower bound on slopes·(features − origin), and the inputs that nearly have it."""
        extents, images = self._images(budgets)
        best, constant = np.full(len(slopes), -np.inf), -np.vecdot(slopes, self.origin)
        for index in range(len(self.maps), -1, -1):
            extent = extents[index]
            bound, point = extent.minimize(slopes, extent.centre)
            sizes = np.vecdot(abs(slopes), abs(extent.centre) + extent.half_width) + abs(constant)
            bound += constant + np.vecdot(slopes, extent.centre) - (OUTWARD - 1) * sizes
            best = np.fmax(best, bound)
            if index:
                slopes, added = self.maps[index - 1].pull_back(slopes, images[index - 1])
                constant = constant + added
        return best, point

    def minimize(self, slopes: Array, budgets: Array) -> tuple[Array, Array]:
        bound, inputs = self._least(slopes, budgets)
        return bound, self.preprocessing.apply(inputs)

    def largest_fall(self, slopes: Array, errors: Array, extent: Extent, budgets: Array) -> Array:
        return np.vecdot(errors, extent.reach_from(self.origin)) - self._least(slopes, budgets)[0]

    def inputs_near(self, features: Array, budgets: Array) -> Array:
        """Those that go furthest across the ellipsoid in the direction of `features`."""
        inverse = _reciprocal(self.extent(budgets).half_width)
        return self._least((self.origin - features) * inverse * inverse, budgets)[1]


def behind_step(step: Step, error: Array, inputs: Array, threat: Threat) -> Neighbourhoods:
    """The neighbourhoods behind one `step`, which stands for another map to within `error`."""
    return PreprocessedNeighbourhoods(inputs, threat, Preprocessing((step,)), (_Map(step, error),))


class BehindPreprocessing(Prover):
    """Goes before an encoding's prover, and gives it what the preprocessing lets features reach."""

    def __init__(self, model: Model, encoding: Any) -> None:
        inner_prover: Any = super()
        inner_prover.__init__(replace(model, encoding=encoding.inner), encoding.inner)
        self._preprocessing = encoding.preprocessing
        self._maps = tuple(map(_Map, encoding.preprocessing.steps))

    def neighbourhoods(self, inputs: Array, threat: Threat) -> Neighbourhoods:
        return PreprocessedNeighbourhoods(inputs, threat, self._preprocessing, self._maps)


class PreprocessedCircuitProver(BehindPreprocessing, CircuitProver):
    """A circuit's own bounds, all of which read the threat through its neighbourhoods."""
