"""Decide, at one budget, which samples are robust and which can be broken."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .arguments import check_integer, check_seed
from .attacks.evasion import RESTARTS, STEPS, pgd
from .attacks.nearest import Nearest
from .attacks.search import Goal, search
from .certificates.certify import certify
from .certificates.features.branch_and_bound import FRONTIER_COPIES, branch_and_bound
from .certificates.features.prover import Claims, Prover
from .certificates.features.provers import prover_for
from .certificates.pairwise_vote import vote_radii
from .certificates.radius_search import DEFAULT_WORK, MAX_WORK, batches
from .classifier import QuantumClassifier, model_of
from .classifiers.base import as_classifier, label_indices, scorer_of
from .classifiers.model import Model
from .classifiers.threat import Threat
from .inputs import sample_shape
from .one_vs_one import OneVsOneClassifier
from .operators.arrays import Array, frozen
from .operators.limits import require_memory
from .progress import progress_bar

# At the default work, the boxes of a sample hold about this many amplitudes, within these limits.
_DEFAULT_AMPLITUDES = 2**16
_DEFAULT_BOXES = 16, 2**14
# No amount of work asks for boxes that hold more features than this.
_MAX_BOX_ENTRIES = 2**22


@dataclass(frozen=True, eq=False)
class Verification:
    """The result of :func:`verify`. Each sample is in exactly one of the three boolean arrays.

    Attributes:
        robust: It is proved that the label leads everywhere within the budget and the bounds.
        broken: The label loses or ties at the sample's row of ``inputs``.
        unknown: Neither was shown within the work limit.
        inputs: A counterexample for each broken sample, and the sample itself for the others. A
            misclassified sample is its own counterexample.
        budget: As given.
        norm: As given.
    """

    robust: Array
    broken: Array
    unknown: Array
    inputs: Array
    budget: float
    norm: str


def verify(
    clf: QuantumClassifier | OneVsOneClassifier,
    X: Any,
    y: Any,
    budget: float,
    *,
    norm: str = "linf",
    bounds: Any = None,
    scale: Any = None,
    work: int = DEFAULT_WORK,
    max_boxes: int | None = None,
    seed: int | None = 0,
    progress: bool = True,
) -> Verification:
    """Prove each sample robust at a budget, or find a counterexample.

    A first bound settles the easy proofs, and :func:`pgd` the easy breaks. The rest go to the
    methods of :func:`certify`, at this budget alone, and then to branch and bound, which splits the
    neighbourhood into boxes. The true robust accuracy lies between ``robust.mean()`` and
    ``1 - broken.mean()``.

    Args:
        clf: A classifier that takes features, with any noise.
        X: Features, shape (N, features).
        y: Their labels.
        budget: The largest perturbation, in the units of the features.
        norm: ``"linf"`` or ``"l2"``.
        bounds: ``(low, high)``, each a number, one for each feature, or an array of X's shape. Give
            them where an angle is defined only on a range, as ``acos(x)`` is.
        scale: A factor on the budget for each feature. 0 freezes the feature.
        work: About the most that is spent on one sample, in gradients of this model. 0 leaves only
            the first bound and the attack.
        max_boxes: How many boxes branch and bound examines for one sample. At the default work, it
            falls from 16,384 on 2 qubits to 256 on 8, and 16 from 12 on. 0 turns it off.
        seed: Seeds the attack.
        progress: Whether to show a progress bar once the search has taken a while.

    Returns:
        ``robust``, ``broken`` and ``unknown``, and the counterexamples in ``inputs``.

    Raises:
        ValueError: If the inputs are states, or an argument is out of range.
    """
    clf = as_classifier(clf)
    if isinstance(clf, OneVsOneClassifier):
        threat = Threat.check(scorer_of(clf), X, norm, budget, bounds, scale)
        each = partial(verify, work=work, max_boxes=max_boxes, seed=seed, progress=progress)
        return _verify_vote(clf, X, y, threat, seed, each)
    model = model_of(clf)
    model.require_features("verify")
    inputs = model.check_inputs(X)
    labels = label_indices(clf, y, len(inputs))
    threat, prover = Threat.check(model, X, norm, budget, bounds, scale), prover_for(model)
    work, rng = check_integer("work", work, 0, MAX_WORK), np.random.default_rng(check_seed(seed))
    if max_boxes is None:
        max_boxes = _default_boxes(model, work)
    box_entries = check_integer("max_boxes", max_boxes) * inputs.shape[1]
    require_memory(8 * FRONTIER_COPIES * box_entries, "Branch and bound", "Lower max_boxes.")

    predicted, radius, _ = prover.radii_under(inputs, threat)
    broken = Goal(labels, False).is_met(model.probabilities(inputs))
    robust = ~broken & (((radius > threat.budget) & (predicted == labels)) | (threat.budget == 0))
    points, undecided = inputs.copy(), np.flatnonzero(~(robust | broken))
    with progress_bar("verify", len(undecided), progress) as bar:
        for rows in batches(undecided, inputs.shape[1]):
            samples = threat[rows], inputs[rows], labels[rows]
            proved, nearest = _decide(model, prover, *samples, work, max_boxes, rng, bar.update)
            broken[rows], robust[rows] = np.isfinite(nearest.distances), proved
            points[rows] = np.where(broken[rows, None], nearest.points, inputs[rows])
    return _verification(robust, broken, points, X, threat)


def _verification(
    robust: Array, broken: Array, points: Array, X: Any, threat: Threat
) -> Verification:
    """The result, with `points` (N, F) in the shape of the user's `X`."""
    unknown, inputs = ~(robust | broken), points.reshape(-1, *sample_shape(X, points.shape[1]))
    robust, broken, unknown, inputs = map(frozen, (robust, broken, unknown, inputs))
    return Verification(robust, broken, unknown, inputs, threat.budget, threat.norm.name)


def _verify_vote(
    vote: OneVsOneClassifier,
    X: Any,
    y: Any,
    threat: Threat,
    seed: int | None,
    verify_ballot: Callable[..., Verification],
) -> Verification:
    """Attack the vote itself, and prove what survives ballot by ballot."""
    budget, norm = threat.budget, threat.norm.name
    inputs = scorer_of(vote).check_inputs(X)
    attack = pgd(vote, inputs, y, budget, norm=norm, seed=seed, **threat.limits())
    broken, robust = attack.success, ~attack.success
    if budget and len(left := np.flatnonzero(robust)):

        def first(ballot: QuantumClassifier, rows: Array) -> Array:
            options = threat[left[rows]].limits()
            return certify(ballot, inputs[left[rows]], metric=norm, work=0, **options).radius

        def better(ballot: QuantumClassifier, rows: Array) -> Array:
            points, options = inputs[left[rows]], threat[left[rows]].limits()
            found = verify_ballot(
                ballot, points, ballot.predict(points), budget, norm=norm, **options
            )
            return np.where(found.robust, np.inf, 0)

        own = label_indices(vote, y, len(inputs))[left]
        robust[left] = vote_radii(vote, inputs[left], own, first, better, budget) > budget
    points = np.where(broken[:, None], attack.inputs, inputs)
    return _verification(robust, broken, points, X, threat)


def _default_boxes(model: Model, work: int) -> int:
    fitting = _DEFAULT_AMPLITUDES // model.narrowed.encoding.state_entries()
    boxes = int(np.clip(fitting, *_DEFAULT_BOXES)) * work // DEFAULT_WORK
    return min(boxes, _MAX_BOX_ENTRIES // model.require_features("verify"))


def _decide(
    model: Model,
    prover: Prover,
    threat: Threat,
    inputs: Array,
    labels: Array,
    work: int,
    max_boxes: int,
    rng: np.random.Generator,
    advance: Callable[[int], object],
) -> tuple[Array, Nearest]:
    """Which samples are proved, and the counterexamples of others. `advance` counts those done."""
    nearest, samples = Nearest(model, threat, inputs, labels), np.arange(len(inputs))
    around, proved = prover.neighbourhoods(inputs, threat), np.zeros(len(inputs), bool)
    goal = np.minimum(threat.budget, around.full_budgets())
    attack = partial(search, steps=STEPS, restarts=RESTARTS, rng=rng)
    points = attack(model, threat, inputs, Goal(labels, False)).points
    rows = np.flatnonzero(~nearest.offer(samples, points, goal))
    advance(len(inputs) - len(rows))
    claims = Claims(
        around, labels, model.num_classes, 0 * goal, goal, True, nearest.offer, samples, points
    )
    for row in rows:
        proved[row] = prover.widen(claims[row : row + 1], work) >= goal[row] > 0
        advance(1)
    rows = np.flatnonzero(~proved & np.isinf(nearest.distances))
    proved[rows] = branch_and_bound(prover, claims[rows], goal[rows], max_boxes)
    return proved, nearest
