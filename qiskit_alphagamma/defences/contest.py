"""Defences in competition on the same validation samples."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..classifiers.base import Classifier
from ..execution.deployment.deployment import Deployment, deploy
from ..operators.arrays import Array
from .candidates import RECIPES, SMOOTHING, UNCHANGED, Recipe, Task
from .validation import Tally, device_outcomes, gain, outcomes

#: The defaults of `defend`: the clean accuracy that a defence may cost, and the shots of an answer.
MAX_CLEAN_LOSS, DEVICE_SHOTS = 0.05, 4000
# In standard errors: how far behind a candidate is given up, and how far ahead it replaces the
# user's classifier.
_BEHIND, _AHEAD = 2.0, 1.0
# Smoothing is slow to attack, so it goes on past this many samples only while it leads.
_SMOOTHING_BATCH = 24


def deployed(name: str | None, defence: Classifier, backend: Any) -> Deployment:
    """The defence of this name on a device. A ValueError says why it is no candidate there."""
    if name == SMOOTHING:
        raise ValueError("On a device it multiplies the shots by its draws.")
    return deploy(defence, backend)


@dataclass(eq=False)
class Contest:
    """Takes `UNCHANGED` first, and then any other defences of `clf` by name."""

    clf: Classifier
    task: Task
    folds: list[Array]
    max_clean_loss: float
    #: If given, a defence is judged by the majority of `shots` shots under its noise.
    backend: Any
    shots: int
    recipes: dict[str, Recipe] = field(default_factory=RECIPES.copy)
    _tallies: dict[str, Tally] = field(default_factory=dict)
    #: Why each candidate that is out was dropped.
    _notes: dict[str, str] = field(default_factory=dict)
    #: The reason for each of those that could not be judged at all.
    excluded: dict[str, str] = field(default_factory=dict)
    _two_qubit_gates: dict[str, int] = field(default_factory=dict)

    def enter(self, name: str) -> None:
        """Judge a defence, for as long as it may still win."""
        leader = self._leader()
        self._tallies[name] = tally = Tally()
        try:
            for fold in self.folds:
                rest = np.setdiff1d(np.arange(len(self.task.inputs)), fold)
                judge = self._fit(name, self.task[rest])[1]
                size = _SMOOTHING_BATCH if name == SMOOTHING else len(fold)
                for rows in np.array_split(fold, max(len(fold) // size, 1)):
                    tally.add(*judge(self.task[rows]))
                    if leader and (note := self._fault(name, leader)):
                        self._notes[name] = note
                        return
        except ValueError as error:
            # A device may refuse the classifier, and still run one of its defences.
            if name == UNCHANGED and self.backend is None:
                raise
            self._notes[name], self.excluded[name] = f"Does not apply: {error}", str(error)

    def _fit(
        self, name: str, task: Task
    ) -> tuple[Classifier, Callable[[Task], tuple[Array, Array]]]:
        """The defence fitted to `task`, and what judges it on other samples."""
        candidate = self.recipes[name](self.clf, task)
        if self.backend is None:
            return candidate, partial(outcomes, candidate)
        deployment = deployed(name, candidate, self.backend)
        self._two_qubit_gates[name] = count = deployment.two_qubit_gates
        if count > (allowed := self._two_qubit_gates.get(UNCHANGED, count)):
            raise ValueError(f"It takes {count} two-qubit gates, and the given circuit {allowed}.")
        return candidate, partial(device_outcomes, deployment, shots=self.shots)

    def _fault(self, name: str, leader: str) -> str | None:
        tally = self._tallies[name]
        is_whole = len(tally.clean) == sum(map(len, self.folds))
        if UNCHANGED not in self._notes:
            change, error = gain(tally.clean, self._tallies[UNCHANGED].clean)
            if change + (_AHEAD if is_whole else _BEHIND) * error < -self.max_clean_loss:
                return f"Costs {-change:.2f} of clean accuracy, past max_clean_loss."
        change, error = gain(tally.attacked, self._tallies[leader].attacked)
        is_behind = change < -_BEHIND * error
        if name == SMOOTHING and len(tally.clean) >= _SMOOTHING_BATCH:
            is_behind = change <= 0
        return f"Stopped early, behind {leader!r}." if is_behind and not is_whole else None

    def _leader(self) -> str | None:
        standing = [name for name in self._tallies if name not in self._notes]
        return max(standing, key=lambda name: self._tallies[name].attacked.mean(), default=None)

    def winner(self) -> tuple[str, Classifier]:
        """The best defence that is clearly better than none, fitted to all samples."""
        while (name := self._leader()) != UNCHANGED:
            if name is None:
                raise ValueError(
                    f"The device runs neither clf nor any defence of it. {self._notes[UNCHANGED]}"
                )
            if UNCHANGED not in self._notes:
                change, error = gain(
                    self._tallies[name].attacked, self._tallies[UNCHANGED].attacked
                )
                # The luck of shots makes gains of a fraction of a sample, with next to no error.
                if change <= max(_AHEAD * error, 0.5 / len(self._tallies[name].attacked)):
                    self._notes[name] = f"Within a standard error of {UNCHANGED!r}."
                    continue
            try:
                return name, self._fit(name, self.task)[0]
            except ValueError as refusal:
                # A limit may lie between the size of a fold's fit and that of the whole.
                self._notes[name] = f"Does not apply to all of the data: {refusal}"
        return UNCHANGED, self.clf

    def table(self) -> Any:
        rows = {
            name: {
                "clean": tally.clean.mean() if len(tally.clean) else np.nan,
                "attacked": tally.attacked.mean() if len(tally.clean) else np.nan,
                "samples": len(tally.clean),
            }
            for name, tally in self._tallies.items()
        }
        table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("name")
        if self.backend is not None:
            table["two_qubit_gates"] = pd.Series(self._two_qubit_gates, dtype="Int64")
        return table.assign(note=[self._notes.get(name, "") for name in rows])
