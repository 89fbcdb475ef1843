"""Noise of every kind, checked against a classifier and turned into stages."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, runtime_checkable

import numpy as np
from qiskit.quantum_info import PTM, Chi, Choi, Kraus, Stinespring, SuperOp
from qiskit_aer.noise import NoiseModel, PauliError, PauliLindbladError, QuantumError, ReadoutError

from ..arguments import check_option, check_qubits
from ..operators.arrays import Array, Qubits
from ..operators.effects import Effects
from ..operators.local import place, restrict
from ..operators.stages import LocalChannel, Stage, confuse, pull_back_through
from ..simulation.device_noise import DeviceNoise
from ..simulation.superoperators import factors
from .readout import Readout

_CHANNELS = (
    QuantumError,
    PauliError,
    PauliLindbladError,
    Chi,
    Choi,
    Kraus,
    PTM,
    Stinespring,
    SuperOp,
)


@runtime_checkable
class StagedNoise(Protocol):
    """An immutable channel that knows its own structure, and so needs no superoperator."""

    num_qubits: int
    #: Where the channel must go; None leaves that to the caller.
    order: str | None
    qubits: Qubits | None
    #: The width of the classifiers that it fits; None for any.
    register_size: int | None

    def stage(self, qubits: Qubits) -> Stage: ...


@dataclass(frozen=True, eq=False)
class AttachedNoise:
    """`noise` on `qubits`, before ("pre") or after ("post") the ansatz."""

    noise: Any
    order: str
    qubits: Qubits
    #: For a `NoiseModel`, the names and labels of the gates that the caller said are ideal.
    ideal_gates: tuple[str, ...] = ()

    @property
    def is_channel(self) -> bool:
        return not isinstance(self.noise, NoiseModel | ReadoutError)

    @property
    def is_fitted(self) -> bool:
        """Whether it was made for this classifier, and so takes part in its decision."""
        return isinstance(self.noise, StagedNoise) and self.noise.register_size is not None

    @property
    def placements(self) -> list[Qubits]:
        """The qubits of each application: one-qubit noise acts on each qubit."""
        return [(q,) for q in self.qubits] if _width(self.noise) == 1 else [self.qubits]

    @cached_property
    def stages(self) -> tuple[Stage, ...]:
        if not self.is_channel:
            return ()
        if isinstance(self.noise, StagedNoise):
            return tuple(self.noise.stage(qubits) for qubits in self.placements)
        placed = [part.on(qubits) for part in factors(self.noise) for qubits in self.placements]
        return tuple(LocalChannel(part.matrix, part.qubits) for part in placed)


def _width(noise: Any) -> Any:
    return noise.number_of_qubits if isinstance(noise, ReadoutError) else noise.num_qubits


def attach(
    noise: Any,
    order: str | None,
    qubits: Any,
    num_qubits: int,
    readout: Readout,
    ideal_gates: Any = (),
) -> AttachedNoise:
    """Check the arguments of `with_noise`, and fill in their defaults."""
    check_option("order", order, ("pre", "post", None))
    targets = None if qubits is None else check_qubits("qubits", qubits, num_qubits)
    everywhere, ideal = tuple(range(num_qubits)), _gate_names(ideal_gates)
    if isinstance(noise, NoiseModel):
        if order or targets:
            raise ValueError(
                "A NoiseModel says itself where its errors act. Leave out order and qubits."
            )
        return AttachedNoise(copy.deepcopy(noise), "post", everywhere, ideal)
    if ideal:
        raise ValueError(f"ideal_gates is for a NoiseModel, and noise is {type(noise).__name__}.")
    if isinstance(noise, ReadoutError):
        targets = targets or readout.indices
        if order == "pre" or not set(targets) <= set(readout.indices):
            raise ValueError(
                f"A ReadoutError acts at the end, on the measured qubits {list(readout.indices)}; "
                f"with order={order!r} and qubits={list(targets)} it would do nothing."
            )
    elif isinstance(noise, StagedNoise):
        order, targets = _fitted_place(noise, order, targets, num_qubits)
    elif not isinstance(noise, _CHANNELS):
        raise TypeError(
            "noise must be an AlphaGammaChannel, a QuantumError, a Qiskit channel such as Kraus, a "
            f"ReadoutError or a NoiseModel, got {type(noise).__name__}."
        )
    targets = targets or everywhere
    if _width(noise) not in (1, len(targets), None):
        raise ValueError(
            f"noise acts on {_width(noise)} qubits, but would be applied to the {len(targets)} "
            f"qubits {list(targets)}. Pass as many in qubits=, or noise of another width."
        )
    kept = noise if isinstance(noise, StagedNoise) else copy.deepcopy(noise)
    return AttachedNoise(kept, order or "post", targets)


def _gate_names(given: Any) -> tuple[str, ...]:
    names = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"ideal_gates must list the names or labels of gates, got {given!r}.")
    return names


def _fitted_place(
    noise: StagedNoise, order: str | None, qubits: Qubits | None, num_qubits: int
) -> tuple[str | None, Qubits | None]:
    if noise.register_size not in (None, num_qubits):
        raise ValueError(
            f"noise was fitted to a classifier of {noise.register_size} qubits, and this one has "
            f"{num_qubits}. Fit a channel to this classifier."
        )
    for name, given, own in (("order", order, noise.order), ("qubits", qubits, noise.qubits)):
        if None not in (given, own) and given != own:
            raise ValueError(
                f"{name}={given!r}, but this channel was fitted for {name}={own!r}. Leave the "
                "argument out, or fit another channel."
            )
    return noise.order or order, noise.qubits or qubits


def noisy_measurement(
    readout: Readout, noise: Sequence[AttachedNoise], physical_qubits: Qubits
) -> Effects:
    """The readout's effects on the whole register, with the errors of measuring and recording."""
    measured, num_qubits = readout.indices, len(physical_qubits)
    disturbances: list[Stage] = []
    misreadings: list[tuple[Qubits, Array]] = []
    for attached in noise:
        if isinstance(attached.noise, NoiseModel):
            device = DeviceNoise(attached.noise, physical_qubits)
            disturbances += [
                LocalChannel(e.matrix, e.qubits) for e in device.before_measuring(measured)
            ]
            misreadings += device.misreadings(measured)
        elif isinstance(attached.noise, ReadoutError):
            misreadings += [
                (qubits, attached.noise.probabilities) for qubits in attached.placements
            ]
    if not disturbances and not misreadings:
        return place(readout.effects, measured, num_qubits)
    if readout.basis is None:
        raise ValueError(
            "noise has errors on measuring single qubits, but this readout is a joint measurement "
            "that reads no single qubit. Put its change of basis in the ansatz and use a diagonal "
            "readout, or leave the measurement errors out."
        )
    effects = place(readout.after_basis_change, measured, num_qubits)
    for qubits, given_true in reversed(misreadings):
        effects = confuse(effects, np.transpose(given_true), qubits)
    effects = restrict(pull_back_through(disturbances, effects), measured)
    return place(readout.before_basis_change(effects), measured, num_qubits)
