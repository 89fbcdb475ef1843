"""From a classifier and its data to a report, in one call."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..arguments import check_integer, check_number, check_option, check_seed, check_share
from ..certificates.certify import METRICS, require_metric
from ..certificates.radius_search import MAX_WORK
from ..classifier import QuantumClassifier, model_of
from ..classifiers.base import Classifier, as_classifier, scorer_of
from ..classifiers.threat import NORMS, Threat
from ..defences.candidates import UNCHANGED, Task
from ..inputs import sample_shape
from ..operators.arrays import Array, frozen
from ..progress import progress_bar
from .budgets import budgets_around, check_budgets, choose_headline
from .circumstances import caveats, describe, versions
from .data_split import split_data
from .findings import findings
from .jobs import check_jobs, run_jobs
from .lineup import Lineup, Row, check_defences, check_rows, default_rows, fatal_errors, named_noise
from .matching import matched
from .measuring import AuditSettings, DefenceResult, Examination, has_certificates
from .report.report import AuditReport

# By default, the rows that the verdict is not about are proved if that takes so few proofs in all.
_SPARE_PROOFS = 400


def audit(
    clf: Classifier,
    X: Any,
    y: Any,
    *,
    held_out: tuple[Any, Any] | None = None,
    test_size: float = 0.5,
    budget: float | None = None,
    rows: Sequence[str] | None = None,
    noise: Any = None,
    defences: Mapping[str, Classifier] | None = None,
    backend: Any = None,
    alpha: float | None = None,
    gamma: float | None = None,
    order: str = "post",
    qubits: Any = None,
    metric: str | None = None,
    budgets: Any = None,
    bounds: Any = None,
    scale: Any = None,
    work: int | None = None,
    distance: float = 0.1,
    confidence: float = 0.95,
    seed: int | None = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> AuditReport:
    """Say how easily a classifier is fooled, which defence to use, and what that gains and costs.

    The defences are fitted, and one is recommended as by :func:`defend`, on the fitting part alone.
    Every figure comes from attacks and proofs on the held-out part.

    Args:
        clf: The classifier, with any noise that it has anyway. Without weights, it is first trained
            on the fitting part, with the defaults of :func:`train`.
        X: Features or states.
        y: Their labels.
        held_out: ``(X_test, y_test)`` to report on. All of ``X`` is then fitted. Pass it for a
            trained classifier, whose training data a random split would report on.
        test_size: Without ``held_out``, the share of each class that is held out.
        budget: The attacker's budget that heads the report, and that the defences are fitted for.
            By default the middle of ``budgets``, or else a round one that costs ``clf`` a third of
            its fitting samples.
        rows: Which of the audit's own rows to show beside ``"unchanged"``; all by default.
        noise: Anything that ``with_noise`` takes, a list of such, or a mapping from names to such.
        defences: Your own classifiers by name, of any kind. They can be recommended.
        backend: A ``BackendV2``, which is only read. The rows are then those that it can run,
            measured under its noise, and the recommendation is that of ``defend(backend=)``.
        alpha: The α to match. By default the least that raises no floor above the given ``gamma``,
            or else that of the first ``noise``. With neither it is 0.7, or more for a readout that
            favours a class.
        gamma: The γ to match. By default it comes from the same noise as α.
        order: Where the optimal channels act, as in :class:`AlphaGammaChannel`.
        qubits: The qubits on which they act; by default all.
        metric: The unit of budgets and radii, as in :func:`certify`. By default ``"linf"``, or
            ``"infidelity"`` where the inputs are states. Only ``"linf"`` and ``"l2"`` have attacks.
        budgets: Those of the curves. By default from half of ``budget`` to twice that. 0 and
            ``budget`` are always included.
        bounds: ``(low, high)`` for the attacked features, as in :func:`pgd`. If they differ by
            sample, they have the shape of ``X_test``, or of ``X`` without ``held_out``.
        scale: A factor on the budget for each feature. 0 freezes the feature.
        work: What :func:`certify` spends on each sample of each row. By default the unchanged row,
            the recommended one and your own get 4500 for a radius and :func:`verify`'s default at
            the headline budget. The others are proved there only where few samples are held out.
            0 is quickest, and proves far less.
        distance: The trace distance at which ε is given.
        confidence: Of the intervals, on which the findings rest, and of ``shots``.
        seed: Seeds the split, any training, and the attacks. None draws one, which is reported.
        n_jobs: As in joblib. Each defence is one job.
        progress: Whether work shows a progress bar once it has taken two seconds.

    Returns:
        The report. Print it, show it in a notebook, or call ``to_frame`` or ``to_html``.

    Raises:
        ValueError: If an argument is out of range, ``alpha`` and ``gamma`` are infeasible, or a
            class has too few samples to split.
    """
    clf, seed = as_classifier(clf), check_seed(seed)
    check_jobs(n_jobs)
    if metric is None:
        takes_states = isinstance(clf, QuantumClassifier) and clf.num_features is None
        metric = "infidelity" if takes_states else "linf"
    shared = AuditSettings(
        check_option("metric", metric, METRICS),
        None,
        None if work is None else check_integer("work", work, 0, MAX_WORK),
        check_number("distance", distance, 0, 1),
        check_share("confidence", confidence),
        seed,
    )
    check_option("order", order, ("pre", "post"))
    (headline, budgets), own_noise = check_budgets(budget, budgets), named_noise(noise)
    if metric not in NORMS and not (bounds is None and scale is None and backend is None):
        raise ValueError(
            f"backend, scale and bounds limit features, and metric={metric!r} has none. Drop them."
        )
    split = split_data(
        clf,
        X,
        y,
        bounds=bounds,
        held_out=held_out,
        test_size=test_size,
        seed=seed,
        progress=progress,
    )
    clf, given = split.clf, check_defences(defences, split.clf, X)
    names = check_rows(default_rows(clf, metric) if rows is None else rows, [*own_noise, *given])
    for each in (clf, *given.values()):
        _require_metric(each, metric)
    if scale is not None:
        shared = replace(shared, scale=Threat.check(scorer_of(clf), X, metric, scale=scale).scale)
    asked = {"alpha": alpha, "gamma": gamma, "order": order, "qubits": qubits}
    noisy = _with_each_noise(clf, own_noise)
    channel = _channel_arguments(clf, noisy, asked)

    is_chosen = headline is None
    headline = headline or choose_headline(clf, split.fitting, shared)
    budgets = budgets_around(headline, metric) if budgets is None else budgets
    fitting, threat = split.fitting, None
    if metric in NORMS:
        limits = fitting.bounds, shared.scale
        threat = Threat.check(scorer_of(clf), fitting.inputs, metric, headline, *limits)
    task = Task(fitting.inputs, fitting.labels, threat, metric, headline, seed, channel)
    lineup = Lineup(clf, task, backend)
    with progress_bar("audit: fitting", 2 * len(names) + len(noisy) + len(given), progress) as bar:
        for name in names:
            lineup.fit(name, fatal_errors(asked))
            bar.update()
        for name, each in noisy.items():
            lineup.add(name, "the classifier under noise that you passed", each, is_noise=True)
        for name, each in given.items():
            lineup.add(name, "a classifier that you passed", each, is_noise=False)
        recommended = lineup.recommend(bar.update)
        bar.update(bar.total - bar.n)

    leading = [UNCHANGED, recommended, *noisy, *given] if work is None else [*names, *noisy, *given]
    efforts = _efforts(lineup.rows, leading, len(split.held_out))
    examination = Examination(shared, split.held_out, budgets, headline, efforts)
    results = _measured(examination, lineup.rows, n_jobs, progress)
    labels = frozen(split.held_out.labels)
    return AuditReport(
        defences={result.name: result for result in results},
        recommended=recommended,
        unjudged=tuple(lineup.unjudged),
        budget=headline,
        budgets=frozen(budgets),
        metric=metric,
        inputs=None if threat is None else _in_shape_of(X, split.held_out.inputs),
        feature_names=scorer_of(clf).feature_names,
        labels=labels,
        confidence=shared.confidence,
        distance=shared.distance,
        findings=findings(results, labels, budgets, shared.confidence),
        notes=(*caveats(split, results, metric, was_split=held_out is None), *lineup.notes),
        settings=describe(split, shared, channel, backend)
        | {"headline budget": "chosen by the audit" if is_chosen else "as given"},
        versions=versions(),
    )


def _require_metric(clf: Classifier, metric: str) -> None:
    if isinstance(clf, QuantumClassifier):
        require_metric(model_of(clf), metric, "audit")
    elif metric not in NORMS and not has_certificates(clf):
        raise ValueError(f'A {type(clf).__name__} has no states. Pass metric="linf" or "l2".')


def _with_each_noise(clf: Any, noise: dict[str, Any]) -> dict[str, Classifier]:
    if noise and not hasattr(clf, "with_noise"):
        raise ValueError(
            f"A {type(clf).__name__} takes no noise. Pass the classifiers to compare in defences=."
        )
    return {name: clf.with_noise(each) for name, each in noise.items()}


def _channel_arguments(
    clf: Classifier, noisy: dict[str, Classifier], asked: dict[str, Any]
) -> dict[str, Any]:
    """What the user `asked` of the channels, with α and γ filled in."""
    if isinstance(clf, QuantumClassifier):
        alpha, gamma = matched(
            clf, next(iter(noisy.values()), None), asked["alpha"], asked["gamma"]
        )
        return asked | {"alpha": alpha, "gamma": gamma}
    if passed := [name for name, value in asked.items() if value not in (None, "post")]:
        raise ValueError(
            f"{passed} are for the channels of a QuantumClassifier, and this is a "
            f"{type(clf).__name__}. Leave them out."
        )
    return asked | {"alpha": 1, "gamma": 0}


def _efforts(rows: list[Row], leading: list[str], num_samples: int) -> dict[str, str]:
    """The `DefenceResult.proofs` of each row."""
    others = [row.name for row in rows if row.name not in leading and not row.is_like_unchanged]
    effort = "headline" if len(others) * num_samples <= _SPARE_PROOFS else "quick"
    return dict.fromkeys(others, effort) | dict.fromkeys(leading, "radii")


def _measured(
    examination: Examination, rows: list[Row], n_jobs: int | None, progress: bool
) -> list[DefenceResult]:
    """Each row's result. One that must equal the first, which is unchanged, has its own costs."""
    distinct = [row for row in rows if not row.is_like_unchanged]
    name = "audit: attacks and proofs"
    found = run_jobs(examination.measure, distinct, name=name, n_jobs=n_jobs, progress=progress)
    results = {result.name: result for result in found}
    for row in rows:
        if row.is_like_unchanged:
            own: dict[str, Any] = {
                "name": row.name,
                "description": row.description,
                "classifier": row.clf,
            }
            results[row.name] = replace(found[0], reference=UNCHANGED, same_as=UNCHANGED, **own)
    # Costs stay out of the jobs: Qiskit's transpiler hangs in a process that was forked.
    return [replace(results[row.name], **examination.costs(row)) for row in rows]


def _in_shape_of(X: Any, inputs: Array) -> Array:
    return frozen(np.array(inputs).reshape(-1, *sample_shape(X, inputs.shape[1])))
