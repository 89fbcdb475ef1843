"""A Taylor model of a circuit's state: a polynomial with vector coefficients, and a remainder."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...operators.arrays import Array
from ...simulation.gates import Fixed, Gate, Rotation
from ...simulation.stages import CircuitStage
from .bound_gates import fixed_stage
from .monomials import Monomials, scaled_sizes


class Layer(NamedTuple):
    """Basis state b takes the phase exp(−i Σ_s `signs[s, b]`·source s), and then `after` acts."""

    sources: Array
    signs: Array
    after: CircuitStage


def layers_of(gates: Sequence[Gate], num_qubits: int) -> tuple[CircuitStage, list[Layer]]:
    """The gates before the first rotation, and as few layers as the rest fit in.

    Rotations about Z commute through gates that only permute and rephase the basis states. Those
    form the odd stages, and each gate joins the earliest stage that it can.
    """
    stages: list[list[Gate]] = [[]]
    reached = np.zeros(num_qubits, int)
    for gate in gates:
        stage = int(reached[list(gate.qubits)].max())
        if isinstance(gate, Rotation):
            stage += 1 - stage % 2
        elif np.count_nonzero(gate.matrix) > len(gate.matrix):
            stage += stage % 2
        reached[list(gate.qubits)] = stage
        stages += [[], []] * (stage >= len(stages))
        stages[stage].append(gate)
    layers = [_layer(*pair, num_qubits) for pair in zip(stages[1::2], stages[2::2], strict=True)]
    return fixed_stage(num_qubits, stages[0]), layers


def _layer(turning: list[Gate], following: list[Gate], num_qubits: int) -> Layer:
    moved_to, signs, fixed = np.arange(2**num_qubits), dict[int, Array](), list[Gate]()
    for gate in turning:
        bits = [moved_to >> qubit & 1 for qubit in gate.qubits]
        if isinstance(gate, Rotation):
            signs[gate.source] = signs.get(gate.source, 0) + gate.scale * (0.5 - bits[0])
            continue
        assert isinstance(gate, Fixed)
        fixed.append(gate)
        images = abs(gate.matrix).argmax(axis=0)[sum(bit << at for at, bit in enumerate(bits))]
        for at, qubit in enumerate(gate.qubits):
            moved_to ^= (bits[at] ^ images >> at & 1) << qubit
    after = fixed_stage(num_qubits, fixed + following)
    return Layer(np.array(list(signs)), np.array(list(signs.values())), after)


@dataclass(frozen=True, eq=False)
class StatePolynomial:
    """Up to a global phase, the state at u is near Σ_α `coefficients[α]`·u^α."""

    coefficients: Array
    #: `Monomials.sizes` (2, degrees, layers, d) of the polynomial before each layer, and of the
    #: layer's phases.
    sizes: Array
    phase_sizes: Array

    @classmethod
    def expand(
        cls,
        start: CircuitStage,
        layers: Sequence[Layer],
        sources: Array,
        terms: Monomials,
        degree: int,
    ) -> StatePolynomial:
        """To `degree`, where each row of `sources` is a quadratic in u."""
        from .taylor_kernel import multiply_by_phase

        count = terms.starts[degree + 1]
        state = start.push(np.eye(1, layers[0].signs.shape[1], dtype=complex))
        sizes, phase_sizes = np.zeros((len(layers), 2, degree + 1, state.shape[1])), []
        for index, layer in enumerate(layers):
            phases = sources[layer.sources].T @ layer.signs
            # The mean over the state is a global phase, and only what is left has to be small.
            phases -= (phases @ abs(state[0]) ** 2)[:, None]
            own = terms.sizes(state)
            sizes[index, :, : own.shape[1]] = own
            phase_sizes.append(terms.sizes(phases))
            state *= np.exp(-1j * (sources[layer.sources, 0] @ layer.signs))
            state = np.pad(state, ((0, count - len(state)), (0, 0))) if not index else state
            for monomial in np.flatnonzero(phases[1:].any(axis=1)) + 1:
                quotients = np.arange(count)
                for variable in np.repeat(np.arange(terms.variables), terms.exponents[monomial]):
                    quotients = np.where(quotients < 0, -1, terms.quotients[variable, quotients])
                multiply_by_phase(state, quotients, phases[monomial], degree)
            state = np.ascontiguousarray(layer.after.push(state))
        return cls(state, np.moveaxis(sizes, 0, 2), np.moveaxis(np.array(phase_sizes), 0, 2))

    def remainder(self, in_l2: float, in_linf: float) -> float:
        """How far the state can be from the polynomial, for a u of at most these lengths.

        A layer multiplies the part of degree k by exp(−iφ₁ − iφ₂), cut off after degree p − k. What
        is cut off is at most the coefficient of t^(p−k+1) in exp((|φ₁| + 2|φ₂|)t + |φ₂|t²).
        """
        parts = scaled_sizes(self.sizes, in_l2, in_linf)
        _, first, second = scaled_sizes(self.phase_sizes, in_l2, in_linf)
        rate, earlier, term, lost = first + 2 * second, 0.0, 1.0, 0.0
        for order, part in enumerate(parts[::-1], 1):
            earlier, term = term, (rate * term + 2 * second * earlier) / order
            lost = lost + term * part
        return float(np.linalg.norm(lost, axis=1).sum())
