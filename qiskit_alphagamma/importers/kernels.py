"""Support vector classifiers over a fidelity kernel, imported and then checked.

A decision Σ_i a_i |⟨φ_i|ψ⟩|² + b is the expectation of the observable Σ_i a_i |φ_i⟩⟨φ_i| + b·I,
where the φ_i encode the support vectors.
"""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit

from ..classifiers.labels import check_classes
from ..classifiers.readout import Readout
from ..classifiers.specification import Specification
from ..encodings.preprocessed import PreprocessedEncoding
from ..encodings.recognition import encoding_of
from ..inputs import as_numbers
from ..operators.arrays import Array, frozen
from ..operators.kernel_effects import KernelEffects
from ..operators.limits import require_memory
from .circuits import split_circuit
from .primitives import refuse_remote, shots_of
from .probes import DEVIATIONS, EXACT, NUM_PROBES, require_agreement
from .qiskit_ml_private import kernel_shots, pegasos_solution, svc_training_inputs

_EXACT_KERNEL = (
    "Give the model a FidelityStatevectorKernel over the same feature map, import again, and "
    "attach any noise with with_noise."
)


@dataclass(frozen=True, eq=False)
class _Machine:
    """Decisions `coefficients` @ kernel(vectors, x) + `offsets`, one for each pair of `classes`.

    Each is positive for the later class of its pair.
    """

    kernel: Any
    vectors: Array
    coefficients: Array
    offsets: Array
    classes: Any
    #: The source's own decisions, shape (N, pairs).
    decide: Callable[[Array], Array]
    breaks_ties: bool = False


class KernelImport(NamedTuple):
    """With two classes, `specification` is the classifier. With more, it measures the ballots."""

    specification: Specification
    classes: Array
    #: The norm of each ballot's observable.
    scales: Array


def is_kernel_model(model: Any) -> bool:
    return hasattr(model, "quantum_kernel") or hasattr(model, "break_ties")


def import_kernel_model(model: Any) -> KernelImport:
    machine = _svc(model) if hasattr(model, "break_ties") else _pegasos(model)
    classes = check_classes(machine.classes, len(machine.classes))
    shots = _shots(machine.kernel)
    specification = _feature_map(machine.kernel)
    observables = KernelEffects(_states(specification, machine.vectors), *_ballots(machine))
    units = np.eye(observables.num_classes)
    # A decision that is 0 everywhere stays a tie.
    scales = np.array([np.abs(observables.eigenvalue_range(unit)).max() or 1.0 for unit in units])
    halves = observables.mixed(np.kron(units / scales, [[-1], [1]]) / (2 * len(units)))
    effects = KernelEffects(halves.states, halves.coefficients, halves.offsets + 0.5 / len(units))
    qubits = tuple(range(effects.num_qubits))
    if len(classes) == 2:
        readout = Readout(qubits, joint=effects.orthonormal, score_scale=float(scales[0]))
        specification = replace(specification, readout=readout, classes=classes)
    else:
        specification = replace(specification, readout=Readout(qubits, joint=effects))
    _compare(specification, machine, scales, shots)
    return KernelImport(specification, classes, frozen(scales))


def _fidelity_kernel(kernel: Any) -> Any:
    if not hasattr(kernel, "feature_map"):
        raise TypeError(
            f"model has the kernel {kernel!r}, but only a fidelity kernel of "
            "qiskit-machine-learning tells how inputs are encoded. Fit with quantum_kernel=kernel, "
            "or with kernel=kernel.evaluate, and not on a precomputed matrix."
        )
    return kernel


def _svc(model: Any) -> _Machine:
    kernel = _fidelity_kernel(getattr(model.kernel, "__self__", model.kernel))
    if not hasattr(model, "support_"):
        raise ValueError("model has not been fitted. Call model.fit first.")
    count = len(model.classes_)
    owners = np.repeat(np.arange(count), model.n_support_)
    # Against the class k, a vector of the class j has its coefficient in row k, or k - 1 past j.
    coefficients = [
        (owners == j) * model.dual_coef_[k - 1] + (owners == k) * model.dual_coef_[j]
        for j, k in zip(*np.triu_indices(count, 1), strict=True)
    ]
    # scikit-learn's decision is positive for the later of two classes, but the earlier of more.
    sign, pairwise = 1 if count == 2 else -1, copy.copy(model)
    pairwise.decision_function_shape = "ovo"
    return _Machine(
        kernel,
        as_numbers("The model's training data", svc_training_inputs(model))[model.support_],
        sign * np.array(coefficients),
        sign * model.intercept_,
        model.classes_,
        lambda rows: sign * pairwise.decision_function(rows).reshape(len(rows), -1),
        model.break_ties and count > 2,
    )


def _pegasos(model: Any) -> _Machine:
    if not hasattr(model, "num_steps"):
        raise TypeError(f"model must be a QSVC or a PegasosQSVC, got {type(model).__name__}.")
    kernel = _fidelity_kernel(model.quantum_kernel)
    if model.fit_status_ != model.FITTED:
        raise ValueError("model has not been fitted. Call model.fit first.")
    vectors, coefficients, offset, classes = pegasos_solution(model)
    return _Machine(
        kernel,
        as_numbers("The model's training data", vectors),
        np.array([coefficients], float),
        np.array([offset], float),
        classes,
        lambda rows: model.decision_function(rows)[:, None],
    )


def _shots(kernel: Any) -> int | None:
    sampler, shots = kernel_shots(kernel)
    if sampler is None:
        return shots
    refuse_remote(sampler, _EXACT_KERNEL)
    own = shots_of(sampler)
    return own and (shots or own)


def _feature_map(kernel: Any) -> Specification:
    """A classifier that only encodes, with any trained parameters of the kernel bound."""
    circuit = kernel.feature_map
    if trained := list(getattr(kernel, "training_parameters", ())):
        circuit = circuit.assign_parameters(
            dict(zip(trained, kernel.parameter_values, strict=True))
        )
    split = split_circuit(circuit, circuit.parameters, (), None, None, "exact")
    head, width = split.encoding.circuit, split.ansatz.num_qubits
    if head is None:
        raise ValueError("The kernel's feature map has no parameters, so no features.")
    encoding = encoding_of(head.compose(split.ansatz), split.encoding.features, (), width)
    if isinstance(split.encoding, PreprocessedEncoding):
        encoding = PreprocessedEncoding(split.encoding.preprocessing, encoding)
    return replace(split, encoding=encoding, ansatz=QuantumCircuit(width))


def _states(specification: Specification, vectors: Array) -> Array:
    model = specification.compile()
    what = f"{len(vectors)} support vectors on {model.num_qubits} qubits"
    require_memory(16 * len(vectors) * 2**model.num_qubits, what, "Fit on fewer samples or qubits.")
    if model.encoding.is_noisy:
        raise ValueError("The kernel's feature map is not unitary, so it is no fidelity kernel.")
    inputs = model.check_inputs(vectors)
    states = np.empty((len(inputs), 2**model.num_qubits), complex)
    for rows in model.encoding.chunks(inputs):
        states[rows] = model.states(inputs[rows])
    return frozen(states)


def _ballots(machine: _Machine) -> tuple[Array, Array]:
    """The decisions; then, if they break ties, each pair's difference in their sums by class."""
    if not machine.breaks_ties:
        return machine.coefficients, machine.offsets
    classes = np.eye(len(machine.classes))
    first, second = np.triu_indices(len(classes), 1)
    favours = classes[second] - classes[first]
    matrix = np.vstack([np.eye(len(first)), favours @ favours.T])
    return matrix @ machine.coefficients, matrix @ machine.offsets


def _compare(
    specification: Specification, machine: _Machine, scales: Array, shots: int | None
) -> None:
    """Compare each pair's probability of its later class.

    The probes are support vectors: on many qubits, a random input has no fidelity with any of them.
    """
    inputs = machine.vectors[:: -(-len(machine.vectors) // NUM_PROBES)]
    pairs = len(machine.offsets)
    ours = specification.compile().probabilities(inputs)[:, 1::2][:, :pairs] * len(scales)
    allowed = EXACT * abs(machine.coefficients).sum(axis=1)
    if shots:
        # One shot of a fidelity has a standard deviation of at most 1/2.
        allowed += DEVIATIONS * np.linalg.norm(machine.coefficients, axis=1) / (2 * shots**0.5)
    require_agreement(
        "model",
        inputs,
        (1 + machine.decide(inputs) / scales[:pairs]) / 2,
        ours,
        allowed / (2 * scales[:pairs]),
        f"a kernel that takes {shots} shots" if shots else "an exact kernel",
        f"Its kernel is noisy, or is not the fidelity, as with local=True. {_EXACT_KERNEL}",
    )
