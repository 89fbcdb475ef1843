"""The measurement {N_k} that maximises Σ_k Tr[A_k N_k] for positive operators A_k.

The symbols are those of "Discrimination and its dual" in docs/theory-synthesis.md.
"""

from collections.abc import Iterator
from itertools import count, islice
from typing import Any

import numpy as np

from ..operators.arrays import Array, dagger
from ..progress import progress_bar
from .acceleration import Anderson
from .discrimination_factors import discriminate_factors
from .povm import (
    INDIFFERENCE,
    TARGET_GAP,
    Solution,
    compose,
    contested,
    hermitian_part,
    lifted,
    normalized,
    pack,
    positive_part,
    success,
    success_bound,
    unpack,
)

_STEPS_PER_CHECK = 10
_MAX_POWER_CHECKS = 20
_MAX_SPLITTING_CHECKS = 300
# Below this dimension, the general iteration is the quicker.
_LEAST_FACTORED_DIM = 128


def discriminate(operators: Array, *, progress: bool = False) -> Solution:
    """The best measurement, which gives each class 1/K wherever the operators do not differ."""
    if len(operators) == 2:
        return _helstrom(operators)
    with progress_bar("fit", None, progress) as bar:
        is_large = operators.shape[1] >= _LEAST_FACTORED_DIM
        return (is_large and discriminate_factors(operators, bar)) or _on_support(operators, bar)


def _on_support(operators: Array, bar: Any) -> Solution:
    columns = contested(operators)
    cores = hermitian_part(dagger(columns) @ operators @ columns)
    povm, dual = _iterate(cores, bar) if cores.size else (cores, cores[0])
    povm = lifted(povm, columns, np.full(len(operators), 1 / len(operators)))
    # The bound is taken on the whole space, so it also covers what the cutoff dropped.
    dual = operators.mean(axis=0) + columns @ (dual - cores.mean(axis=0)) @ dagger(columns)
    return Solution(povm, success(operators, povm), success_bound(operators, dual))


def _helstrom(operators: Array) -> Solution:
    total = operators[0] + operators[1]
    values, columns = np.linalg.eigh(operators[0] - operators[1])
    signs = np.sign(values) * (abs(values) > INDIFFERENCE * np.linalg.eigvalsh(total)[-1])
    half, lean = np.eye(len(total)) / 2, compose(signs / 2, columns)
    povm = np.stack([half + lean, half - lean])
    bound = float(np.trace(total).real + abs(values).sum()) / 2
    return Solution(povm, success(operators, povm), bound)


def _iterate(operators: Array, bar: Any) -> tuple[Array, Array]:
    """The best measurement and the best dual guess that were met on the way to the target gap."""
    value, bound = -np.inf, np.inf
    for povm, dual in _candidates(operators):
        if (reached := success(operators, povm)) > value:
            value, best_povm = reached, povm
        if (proved := success_bound(operators, dual)) < bound:
            bound, best_dual = proved, dual
        if bound - value <= TARGET_GAP:
            break
        bar.update(_STEPS_PER_CHECK)
    return best_povm, best_dual


def _candidates(operators: Array) -> Iterator[tuple[Array, Array]]:
    for povm in islice(_power_steps(operators), _MAX_POWER_CHECKS):
        dual = hermitian_part((operators @ povm).sum(axis=0))
        yield povm, dual
    yield from islice(_splitting_steps(operators, povm, dual), _MAX_SPLITTING_CHECKS)


def _power_steps(operators: Array) -> Iterator[Array]:
    """The iteration of Ježek, Řeháček and Fiurášek, from the square-root measurement.

    It runs on factors N_k = F_k† F_k, where it takes the polar factor of the stacked F_k A_k.
    That neither squares the condition number nor carries more rows than A_k has rank.
    """
    values, columns = np.linalg.eigh(operators)
    kept = values > 1e-15 * values.max()
    ends = np.cumsum(kept.sum(axis=1))[:-1]
    start = _polar(dagger(columns * np.sqrt(abs(values))[:, None, :])[kept])
    point = start.view(float).ravel()
    anderson = Anderson(point.size, memory=5)
    for step in count(1):
        factors = np.split(point.view(start.dtype).reshape(start.shape), ends)
        image = _polar(np.vstack([f @ a for f, a in zip(factors, operators, strict=True)]))
        if step % _STEPS_PER_CHECK == 0:
            yield normalized(np.stack([dagger(f) @ f for f in np.split(image, ends)]))
        point = anderson.propose(point, image.view(float).ravel())


def _polar(matrix: Array) -> Array:
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right


def _splitting_steps(operators: Array, povm: Array, dual: Array) -> Iterator[tuple[Array, Array]]:
    """Douglas–Rachford between N_k ⪰ 0 and Σ N_k = I, for problems where the power steps crawl."""
    real = operators.dtype.kind != "c"
    uniform = np.eye(operators.shape[1]) / len(operators)
    step_size = np.linalg.norm(povm) / np.linalg.norm(operators - operators.mean(axis=0))
    point = pack(povm + step_size * (operators - dual)).ravel()
    anderson = Anderson(point.size, memory=20)
    for step in count(1):
        matrices = unpack(point.reshape(operators.shape), real)
        parts = positive_part(matrices)
        reflected = 2 * parts - matrices + step_size * operators
        excess = reflected.mean(axis=0) - uniform
        if step % _STEPS_PER_CHECK == 0:
            yield normalized(parts), excess / step_size
        point = anderson.propose(point, point + pack(reflected - excess - parts).ravel())
