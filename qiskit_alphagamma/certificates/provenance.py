"""Whether the classifier that counts are certified for is the one that gave them."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..classifier import QuantumClassifier, from_specification, model_of, specification_of
from ..classifiers.model import Model
from ..counts import Origin
from ..importers.probes import EXACT, NUM_PROBES, agree
from ..operators.arrays import Array, directions_of
from ..smoothing.smoothed import SmoothedClassifier, base_of


def require_source(origin: Origin, classifier: Any, X: Any) -> None:
    """Refuse a `classifier` that differs from the one of `origin` in more than plain noise."""
    if classifier is origin.classifier:
        return
    difference = _difference(classifier, origin.classifier, X)
    if difference and not (
        origin.deployment and not _difference(classifier, origin.deployment.classifier, X)
    ):
        raise ValueError(
            f"counts are from another classifier: the one that was run has {difference}. A radius "
            "holds only for that one, so pass it as classifier=."
        )


def _difference(given: Any, ran: Any, X: Any) -> str | None:
    models = [_deciding(base_of(each)) for each in (given, ran)]
    if given.classes.tolist() != ran.classes.tolist():
        return f"the classes {ran.classes.tolist()}, and not {given.classes.tolist()}"
    if _smoothing(given) != _smoothing(ran):
        return "other noise on its features"
    if _input_size(models[0]) != _input_size(models[1]):
        return "other inputs"
    inputs = _probes(models) if X is None else models[1].check_encodable(X)
    inputs = inputs[:: -(-len(inputs) // NUM_PROBES) or 1]
    if not agree(models[0].probabilities(inputs), models[1].probabilities(inputs), EXACT):
        return "other gates, weights, preprocessing or fitted channels"
    return None


def _deciding(clf: QuantumClassifier) -> Model:
    """Without any noise but fitted channels. Whether the rest acted is a matter of α alone."""
    fitted = tuple(each for each in specification_of(clf).noise if each.is_fitted)
    if fitted == clf.noise:
        return model_of(clf)
    return model_of(from_specification(replace(specification_of(clf), noise=fitted)))


def _smoothing(clf: Any) -> list[list[float]] | None:
    if not isinstance(clf, SmoothedClassifier):
        return None
    return [each.tolist() for each in (clf.sigma * clf.scale, *clf.bounds)]


def _input_size(model: Model) -> tuple[str, int]:
    return (
        ("qubits", model.num_qubits)
        if model.num_features is None
        else ("features", model.num_features)
    )


def _probes(models: list[Model]) -> Array:
    """States, or features of many sizes at which all `models` are defined."""
    rng, count = np.random.default_rng(0), models[0].num_features
    if count is None:
        return directions_of(rng.normal(size=(2, 2 << models[0].num_qubits))).view(complex)
    inputs = np.geomspace(0.1, 100, NUM_PROBES)[:, None] * rng.random((NUM_PROBES, count))
    return inputs[~np.any([model.undefined(inputs) for model in models], axis=(0, 2))]
