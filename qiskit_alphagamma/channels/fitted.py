"""A fitted (α, γ) channel as plain data."""

from __future__ import annotations

from dataclasses import dataclass, replace

from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

from ..classifiers.readout import Readout
from ..classifiers.specification import Specification
from ..encodings.states import StateEncoding
from ..inputs import ColumnNames
from ..operators.arrays import Array
from ..operators.rotated import RotatedEffects
from ..operators.stages import LocalChannel, MeasurePrepare, Stage
from ..simulation.stages import UnitaryStage


@dataclass(frozen=True, eq=False)
class Frame:
    """An ansatz at fixed weights. The circuit is shared, and must not be changed."""

    ansatz: QuantumCircuit
    weight_params: tuple[Parameter, ...]
    weights: Array

    def compile(self) -> Stage:
        wires = tuple(range(self.ansatz.num_qubits))
        circuits = StateEncoding(len(wires)), self.ansatz, self.weight_params
        return (
            Specification(*circuits, self.weights, Readout.qubits([0]), None, wires)
            .compile()
            .ansatz
        )


@dataclass(frozen=True, eq=False)
class Fit:
    """All that defines an `AlphaGammaChannel`, as plain data. See there for the other fields."""

    #: Its measurement, if it has one, is `DenseEffects`, `LowRankEffects` or `ProductEffects`.
    stage: LocalChannel | MeasurePrepare
    #: If given, the channel undoes this ansatz before it measures.
    frame: Frame | None
    alpha: float
    gamma: float
    floor: float
    order: str
    register_size: int
    objective: str
    trace_radius: float | None
    budget: float | None
    norm: str | None
    ridge: float | None
    temperature: float | None
    bases: int | None
    solver: str
    objective_value: float
    duality_gap: float
    feature_names: ColumnNames

    def channel_stage(self, ansatz: Stage | None = None) -> LocalChannel | MeasurePrepare:
        """The whole channel. `ansatz` is the compiled `frame`, where that is at hand."""
        if self.frame is None:
            return self.stage
        ansatz = ansatz or self.frame.compile()
        assert isinstance(ansatz, UnitaryStage)
        assert isinstance(self.stage, MeasurePrepare)
        measurement = RotatedEffects(ansatz.inverse(), self.stage.measurement)
        return replace(self.stage, measurement=measurement)
