"""Gates as real tensors on Pauli coordinates r_P = Tr[Pρ], fused where that loses no structure."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...operators.arrays import Array, Qubits
from ...operators.limits import require_dense
from ..gates import Gate, Rotation
from ..pauli_basis import transfer_matrix
from .observables import without_rounding

# Rz(θ) on (I, X, Y, Z) is the sum of these three matrices, weighted by (1, cos θ, sin θ).
_ROTATION = np.zeros((3, 4, 4))
_ROTATION[0, [0, 3], [0, 3]] = _ROTATION[1, [1, 2], [1, 2]] = _ROTATION[2, 2, 1] = 1
_ROTATION[2, 1, 2] = -1


class Transfer(NamedTuple):
    """A `tensor` with the axes (turn, each of `qubits` after, each of them before).

    The first axis is summed against (1, cos θ, sin θ) of `rotation`; without one it has size 1.
    """

    qubits: Qubits
    tensor: Array
    rotation: Rotation | None = None
    #: Whether it is all that acts on its pair of qubits for now, and so is worth splitting in two.
    is_alone: bool = True


@dataclass
class _Run:
    """Gates in a row on one qubit, or on one set of qubits with the one-qubit gates in between."""

    qubits: Qubits
    gates: list[Gate]


def _runs(gates: Sequence[Gate]) -> list[_Run]:
    runs: list[_Run] = []
    latest: dict[int, _Run] = {}
    waiting: dict[int, list[Gate]] = {}
    for gate in gates:
        if len(gate.qubits) == 1:
            waiting.setdefault(gate.qubits[0], []).append(gate)
            continue
        run = latest.get(gate.qubits[0])
        singles = [_Run((q,), waiting.pop(q)) for q in gate.qubits if q in waiting]
        if (
            run
            and len(run.qubits) == len(gate.qubits)
            and all(latest.get(qubit) is run for qubit in gate.qubits)
        ):
            run.gates += [*(each for single in singles for each in single.gates), gate]
        else:
            runs += [*singles, _Run(gate.qubits, [gate])]
            latest.update(dict.fromkeys(gate.qubits, runs[-1]))
    return runs + [_Run((qubit,), rest) for qubit, rest in waiting.items()]


class _Fuser:
    """Equal gates give the very same array, so that later work on it can be looked up."""

    def __init__(self) -> None:
        self._tensors: dict[tuple[object, ...], Array] = {}

    def transfers(self, run: _Run) -> Iterator[Transfer]:
        turns = [i for i, gate in enumerate(run.gates) if isinstance(gate, Rotation)]
        if len(turns) < 2:
            yield self._product(run.qubits, run.gates)
        elif len(run.qubits) == 1:
            for start, stop in zip([0, *turns[1:]], [*turns[1:], None], strict=True):
                yield self._product(run.qubits, run.gates[start:stop])
        else:
            for gate in run.gates:
                yield self._product(gate.qubits, [gate])._replace(is_alone=False)

    def _product(self, qubits: Qubits, gates: list[Gate]) -> Transfer:
        """`gates`, of which at most one is a rotation, as one tensor."""
        axes = [tuple(map(qubits.index, gate.qubits)) for gate in gates]
        key = len(qubits), *axes, *map(_identity_of, gates)
        if key not in self._tensors:
            require_dense(2 * len(qubits), "A wide gate in a tensor network", "Decompose the gate.")
            tensor = np.eye(4 ** len(qubits)).reshape(1, *[4] * (2 * len(qubits)))
            for gate, own in zip(gates, axes, strict=True):
                tensor = _followed_by(tensor, self._tensor(gate), own)
            self._tensors[key] = without_rounding(tensor)
        rotation = next((gate for gate in gates if isinstance(gate, Rotation)), None)
        return Transfer(qubits, self._tensors[key], rotation)

    def _tensor(self, gate: Gate) -> Array:
        if isinstance(gate, Rotation):
            return _ROTATION
        key, width = (_identity_of(gate),), len(gate.qubits)
        if key not in self._tensors:
            matrix = without_rounding(transfer_matrix(gate))
            # A channel keeps the trace: exactly so, or no gate would leave the light cone.
            matrix[0] = np.eye(1, len(matrix))
            self._tensors[key] = matrix.reshape([4] * (2 * width)).T.transpose(
                *range(width, 2 * width), *range(width)
            )[None]
        return self._tensors[key]


def _identity_of(gate: Gate) -> object:
    return None if isinstance(gate, Rotation) else (type(gate), gate.matrix.tobytes())


def _followed_by(tensor: Array, gate: Array, axes: tuple[int, ...]) -> Array:
    """`gate` after `tensor`, on the qubits at `axes`. At most one of them has a turn."""
    width, outputs = len(axes), [1 + axis for axis in axes]
    product = np.tensordot(gate, tensor, (range(1 + width, 1 + 2 * width), outputs))
    product = np.moveaxis(product, 1 + width, 0).reshape(-1, *tensor.shape[1:])
    return np.moveaxis(product, range(1, 1 + width), outputs)


def transfers(gates: Sequence[Gate]) -> list[Transfer]:
    """`gates` as tensors, in an order in which they may be applied."""
    fuser = _Fuser()
    return [transfer for run in _runs(gates) for transfer in fuser.transfers(run)]
