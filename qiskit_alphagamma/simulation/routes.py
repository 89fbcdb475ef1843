"""Which is cheaper for a classifier: its whole states, or its tensor network.

The choice rests on counts of operations, so it is the same on every machine and for every batch.
"""

from __future__ import annotations

import numpy as np

from ..operators.effects import Effects
from ..operators.limits import (
    MAX_DENSE_QUBITS,
    MAX_MULTIPLICATIONS,
    MAX_QUBITS,
    MAX_TENSOR_BYTES,
    LimitError,
    format_bytes,
)
from ..operators.local import locate
from .gates import Fixed
from .networks.contraction import Contraction
from .networks.observables import Observables
from .program import Program
from .remainder import Remainder

# Nanoseconds for each amplitude in a pass of the kernel, and for each entry of a matrix in a gate.
_AMPLITUDE_TIME, _ENTRY_TIME = 0.15, 1.5
# Effects are pulled back through noise once for about this many samples.
_BATCH = 32
# States that take no longer than this do not repay planning a contraction.
_QUICK_NANOSECONDS = 3e4
_ALWAYS_QUICK_QUBITS = 10
# Nor do these, if the circuit is deep.
_BEARABLE_NANOSECONDS = 2e7
# A program keeps this many contractions, for different noise before it or after.
_KEPT_CONTRACTIONS = 16


def _state_time(head: Program, rest: Remainder) -> float:
    """Nanoseconds for one sample through whole states; infinite where they are too large."""
    width, cone = head.num_qubits, len(rest.light_cone[0])
    # A fitted channel on many qubits has no gates, and keeps the effects in its own form.
    is_dense = rest.has_gates and rest.needs_full_matrices
    if width > (MAX_DENSE_QUBITS if head.is_noisy else MAX_QUBITS) or (
        is_dense and cone > MAX_DENSE_QUBITS
    ):
        return np.inf
    if head.is_noisy:
        time = _ENTRY_TIME * 4**width * (head.num_joint_gates + 3 * width)
    else:
        time = _AMPLITUDE_TIME * 2**width * (min(head.num_joint_gates, 8 * width) + 3 * width)
    gates = rest.program.num_joint_gates + cone
    if is_dense:
        folding = _ENTRY_TIME * 4**cone * (gates + 2 * cone) / _BATCH
        return float(time + rest.effects.num_classes * (folding + 0.2 * 2 ** (width + cone)))
    return float(time + _AMPLITUDE_TIME * 2**width * gates)


def _is_deep(head: Program, rest: Remainder) -> bool:
    """Whether pure states are sure to win: even on a line, d layers cost a network 4^d."""
    gates = head.num_joint_gates + rest.program.num_joint_gates
    return 2 * gates >= head.num_qubits**2 and not (head.is_noisy or rest.needs_full_matrices)


def _observables(effects: Effects, budget: float) -> tuple[list[Fixed], Observables] | None:
    """Last gates and observables for `effects`, unless writing them out exceeds `budget`."""
    qubits, inner = locate(effects)
    turns, inner = inner.turned()
    gates = [Fixed((qubits[qubit],), turn) for qubit, turn in turns.items()]
    read, inner = locate(inner)
    qubits = tuple(qubits[qubit] for qubit in read)
    if product := inner.as_product_observable():
        return gates, Observables.from_product(product, qubits)
    if inner.table is not None and inner.table.size <= budget:
        return gates, Observables.from_diagonals(inner.table, qubits)
    if len(qubits) <= MAX_DENSE_QUBITS and inner.num_classes * inner.dim**2 <= budget:
        return gates, Observables.from_matrices(inner.matrices, qubits)
    return None


def contraction_of(
    head: Program, rest: Remainder, rival: float = np.inf
) -> tuple[Contraction, Observables] | None:
    """The network of the encoding `head` and the `rest`, unless it is plainly slower than `rival`.

    It is planned once for all weights, and for all effects that mix the same observables.
    """
    if not rest.has_gates or (ending := _observables(rest.effects, rival)) is None:
        return None
    last, observables = ending
    pre = rest.pre_gates()
    fixed = [(gate.qubits, gate.matrix.tobytes()) for gate in (*pre, *last)]
    cores = [(core.shape, core.tobytes()) for core in observables.cores]
    key = head, observables.qubits, observables.paulis, len(pre), *fixed, *cores
    kept = rest.program.contractions
    if (found := kept.get(key)) is None:
        gates = [*head.gates, *pre, *rest.program.gates_after(head), *last]
        found = Contraction(gates, observables, head.angles.num_row_sources, rival)
        if len(kept) >= _KEPT_CONTRACTIONS:
            kept.clear()
        kept[key] = found
    return found, observables


def _fits(contraction: Contraction) -> bool:
    return (
        contraction.multiplications <= MAX_MULTIPLICATIONS and contraction.bytes <= MAX_TENSOR_BYTES
    )


def _refusal(head: Program, rest: Remainder, contraction: Contraction | None) -> LimitError:
    width = head.num_qubits
    if width > MAX_QUBITS and not (head.is_noisy or rest.needs_full_matrices):
        states = f"A state of them takes {format_bytes(16 * 2**width)}; the limit is {MAX_QUBITS}"
    else:
        states = (
            f"Under noise, a state of them takes {format_bytes(16 * 4**width)}; the limit is "
            f"{MAX_DENSE_QUBITS}"
        )
    if contraction is None:
        network = "A tensor network cannot hold its channel or its readout, which is too wide"
    else:
        network = (
            f"Its tensor network would take about 10^{len(str(contraction.multiplications)) - 1} "
            f"multiplications for each sample, and {format_bytes(contraction.bytes)} for one "
            f"tensor; the limits are 10^{len(str(MAX_MULTIPLICATIONS)) - 1} and "
            f"{format_bytes(MAX_TENSOR_BYTES)}"
        )
    return LimitError(
        f"The classifier is too costly to simulate exactly. {width} qubits can affect what it "
        f"measures. {states} qubits. {network}. Use fewer layers, or gates between near "
        "neighbours, or measure fewer qubits."
    )


def cheaper_contraction(head: Program, rest: Remainder) -> tuple[Contraction, Observables] | None:
    """The contraction of the encoding `head` and the `rest`, unless whole states are cheaper.

    Raises:
        LimitError: If both are too costly.
    """
    if head.num_qubits <= _ALWAYS_QUICK_QUBITS and not (
        head.is_noisy or rest.pre or rest.program.is_noisy
    ):
        return None
    rival = _state_time(head, rest)
    if rival <= _QUICK_NANOSECONDS or (rival <= _BEARABLE_NANOSECONDS and _is_deep(head, rest)):
        return None
    found = contraction_of(head, rest, rival)
    if found and found[0].nanoseconds < rival and _fits(found[0]):
        return found
    if rival == np.inf:
        raise _refusal(head, rest, found[0] if found else None)
    return None
