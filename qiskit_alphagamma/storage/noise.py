"""Every kind of noise that `with_noise` takes, in the form in which it was given."""

from __future__ import annotations

from typing import Any

import numpy as np
from qiskit.quantum_info import PTM, Chi, Choi, Kraus, Stinespring, SuperOp
from qiskit_aer.noise import NoiseModel, PauliError, PauliLindbladError, QuantumError, ReadoutError

from .. import aer_private
from ..channels.standard import DepolarizingChannel
from ..defences.alpha_gamma import AlphaGammaChannel
from .archive import Reader, Record, Writer
from .channels import build_channel, describe_channel
from .circuits import build_circuit, describe_branch

_MATRIX_FORMS = {
    "chi": Chi,
    "choi": Choi,
    "kraus": Kraus,
    "ptm": PTM,
    "stinespring": Stinespring,
    "superop": SuperOp,
}


def write_noise(writer: Writer, noise: Any) -> int:
    return writer.entry("noise", noise, _describe)


def read_noise(reader: Reader, index: int) -> Any:
    return reader.entry("noise", index, _build)


def _describe(writer: Writer, noise: Any) -> Record:
    match noise:
        case AlphaGammaChannel():
            return {"kind": "alpha_gamma", "label": noise.label} | describe_channel(writer, noise)
        case DepolarizingChannel():
            arguments = {"probability": noise.probability, "num_qubits": noise.num_qubits}
            return {"kind": "depolarizing", "label": noise.label} | arguments
        case QuantumError():
            circuits = [describe_branch(writer, circuit) for circuit in noise.circuits]
            return {"kind": "mixture", "circuits": circuits, "weights": list(noise.probabilities)}
        case PauliError():
            paulis, weights = noise.paulis.to_labels(), noise.probabilities.tolist()
            return {"kind": "pauli", "paulis": paulis, "weights": weights}
        case PauliLindbladError():
            paulis, weights = noise.generators.to_labels(), noise.rates.tolist()
            return {"kind": "pauli_lindblad", "paulis": paulis, "weights": weights}
        case ReadoutError():
            return {"kind": "readout", "probabilities": noise.probabilities.tolist()}
        case NoiseModel():
            return {"kind": "model"} | _describe_model(writer, noise)
    for kind, form in _MATRIX_FORMS.items():
        if isinstance(noise, form):
            data = noise.data
            # Kraus and Stinespring may have different operators on the left and on the right.
            sides = data if isinstance(data, tuple) else [data]
            arrays = [writer.array(np.asarray(side)) for side in sides]
            return {"kind": kind, "data": arrays, "dims": [noise.input_dims(), noise.output_dims()]}
    raise TypeError(
        "obj must be a QuantumClassifier, smoothed or not, a fitted estimator, a Deployment, or "
        f"noise that with_noise takes, got {type(noise).__name__}."
    )


def _build(reader: Reader, record: Record) -> Any:
    match record["kind"]:
        case "alpha_gamma":
            return _labelled(build_channel(reader, record), record["label"])
        case "depolarizing":
            channel = DepolarizingChannel(record["probability"], record["num_qubits"])
            return _labelled(channel, record["label"])
        case "mixture":
            circuits = [build_circuit(reader, circuit) for circuit in record["circuits"]]
            return aer_private.exact_mixture(circuits, record["weights"])
        case "pauli":
            return PauliError(record["paulis"], record["weights"])
        case "pauli_lindblad":
            return PauliLindbladError(record["paulis"], record["weights"])
        case "readout":
            return ReadoutError(record["probabilities"])
        case "model":
            return _build_model(reader, record)
        case kind:
            sides = [np.array(reader.array(name)) for name in record["data"]]
            data = [list(side) if kind == "kraus" else side for side in sides]
            dims = map(tuple, record["dims"])
            return _MATRIX_FORMS[kind](tuple(data) if len(data) > 1 else data[0], *dims)


def _labelled(channel: AlphaGammaChannel | DepolarizingChannel, label: str) -> QuantumError:
    # Under a new label, the channel would silently miss the markers in circuits kept from before.
    channel._label = label
    return channel


def _describe_model(writer: Writer, model: NoiseModel) -> Record:
    relaxations = []
    for arguments in aer_private.delay_relaxations(model):
        if arguments is None:
            raise ValueError(
                "The NoiseModel holds a custom noise pass, which is code and cannot be saved. Save "
                "clf.without_noise(), and attach the model again after loading."
            )
        arrays = {name: writer.array(value) for name, value in arguments.items() if name != "dt"}
        relaxations.append({"dt": arguments["dt"], "arrays": arrays})
    default, local = aer_private.readout_errors(model)
    return {
        "basis_gates": model.basis_gates,
        "errors": [
            {"instruction": key, "qubits": qubits, "noise": write_noise(writer, error)}
            for key, qubits, error in aer_private.quantum_errors(model)
        ],
        "readout_errors": [
            {"qubits": qubits, "noise": write_noise(writer, error)}
            for qubits, error in [(None, default), *local.items()]
            if error is not None
        ],
        "delay_relaxations": relaxations,
    }


def _build_model(reader: Reader, record: Record) -> NoiseModel:
    model = NoiseModel(basis_gates=record["basis_gates"])
    for entry in record["errors"]:
        error, key, qubits = (
            read_noise(reader, entry["noise"]),
            entry["instruction"],
            entry["qubits"],
        )
        if qubits is None:
            model.add_all_qubit_quantum_error(error, key, warnings=False)
        else:
            model.add_quantum_error(error, key, qubits, warnings=False)
    for entry in record["readout_errors"]:
        error = read_noise(reader, entry["noise"])
        if entry["qubits"] is None:
            model.add_all_qubit_readout_error(error, warnings=False)
        else:
            model.add_readout_error(error, entry["qubits"], warnings=False)
    for entry in record["delay_relaxations"]:
        arrays = {name: reader.array(member).tolist() for name, member in entry["arrays"].items()}
        aer_private.add_delay_relaxation(model, dt=entry["dt"], **arrays)
    return model
