"""Shots of a noisy circuit, followed as pure states that jump at random.

Shots that have made the same jumps share one state, so a quiet device costs few states.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import singledispatchmethod
from typing import NamedTuple, TypeAlias

import numpy as np

from ..operators.arrays import Array, Qubits, chunks, dagger
from ..operators.effects import Effects
from ..operators.registers import embed_matrices, join, positions, split
from ..operators.representations import kraus_operators
from ..operators.stages import Depolarizer, LocalChannel, MeasurePrepare, Stage
from ..operators.states import PAULIS, ensembles
from ..simulation.gates import Fixed, Gate, Noise, Rotation

Step: TypeAlias = Gate | Stage

_RANDOM_PAULI = PAULIS / 2
# The amplitudes that one step may make: 64 MB.
_MAX_ENTRIES = 2**22


class _Kraus(NamedTuple):
    qubits: Qubits
    operators: Array


class _Shots(NamedTuple):
    """Normalised states (U, d), and how many shots are in each."""

    states: Array
    counts: Array


def _fused(steps: Sequence[Step]) -> Iterator[_Kraus | Rotation | Stage]:
    """`steps`, with each run of fixed gates and errors on one or two qubits as one channel."""
    blocks: dict[Qubits, Array] = {}

    def closed(keys: list[Qubits]) -> list[_Kraus]:
        return [_Kraus(key, kraus_operators(LocalChannel(blocks.pop(key), key))) for key in keys]

    def widened(superoperator: Array, qubits: Qubits, block: Qubits) -> Array:
        if qubits == block:
            return superoperator
        rows = positions(qubits, block)
        return embed_matrices(superoperator[None], (*rows, *(2 + row for row in rows)), 4)[0]

    for step in steps:
        touched = [key for key in blocks if not set(key).isdisjoint(step.qubits)]
        if isinstance(step, Fixed) and len(step.qubits) > 2:
            yield from closed(touched)
            yield _Kraus(step.qubits, step.matrix[None])
        elif isinstance(step, Noise) and len(step.qubits) > 2:
            yield from closed(touched)
            yield LocalChannel(step.matrix, step.qubits)
        elif isinstance(step, Fixed | Noise):
            matrix = step.matrix
            matrix = matrix if isinstance(step, Noise) else np.kron(matrix.conj(), matrix)
            block = next((key for key in touched if set(step.qubits) <= set(key)), step.qubits)
            yield from closed([key for key in touched if not set(key) <= set(block)])
            matrix = widened(matrix, step.qubits, block)
            for key in [key for key in touched if key in blocks]:
                matrix = matrix @ widened(blocks.pop(key), key, block)
            blocks[block] = matrix
        else:
            yield from closed(touched)
            yield step
    yield from closed(list(blocks))


class Trajectories:
    """Draws the classes that `effects` measure after `steps`."""

    def __init__(
        self, steps: Sequence[Step], effects: Effects, generator: np.random.Generator
    ) -> None:
        self._steps, self._effects, self._generator = list(_fused(steps)), effects, generator

    def counts(self, start: Array, sources: Array, shots: int) -> Array:
        """Class counts (K,) from one pure or mixed state (1, …), at the angles' `sources`."""
        vectors = ensembles(start)[0].astype(complex)
        weights, total = np.vecdot(vectors, vectors).real, np.zeros(self._effects.num_classes, int)
        batch = max(1, _MAX_ENTRIES // self._effects.dim)
        for first in range(0, shots, batch):
            _, chosen, counts = self._draw(np.array([min(batch, shots - first)]), weights[None])
            pending = [(0, _Shots(vectors[chosen] / np.sqrt(weights[chosen, None]), counts))]
            while pending:
                index, current = pending.pop()
                if index == len(self._steps):
                    chances = self._effects.probabilities(current.states)
                    np.add.at(total, *self._draw(current.counts, chances)[1:])
                    continue
                states, counts = self._advance(self._steps[index], current, sources)
                # Depth first, in pieces that stay in the cache.
                for rows in chunks(len(states), 4 * states.shape[1]):
                    pending.append((index + 1, _Shots(states[rows], counts[rows])))
        return total

    def _draw(self, counts: Array, chances: Array) -> tuple[Array, Array, Array]:
        """Share `counts` by `chances` (U, J): each row and column that got any, and how many."""
        chances = np.where(chances > 1e-15, chances, 0)
        drawn = self._generator.multinomial(counts, chances / chances.sum(axis=1, keepdims=True))
        rows, columns = np.nonzero(drawn)
        return rows, columns, drawn[rows, columns]

    @singledispatchmethod
    def _advance(self, step: object, shots: _Shots, sources: Array) -> _Shots:
        raise TypeError(f"Shots cannot be followed through {type(step).__name__}.")

    @_advance.register
    def _rotate(self, step: Rotation, shots: _Shots, sources: Array) -> _Shots:
        halves = shots.states.reshape(len(shots.counts), -1, 2, 2 ** step.qubits[0])
        halves[:, :, 1] *= np.exp(1j * step.scale * sources[step.source])
        return _Shots(halves.reshape(shots.states.shape), shots.counts)

    @_advance.register
    def _jump(self, step: _Kraus, shots: _Shots, sources: Array) -> _Shots:
        blocks, operators = split(shots.states, step.qubits), step.operators
        reduced = (dagger(blocks) @ blocks).reshape(len(blocks), -1)
        chances = (reduced @ (dagger(operators) @ operators).reshape(len(operators), -1).T).real
        rows, chosen, counts = self._draw(shots.counts, chances)
        scaled = operators[chosen].swapaxes(1, 2) / np.sqrt(chances[rows, chosen, None, None])
        blocks = blocks if len(rows) == len(blocks) else blocks[rows]
        return _Shots(join(blocks @ scaled, step.qubits), counts)

    @_advance.register
    def _apply_channel(self, step: LocalChannel, shots: _Shots, sources: Array) -> _Shots:
        return self._jump(_Kraus(step.qubits, kraus_operators(step)), shots, sources)

    @_advance.register
    def _depolarize(self, step: Depolarizer, shots: _Shots, sources: Array) -> _Shots:
        hit = self._generator.binomial(shots.counts, step.probability)
        if not hit.any():
            return shots
        changed, left = _Shots(shots.states[hit > 0], hit[hit > 0]), shots.counts - hit
        for qubit in step.qubits:
            changed = self._jump(_Kraus((qubit,), _RANDOM_PAULI), changed, sources)
        kept = shots.states[left > 0], left[left > 0]
        return _Shots(*map(np.concatenate, zip(kept, changed, strict=True)))

    @_advance.register
    def _measure_and_prepare(self, step: MeasurePrepare, shots: _Shots, sources: Array) -> _Shots:
        # With ψ = Σ_r |rest_r⟩|own_r⟩, outcome j leaves the rest in the state ⟨own_s|P_j|own_r⟩.
        rest, own = np.linalg.qr(split(shots.states, step.qubits))
        flat, units = own.reshape(-1, own.shape[2]), np.eye(len(step.prepared))
        images = np.stack([step.measurement.apply(flat, u).reshape(own.shape) for u in units], 1)
        weights, columns = np.linalg.eigh(images @ dagger(own)[:, None])
        rows, chosen, counts = self._draw(shots.counts, weights.reshape(len(own), -1))
        outcomes, members = np.divmod(chosen, own.shape[1])
        left = rest[rows] @ columns[rows, outcomes, :, members, None]
        prepared = _Shots(join(left * step.prepared[outcomes, None], step.qubits), counts)
        return self._depolarize(Depolarizer(1 - step.alpha, step.qubits), prepared, sources)
