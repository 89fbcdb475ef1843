"""Parameters by their names and UUIDs, and angle formulas as the RZ gates of a QPY circuit.

QPY takes kilobytes of memory for each parameter, and an amplitude encoding may have a million.
"""

from __future__ import annotations

import io
import warnings
from contextlib import suppress
from typing import Any
from uuid import UUID

from qiskit import QuantumCircuit, qpy
from qiskit.circuit import Parameter, ParameterExpression, ParameterVector, ParameterVectorElement

from ..simulation.binding import bound_values, probe_values, require_binding
from .archive import Reader, Record, Writer

# Every Qiskit 2 reads and writes this version.
_QPY_VERSION = 13


class SymbolTable:
    """Collects symbolic values whose parameters have distinct names."""

    def __init__(self) -> None:
        self._count = 0
        self._formulas: list[ParameterExpression] = []
        #: A record for each parameter, or for each run of a vector's elements.
        self._runs: list[Record] = []
        self._vectors: dict[int, ParameterVector] = {}
        # Only parameters are shared: comparing two long formulas multiplies them out.
        self._known: dict[Any, int] = {}

    def index(self, expression: ParameterExpression) -> int:
        is_parameter = isinstance(expression, Parameter)
        key = expression.name if is_parameter else self._count
        if key not in self._known:
            self._known[key] = self._count
            if not (is_parameter and self._add_parameter(expression)):
                self._formulas.append(expression)
            self._count += 1
        return self._known[key]

    def _add_parameter(self, parameter: Parameter) -> bool:
        """False for an element that its vector does not give, as after `resize`."""
        if not isinstance(parameter, ParameterVectorElement):
            self._runs.append(
                {"at": self._count, "name": parameter.name, "uuid": parameter.uuid.hex}
            )
            return True
        # Elements count up from their vector's UUID. Asking for the vector builds it anew.
        position, first = parameter.index, parameter.uuid.int - parameter.index
        if first not in self._vectors:
            self._vectors[first] = parameter.vector
        vector = self._vectors[first]
        if position >= len(vector) or vector[position] != parameter:
            return False
        run = self._runs[-1] if self._runs else {}
        if (
            run.get("uuid") == vector.uuid.hex
            and run.get("stop") == position
            and run["at"] + position - run["start"] == self._count
        ):
            run["stop"] += 1
        else:
            named = {"at": self._count, "name": vector.name, "uuid": vector.uuid.hex}
            self._runs.append(
                named | {"length": len(vector), "start": position, "stop": position + 1}
            )
        return True

    def value(self, value: Any) -> Any:
        """A gate's parameter as a JSON number, or as a reference to this table."""
        if not isinstance(value, ParameterExpression):
            return value.real
        if not value.parameters:
            return value.numeric().real
        with suppress(TypeError):
            # Where all parameters have cancelled out, QPY reads back only some spellings.
            constant = value.numeric(strict=False)
            value = sum((each - each for each in value.parameters), constant)
        return {"symbol": self.index(value)}

    def write(self, writer: Writer) -> Record:
        formulas = writer.qpy(self._as_qpy()) if self._formulas else None
        return {"parameters": self._runs, "formulas": formulas}

    def _as_qpy(self) -> bytes:
        circuit, buffer = QuantumCircuit(1), io.BytesIO()
        for formula in self._formulas:
            circuit.rz(formula, 0)
        qpy.dump(circuit, buffer, version=_QPY_VERSION)
        try:
            copies = _angles(buffer.getvalue())
        except qpy.QpyError as error:
            raise ValueError(
                f"QPY cannot read back one of the circuit's angle formulas ({error}). Write the "
                "formulas without terms that cancel."
            ) from error
        index = {parameter: i for i, parameter in enumerate(circuit.parameters)}
        probes = probe_values(len(index))
        for formula, copy in zip(self._formulas, copies, strict=True):
            require_binding(formula, index, probes, bound_values(copy, index, probes))
        return buffer.getvalue()


def read_symbols(reader: Reader, record: Record) -> list[ParameterExpression]:
    symbols = [] if record["formulas"] is None else _angles(reader.qpy(record["formulas"]))
    for run in record["parameters"]:
        name, uuid, place = run["name"], UUID(run["uuid"]), slice(run["at"], run["at"])
        if "length" in run:
            symbols[place] = ParameterVector(name, run["length"], uuid)[run["start"] : run["stop"]]
        else:
            symbols[place] = [Parameter(name, uuid=uuid)]
    return symbols


def _angles(data: bytes) -> list[ParameterExpression]:
    with warnings.catch_warnings():
        # Neither concerns angles: a vector that is used in part, or a newer Qiskit as the writer.
        warnings.filterwarnings("ignore", "The ParameterVector|The qiskit version", UserWarning)
        (circuit,) = qpy.load(io.BytesIO(data))
    return [item.params[0] for item in circuit.data]
