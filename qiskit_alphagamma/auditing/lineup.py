"""The noisy classifiers that an audit compares, at one α and γ."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arguments import check_number
from ..channels.standard import DepolarizingChannel
from ..classifier import QuantumClassifier, model_of
from ..classifiers.base import Classifier
from ..defences.alpha_gamma import fitted_channel
from ..defences.channel_fitting import ChannelFitter
from ..privacy.characterization import characterize_effects
from ..privacy.probability_ranges import single_classes
from ..synthesis.downstream import InfeasibleError
from .data_split import DataSplit

DEPOLARIZING = "depolarizing"
#: For each objective, the names of its control at α = 1, γ = 0 and of its channel.
CHANNELS = {
    "probability": ("paper control", "paper channel"),
    "margin": ("margin control", "margin channel"),
}
_BASELINES = "no noise", "no added noise"
# The share of each lead that an optimal channel gives up by default.
_DEFAULT_LOSS = 0.3


@dataclass(frozen=True, eq=False)
class Defence:
    """A classifier, and the name of the defence that it differs from by one change.

    That change is a refitted measurement if `is_control`, and noise otherwise.
    """

    name: str
    clf: Classifier
    reference: str | None
    is_control: bool = False


@dataclass(frozen=True, eq=False)
class Lineup:
    """`defences` matched at `alpha` and `gamma`, with a note on each that could not be built."""

    defences: list[Defence]
    alpha: float
    gamma: float
    notes: list[str]


def named_noise(noise: Any) -> dict[str, Any]:
    """The user's noise, given alone, in a list or by name."""
    if isinstance(noise, Mapping):
        named = {str(name): each for name, each in noise.items()}
    elif isinstance(noise, list | tuple):
        named = {f"your noise {number}": each for number, each in enumerate(noise, 1)}
    else:
        named = {} if noise is None else {"your noise": noise}
    own = {*_BASELINES, DEPOLARIZING, *(name for pair in CHANNELS.values() for name in pair)}
    if taken := sorted(own & set(named)):
        raise ValueError(f"noise has the names {taken}, which the audit uses. Choose others.")
    return named


def line_up(
    split: DataSplit,
    noise: dict[str, Any],
    alpha: float | None,
    gamma: float | None,
    placement: dict[str, Any],
) -> Lineup:
    """Build every defence. `placement` holds the `order` and `qubits` of the optimal channels."""
    clf, was_chosen = split.clf, not (alpha is None and gamma is None)
    baseline = _BASELINES[bool(clf.noise)]
    own = [Defence(name, clf.with_noise(each), baseline) for name, each in noise.items()]
    alpha, gamma = _matched(clf, own[0].clf if own else None, alpha, gamma)
    depolarizing = DepolarizingChannel(_depolarizing_share(clf, alpha, gamma), clf.num_qubits)
    defences = [
        Defence(baseline, clf, None),
        Defence(DEPOLARIZING, clf.with_noise(depolarizing), baseline),
        *own,
    ]
    notes, data = [], (split.fitting.inputs, split.fitting.labels)
    is_placed = placement != {"order": "post", "qubits": None}
    if not (is_placed or model_of(clf).has_states):
        notes.append(
            "The classifier is too wide to hold its state, so the channels act on the measured "
            "qubits alone."
        )
    for objective, (control, name) in CHANNELS.items():
        try:
            fitter = ChannelFitter(clf, *data, objective=objective, **placement)
            plain, noisy = (
                clf.with_noise(fitted_channel(fitter, *pair)) for pair in ((1, 0), (alpha, gamma))
            )
            # Effects too large to hold are refused when they are first read.
            _ = model_of(plain).effects, model_of(noisy).effects
        except ValueError as error:
            is_users = was_chosen and isinstance(error, InfeasibleError)
            if is_users or is_placed:
                raise
            notes.append(f"The {name} and its control are left out. {error}")
        else:
            defences += [Defence(control, plain, baseline, True), Defence(name, noisy, control)]
    return Lineup(defences, alpha, gamma, notes)


def _matched(
    clf: QuantumClassifier, noisy: Classifier | None, alpha: Any, gamma: Any
) -> tuple[float, float]:
    """Fill in α and γ: from the user's `noisy` classifier, or else those of depolarizing noise."""
    model = model_of(clf)
    means = model.measurement.mean_eigenvalues()
    if gamma is not None:
        gamma = check_number("gamma", gamma, 0, 1 / clf.num_classes)
    if alpha is not None:
        alpha = check_number("alpha", alpha, 0, 1)
    elif gamma is not None:
        # Any less would raise the floor of the class with the most outcomes, and so all, above γ.
        alpha = max(1 - gamma / means.max(), 0)
    elif noisy is not None:
        before, after = (characterize_effects(model_of(c).effects) for c in (clf, noisy))
        alpha, gamma = min(after.alpha / before.alpha, 1), after.gamma
    else:
        # Equal floors rise to that of the class with the most outcomes.
        alpha = 1 - _DEFAULT_LOSS / (clf.num_classes * means.max())
    gamma = (1 - alpha) * means.min() if gamma is None else gamma
    return round(float(alpha), 10), round(float(gamma), 10)


def _depolarizing_share(clf: QuantumClassifier, alpha: float, gamma: float) -> float:
    """The least depolarizing noise that contracts by `alpha` and gives every class `gamma`."""
    measurement = model_of(clf).measurement
    low, means = single_classes(measurement).low, measurement.mean_eigenvalues()
    short = (low < gamma) & (low < means)
    return min(float(np.max((gamma - low)[short] / (means - low)[short], initial=1 - alpha)), 1)
