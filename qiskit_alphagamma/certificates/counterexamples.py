"""The nearest inputs of another class, computed when they are first asked for."""

import numpy as np

from ..classifiers.model import Model
from ..operators.arrays import Array, chunks
from ..operators.limits import require_memory
from .amplitude import nearest_rival_features
from .regions import lead_coefficients
from .snapshot import Snapshot
from .state_radii import StateRadii, nearest_rival_states


class CounterexampleFinder:
    """Finds features if `in_features`, and encoded states if not. Unlike a closure, it pickles."""

    def __init__(self, model: Model, inputs: Array, found: StateRadii, in_features: bool) -> None:
        self._model, self._snapshot, self._in_features = model, Snapshot(inputs), in_features
        self._found = StateRadii(*(array.copy() for array in found))

    def _start(self, inputs: Array) -> Array:
        return inputs if self._in_features else self._model.states(inputs)

    def __call__(self) -> Array:
        model, inputs = self._model, self._snapshot.inputs()
        own, radius, rival = self._found
        effects = model.feature_effects if self._in_features else model.effects
        nearest = nearest_rival_features if self._in_features else nearest_rival_states
        first = self._start(inputs[:1])[0]
        require_memory(
            16 * first.size * len(inputs), "The counterexamples", "Certify fewer samples."
        )
        result = np.full(
            (len(inputs), *first.shape), np.nan, float if self._in_features else complex
        )
        contests = np.where(radius == 0, -1, own * model.num_classes + rival)
        for contest in np.unique(contests[np.isfinite(radius)]):
            members = np.flatnonzero((contests == contest) & np.isfinite(radius))
            spectrum = None
            if contest >= 0:
                pair = own[members[0]], rival[members[0]]
                spectrum = effects.spectrum(lead_coefficients(*pair, model.num_classes))
            for part in chunks(len(members), first.size, effects.batch_rows):
                start = self._start(inputs[members[part]])
                result[members[part]] = start if spectrum is None else nearest(spectrum, start)
        return result
