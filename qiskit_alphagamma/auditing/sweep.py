"""The optimal channel over a grid of α and γ."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arguments import check_number, check_seed, check_share
from ..certificates.certify import certify
from ..classifier import QuantumClassifier, model_of, specification_of
from ..classifiers.base import as_classifier
from ..defences.alpha_gamma import FITTING_DEFAULTS, fitted_channel
from ..defences.channel_fitting import ChannelFitter
from ..operators.arrays import Array, chunks, leads
from ..operators.limits import require_memory
from ..operators.tolerances import ROUNDING, TIE_TOLERANCE
from ..privacy.composition import epsilons_of
from ..privacy.probability_ranges import contraction, single_classes
from ..privacy.published import paper_radius
from ..statistics import median_shots, top_two
from ..synthesis.downstream import Downstream, InfeasibleError
from ..synthesis.reduction import reduction_of, spread_of
from .data_split import LabelledData, split_data
from .jobs import check_jobs, run_jobs
from .measuring import answer_epsilon

if TYPE_CHECKING:
    from pandas import DataFrame

#: What `sweep` measures in each cell, in words that fit an axis.
QUANTITIES = {
    "accuracy": "clean accuracy",
    "lead": "mean lead of the right class",
    "answer_epsilon": "privacy loss ε of an answer",
    "shots": "shots to resolve the median lead",
    "radius": "median trace radius",
    "certified": "share certified",
    "paper_radius": "median radius by Eq. 25",
    "paper_certified": "share certified by Eq. 25",
    "epsilon": "privacy loss ε of one shot",
    "shot_accuracy": "accuracy of one shot",
    "epsilon_bound": "ε of one shot by Theorem 1",
    "alpha_reached": "α of the noisy classifier",
    "gamma_reached": "γ of the noisy classifier",
}
_GRID_STEPS = 20
_FLOOR_DECIMALS = 14
_NO_INPUT_STATE = "Re-uploading leaves no single input state, so no trace radius, ε, α or γ."


def sweep(
    clf: QuantumClassifier,
    X: Any,
    y: Any,
    *,
    alphas: Any = None,
    gammas: Any = None,
    distance: float = 0.1,
    held_out: tuple[Any, Any] | None = None,
    test_size: float = 0.5,
    confidence: float = 0.95,
    seed: int | None = 0,
    n_jobs: int | None = None,
    progress: bool = True,
    **channel_options: Any,
) -> DataFrame:
    """Fit the optimal channel for each α and γ of a grid, and measure it on held-out data.

    Where the effects are ``M_k = f I + s N_k`` with one floor f and one measurement N for the whole
    grid, as they are by default, N is solved once and every cell follows in closed form. Otherwise
    each α is a job for joblib.

    Args:
        clf: The classifier. Without weights, it is first trained on the fitting part.
        X: Features or states.
        y: Their labels.
        alphas: By default 20 values from 0 to 1.
        gammas: By default 20 values from 0 to 1/K.
        distance: The trace distance at which ε and the certified shares are given.
        held_out: ``(X_test, y_test)`` to measure on. All of ``X`` is then fitted.
        test_size: Without ``held_out``, the share of each class that is held out.
        confidence: How sure the majority of ``shots`` is to name the most likely class.
        seed: Seeds the split, any training, and the fits.
        n_jobs: As in joblib, whose ``parallel_config`` can send the jobs to a Dask cluster.
        progress: Whether work shows a progress bar once it has taken two seconds.
        **channel_options: Other arguments of :class:`AlphaGammaChannel`, such as ``objective``.
            A ``sample_weight`` needs ``held_out``, since it weighs the fitted samples.

    Returns:
        A ``DataFrame`` with a row for each ``alpha`` and ``gamma``. It holds the ``accuracy``, in
        which a tie is wrong; the mean ``lead`` of the right class; ``answer_epsilon``, the exact ε
        of a usable answer, and that answer's ``shots``, which resolve the median lead; the median
        trace ``radius`` and the share ``certified``; the same by Eq. 25, as ``paper_radius`` and
        ``paper_certified``; for one shot, the exact ``epsilon``, the ``shot_accuracy`` and
        Theorem 1's ``epsilon_bound``; and ``alpha_reached`` and ``gamma_reached``, the values of
        :func:`characterize` that enter both formulas. Where a value is NaN, as for an infeasible
        pair, ``note`` says why.

    Raises:
        ValueError: If an argument is out of range, or a class has too few samples to split.
    """
    import pandas as pd

    distance = check_number("distance", distance, 0, 1)
    confidence = check_share("confidence", confidence)
    clf, seed = as_classifier(clf), check_seed(seed)
    num_classes = specification_of(clf).readout.num_classes
    check_jobs(n_jobs)
    if unknown := sorted(set(channel_options) - set(FITTING_DEFAULTS)):
        raise TypeError(
            f"sweep has no option {unknown}. The grid is alphas= and gammas=, and other options "
            "are those of AlphaGammaChannel."
        )
    if held_out is None and channel_options.get("sample_weight") is not None:
        raise ValueError(
            "sample_weight weighs the fitted samples, which a random split would pick. Split the "
            "data yourself, and pass held_out=(X_test, y_test)."
        )
    split = split_data(
        clf, X, y, held_out=held_out, test_size=test_size, seed=seed, progress=progress
    )
    alphas, gammas = _axis("alphas", alphas, 1), _axis("gammas", gammas, 1 / num_classes)
    cells = len(alphas) * len(gammas)
    require_memory(64 * len(QUANTITIES) * cells, f"A grid of {cells} cells", "Use a coarser one.")
    samples = split.fitting.inputs, split.fitting.labels
    options = {**FITTING_DEFAULTS, **channel_options, "seed": seed, "progress": progress}
    fitter = ChannelFitter(split.clf, *samples, **options)
    grid = _Grid(split.clf, fitter, split.held_out, distance, confidence)
    downstream = fitter.downstream
    if options["equal_floors"] and _always_reduces(downstream):
        values, notes = grid.in_closed_form(downstream, alphas, gammas)
    else:
        with suppress(InfeasibleError):
            # Whatever the cells share is solved here, and travels to the workers with the fitter.
            fitter.fit(1, 0)
        job = partial(grid.cell_by_cell, gammas=gammas)
        rows = run_jobs(job, list(alphas), name="sweep", n_jobs=n_jobs, progress=progress)
        values, notes = map(np.concatenate, zip(*rows, strict=True))
    if model_of(split.clf).encoding.uses_weights:
        notes = np.where(notes == "", _NO_INPUT_STATE, notes)
    columns = {"alpha": alphas.repeat(len(gammas)), "gamma": np.tile(gammas, len(alphas))}
    return pd.DataFrame(columns | dict(zip(QUANTITIES, values.T, strict=True)) | {"note": notes})


def _axis(name: str, values: Any, default_end: float) -> Array:
    if values is None:
        return np.linspace(0, default_end, _GRID_STEPS)
    if not np.size(values):
        raise ValueError(f"{name} is empty. Pass a number, or a sequence of numbers.")
    return np.unique([check_number(name, v, 0, 1) for v in np.ravel(values).tolist()])


def _always_reduces(downstream: Downstream) -> bool:
    """Whether every equal floor gives M_k = f I + s N_k. The widest case decides for the rest."""
    floors = downstream.natural_floors(1)
    is_level = floors.max() <= 1 / downstream.num_classes
    return is_level and reduction_of(downstream, 1, floors) is not None


@dataclass(frozen=True, eq=False)
class _Grid:
    """Measures cells. Each method gives rows of `QUANTITIES`, and a note for each."""

    clf: QuantumClassifier
    fitter: ChannelFitter
    held_out: LabelledData
    distance: float
    confidence: float

    def cell_by_cell(self, alpha: float, gammas: Array) -> tuple[Array, Array]:
        values = np.full((len(gammas), len(QUANTITIES)), np.nan)
        notes = np.full(len(gammas), "", object)
        for cell, gamma in enumerate(gammas):
            try:
                values[cell] = self._measure(alpha, gamma, np.ones(1))[0]
            except InfeasibleError as error:
                notes[cell] = str(error)
        return values, notes

    def in_closed_form(
        self, downstream: Downstream, alphas: Array, gammas: Array
    ) -> tuple[Array, Array]:
        count = downstream.num_classes
        natural = np.array([downstream.natural_floors(alpha).max() for alpha in alphas])
        # Cells with the same floor have the same effects.
        each = np.maximum.outer(natural, gammas).ravel().round(_FLOOR_DECIMALS)
        floors, cells = np.unique(each, return_inverse=True)
        spreads = np.array([spread_of(np.full(count, floor)) for floor in floors])
        widest = spread_of(np.full(count, downstream.natural_floors(1).max()))
        values = self._measure(1, 0, np.minimum(spreads / (widest or 1), 1))
        notes = np.full(len(floors), "", object)
        for level in np.flatnonzero(floors > 1 / count + ROUNDING):
            values[level] = np.nan
            notes[level] = (
                f"Infeasible: all {count} classes would need a floor of {floors[level]:.4g}, to "
                "meet gamma and to equal the floor that alpha leaves the most favoured class."
            )
        return values[cells], notes[cells]

    def _measure(self, alpha: float, gamma: float, kept: Array) -> Array:
        """For each t in `kept`, this channel's effects made t·M_k + (1 − t)·I/K."""
        noisy = self.clf.with_noise(fitted_channel(self.fitter, alpha, gamma))
        model, data = model_of(noisy), self.held_out
        probabilities = model.probabilities(data.inputs)
        lead, pairs = leads(probabilities, data.indices), top_two(probabilities)
        even = (1 - kept) / model.num_classes
        found = {name: np.full(len(kept), np.nan) for name in QUANTITIES}
        found["lead"] = kept * lead.mean()
        right_shot = probabilities[np.arange(len(data)), data.indices].mean()
        found["shot_accuracy"] = kept * right_shot + even
        if has_state := not model.encoding.uses_weights:
            found |= self._privacy(noisy, kept, even)
            # A radius is where a lead ends, which scaling all leads does not move.
            radius = certify(noisy, data.inputs, data.labels, metric="trace").radius
            found["radius"] = np.where(kept > 0, np.median(radius), 0)
            found["certified"] = np.where(kept > 0, np.mean(radius > self.distance), 0)
        for rows in chunks(len(kept), 16 * len(data)):
            right = kept[rows, None] * lead > TIE_TOLERANCE
            scaled = kept[rows, None] * pairs[:, None] + even[rows, None]
            found["accuracy"][rows] = right.mean(axis=1)
            found["shots"][rows] = median_shots(scaled, model.num_classes, self.confidence)
            if has_state:
                # Eq. 25 is proportional to γ/α, so one call serves all rows.
                unit = paper_radius(scaled.reshape(2, -1).T, ROUNDING, ROUNDING).reshape(
                    right.shape
                )
                ratio = found["gamma_reached"][rows] / found["alpha_reached"][rows]
                radii = right * unit * ratio[:, None]
                found["paper_radius"][rows] = np.median(radii, axis=1)
                found["paper_certified"][rows] = np.mean(radii > self.distance, axis=1)
        found["answer_epsilon"] = answer_epsilon(found["epsilon"], found["shots"])
        return np.column_stack(list(found.values()))

    def _privacy(self, noisy: QuantumClassifier, kept: Array, even: Array) -> dict[str, Array]:
        effects = model_of(noisy).effects
        singles = single_classes(effects)
        lows = np.outer(kept, singles.low) + np.maximum(even[:, None] - ROUNDING, 0)
        alpha = np.maximum(kept * contraction(effects, singles)[1], ROUNDING)
        gamma = lows.min(axis=1)
        return {
            "epsilon": epsilons_of(self.distance * np.outer(kept, singles.spread), lows).max(
                axis=1
            ),
            "epsilon_bound": epsilons_of(self.distance * alpha, gamma),
            "alpha_reached": alpha,
            "gamma_reached": gamma,
        }
