"""An `AlphaGammaChannel` as the map that it applies and the facts of its fit."""

from __future__ import annotations

from ..channels.fitted import Fit, Frame
from ..defences.alpha_gamma import AlphaGammaChannel, fit_of, from_fit
from ..operators.stages import LocalChannel, MeasurePrepare
from .archive import Reader, Record, Writer
from .circuits import read_circuit, write_circuit
from .effects import build_effects, describe_effects

# These names belong to the file format, whatever becomes of `Fit`.
_FACTS = (
    *("alpha", "gamma", "floor", "order", "register_size"),
    *("objective", "trace_radius", "solver", "objective_value", "duality_gap"),
    *("budget", "norm", "ridge", "temperature", "bases"),
)


def describe_channel(writer: Writer, channel: AlphaGammaChannel) -> Record:
    fit = fit_of(channel)
    stage, frame = fit.stage, fit.frame
    record = {name: getattr(fit, name) for name in _FACTS} | {"qubits": stage.qubits}
    record["feature_names"] = fit.feature_names
    if isinstance(stage, LocalChannel):
        return record | {"superoperator": writer.array(stage.superoperator)}
    if frame is not None:
        circuit = write_circuit(writer, frame.ansatz, frame.weight_params)
        record["undo"] = {"circuit": circuit, "weights": writer.array(frame.weights)}
    return record | {
        "strength": stage.alpha,
        "measurement": describe_effects(writer, stage.measurement),
        "prepared": writer.array(stage.prepared),
    }


def build_channel(reader: Reader, record: Record) -> AlphaGammaChannel:
    qubits, frame = tuple(record["qubits"]), None
    stage: LocalChannel | MeasurePrepare
    if "superoperator" in record:
        stage = LocalChannel(reader.array(record["superoperator"]), qubits)
    else:
        effects = build_effects(reader, record["measurement"])
        stage = MeasurePrepare(
            record["strength"], effects, reader.array(record["prepared"]), qubits
        )
    if undo := record.get("undo"):
        frame = Frame(*read_circuit(reader, undo["circuit"]), reader.array(undo["weights"]))
    facts, names = {name: record[name] for name in _FACTS}, record["feature_names"]
    return from_fit(Fit(stage=stage, frame=frame, feature_names=names and tuple(names), **facts))
