"""Any stage as a superoperator, a Choi matrix or Kraus operators, on its own qubits."""

import numpy as np

from .arrays import Array
from .stages import Stage
from .states import ensembles

# Qiskit's own conversion drops Kraus operators of weight below 1e-8, which is weak noise lost.
_NEGLIGIBLE_WEIGHT = 1e-14


def superoperator_of(stage: Stage) -> Array:
    """The matrix that a `LocalChannel` would hold for `stage`."""
    size = 2 ** len(stage.qubits)
    units = np.eye(size**2, dtype=complex).reshape(-1, size, size).swapaxes(1, 2)
    return stage.act(units).swapaxes(1, 2).reshape(size**2, -1).T


def choi_matrix(stage: Stage) -> Array:
    """The Choi matrix of `stage` on its own qubits, input first."""
    dim = 2 ** len(stage.qubits)
    return superoperator_of(stage).reshape([dim] * 4).swapaxes(0, 3).reshape(dim**2, dim**2)


def kraus_operators(stage: Stage) -> Array:
    """The fewest Kraus operators of `stage`, heaviest first."""
    dim = 2 ** len(stage.qubits)
    return significant(ensembles(choi_matrix(stage)[None]).reshape(-1, dim, dim).swapaxes(1, 2))


def significant(operators: Array) -> Array:
    """The Kraus `operators` that are more than rounding error, heaviest first."""
    weights = np.linalg.norm(operators, axis=(1, 2)) ** 2
    return operators[np.argsort(-weights)[: np.count_nonzero(weights > _NEGLIGIBLE_WEIGHT)]]
