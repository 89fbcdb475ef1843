"""A loss on the lead that can be proved, for circuits whose weights scale their features.

Within a budget, a lead is above its first-order expansion less S²·spread/4, where S is how far the
angles can turn in all ("Any circuit" in the theory of the certificates). The loss takes the lead
one steepest step away for the expansion, and the weights trade that against S.
"""

from __future__ import annotations

import numpy as np

from ..attacks.projection import direction, project
from ..certificates.leads import lead_ranges
from ..classifiers.model import Model
from ..classifiers.threat import LINF, Threat
from ..encodings.encoding import Encoding
from ..operators.arrays import Array, chunks, one_hot
from .weight_gradient import WeightGradient

# The loss tells leads apart on this scale, as a share of their range.
_TEMPERATURE = 0.05
# The provers follow the state, and lose about this share of S²·spread/4 to the attack's lead.
_REMAINDER_SHARE = 0.3
# The budget grows over this share of the steps. At full size from the start, it silences features
# before the weights have learnt which ones matter.
_WARM_UP = 0.7
# Angles are differentiated over this share of the budget.
_STEP = 1e-3
_NUM_PROBES = 3
# Where all features share an angle, as behind PCA, each step moves them one by one: 512 MB.
_MAX_FEATURES = 2**13


class AngleSpeeds:
    """How far the angles of `encoding` turn in all within `threat`, to first order.

    Features that share no angle are moved together, in one group.
    """

    def __init__(self, encoding: Encoding, threat: Threat, inputs: Array, num_weights: int) -> None:
        self._encoding, self._norm = encoding, threat.norm
        steps, rng = _STEP * threat.budget * threat.scale, np.random.default_rng(0)
        weights = rng.uniform(0.5, 1, num_weights)
        probes = inputs[rng.choice(len(inputs), _NUM_PROBES)]
        still = encoding.turned_angles(probes, weights)[0]
        #: For each group, the feature that turns each angle, or -1.
        owners: list[Array] = []
        #: For each angle, a bit for each group that turns it.
        users = np.zeros(still.shape[1], object)
        for rows in chunks(len(steps), len(steps) + num_weights + still.shape[1]):
            moves = one_hot(np.arange(len(steps))[rows], len(steps)) * steps
            turns = sum(
                abs(encoding.turned_angles(probe + moves, weights)[0] - angles) > 1e-13
                for probe, angles in zip(probes, still, strict=True)
            )
            for feature, turned in enumerate(np.asarray(turns) > 0, rows.start):
                taken = np.bitwise_or.reduce(users[turned], initial=0)
                first_free = (~taken & taken + 1).bit_length() - 1
                if first_free == len(owners):
                    owners.append(np.full(len(turned), -1))
                owners[first_free][turned] = feature
                users[turned] |= 1 << first_free
        self._owners = np.array(owners)
        groups, members = np.nonzero(self._owners >= 0)[0], self._owners[self._owners >= 0]
        self._moves = np.zeros((1 + len(owners), len(steps)))
        self._moves[1 + groups, members] = steps[members]
        total, slopes = self.total(probes[0], weights)
        self.depend_on_weights = bool(abs(slopes).max() > 1e-8 * total)

    def total(self, point: Array, weights: Array) -> tuple[float, Array]:
        """S around `point` at the full budget, and its gradient in the weights."""
        angles, pull = self._encoding.turned_angles(point + self._moves, weights)
        turns = np.where(self._owners < 0, 0, np.nan_to_num(angles[1:] - angles[0])) / _STEP
        speeds = np.bincount(self._owners.clip(0).ravel(), abs(turns).ravel())
        total = float(self._norm.dual_length(speeds))
        shares = np.ones(len(speeds)) if self._norm == LINF else speeds / (total or 1)
        upstream = np.sign(turns) * shares[self._owners.clip(0)] / _STEP
        return total, np.nan_to_num(pull(np.vstack([-upstream.sum(axis=0), upstream])))


class CertifiedLoss:
    """The cross-entropy of the certified leads, for models that differ from `model` in weights."""

    def __init__(self, model: Model, threat: Threat, inputs: Array) -> None:
        if inputs.shape[1] > _MAX_FEATURES:
            raise ValueError(
                f"certified_budget got {inputs.shape[1]} features; the limit is {_MAX_FEATURES}. "
                "Reduce them before the classifier, or use adversarial_budget."
            )
        self._threat, self._differentiate = threat, WeightGradient(model)
        encoding, count = model.encoding, len(model.weights)
        speeds = AngleSpeeds(encoding, threat, inputs, count) if encoding.uses_weights else None
        if speeds is None or not speeds.depend_on_weights:
            raise ValueError(
                "certified_budget trains the weights that scale features, as in ry(w * x), and "
                "this circuit has none. Train it with adversarial_budget."
            )
        self._speeds = speeds
        low, high = lead_ranges(model.effects)
        self._spread = max(float((high - low).max()), 1e-9)

    def gradient(
        self, model: Model, inputs: Array, batch: Array, targets: Array, done: float
    ) -> Array:
        """In the weights, on rows `batch` with weighted one-hot `targets`, `done` of the way."""
        from scipy.special import softmax

        share = min(done / _WARM_UP, 1)
        threat, origins = self._threat[batch].at(share * self._threat.budget), inputs[batch]
        own, temperature = targets > 0, _TEMPERATURE * self._spread

        def against_rivals(values: Array, rows: slice) -> Array:
            return softmax(np.where(own[rows], -np.inf, values / temperature), axis=1) - own[rows]

        steepest = direction(threat, origins, model.gradient(origins, against_rivals)[1])
        points = project(model, threat, origins, threat.budget * steepest)
        total, slopes = self._speeds.total(origins[0], model.weights)
        curvature = _REMAINDER_SHARE * share**2 * self._spread / 4
        remainder = curvature * total**2
        pressure = np.zeros(len(batch))

        def cotangent(values: Array, rows: slice) -> Array:
            chances = softmax((values - remainder * own[rows]) / temperature, axis=1)
            coefficients = chances * targets[rows].sum(axis=1, keepdims=True) - targets[rows]
            pressure[rows] = -np.vecdot(coefficients, own[rows])
            return coefficients

        gradient = self._differentiate(model, points, cotangent)
        return gradient + pressure.sum() * 2 * curvature * total * slopes
