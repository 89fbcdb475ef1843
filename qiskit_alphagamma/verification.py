"""Decide, at one budget, which samples are robust and which can be broken."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .arguments import check_integer, check_seed
from .attacks.evasion import pgd
from .attacks.projection import project
from .certificates.features.branch_and_bound import branch_and_bound
from .certificates.features.provers import prover_for
from .certificates.features.regions import Regions, against_each_rival
from .classifier import QuantumClassifier, model_of
from .classifiers.base import label_indices
from .classifiers.model import Model
from .classifiers.threat import L2, Threat
from .operators.arrays import Array, frozen, leads
from .operators.limits import require_memory
from .operators.tolerances import TIE_TOLERANCE

# By default a sample gets about the work of simulating this many amplitudes, within these limits.
_DEFAULT_AMPLITUDES = 2**16
_DEFAULT_BOXES = 16, 2**14
# Samples are searched together while their open boxes are sure to fit in this many numbers.
_FRONTIER_ENTRIES = 2**22
# The search holds about this many copies of the open boxes.
_FRONTIER_COPIES = 16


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
    clf: QuantumClassifier,
    X: Any,
    y: Any,
    budget: float,
    *,
    norm: str = "linf",
    bounds: Any = None,
    max_boxes: int | None = None,
    seed: int | None = 0,
) -> Verification:
    """Prove each sample robust at a budget, or find a counterexample.

    Certified radii settle the easy proofs, and :func:`pgd` the easy breaks. For the rest, branch
    and bound splits the neighbourhood into boxes until all are proved or one holds a
    counterexample. The true robust accuracy lies between ``robust.mean()`` and
    ``1 - broken.mean()``.

    Args:
        clf: A classifier that takes features, with any noise.
        X: Features, shape (N, features).
        y: Their labels.
        budget: The largest perturbation, in the units of the features.
        norm: ``"linf"`` or ``"l2"``.
        bounds: ``(low, high)``, each a number or one for each feature. Give them where an angle is
            defined only on a range, as ``acos(x)`` is.
        max_boxes: The work limit: how many boxes to examine for one sample, each at about the cost
            of a gradient. The default falls from 16,384 on 2 qubits to 256 on 8, and 16 from 12 on.
            0 turns branch and bound off.
        seed: Seeds the attack.

    Returns:
        ``robust``, ``broken`` and ``unknown``, and the counterexamples in ``inputs``.

    Raises:
        ValueError: If the inputs are states, or an argument is out of range.
    """
    model = model_of(clf)
    model.require_features("verify")
    inputs = model.check_inputs(X)
    labels = label_indices(clf, y, len(inputs))
    threat = Threat.check(model, X, norm, budget, bounds)
    max_boxes = (
        _default_boxes(model) if max_boxes is None else check_integer("max_boxes", max_boxes)
    )
    seed = check_seed(seed)
    box_entries = max(max_boxes, 1) * inputs.shape[1]
    require_memory(8 * _FRONTIER_COPIES * box_entries, "Branch and bound", "Lower max_boxes.")

    search = _Search(model, threat, inputs, labels)
    search.try_radii()
    if len(rows := search.undecided()):
        classes, limits = clf.classes[labels[rows]], (threat[rows].low, threat[rows].high)
        attack = pgd(clf, inputs[rows], classes, budget, norm=norm, bounds=limits, seed=seed)
        search.record_breaks(rows, attack.inputs)
    rows, together = search.undecided(), max(1, _FRONTIER_ENTRIES // box_entries)
    for start in range(0, len(rows), together):
        search.branch(rows[start : start + together], max_boxes)
    unknown = ~(search.robust | search.broken)
    arrays = search.robust, search.broken, unknown, search.points
    robust, broken, unknown, points = map(frozen, arrays)
    return Verification(robust, broken, unknown, points, threat.budget, norm)


def _default_boxes(model: Model) -> int:
    return int(np.clip(_DEFAULT_AMPLITUDES // model.encoding.state_entries(), *_DEFAULT_BOXES))


class _Search:
    """What is known so far of each sample."""

    def __init__(self, model: Model, threat: Threat, inputs: Array, labels: Array) -> None:
        self._threat, self._inputs, self._labels = threat, inputs, labels
        self._model, self._budget, self._prover = model, threat.budget, prover_for(model)
        self.points = inputs.copy()
        self.broken = self._loses(np.arange(len(inputs)), inputs)
        self.robust = np.zeros(len(inputs), bool)

    def undecided(self) -> Array:
        return np.flatnonzero(~(self.robust | self.broken))

    def _loses(self, rows: Array, points: Array) -> Array:
        probabilities = self._model.probabilities(points)
        return leads(probabilities, self._labels[rows]) <= TIE_TOLERANCE

    def record_breaks(self, rows: Array, points: Array) -> Array:
        """Keep those `points` that break their sample once inside its budget; say which do."""
        origins = self._inputs[rows]
        points = project(self._model, self._threat[rows], origins, points - origins)
        lost = self._loses(rows, points)
        self.broken[rows[lost]], self.points[rows[lost]] = True, points[lost]
        return lost

    def try_radii(self) -> None:
        radius = self._prover.radii(self._inputs, self._threat.norm)[1]
        self.robust = ~self.broken & ((radius > self._budget) | (self._budget == 0))

    def branch(self, rows: Array, max_boxes: int) -> None:
        contests, rivals = against_each_rival(self._labels[rows], self._model.num_classes)
        owners = rows[contests]
        origins, threat = self._inputs[owners], self._threat[owners]
        low = np.maximum(np.nextafter(origins - self._budget, -np.inf), threat.low)
        high = np.minimum(np.nextafter(origins + self._budget, np.inf), threat.high)
        ball = self._budget if threat.norm == L2 else None
        regions = Regions(low, high, self._labels[owners], rivals, origins, ball)
        proved = branch_and_bound(self._prover, regions, owners, max_boxes, self.record_breaks)
        self.robust[proved] = True
