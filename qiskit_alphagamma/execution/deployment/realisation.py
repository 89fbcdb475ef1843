"""All that follows the encoding, as gates, a choice of bases, and a table for each basis.

A device can only apply gates and read bits. Whatever a channel does after the last gate is done to
the bits instead, which is free, and holds whatever the device does.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit, QuantumRegister
from qiskit.circuit.library import UCRYGate

from ...classifier import QuantumClassifier, model_of
from ...classifiers.readout import TO_Z_BASIS
from ...operators.arrays import Array, Qubits, dagger, index_bits
from ...operators.effects import Effects
from ...operators.limits import MAX_QUBITS
from ...operators.local import locate
from ...operators.product import ProductEffects, as_product
from ...operators.representations import choi_matrix, kraus_operators
from ...operators.rotated import QubitTurns, RotatedEffects
from ...operators.stages import Depolarizer, Stage
from ..ideal_gates import apply_matrix, pad
from ..naimark import square_roots

#: A general measurement of n qubits takes about 4ⁿ/2 two-qubit gates: 1800 at this limit.
MAX_MEASURED_QUBITS = 6
# Noise between the gates is one unitary on its qubits and their ancillas, of at most this many.
_MAX_DILATED_QUBITS = 4
# Each class past the second takes an ancilla, which doubles the table.
_MAX_ANCILLAS = 10
# Solvers leave effects that commute off by about this much.
_COMMUTING = 1e-7
# Eigenvectors of equal eigenvalues follow the last bits, so a reloaded channel would get others.
_DECIMALS = 10


class Realisation(NamedTuple):
    """`before`, the ansatz if it is kept, and `after`; then `effects` read the `measured` qubits.

    The circuits may have ancillas, which start in |0⟩, after the classifier's qubits.
    """

    before: QuantumCircuit
    keeps_ansatz: bool
    after: QuantumCircuit
    measured: Qubits
    effects: ProductEffects

    @property
    def is_free(self) -> bool:
        """Whether it adds no gate to the classifier's own, apart from turning the bases."""
        return not self.before.data and not self.after.data


def realisations(clf: QuantumClassifier) -> list[Realisation]:
    """The ways to run `clf`: one that is free, or else all that are small enough to build."""
    if (count := len(clf.readout.indices)) > MAX_QUBITS:
        raise ValueError(
            f"The readout has {count} qubits, and a deployment holds a class for every outcome; "
            f"the limit is {MAX_QUBITS} qubits. Measure fewer, or run the circuit on an estimator."
        )
    model, found = model_of(clf), []
    pre, last = list(model.pre), model.remainder.effects
    # Depolarizing the whole register commutes with a unitary ansatz.
    while pre and not model.program.is_noisy and (noise := _depolarizer(pre[-1], clf.num_qubits)):
        pre, last = pre[:-1], noise.pull_back(last)
    if (before := _dilated(pre, clf.num_qubits)) is not None:
        turns = dict(zip(clf.readout.indices, clf.readout.basis or "", strict=False))
        found += _measuring(last, before, turns, keeps_ansatz=True)
    if (model.pre or model.post) and not any(each.is_free for each in found) and model.holds_states:
        found += _measuring(model.effects, QuantumCircuit(clf.num_qubits), {}, keeps_ansatz=False)
    return [each for each in found if each.is_free] or found


def _depolarizer(stage: Stage, num_qubits: int) -> Depolarizer | None:
    """`stage`, if it depolarizes the whole register, in whichever form it is held."""
    if len(stage.qubits) < num_qubits:
        return None
    if isinstance(stage, Depolarizer):
        return stage
    if num_qubits > _MAX_DILATED_QUBITS + 1:
        return None
    choi = choi_matrix(stage)
    candidate = Depolarizer(1 - choi[0, -1].real, stage.qubits)
    return candidate if np.allclose(choi_matrix(candidate), choi, rtol=0, atol=1e-12) else None


def _dilated(stages: list[Stage], num_qubits: int) -> QuantumCircuit | None:
    """Each stage as a unitary that writes its Kraus operator to new ancillas, if all are small."""
    circuit = QuantumCircuit(num_qubits)
    for stage in stages:
        if len(stage.qubits) > _MAX_DILATED_QUBITS:
            return None
        operators = kraus_operators(stage)
        count = index_bits(len(operators))
        if len(stage.qubits) + count > _MAX_DILATED_QUBITS:
            return None
        isometry = np.concatenate(pad(operators, 2**count))
        unitary = np.linalg.qr(isometry, mode="complete").Q
        unitary[:, : isometry.shape[1]] = isometry
        apply_matrix(circuit, unitary, [*stage.qubits, *_new_ancillas(circuit, count)])
    return circuit


def _new_ancillas(circuit: QuantumCircuit, count: int) -> range:
    circuit.add_register(QuantumRegister(count))
    return range(circuit.num_qubits - count, circuit.num_qubits)


def _measuring(
    effects: Effects, before: QuantumCircuit, paulis: dict[int, str], *, keeps_ansatz: bool
) -> list[Realisation]:
    """The cheapest way to measure `effects`, if any. They may be diagonal in these `paulis`."""
    support, core = locate(effects)
    after = QuantumCircuit(before.num_qubits)
    if (product := as_product(core)) is not None:
        return [Realisation(before, keeps_ansatz, after, support, product)]
    if len(support) > MAX_MEASURED_QUBITS:
        return []
    letters = [paulis.get(qubit, "Z") for qubit in support]
    turns = {q: TO_Z_BASIS[letter] for q, letter in enumerate(letters) if letter != "Z"}
    unturned = QubitTurns({qubit: dagger(turn) for qubit, turn in turns.items()})
    if (table := _diagonals(RotatedEffects(unturned, core).matrices)) is not None:
        product = ProductEffects.of_turns(turns, table)
        return [Realisation(before, keeps_ansatz, after, support, product)]

    matrices = core.matrices.round(_DECIMALS) + 0.0
    # Effects that commute share the eigenvectors of any combination that is generic.
    generic = np.tensordot(np.sqrt(np.arange(len(matrices)) + np.pi), matrices, 1)
    columns = np.linalg.eigh(generic).eigenvectors
    if (table := _diagonals(dagger(columns) @ matrices @ columns)) is not None:
        apply_matrix(after, dagger(columns), support)
    elif len(matrices) - 2 <= _MAX_ANCILLAS:
        ancillas = _new_ancillas(after, len(matrices) - 2)
        table, support = _ask_in_turn(after, matrices, support, ancillas), (*support, *ancillas)
    else:
        return []
    return [Realisation(before, keeps_ansatz, after, support, ProductEffects.of_turns({}, table))]


def _diagonals(matrices: Array) -> Array | None:
    """The table of effects that are diagonal."""
    table = matrices.diagonal(axis1=1, axis2=2).real.clip(0)
    is_diagonal = abs(matrices - table[..., None] * np.eye(table.shape[1])).max() <= _COMMUTING
    return table / table.sum(axis=0) if is_diagonal else None


def _ask_in_turn(
    circuit: QuantumCircuit, matrices: Array, qubits: Qubits, ancillas: range
) -> Array:
    """Append gates that ask of each class in turn whether it is the one, and return their table.

    Ancilla k answers for class k, and the first that says yes decides. If none does, the qubits
    tell the last two classes apart. What every state gives a class is left to the table.
    """
    count, dim = matrices.shape[:2]
    floors = np.linalg.eigvalsh(matrices)[:, 0].clip(0)
    blocks = square_roots((matrices - floors[:, None, None] * np.eye(dim)) / (1 - floors.sum()))
    table = np.zeros((count, 2 ** len(ancillas), dim))
    for k in range(count - 1):
        chances, columns = np.linalg.eigh(dagger(blocks[0]) @ blocks[0])
        chances = chances.clip(0, 1)
        apply_matrix(circuit, dagger(columns), qubits)
        if k == len(ancillas):
            table[k:, 0] = chances, 1 - chances
            break
        circuit.append(UCRYGate(list(2 * np.arcsin(np.sqrt(chances)))), [ancillas[k], *qubits])
        table[k, 2**k :: 2 ** (k + 1)] = 1
        # The polar factor is what is left to do. Unlike an inverse, it exists at any rank.
        left, _, right = np.linalg.svd(np.concatenate(blocks[1:]) @ columns, full_matrices=False)
        blocks = (left @ right).reshape(-1, dim, dim)
    return floors[:, None] + (1 - floors.sum()) * table.reshape(count, -1)
