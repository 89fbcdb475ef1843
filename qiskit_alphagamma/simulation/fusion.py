"""Gates fused into the few kinds of pass that the statevector kernel makes over a state.

Runs of one-qubit gates become one 2 × 2 block. Runs of CNOTs, swaps and diagonal gates, however
long, become one pass of phases and one permutation.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from functools import reduce
from operator import attrgetter, xor
from typing import NamedTuple, TypeAlias

import numpy as np

from ..operators.arrays import Array, Qubits
from .gates import Fixed, Gate, Rotation

#: The source of an angle that is just its scale.
CONSTANT = -1

_CX = np.eye(4)[[0, 3, 2, 1]]
_SWAP = np.eye(4)[[0, 2, 1, 3]]
# A diagonal on more qubits would bring too many phase terms.
_MAX_DIAGONAL_QUBITS = 4


class Block(NamedTuple):
    """One-qubit gates in a row."""

    qubit: int
    gates: list[Gate]


class Phases(NamedTuple):
    """The product of exp(-iθ Z_mask / 2) over terms {(mask, source): scale}."""

    terms: dict[tuple[int, int], float]


class Permutation(NamedTuple):
    """Bit q of the new index is the parity of the old index under masks[q]."""

    masks: list[int]


class Matrix(NamedTuple):
    """A fixed matrix on the highest qubits."""

    matrix: Array


Pass: TypeAlias = Block | Phases | Permutation | Matrix


@dataclass
class _Layer:
    """Blocks, then matrices, then permuting and diagonal gates."""

    blocks: list[Block] = field(default_factory=list)
    matrices: list[Fixed] = field(default_factory=list)
    monomials: list[Gate] = field(default_factory=list)


def _is_diagonal(gate: Gate) -> bool:
    return isinstance(gate, Rotation) or (
        len(gate.qubits) <= _MAX_DIAGONAL_QUBITS
        and np.count_nonzero(gate.matrix)
        == len(gate.matrix)
        == np.count_nonzero(gate.matrix.diagonal())
    )


def _is(gate: Gate, matrix: Array) -> bool:
    return isinstance(gate, Fixed) and np.array_equal(gate.matrix, matrix)


def _layers(gates: tuple[Gate, ...], num_qubits: int) -> list[_Layer]:
    """Put each gate in the earliest layer that its qubits allow."""
    layers: defaultdict[int, _Layer] = defaultdict(_Layer)
    # The first layer whose blocks, and whose monomials, still come after all gates on a qubit.
    block_level, monomial_level = [0] * num_qubits, [0] * num_qubits
    runs: list[list[Gate]] = [[] for _ in range(num_qubits)]

    def add_monomial(gate: Gate) -> None:
        level = max(monomial_level[qubit] for qubit in gate.qubits)
        layers[level].monomials.append(gate)
        for qubit in gate.qubits:
            monomial_level[qubit], block_level[qubit] = level, level + 1

    def close_run(qubit: int) -> None:
        run, runs[qubit] = runs[qubit], []
        if all(map(_is_diagonal, run)):
            for gate in run:
                add_monomial(gate)
        else:
            layers[block_level[qubit]].blocks.append(Block(qubit, run))
            monomial_level[qubit] = block_level[qubit]

    for gate in gates:
        if len(gate.qubits) == 1:
            runs[gate.qubits[0]].append(gate)
            continue
        for qubit in gate.qubits:
            close_run(qubit)
        if _is(gate, _CX) or _is(gate, _SWAP) or _is_diagonal(gate):
            add_monomial(gate)
        else:
            assert isinstance(gate, Fixed)
            level = max(block_level[qubit] for qubit in gate.qubits)
            layers[level].matrices.append(gate)
            for qubit in gate.qubits:
                monomial_level[qubit], block_level[qubit] = level, level + 1
    for qubit in range(num_qubits):
        close_run(qubit)
    return [layers[level] for level in sorted(layers)]


def _selected(masks: list[int], selection: int) -> int:
    """The XOR of the masks whose bit is set in `selection`."""
    return reduce(xor, (mask for bit, mask in enumerate(masks) if selection >> bit & 1), 0)


def _monomial_passes(gates: list[Gate], num_qubits: int) -> list[Pass]:
    masks = [1 << qubit for qubit in range(num_qubits)]
    terms: defaultdict[tuple[int, int], float] = defaultdict(float)
    for gate in gates:
        first, last = gate.qubits[0], gate.qubits[-1]
        if isinstance(gate, Rotation):
            terms[masks[first], gate.source] += gate.scale
        elif _is(gate, _CX):
            masks[last] ^= masks[first]
        elif _is(gate, _SWAP):
            masks[first], masks[last] = masks[last], masks[first]
        else:
            # The Walsh transform of the phases; its constant term is a global phase.
            phases = np.angle(gate.matrix.diagonal())
            states = np.arange(len(phases))
            for selection in range(1, len(phases)):
                signs = (-1.0) ** np.bitwise_count(states & selection)
                mask = _selected([masks[qubit] for qubit in gate.qubits], selection)
                terms[mask, CONSTANT] -= 2 * (signs @ phases) / len(phases)
    return [Phases({key: scale for key, scale in terms.items() if scale}), Permutation(masks)]


def _matrix_passes(qubits: Qubits, matrix: Array, num_qubits: int) -> list[Pass]:
    order = [qubit for qubit in range(num_qubits) if qubit not in qubits] + list(qubits)
    there = Permutation([1 << qubit for qubit in order])
    back = Permutation([1 << order.index(qubit) for qubit in range(num_qubits)])
    return [there, Matrix(matrix), back]


def fuse(gates: tuple[Gate, ...], num_qubits: int) -> list[Pass]:
    """Passes that apply `gates`, up to a global phase."""
    identity = [1 << qubit for qubit in range(num_qubits)]
    passes: list[Pass] = []
    for layer in _layers(gates, num_qubits):
        # Low qubits first: a state that starts at zero then fills its memory as late as it can.
        steps: list[Pass] = [*sorted(layer.blocks, key=attrgetter("qubit"))]
        for gate in layer.matrices:
            steps += _matrix_passes(*gate, num_qubits)
        for step in steps + _monomial_passes(layer.monomials, num_qubits):
            if isinstance(step, Permutation):
                if passes and isinstance(earlier := passes[-1], Permutation):
                    step = Permutation([_selected(earlier.masks, mask) for mask in step.masks])
                    passes.pop()
                if step.masks == identity:
                    continue
            if not isinstance(step, Phases) or step.terms:
                passes.append(step)
    return passes
