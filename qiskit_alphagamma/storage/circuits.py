"""Circuits as lists of gates.

A whole circuit in QPY would lose a gate that has only a matrix, and an amplitude encoding's
definition. So a gate is standard, a matrix, or a block of other gates, and QPY holds the symbols.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Gate, Instruction, Parameter, ParameterExpression
from qiskit.circuit.library import PauliGate, UnitaryGate
from qiskit.quantum_info import Kraus, Operator

from ..encodings.amplitude import AmplitudeGate
from ..simulation.flattening import (
    AMPLITUDE_NAMES,
    COMPOSITE,
    expansion,
    is_block,
    is_channel,
    is_standard,
    noise_key,
    operations,
    parameters_of,
    standard_gates,
)
from .archive import Reader, Record, Writer
from .symbols import SymbolTable, read_symbols


def write_circuit(writer: Writer, circuit: QuantumCircuit, parameters: Sequence[Parameter]) -> int:
    """A circuit, with the order of some parameters. It may lack them, or have others."""

    def describe(writer: Writer, circuit: QuantumCircuit) -> Record:
        symbols = SymbolTable()
        for parameter in parameters:
            symbols.index(parameter)
        record = _describe_circuit(writer, symbols, circuit)
        return record | {"symbols": symbols.write(writer), "num_parameters": len(parameters)}

    return writer.entry("circuits", circuit, describe)


def read_circuit(reader: Reader, index: int) -> tuple[QuantumCircuit, tuple[Parameter, ...]]:
    def build(reader: Reader, record: Record) -> tuple[QuantumCircuit, tuple[Parameter, ...]]:
        symbols = read_symbols(reader, record["symbols"])
        return build_circuit(reader, record, symbols), tuple(symbols[: record["num_parameters"]])

    circuit, parameters = reader.entry("circuits", index, build)
    return circuit, parameters


def describe_branch(writer: Writer, circuit: QuantumCircuit) -> Record:
    """A circuit of a `QuantumError`. Aer does not transpile these, so they get no blocks."""
    plain = circuit.copy_empty_like()
    for operation, qubits in operations(circuit):
        if not _is_primitive(operation) and operation.name != "barrier":
            is_gate = isinstance(operation, Gate)
            operation = (Operator if is_gate else Kraus)(operation).to_instruction()
        plain.append(operation, qubits, copy=False)
    return _describe_circuit(writer, SymbolTable(), plain)


def _is_primitive(operation: Any) -> bool:
    return (
        is_standard(operation)
        or isinstance(operation, UnitaryGate | PauliGate)
        or is_channel(operation)
    )


def _describe_circuit(writer: Writer, symbols: SymbolTable, circuit: QuantumCircuit) -> Record:
    gates = [
        _describe_gate(writer, symbols, operation) | {"qubits": qubits}
        for operation, qubits in operations(circuit)
        if operation.name != "barrier"
    ]
    phase = symbols.value(circuit.global_phase)
    return {"num_qubits": circuit.num_qubits, "phase": phase, "gates": gates}


def _describe_gate(writer: Writer, symbols: SymbolTable, operation: Any) -> Record:
    name, params = operation.name, getattr(operation, "params", [])
    record: Record
    if name in AMPLITUDE_NAMES and parameters_of(operation):
        record = {"name": "amplitude_encoding", "params": [*map(symbols.value, params)]}
    elif not _is_primitive(operation):
        record = {
            "name": "block" if is_block(operation) else COMPOSITE,
            "params": [symbols.value(p) for p in params if isinstance(p, ParameterExpression)],
            "is_gate": isinstance(operation, Gate),
            "definition": _describe_circuit(writer, symbols, expansion(operation)),
        }
    elif name in ("unitary", "kraus"):
        record = {"name": name, "matrices": writer.array(np.array(params))}
    elif name == "pauli":
        record = {"name": name, "paulis": params[0]}
    else:
        record = {"name": name, "params": [*map(symbols.value, params)]}
        record |= {"unit": operation.unit} if name == "delay" else {}
    # A noise model finds a gate by its label, or else by its name.
    key = noise_key(operation)
    return record if key == record["name"] or name == "pauli" else record | {"label": key}


def build_circuit(
    reader: Reader, record: Record, symbols: Sequence[ParameterExpression] = ()
) -> QuantumCircuit:
    circuit = QuantumCircuit(record["num_qubits"], global_phase=_value(record["phase"], symbols))
    for gate in record["gates"]:
        operation = _build_gate(reader, gate, symbols)
        if "label" in gate:
            operation = operation.to_mutable()
            operation.label = gate["label"]
        circuit.append(operation, gate["qubits"], copy=False)
    return circuit


def _value(value: Any, symbols: Sequence[ParameterExpression]) -> Any:
    return symbols[value["symbol"]] if isinstance(value, dict) else value


def _build_gate(reader: Reader, record: Record, symbols: Sequence[ParameterExpression]) -> Any:
    params, width = [_value(v, symbols) for v in record.get("params", ())], len(record["qubits"])
    match record["name"]:
        case "amplitude_encoding":
            return AmplitudeGate(params)
        case "block" | "composite" as name:
            is_gate = record["is_gate"]
            block = Gate(name, width, params) if is_gate else Instruction(name, width, 0, params)
            block.definition = build_circuit(reader, record["definition"], symbols)
            return block
        case "unitary":
            return UnitaryGate(np.array(reader.array(record["matrices"])[0]), check_input=False)
        case "kraus":
            return Instruction("kraus", width, 0, list(np.array(reader.array(record["matrices"]))))
        case "pauli":
            return PauliGate(record["paulis"])
        case name:
            unit = [record["unit"]] if name == "delay" else []
            return standard_gates()[name].base_class(*params, *unit)
