"""From a classifier and its data to a report, in one call."""

from __future__ import annotations

import platform
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..arguments import check_integer, check_number, check_option, check_seed
from ..certificates.certify import METRICS, require_metric
from ..certificates.radius_search import MAX_WORK
from ..classifier import QuantumClassifier, model_of
from ..classifiers.base import Classifier, as_classifier, scorer_of
from ..classifiers.threat import NORMS, Threat
from ..operators.arrays import Array, frozen
from .data_split import DataSplit, split_data
from .findings import findings
from .given_rows import check_defences, with_rows, without_channels
from .jobs import check_jobs, run_jobs
from .lineup import line_up, named_noise
from .measuring import AuditSettings, DefenceResult, has_certificates
from .report.report import AuditReport

_PACKAGES = "qiskit-alphagamma", "qiskit", "qiskit-aer", "numpy", "scipy", "numba"


def audit(
    clf: Classifier,
    X: Any,
    y: Any,
    *,
    held_out: tuple[Any, Any] | None = None,
    test_size: float = 0.5,
    noise: Any = None,
    defences: Mapping[str, Classifier] | None = None,
    alpha: float | None = None,
    gamma: float | None = None,
    order: str = "post",
    qubits: Any = None,
    metric: str | None = None,
    budgets: Any = None,
    bounds: Any = None,
    scale: Any = None,
    work: int = 4500,
    distance: float = 0.1,
    confidence: float = 0.95,
    seed: int | None = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> AuditReport:
    """Compare a classifier's robustness without noise and under each kind, on held-out data.

    The defences are depolarizing noise, your own, the paper's channel and the margin channel, at
    one α and γ. Each optimal channel also refits the measurement, so it is judged against its
    control: the same channel at α = 1 and γ = 0.

    Args:
        clf: The classifier, with any noise that it has anyway. Without weights, it is first trained
            on the fitting part, with the defaults of :func:`train`. A classifier that is not a
            `QuantumClassifier` gets no channels, and is compared with ``noise`` and ``defences``.
        X: Features or states.
        y: Their labels.
        held_out: ``(X_test, y_test)`` to report on. All of ``X`` is then fitted. Pass it for a
            trained classifier, whose training data a random split would report on.
        test_size: Without ``held_out``, the share of each class that is held out.
        noise: Anything that ``with_noise`` takes, a list of such, or a mapping from names to such.
        defences: More classifiers by name, of any kind, each judged against ``clf``.
        alpha: The α to match. By default the least that raises no floor above the given ``gamma``,
            or else that of the first ``noise``. With neither it is 0.7, or more for a readout that
            favours a class.
        gamma: The γ to match. By default it comes from the same noise as α.
        order: Where the optimal channels act, as in :class:`AlphaGammaChannel`.
        qubits: The qubits on which they act; by default all.
        metric: The unit of budgets and radii, as in :func:`certify`. By default ``"linf"``, or
            ``"infidelity"`` where the inputs are states. Only ``"linf"`` and ``"l2"`` have attacks.
        budgets: By default, round steps from 0 to where the sturdiest defence has lost three
            quarters of the fitting samples that can be broken. 0 is always included.
        bounds: ``(low, high)`` for the attacked features, as in :func:`pgd`. If they differ by
            sample, they have the shape of ``X_test``, or of ``X`` without ``held_out``.
        scale: A factor on the budget for each feature. 0 freezes the feature.
        work: What :func:`certify` spends on each sample of each defence. The default is under a
            quarter of its own; 0 is quickest, and proves far less of circuits.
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
        check_integer("work", work, 0, MAX_WORK),
        check_number("distance", distance, 0, 1),
        check_number("confidence", confidence, 0, 1, open_low=True, open_high=True),
        seed,
    )
    budgets, own_noise = None if budgets is None else _check_budgets(budgets), named_noise(noise)
    if metric not in NORMS and (bounds is not None or scale is not None):
        raise ValueError(
            f"scale and bounds limit features, and metric={metric!r} has none. Drop them."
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
    given = check_defences(defences, split.clf, X)
    for each in (split.clf, *given.values()):
        if isinstance(each, QuantumClassifier):
            require_metric(model_of(each), metric, "audit")
        elif metric not in NORMS and not has_certificates(each):
            raise ValueError(f'A {type(each).__name__} has no states. Pass metric="linf" or "l2".')
    if scale is not None:
        factors = Threat.check(scorer_of(split.clf), X, metric, scale=scale).scale
        shared = replace(shared, scale=factors)
    if isinstance(split.clf, QuantumClassifier):
        lineup = line_up(split, own_noise, alpha, gamma, {"order": order, "qubits": qubits})
        matched = {
            "matched α": f"{lineup.alpha:.4g}",
            "matched γ": f"{lineup.gamma:.4g}",
            "optimal channels": f"{order}, on {'all qubits' if qubits is None else qubits}",
        }
    else:
        options = {"alpha": alpha, "gamma": gamma, "qubits": qubits}
        passed = [name for name, value in options.items() if value is not None]
        lineup = without_channels(split.clf, own_noise, passed + ["order"] * (order != "post"))
        matched = {}
    lineup = with_rows(lineup, given)
    if budgets is None:
        budgets = shared.choose_budgets(lineup.defences, split.fitting)
    job = partial(shared.measure, data=split.held_out, budgets=budgets)
    results = run_jobs(job, lineup.defences, name="audit", n_jobs=n_jobs, progress=progress)
    labels = frozen(split.held_out.labels)
    settings = {
        **_describe(split),
        **matched,
        "metric": metric,
        "feature bounds": _brief(*split.held_out.bounds) if split.held_out.bounds else "none",
        "feature scale": "1" if shared.scale is None else _brief(shared.scale[None]),
        "trace distance for ε": f"{shared.distance:g}",
        "confidence": f"{shared.confidence:g}",
        "seed": str(seed),
    }
    return AuditReport(
        {result.name: result for result in results},
        frozen(budgets),
        metric,
        labels,
        shared.confidence,
        shared.distance,
        findings(results, labels, budgets, shared.confidence, given),
        (*_caveats(split, results, metric, was_split=held_out is None), *lineup.notes),
        settings,
        _versions(),
    )


def _check_budgets(budgets: Any) -> Array:
    checked = np.union1d([check_number("budgets", b, 0) for b in np.ravel(budgets).tolist()], [0.0])
    if len(checked) < 2:
        raise ValueError(f"budgets={budgets!r} has none above 0. Pass some, or leave it out.")
    return checked


def _brief(*tables: Array) -> str:
    """Values for each sample and feature, as one row if all have the same, or as one number."""
    if any((table != table[0]).any() for table in tables):
        return "for each sample"
    rows = [table[0] for table in tables]
    return " to ".join(str(row[0] if (row == row[0]).all() else row.tolist()) for row in rows)


def _describe(split: DataSplit) -> dict[str, str]:
    clf, scorer = split.clf, scorer_of(split.clf)
    inputs = "states" if scorer.num_features is None else f"{scorer.num_features} features"
    origin = "trained on the fitting part" if split.trained_here else "as given"
    kind, noise, names = type(clf).__name__, {}, scorer.feature_names
    if isinstance(clf, QuantumClassifier):
        kind = f"{clf.num_qubits} qubits, {len(clf.weight_params)} weights"
        noise = {"own noise": ", ".join(type(each.noise).__name__ for each in clf.noise) or "none"}
    return {
        "classifier": f"{kind}, {origin}",
        "inputs": inputs if names is None else f"{inputs}: {', '.join(names)}",
        "classes": ", ".join(map(str, clf.classes.tolist())),
        **noise,
        "samples": f"{len(split.fitting)} fitted, {len(split.held_out)} held out",
    }


def _caveats(
    split: DataSplit, results: list[DefenceResult], metric: str, *, was_split: bool
) -> list[str]:
    clf, baseline = split.clf, results[0]
    is_one_measurement = isinstance(clf, QuantumClassifier)
    unproved = [result.name for result in results if not has_certificates(result.classifier)]
    cases = {
        "The classifier came trained, so its training data may overlap the held-out part, which "
        "would flatter it. Pass held_out=(X_test, y_test) to rule that out.": (
            was_split and not split.trained_here and _holds_training(clf)
        ),
        "FGSM and PGD change features, so they have no meaning for a distance between states. "
        + (
            "The infidelity radii are exact: certified accuracy is that under the best attack."
            if metric == "infidelity" and is_one_measurement
            else "Certified accuracy is a lower bound."
        ): metric not in NORMS,
        "The certificate is loose for this circuit: at the least budget it proves under half of "
        "what PGD leaves. Raise work, pass smaller budgets, or use verify at one of them.": (
            baseline.name not in unproved
            and baseline.survives["certified"][1].sum() < baseline.attacked[1].sum() / 2
        ),
        f"Only the smoothing of a network can be certified, so the radii of {', '.join(unproved)} "
        "are 0.": bool(unproved),
    }
    if isinstance(clf, QuantumClassifier):
        model = model_of(clf)
        cases |= {
            "The circuit re-uploads its features, so there is no single input state, and α, γ and "
            "ε of the whole classifier have no meaning.": model.encoding.uses_weights,
            "The classifier has noise of its own, which stays in every row.": bool(clf.noise),
            "The readout favours some classes, and so does depolarizing noise. The optimal "
            "channels raise every floor to the highest, so they reach a larger γ and a smaller α "
            "than the matched ones.": np.ptp(model.measurement.mean_eigenvalues()) > 1e-9,
        }
    return [note for note, applies in cases.items() if applies]


def _holds_training(clf: Classifier) -> bool:
    """A kernel classifier has no weights, but was fitted all the same: its readout is joint."""
    return not isinstance(clf, QuantumClassifier) or bool(clf.weight_params or clf.readout.joint)


def _versions() -> dict[str, str]:
    from importlib.metadata import version

    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}
