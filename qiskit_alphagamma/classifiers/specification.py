"""All that defines a classifier, as plain data, and its compilation to a model."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit_aer.noise import NoiseModel

from ..encodings.circuit import leaves_under
from ..encodings.encoding import Encoding
from ..encodings.linear_sums import LinearSums
from ..inputs import ColumnNames, as_numbers, require_finite
from ..operators.arrays import Array, Qubits, frozen
from ..operators.limits import require_circuit_width
from ..operators.stages import LocalChannel, Stage
from ..simulation.device_noise import DeviceNoise
from ..simulation.flattening import MEASURED
from ..simulation.lowering import lower
from ..simulation.noise_coverage import require_coverage
from .model import Model
from .noise import AttachedNoise, noisy_measurement
from .readout import Readout


@dataclass(frozen=True, eq=False)
class Specification:
    """See `QuantumClassifier` for the fields. Nobody else holds these circuits."""

    #: Without noise.
    encoding: Encoding
    ansatz: QuantumCircuit
    weight_params: tuple[Parameter, ...]
    weights: Array | None
    readout: Readout
    #: None until labels are given or trained on.
    classes: Array | None
    physical_qubits: Qubits
    noise: tuple[AttachedNoise, ...] = ()
    feature_names: ColumnNames = None
    #: The sums that are the parameters of the encoding's circuit, if they were taken out of it.
    sums: LinearSums | None = None

    def devices(self) -> list[DeviceNoise]:
        return [
            DeviceNoise(each.noise, self.physical_qubits, each.ideal_gates)
            for each in self.noise
            if isinstance(each.noise, NoiseModel)
        ]

    def require_coverage(self) -> None:
        """Refuse noise models that leave in doubt what happens to some gate."""
        devices, circuits = self.devices(), (self.encoding.circuit, self.ansatz)
        leaves = [leaf for c in circuits if c is not None for leaf in leaves_under(c, devices)]
        for device in devices:
            require_coverage(device, leaves, self.readout.indices)

    def compile(self) -> Model:
        """The model. Without weights it holds NaN for them, and must not be evaluated."""
        width, devices = self.ansatz.num_qubits, self.devices()
        require_circuit_width(width, "The circuit")
        require_readable(self.readout, width)
        encoding = self.encoding.under(devices)
        leaves = leaves_under(self.ansatz, devices)
        leaves = leaves[: len(leaves) - len(self._measured_qubits())]
        program = lower(
            leaves, width, (), self.weight_params, starts_at_zero=False, devices=devices
        )
        return self.update(Model(encoding, (), program, (), self.readout.effects, np.empty(0)))

    def update(self, model: Model) -> Model:
        """`model`, compiled from the same circuits and noise models, with all else from here."""
        unset = np.full(len(self.weight_params), np.nan)
        model = replace(
            model,
            pre=self._stages("pre"),
            post=(*map(_dephasing, self._measured_qubits()), *self._stages("post")),
            measurement=noisy_measurement(self.readout, self.noise, self.physical_qubits),
            weights=unset if self.weights is None else self.weights,
            feature_names=self.feature_names,
        )
        model.require_affordable()
        return model

    def unmeasured_ansatz(self) -> QuantumCircuit:
        """The ansatz without the losses of phase at its end, which the model holds as stages."""
        ansatz = self.ansatz.copy()
        del ansatz.data[len(ansatz.data) - len(self._measured_qubits()) :]
        return ansatz

    def _measured_qubits(self) -> list[int]:
        """Those that lose their phase at the ansatz's end, which is then unitary up to there."""
        ends = takewhile(
            lambda item: (item.name, item.label) == ("kraus", MEASURED), reversed(self.ansatz.data)
        )
        return [self.ansatz.find_bit(item.qubits[0]).index for item in ends]

    def _stages(self, order: str) -> tuple[Stage, ...]:
        return tuple(stage for each in self.noise if each.order == order for stage in each.stages)


def _dephasing(qubit: int) -> Stage:
    return LocalChannel(np.diag([1, 0, 0, 1 + 0j]), (qubit,))


def check_weights(weights: Any, count: int) -> Array | None:
    """A flat, frozen copy of `weights`; None where they are still to be trained."""
    if weights is None:
        return None if count else frozen(np.empty(0))
    flat = as_numbers("weights", weights).flatten()
    if len(flat) != count:
        raise ValueError(
            f"weights has {len(flat)} values, but the circuit has {count} weight parameters. "
            "Pass one value for each."
        )
    require_finite("weights", flat)
    return frozen(flat)


def check_readout(readout: Readout | None, default_qubit: int = 0) -> Readout:
    if readout is None:
        return Readout.qubits([default_qubit])
    if not isinstance(readout, Readout):
        raise TypeError(
            f"readout must be a Readout, got {readout!r}. Build one with Readout.qubits, .parity, "
            ".observable, .povm or .from_function."
        )
    return readout


def require_readable(readout: Readout, num_qubits: int) -> None:
    needed = max(max(readout.indices) + 1, readout.width)
    if needed > num_qubits:
        raise ValueError(
            f"readout needs {needed} qubits, but the circuit has {num_qubits}, not counting any "
            f"that transpiling added. Measure qubits from 0 to {num_qubits - 1}."
        )
