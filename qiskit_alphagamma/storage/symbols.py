"""Parameters and angle formulas, kept as the angles of a QPY circuit of RZ gates."""

from __future__ import annotations

import io
import warnings
from contextlib import suppress
from typing import Any

from qiskit import QuantumCircuit, qpy
from qiskit.circuit import Parameter, ParameterExpression

from .archive import Reader, Writer

# Every Qiskit 2 reads and writes this version.
_QPY_VERSION = 13


class SymbolTable:
    """Collects symbolic values whose parameters have distinct names."""

    def __init__(self) -> None:
        self._circuit = QuantumCircuit(1)
        self._parameters: dict[Parameter, int] = {}

    def index(self, expression: ParameterExpression) -> int:
        index = len(self._circuit)
        if isinstance(expression, Parameter):
            index = self._parameters.setdefault(expression, index)
        if index == len(self._circuit):
            self._circuit.rz(expression, 0)
        return index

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

    def write(self, writer: Writer) -> str | None:
        if not self._circuit.data:
            return None
        buffer = io.BytesIO()
        qpy.dump(self._circuit, buffer, version=_QPY_VERSION)
        try:
            _angles(buffer.getvalue())
        except qpy.QpyError as error:
            raise ValueError(
                f"QPY cannot read back one of the circuit's angle formulas ({error}). Write the "
                "formulas without terms that cancel."
            ) from error
        return writer.qpy(buffer.getvalue())


def read_symbols(reader: Reader, name: str | None) -> list[ParameterExpression]:
    return [] if name is None else _angles(reader.qpy(name))


def _angles(data: bytes) -> list[ParameterExpression]:
    with warnings.catch_warnings():
        # Neither concerns angles: a vector that is used in part, or a newer Qiskit as the writer.
        warnings.filterwarnings("ignore", "The ParameterVector|The qiskit version", UserWarning)
        (circuit,) = qpy.load(io.BytesIO(data))
    return [item.params[0] for item in circuit.data]
