"""The exact classifier that a placement is, under its device's noise."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...classifier import QuantumClassifier, from_specification, specification_of
from ...classifiers.readout import Readout
from ...importers.circuits import split_circuit
from ...operators.arrays import Array, frozen
from ...operators.product import ProductEffects, bloch_angles
from ...operators.registers import map_vectors
from ...simulation.device_noise import DeviceNoise
from ...simulation.flattening import Leaf, operations
from ...simulation.lowering import lower
from ..assembly import reading_errors
from ..device import noise_part
from .placement import Placement


def device_model(placement: Placement, clf: QuantumClassifier) -> QuantumClassifier:
    """What `placement` of `clf` computes. It takes the same inputs, and has no weights."""
    measured, wires, effects = placement.measured, placement.wires, placement.effects
    if placement.turn_params:
        readout = Readout(measured, joint=_noisy_bases(placement))
    else:
        readout = Readout(measured, frozen(effects.tables[0].copy()), "Z" * len(measured))
    read = () if placement.turn_params else tuple(wires[qubit] for qubit in measured)
    source, encoding = specification_of(clf), placement.encoding
    split = split_circuit(placement.body, encoding.features, (), None, readout, keep_sums=True)
    specification = replace(
        split,
        encoding=encoding.with_circuit(split.encoding.circuit),
        readout=replace(split.readout, score_scale=source.readout.score_scale),
        classes=source.classes,
        physical_qubits=tuple(wires[qubit] for qubit in split.physical_qubits),
        feature_names=source.feature_names,
    )
    model = noise_part(placement.noise_model, list(operations(placement.body, wires)), read)
    quiet = from_specification(specification)
    return quiet if model.is_ideal() else quiet.with_noise(model)


def _noisy_bases(placement: Placement) -> ProductEffects:
    """The bases with the errors of turning and reading.

    Any measurement of one qubit with two outcomes is a sharp one along some axis, misread with some
    chances. So these are product bases again, with other angles and tables.
    """
    effects, values = placement.effects, placement.turn_values
    angles, tables = np.empty(effects.angles.shape), effects.tables.copy()
    for bit, qubit in enumerate(placement.measured):
        noise = DeviceNoise(placement.noise_model, (placement.wires[qubit],))
        zero: Array = np.diag([1.0, 0.0])[None]
        for error in reversed(reading_errors(noise, (0,))):
            zero = error.act_adjoint(zero)
        leaves: list[Leaf] = [(g, (0,)) for g, on in operations(placement.turns) if on == (qubit,)]
        program = lower(leaves, 1, placement.turn_params, (), starts_at_zero=False, devices=[noise])
        sources = program.angles.row_values(values, np.empty(0))
        zeros = program.density.run_adjoint(sources, np.empty(0), zero.repeat(len(values), axis=0))
        chances, columns = np.linalg.eigh(zeros)
        angles[:, bit] = bloch_angles(columns[..., 1])
        for table, (low, high) in zip(tables, chances, strict=True):
            misreading = np.array([[high, low], [1 - high, 1 - low]])
            table[:] = map_vectors(table, (bit,), misreading.__rmatmul__)
    return ProductEffects(angles, effects.shares, tables)
