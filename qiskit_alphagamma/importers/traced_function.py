"""What a function of an array does, found by running it on a stand-in that records each operation.

Probes alone could not show that a function is affine: it may bend where none of them lies.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ..encodings.preprocessing import Preprocessing

# The stand-in's number of samples. A function that uses it as a number fails the later probes.
_ROWS = 7919


def trace(function: Callable[[Any], Any], width: int) -> Preprocessing:
    """`function` on `width` features. Raises what it raises, or TypeError with the operation."""
    result = function(_Traced(Preprocessing.scaling(width)))
    if not isinstance(result, _Traced):
        raise TypeError(f"it returns {type(result).__name__}")
    return result.done


class _Traced(NDArrayOperatorsMixin):
    """Stands for the array (samples, features) that `done` makes of the inputs."""

    ndim, dtype = 2, np.dtype(float)

    def __init__(self, done: Preprocessing) -> None:
        self.done, self.shape = done, (_ROWS, done.num_outputs)

    def __len__(self) -> int:
        return _ROWS

    def __array__(self, *args: Any, **kwargs: Any) -> Any:
        raise TypeError("it reads the values of X, or combines X with itself")

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"it uses X.{name}")

    def _scaled(self, factors: Any = 1.0, offset: Any = 0.0) -> _Traced:
        step = Preprocessing.scaling(self.shape[1], self._row(factors), self._row(offset))
        return _Traced(self.done.then(step))

    def _row(self, constant: Any) -> Any:
        """`constant` as one number for each feature."""
        return np.broadcast_to(np.asarray(constant, float), (1, self.shape[1]))[0]

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        is_left = operands[0] is self
        other, sign = operands[is_left - 2] if len(operands) > 1 else None, 2 * is_left - 1
        rules: dict[Any, Callable[[], _Traced]] = {
            np.add: lambda: self._scaled(1, other),
            np.subtract: lambda: self._scaled(sign, -sign * self._row(other)),
            np.multiply: lambda: self._scaled(other),
            np.negative: lambda: self._scaled(-1),
            np.deg2rad: lambda: self._scaled(np.pi / 180),
            np.radians: lambda: self._scaled(np.pi / 180),
            np.maximum: lambda: self.clip(other, None),
            np.minimum: lambda: self.clip(None, other),
        }
        if is_left:
            rules[np.divide] = lambda: self._scaled(1 / self._row(other))
            rules[np.matmul] = lambda: self.dot(other)
        if "out" in options:
            raise TypeError("it changes an array in place; write X = X / 2 for X /= 2")
        if method != "__call__" or ufunc not in rules or options:
            raise TypeError(f"it applies {ufunc.__name__}")
        return rules[ufunc]()

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function not in (np.clip, np.reshape, np.dot, np.copy, np.pad) or args[0] is not self:
            raise TypeError(f"it applies {function.__name__}")
        return getattr(self, function.__name__)(*args[1:], **options)

    def __getitem__(self, key: Any) -> _Traced:
        if not (isinstance(key, tuple) and len(key) == 2 and key[0] in (slice(None), ...)):
            raise TypeError(f"it takes X[{key!r}], which is not of the form X[:, columns]")
        columns = np.atleast_1d(np.arange(self.shape[1])[key[1]])
        return _Traced(self.done.then(Preprocessing.selection(self.shape[1], columns)))

    def clip(self, min: Any = None, max: Any = None, a_min: Any = None, a_max: Any = None) -> Any:
        ends = a_min if min is None else min, a_max if max is None else max
        return _Traced(self.done.then_clip(*(None if e is None else self._row(e) for e in ends)))

    def dot(self, matrix: Any) -> _Traced:
        return _Traced(self.done.then(Preprocessing.affine(np.atleast_2d(np.asarray(matrix).T))))

    def pad(self, pad_width: Any, mode: str = "constant", constant_values: float = 0) -> _Traced:
        if mode != "constant" or np.shape(pad_width) != (2, 2) or any(pad_width[0]):
            raise TypeError("it pads with other than constant columns")
        width, (before, after) = self.shape[1], pad_width[1]
        columns = np.pad(np.arange(width), (before, after))
        is_kept = np.pad(np.ones(width), (before, after))
        return self[:, columns]._scaled(is_kept, constant_values * (1 - is_kept))

    def reshape(self, *shape: Any) -> _Traced:
        if np.ravel(shape).tolist() not in ([_ROWS, -1], [-1, self.shape[1]], list(self.shape)):
            raise TypeError("it reshapes X to other than one row for each sample")
        return self

    def astype(self, dtype: Any, copy: bool = True) -> _Traced:
        if np.dtype(dtype) != self.dtype:
            raise TypeError(f"it rounds X to {np.dtype(dtype)}")
        return self

    def copy(self) -> _Traced:
        return self
