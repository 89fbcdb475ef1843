"""Certified radii from a classifier's exact probabilities."""

from functools import partial
from typing import Any

import numpy as np

from ..arguments import check_integer, check_option, check_seed
from ..classifier import model_of
from ..classifiers.base import Classifier, as_classifier, label_indices
from ..classifiers.model import Model
from ..classifiers.threat import NORMS, Threat
from ..inputs import sample_shape
from ..one_vs_one import OneVsOneClassifier
from ..operators.arrays import Array, frozen, winners
from ..privacy.characterization import characterize_effects
from ..privacy.published import paper_radius
from ..progress import progress_bar
from ..smoothing.smoothed import SmoothedClassifier
from .counterexamples import CounterexampleFinder
from .features.prover import Prover
from .features.provers import prover_for
from .pairwise_vote import certify_vote
from .radius_search import DEFAULT_WORK, MAX_WORK, Bracket, batches, bracket
from .result import Certificate
from .smoothing import certify_smoothed
from .states.radii import StateRadii, encoded_radii, infidelity_radius, measured_radii, trace_radius

METRICS = ("trace", "infidelity", *NORMS)


def certify(
    clf: Classifier,
    X: Any,
    y: Any = None,
    *,
    metric: str,
    method: str = "best",
    bounds: Any = None,
    scale: Any = None,
    work: int = DEFAULT_WORK,
    confidence: float = 0.999,
    draws: int = 10_000,
    seed: int | None = 0,
    progress: bool = True,
) -> Certificate:
    """Prove for each sample a radius within which its label cannot change or tie.

    The metrics have different units:

    * ``"linf"``, ``"l2"``: a change of the features, as in :func:`pgd`. An attack finds each
      sample's ``upper``, and a search pushes the proof toward it. L2 is exact at once for amplitude
      encoding of up to 4096 features, without bounds or scales. For one budget, :func:`verify` is
      quicker.
    * ``"infidelity"``: ``1 - F`` between the encoded state and any other, pure or mixed, with F
      the squared fidelity. It is exact, or a lower bound for a classifier too wide to hold its
      state.
    * ``"trace"``: their trace distance. It is at least ``lead / (ω_max - ω_min)``, for the
      eigenvalues ω of ``M_C - M_k``, and never below Eq. 25.

    Under a ``NoiseModel``, the encoded state is the one that leaves the noisy encoding. The radii
    hold for the most likely class; for a finite number of shots, see :func:`certify_counts`.

    Args:
        clf: The classifier, with any noise.
        X: Features or states, as for ``predict``.
        y: The true labels. Without them, each predicted label is certified.
        metric: ``"linf"``, ``"l2"``, ``"infidelity"`` or ``"trace"``.
        method: ``"best"``, or ``"paper"`` for the trace radius of Eq. 25,
            ``(sqrt(y_C / y_k) - 1) γ / α``, with α and γ from :func:`characterize`.
        bounds: ``(low, high)``, each a number, one for each feature, or an array of X's shape.
        scale: A factor on the radius for each feature. 0 freezes the feature.
        work: About the most that the search spends on one sample, in gradients of this model. It is
            counted, not timed, and more of it never gives a smaller radius. 0 skips the search and
            the attack, and gives a first bound for the cost of a few gradients.
        confidence: For a classifier from :func:`smooth`, the chance that each radius is right.
        draws: For such a classifier, the noisy copies of each sample that bound its vote.
        seed: Seeds the attack, or the draws.
        progress: Whether to show a progress bar once the search has taken a while.

    Returns:
        The radii, which are 0 for misclassified samples, with ``upper`` and the counterexamples.

    Raises:
        ValueError: For a feature metric where the inputs are states, or a state metric where the
            circuit re-uploads its features.
    """
    clf = as_classifier(clf)
    check_option("metric", metric, METRICS)
    if check_option("method", method, ("best", "paper")) == "paper" and metric != "trace":
        raise ValueError(
            f'method="paper" is Eq. 25, a trace distance, but metric={metric!r}. Pass '
            'metric="trace", or leave out the method.'
        )
    if isinstance(clf, SmoothedClassifier):
        return certify_smoothed(
            clf,
            X,
            y,
            metric=metric,
            bounds=bounds,
            scale=scale,
            confidence=confidence,
            draws=draws,
            seed=seed,
            progress=progress,
        )
    if isinstance(clf, OneVsOneClassifier):
        each = partial(certify, method=method, progress=progress)
        return certify_vote(
            clf, X, y, each, metric=metric, bounds=bounds, scale=scale, work=work, seed=seed
        )
    model = model_of(clf)
    require_metric(model, metric, "certify")
    if metric not in NORMS and (bounds is not None or scale is not None):
        raise ValueError(
            f"bounds and scale limit a change of the features, but metric={metric!r} is a distance "
            'between states. Pass metric="linf" or "l2", or leave them out.'
        )
    work, seed = check_integer("work", work, 0, MAX_WORK), check_seed(seed)
    inputs = model.check_inputs(X)
    labels = None if y is None else label_indices(clf, y, len(inputs))
    shape = None
    if metric in NORMS:
        threat, prover = Threat.check(model, X, metric, 0, bounds, scale), prover_for(model)
        predicted, radius, rival = prover.radii_under(inputs, threat)
        shape = sample_shape(X, inputs.shape[1])
    else:
        predicted, radius, rival = _state_radii(model, inputs, metric, method)
    own, classes = predicted if labels is None else labels, frozen(clf.classes[predicted])
    radius[own != predicted] = 0
    if rival is not None:
        found = StateRadii(predicted, radius, np.where(own != predicted, predicted, rival))
        finder = CounterexampleFinder(model, inputs, found, shape)
        upper: Any = None if shape is None else finder.distances
        return Certificate(frozen(radius), metric, classes, True, finder, upper)
    if shape is None:
        return Certificate(frozen(radius), metric, classes)
    if work:
        radius, upper, points = _search(
            model, prover, threat, inputs, own, radius, work, seed, progress
        )
        find = partial(np.asarray, points.reshape(-1, *shape))
    else:
        upper, find = np.where(own != predicted, 0, np.inf), None
    # Past this budget the bounds allow nothing more, so no input at all has another label.
    radius[(radius > 0) & (radius >= prover.neighbourhoods(inputs, threat).full_budgets())] = np.inf
    return Certificate(frozen(radius), metric, classes, False, find, upper)


def _search(
    model: Model,
    prover: Prover,
    threat: Threat,
    inputs: Array,
    own: Array,
    radius: Array,
    work: int,
    seed: int | None,
    progress: bool,
) -> Bracket:
    found = Bracket(radius, np.empty(len(inputs)), np.empty(inputs.shape))
    with progress_bar("certify", len(inputs), progress) as bar:
        for rows in batches(np.arange(len(inputs)), inputs.shape[1]):
            samples = threat[rows], inputs[rows], own[rows], radius[rows]
            part = bracket(model, prover, *samples, work, np.random.default_rng(seed), bar.update)
            for whole, values in zip(found, part, strict=True):
                whole[rows] = values
    return found


def require_metric(model: Model, metric: str, function: str) -> None:
    """Refuse a metric that has no meaning for `model`."""
    what = f"{function} with metric={metric!r}"
    if metric in NORMS:
        model.require_features(what)
    else:
        model.require_input_state(what)


def _state_radii(
    model: Model, inputs: Array, metric: str, method: str
) -> tuple[Array, Array, Array | None]:
    """Each class and radius; and the nearest rival class, if the radii are exact."""
    if method == "paper":
        probabilities, noise = model.probabilities(inputs), characterize_effects(model.effects)
        return winners(probabilities), paper_radius(probabilities, noise.alpha, noise.gamma), None
    if not model.has_states and metric == "infidelity":
        return *measured_radii(model, inputs, infidelity_radius)[:2], None
    if not model.has_states:
        predicted, radius, _ = measured_radii(model, inputs, trace_radius)
        return predicted, np.maximum(radius, _state_radii(model, inputs, metric, "paper")[1]), None
    if metric == "infidelity":
        return encoded_radii(model, inputs, infidelity_radius)
    return *encoded_radii(model, inputs, trace_radius)[:2], None
