"""A network with its order of contraction: what each step takes, gives and costs."""

from __future__ import annotations

from abc import ABC, abstractmethod
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ...operators.arrays import Array
from ..gates import Rotation
from .network import Network
from .ordering import contraction_path

#: What a tensor depends on: nothing, sources that all samples share, or a sample's own.
CONSTANT, SHARED, PER_SAMPLE = range(3)


class Step(NamedTuple):
    """`result` is the sum over the legs that `left` and `right` share. All are nodes' numbers."""

    result: int
    left: int
    right: int


class Turns:
    """Some rotations of a network, which is linear in the vector (1, cos θ, sin θ) of each."""

    def __init__(self, rotations: dict[int, Rotation]) -> None:
        self.nodes = list(rotations)
        self.sources = np.array([rotation.source for rotation in rotations.values()], np.int64)
        self.scales = np.array([rotation.scale for rotation in rotations.values()], float)

    def vectors(self, values: Array) -> Array:
        """All vectors in a row, for the `values` of the sources."""
        angles = values[self.sources] * self.scales
        return np.stack([np.ones(len(angles)), np.cos(angles), np.sin(angles)], axis=1).ravel()

    def gradient(self, vectors: Array, cotangents: Array, num_sources: int) -> Array:
        """The gradient in the sources."""
        slopes = cotangents[2::3] * vectors[1::3] - cotangents[1::3] * vectors[2::3]
        return np.bincount(self.sources, slopes * self.scales, num_sources).astype(float)


class Outcome(NamedTuple):
    """Values (N, J), their gradient in the rows of sources, and the shared vectors' cotangents."""

    values: Array
    row_gradient: Array
    shared_cotangents: Array


class Steps(ABC):
    """A way to run a tree."""

    @abstractmethod
    def fold(self, vectors: Array) -> Any:
        """The work that all samples share, for the `vectors` of the shared rotations."""

    @abstractmethod
    def run(self, folded: Any, rows: Array, upstream: Array | None, least_kind: int) -> Outcome:
        """The values for the sources `rows`, and with `upstream` (N, J), the derivatives of
        Σ upstream·values in the rotations from `least_kind` up.
        """


class Tree:
    """Nodes are the network's tensors and then the result of each step. The last is the value."""

    def __init__(self, network: Network, num_row_sources: int, ceiling: float) -> None:
        self.sizes = network.sizes
        self.legs = [tensor.legs for tensor in network.tensors]
        values = list(enumerate(tensor.value for tensor in network.tensors))
        self.constants = {node: v for node, v in values if not isinstance(v, Rotation)}
        rotations = {node: v for node, v in values if isinstance(v, Rotation)}
        self.kinds = [CONSTANT] * len(values)
        for node, rotation in rotations.items():
            self.kinds[node] = PER_SAMPLE if rotation.source < num_row_sources else SHARED
        self.own, self.shared = (
            Turns({node: turn for node, turn in rotations.items() if self.kinds[node] == kind})
            for kind in (PER_SAMPLE, SHARED)
        )
        self.steps: list[Step] = []
        for left, right in contraction_path(network, set(self.own.nodes), ceiling):
            self.steps.append(Step(len(self.legs), left, right))
            mine, yours = self.legs[left], self.legs[right]
            self.legs.append(
                (*(leg for leg in mine if leg not in yours), *(k for k in yours if k not in mine))
            )
            self.kinds.append(max(self.kinds[left], self.kinds[right]))
        # The last step counts as each sample's own, so that every sample has a value.
        self.kinds[-1] = PER_SAMPLE
        self.once = [step for step in self.steps if self.kinds[step.result] < PER_SAMPLE]
        self.each = [step for step in self.steps if self.kinds[step.result] == PER_SAMPLE]
        self.entries = [prod(self.shape(node)) for node in range(len(self.legs))]
        self.root = len(self.legs) - 1

    def shape(self, node: int) -> tuple[int, ...]:
        return tuple(self.sizes[leg] for leg in self.legs[node])

    def multiplications(self, step: Step) -> int:
        return prod(self.sizes[leg] for leg in {*self.legs[step.left], *self.legs[step.right]})
