"""Running a noisy classifier in Aer."""

from __future__ import annotations

from itertools import takewhile
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit_aer import AerSimulator
from qiskit_aer.library import SaveStatevector, SetStatevector
from qiskit_aer.noise import NoiseModel

from ..arguments import check_integer, check_seed
from ..classifier import QuantumClassifier, model_of
from ..classifiers.base import as_classifier
from ..counts import Origin, checksums_of, with_origin
from ..operators.arrays import Array
from ..operators.limits import LimitError
from .assembly import AER_GATES, Assembler
from .device_run import DeviceRun

#: Aer keeps a few hundred bytes for each shot.
MAX_SHOTS = 10**7


def to_aer(
    clf: QuantumClassifier, x: Any, *, backend: Any = None
) -> tuple[QuantumCircuit, NoiseModel]:
    """Build the circuit that runs a noisy classifier on one input, for any Aer simulator.

    The classical register ``meas`` holds the index of the class, whatever the readout: a key
    ``bits`` of the counts is the class ``clf.classes[int(bits, 2)]``. Without a backend, the keys
    have the probabilities ``clf.predict_proba(x)``.

    All noise that is attached to ``clf`` is written into the circuit, with ancillas after the other
    qubits where it needs them. So the circuit runs as it is, transpiling it for ``AerSimulator``
    changes no probability, and it cannot lose its noise by being run without the noise model.
    Without a backend, a ``"post"`` channel on more than 8 qubits is merged with the readout, and
    its output state is not prepared.

    Args:
        clf: The classifier, with any noise attached.
        x: One row of features, or one pure or mixed state.
        backend: A device, such as a fake backend, whose noise comes on top. The classifier's gates
            are transpiled for it before ``x`` is bound, unless it can run them as they stand on
            ``physical_qubits``. An ``AerSimulator`` brings the noise model that it was given.
            Attached noise and input states stay exact, and the ancillas are not the device's. Do
            not transpile this circuit again.

    Returns:
        The measured circuit, and the noise model to run it with: ``NoiseModel.from_backend`` of
        a device, or else one without errors that lists the circuit's gates.

    Raises:
        ValueError: If ``x`` is not one valid input, or ``backend`` has too few qubits.
    """
    clf = as_classifier(clf)
    model = model_of(clf)
    dim = 2**model.num_qubits
    is_one_matrix = clf.num_features is None and np.shape(x) == (dim, dim)
    is_one_image = np.ndim(x) > 1 and np.size(x) == clf.num_features and len(x) > 1
    inputs = model.check_encodable([x] if is_one_matrix else np.ravel(x) if is_one_image else x)
    if len(inputs) != 1:
        raise ValueError(
            f"x holds {len(inputs)} samples, and a circuit runs one. Pass one row, or use sample."
        )
    assembler = Assembler(clf, backend)
    return assembler.circuit(inputs[0]), assembler.noise_model


def sample(
    clf: QuantumClassifier, X: Any, *, shots: int, seed: int | None = None, backend: Any = None
) -> Array:
    """Count the classes in shots drawn from the distribution of `to_aer`'s circuit.

    Without a backend they are drawn from ``predict_proba``. Aer runs the circuit only where the
    noise is too wide for that. All shots are independent, across rows and across seeds, as
    `certify_counts` assumes.

    Args:
        clf: The classifier, with any noise attached.
        X: The inputs, as for ``predict_proba``.
        shots: The number of shots for each input, at most 10⁷.
        seed: Makes the counts reproducible.
        backend: A device whose noise comes on top, as for `to_aer`.

    Returns:
        Integer counts (N, K). Column k is the class ``clf.classes[k]``. The array and its rows
        remember the run, so that `certify_counts` credits its noise and follows its gates.

    Raises:
        ValueError: For invalid inputs, ``shots`` or ``seed``, or a backend with too few qubits.
    """
    clf = as_classifier(clf)
    model = model_of(clf)
    inputs = model.check_encodable(X)
    shots = check_integer("shots", shots, 1, MAX_SHOTS)
    generator = np.random.default_rng(check_seed(seed))
    if backend is None:
        counts, origin = _counts(clf, inputs, shots, generator), Origin(clf)
    else:
        run = DeviceRun(clf, backend)
        counts, origin = run.counts(inputs, shots, generator), run.origin
    return with_origin(counts, origin, checksums_of(inputs))


def _counts(
    clf: QuantumClassifier, inputs: Array, shots: int, generator: np.random.Generator
) -> Array:
    try:
        chances = model_of(clf).probabilities(inputs)
    except LimitError:
        # Aer follows each shot as a pure state, so it needs no full matrix for the noise.
        return _counts_from_aer(clf, inputs, shots, generator)
    return generator.multinomial(shots, chances / chances.sum(axis=1, keepdims=True))


def _counts_from_aer(
    clf: QuantumClassifier, inputs: Array, shots: int, generator: np.random.Generator
) -> Array:
    # Aer seeds shot i with seed + i, so runs with nearby seeds would share nearly all their shots.
    seeds = generator.integers(2**62, size=len(inputs)).tolist()
    assembler, simulator = Assembler(clf), AerSimulator()
    counts = np.zeros((len(inputs), clf.num_classes), int)
    for row, row_counts, row_seed in zip(inputs, counts, seeds, strict=True):
        circuit = _with_start_precomputed(assembler.circuit(row), simulator)
        job = simulator.run(circuit, shots=shots, method="statevector", seed_simulator=row_seed)
        for bits, count in job.result().get_counts().items():
            row_counts[int(bits, 2)] = count
    return counts


def _with_start_precomputed(circuit: QuantumCircuit, simulator: AerSimulator) -> QuantumCircuit:
    """Replace the gates before the first random step, which Aer would repeat in every shot."""
    start, rest = circuit.copy_empty_like(), circuit.copy_empty_like()
    start.data = list(takewhile(lambda item: item.name in AER_GATES, circuit.data))
    remaining = circuit.data[len(start.data) :]
    if remaining[0].name == "measure":
        return circuit
    start.append(SaveStatevector(start.num_qubits), start.qubits)
    state = simulator.run(start, shots=1, method="statevector").result().get_statevector()
    rest.append(SetStatevector(state), rest.qubits)
    rest.data.extend(remaining)
    return rest
