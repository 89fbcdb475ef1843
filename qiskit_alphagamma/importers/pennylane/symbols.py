"""Stand-ins for numbers, which record as Qiskit expressions what a QNode computes from them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import autoray
import numpy as np

from ...operators.arrays import Array


def _unary(function: Callable[[Any], Any]) -> Callable[[Symbol], Symbol]:
    return lambda self: Symbol(function(self.expression))


def _binary(function: Callable[[Any, Any], Any], *, reflected: bool = False) -> Any:
    def method(self: Symbol, other: Any) -> Any:
        if np.ndim(other):
            operands = np.array(self, object), np.asarray(other)
        else:
            operands = self.expression, plain(other)
        result = function(*operands[:: -1 if reflected else 1])
        return result if np.ndim(other) else Symbol(result)

    return method


class Symbol:
    """One real number. On an array of objects, NumPy's `sin` calls each one's `sin`, and so on."""

    shape: tuple[int, ...] = ()
    ndim = 0
    dtype = np.dtype(object)

    def __init__(self, expression: Any) -> None:
        self.expression = expression

    __add__ = __radd__ = _binary(operator.add)
    __mul__ = __rmul__ = _binary(operator.mul)
    __sub__, __rsub__ = _binary(operator.sub), _binary(operator.sub, reflected=True)
    __truediv__, __rtruediv__ = _binary(operator.truediv), _binary(operator.truediv, reflected=True)
    __pow__, __rpow__ = _binary(operator.pow), _binary(operator.pow, reflected=True)
    __neg__, __abs__ = _unary(operator.neg), _unary(abs)
    __pos__ = conjugate = _unary(operator.pos)
    sin, cos, tan, arcsin, arccos, arctan, exp, log = (
        _unary(operator.methodcaller(name))
        for name in ("sin", "cos", "tan", "arcsin", "arccos", "arctan", "exp", "log")
    )
    sqrt = _unary(lambda u: u**0.5)
    tanh = _unary(lambda u: 1 - 2 / ((2 * u).exp() + 1))

    def _refuse(self, *_: Any) -> NoReturn:
        raise TypeError(f"it compares {self.expression} or needs it as a plain number")

    # Equality too: by default it is False, and one branch of an `if` would be taken for all inputs.
    __bool__ = __float__ = __int__ = __complex__ = _refuse
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return str(self.expression)


# PennyLane picks the library for its mathematics by the type of the argument.
autoray.register_backend(Symbol, "numpy")


def symbols(parameters: Sequence[Any], shape: tuple[int, ...]) -> Array:
    """An array of objects with a symbol for each of Qiskit's `parameters`."""
    return np.array([Symbol(parameter) for parameter in parameters], object).reshape(shape)


def is_symbolic(value: Any) -> bool:
    return isinstance(value, Symbol) or (
        getattr(value, "dtype", None) == np.dtype(object)
        and any(isinstance(entry, Symbol) for entry in np.asarray(value).flat)
    )


def plain(value: Any) -> Any:
    """One number or symbol, in an array or not, as the number or expression that Qiskit takes."""
    value = value.item() if hasattr(value, "item") else value
    return value.expression if isinstance(value, Symbol) else value * 1.0
