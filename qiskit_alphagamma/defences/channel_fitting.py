"""Fitting channels to a classifier and its data, for any α and γ."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from ..arguments import check_integer, check_number, check_option, check_qubits, check_seed
from ..channels.fitted import Fit, Frame
from ..classifier import QuantumClassifier, model_of, specification_of
from ..classifiers.labels import require_reachable
from ..classifiers.threat import Threat, check_budget
from ..classifiers.tomography import MAX_TOMOGRAPHY_QUBITS
from ..operators.arrays import Qubits
from ..operators.limits import MAX_ARRAY_BYTES, MAX_DENSE_QUBITS, require_memory
from ..operators.stages import Stage, pull_back_through
from ..simulation.stages import UnitaryStage
from ..synthesis.conic import SOLVERS
from ..synthesis.downstream import Downstream
from ..synthesis.robust import RobustOptions, RobustSynthesizer
from ..synthesis.shallow import ShallowSynthesizer
from ..synthesis.synthesizer import Synthesizer
from .adversary import FeatureAdversary
from .fitting_data import Targets, fitting_data
from .local_upstream import LocalUpstream
from .upstream import Undoing, Upstream

#: An exact fit with a larger duality gap comes with a warning.
GAP_TOLERANCE = 1e-6
OBJECTIVES = "probability", "margin", "robust"
MAX_BASES = 256


def check_parameters(alpha: Any, gamma: Any) -> tuple[float, float]:
    return check_number("alpha", alpha, 0, 1), check_number("gamma", gamma, 0, 1)


class ChannelFitter:
    """Reads the data once, and then fits a channel for any α and γ.

    It takes the other arguments of `AlphaGammaChannel`, and keeps none of the data by reference.
    The optimal measurement is solved once wherever it does not depend on α and γ.
    """

    def __init__(
        self,
        clf: QuantumClassifier,
        X: Any,
        y: Any,
        *,
        order: str,
        qubits: Any,
        objective: str,
        trace_radius: float | None,
        budget: float | None,
        norm: str,
        bounds: Any,
        scale: Any,
        ridge: float | None,
        epochs: int | None,
        bases: int | None,
        equal_floors: bool,
        class_weight: Any,
        sample_weight: Any,
        solver: str,
        seed: int | None,
        progress: bool,
    ) -> None:
        model = model_of(clf)
        self._order = check_option("order", order, ("pre", "post"))
        self._objective = check_option("objective", objective, OBJECTIVES)
        self._solver = check_option("solver", solver, ("auto", *SOLVERS))
        flag = bool(equal_floors) if isinstance(equal_floors, np.bool_) else equal_floors
        self._equal_floors = check_option("equal_floors", flag, (True, False))
        seed, is_robust = check_seed(seed), objective == "robust"
        _require_objective("margin", objective, trace_radius=trace_radius)
        attacker = {"budget": budget, "bounds": bounds, "scale": scale}
        attacker["norm"] = None if norm == "linf" else norm
        _require_objective("robust", objective, **attacker, ridge=ridge, epochs=epochs)
        if trace_radius is not None:
            trace_radius = check_number("trace_radius", trace_radius, 0, 1, open_low=True)
        self._bases = None if bases is None else check_integer("bases", bases, 1, MAX_BASES)
        #: Whether the fit reaches the optimum among all channels, to within `GAP_TOLERANCE`.
        self._is_exact = not (is_robust or self._bases)
        if solver != "auto" and not self._is_exact:
            raise ValueError(
                f'solver={solver!r} solves neither objective="robust" nor bases=. Leave it out.'
            )
        self._threat = _threat(clf, X, budget, norm, bounds, scale) if is_robust else None
        self._width = model.num_qubits
        whole = tuple(range(self._width))
        default = whole if model.has_states or order == "pre" else clf.readout.indices
        own: Qubits = default if qubits is None else check_qubits("qubits", qubits, self._width)
        is_local = order == "post" and len(own) <= MAX_TOMOGRAPHY_QUBITS
        if not is_local:
            model.require_states(
                f"A channel with order={order!r} on {len(own)} qubits",
                f'Fit it on the measured qubits, with order="post" and qubits='
                f"{list(clf.readout.indices)}: at most {MAX_TOMOGRAPHY_QUBITS} of them.",
            )

        before, after = (*model.encoding.tail, *model.pre), (model.ansatz, *model.post)
        if order == "pre":
            model.require_input_state('A channel with order="pre"')
        effects = pull_back_through(after if order == "pre" else (), model.measurement)
        inputs, self._feature_names = model.check_inputs(X), model.columns(X)
        require_reachable(clf.classes, effects, y, len(inputs), every_class=True)
        targets = Targets.check(clf.classes, y, len(inputs), class_weight, sample_weight)
        self.downstream = Downstream(effects, own, solver, must_measure=not self._is_exact)
        measures = self.downstream.eigenstates is not None and solver == "auto"

        #: The compiled frame of the fits, if they have one.
        self.ansatz: Stage | None = None
        self._frame: Frame | None = None
        if order == "post":
            before += self._enter_frame(clf, after) if measures and own == whole else after
        register = self.downstream.register
        is_local = is_local and len(register) <= MAX_TOMOGRAPHY_QUBITS and not model.holds_states
        upstream = (LocalUpstream if is_local else Upstream)(model, before, register)
        upstream.require_affordable(inputs)
        if self._bases:
            size = 64 * self._bases * clf.num_classes * upstream.dim
            require_memory(size, f"bases={bases} on {len(own)} qubits", "Use fewer of either.")

        self._synthesizer: Synthesizer | ShallowSynthesizer | RobustSynthesizer
        if self._threat:
            _require_robust_size(len(inputs), len(register))
            options = RobustOptions(
                None if ridge is None else check_number("ridge", ridge, 0, open_low=True),
                None if epochs is None else check_integer("epochs", epochs, 1),
                self._bases,
                seed,
                progress,
            )
            adversary = FeatureAdversary(upstream, inputs, targets, self._threat, seed)
            self._synthesizer = RobustSynthesizer(self.downstream, adversary, options)
            return
        data = fitting_data(
            upstream, inputs, targets, in_span=measures, keep_samples=objective == "margin"
        )
        self._synthesizer = exact = Synthesizer(self.downstream, data, trace_radius, progress)
        if self._bases:
            self._synthesizer = ShallowSynthesizer(
                self.downstream, data, exact, self._bases, seed, progress
            )

    def _enter_frame(self, clf: QuantumClassifier, after: tuple[Stage, ...]) -> tuple[Stage, ...]:
        """What is left of the stages `after` the encoding if the channel undoes the ansatz first.

        Without noise nothing is, so no circuit runs. With noise, only `bases` gain by it: they are
        then still bases of the encoded state.
        """
        model, source = model_of(clf), specification_of(clf)
        is_clean = len(after) == 1 and isinstance(after[0], UnitaryStage)
        if not (is_clean or self._bases):
            return after
        frame = Frame(source.ansatz, source.weight_params, model.weights)
        ansatz = model.ansatz if is_clean else frame.compile()
        if not isinstance(ansatz, UnitaryStage):
            return after
        if ansatz.program.gates:
            self._frame, self.ansatz = frame, ansatz
        return () if is_clean else (*after, Undoing(ansatz))

    def fit(self, alpha: float, gamma: float) -> Fit:
        """The optimal channel. An infeasible pair raises `InfeasibleError`, a `ValueError`."""
        alpha, gamma = check_parameters(alpha, gamma)
        floor = self.downstream.common_floor(alpha, gamma, self._equal_floors)
        if self._equal_floors:
            floor = self._synthesizer.solvable_floor(alpha, floor)
        design = self._synthesizer.solve(alpha, floor)
        if self._is_exact and not design.gap <= GAP_TOLERANCE:
            warnings.warn(
                f"The solver stalled. The channel meets alpha={alpha} and gamma={gamma}, but its "
                f"objective {design.value:.6g} may be up to {design.gap:.2g} below the optimum.",
                RuntimeWarning,
                stacklevel=3,
            )
        return Fit(
            stage=design.stage,
            frame=self._frame,
            alpha=alpha,
            gamma=gamma,
            floor=floor,
            order=self._order,
            register_size=self._width,
            objective=self._objective,
            trace_radius=design.trace_radius,
            budget=self._threat.budget if self._threat else None,
            norm=self._threat.norm.name if self._threat else None,
            ridge=design.ridge,
            temperature=design.temperature,
            bases=self._bases,
            solver=self._solver,
            objective_value=design.value,
            duality_gap=design.gap,
            feature_names=self._feature_names,
        )


def _require_objective(needed: str, objective: str, **options: Any) -> None:
    """Refuse any of `options` that is set, unless the objective is the one that uses them."""
    for name, value in options.items():
        if value is not None and objective != needed:
            raise ValueError(
                f'{name} belongs to objective="{needed}", and would have no effect with '
                f"objective={objective!r}. Pass both, or neither."
            )


def _require_robust_size(count: int, num_qubits: int) -> None:
    """Take no more wide states than the other objectives hold: each epoch simulates them anew."""
    most = MAX_ARRAY_BYTES // (16 * 2**num_qubits)
    if num_qubits > MAX_DENSE_QUBITS and count > most:
        raise ValueError(
            f'objective="robust" got {count} samples on {num_qubits} qubits; the limit is {most}. '
            "Fit the channel on fewer samples, or on fewer qubits with qubits=."
        )


def _threat(
    clf: QuantumClassifier, X: Any, budget: Any, norm: Any, bounds: Any, scale: Any
) -> Threat:
    if clf.num_features is None:
        raise ValueError(
            'objective="robust" is fitted against changes of the features, and this classifier '
            'takes states as inputs. Use objective="margin" with a trace_radius.'
        )
    if budget is None:
        raise ValueError('objective="robust" needs budget=, the most that the attacker may change.')
    return Threat.check(model_of(clf), X, norm, check_budget(budget), bounds, scale)
