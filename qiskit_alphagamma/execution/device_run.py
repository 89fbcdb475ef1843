"""Shots of a classifier under a device's noise, with its attached noise exact."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
from qiskit.circuit.library import IGate
from qiskit_aer.noise import NoiseModel

from ..classifier import QuantumClassifier, model_of
from ..counts import Origin
from ..operators.arrays import Array, Qubits, chunks
from ..operators.effects import Effects
from ..operators.limits import MAX_DENSE_QUBITS, require_width
from ..operators.local import locate, place, restrict
from ..operators.registers import positions, reduced_states
from ..operators.stages import Stage, pull_back_through
from ..operators.states import density_matrices
from ..simulation.device_noise import DeviceNoise
from ..simulation.flattening import Leaf, to_circuit
from ..simulation.gates import Noise
from ..simulation.lowering import lower
from ..simulation.program import Program
from .assembly import reading_errors, turned_measurement
from .device import Device
from .marked_circuit import INPUT, READOUT, MarkedCircuit, light_cone
from .trajectories import Step, Trajectories

# Up to this width, a density matrix takes less time than the calls that follow the shots.
_ALWAYS_EXACT_QUBITS = 7
# Following this many shots takes about as long as one row of a density matrix.
_SHOTS_PER_ROW = 3


class _Errors(DeviceNoise):
    """A device's errors, and an attached one after each identity that has its label."""

    def __init__(self, model: NoiseModel, wires: Qubits, attached: dict[str, Noise]) -> None:
        super().__init__(model, wires)
        self._attached = attached

    def after(self, operation: Any, qubits: Qubits) -> list[Noise]:
        if operation.label in self._attached:
            return [self._attached[operation.label]]
        return super().after(operation, qubits)


class DeviceRun:
    """`clf` transpiled once for `backend`, on the wires in its light cone, those read first.

    All that follows the last gate is one measurement, so a channel there costs no simulation.
    """

    def __init__(self, clf: QuantumClassifier, backend: Any) -> None:
        self._clf, device = clf, Device(backend, clf.physical_qubits)
        self._marked = marked = MarkedCircuit(clf, (), device)
        own = marked.wires_at(READOUT)
        support, self._effects = locate(self._measurement(device, own))
        read = tuple(own[qubit] for qubit in support)
        leaves = light_cone([self._narrowed(*leaf) for leaf in marked.leaves], read)
        wires = (*read, *sorted({wire for _, each in leaves for wire in each} - set(read)))
        self._width, self._read = len(wires), tuple(range(len(read)))
        require_width(self._width, "With the qubits that routing adds, the readout's light cone")
        self._leaves = [(operation, positions(each, wires)) for operation, each in leaves]
        self._loaded = positions(marked.wires_at(INPUT), wires) if marked.loaded else ()
        attached = {
            op.label: Noise(qubits, marked.errors[op.label])
            for op, qubits in self._leaves
            if op.label in marked.errors
        }
        self._noise = _Errors(device.noise_of(leaves, ()), wires, attached)

        self._steps: list[Step] = []
        for leaves, stage in self._segments():
            is_first = not self._steps
            program = lower(
                leaves,
                self._width,
                marked.encoding.features if is_first else (),
                (),
                starts_at_zero=is_first and not marked.loaded,
                devices=[self._noise],
            )
            if is_first:
                self._angles, self._encoding_leaves = program.angles, leaves
            self._steps += [*program.gates, *([] if stage is None else [stage])]

    def _narrowed(self, operation: Any, wires: Qubits) -> Leaf:
        """A barrier across the whole register, on only the wires on which something happens."""
        if operation.name == "barrier" and operation.label in self._marked.stages:
            return operation, tuple(wires[q] for q in self._marked.stages[operation.label].qubits)
        return operation, () if (operation.name, operation.label) == ("barrier", READOUT) else wires

    def _segments(self) -> Iterator[tuple[list[Leaf], Stage | None]]:
        """The gates up to each stage, with that stage on its wires, and then the last gates."""
        leaves: list[Leaf] = []
        for operation, qubits in self._leaves:
            if operation.name != "barrier":
                leaves.append((operation, qubits))
            elif operation.label in self._marked.errors:
                leaves.append((IGate(label=operation.label), qubits[:1]))
            elif operation.label in self._marked.stages:
                stage: Any = self._marked.stages[operation.label]
                yield leaves, replace(stage, qubits=qubits)
                leaves = []
        yield leaves, None

    def _measurement(self, device: Device, own: Qubits) -> Effects:
        """The stages after the ansatz and the readout, with the device's errors of reading."""
        readout, effects = self._clf.readout, turned_measurement(self._clf)
        if readout.table is not None:
            noise = DeviceNoise(device.noise_of([], tuple(own[q] for q in readout.indices)), own)
            effects = pull_back_through(reading_errors(noise, readout.indices), effects)
            effects = readout.before_basis_change(restrict(effects, readout.indices))
            effects = place(effects, readout.indices, self._clf.num_qubits)
        return pull_back_through(model_of(self._clf).post, effects)

    @property
    def origin(self) -> Origin:
        """Routing can carry a state round a channel among the gates, so only later ones count."""
        encoding = self._marked.encoding
        gates = None if self._marked.loaded else to_circuit(self._encoding_leaves, self._width)
        return Origin(self._clf, ((1.0, self._effects),), encoding, gates)

    def counts(self, inputs: Array, shots: int, generator: np.random.Generator) -> Array:
        """Class counts (N, K), from density matrices or by following shots, whichever is less."""
        features = np.empty((len(inputs), 0))
        if not self._loaded:
            features = self._marked.encoding.circuit_features(inputs)
        sources = self._angles.row_values(features, np.empty(0))
        counts = np.empty((len(inputs), self._effects.num_classes), int)
        is_exact = self._width <= _ALWAYS_EXACT_QUBITS or _SHOTS_PER_ROW * 2**self._width <= shots
        if is_exact and self._width <= MAX_DENSE_QUBITS:
            for rows in chunks(len(inputs), 4**self._width):
                chances = self._probabilities(self._start(inputs[rows]), sources[rows]).clip(0)
                counts[rows] = generator.multinomial(shots, chances / chances.sum(1, keepdims=True))
            return counts
        effects = place(self._effects, self._read, self._width)
        trajectories = Trajectories(self._steps, effects, generator)
        for row, values in enumerate(sources):
            start = self._start(inputs[row : row + 1])
            start = np.eye(1, 2**self._width) if start is None else start
            counts[row] = trajectories.counts(start, values, shots)
        return counts

    def _start(self, inputs: Array) -> Array | None:
        """Given states on the whole register, or None where the gates start from zero."""
        if not self._loaded:
            return None
        states = self._marked.loaded_states(inputs)
        own = np.arange(states.shape[1])
        indices = sum((own >> bit & 1) << qubit for bit, qubit in enumerate(self._loaded))
        start = np.zeros((len(states), *[2**self._width] * (states.ndim - 1)), complex)
        start[:, *np.ix_(*[indices] * (states.ndim - 1))] = states
        return start

    @cached_property
    def _exact_steps(self) -> list[Program | Stage]:
        steps: list[Program | Stage] = []
        for is_stage, each in groupby(self._steps, lambda step: isinstance(step, Stage)):
            group: Any = tuple(each)
            steps += group if is_stage else [Program(self._width, group, self._angles)]
        return steps

    def _probabilities(self, start: Array | None, sources: Array) -> Array:
        shared = self._angles.shared_values(np.empty(0))
        states = None if start is None else density_matrices(start)
        for step in [Program(self._width, (), self._angles), *self._exact_steps]:
            if isinstance(step, Stage):
                states = step.push(states)
            else:
                states = step.density.run(sources, shared, states)
        return self._effects.probabilities(reduced_states(states, self._read))
