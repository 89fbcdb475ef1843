"""The check of every import: the source and the classifier must agree on some inputs."""

from __future__ import annotations

import numpy as np

from ..classifiers.model import Model
from ..operators.arrays import Array

NUM_PROBES = 12
#: An exact source must agree to this. qiskit-machine-learning's sampler rounds by 1e-12 an outcome.
EXACT = 1e-8
#: A right import of a source with shots fails by chance about this rarely: six standard deviations.
FALSE_ALARM, DEVIATIONS = 2e-9, 6


def probe_inputs(model: Model) -> Array:
    """Random inputs at which every angle is defined, from the widest range that has some."""
    count, rng = model.require_features("An import"), np.random.default_rng(0)
    for low, high in ((-np.pi, np.pi), (0, 1), (1, 100)):
        inputs = rng.uniform(low, high, (NUM_PROBES, count))
        if not model.undefined(inputs).any():
            return inputs
    raise ValueError(
        "The model's angles are undefined on the probe inputs, so the import cannot be checked. "
        "Import the circuit with QuantumClassifier.from_circuit, and compare on your own data."
    )


def agree(theirs: Array, ours: Array, allowed: Array) -> bool:
    """Whether class probabilities differ by at most `allowed`. NaN agrees with nothing."""
    return bool((abs(theirs - ours) <= allowed).all())


def require_agreement(
    name: str, inputs: Array, theirs: Array, ours: Array, allowed: Array, accuracy: str, cause: str
) -> None:
    """Refuse the source `name` unless it agrees. `accuracy` says in words why `allowed` is."""
    if agree(theirs, ours, allowed):
        return
    allowed = np.broadcast_to(allowed, ours.shape)
    row, column = np.unravel_index((abs(theirs - ours) - allowed).argmax(), ours.shape)
    raise ValueError(
        f"{name} differs from its own circuit. On the input {inputs[row, :8].round(3).tolist()} it "
        f"gives class {column} the probability {theirs[row, column]:.6g}, and the circuit gives "
        f"{ours[row, column]:.6g}; {accuracy} explains a gap of at most "
        f"{allowed[row, column]:.2g}. {cause}"
    )
