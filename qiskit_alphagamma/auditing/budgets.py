"""The budgets at which an audit measures, and the one that heads it."""

import math
from typing import Any

import numpy as np

from ..arguments import check_number
from ..attacks.evasion import pgd
from ..certificates.certify import certify
from ..classifiers.base import Classifier
from ..classifiers.threat import NORMS
from ..operators.arrays import Array
from .data_split import LabelledData
from .measuring import AuditSettings

# By default the headline breaks this share of at most so many fitting samples.
_BROKEN_SHARE, _PROBES = 1 / 3, 128
# The range in which it is sought, in units of the largest feature.
_SEARCHED, _HALVINGS = (2.0**-22, 4.0), 8
_SHORT_ATTACK: dict[str, Any] = {"steps": 10, "restarts": 1}
_MULTIPLES = 0.5, 1, 1.5, 2


def check_budgets(budget: Any, budgets: Any) -> tuple[float | None, Array | None]:
    """The headline and the budgets from 0 up, each None where the user leaves it open."""
    headline = None if budget is None else check_number("budget", budget, 0, open_low=True)
    if budgets is None:
        return headline, None
    given = [check_number("budgets", each, 0) for each in np.ravel(budgets).tolist()]
    checked = np.union1d(given, [0.0, headline or 0.0])
    if len(checked) < 2:
        raise ValueError(f"budgets={budgets!r} has none above 0. Pass some, or leave it out.")
    return headline or float(checked[len(checked) // 2]), checked


def budgets_around(headline: float, metric: str) -> Array:
    others = [float(f"{multiple * headline:.12g}") for multiple in _MULTIPLES if multiple != 1]
    return np.union1d([each for each in others if metric in NORMS or each <= 1], [0, headline])


def choose_headline(clf: Classifier, fitting: LabelledData, shared: AuditSettings) -> float:
    """A round budget that costs `clf` a third of the fitting samples that can be broken."""
    probes = fitting[np.random.default_rng(shared.seed).permutation(len(fitting))[:_PROBES]]
    if shared.metric in NORMS:
        found = _attacked_budget(clf, probes, shared)
    else:
        radius = certify(clf, probes.inputs, probes.labels, metric=shared.metric).radius
        radius = radius[(radius > 0) & np.isfinite(radius)]
        found = float(np.quantile(radius, _BROKEN_SHARE)) if len(radius) else 0.5
    rounded = float(f"{found:.0e}")
    return rounded if abs(rounded / found - 1) < 0.15 else float(f"{found:.1e}")


def _attacked_budget(clf: Classifier, probes: LabelledData, shared: AuditSettings) -> float:
    """Bisect on the logarithm of the budget, with a short attack."""

    def accuracy(budget: float) -> Any:
        options = shared.threat_options(probes) | _SHORT_ATTACK
        return pgd(clf, probes.inputs, probes.labels, budget, **options).accuracy

    units = 1.0 if shared.scale is None else np.where(shared.scale > 0, shared.scale, np.inf)
    size = float((abs(probes.inputs) / units).max()) or 1.0
    low, high = (size * factor for factor in _SEARCHED)
    clean, least = accuracy(0), accuracy(high)
    if least == clean:
        # Where nothing can be broken, any budget shows that.
        return size / 10
    for _ in range(_HALVINGS):
        middle = math.sqrt(low) * math.sqrt(high)
        is_past = clean - accuracy(middle) >= _BROKEN_SHARE * (clean - least)
        low, high = (low, middle) if is_past else (middle, high)
    return high
