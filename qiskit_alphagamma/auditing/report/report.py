"""What `audit` returns."""

from __future__ import annotations

from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from ...arguments import check_path
from ...operators.arrays import Array
from ...statistics import share_intervals
from ..changes import changes
from ..measuring import DefenceResult
from .page import notebook_html, page_html
from .tables import plain_text
from .verdict import verdict

if TYPE_CHECKING:
    from pandas import DataFrame

_UNITS = {"linf": "L∞", "l2": "L2", "trace": "trace distance", "infidelity": "infidelity"}
_SCALARS = "alpha", "gamma", "answer_epsilon", "shots", "epsilon", "shot_accuracy"


@dataclass(frozen=True, eq=False, repr=False)
class AuditReport:
    """The result of :func:`audit`. It prints as text, and shows as a page in a notebook.

    Attributes:
        defences: The :class:`DefenceResult` of each defence, by name.
        recommended: The name of the defence to use.
        unjudged: The rows that could not compete for that; ``notes`` says why.
        budget: The headline budget, which the verdict is about.
        budgets: The budgets measured, from 0 up.
        metric: Their unit, and that of the radii.
        inputs: The held-out features; None where the metric is one of states.
        feature_names: Their columns, if they have names.
        labels: The label of each held-out sample.
        confidence: Of each interval.
        distance: The trace distance between input states at which each ε holds.
        findings: Whether each defence helps or harms, in words.
        notes: What limits the results, and why any are missing.
        settings: How the audit was run.
        versions: Of Python and of the packages that computed it.
    """

    defences: dict[str, DefenceResult]
    recommended: str
    unjudged: tuple[str, ...]
    budget: float
    budgets: Array
    metric: str
    inputs: Array | None
    feature_names: tuple[str, ...] | None
    labels: Array
    confidence: float
    distance: float
    findings: tuple[str, ...]
    notes: tuple[str, ...]
    settings: dict[str, str]
    versions: dict[str, str]

    @property
    def unit(self) -> str:
        """The metric's name, as on an axis."""
        return _UNITS[self.metric]

    @property
    def headline_index(self) -> int:
        """The place of ``budget`` in ``budgets``."""
        return int(np.searchsorted(self.budgets, self.budget))

    @property
    def verdict(self) -> dict[str, str]:
        """The threat, the model's standing, and the defence to use with its gain and its cost."""
        return verdict(self)

    def to_frame(self) -> DataFrame:
        """The results, with one row for each defence and budget.

        Returns:
            The accuracies ``clean``, ``fgsm``, ``pgd`` and ``certified``, each with the ends of its
            Clopper–Pearson interval as ``*_low`` and ``*_high``; the ``change`` in attacked
            accuracy from the defence's reference, with its paired interval; and the defence's
            ``alpha``, ``gamma``, ``answer_epsilon``, ``shots``, ``epsilon``, ``shot_accuracy``,
            ``two_qubit_gates``, ``median_radius``, ``worst_class``, ``proofs`` and ``same_as``.
            What has no meaning is NaN, and ``notes`` says why.
        """
        import pandas as pd

        frames = []
        for result in self.defences.values():
            columns: dict[str, Any] = {"defence": result.name, "budget": self.budgets}
            outcomes = {"clean": result.correct} | result.survives
            for name in ("clean", "fgsm", "pgd", "certified"):
                found: tuple[Any, ...] = (np.nan,) * 3
                if (kept := outcomes.get(name)) is not None:
                    found = kept.mean(axis=-1), *share_intervals(kept, self.confidence)
                columns |= dict(zip((name, f"{name}_low", f"{name}_high"), found, strict=True))
            found = (np.nan,) * 3
            if result.reference is not None:
                found = changes(result, self.defences[result.reference], self.confidence)
            columns |= dict(zip(("change", "change_low", "change_high"), found, strict=True))
            scalars = {name: getattr(result, name) for name in _SCALARS}
            scalars |= {
                "two_qubit_gates": result.two_qubit_gates,
                "median_radius": np.median(result.radius) if result.proofs == "radii" else np.nan,
                "worst_class": np.min(
                    [result.attacked[:, self.labels == k].mean(axis=1) for k in set(self.labels)], 0
                ),
                "proofs": result.proofs,
                "same_as": result.same_as,
            }
            frames.append(pd.DataFrame(columns | scalars))
        return pd.concat(frames, ignore_index=True)

    def to_html(
        self, path: str | PathLike[str], *, image_shape: tuple[int, ...] | None = None
    ) -> None:
        """Write one page that needs no other file, with plots, settings, seed and versions.

        Args:
            path: The file to write. It shows a few of the held-out samples.
            image_shape: Draws flat rows of features as images of this shape.
        """
        file = check_path(path, "Pass the name of the file to write.")
        file.write_text(page_html(self, image_shape), encoding="utf-8")

    def _repr_html_(self) -> str:
        return notebook_html(self)

    def __repr__(self) -> str:
        return plain_text(self)
