"""Qiskit's parameter expressions as trees.

`ParameterExpression.sympify` is no way in: it takes an arbitrary parameter for `x + 0*y`, and
minutes for a long sum. Nor may two long expressions be compared, since `==` multiplies them out.
"""

from __future__ import annotations

import cmath
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from qiskit.circuit import Parameter, ParameterExpression

from ..aer_private import expression_steps


class Sum(NamedTuple):
    """constant + Σ coefficient·term, over the pairs in `terms`. No term is itself a sum."""

    terms: tuple[tuple[float, Term], ...]
    constant: float


class Call(NamedTuple):
    """A function in `_FUNCTIONS` of its arguments."""

    function: str
    arguments: tuple[Sum, ...]


#: An integer is a variable, by its index.
Term: TypeAlias = int | Call

# By their names in Qiskit's text. Those that SymPy has no namesake of work on its formulas too.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "*": operator.mul,
    "/": operator.truediv,
    "**": operator.pow,
    "abs": abs,
    "conj": np.conjugate,
    "sign": np.sign,
    **{name: getattr(cmath, name) for name in ("sin", "cos", "tan", "asin", "acos", "atan")},
    **{name: getattr(cmath, name) for name in ("exp", "log")},
}
# The steps with two operands. An "r" in front exchanges them.
_BINARY = {
    **{"add": "+", "sub": "-", "mul": "*", "div": "/", "pow": "**"},
    **{"rsub": "-", "rdiv": "/", "rpow": "**"},
}
_TOKEN = re.compile(r"\*\*|[-+*/()]|[^-+*/()\s]+")
_PLAIN_NAME = re.compile(r"(?!(inf|NaN|i)$)[^\W\d][\w\[\]]*")


def read(expression: ParameterExpression, index: Mapping[Parameter, int]) -> Sum:
    """The tree of `expression`, in which each parameter is its entry in `index`."""
    if isinstance(expression, Parameter):
        return _single(index[expression])
    variables = {parameter.name: index[parameter] for parameter in expression.parameters}
    text = str(expression)
    try:
        # The text is far quicker to get than the steps. But a name such as "a-b" looks like
        # arithmetic in it, and both a/(-b)*c and a/-(b*c) are written "a/-b*c".
        if "/-" in text or not all(map(_PLAIN_NAME.fullmatch, variables)):
            return _from_steps(expression, index)
        return _Parser(text, variables).sum()
    except ArithmeticError:
        raise ValueError(
            f"The angle {excerpt(expression)} is complex or not finite; it must be real."
        ) from None


def excerpt(expression: ParameterExpression) -> str:
    """An expression's text, short enough for a message."""
    text = str(expression)
    return text if len(text) <= 200 else f"{text[:200]}…"


def _single(term: Term) -> Sum:
    return Sum(((1.0, term),), 0.0)


def _real(value: complex) -> float:
    if value.imag or not cmath.isfinite(value):
        raise ArithmeticError
    return float(value.real)


def _combination(parts: Iterable[tuple[float, Sum]]) -> Sum:
    coefficients: dict[Term, float] = {}
    constant = 0.0
    for factor, part in parts:
        constant += factor * part.constant
        for coefficient, term in part.terms:
            coefficients[term] = coefficients.get(term, 0.0) + factor * coefficient
    return Sum(tuple((_real(c), term) for term, c in coefficients.items() if c), _real(constant))


def _apply(function: str, *arguments: Sum) -> Sum:
    first, last = arguments[0], arguments[-1]
    if not first.terms and not last.terms:
        try:
            return Sum((), _real(_FUNCTIONS[function](*(each.constant for each in arguments))))
        except ValueError:
            raise ArithmeticError from None
    if function == "conj":
        return first
    if function == "*" and not first.terms:
        return _combination([(first.constant, last)])
    if function in ("*", "/") and not last.terms:
        return _combination([(_FUNCTIONS[function](1, last.constant), first)])
    return _single(Call(function, arguments))


def _from_steps(expression: ParameterExpression, index: Mapping[Parameter, int]) -> Sum:
    stack: list[Sum] = []
    for name, operands in expression_steps(expression):
        stack += [
            read(each, index) if isinstance(each, ParameterExpression) else Sum((), _real(each))
            for each in operands
        ]
        if name not in _BINARY:
            stack.append(_apply(name, stack.pop()))
            continue
        right, left = stack.pop(), stack.pop()
        if name.startswith("r"):
            left, right = right, left
        function = _BINARY[name]
        if function in "+-":
            stack.append(_combination([(1.0, left), (1.0 if function == "+" else -1.0, right)]))
        else:
            stack.append(_apply(function, left, right))
    return stack.pop()


class _Parser:
    """Recursive descent, with Python's precedence. A long sum adds no depth."""

    def __init__(self, text: str, variables: Mapping[str, int]) -> None:
        self._rest, self._variables = ["", *reversed(_TOKEN.findall(text))], variables

    def sum(self) -> Sum:
        parts = [(1.0, self._product())]
        while self._rest[-1] in ("+", "-"):
            parts.append((1.0 if self._rest.pop() == "+" else -1.0, self._product()))
        return _combination(parts) if len(parts) > 1 else parts[0][1]

    def _product(self) -> Sum:
        product = self._power()
        while self._rest[-1] in ("*", "/"):
            product = _apply(self._rest.pop(), product, self._power())
        return product

    def _power(self) -> Sum:
        token = self._rest.pop()
        if token == "-":
            return _combination([(-1.0, self._power())])
        if token == "(":
            base = self._enclosed()
        elif self._rest[-1] == "(":
            self._rest.pop()
            base = _apply(token, self._enclosed())
        elif token in self._variables:
            base = _single(self._variables[token])
        elif token.endswith("i"):
            raise ArithmeticError
        else:
            base = Sum((), _real(float(token)))
        return _apply(self._rest.pop(), base, self._power()) if self._rest[-1] == "**" else base

    def _enclosed(self) -> Sum:
        inner = self.sum()
        self._rest.pop()
        return inner


def variables_of(tree: Sum) -> Iterator[int]:
    """Each use of a variable, from left to right."""
    for _, term in tree.terms:
        if isinstance(term, Call):
            for argument in term.arguments:
                yield from variables_of(argument)
        else:
            yield term


def renumbered(tree: Sum, number: Mapping[int, int]) -> Sum:
    def convert(term: Term) -> Term:
        if isinstance(term, Call):
            return Call(term.function, tuple(renumbered(each, number) for each in term.arguments))
        return number[term]

    return Sum(tuple((c, convert(term)) for c, term in tree.terms), tree.constant)


def to_qiskit(tree: Sum, parameters: Sequence[Parameter]) -> Any:
    """The expression in which variable i is `parameters[i]`, or a number if it has none."""

    def convert(term: Term) -> Any:
        if not isinstance(term, Call):
            return parameters[term]
        arguments = [to_qiskit(each, parameters) for each in term.arguments]
        if len(arguments) > 1:
            return _FUNCTIONS[term.function](*arguments)
        return getattr(arguments[0], re.sub("^a(?=sin|cos|tan)", "arc", term.function))()

    return sum((coefficient * convert(term) for coefficient, term in tree.terms), tree.constant)


def to_sympy(tree: Sum, symbols: tuple[Any, ...]) -> Any:
    """The formula in which variable i is `symbols[i]`."""
    import sympy

    def number(value: float) -> Any:
        # A negative base has powers only to exponents that SymPy knows to be integers.
        return sympy.Integer(value) if value.is_integer() and abs(value) < 2**10 else value

    def convert(term: Term) -> Any:
        if not isinstance(term, Call):
            return symbols[term]
        function = getattr(sympy, term.function, _FUNCTIONS[term.function])
        return function(*(to_sympy(each, symbols) for each in term.arguments))

    return sympy.Add(number(tree.constant), *(number(c) * convert(t) for c, t in tree.terms))
