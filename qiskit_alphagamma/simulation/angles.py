"""Gate angles compiled once from Qiskit expressions to NumPy.

Every angle is `scale·source + shift`. A source is a feature, a weight, or a nonlinear formula of
them. Formulas that differ only in their variables share a template, evaluated for all at once.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from qiskit.circuit import Parameter, ParameterExpression

from ..operators.arrays import Array


class Angle(NamedTuple):
    source: int
    scale: float
    shift: float


class SourceGradient(NamedTuple):
    """Derivatives in the per-sample sources (N, R), and summed over samples in the shared ones."""

    rows: Array
    shared: Array


@dataclass(frozen=True, eq=False)
class Template:
    """A SymPy `formula` in `symbols`, which gives the consecutive sources in `sources`.

    `variables[a, j]` is what symbol a stands for in source j: an index into (features, weights).
    """

    formula: Any
    symbols: tuple[Any, ...]
    variables: Array
    sources: slice

    def evaluate(self, variables: Array) -> Array:
        value = _compiled(self.formula, self.symbols)[0]
        return value(*variables[:, self.variables].swapaxes(0, 1))

    def accumulate(self, variables: Array, upstream: Array, gradient: Array) -> None:
        """Add the chain rule's terms for `upstream` (N, sources) to `gradient` (N, variables)."""
        arguments = variables[:, self.variables].swapaxes(0, 1)
        partials = _compiled(self.formula, self.symbols)[1](*arguments)
        starts = np.arange(0, gradient.size, gradient.shape[1])[:, None]
        for columns, partial in zip(self.variables, partials, strict=True):
            cells, terms = (starts + columns).ravel(), (upstream * partial).ravel()
            gradient += np.bincount(cells, terms, gradient.size).reshape(gradient.shape)


@cache
def _compiled(formula: Any, symbols: tuple[Any, ...]) -> tuple[Callable[..., Array], ...]:
    import sympy

    # Angles are real wherever they are defined, which SymPy does not know of log(x) or 1/x. With
    # |u| as u·sign(u), and each sign held constant, it need not: a jump has no slope to follow.
    smooth = formula.replace(sympy.Abs, lambda u: u * sympy.sign(u, evaluate=False))
    smooth = smooth.replace(sympy.conjugate, sympy.Id).replace(sympy.re, sympy.Id)
    held = {sympy.Dummy(): jump for jump in smooth.atoms(sympy.sign)}
    smooth = smooth.xreplace({jump: name for name, jump in held.items()})
    partials = sympy.Tuple(*(smooth.diff(symbol).xreplace(held) for symbol in symbols))
    # Constants are printed to their own precision, which is two digits short of a double's.
    precise = (
        f.xreplace({c: sympy.Float(c, 17) for c in f.atoms(sympy.Float)})
        for f in (formula, partials)
    )
    return tuple(sympy.lambdify(symbols, f, "numpy") for f in precise)


@cache
def _partial_functions(formula: Any) -> list[Any]:
    """The parts of `formula` that are not defined for all arguments."""
    import sympy

    parts = formula.atoms(sympy.acos, sympy.asin, sympy.log, sympy.Pow)
    return [p for p in parts if not (p.is_Pow and p.exp.is_Integer and p.exp.is_positive)]


def _affine(expression: ParameterExpression) -> tuple[Parameter, float, float] | None:
    """(parameter, scale, shift), where that is all there is to `expression`."""
    if len(expression.parameters) > 1:
        return None
    (parameter,) = expression.parameters
    if expression.is_symbol():
        return parameter, 1.0, 0.0
    # Only arithmetic is left once the name is gone: functions may have a constant slope, yet not
    # be defined everywhere.
    if set(str(expression).replace(parameter.name, "")) - set("0123456789e.+-*/() "):
        return None
    slope = expression.gradient(parameter)
    if isinstance(slope, ParameterExpression | complex):
        return None
    shift = expression.bind_all({parameter: 0.0})
    return (parameter, float(slope), float(shift)) if np.isfinite([slope, shift]).all() else None


def _formula(expression: ParameterExpression) -> tuple[Any, tuple[Parameter, ...], float, float]:
    """(formula in v0, v1, …, the parameters that these stand for, scale, shift)."""
    import sympy

    named = {parameter.name: parameter for parameter in expression.parameters}
    whole = expression.sympify()
    found = dict.fromkeys(node for node in sympy.preorder_traversal(whole) if node.is_Symbol)
    whole = whole.xreplace(dict(zip(found, _symbols(len(found)), strict=True)))
    if whole.has(sympy.I, sympy.nan, sympy.oo, -sympy.oo, sympy.zoo):
        raise ValueError(f"The angle {expression} is complex or not finite; it must be real.")
    shift, rest = whole.as_coeff_Add()
    scale, formula = rest.as_coeff_Mul()
    parameters = tuple(named[symbol.name] for symbol in found) or (min(named.items())[1],)
    return formula, parameters, float(scale), float(shift)


def _symbols(count: int) -> tuple[Any, ...]:
    import sympy

    return tuple(sympy.symbols(f"v:{count}", real=True))


class Angles:
    """The sources of a circuit's angles.

    Sources are numbered: features, formulas with a feature in them (these `num_row_sources` vary
    by sample), weights, formulas of weights alone.
    """

    def __init__(
        self,
        expressions: Iterable[ParameterExpression],
        features: Sequence[Parameter],
        weights: Sequence[Parameter],
    ) -> None:
        self.num_features, self.num_weights = len(features), len(weights)
        variable = {parameter: i for i, parameter in enumerate([*features, *weights])}
        # An angle is first keyed by (formula or None, its variables).
        keyed: list[tuple[tuple[Any, tuple[int, ...]], float, float]] = []
        for expression in expressions:
            if affine := _affine(expression):
                keyed.append(((None, (variable[affine[0]],)), *affine[1:]))
            else:
                formula, parameters, scale, shift = _formula(expression)
                keyed.append(((formula, tuple(variable[p] for p in parameters)), scale, shift))

        self._source: dict[tuple[Any, tuple[int, ...]], int] = {}
        formulas = dict.fromkeys(key for key, _, _ in keyed if key[0] is not None)
        per_sample = [key for key in formulas if min(key[1]) < len(features)]
        shared = [key for key in formulas if min(key[1]) >= len(features)]
        self.row_templates = self._number(range(len(features)), per_sample)
        self.num_row_sources = len(self._source)
        self.shared_templates = self._number(range(len(features), len(variable)), shared)
        self.num_sources = len(self._source)
        #: One for each of `expressions`, in their order.
        self.angles = [Angle(self._source[key], scale, shift) for key, scale, shift in keyed]

    def _number(self, plain: range, keys: list[tuple[Any, tuple[int, ...]]]) -> list[Template]:
        for index in plain:
            self._source[None, (index,)] = len(self._source)
        uses: dict[Any, list[tuple[int, ...]]] = {}
        for formula, variables in keys:
            uses.setdefault(formula, []).append(variables)
        templates = []
        for formula, rows in uses.items():
            start = len(self._source)
            self._source.update({(formula, row): start + j for j, row in enumerate(rows)})
            sources = slice(start, len(self._source))
            templates.append(Template(formula, _symbols(len(rows[0])), np.array(rows).T, sources))
        return templates

    def variables(self, features: Array, weights: Array) -> Array:
        """The rows (features, weights) that templates index."""
        if not self.num_weights:
            return features
        variables = np.empty((len(features), self.num_features + self.num_weights))
        variables[:, : self.num_features], variables[:, self.num_features :] = features, weights
        return variables

    def row_values(self, features: Array, weights: Array) -> Array:
        """The per-sample sources (N, R). A formula is NaN or infinite where it is undefined."""
        if not self.row_templates:
            return features
        variables = self.variables(features, weights)
        values = np.empty((len(features), self.num_row_sources))
        values[:, : self.num_features] = features
        with np.errstate(all="ignore"):
            for template in self.row_templates:
                values[:, template.sources] = template.evaluate(variables)
        return values

    def shared_values(self, weights: Array) -> Array:
        """The sources that all samples share, in an array over all sources."""
        values = np.zeros(self.num_sources)
        values[self.num_row_sources :][: self.num_weights] = weights
        for template in self.shared_templates:
            with np.errstate(all="ignore"):
                computed = template.evaluate(self._weight_row(weights))
            if not np.isfinite(computed).all():
                raise ValueError(
                    f"The angle {template.formula} is undefined at these weights. Keep the "
                    "weights inside its domain."
                )
            values[template.sources] = np.ravel(computed)
        return values

    def _weight_row(self, weights: Array) -> Array:
        return self.variables(np.zeros((1, self.num_features)), weights)

    def _chain(self, templates: list[Template], variables: Array, upstream: Array) -> Array:
        gradient = np.zeros(variables.shape)
        with np.errstate(all="ignore"):
            for template in templates:
                template.accumulate(variables, upstream[:, template.sources], gradient)
        return gradient

    def feature_gradient(self, features: Array, weights: Array, rows: Array) -> Array:
        """Each sample's gradient in its features, from `rows`, its gradient in the sources."""
        gradient = rows[:, : self.num_features]
        if self.row_templates:
            chained = self._chain(self.row_templates, self.variables(features, weights), rows)
            gradient = gradient + chained[:, : self.num_features]
        return gradient

    def weight_gradient(self, features: Array, weights: Array, gradient: SourceGradient) -> Array:
        """The gradient in the weights, summed over samples."""
        total = gradient.shared[self.num_row_sources :][: self.num_weights]
        if self.row_templates:
            rows = self._chain(self.row_templates, self.variables(features, weights), gradient.rows)
            total = total + rows[:, self.num_features :].sum(axis=0)
        if self.shared_templates:
            row = self._chain(
                self.shared_templates, self._weight_row(weights), gradient.shared[None]
            )
            total = total + row[0, self.num_features :]
        return total

    def undefined_features(self, features: Array, weights: Array) -> Array:
        """Which entries of `features` enter a formula outside its domain."""
        variables = self.variables(features, weights)
        blamed = np.zeros(variables.shape[::-1], bool)
        for template in self.row_templates:
            for part in _partial_functions(template.formula):
                with np.errstate(all="ignore"):
                    undefined = ~np.isfinite(replace(template, formula=part).evaluate(variables))
                for symbol, columns in zip(template.symbols, template.variables, strict=True):
                    if part.has(symbol):
                        np.logical_or.at(blamed, columns, undefined.T)
        return blamed[: self.num_features].T
