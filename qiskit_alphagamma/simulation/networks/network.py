"""The tensor network of a circuit's expectation values, with all that cannot matter left out.

A wire carries the coordinates (I, X, Y, Z) of its qubit. It keeps only those that the state may
have there, and that the observables may depend on. Where only I is left the qubit is traced out, so
this cuts the light cone, and cuts it closer where gates commute with what is measured.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...operators.arrays import Array
from ..gates import Gate, Rotation
from .observables import Observables, factorize
from .transfers import Transfer, transfers

#: The Paulis that a wire keeps.
Support: TypeAlias = tuple[int, ...]
_TRACED: Support = (0,)
_ZERO_STATE: Support = (0, 3)
# A gate is split in two only if the link between them is narrower than its two wires on one side.
_MAX_SPLIT_RANK = 8


class Tensor(NamedTuple):
    """A constant array, or the vector (1, cos θ, sin θ) of a rotation, with named axes."""

    legs: tuple[int, ...]
    value: Array | Rotation
    #: The qubit that it stands on.
    qubit: int


@dataclass
class Network:
    """Every leg joins two `tensors`, except `output`. Tensors stand in the order of the gates."""

    tensors: list[Tensor] = field(default_factory=list)
    sizes: dict[int, int] = field(default_factory=dict)
    output: int = -1

    def add(self, legs: Sequence[int], value: Array, qubit: int) -> None:
        """Add a constant, without its axes of size 1."""
        kept = {leg: size for leg, size in zip(legs, value.shape, strict=True) if size > 1}
        self.sizes.update(kept)
        if kept or value.item() != 1:
            self.tensors.append(Tensor(tuple(kept), value, qubit))


class _Reducer:
    """Work on the patterns of tensors, done once for each tensor and its supports."""

    def __init__(self) -> None:
        self._found: dict[tuple[object, ...], Any] = {}

    def reached(self, tensor: Array, before: list[Support]) -> list[Support]:
        """The supports after a gate, given those before it."""
        key = id(tensor), *before
        if key not in self._found:
            full = [(0, 1, 2, 3)] * len(before)
            self._found[key] = _supports(tensor, [*full, *before])[: len(before)]
        return list(self._found[key])

    def reduced(
        self, step: Transfer, after: list[Support], before: list[Support]
    ) -> tuple[list[Support], list[tuple[list[int], Array]]]:
        """Those of the supports `before` that matter, and the gate on them in one or two parts.

        A part names its axes by their place in the gate's tensor, and their link by the next.
        """
        key = id(step.tensor), step.is_alone, *after, *before
        if key not in self._found:
            needed = _supports(step.tensor, [*after, *before])[len(after) :]
            tensor = _selected(step.tensor, [*after, *needed])
            tensor = tensor if tensor[1:].any() else tensor[:1]
            parts = _halves(tensor) if step.is_alone and len(after) == 2 else None
            self._found[key] = needed, parts or [(list(range(tensor.ndim)), tensor)]
        needed, parts = self._found[key]
        return needed, parts


def _selected(tensor: Array, supports: Sequence[Support]) -> Array:
    return tensor[np.ix_(range(len(tensor)), *supports)]


def _supports(tensor: Array, supports: Sequence[Support]) -> list[Support]:
    """Of each axis's support, the Paulis that meet the other supports in a nonzero entry."""
    found = np.nonzero(_selected(tensor, supports))[1:]
    # An empty wire would make every value zero, which the zero entries on any other say too.
    return [
        tuple(support[i] for i in np.unique(indices)) or support[:1]
        for support, indices in zip(supports, found, strict=True)
    ]


def _halves(tensor: Array) -> list[tuple[list[int], Array]] | None:
    """A two-qubit gate as a tensor on each qubit, if a narrow link joins them."""
    options = []
    for first, second in (([0, 1, 3], [2, 4]), ([1, 3], [0, 2, 4])):
        shapes = [[tensor.shape[axis] for axis in axes] for axes in (first, second)]
        matrix = tensor.transpose(first + second).reshape(np.prod(shapes[0]), -1)
        left, right = factorize(matrix)
        rank = len(right)
        if rank == 1 or rank < min(_MAX_SPLIT_RANK + 1, *matrix.shape):
            left, right = left.reshape(*shapes[0], rank), right.reshape(rank, *shapes[1])
            options.append((rank, [([*first, 5], left), ([5, *second], right)]))
    return min(options, key=lambda option: option[0])[1] if options else None


def build_network(gates: Sequence[Gate], observables: Observables) -> Network:
    """The network of Tr[B_j ρ], for the state ρ that `gates` make of zero. Its output is j."""
    steps, reducer = transfers(gates), _Reducer()
    possible: dict[int, Support] = {}
    befores = []
    for step in steps:
        befores.append([possible.get(qubit, _ZERO_STATE) for qubit in step.qubits])
        possible.update(zip(step.qubits, reducer.reached(step.tensor, befores[-1]), strict=True))

    network, names = Network(), count()
    wires = _add_observables(network, observables, possible, names)
    for step, before in zip(reversed(steps), reversed(befores), strict=True):
        ends = [wires.get(qubit, (-2, _TRACED)) for qubit in step.qubits]
        if all(support == _TRACED for _, support in ends):
            continue
        needed, parts = reducer.reduced(step, [support for _, support in ends], before)
        starts = [next(names) for _ in step.qubits]
        legs = [next(names), *(leg for leg, _ in ends), *starts, next(names)]
        for (axes, part), qubit in zip(parts, step.qubits, strict=False):
            network.add([legs[axis] for axis in axes], part, qubit)
            if step.rotation and 0 in axes and legs[0] in network.sizes:
                network.tensors.append(Tensor((legs[0],), step.rotation, qubit))
        wires.update(zip(step.qubits, zip(starts, needed, strict=True), strict=True))
    ones = {size: np.ones(size) for size in (1, 2)}
    for qubit, (leg, support) in wires.items():
        network.add([leg], ones[len(support)], qubit)
    # Factors of one, where there would be nothing to contract.
    network.tensors += [Tensor((), np.ones(1), 0)] * (2 - len(network.tensors))
    network.tensors.reverse()
    return network


def _add_observables(
    network: Network, observables: Observables, possible: dict[int, Support], names: count[int]
) -> dict[int, tuple[int, Support]]:
    """Add the cores, and return the leg and the support of each wire that ends in them."""
    wires, link, qubits = {}, network.output, iter(observables.qubits)
    for core in observables.cores:
        own = [next(qubits) for _ in range(core.ndim - 2)]
        for axis, qubit in enumerate(own, 1):
            used = np.moveaxis(core, axis, 0).reshape(core.shape[axis], -1).any(axis=1)
            present = np.isin(observables.paulis, possible.get(qubit, _ZERO_STATE))
            kept = np.flatnonzero(used & present).tolist() or [0]
            if not (used & present).any():
                # The state has nothing that is measured here, and I is what every state has.
                core = np.zeros_like(core)
            core = core.take(kept, axis)
            wires[qubit] = next(names), tuple(observables.paulis[i] for i in kept)
        legs = [link, *(wires[qubit][0] for qubit in own), link := next(names)]
        network.add(legs, core, own[0])
    return wires
