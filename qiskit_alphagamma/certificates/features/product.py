"""Radii for encodings that give each qubit its own features, before any gate joins the qubits.

A probability is then multilinear in the qubits' Bloch vectors, with coefficients that are read once
from the effects.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from ...classifiers.model import Model
from ...encodings.circuit import CircuitEncoding
from ...operators.arrays import Array
from ...operators.states import PAULIS
from ...operators.tolerances import ROUNDING
from ...simulation.gates import Gate, Noise, Rotation
from .angle_series import AngleSeries
from .bound_gates import bound_gates, fixed_stage
from .chebyshev import interpolate, lebesgue_constants
from .interpolation import plan_grid
from .lattice import AXIS_OPERATIONS, Axis, Surrogate
from .lattice_search import lattice_radius
from .polytopes import has_clusters, slack_of, transform_axes
from .regions import OUTWARD, Extent
from .sample import Method, Sample

# The effects are written out in up to this many numbers, which take 64 MB.
_MAX_ENTRIES = 2**22
_MAX_FEATURES_ON_A_QUBIT = 6
# Nodes for the features of one qubit.
_MAX_NODES = 2**12
# The most control points for one qubit, and the operations that each takes.
_MAX_VERTICES, _POINT_OPERATIONS = 2**18, 70
# The error of a Bloch vector for each gate on its qubit.
_GATE_ROUNDING = 2.0**-48
# A direction in which a Bloch vector moves less than this is dropped.
_FLAT = 1e-12
# Row a is the Pauli matrix σ_a, flattened by rows.
_PAULIS = PAULIS.reshape(4, 4)


@dataclass(frozen=True, eq=False)
class BlochSurrogate(Surrogate):
    """Each axis is a qubit, and its vector is a polynomial in its group of features."""

    groups: list[Array]
    #: For each qubit, the coefficients (*counts, n) of its vector.
    coefficients: list[Array]

    @property
    def num_features(self) -> int:
        return sum(map(len, self.groups))

    @property
    def num_dimensions(self) -> int:
        return sum(min(len(group), 2) for group in self.groups)

    def axes(self, extent: Extent, cells: int, operations: float) -> tuple[list[Axis], float]:
        axes, spent = [], AXIS_OPERATIONS * self.num_features
        most = min(0.25 * operations / len(self.groups) / _POINT_OPERATIONS, _MAX_VERTICES)
        for group, terms in zip(self.groups, self.coefficients, strict=True):
            # The search of clusters is hardly slowed by their size.
            is_clustered = len(group) > 1 and has_clusters(len(self.groups))
            own_cells = 2 * cells if is_clustered and extent.semi_axes is not None else cells
            own_cells = min(own_cells, max(1, int(max(most, 1) ** (1 / len(group))) - 2))
            curves = [self.spline(extent, feature, own_cells) for feature in group]
            vertices = transform_axes(terms, [curve.basis for curve in curves])
            sizes = [abs(curve.basis).max(axis=0) for curve in curves]
            slack = slack_of(terms, sizes, [curve.slack for curve in curves])
            vertices = vertices.reshape(len(slack), -1).T
            vertices[:, 0], slack[0] = 1, 0
            axes.append(self.axis(extent, group, curves, vertices, slack))
            spent += _POINT_OPERATIONS * len(vertices)
        return axes, spent


class ProductBounds(Method):
    """`chains` hold the gates on each qubit that takes features, and `rest` all the others."""

    def __init__(
        self,
        model: Model,
        encoding: CircuitEncoding,
        series: AngleSeries,
        chains: list[list[Gate]],
        rest: list[Gate],
    ) -> None:
        self._model, self._series, self._rest = model, series, rest
        self._sources = partial(encoding.angles.row_values, weights=encoding.own(model.weights))
        self._chains = [[_on_bloch_vectors(gate) for gate in chain] for chain in chains]
        self._groups = [np.array(sorted(_features(chain, series)), int) for chain in chains]

    @classmethod
    def of(
        cls, model: Model, encoding: CircuitEncoding, series: AngleSeries
    ) -> ProductBounds | None:
        """None where the encoding is no such product, or too wide."""
        if not model.holds_states or model.num_classes * 4**encoding.num_qubits > _MAX_ENTRIES:
            return None
        chains: list[list[Gate]] = [[] for _ in range(encoding.num_qubits)]
        joined, rest = set[int](), list[Gate]()
        for gate in bound_gates(encoding, model.weights):
            if len(gate.qubits) == 1 and gate.qubits[0] not in joined:
                chains[gate.qubits[0]].append(gate)
            elif isinstance(gate, Rotation):
                return None
            else:
                joined.update(gate.qubits)
                rest.append(gate)
        sizes = [len(_features(chain, series)) for chain in chains]
        if sum(sizes) > len(series.features) or max(sizes) > _MAX_FEATURES_ON_A_QUBIT:
            return None
        return cls(model, encoding, series, chains, rest)

    @cached_property
    def _tensor(self) -> Array:
        """Tr[M_k σ_a ⊗ σ_b ⊗ …]/2ⁿ at [a, b, …, k], from qubit 0 up."""
        width = len(self._chains)
        effects = fixed_stage(width, self._rest).pull_back(self._model.effects)
        entries = effects.matrices.reshape(-1, *[2] * (2 * width))
        paired = [axis for qubit in range(width) for axis in (width - qubit, 2 * width - qubit)]
        entries = entries.transpose(*paired, 0).reshape(*[4] * width, -1)
        return np.moveaxis(transform_axes(entries, [_PAULIS.conj() / 2] * width).real, 0, -1).copy()

    def _vectors(self, qubit: int, points: Array) -> Array:
        """The rows (1, Bloch vector) of `qubit`."""
        sources, vectors = self._sources(points), np.tile([1.0, 0, 0, 1], (len(points), 1))
        for gate in self._chains[qubit]:
            if isinstance(gate, Rotation):
                plane = vectors[:, 1] + 1j * vectors[:, 2]
                plane *= np.exp(1j * gate.scale * sources[:, gate.source])
                vectors[:, 1], vectors[:, 2] = plane.real, plane.imag
            else:
                vectors = vectors @ gate.T
        return vectors

    def radius(self, sample: Sample, operations: float) -> float:
        # A ball takes a fine lattice, and so many control points where a qubit has many features.
        points = sum(8 ** len(group) for group in self._groups)
        is_ball = sample.extent(sample.goal).semi_axes is not None
        if operations < 30 * self._tensor.size + is_ball * min(500 * points, 1e7):
            return sample.radius
        grid = plan_grid(sample, self._series, self._groups, lambda _: _MAX_NODES)
        if grid is None or (grid.counts == 1).all():
            return sample.radius
        bases, groups, coefficients, moved = [], [], [], grid.rounding
        for qubit, group in enumerate(self._groups):
            group = group[grid.counts[group] > 1]
            counts, vectors = grid.counts[group], partial(self._vectors, qubit)
            terms = np.moveaxis(interpolate(vectors, grid.centre, grid.half, group, counts), 0, -1)
            basis, terms, dropped = _principal_axes(terms)
            noise = grid.rounding + _GATE_ROUNDING * (len(self._chains[qubit]) + counts.sum())
            error = grid.errors[qubit] * OUTWARD + noise * lebesgue_constants(counts).prod()
            moved += error + dropped
            bases.append(basis)
            if len(group):
                groups.append(group)
                coefficients.append(terms)
        tensors = transform_axes(self._tensor, bases)
        tensors = tensors.reshape(len(tensors), *(terms.shape[-1] for terms in coefficients))
        surrogate = BlochSurrogate(
            tensors, grid.centre, grid.half, grid.counts, groups, coefficients
        )
        # Each qubit's matrix is off by a traceless one, and the trace norm of a product multiplies.
        lead_errors = sample.spreads / 2 * np.expm1(moved) + 4 * ROUNDING * np.exp(moved)
        left = operations - 4 * self._tensor.size
        return lattice_radius(sample, surrogate, lambda _: lead_errors, grid.budget, left)


def _features(chain: list[Gate], series: AngleSeries) -> set[int]:
    turned = (gate for gate in chain if isinstance(gate, Rotation))
    return set().union(*(series.features_of[gate.source] for gate in turned))


def _on_bloch_vectors(gate: Gate) -> Rotation | Array:
    """A constant gate as a matrix on (1, Bloch vector)."""
    if isinstance(gate, Rotation):
        return gate
    # Qiskit's superoperators act on matrices flattened by columns.
    matrix = gate.matrix if isinstance(gate, Noise) else np.kron(gate.matrix.conj(), gate.matrix)
    return (_PAULIS @ matrix @ _PAULIS.conj().T).real / 2


def _principal_axes(terms: Array) -> tuple[Array, Array, float]:
    """The coefficients (…, 4) of a vector (1, b), in a basis of the directions in which it moves.

    That is the basis (n, 4), the new coefficients (…, n), and the most by which b then differs.
    """
    flat = terms.reshape(-1, 4)
    changes = flat[1:, 1:]
    directions = np.linalg.svd(np.vstack([changes, np.zeros((3, 3))]), full_matrices=False)[2]
    along = changes @ directions.T
    sizes = abs(along).sum(axis=0)
    kept = sizes > _FLAT
    basis, rotated = np.zeros((1 + kept.sum(), 4)), np.zeros((len(flat), 1 + kept.sum()))
    basis[0], basis[1:, 1:] = [1, *flat[0, 1:]], directions[kept]
    rotated[0, 0], rotated[1:, 1:] = 1, along[:, kept]
    dropped = sizes[~kept].sum() + _GATE_ROUNDING * sizes.sum()
    return basis, rotated.reshape(*terms.shape[:-1], -1), float(dropped)
