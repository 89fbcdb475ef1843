"""The nearest inputs of another class, computed when they are first asked for."""

from typing import cast

import numpy as np

from ..classifiers.model import Model
from ..encodings.amplitude import QuadraticForms
from ..operators.arrays import Array, chunks, lengths
from ..operators.limits import require_memory
from .features.amplitude import nearest_rival_features
from .leads import lead_coefficients
from .snapshot import Snapshot
from .states.radii import StateRadii, nearest_rival_states


class CounterexampleFinder:
    """Finds features of a `shape`, or encoded states for None. Unlike a closure, it pickles.

    A sample whose rival in `found` is its own class is misclassified, and is returned as it is.
    """

    def __init__(
        self, model: Model, inputs: Array, found: StateRadii, shape: tuple[int, ...] | None
    ) -> None:
        self._model, self._snapshot, self._found = model, Snapshot(inputs), found
        self._shape, self._in_features = shape, shape is not None

    def distances(self, features: Array) -> Array:
        """How far each sample's counterexample is in L2; infinite where it has none."""
        inputs = self._snapshot.inputs()
        distances = lengths(features.reshape(inputs.shape) - inputs)
        return np.where(np.isnan(distances), np.inf, distances)

    def _start(self, inputs: Array) -> Array:
        return inputs if self._in_features else self._model.states(inputs)

    def __call__(self) -> Array:
        model, inputs = self._model, self._snapshot.inputs()
        own, radius, rival = self._found
        effects = cast(QuadraticForms, model.measured).forms if self._in_features else model.effects
        nearest = nearest_rival_features if self._in_features else nearest_rival_states
        first = self._start(inputs[:1])[0]
        require_memory(
            16 * first.size * len(inputs), "The counterexamples", "Certify fewer samples."
        )
        result = np.full(
            (len(inputs), *first.shape), np.nan, float if self._in_features else complex
        )
        pairs, reachable = np.column_stack([own, rival]), np.isfinite(radius)
        for pair in np.unique(pairs[reachable], axis=0):
            members = np.flatnonzero((pairs == pair).all(axis=1) & reachable)
            coefficients = lead_coefficients(pair[0], pair[1], model.num_classes)
            spectrum = effects.spectrum(coefficients) if coefficients.any() else None
            for part in chunks(len(members), first.size, effects.batch_rows):
                start = self._start(inputs[members[part]])
                result[members[part]] = start if spectrum is None else nearest(spectrum, start)
        return result if self._shape is None else result.reshape(-1, *self._shape)
