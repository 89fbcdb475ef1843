"""Training by Adam."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import cos, pi, tau
from typing import Any, TypeVar, cast

import numpy as np

from ..arguments import check_integer, check_number, check_option, check_seed
from ..attacks.search import Goal, search
from ..classifier import QuantumClassifier, model_of, specification_of, updated
from ..classifiers.base import as_classifier, label_indices
from ..classifiers.labels import check_classes, distinct_labels, require_reachable
from ..classifiers.model import Model
from ..classifiers.sample_weights import sample_weights
from ..classifiers.scorer import cross_entropy_cotangent
from ..classifiers.threat import NORMS, Threat, check_budget
from ..operators.arrays import Array, one_hot
from ..progress import progress_bar
from ..smoothing.smoothed import SmoothedClassifier, base_of, smoothed_scorer_of
from ..synthesis.adam import Adam
from .certified_lead import CertifiedLoss
from .weight_gradient import WeightGradient

_MOMENTUM, _SQUARE_MOMENTUM, _STABILISER = 0.9, 0.999, 1e-8
# A smoothed classifier's base sees each sample of a batch under this many draws of the noise.
_NOISY_COPIES = 4
# Nothing can be proved of a circuit whose features start out turning their gates fast.
_SMALL_WEIGHT = 0.1

Trainable = TypeVar("Trainable", QuantumClassifier, SmoothedClassifier)


def train(
    clf: Trainable,
    X: Any,
    y: Any,
    *,
    epochs: int = 100,
    batch_size: int = 32,
    learning_rate: float = 0.05,
    seed: int | None = 0,
    class_weight: Any = "balanced",
    sample_weight: Any = None,
    adversarial_budget: float = 0.0,
    adversarial_norm: str = "linf",
    adversarial_steps: int = 5,
    certified_budget: float = 0.0,
    certified_norm: str = "linf",
    bounds: Any = None,
    scale: Any = None,
    progress: bool = True,
) -> Trainable:
    """Fit the weights by Adam on the weighted cross-entropy, through any attached noise.

    Args:
        clf: Training starts from its weights, or else from random ones in [0, 2π). The base
            of a smoothed one is trained on fresh draws of the noise, added after any attack.
        X: Features or states.
        y: Their labels. In sorted order they become the classes, unless ``clf`` has its own.
        epochs: Passes over the data, each in a new random order.
        batch_size: Samples for each step.
        learning_rate: Adam's step size.
        seed: Seeds the first weights and the order of samples.
        class_weight: ``"balanced"`` gives each class the same total weight. None, or a mapping
            from labels to factors, are the alternatives.
        sample_weight: A weight for each sample, or one for all.
        adversarial_budget: If positive, each batch is replaced by PGD's attack at this budget.
        adversarial_norm: That attack's norm, ``"linf"`` or ``"l2"``.
        adversarial_steps: That attack's number of steps.
        certified_budget: If positive, the loss is on the lead that can be proved at this budget,
            for circuits whose weights scale their features. The budget rises over the first
            steps, the learning rate falls to 0 by the last, and random first weights are small.
        certified_norm: That budget's norm.
        bounds: The attacker's ``(low, high)`` bounds on the features, which may differ by sample.
        scale: The attacker's factor on the budget for each feature. 0 freezes the feature.
        progress: Whether a run shows a progress bar once it has taken two seconds.

    Returns:
        A new classifier; ``clf`` is unchanged.
    """
    clf = cast(Trainable, as_classifier(clf))
    epochs, batch_size = check_integer("epochs", epochs), check_integer("batch_size", batch_size, 1)
    rate = check_number("learning_rate", learning_rate, 0, open_low=True)
    budget = check_number("adversarial_budget", adversarial_budget, 0)
    steps = check_integer("adversarial_steps", adversarial_steps, 1)
    check_option("adversarial_norm", adversarial_norm, NORMS)
    check_option("certified_norm", certified_norm, NORMS)
    proved_budget = check_budget(certified_budget, "certified_budget")
    if proved_budget and (budget or isinstance(clf, SmoothedClassifier)):
        raise ValueError(
            "certified_budget has an attacker of its own, so it goes neither with "
            "adversarial_budget nor with a smoothed classifier. Use one of them."
        )
    rng = np.random.default_rng(check_seed(seed))
    draw = partial(rng.normal, 0, _SMALL_WEIGHT) if proved_budget else partial(rng.uniform, 0, tau)
    base, inputs = _prepared(base_of(clf), X, y, draw)
    model, labels = model_of(base), label_indices(base, y, len(inputs))
    shares = sample_weights(labels, base.classes, class_weight, sample_weight) * len(inputs)
    targets = one_hot(labels, base.num_classes) * shares[:, None]
    threat = Threat.check(model, X, adversarial_norm, budget, bounds, scale) if budget else None
    model = model.narrowed
    smoothing = None
    if isinstance(clf, SmoothedClassifier):
        smoothing = smoothed_scorer_of(replace(clf, base=base))
    differentiate = WeightGradient(model, None if threat or smoothing else inputs)
    certified = None
    if proved_budget:
        proved = Threat.check(model, X, certified_norm, proved_budget, bounds, scale)
        certified = CertifiedLoss(model, proved, inputs)

    def batch_gradient(model: Model, batch: Array, done: float) -> Array:
        points, wanted = inputs[batch], targets[batch] / len(batch)
        if certified:
            return certified.gradient(model, inputs, batch, wanted, done)
        if threat:
            attacker, goal = threat[batch], Goal(labels[batch], targeted=False)
            points = search(
                model, attacker, points, goal, steps=steps, restarts=0, rng=rng, stop_early=False
            ).points
        if smoothing:
            points = smoothing.training_copies(points, _NOISY_COPIES, rng)
            wanted = wanted.repeat(_NOISY_COPIES, axis=0) / _NOISY_COPIES
        return differentiate(
            model, points, lambda values, rows: cross_entropy_cotangent(wanted[rows], values), batch
        )

    starts = range(0, len(inputs), batch_size)
    adam, step = Adam(momenta=(_MOMENTUM, _SQUARE_MOMENTUM), stabiliser=_STABILISER), 0
    num_steps = epochs * len(starts)
    with progress_bar("train", num_steps, progress) as bar:
        for _ in range(epochs):
            order = rng.permutation(len(inputs))
            for start in starts:
                done = step / num_steps
                gradient = batch_gradient(model, order[start : start + batch_size], done)
                step += 1
                # Steps of a fixed length would keep a silenced feature's weight from settling at 0.
                length = rate * (1 + cos(pi * done)) / 2 if certified else rate
                change = length / (1 - _MOMENTUM**step) * adam.step(gradient)
                model = replace(model, weights=model.weights - change)
                bar.update()
    trained = base.with_weights(model.weights)
    return replace(clf, base=trained) if isinstance(clf, SmoothedClassifier) else trained


def _prepared(
    clf: Any, X: Any, y: Any, draw: Callable[[int], Array]
) -> tuple[QuantumClassifier, Array]:
    """`clf` with first weights, the classes of `y` and the column names of `X`; and the inputs."""
    specification = specification_of(clf)
    if not specification.weight_params:
        raise ValueError("clf has no weights to train. Give it an ansatz with parameters.")
    if specification.weights is None:
        clf = clf.with_weights(draw(len(specification.weight_params)))
    model = model_of(clf)
    inputs, classes = model.check_inputs(X), specification.classes
    if classes is None:
        found = distinct_labels(y, len(inputs))
        if len(found) == clf.num_classes:
            classes = check_classes(found, clf.num_classes)
        # With weights, it already predicts the classes 0, 1, …, and a batch may lack some.
        elif specification.weights is None or not set(found) < set(range(clf.num_classes)):
            raise ValueError(
                f"y has {len(found)} distinct labels, {found[:10]}, but the readout has "
                f"{clf.num_classes} classes. Pass samples of every class, or name all with "
                "classes=, and use a readout with one class for each label, such as "
                "Readout.qubits([0, 1], num_classes=3)."
            )
    clf = updated(clf, classes=classes, feature_names=model.columns(X))
    require_reachable(clf.classes, model.measurement, y, len(inputs), every_class=False)
    return clf, inputs
