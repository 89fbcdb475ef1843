"""Sizes past which a request is refused before anything is allocated."""

import math

#: The widest circuit.
MAX_CIRCUIT_QUBITS = 2048
#: The widest set of qubits whose state is held. One state takes 256 MB.
MAX_QUBITS = 24
#: The widest set of qubits on which a d × d matrix is built. One matrix takes 256 MB.
MAX_DENSE_QUBITS = 12
#: The most that a tensor network takes: for one sample, and for one of its tensors.
MAX_MULTIPLICATIONS = 10**12
MAX_TENSOR_BYTES = 2**28
#: The most features or weights in a circuit that this package builds.
MAX_PARAMETERS = 2**20
#: The largest single array.
MAX_ARRAY_BYTES = 8 * 2**30


class LimitError(ValueError):
    """A request is past one of these limits."""


def format_bytes(size: float) -> str:
    """A size in the largest binary unit that keeps it at 1 or more."""
    if size >= 2**80:
        return f"about 10^{math.floor(math.log10(size))} bytes"
    for unit in ("B", "KiB", "MiB", "GiB", "TiB", "PiB"):
        if size < 1024:
            return f"{size:.4g} {unit}"
        size /= 1024
    return f"{size:.4g} EiB"


def require_memory(size: int, what: str, remedy: str, limit: int = MAX_ARRAY_BYTES) -> None:
    """Refuse `what` if it takes more than `limit` bytes."""
    if size > limit:
        raise LimitError(
            f"{what} would need {format_bytes(size)} of memory; the limit is "
            f"{format_bytes(limit)}. {remedy}"
        )


def require_circuit_width(num_qubits: int, what: str, remedy: str = "Use fewer qubits.") -> None:
    """Refuse a circuit that is wider than any device."""
    if num_qubits > MAX_CIRCUIT_QUBITS:
        raise LimitError(
            f"{what} has {num_qubits} qubits; the limit is {MAX_CIRCUIT_QUBITS}. {remedy}"
        )


def require_width(num_qubits: int, what: str, remedy: str = "Use fewer qubits.") -> None:
    """Refuse a register that is too wide to hold its state."""
    if num_qubits > MAX_QUBITS:
        raise LimitError(
            f"{what} has {num_qubits} qubits, and a state of n qubits takes 16·2ⁿ bytes of "
            f"memory; the limit is {MAX_QUBITS} qubits. {remedy}"
        )


def require_dense(num_qubits: int, what: str, remedy: str = "Use fewer qubits.") -> None:
    """Refuse a d × d matrix on too many qubits."""
    if num_qubits > MAX_DENSE_QUBITS:
        raise LimitError(
            f"{what} needs full matrices on {num_qubits} qubits, "
            f"{format_bytes(16 * 4**num_qubits)} of memory each; the limit is "
            f"{MAX_DENSE_QUBITS} qubits. {remedy}"
        )
