"""Gate angles compiled once from Qiskit expressions to NumPy.

Every angle is a sum of `scale·source + shift`. A source is a feature, a weight, or a formula of
them. Formulas that differ only in their variables share a template, evaluated for all at once.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from qiskit.circuit import Parameter, ParameterExpression

from ..operators.arrays import Array
from .binding import probe_values, require_binding
from .expressions import Sum, excerpt, read, renumbered, to_sympy, variables_of

#: A source before it is numbered: its formula, or None for a plain variable, and its variables.
_Key: TypeAlias = tuple[Any, tuple[int, ...]]

# SymPy's time grows with the square of these: a formula has a derivative for each variable.
_MAX_TERMS, _MAX_VARIABLES = 12, 128
# Past this, a source may overflow once its gate's scale multiplies it.
_MAX_SOURCE = 1e300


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
        value = _compiled(self.formula, self.symbols)
        return value(*variables[:, self.variables].swapaxes(0, 1))

    def accumulate(self, variables: Array, upstream: Array, gradient: Array) -> None:
        """Add the chain rule's terms for `upstream` (N, sources) to `gradient` (N, variables)."""
        arguments = variables[:, self.variables].swapaxes(0, 1)
        partials = _compiled_partials(self.formula, self.symbols)(*arguments)
        starts = np.arange(0, gradient.size, gradient.shape[1])[:, None]
        for columns, partial in zip(self.variables, partials, strict=True):
            cells, terms = (starts + columns).ravel(), (upstream * partial).ravel()
            gradient += np.bincount(cells, terms, gradient.size).reshape(gradient.shape)


@cache
def _compiled(formula: Any, symbols: tuple[Any, ...]) -> Callable[..., Array]:
    import sympy

    # Constants are printed to their own precision, which is two digits short of a double's.
    precise = formula.xreplace({c: sympy.Float(c, 17) for c in formula.atoms(sympy.Float)})
    function: Callable[..., Array] = sympy.lambdify(symbols, precise, "numpy")
    return function


@cache
def _compiled_partials(formula: Any, symbols: tuple[Any, ...]) -> Callable[..., Array]:
    import sympy

    # Angles are real wherever they are defined, which SymPy does not know of log(x) or 1/x. With
    # |u| as u·sign(u), and each sign held constant, it need not: a jump has no slope to follow.
    smooth = formula.replace(sympy.Abs, lambda u: u * sympy.sign(u, evaluate=False))
    smooth = smooth.replace(sympy.conjugate, sympy.Id).replace(sympy.re, sympy.Id)
    held = {sympy.Dummy(): jump for jump in smooth.atoms(sympy.sign)}
    smooth = smooth.xreplace({jump: name for name, jump in held.items()})
    return _compiled(sympy.Tuple(*(smooth.diff(each).xreplace(held) for each in symbols)), symbols)


@cache
def _partial_functions(formula: Any) -> list[Any]:
    """The parts of `formula` that are not defined for all arguments."""
    import sympy

    parts = formula.atoms(sympy.acos, sympy.asin, sympy.log, sympy.Pow)
    return [p for p in parts if not (p.is_Pow and p.exp.is_Integer and p.exp.is_positive)]


@cache
def _grows_quickly(formula: Any) -> bool:
    """Whether `formula` may overflow as far out as an attack, or noise, takes its features."""
    import sympy

    return bool(formula.has(sympy.exp, sympy.Pow))


def _failures(template: Template, variables: Array) -> list[tuple[Any, Array]]:
    """The parts of the formula that may have no value, each with where (N, sources) it has none."""

    def fails(part: Any) -> Array:
        with np.errstate(all="ignore"):
            return ~(abs(replace(template, formula=part).evaluate(variables)) < _MAX_SOURCE)

    found = [(part, fails(part)) for part in _partial_functions(template.formula)]
    if _grows_quickly(template.formula):
        explained = np.any([where for _, where in found], axis=0)
        found.append((template.formula, fails(template.formula) & ~explained))
    return found


def _parts(tree: Sum) -> list[Sum]:
    """A long sum term by term, since rotations about one axis add up. Anything else whole."""
    if len(tree.terms) <= _MAX_TERMS:
        return [tree]
    return [Sum((term,), 0.0 if i else tree.constant) for i, term in enumerate(tree.terms)]


def _keyed(
    tree: Sum, expression: ParameterExpression, index: dict[Parameter, int]
) -> tuple[_Key, float, float]:
    """(source, scale, shift) of a part of `expression`. A constant is 0 times some variable."""
    if not tree.terms:
        return (None, (min(index[each] for each in expression.parameters),)), 0.0, tree.constant
    scale, term = tree.terms[0] if len(tree.terms) == 1 else (1.0, None)
    if isinstance(term, int):
        return (None, (term,)), scale, tree.constant
    variables = tuple(dict.fromkeys(variables_of(tree)))
    if len(variables) > _MAX_VARIABLES:
        raise ValueError(
            f"The angle {excerpt(expression)} is a nonlinear formula of {len(variables)} "
            f"parameters; the limit is {_MAX_VARIABLES}, where a sum of features with fixed "
            "coefficients counts as one. Bind the coefficients, or train them with to_torch."
        )
    source = Sum(tree.terms if term is None else ((1.0, term),), 0.0)
    formula = _formula(renumbered(source, {v: i for i, v in enumerate(variables)}), len(variables))
    if formula is None:
        raise ValueError(
            f"The angle {excerpt(expression)} is complex or not finite; it must be real."
        )
    return (formula, variables), scale, tree.constant


@cache
def _formula(tree: Sum, count: int) -> Any:
    """`tree` in v0, v1, …, or None if it is not real."""
    import sympy

    formula = to_sympy(tree, _symbols(count))
    return None if formula.has(sympy.I, sympy.nan, sympy.oo, -sympy.oo, sympy.zoo) else formula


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
        expressions = list(expressions)
        parts = [
            [_keyed(part, each, variable) for part in _parts(read(each, variable))]
            for each in expressions
        ]
        keyed = [part for each in parts for part in each]

        self._source: dict[_Key, int] = {}
        formulas = dict.fromkeys(key for key, _, _ in keyed if key[0] is not None)
        per_sample = [key for key in formulas if min(key[1]) < len(features)]
        shared = [key for key in formulas if min(key[1]) >= len(features)]
        self.row_templates = self._number(range(len(features)), per_sample)
        self.num_row_sources = len(self._source)
        self.shared_templates = self._number(range(len(features), len(variable)), shared)
        self.num_sources = len(self._source)
        #: For each of `expressions`, in their order, the angles that add up to it.
        self.angles = [[Angle(self._source[key], *rest) for key, *rest in each] for each in parts]
        self._check(expressions, variable)

    def _check(self, expressions: list[ParameterExpression], index: dict[Parameter, int]) -> None:
        """Compare each angle with Qiskit's own binding, on the probes where both are defined."""
        if all(isinstance(expression, Parameter) for expression in expressions):
            return
        probes = probe_values(len(index))
        sources = np.empty((len(probes), self.num_sources))
        sources[:, [self._source[None, (i,)] for i in range(len(index))]] = probes
        with np.errstate(all="ignore"):
            for template in (*self.row_templates, *self.shared_templates):
                sources[:, template.sources] = template.evaluate(probes)
            for expression, angles in zip(expressions, self.angles, strict=True):
                used, scales, shifts = zip(*angles, strict=True)
                require_binding(expression, index, probes, sources[:, used] @ scales + sum(shifts))

    def _number(self, plain: range, keys: list[_Key]) -> list[Template]:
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
        """Which entries of `features` enter a formula outside its domain, or make it overflow."""
        variables = self.variables(features, weights)
        blamed = np.zeros(variables.shape[::-1], bool)
        for template in self.row_templates:
            for part, undefined in _failures(template, variables):
                for symbol, columns in zip(template.symbols, template.variables, strict=True):
                    if part.has(symbol):
                        np.logical_or.at(blamed, columns, undefined.T)
        return blamed[: self.num_features].T
