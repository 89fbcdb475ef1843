"""Views of a register as some chosen qubits and the rest."""

from collections.abc import Callable, Sequence

import numpy as np

from .arrays import Array, Qubits, qubit_count


def positions(qubits: Sequence[int], register: Sequence[int]) -> Qubits:
    """Where each of `qubits` stands in `register`."""
    return tuple(map(register.index, qubits))


def _axes(qubits: Qubits, num_qubits: int) -> list[int]:
    """Tensor axes in the order (other qubits, `qubits`), each group highest bit first."""
    others = [qubit for qubit in range(num_qubits) if qubit not in qubits]
    return [num_qubits - 1 - qubit for qubit in reversed([*qubits, *others])]


def split(vectors: Array, qubits: Qubits) -> Array:
    """Vectors (N, d) as (N, rest, 2^m), where the last axis indexes `qubits`, first one lowest."""
    num_qubits, tensor = qubit_count(vectors.shape[1]), vectors
    if qubits != tuple(range(len(qubits))):
        tensor = vectors.reshape(len(vectors), *[2] * num_qubits)
        tensor = tensor.transpose(0, *(1 + axis for axis in _axes(qubits, num_qubits)))
    return tensor.reshape(len(vectors), 2 ** (num_qubits - len(qubits)), 2 ** len(qubits))


def join(blocks: Array, qubits: Qubits) -> Array:
    """The inverse of `split`."""
    dim = blocks.shape[1] * blocks.shape[2]
    num_qubits = qubit_count(dim)
    tensor = blocks.reshape(len(blocks), *[2] * num_qubits)
    return tensor.transpose(0, *(1 + np.argsort(_axes(qubits, num_qubits)))).reshape(-1, dim)


def map_vectors(vectors: Array, qubits: Qubits, action: Callable[[Array], Array]) -> Array:
    """Apply to `qubits` a linear `action` on rows (B, 2^m)."""
    blocks = split(vectors, qubits)
    return join(action(blocks.reshape(-1, blocks.shape[2])).reshape(blocks.shape), qubits)


def _row_and_column_bits(qubits: Qubits, dim: int) -> Qubits:
    return (*qubits, *(qubit + qubit_count(dim) for qubit in qubits))


def map_matrices(matrices: Array, qubits: Qubits, action: Callable[[Array], Array]) -> Array:
    """Apply to `qubits` a linear `action` on matrices (B, 2^m, 2^m), Hermitian or not."""
    size = 2 ** len(qubits)
    return map_vectors(
        matrices.reshape(len(matrices), -1),
        _row_and_column_bits(qubits, matrices.shape[1]),
        lambda rows: action(rows.reshape(-1, size, size)),
    ).reshape(matrices.shape)


def embed_matrices(matrices: Array, qubits: Qubits, num_qubits: int) -> Array:
    """Each of `matrices` on `qubits`, times the identity on the other qubits."""
    dim = 2**num_qubits
    identity = np.eye(dim // matrices.shape[1]).reshape(1, -1, 1)
    blocks = identity * matrices.reshape(len(matrices), 1, -1)
    return join(blocks, _row_and_column_bits(qubits, dim)).reshape(-1, dim, dim)


def embed_diagonals(diagonals: Array, qubits: Qubits, num_qubits: int) -> Array:
    """`embed_matrices` for diagonal matrices, given and returned as rows."""
    rest = 2 ** (num_qubits - len(qubits))
    return join(np.repeat(diagonals[:, None, :], rest, axis=1), qubits)


def reduced_states(states: Array, qubits: Qubits) -> Array:
    """The density matrices (N, 2^m, 2^m) of `qubits`, for pure or mixed `states`."""
    size = 2 ** len(qubits)
    if states.ndim == 2:
        blocks = split(states, qubits)
        reduced = blocks.swapaxes(1, 2) @ blocks.conj()
    else:
        rest = states.shape[1] // size
        bits = _row_and_column_bits(qubits, states.shape[1])
        blocks = split(states.reshape(len(states), -1), bits)
        reduced = blocks[:, :: rest + 1].sum(axis=1).reshape(-1, size, size)
    return reduced
