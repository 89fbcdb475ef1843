"""One call of a CVXPY solver on a Choi SDP. Its status and value are not trusted.

The symbols are those of "Where the reduction fails" in docs/theory-synthesis.md.
"""

from __future__ import annotations

import importlib
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..operators.arrays import Array, chunks
from ..operators.states import density_matrices
from .choi_map import ChoiMap
from .povm import pack, positive_part, unpack
from .samples import Margin

#: The solvers that can be named, with settings that leave room below a gap of 1e-6.
SOLVERS: dict[str, dict[str, float]] = {
    "SCS": {"eps_abs": 1e-9, "eps_rel": 1e-9, "max_iters": 20_000, "scale": 0.01},
    "CLARABEL": {},
    "MOSEK": {},
}
# On cones up to this size, an interior-point method takes over after so many steps of SCS.
_MAX_INTERIOR_DIM = 16
_PATIENCE = 1500


@dataclass(frozen=True, eq=False)
class Answer:
    """A solver's Choi `blocks`, repaired to a channel, and its multipliers."""

    blocks: Array
    #: For trace preservation.
    trace_dual: Array
    #: For the floors: positive operators (K, D, D).
    floor_duals: Array
    #: For the margin objective: each sample's distribution over the classes.
    rivals: Array | None


def solve_conic(
    choi: ChoiMap,
    goal: Array | Margin | None,
    floor: float | None,
    solver: str,
    real: bool = False,
) -> Answer:
    """Maximise Σ_k Tr[goal_k M_k], a margin, or (for None) the floor itself.

    Each M_k must lie above the floor, unless that is None. Hermitian matrices are packed as real
    ones, so that every multiplier has a plain meaning; with `real` data, half of that is enough.
    """
    import cvxpy as cp

    count, size, _ = choi.shape
    blocks = [cp.Variable((size, size), symmetric=real) for _ in range(count)]
    unknown = cp.hstack([cp.vec(block, order="C") for block in blocks])
    preserving = choi.trace().matrix(0) @ unknown == np.eye(choi.input_dim).ravel()
    constraints = [preserving, *(_positive(block, real) for block in blocks)]

    level: Any = cp.Variable() if goal is None else floor
    floors = []
    for k in range(choi.num_classes if level is not None else 0):
        effect = cp.reshape(choi.matrix(k) @ unknown, (choi.effect_dim,) * 2, order="C")
        floors.append(_positive(effect - level * np.eye(choi.effect_dim), real))

    hinge = None
    if isinstance(goal, Margin):
        probabilities = _probabilities(choi, goal, unknown, constraints)
        losses = cp.Variable(len(goal.own))
        allowed = losses + cp.sum(cp.multiply(goal.own, probabilities), axis=1)
        hinge = goal.thresholds + probabilities <= cp.vstack([allowed] * choi.num_classes).T
        constraints.append(hinge)
        objective = -goal.samples.weights @ losses
    else:
        objective = level if goal is None else pack(choi.costs(goal)).ravel() @ unknown
    problem = cp.Problem(cp.Maximize(objective), constraints + floors)
    if solver == "auto" and max(size, choi.effect_dim) <= _MAX_INTERIOR_DIM:
        # SCS is usually the quicker, but crawls where the feasible set is thin.
        _run(problem, "SCS", max_iters=_PATIENCE)
        if problem.status != cp.OPTIMAL:
            try:
                _run(problem, "CLARABEL")
            except RuntimeError:
                # It gives up on a badly scaled problem, where SCS still returns a point.
                _run(problem, "SCS")
    else:
        _run(problem, "SCS" if solver == "auto" else solver)
    if problem.status not in cp.settings.SOLUTION_PRESENT:
        raise RuntimeError(
            f"The Choi SDP ended with status {problem.status!r}: try another solver."
        )

    floor_duals = np.zeros((choi.num_classes, choi.effect_dim, choi.effect_dim), complex)
    for k, constraint in enumerate(floors):
        floor_duals[k] = _multiplier(constraint.dual_value, real)
    rivals = None
    if hinge is not None:
        rivals = np.maximum(hinge.dual_value, np.finfo(float).tiny)
        rivals /= rivals.sum(axis=1, keepdims=True)
    return Answer(
        choi.repaired(unpack(np.stack([block.value for block in blocks]), real)),
        unpack(preserving.dual_value.reshape(choi.input_dim, -1), real),
        floor_duals,
        rivals,
    )


def _positive(packed: Any, real: bool) -> Any:
    import cvxpy as cp

    even, odd = (packed + packed.T) / 2, (packed - packed.T) / 2
    return (even if real else cp.bmat([[even, -odd], [odd, even]])) >> 0


def _multiplier(dual: Array, real: bool) -> Array:
    """The positive multiplier of a Hermitian matrix, from that of its real form."""
    if not real:
        (upper_left, upper_right), (lower_left, lower_right) = (
            np.hsplit(half, 2) for half in np.vsplit(dual, 2)
        )
        dual = upper_left + lower_right + 1j * (lower_left - upper_right)
    return positive_part(dual)


def _probabilities(choi: ChoiMap, margin: Margin, unknown: Any, constraints: list[Any]) -> Any:
    """Tr[M_k ρ_i] as an expression (N, K), through the effects if they have fewer entries."""
    import cvxpy as cp

    states, classes = margin.samples.states, range(choi.num_classes)
    pieces = (density_matrices(states[rows]) for rows in chunks(len(states), choi.effect_dim**2))
    if choi.effect_dim**2 >= unknown.size:
        matrix = np.concatenate([choi.sample_matrix(piece) for piece in pieces])
        return cp.vstack([matrix[:, k] @ unknown for k in classes]).T
    effects = cp.Variable((choi.effect_dim**2, choi.num_classes))
    constraints.extend(effects[:, k] == choi.matrix(k) @ unknown for k in classes)
    return np.concatenate([pack(piece).reshape(len(piece), -1) for piece in pieces]) @ effects


def _run(problem: Any, solver: str, **settings: float) -> None:
    import cvxpy as cp

    refusals = _mosek_errors() if solver == "MOSEK" else ()
    try:
        with warnings.catch_warnings():
            # Accuracy is judged afterwards, by the duality gap.
            warnings.filterwarnings("ignore", "Solution may be inaccurate")
            problem.solve(solver=solver, **(SOLVERS[solver] | settings))
    except refusals as error:
        raise ValueError(
            'solver="MOSEK" cannot run; it needs a valid MOSEK licence. Install one, or use '
            f'solver="auto" or "SCS", which need none. MOSEK said: {error}'
        ) from error
    except cp.SolverError as error:
        raise RuntimeError(f"{solver} failed on the Choi SDP: try another solver.") from error


def _mosek_errors() -> tuple[type[Exception], ...]:
    try:
        return (importlib.import_module("mosek").Error,)
    except ImportError as error:
        raise ValueError(
            'solver="MOSEK" needs the mosek package and a licence for it. Install the "mosek" '
            'extra, or use solver="auto" or "SCS".'
        ) from error
