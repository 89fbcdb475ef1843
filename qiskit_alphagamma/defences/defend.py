"""`defend`: try the defences that apply, and keep the best."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..arguments import check_integer, check_number, check_option, check_seed
from ..certificates.certify import METRICS
from ..classifiers.base import Classifier, as_classifier, label_indices, scorer_of
from ..classifiers.threat import NORMS, Threat, check_budget
from ..progress import progress_bar
from .candidates import RECIPES, UNCHANGED, Task
from .contest import DEVICE_SHOTS, MAX_CLEAN_LOSS, Contest
from .feature_names import with_columns_of
from .validation import folds


@dataclass(frozen=True, eq=False)
class Defended:
    """What `defend` chose.

    Attributes:
        classifier: The chosen defence, fitted to all of the data. If ``name`` is ``"unchanged"``,
            it is the classifier that was given.
        name: Its row in ``candidates``.
        candidates: A ``DataFrame`` with a row for each defence. ``clean`` and ``attacked`` are its
            accuracy on the validation ``samples``, and ``note`` says why it was dropped. With a
            backend there are also its ``two_qubit_gates``. The winner's figures are optimistic,
            since it was picked by them.
    """

    classifier: Classifier
    name: str
    candidates: Any = field(repr=False)

    def __str__(self) -> str:
        table = self.candidates[self.candidates.samples > 0].drop(columns="note").round(3)
        notes = [f"{name}: {note}" for name, note in self.candidates.note.items() if note]
        return "\n".join([table.to_string(), *notes, f"Chosen: {self.name}"])


def defend(
    clf: Classifier,
    X: Any,
    y: Any,
    budget: float,
    *,
    norm: str = "linf",
    bounds: Any = None,
    scale: Any = None,
    backend: Any = None,
    shots: int = DEVICE_SHOTS,
    defences: Sequence[str] | None = None,
    max_clean_loss: float = MAX_CLEAN_LOSS,
    seed: int | None = 0,
    progress: bool = True,
) -> Defended:
    """Make a classifier harder to fool, by the defence that does best on validation data.

    Each defence is fitted to three quarters of the data and attacked on the rest, in up to four
    turns where there are few samples. The best is fitted again to all of it. ``clf`` stays unless
    that one leads it by a standard error. Judge the result on other data, with `pgd` and `verify`.

    Args:
        clf: Any trained classifier. Defences that do not apply to it are dropped with the reason.
        X: Features or states, usually those that it was trained on.
        y: Their labels. Every class needs a sample.
        budget: The attacker's largest perturbation.
        norm: ``"linf"`` or ``"l2"``. With ``"infidelity"`` or ``"trace"``, the attacker changes the
            encoded states, and defences are judged by their certificates.
        bounds: ``(low, high)``, as in `pgd`.
        scale: A factor on the budget for each feature, as in `pgd`.
        backend: A ``BackendV2``, which is only read. The defences are then those that it can run
            with no more two-qubit gates than ``clf``, judged under its noise. Pass the result's
            ``classifier`` to `deploy`.
        shots: With a backend, an answer is the majority of this many shots.
        defences: The names of the rows to try beside ``"unchanged"``; all by default.
        max_clean_loss: A defence that clearly costs more clean accuracy than this is dropped.
        seed: Seeds the validation split, the fits and the attacks.
        progress: Whether a progress bar shows once the work has taken two seconds.

    Returns:
        The ``classifier`` to use, its ``name``, and the table of ``candidates``.
    """
    clf, budget, seed = as_classifier(clf), check_budget(budget), check_seed(seed)
    scorer, threat = scorer_of(clf), None
    inputs = scorer.check_inputs(X)
    indices = label_indices(clf, y, len(inputs))
    if missing := np.delete(clf.classes, indices).tolist():
        raise ValueError(
            f"y has no sample of the classes {missing}, and a defence that forgot them would "
            "look best. Pass samples of every class."
        )
    if check_option("norm", norm, METRICS) in NORMS:
        if scorer.num_features is None:
            raise ValueError(
                f"norm={norm!r} is a distance between features, and this classifier takes states. "
                'Pass norm="infidelity" or "trace".'
            )
        threat = Threat.check(scorer, X, norm, budget, bounds, scale)
    elif bounds is not None or scale is not None or backend is not None:
        raise ValueError(
            f"bounds, scale and backend are for changes of features, and norm={norm!r} is a "
            'distance between states. Drop them, or pass norm="linf" or "l2".'
        )
    given = RECIPES if defences is None else [defences] if isinstance(defences, str) else defences
    wanted = {UNCHANGED, *(check_option("defences", name, RECIPES) for name in given)}
    contest = Contest(
        with_columns_of(clf, X),
        Task(inputs, clf.classes[indices], threat, norm, budget, seed),
        folds(indices, np.random.default_rng(seed)),
        check_number("max_clean_loss", max_clean_loss, 0, 1),
        backend,
        check_integer("shots", shots, 1),
    )
    names = [name for name in RECIPES if name in wanted]
    with progress_bar("defend", len(names) + 1, progress) as bar:
        for name in names:
            bar.set_postfix_str(name, refresh=False)
            contest.enter(name)
            bar.update()
        name, chosen = contest.winner()
        bar.update()
    return Defended(clf if name == UNCHANGED else chosen, name, contest.table())
