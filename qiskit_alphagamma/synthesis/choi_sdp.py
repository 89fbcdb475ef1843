"""The Choi SDP, with a result that is exactly feasible and a bound that is checked here.

The symbols are those of "Where the reduction fails" in docs/theory-synthesis.md.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..operators.arrays import Array
from ..operators.tolerances import FLOOR_TOLERANCE
from .choi_map import ChoiMap
from .conic import solve_conic
from .povm import Solution, pack, success, unpack
from .samples import Margin

# A channel with this much floor to spare makes up a solver's shortfall at no visible cost.
_AMPLE = 1e-2


def lowest_floor(choi: ChoiMap, blocks: Array) -> float:
    """The least probability that the channel gives any class on any state."""
    return float(np.linalg.eigvalsh(choi.effects(blocks)).min())


def value_of(goal: Array | Margin, effects: Array) -> float:
    """The objective, where an array holds the class operators."""
    return goal.value(effects) if isinstance(goal, Margin) else success(goal, effects)


def solve_choi(
    choi: ChoiMap,
    goal: Array | Margin,
    floor: float | None,
    solver: str,
    *,
    real: bool = False,
) -> Solution:
    """The best channel whose floor is near `floor`; `raised_to` makes up what it lacks."""
    answer = solve_conic(choi, goal, floor, solver, real)
    if isinstance(goal, Margin):
        assert answer.rivals is not None
        constant, slopes = goal.majorant(answer.rivals)
    else:
        constant, slopes = 0.0, goal
    # For Z_k ⪰ 0, adding Tr[Z_k (M_k − floor)] can only raise a feasible channel's objective.
    constant -= (floor or 0.0) * float(np.einsum("kaa->", answer.floor_duals).real)
    bound = constant + choi.bound(slopes + answer.floor_duals, answer.trace_dual)
    return Solution(answer.blocks, value_of(goal, choi.effects(answer.blocks)), bound)


def raised_to(choi: ChoiMap, blocks: Array, floor: float, fairest: Callable[[], Array]) -> Array:
    """`blocks`, mixed with just enough of a channel with a higher floor to reach `floor`."""
    reached = lowest_floor(choi, blocks)
    if reached >= floor - FLOOR_TOLERANCE:
        return blocks
    spare = choi.depolarizing()
    if lowest_floor(choi, spare) < floor + _AMPLE:
        spare = fairest()
    share = (floor - reached) / max(lowest_floor(choi, spare) - reached, floor - reached)
    return (1 - share) * blocks + share * spare


def fairest_channel(choi: ChoiMap, solver: str) -> Array:
    """The blocks of the channel with the highest floor."""
    depolarizing = choi.depolarizing()
    if lowest_floor(choi, depolarizing) >= 1 / choi.num_classes - FLOOR_TOLERANCE:
        return depolarizing
    if choi.effect_dim > choi.input_dim:
        found = solve_conic(choi, None, None, solver).blocks
        return max(depolarizing, found, key=lambda blocks: lowest_floor(choi, blocks))
    # With nothing else to read, a channel that ignores its input does as well as any.
    constant = ChoiMap(choi.gains, 1)
    state = solve_conic(constant, None, None, solver).blocks
    # Where all classes can tie, they must do so to rounding and not to the solver's accuracy.
    misses = 1 / choi.num_classes - constant.effects(state).real.ravel()
    rows = pack(choi.gains).reshape(choi.num_classes, -1)
    change = unpack(np.linalg.lstsq(rows, misses)[0].reshape(state.shape), real=False)
    candidates = state, constant.repaired(state + change)
    best = max(candidates, key=lambda blocks: lowest_floor(constant, blocks))
    return np.kron(np.eye(choi.input_dim), best)
