"""The state of a few qubits at the end of a model, which need not hold its whole state.

A measurement with the four effects of a regular tetrahedron on each qubit determines their state:
ρ = Σ_j p_j D_j. Its probabilities p_j are those of a model like any other, at any width.
"""

from dataclasses import replace
from functools import reduce

import numpy as np

from ..operators.arrays import Array, Qubits
from ..operators.dense import DenseEffects
from ..operators.local import place
from ..operators.states import PAULIS
from .model import Model

#: The most qubits: each multiplies the probabilities to compute by four.
MAX_TOMOGRAPHY_QUBITS = 4

_SIGNS = [[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]
_CORNERS: Array = np.tensordot(_SIGNS, PAULIS[1:], 1) / 3**0.5


class Tomography:
    """`outcomes` is `model` with that measurement on `qubits`, and `duals` are the D_j."""

    def __init__(self, model: Model, qubits: Qubits) -> None:
        effects, self.duals = (
            reduce(np.kron, [one] * len(qubits))
            for one in ((np.eye(2) + _CORNERS) / 4, (np.eye(2) + 3 * _CORNERS) / 2)
        )
        measurement = place(DenseEffects(effects), qubits, model.num_qubits)
        self.outcomes = replace(model, measurement=measurement)

    def states(self, inputs: Array) -> Array:
        """The density matrices of the qubits."""
        return np.tensordot(self.outcomes.probabilities(inputs), self.duals, 1)
