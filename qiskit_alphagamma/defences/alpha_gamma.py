"""The optimal (α, γ) channel for a classifier and its data."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Self

from ..channels.fitted import Fit
from ..channels.staged_error import StagedError
from ..classifiers.base import as_classifier
from ..operators.stages import Stage
from ..smoothing.smoothed import SmoothedClassifier, fitting_copies
from .channel_fitting import ChannelFitter, check_parameters
from .feature_names import with_columns_of


class AlphaGammaChannel(StagedError):
    """The noise that best keeps ``X`` classified as ``y``. It can change the classifier's labels.

    On the whole register it replaces the trained decision by the best measurement for this data,
    whatever the weights are. On the measured qubits it keeps the ansatz and refits the last
    measurement. So fit it on training data, and judge it on other data.

    It is the optimum among the channels ``E = (1 − α)·depolarize + α·G``, for any channel G, that
    leave every class a probability of at least γ on every state. It is a ``QuantumError``: attach
    it with ``clf.with_noise(channel)``, or add it to a ``NoiseModel`` under its ``label``.

    Args:
        clf: The classifier, with any noise that it already has. The channel comes after the noise
            that is at the same place. A smoothed classifier is fitted on noisy copies of ``X``.
        X: The fitting inputs. A DataFrame's column names go with the channel to its classifier.
        y: Their labels. Every class needs a sample.
        alpha: From 0 to 1. Trace distances on the channel's qubits shrink at least by this factor.
        gamma: The least probability of any class, from 0 to 1/K.
        order: ``"post"`` is after the ansatz, ``"pre"`` between the encoding and the ansatz.
        qubits: Where the channel acts, first one lowest. By default, the whole register; or the
            measured qubits, in a classifier too wide to hold its state.
        objective: ``"probability"`` maximises ``Σ w_i p_i``, where p_i is the probability of the
            right class. ``"margin"`` maximises ``Σ w_i min(m_i, t)``, where m_i is its lead over
            the best other class and t is the lead that certifies ``trace_radius``. ``"robust"``
            is the best against the attacker that ``budget``, ``norm``, ``bounds`` and ``scale``
            describe. It maximises ``Σ w_i min ln softmax(p/T)_y − ridge·Σ_k ‖M_k°/T‖²``, with the
            minimum over what the attacker can make of sample i. T is the ``temperature``, and M_k°
            is the effect of class k less its mean eigenvalue.
        trace_radius: What the margin objective aims at. By default, half the median radius that
            the probability objective gives the fitting samples that it gets right.
        budget: How far the robust objective's attacker may move the features.
        norm: The norm of that move, ``"linf"`` or ``"l2"``.
        bounds: ``(low, high)`` that the features stay within, as in `pgd`.
        scale: A factor on the budget for each feature, as in `pgd`.
        ridge: The robust objective's guard against overfitting. By default it is 0.03 times the
            variance of the states, over the number of samples.
        epochs: The robust fit's passes over the data; by default 16, or more for few samples.
        bases: Restricts the measurement to a random choice among this many product bases, so that
            it needs no two-qubit gate. On the whole register they are bases of the encoded state.
            This fit is not convex, and ``duality_gap`` is its distance from the best channel of
            any form.
        equal_floors: Depolarizing favours classes with more outcomes, and so can readout error.
            By default γ is raised to the largest floor that they give a class, which removes the
            bias. Where readout error on many classes would then need an SDP past the limit, it is
            raised to the least floor that needs none. False solves the problem as posed, as does
            a channel that leaves out qubits that are read after it.
        class_weight: ``"balanced"`` gives each class the same total weight, None weighs samples
            alike, and a mapping gives a factor for each label.
        sample_weight: A factor for each sample, or one for all.
        solver: ``"auto"`` takes the fastest exact route. ``"SCS"``, ``"CLARABEL"`` or ``"MOSEK"``
            solves the SDP over Choi matrices in CVXPY, on up to 4, 3 and 3 qubits.
        seed: Seeds the robust fit's attacks and the first ``bases``.
        progress: Whether a fit shows a progress bar once it has taken two seconds.

    Attributes:
        alpha: As requested. ``characterize`` gives the value of a whole noisy classifier.
        gamma: As requested.
        floor: The probability that every class keeps: ``gamma``, or more under ``equal_floors``.
        trace_radius: As given or chosen; None unless the objective is the margin.
        ridge: As given or chosen; None unless the objective is the robust one.
        temperature: The robust objective's T: the largest at which α and γ do not constrain it.
        objective_value: The objective of this channel, with weights that sum to 1. The robust one
            is taken at the worst points that the attack found, so its true value may be lower.
        duality_gap: No channel exceeds ``objective_value + duality_gap``. That is proved, for the
            robust objective too.

    Raises:
        ValueError: For an infeasible pair, with the largest γ or the least α that works; for a
            problem past the size limits; and for MOSEK without a licence.
        RuntimeError: If a CVXPY solver returns no point at all.

    Warns:
        RuntimeWarning: If the gap is above 1e-6 for the probability or the margin objective
            without ``bases``. The channel still meets α and γ.
    """

    order: str
    qubits: tuple[int, ...]

    def __init__(
        self,
        clf: Any,
        X: Any,
        y: Any,
        *,
        alpha: float,
        gamma: float,
        order: str = "post",
        qubits: Sequence[int] | None = None,
        objective: str = "probability",
        trace_radius: float | None = None,
        budget: float | None = None,
        norm: str = "linf",
        bounds: Any = None,
        scale: Any = None,
        ridge: float | None = None,
        epochs: int | None = None,
        bases: int | None = None,
        equal_floors: bool = True,
        class_weight: str | Mapping[Any, float] | None = "balanced",
        sample_weight: Any = None,
        solver: str = "auto",
        seed: int | None = 0,
        progress: bool = True,
    ) -> None:
        check_parameters(alpha, gamma)
        clf = as_classifier(clf)
        if isinstance(clf, SmoothedClassifier):
            if bounds is not None:
                raise ValueError(
                    "A smoothed classifier is fitted on noisy copies of X, which bounds do not "
                    "hold. Leave bounds out."
                )
            base = with_columns_of(clf.base, X)
            X, y, sample_weight = fitting_copies(clf, X, y, sample_weight)
            clf = base
        fitter = ChannelFitter(
            clf,
            X,
            y,
            order=order,
            qubits=qubits,
            objective=objective,
            trace_radius=trace_radius,
            budget=budget,
            norm=norm,
            bounds=bounds,
            scale=scale,
            ridge=ridge,
            epochs=epochs,
            bases=bases,
            equal_floors=equal_floors,
            class_weight=class_weight,
            sample_weight=sample_weight,
            solver=solver,
            seed=seed,
            progress=progress,
        )
        self._adopt(fitter.fit(alpha, gamma), fitter.ansatz)

    @classmethod
    def _from_fit(cls, fit: Fit, ansatz: Stage | None = None) -> Self:
        channel = object.__new__(cls)
        channel._adopt(fit, ansatz)
        return channel

    def _adopt(self, fit: Fit, ansatz: Stage | None) -> None:
        self._fit = fit
        self.alpha, self.gamma, self.floor = fit.alpha, fit.gamma, fit.floor
        self.order, self.qubits, self.register_size = fit.order, fit.stage.qubits, fit.register_size
        self.objective, self.trace_radius, self.solver = fit.objective, fit.trace_radius, fit.solver
        self.objective_value, self.duality_gap = fit.objective_value, fit.duality_gap
        self.budget, self.norm, self.bases = fit.budget, fit.norm, fit.bases
        self.ridge, self.temperature = fit.ridge, fit.temperature
        self.feature_names = fit.feature_names
        super().__init__(fit.channel_stage(ansatz), label_prefix="alpha_gamma")

    def __repr__(self) -> str:
        return (
            f"<AlphaGammaChannel: alpha={self.alpha:g}, gamma={self.gamma:g}, {self.order} on "
            f"qubits {list(self.qubits)}, {self.objective} {self.objective_value:.6g}, "
            f"gap {self.duality_gap:.1e}>"
        )


#: The arguments of `ChannelFitter`, with the constructor's defaults.
FITTING_DEFAULTS: Mapping[str, Any] = AlphaGammaChannel.__init__.__kwdefaults__ or {}


def fitted_channel(fitter: ChannelFitter, alpha: float, gamma: float) -> AlphaGammaChannel:
    """What the constructor would give, without the work that `fitter` has done already."""
    return AlphaGammaChannel._from_fit(fitter.fit(alpha, gamma), fitter.ansatz)


def fit_of(channel: AlphaGammaChannel) -> Fit:
    """All that defines `channel`."""
    return channel._fit


def from_fit(fit: Fit) -> AlphaGammaChannel:
    """The channel that `fit` defines, under a new label and without fitting."""
    return AlphaGammaChannel._from_fit(fit)
