"""Class counts that remember the run that they came from."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit

from .classifier import from_specification, model_of, specification_of
from .classifiers.model import Model
from .classifiers.readout import Readout
from .encodings.encoding import Encoding
from .operators.arrays import Array
from .operators.effects import Effects

#: Where the metadata of a deployment's circuit says how to read its result.
JOB_KEY = "qiskit_alphagamma"


@dataclass(frozen=True, eq=False)
class Origin:
    """What is known of a run of `classifier`, which is all that a certificate may rely on.

    The counts of a smoothed classifier are votes, one for each draw. All others are shots.
    """

    classifier: Any
    #: Each shot ended in one of these measurements, picked with the chance beside it. None where
    #: all that follows the encoding ran exactly.
    measurements: tuple[tuple[float, Effects], ...] | None = None
    #: The encoding that ran, without noise; None where that was the classifier's own, exactly.
    encoding: Encoding | None = None
    #: The device's gates, where they took the place of the encoding's.
    gates: QuantumCircuit | None = None
    #: The deployment that ran, if any. Its model of the device may stand for `classifier`.
    deployment: Any = None
    #: False where the shots behind one row are seen to share their random numbers.
    is_independent: bool = True

    @cached_property
    def model(self) -> Model:
        """A model with the encoding that ran. Nothing else of it is meant."""
        if self.encoding is None:
            return model_of(self.classifier)
        encoding = self.encoding
        if self.gates is not None:
            # An idle qubit is read, so that no circuit is refused as too costly to simulate.
            gates = QuantumCircuit(self.gates.num_qubits + 1)
            encoding = encoding.with_circuit(gates.compose(self.gates))
        specification = replace(
            specification_of(self.classifier),
            encoding=encoding,
            ansatz=QuantumCircuit(encoding.num_qubits),
            readout=Readout.qubits([encoding.num_qubits - 1]),
            classes=None,
            physical_qubits=tuple(range(encoding.num_qubits)),
            noise=(),
            sums=None,
        )
        return model_of(from_specification(specification))


class Counts(np.ndarray[Any, Any]):
    """An integer array (N, K) with its `Origin`.

    Rows that are taken from it keep that. Anything else made of it, or a change to it, does not.
    """

    _known: _Known | None = None

    def __getitem__(self, key: Any) -> Any:
        part, known = np.asarray(self)[key], self._known
        if known is None or self.ndim != 2 or isinstance(key, tuple) or np.ndim(key) > 1:
            return part
        rows = part.view(Counts)
        rows._known = _Known(known.origin, known.table[key], known.checksums[key])
        return rows

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return np.asarray(self).__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


class _Known(NamedTuple):
    origin: Origin
    table: Array
    checksums: Array


def checksums_of(inputs: Array) -> Array:
    """A number for each checked input, by which it is known again."""
    return np.array([zlib.crc32((row + 0.0).tobytes()) for row in inputs])


def with_origin(table: Array, origin: Origin, checksums: Array) -> Array:
    """`table`, known to have come from `origin`, for the inputs with these `checksums`."""
    counts = table.view(Counts)
    counts._known = _Known(origin, table.copy(), checksums)
    return counts


def origin_of(counts: Any) -> Origin | None:
    """The run that gave exactly these counts, if that is known."""
    known = counts._known if isinstance(counts, Counts) else None
    return known.origin if known is not None and np.array_equal(known.table, counts) else None


def require_same_inputs(counts: Any, inputs: Array) -> None:
    """Refuse `inputs`, one for each row of `counts`, that are known not to have given them."""
    if origin_of(counts) and (differs := counts._known.checksums != checksums_of(inputs)).any():
        row = differs.argmax()
        raise ValueError(
            f"X[{row}] is not the input that counts[{row}] was run on. Pass the same rows as for "
            "the run, in the same order."
        )
