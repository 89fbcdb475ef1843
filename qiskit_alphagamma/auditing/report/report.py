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

if TYPE_CHECKING:
    from pandas import DataFrame

_UNITS = {"linf": "L∞", "l2": "L2", "trace": "trace distance", "infidelity": "infidelity"}
_SCALARS = "alpha", "gamma", "answer_epsilon", "shots", "epsilon", "shot_accuracy"


@dataclass(frozen=True, eq=False, repr=False)
class AuditReport:
    """The result of :func:`audit`. It prints as a table, and shows as a page in a notebook.

    Attributes:
        defences: The :class:`DefenceResult` of each defence, by name.
        budgets: The budgets measured, from 0 up.
        metric: Their unit, and that of the radii.
        labels: The label of each held-out sample.
        confidence: Of each interval.
        distance: The trace distance between input states at which each ε holds.
        findings: Whether each defence helps or harms, in words.
        notes: What limits the results, and why any are missing.
        settings: How the audit was run.
        versions: Of Python and of the packages that computed it.
    """

    defences: dict[str, DefenceResult]
    budgets: Array
    metric: str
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

    def to_frame(self) -> DataFrame:
        """The results, with one row for each defence and budget.

        Returns:
            The accuracies ``clean``, ``fgsm``, ``pgd`` and ``certified``, each with the ends of its
            Clopper–Pearson interval as ``*_low`` and ``*_high``; the ``change`` in attacked
            accuracy from the defence's reference, with its paired interval; and the defence's
            ``alpha``, ``gamma``, ``answer_epsilon``, ``shots``, ``epsilon``, ``shot_accuracy`` and
            ``median_radius``. What has no meaning is NaN, and ``notes`` says why.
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
            scalars["median_radius"] = np.median(result.radius)
            frames.append(pd.DataFrame(columns | scalars))
        return pd.concat(frames, ignore_index=True)

    def to_html(self, path: str | PathLike[str]) -> None:
        """Write one page that needs no other file, with plots, settings, seed and versions.

        Args:
            path: The file to write.
        """
        file = check_path(path, "Pass the name of the file to write.")
        file.write_text(page_html(self), encoding="utf-8")

    def _repr_html_(self) -> str:
        return notebook_html(self)

    def __repr__(self) -> str:
        return plain_text(self)
