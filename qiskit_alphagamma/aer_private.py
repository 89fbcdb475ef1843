"""Every use of a private Qiskit or Aer name. A test fails when one changes.

Those tests are in tests/test_aer_private.py; for `expression_steps`, in test_angles.py; for
`before_each_run`, in test_inlining.py.
"""

from __future__ import annotations

import copy
from collections.abc import Callable
from functools import wraps
from typing import Any

from qiskit import QuantumCircuit
from qiskit.circuit import Delay, Instruction, ParameterExpression
from qiskit_aer.backends.aerbackend import AerBackend
from qiskit_aer.backends.backend_utils import BASIS_GATES
from qiskit_aer.noise import NoiseModel, QuantumError, RelaxationNoisePass
from qiskit_aer.noise.errors.base_quantum_error import BaseQuantumError

#: The gates that Aer runs as they are.
NATIVE_GATES = frozenset(BASIS_GATES["automatic"])


class LazyQuantumError(QuantumError):  # type: ignore[misc]
    """A `QuantumError` that reads its circuits from `branches` when Aer first needs them."""

    def __init__(self, num_qubits: int) -> None:
        BaseQuantumError.__init__(self, num_qubits)

    def branches(self) -> list[tuple[QuantumCircuit, float]]:
        """The circuits that this error mixes, each with its probability."""
        raise NotImplementedError

    @property
    def _circs(self) -> list[QuantumCircuit]:
        return [circuit for circuit, _ in self.branches()]

    @property
    def _probs(self) -> list[float]:
        return [probability for _, probability in self.branches()]


def error_location(label: str, num_qubits: int) -> Instruction:
    """The instruction at which Aer fires the errors that a noise model holds under `label`."""
    return Instruction("qerror_loc", num_qubits, 0, [], label=label)


def quantum_error_for(model: NoiseModel, key: str, qubits: tuple[int, ...]) -> Any:
    """The error that Aer gives the instruction `key` on `qubits`, or None."""
    local = model._local_quantum_errors.get(key, {})
    return local.get(qubits, model._default_quantum_errors.get(key))


def readout_errors(model: NoiseModel) -> tuple[Any, dict[tuple[int, ...], Any]]:
    """The readout error of all qubits, or None, and those that override it on some."""
    return model._default_readout_error, model._local_readout_errors


def delay_errors(model: NoiseModel, delay: Instruction, qubit: int) -> list[Any]:
    """The relaxation that a model made from a backend adds to `delay`."""
    passes = model._pass_manager()
    if passes is None:
        return []
    circuit = QuantumCircuit(qubit + 1)
    circuit.append(delay, [qubit])
    added = [item.operation for item in passes.run(circuit).data]
    return [appended_error(op) for op in added if op.name == "quantum_channel"]


def appended_error(instruction: Instruction) -> Any:
    """The error that a circuit holds as the instruction "quantum_channel"."""
    return instruction._quantum_error


def quantum_errors(model: NoiseModel) -> list[tuple[str, tuple[int, ...] | None, Any]]:
    """Each error of `model` with its instruction and its qubits, which are None for all."""
    default = [(key, None, error) for key, error in model._default_quantum_errors.items()]
    local = model._local_quantum_errors.items()
    return [*default, *((key, *item) for key, errors in local for item in errors.items())]


def with_errors(model: NoiseModel, replace: Callable[[Any], Any]) -> NoiseModel:
    """A copy of `model` that holds `replace(error)` in the place of each quantum error."""
    changed = copy.copy(model)
    changed._default_quantum_errors = {
        key: replace(error) for key, error in model._default_quantum_errors.items()
    }
    changed._local_quantum_errors = {
        key: {qubits: replace(error) for qubits, error in errors.items()}
        for key, errors in model._local_quantum_errors.items()
    }
    return changed


def before_each_run(
    rewrite: Callable[[list[QuantumCircuit], NoiseModel], tuple[list[QuantumCircuit], NoiseModel]],
) -> None:
    """Pass the circuits and the noise model of every noisy run of Aer through `rewrite`.

    By then control flow is flat, and errors that stood in a circuit are markers for the model.
    """
    compile_run = AerBackend._compile

    @wraps(compile_run)
    def compile_and_rewrite(*arguments: Any, **options: Any) -> Any:
        circuits, model = compile_run(*arguments, **options)
        return rewrite(circuits, model) if isinstance(model, NoiseModel) else (circuits, model)

    AerBackend._compile = compile_and_rewrite


def delay_relaxations(model: NoiseModel) -> list[dict[str, Any] | None]:
    """The arguments of each pass of `model` that relaxes delays, and None for any other pass."""
    return [
        {"t1s": p._t1s, "t2s": p._t2s, "dt": p._dt, "excited_state_populations": p._p1s}
        if type(p) is RelaxationNoisePass and p._ops == (Delay,)
        else None
        for p in model._custom_noise_passes
    ]


def add_delay_relaxation(model: NoiseModel, **arguments: Any) -> None:
    """Give `model` one of `delay_relaxations`."""
    model._custom_noise_passes.append(RelaxationNoisePass(op_types=Delay, **arguments))


def exact_mixture(circuits: list[QuantumCircuit], probabilities: list[float]) -> QuantumError:
    """An error with these very probabilities; the constructor divides them by their sum again."""
    error = QuantumError(list(zip(circuits, probabilities, strict=True)))
    error._probs = probabilities
    return error


def expression_steps(expression: ParameterExpression) -> list[tuple[str, list[Any]]]:
    """`expression` for a stack machine: each operation, and the operands to push before it."""
    return [
        (
            str(step.op).removeprefix("OpCode.").lower(),
            [operand for operand in (step.lhs, step.rhs) if operand is not None],
        )
        for step in expression._qpy_replay
    ]
