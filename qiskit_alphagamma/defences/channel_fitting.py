"""Fitting channels to a classifier and its data, for any α and γ."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from ..arguments import check_number, check_option, check_qubits
from ..channels.fitted import Fit, Frame
from ..classifier import QuantumClassifier, model_of, specification_of
from ..classifiers.labels import require_reachable
from ..operators.arrays import Qubits
from ..operators.stages import Stage, pull_back_through
from ..simulation.stages import UnitaryStage
from ..synthesis.conic import SOLVERS
from ..synthesis.downstream import Downstream
from ..synthesis.synthesizer import Synthesizer
from .fitting_data import Targets, Upstream, fitting_data

#: A fit with a larger duality gap comes with a warning.
GAP_TOLERANCE = 1e-6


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
        order: str = "post",
        qubits: Any = None,
        objective: str = "probability",
        trace_radius: float | None = None,
        equal_floors: bool = True,
        class_weight: Any = "balanced",
        sample_weight: Any = None,
        solver: str = "auto",
    ) -> None:
        model = model_of(clf)
        self._order = check_option("order", order, ("pre", "post"))
        self._objective = check_option("objective", objective, ("probability", "margin"))
        self._solver = check_option("solver", solver, ("auto", *SOLVERS))
        flag = bool(equal_floors) if isinstance(equal_floors, np.bool_) else equal_floors
        self._equal_floors = check_option("equal_floors", flag, (True, False))
        if trace_radius is not None:
            trace_radius = check_number("trace_radius", trace_radius, 0, 1, open_low=True)
            if objective != "margin":
                raise ValueError(
                    f'trace_radius={trace_radius} is the aim of objective="margin", and would have '
                    f"no effect with objective={objective!r}. Pass both, or neither."
                )
        self._width = model.num_qubits
        whole = tuple(range(self._width))
        own: Qubits = whole if qubits is None else check_qubits("qubits", qubits, self._width)

        before, after = (*model.encoding.tail, *model.pre), (model.ansatz, *model.post)
        if order == "pre":
            model.require_input_state('A channel with order="pre"')
        effects = pull_back_through(after if order == "pre" else (), model.measurement)
        inputs, self._feature_names = model.check_inputs(X), model.columns(X)
        require_reachable(clf.classes, effects, y, len(inputs), every_class=True)
        self.downstream = Downstream(effects, own, solver)
        measures = self.downstream.eigenstates is not None and solver == "auto"

        #: The compiled frame of the fits, if they have one.
        self.ansatz: Stage | None = None
        self._frame = None
        if order == "post" and measures and own == whole and _is_one_unitary(after):
            # The measurement is fitted to the inputs themselves, so no circuit runs.
            if model.program.gates:
                source = specification_of(clf)
                self._frame = Frame(source.ansatz, source.weight_params, model.weights)
                self.ansatz = model.ansatz
        elif order == "post":
            before += after
        data = fitting_data(
            Upstream(model, before, self.downstream.register),
            inputs,
            Targets.check(clf.classes, y, len(inputs), class_weight, sample_weight),
            in_span=measures,
            keep_samples=objective == "margin",
        )
        self._synthesizer = Synthesizer(self.downstream, data, trace_radius)

    def fit(self, alpha: float, gamma: float) -> Fit:
        """The optimal channel. An infeasible pair raises `InfeasibleError`, a `ValueError`."""
        alpha, gamma = check_parameters(alpha, gamma)
        floor = self.downstream.common_floor(alpha, gamma, self._equal_floors)
        if self._equal_floors:
            floor = self._synthesizer.solvable_floor(alpha, floor)
        design = self._synthesizer.solve(alpha, floor)
        if not design.gap <= GAP_TOLERANCE:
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
            solver=self._solver,
            objective_value=design.value,
            duality_gap=design.gap,
            feature_names=self._feature_names,
        )


def _is_one_unitary(stages: tuple[Stage, ...]) -> bool:
    return len(stages) == 1 and isinstance(stages[0], UnitaryStage)
