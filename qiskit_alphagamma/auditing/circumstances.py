"""How an audit was run, and what limits its results."""

from __future__ import annotations

import platform
from typing import Any

import numpy as np

from ..certificates.radius_search import DEFAULT_WORK
from ..classifier import QuantumClassifier, model_of
from ..classifiers.base import Classifier, scorer_of
from ..classifiers.threat import NORMS
from ..operators.arrays import Array
from ..smoothing.smoothed import SmoothedClassifier
from .data_split import DataSplit
from .measuring import AuditSettings, DefenceResult, has_certificates

_PACKAGES = "qiskit-alphagamma", "qiskit", "qiskit-aer", "numpy", "scipy", "numba"


def describe(
    split: DataSplit, shared: AuditSettings, channel: dict[str, Any], backend: Any
) -> dict[str, str]:
    """The report's `settings`. `channel` holds the arguments of its channels."""
    qubits = "all qubits" if channel.get("qubits") is None else channel["qubits"]
    channels = {
        "matched α": f"{channel['alpha']:.4g}",
        "matched γ": f"{channel['gamma']:.4g}",
        "optimal channels": f"{channel['order']}, on {qubits}",
    }
    return {
        **_classifier_and_data(split),
        **(channels if isinstance(split.clf, QuantumClassifier) else {}),
        "device": "none" if backend is None else str(backend.name),
        "metric": shared.metric,
        "feature bounds": _brief(*split.held_out.bounds) if split.held_out.bounds else "none",
        "feature scale": "1" if shared.scale is None else _brief(shared.scale[None]),
        "work of a proof": "the default"
        if shared.work is None
        else f"{shared.work} gradients a sample",
        "trace distance for ε": f"{shared.distance:g}",
        "confidence": f"{shared.confidence:g}",
        "seed": str(shared.seed),
    }


def _brief(*tables: Array) -> str:
    """Values for each sample and feature, as one row if all have the same, or as one number."""
    if any((table != table[0]).any() for table in tables):
        return "for each sample"
    rows = [table[0] for table in tables]
    return " to ".join(str(row[0] if (row == row[0]).all() else row.tolist()) for row in rows)


def _classifier_and_data(split: DataSplit) -> dict[str, str]:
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


def caveats(
    split: DataSplit, results: list[DefenceResult], metric: str, *, was_split: bool
) -> list[str]:
    clf, is_brief = split.clf, any(result.proofs != "radii" for result in results)
    unproved = [result.name for result in results if not has_certificates(result.classifier)]
    cases = {
        "The classifier came trained, so its training data may overlap the held-out part, which "
        "would flatter it. Pass held_out=(X_test, y_test) to rule that out.": (
            was_split and not split.trained_here and _holds_training(clf)
        ),
        "FGSM and PGD change features, so they have no meaning for a distance between states. "
        + (
            "The infidelity radii are exact: certified accuracy is that under the best attack."
            if has_exact_radii(clf, metric)
            else "Certified accuracy is a lower bound."
        ): metric not in NORMS,
        "Radii were searched for only in the rows that the verdict is about, and in yours. Of the "
        f"others, more can be proved than is shown: pass work={DEFAULT_WORK} for that.": is_brief,
        "Each certificate of a smoothed classifier is right with a chance of 99.9%.": any(
            isinstance(result.classifier, SmoothedClassifier) for result in results
        ),
        f"Only the smoothing of a network can be certified, so the radii of {', '.join(unproved)} "
        "are 0.": bool(unproved),
    }
    if isinstance(clf, QuantumClassifier):
        model = model_of(clf)
        cases |= {
            "The circuit re-uploads its features, so there is no single input state, and α, γ and "
            "ε of the whole classifier have no meaning.": model.encoding.uses_weights,
            "The classifier is too wide to hold its state, so the channels act on the measured "
            "qubits alone.": not model.has_states,
            "The classifier has noise of its own, which stays in every row.": bool(clf.noise),
            "The readout favours some classes, and so does depolarizing noise. The optimal "
            "channels raise every floor to the highest, so they reach a larger γ and a smaller α "
            "than the matched ones.": np.ptp(model.measurement.mean_eigenvalues()) > 1e-9,
        }
    return [note for note, applies in cases.items() if applies]


def has_exact_radii(clf: Classifier, metric: str) -> bool:
    """Whether a sample that is not certified in this distance between states can be broken."""
    return (
        metric == "infidelity" and isinstance(clf, QuantumClassifier) and model_of(clf).has_states
    )


def _holds_training(clf: Classifier) -> bool:
    """A kernel classifier has no weights, but was fitted all the same: its readout is joint."""
    return not isinstance(clf, QuantumClassifier) or bool(
        clf.weight_params or not clf.readout.basis
    )


def versions() -> dict[str, str]:
    from importlib.metadata import version

    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}
