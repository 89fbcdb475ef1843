"""A channel that is both a stage of the exact simulator and an error for Aer."""

from __future__ import annotations

import dataclasses
from typing import Any, Self

from qiskit.circuit import Instruction
from qiskit.quantum_info import Choi

from ..aer_private import LazyQuantumError, before_each_run, error_location
from ..inputs import ColumnNames
from ..operators.limits import require_memory
from ..operators.representations import choi_matrix
from ..operators.stages import Depolarizer, LocalChannel, MeasurePrepare
from .inlining import inline_wide_errors
from .mixtures import Mixture, mixture

#: The widest channel that a NoiseModel may hold. Aer gets it as 4ⁿ Kraus operators, or turns it
#: into a 4ⁿ × 4ⁿ matrix, and past this width either takes minutes.
MAX_NOISE_MODEL_QUBITS = 5
#: The widest channel that is written out as a Choi matrix, which then takes 256 MB.
MAX_CHOI_QUBITS = 6

_WIDE_REMEDY = "Attach a wider channel with with_noise, and run that with to_aer or sample."

before_each_run(inline_wide_errors)


class StagedError(LazyQuantumError):
    """An immutable ``QuantumError`` whose circuits and matrices are built only when asked for.

    A subclass sets its public attributes before it calls this constructor, which freezes them.
    Two errors are equal when one is a copy of the other; compare ``Choi(error)`` for their action.
    """

    #: Where the channel acts in a classifier. ``None`` leaves the choice to ``with_noise``.
    order: str | None = None
    #: The classifier's qubits on which it acts. ``None`` leaves the choice to ``with_noise``.
    qubits: tuple[int, ...] | None = None
    #: The width of the classifiers that it fits. ``None`` fits any.
    register_size: int | None = None
    #: The columns that it was fitted on, which a classifier takes over with it.
    feature_names: ColumnNames = None

    def __init__(
        self, stage: Depolarizer | LocalChannel | MeasurePrepare, *, label_prefix: str
    ) -> None:
        super().__init__(len(stage.qubits))
        self._label = f"{label_prefix}_{self.id}"
        self._stage = stage

    @property
    def label(self) -> str:
        """The name, unique to this channel, under which a ``NoiseModel`` should hold it."""
        return self._label

    def marker(self) -> Instruction:
        """The instruction at which the channel fires, if the noise model holds it as ``label``."""
        return error_location(self.label, self.num_qubits)

    def stage(self, qubits: tuple[int, ...]) -> Depolarizer | LocalChannel | MeasurePrepare:
        """The channel as a step of the exact simulator, on ``qubits`` of a register."""
        return dataclasses.replace(self._stage, qubits=qubits)

    def branches(self) -> Mixture:
        """The circuits that Aer picks from, each with its probability. Refused past 5 qubits."""
        require_memory(
            16 * 16**self.num_qubits,
            f"As an error in a NoiseModel or a circuit, a channel on {self.num_qubits} qubits "
            "becomes a superoperator that",
            f"Aer takes it directly on up to {MAX_NOISE_MODEL_QUBITS} qubits. {_WIDE_REMEDY}",
            limit=16 * 16**MAX_NOISE_MODEL_QUBITS,
        )
        return mixture(self._stage)

    def ideal(self) -> bool:
        """Whether the channel is known to do nothing, so that a noise model may leave it out."""
        return isinstance(self._stage, Depolarizer) and self._stage.probability == 0

    def to_quantumchannel(self) -> Choi:
        """The channel's Choi matrix. Refused past 6 qubits."""
        require_memory(
            16 * 16**self.num_qubits,
            f"The Choi matrix of a channel on {self.num_qubits} qubits",
            f"It is built for up to {MAX_CHOI_QUBITS} qubits. {_WIDE_REMEDY}",
            limit=16 * 16**MAX_CHOI_QUBITS,
        )
        return Choi(choi_matrix(self._stage))

    def __setattr__(self, name: str, value: Any) -> None:
        if "_stage" in vars(self) and not name.startswith("_"):
            self.__delattr__(name)
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        # Aer knows an error by its id, so a changed copy would run as the original.
        raise AttributeError(
            f"{type(self).__name__} is immutable: to change {name}, build another."
        )

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, StagedError) and self.label == other.label

    def __hash__(self) -> int:
        return hash(self.label)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} on {self.num_qubits} qubits>"

    def __str__(self) -> str:
        return repr(self)
