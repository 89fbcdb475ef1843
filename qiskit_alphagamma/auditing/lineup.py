"""The rows of an audit, fitted to its fitting part, and the one that this part recommends."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from ..arguments import check_option
from ..channels.standard import DepolarizingChannel
from ..classifier import QuantumClassifier, model_of
from ..classifiers.base import Classifier, as_classifier, label_indices, scorer_of
from ..classifiers.threat import NORMS
from ..defences.candidates import (
    CERTIFIED,
    MARGIN,
    PAPER,
    RECIPES,
    SMOOTHING,
    UNCHANGED,
    Recipe,
    Task,
    with_channel,
)
from ..defences.contest import DEVICE_SHOTS, MAX_CLEAN_LOSS, Contest, deployed
from ..defences.validation import folds
from ..synthesis.downstream import InfeasibleError
from .logistic import LogisticClassifier
from .matching import depolarizing_share, only_shrinks_leads

DEPOLARIZING, LOGISTIC = "depolarizing", "logistic regression"
# Attacking a vote costs as many gradients as it has draws.
_VOTES = 64
_MARGIN_QUBITS = 6
#: What each of the audit's own rows is, in the order in which they are shown.
DESCRIPTIONS = {
    UNCHANGED: "the classifier as it was given",
    DEPOLARIZING: "noise that sometimes replaces the state by a random one",
    "robust channel": "a new measurement of the encoded state, fitted against this attacker",
    "robust channel, 4 bases": "a measurement fitted against this attacker, which reads each qubit "
    "on its own, in one of four settings",
    "robust channel, 1 basis": "a measurement fitted against this attacker, which reads each qubit "
    "on its own, in one setting",
    "adversarial training": "the same circuit, trained further on attacked samples",
    CERTIFIED: "the same circuit, trained further on what can be proved of it",
    PAPER: "the measurement of Winderl, Franco and Lorenz, fitted with no attacker in mind",
    MARGIN: "a measurement fitted to keep each sample's state away from the other classes",
    SMOOTHING: f"a vote over {_VOTES} copies of the input with Gaussian noise, more if close",
    LOGISTIC: "a classical linear model of the same features, for scale; it is never recommended",
}


@dataclass(frozen=True, eq=False)
class Row:
    name: str
    description: str
    clf: Classifier
    #: What is measured: `clf`, or the exact model of it on a device.
    subject: Classifier
    #: Its name among the audit's own rows; None for one of the user's.
    recipe: str | None
    #: Whether it is the unchanged classifier with noise that shrinks all leads alike.
    only_shrinks_leads: bool = False
    #: On a device.
    two_qubit_gates: int | None = None

    @property
    def is_like_unchanged(self) -> bool:
        """Whether it must give the unchanged row's labels. On a device it may run other gates."""
        return self.only_shrinks_leads and self.subject is self.clf


def named_noise(noise: Any) -> dict[str, Any]:
    """The user's noise, given alone, in a list or by name."""
    if isinstance(noise, Mapping):
        return {str(name): each for name, each in noise.items()}
    if isinstance(noise, list | tuple):
        return {f"your noise {number}": each for number, each in enumerate(noise, 1)}
    return {} if noise is None else {"your noise": noise}


def check_defences(defences: Any, clf: Classifier, X: Any) -> dict[str, Classifier]:
    """The user's classifiers by name. Each takes `X`, and has the classes of `clf`."""
    if not isinstance(defences, Mapping | None):
        raise TypeError(f"defences must map names to classifiers, got {type(defences).__name__}.")
    named = {str(name): as_classifier(each) for name, each in (defences or {}).items()}
    for name, each in named.items():
        scorer_of(each).check_inputs(X)
        if set(each.classes.tolist()) != set(clf.classes.tolist()):
            raise ValueError(
                f"defences[{name!r}] has the classes {each.classes.tolist()}, but clf has "
                f"{clf.classes.tolist()}. Compare classifiers of one task."
            )
    return named


def default_rows(clf: Classifier, metric: str) -> list[str]:
    """All, but for the margin channel where it is slow and cannot be recommended."""
    is_wide = isinstance(clf, QuantumClassifier) and clf.num_qubits > _MARGIN_QUBITS
    return [name for name in DESCRIPTIONS if not (name == MARGIN and is_wide and metric in NORMS)]


def check_rows(rows: Any, own_names: list[str]) -> list[str]:
    """Which of the audit's own rows to build. One that the user's rows are named after is not."""
    given = [rows] if isinstance(rows, str) else rows
    wanted = {UNCHANGED, *(check_option("rows", name, DESCRIPTIONS) for name in given)}
    names = [UNCHANGED, *own_names]
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise ValueError(f"The names {twice} are those of other rows of the audit. Choose others.")
    return [name for name in DESCRIPTIONS if name in wanted and name not in own_names]


def _depolarized(clf: Any, task: Task) -> Classifier:
    if not isinstance(clf, QuantumClassifier):
        raise ValueError(f"It needs a QuantumClassifier, and this is a {type(clf).__name__}.")
    share = depolarizing_share(clf, task.channel["alpha"], task.channel["gamma"])
    return clf.with_noise(DepolarizingChannel(share, clf.num_qubits))


def _with_margin_channel(clf: Any, task: Task) -> Classifier:
    if task.threat is None:
        return RECIPES[MARGIN](clf, task)
    return with_channel(clf, task, objective="margin")


def _smoothed(clf: Any, task: Task) -> Classifier:
    smoothed: Any = RECIPES[SMOOTHING](clf, task)
    quicker: Classifier = replace(smoothed, draws=_VOTES)
    return quicker


def _logistic(clf: Classifier, task: Task) -> Classifier:
    task.feature_threat()
    indices = label_indices(clf, task.labels, len(task.labels))
    return LogisticClassifier(task.inputs, indices, clf.classes)


_RECIPES: dict[str, Recipe] = RECIPES | {
    DEPOLARIZING: _depolarized,
    MARGIN: _with_margin_channel,
    SMOOTHING: _smoothed,
    LOGISTIC: _logistic,
}


@dataclass(eq=False)
class Lineup:
    """Collects rows for `clf` against the attacker of `task`, with a note on each left out."""

    clf: Classifier
    task: Task
    backend: Any
    rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    #: The rows that `recommend` could not judge.
    unjudged: list[str] = field(default_factory=list)

    def fit(self, name: str, fatal: tuple[type[Exception], ...] = ()) -> None:
        """Add one of the audit's own rows. The paper's channel raises the `fatal` errors."""
        try:
            fitted = _RECIPES[name](self.clf, self.task)
            if isinstance(fitted, QuantumClassifier):
                # Effects too large to hold are refused when they are first read.
                _ = model_of(fitted).measured
            self._add(Row(name, DESCRIPTIONS[name], fitted, fitted, name), name == DEPOLARIZING)
        except ValueError as error:
            if name == UNCHANGED or (name == PAPER and isinstance(error, fatal)):
                raise
            # Few circuits can take it, so its absence is no news.
            if name != CERTIFIED:
                self.notes.append(f"Left out: {name}. {error}")

    def add(self, name: str, description: str, clf: Classifier, *, is_noise: bool) -> None:
        """Add one of the user's rows. If `is_noise`, it is `self.clf` with more noise."""
        self._add(Row(name, description, clf, clf, None), is_noise)

    def _add(self, row: Row, is_noise: bool) -> None:
        if self.backend is not None and row.recipe != LOGISTIC:
            placed = deployed(row.recipe, row.clf, self.backend)
            row = replace(row, subject=placed.classifier, two_qubit_gates=placed.two_qubit_gates)
        if is_noise:
            row = replace(row, only_shrinks_leads=only_shrinks_leads(row.clf, self.clf))
        self.rows.append(row)

    def recommend(self, advance: Callable[[], object]) -> str:
        """The row that `defend` would pick, on validation samples of the fitting part."""
        task, clf = self.task, self.clf
        indices = label_indices(clf, task.labels, len(task.labels))
        recipes: dict[str, Recipe] = {
            row.name: partial(self._refitted, row) for row in self.rows if self._competes(row)
        }
        try:
            if missing := np.delete(clf.classes, indices).tolist():
                raise ValueError(f"The fitting part has no sample of the classes {missing}.")
            parts = folds(indices, np.random.default_rng(task.seed))
        except ValueError as error:
            self.notes.append(f"No defence could be validated, so none is recommended. {error}")
            self.unjudged += [name for name in recipes if name != UNCHANGED]
            return UNCHANGED
        contest = Contest(clf, task, parts, MAX_CLEAN_LOSS, self.backend, DEVICE_SHOTS, recipes)
        for name in recipes:
            contest.enter(name)
            advance()
        self.unjudged += contest.excluded
        self.notes += [f"Not judged: {name}. {why}" for name, why in contest.excluded.items()]
        return contest.winner()[0]

    def _competes(self, row: Row) -> bool:
        is_for_states = row.recipe == MARGIN and self.task.threat is not None
        return not (row.only_shrinks_leads or row.recipe == LOGISTIC or is_for_states)

    def _refitted(self, row: Row, clf: Any, task: Task) -> Classifier:
        """`row` fitted to `task`. The user's own rows stay as they are."""
        if task is self.task or row.recipe is None:
            return row.clf
        return _RECIPES[row.recipe](clf, task)


def fatal_errors(options: Mapping[str, Any]) -> tuple[type[Exception], ...]:
    """The refusals of a channel that are the fault of the user's own `options`."""
    if options["order"] != "post" or options["qubits"] is not None:
        return (ValueError,)
    return () if options["alpha"] is None and options["gamma"] is None else (InfeasibleError,)
