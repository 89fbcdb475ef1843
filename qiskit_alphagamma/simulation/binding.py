"""The check that an angle, as compiled or saved, is the one that Qiskit binds."""

from collections.abc import Mapping

import numpy as np
from qiskit.circuit import Parameter, ParameterExpression

from ..operators.arrays import Array
from .expressions import excerpt

# Between them, these ranges meet the domain of acos, of log, and of their shifts and negatives.
_RANGES = ((0.05, 0.95), (-0.95, 0.95), (-0.95, -0.05), (1.05, 3.0))
_TOLERANCE = 1e-10
# A relative change of the variables that is far above rounding error.
_NUDGE = 1e-12


def probe_values(count: int) -> Array:
    """Rows of generic values for `count` variables."""
    low, high = np.transpose(_RANGES)[:, :, None]
    return np.random.default_rng(0).uniform(low, high, (len(_RANGES), count))


def bound_values(
    expression: ParameterExpression, index: Mapping[Parameter, int], probes: Array
) -> Array:
    """Qiskit's value at each row of `probes`; NaN where it has no real one."""
    parameters = list(expression.parameters)
    values = np.full(len(probes), np.nan)
    for i, row in enumerate(probes[:, [index[parameter] for parameter in parameters]].tolist()):
        try:
            value = expression.bind_all(dict(zip(parameters, row, strict=True)))
        except (ArithmeticError, RuntimeError, TypeError):
            continue
        if not value.imag:
            values[i] = value.real
    return values


def require_binding(
    expression: ParameterExpression, index: Mapping[Parameter, int], probes: Array, found: Array
) -> None:
    """Refuse `expression` unless it has the values `found` at `probes`, where both are finite."""
    expected = bound_values(expression, index, probes)
    with np.errstate(invalid="ignore"):
        excess = abs(found - expected) - _TOLERANCE * (1 + abs(expected))
    suspect = np.isfinite(excess) & (excess > 0)
    if suspect.any():
        # Where the formula magnifies rounding errors, two right evaluations differ.
        nudged = probes * (1 + _NUDGE * probe_values(probes.shape[1])[::-1])
        drift = bound_values(expression, index, nudged)[suspect] - expected[suspect]
        suspect[suspect] = excess[suspect] > abs(drift)
    if suspect.any():
        row = suspect.argmax()
        raise ValueError(
            f"The angle {excerpt(expression)} was read as {found[row]:.12g} at a point where "
            f"Qiskit binds it to {expected[row]:.12g}. Write the formula another way."
        )
