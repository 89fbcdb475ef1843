"""Checks of scalar arguments, with errors that name the argument, its range and its value."""

import math
import numbers
import os
import secrets
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, TypeVar

Option = TypeVar("Option")


def _scalar(value: Any) -> Any:
    """The Python value in an array of no dimensions, be it NumPy's, JAX's or PyTorch's."""
    return value.item() if getattr(value, "ndim", None) == 0 else value


def check_number(
    name: str,
    value: Any,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    open_low: bool = False,
    open_high: bool = False,
) -> float:
    """Return `value` as a finite float between `low` and `high`."""
    value = _scalar(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a real number, got {value!r}.")
    number = float(value)
    open_low, open_high = open_low or math.isinf(low), open_high or math.isinf(high)
    above = number > low if open_low else number >= low
    below = number < high if open_high else number <= high
    if not (above and below):
        interval = f"{'(' if open_low else '['}{low:g}, {high:g}{')' if open_high else ']'}"
        raise ValueError(f"{name}={number} is out of range: choose a number in {interval}.")
    return number


def check_integer(name: str, value: Any, low: int = 0, high: float = math.inf) -> int:
    """Return `value` as an int between `low` and `high`, both included."""
    value = _scalar(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, got {value!r}.")
    if not low <= int(value) <= high:
        allowed = f"at least {low}" if math.isinf(high) else f"from {low} to {high}"
        raise ValueError(f"{name}={value} is out of range: choose an integer {allowed}.")
    return int(value)


def check_share(name: str, value: Any) -> float:
    """Return `value` as a float strictly between 0 and 1."""
    return check_number(name, value, 0, 1, open_low=True, open_high=True)


def check_seed(seed: Any) -> int:
    """Return `seed` as an int, or a fresh one for None."""
    return secrets.randbits(32) if seed is None else check_integer("seed", seed)


def check_path(path: Any, usage: str) -> Path:
    """Return `path` with any ~ expanded. `usage` shows the right call."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a string or a Path, got {type(path).__name__}. {usage}")
    return Path(path).expanduser()


def check_option(name: str, value: Option, options: Collection[Any]) -> Option:
    """Return `value` if it is one of `options`."""
    if not any(isinstance(value, type(option)) and value == option for option in options):
        listed = ", ".join(map(repr, options))
        raise ValueError(f"{name}={value!r} is not an option: choose one of {listed}.")
    return value


def check_qubits(name: str, value: Any, num_qubits: float = math.inf) -> tuple[int, ...]:
    """Return one qubit index, or several, as a tuple of distinct indices below `num_qubits`."""
    indices = list(value) if isinstance(_scalar(value), Iterable) else [value]
    qubits = tuple(
        check_integer(f"{name}[{i}]", q, 0, num_qubits - 1) for i, q in enumerate(indices)
    )
    if not qubits or len(set(qubits)) != len(qubits):
        raise ValueError(f"{name}={list(qubits)} must list at least one qubit, each only once.")
    return qubits
