"""A network with its order of contraction: what each step takes, gives and costs."""

from __future__ import annotations

from math import prod
from typing import NamedTuple

import numpy as np

from ..gates import Rotation
from .network import Network, Tensor
from .ordering import contraction_path

#: What a tensor depends on: nothing, sources that all samples share, or a sample's own.
CONSTANT, SHARED, PER_SAMPLE = range(3)


class Step(NamedTuple):
    """`result` is the sum over the legs that `left` and `right` share. All are nodes' numbers."""

    result: int
    left: int
    right: int


class Tree:
    """Nodes are the network's tensors and then the result of each step. The last is the value."""

    def __init__(self, network: Network, num_row_sources: int, ceiling: float) -> None:
        network.tensors = network.tensors or [Tensor((), np.ones(()), 0)]
        self.sizes = network.sizes
        self.legs = [tensor.legs for tensor in network.tensors]
        values = list(enumerate(tensor.value for tensor in network.tensors))
        self.constants = {node: v for node, v in values if not isinstance(v, Rotation)}
        self.rotations = {node: v for node, v in values if isinstance(v, Rotation)}
        self.kinds = [CONSTANT] * len(values)
        for node, rotation in self.rotations.items():
            self.kinds[node] = PER_SAMPLE if rotation.source < num_row_sources else SHARED
        self.steps: list[Step] = []
        for left, right in contraction_path(network, ceiling):
            self.steps.append(Step(len(self.legs), left, right))
            mine, yours = self.legs[left], self.legs[right]
            self.legs.append(
                (*(leg for leg in mine if leg not in yours), *(k for k in yours if k not in mine))
            )
            self.kinds.append(max(self.kinds[left], self.kinds[right]))
        self.entries = [prod(self.shape(node)) for node in range(len(self.legs))]
        self.root = len(self.legs) - 1

    def shape(self, node: int) -> tuple[int, ...]:
        return tuple(self.sizes[leg] for leg in self.legs[node])

    def multiplications(self, step: Step) -> int:
        return prod(self.sizes[leg] for leg in {*self.legs[step.left], *self.legs[step.right]})
