"""A classifier as its circuits, weights, readout, labels and noise."""

from __future__ import annotations

from qiskit import QuantumCircuit

from ..classifier import QuantumClassifier, from_specification, specification_of
from ..classifiers.noise import AttachedNoise
from ..classifiers.readout import Readout
from ..classifiers.specification import Specification
from ..encodings.amplitude import AmplitudeEncoding
from ..encodings.circuit import CircuitEncoding
from ..encodings.linear_sums import LinearSums
from ..encodings.preparation import PreparedEncoding
from ..encodings.preprocessed import PreprocessedEncoding
from ..encodings.recognition import encoding_of
from ..encodings.states import StateEncoding
from ..one_vs_one import OneVsOneClassifier, parts_of
from .archive import Reader, Record, Writer
from .circuits import read_circuit, write_circuit
from .effects import build_effects, describe_effects
from .noise import read_noise, write_noise
from .preprocessing import build_preprocessed, describe_preprocessing

# By exact type: a subclass may load other states than its circuit says.
_SAVED_ENCODINGS = AmplitudeEncoding, CircuitEncoding, PreparedEncoding, StateEncoding


def describe_classifier(writer: Writer, clf: QuantumClassifier) -> Record:
    source = specification_of(clf)
    encoding, readout = source.encoding.circuit, source.readout
    features = source.encoding.features
    inner = source.encoding
    inner = inner.inner if type(inner) is PreprocessedEncoding else inner
    if type(inner) not in _SAVED_ENCODINGS:
        raise ValueError(
            f"The encoding {type(inner).__name__} is defined by its code, and a file holds no "
            "code. Save the classifier's weights and its channel on their own."
        )
    return {
        "encoding": None if encoding is None else write_circuit(writer, encoding, features),
        "sums": source.sums and _describe_sums(writer, source.sums),
        "slots": writer.array(inner.slots if isinstance(inner, PreparedEncoding) else None),
        "preprocessing": describe_preprocessing(writer, source.encoding),
        "ansatz": write_circuit(writer, source.ansatz, clf.weight_params),
        "weights": writer.array(source.weights),
        "readout": {
            "qubits": readout.indices,
            "table": writer.array(readout.table),
            "basis": readout.basis,
            "joint": readout.joint and describe_effects(writer, readout.joint),
            "width": readout.width,
            "score_scale": readout.score_scale,
        },
        "classes": writer.array(source.classes),
        "feature_names": source.feature_names,
        "physical_qubits": source.physical_qubits,
        "noise": [
            {
                "noise": write_noise(writer, each.noise),
                "order": each.order,
                "qubits": each.qubits,
                "ideal_gates": each.ideal_gates,
            }
            for each in source.noise
        ],
    }


def build_classifier(reader: Reader, record: Record) -> QuantumClassifier:
    index, readout, names = record["encoding"], record["readout"], record["feature_names"]
    encoding, input_params = (None, ()) if index is None else read_circuit(reader, index)
    ansatz, weight_params = read_circuit(reader, record["ansatz"])
    inner = encoding_of(encoding, input_params, weight_params, ansatz.num_qubits)
    if record["slots"] is not None:
        inner = PreparedEncoding(reader.array(record["slots"]), inner)
    specification = Specification(
        encoding=build_preprocessed(reader, record["preprocessing"], inner),
        ansatz=ansatz,
        weight_params=weight_params,
        weights=reader.optional_array(record["weights"]),
        readout=Readout(
            indices=tuple(readout["qubits"]),
            table=reader.optional_array(readout["table"]),
            basis=readout["basis"],
            joint=readout["joint"] and build_effects(reader, readout["joint"]),
            width=readout["width"],
            score_scale=readout["score_scale"],
        ),
        classes=reader.optional_array(record["classes"]),
        physical_qubits=tuple(record["physical_qubits"]),
        noise=tuple(
            AttachedNoise(
                read_noise(reader, each["noise"]),
                each["order"],
                tuple(each["qubits"]),
                tuple(each["ideal_gates"]),
            )
            for each in record["noise"]
        ),
        feature_names=None if names is None else tuple(names),
        sums=record["sums"] and _build_sums(reader, record["sums"]),
    )
    return from_specification(specification)


def _describe_sums(writer: Writer, sums: LinearSums) -> Record:
    features = write_circuit(writer, QuantumCircuit(), sums.features)
    return {"features": features, "matrix": writer.array(sums.matrix)}


def _build_sums(reader: Reader, record: Record) -> LinearSums:
    return LinearSums(read_circuit(reader, record["features"])[1], reader.array(record["matrix"]))


def describe_vote(writer: Writer, vote: OneVsOneClassifier) -> Record:
    measurement, classes, scales, shape = parts_of(vote)
    return {
        "measurement": describe_classifier(writer, measurement),
        "classes": writer.array(classes),
        "scales": writer.array(scales),
        "decision_function_shape": shape,
    }


def build_vote(reader: Reader, record: Record) -> OneVsOneClassifier:
    return OneVsOneClassifier(
        build_classifier(reader, record["measurement"]),
        reader.array(record["classes"]),
        reader.array(record["scales"]),
        record["decision_function_shape"],
    )
