"""The α and γ of a whole noisy classifier, and of noise on its own."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from qiskit.quantum_info import Choi
from qiskit_aer.noise import NoiseModel, PauliLindbladError, ReadoutError

from ..classifier import QuantumClassifier, model_of
from ..classifiers.base import as_classifier
from ..classifiers.noise import StagedNoise, attach, noisy_measurement
from ..classifiers.readout import Readout
from ..classifiers.specification import check_readout
from ..operators.arrays import Array
from ..operators.diagonal import DiagonalEffects
from ..operators.effects import Effects
from ..operators.limits import require_memory
from ..operators.representations import choi_matrix
from ..operators.stages import Depolarizer, MeasurePrepare, Stage, pull_back_through
from ..operators.states import density_matrices
from ..operators.tolerances import TIE_TOLERANCE
from ..synthesis.contraction import contraction_bounds
from .probability_ranges import contraction, single_classes

_MAX_QUBITS = 5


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


def characterize(clf: QuantumClassifier) -> Characterization:
    """Compute the α and γ that hold for a classifier, with its ansatz, noise and readout.

    The classifier is taken as one channel from the encoded state to a class label, with effects
    ``M_k``. Then ``γ = min_k λmin(M_k)``, and α is the most that the distribution of labels moves,
    in total variation, per unit of trace distance: the largest ``λmax(M_S) - λmin(M_S)`` over sets
    S of classes. These are the only values that enter a certificate. They can differ from what a
    channel was built for: a floor γ also lowers α, and retraining or more noise changes both.

    Noise that a ``NoiseModel`` puts on the encoding's gates is not counted, since α and γ describe
    what happens to the state that leaves the encoding.

    Args:
        clf: The classifier, with any noise attached.

    Returns:
        ``alpha`` rounded up and ``gamma`` rounded down. ``alpha_lower`` agrees with ``alpha`` to
        rounding error, unless there are too many sets of classes to list: more than 12 classes, or
        fewer on full matrices of 8 qubits or more.

    Raises:
        ValueError: If the circuit re-uploads its inputs, so that there is no input state.
    """
    model = model_of(as_classifier(clf))
    model.require_input_state("characterize")
    return characterize_effects(model.effects)


def characterize_effects(effects: Effects) -> Characterization:
    """`characterize` for a measurement."""
    singles = single_classes(effects)
    alpha_lower, alpha = contraction(effects, singles)
    return Characterization(alpha, alpha_lower, float(singles.low.min()))


def characterize_noise(noise: Any, readout: Readout) -> Characterization:
    """Place a noise channel E on the (α, γ) plane, for a readout that directly follows it.

    α is the most that E keeps of a trace distance between states of its own qubits, and
    ``γ = min_k λmin(E†(Π_k))`` is the least probability that it leaves any class. They describe the
    noise alone: only `characterize`, which takes the whole classifier, gives values that may enter
    a certificate.

    γ is exact. So is α on one qubit, for `DepolarizingChannel`, and for a two-class channel that
    measures and prepares. Otherwise ``alpha_lower`` is reached by a pair of states, and
    ``alpha = 1 − max{Tr Y : J ⪰ I ⊗ Y}`` for the Choi matrix J. That is Theorem 3 with the best Y;
    on 5 qubits, Y is the best multiple of the identity.

    Args:
        noise: A ``QuantumError``, a Qiskit channel or a ``ReadoutError``, of up to 5 qubits; or
            one of this package's channels. One-qubit noise acts on each measured qubit.
        readout: It measures some of the noise's qubits. These are numbered from 0, or, for a
            fitted channel, as in its classifier.

    Returns:
        ``alpha`` rounded up, and ``alpha_lower`` and ``gamma`` rounded down.

    Raises:
        TypeError: If ``noise`` is no single channel.
        ValueError: If the readout measures a qubit that the noise does not act on.
    """
    if isinstance(noise, NoiseModel):
        raise TypeError(
            "noise is a NoiseModel, whose action depends on the circuit. Pass one of its errors, "
            "or use characterize(clf.with_noise(noise))."
        )
    readout = check_readout(readout)
    width = getattr(noise, "num_qubits", None) or 1
    qubits = getattr(noise, "qubits", None) or (range(width) if width > 1 else readout.indices)
    if not set(readout.indices) <= set(qubits):
        raise ValueError(
            f"readout measures the qubits {list(readout.indices)}, but noise acts on "
            f"{list(qubits)}. Measure only those, or use characterize(clf.with_noise(noise))."
        )
    if not isinstance(noise, StagedNoise | ReadoutError):
        _require_choi(len(qubits))
    if isinstance(noise, PauliLindbladError):
        # Its stages would overlap.
        noise = noise.to_pauli_error()
    size = getattr(noise, "register_size", None) or max(qubits) + 1
    attached = attach(noise, None, qubits, size, readout)
    stages = attached.stages
    effects = pull_back_through(stages, noisy_measurement(readout, [attached], tuple(range(size))))
    gamma = min(effects.eigenvalue_range(unit)[0] for unit in np.eye(effects.num_classes))
    if isinstance(noise, ReadoutError):
        table = DiagonalEffects(noise.probabilities.T)
        stages = tuple(MeasurePrepare(1, table, np.eye(table.dim), q) for q in attached.placements)
    lower, upper = _contraction(stages)
    return Characterization(
        min(upper + TIE_TOLERANCE, 1.0),
        max(lower - TIE_TOLERANCE, 0.0),
        max(gamma - TIE_TOLERANCE, 0.0),
    )


def _contraction(stages: tuple[Stage, ...]) -> tuple[float, float]:
    """Bounds for `stages` that act side by side."""
    match stages:
        case [Depolarizer(probability=probability)]:
            return 1 - probability, 1 - probability
        case [MeasurePrepare() as stage] if len(stage.qubits) > 1:
            return _measured_contraction(stage)
    _require_choi(sum(len(stage.qubits) for stage in stages))
    return contraction_bounds(reduce(Choi.tensor, [Choi(choi_matrix(s)) for s in stages]).data)


def _require_choi(width: int) -> None:
    require_memory(
        16 * 16**width,
        f"The Choi matrix of noise on {width} qubits",
        f"Its α is computed for up to {_MAX_QUBITS} qubits. Use characterize on a classifier.",
        limit=16 * 16**_MAX_QUBITS,
    )


def _measured_contraction(stage: MeasurePrepare) -> tuple[float, float]:
    """Bounds from the outcomes' distribution and the prepared states, with no d × d matrix."""
    measurement = stage.measurement
    # The prepared states, in coordinates of their own span.
    prepared = density_matrices(np.linalg.qr(stage.prepared.T).R.T)
    ranges, shifts = [], []
    for unit in np.eye(measurement.num_classes):
        spectrum = measurement.spectrum(unit)
        ends = [int(spectrum.values.argmin()), int(spectrum.values.argmax())]
        low, high = measurement.probabilities(np.array([spectrum.eigenvector(end) for end in ends]))
        ranges.append(spectrum.values[ends])
        shifts.append(high - low)
    floors, ceilings = np.transpose(ranges)
    # No two inputs give distributions of outcomes that are further apart than this.
    variation = min(1 - floors.sum(), (ceilings - floors).sum() / 2)
    diameter = max(_largest_distance(prepared - state) for state in prepared)
    reached = _largest_distance(np.tensordot(shifts, prepared, 1))
    return stage.alpha * reached, float(stage.alpha * variation * diameter)


def _largest_distance(differences: Array) -> float:
    return float(np.abs(np.linalg.eigvalsh(differences)).sum(axis=1).max() / 2)
