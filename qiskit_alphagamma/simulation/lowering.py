"""Qiskit instructions lowered to fixed matrices, Z rotations and noise."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from qiskit.circuit import Parameter, ParameterExpression
from qiskit.circuit.library import CRZGate, HGate, RZGate, SXGate, UnitaryGate
from qiskit.quantum_info import Kraus

from ..operators.arrays import Array, Qubits, dagger
from .angles import Angles
from .device_noise import DeviceNoise
from .flattening import (
    AMPLITUDE_NAMES,
    Leaf,
    expansion,
    is_channel,
    is_standard,
    noise_key,
    operations,
    parameters_of,
    unwrap,
)
from .gates import Fixed, Gate, Noise, Rotation, z_rotation
from .program import Program
from .superoperators import superoperator

# B with R(θ) = B† Rz(θ) B.
_TO_Z = {"x": HGate().to_matrix(), "y": SXGate().to_matrix()}
_AXES = {"rx": "x", "ry": "y", "rz": "z", "p": "z", "u1": "z"}
# Fixed gates that the fuser handles as permutations or phases; other standard ones reduce to them.
_NATIVE = ("cx", "cz", "swap", "cp", "crz", "rzz", "cs", "csdg", "cu1", "ccz")
_RESET = np.outer([1, 0, 0, 0], [1, 0, 0, 1]).astype(complex)


class _Unbound(NamedTuple):
    qubits: Qubits
    angle: ParameterExpression


def lower(
    leaves: list[Leaf],
    num_qubits: int,
    features: Sequence[Parameter],
    weights: Sequence[Parameter],
    *,
    starts_at_zero: bool,
    devices: Sequence[DeviceNoise] = (),
) -> Program:
    """Compile flattened `leaves`, each followed by the errors that `devices` give it."""
    steps: list[Fixed | Noise | _Unbound] = []
    used = set() if starts_at_zero else set(range(num_qubits))
    for operation, qubits in leaves:
        errors = [error for device in devices for error in device.after(operation, qubits)]
        for step in (*_steps(operation, qubits), *errors):
            # Resetting a qubit that is still in |0⟩ leaves the state pure.
            if not (isinstance(step, Noise) and step.matrix is _RESET) or step.qubits[0] in used:
                steps.append(step)
                used.update(step.qubits)

    angles = Angles((step.angle for step in steps if isinstance(step, _Unbound)), features, weights)
    compiled = iter(angles.angles)
    gates: list[Gate] = []
    for step in steps:
        if isinstance(step, _Unbound):
            for source, scale, shift in next(compiled):
                gates.append(Rotation(step.qubits, source, scale))
                gates.extend([Fixed(step.qubits, z_rotation(shift))] if shift else [])
        else:
            gates.append(step)
    return Program(num_qubits, tuple(gates), angles)


def _steps(operation: Any, qubits: Qubits) -> Iterator[Fixed | Noise | _Unbound]:
    name, standard = operation.name, is_standard(operation)
    if name in AMPLITUDE_NAMES and parameters_of(operation):
        raise ValueError(
            f"The instruction '{name}' on qubits {list(qubits)} is not unitary, so it must come "
            "before all else on them, at the start of the encoding."
        )
    if name == "delay":
        return
    unbound = bool(parameters_of(operation))
    if is_channel(operation):
        yield Noise(qubits, superoperator(Kraus(operation.params)))
    elif standard and name == "reset":
        yield Noise(qubits, _RESET)
    elif isinstance(operation, UnitaryGate) or (
        standard and not unbound and (len(qubits) == 1 or name in _NATIVE)
    ):
        yield Fixed(qubits, _unitary(operation))
    elif standard and name in _AXES:
        yield from _rotation(_AXES[name], operation.params[0], qubits)
    elif standard and name in ("crx", "cry"):
        # As a controlled Z rotation it is one pass over the state, where its definition is four.
        yield Fixed(qubits[1:], _TO_Z[name[-1]])
        yield from _steps(CRZGate(*operation.params), qubits)
        yield Fixed(qubits[1:], dagger(_TO_Z[name[-1]]))
    elif standard and name in ("u", "u3"):
        theta, phi, lam = operation.params
        for axis, angle in (("z", lam), ("y", theta), ("z", phi)):
            yield from _rotation(axis, angle, qubits)
    else:
        definition = operation.definition if standard else expansion(operation)
        for inner, inner_qubits in operations(definition, qubits):
            for leaf in unwrap(inner, inner_qubits):
                yield from _steps(*leaf)


def _unitary(operation: Any) -> Array:
    matrix = np.array(operation.to_matrix(), complex)
    if not np.isfinite(matrix).all():
        raise ValueError(f"The gate '{operation.name}' has a parameter that is NaN or infinite.")
    if not isinstance(operation, UnitaryGate):
        return matrix
    # Qiskit accepts matrices that are only nearly unitary, and certificates need them to be so.
    error = abs(matrix @ dagger(matrix) - np.eye(len(matrix))).max()
    if error > 1e-4:
        raise ValueError(
            f"The gate '{noise_key(operation)}' is not unitary: it is off by {error:.2g}."
        )
    if error > 1e-14:
        left, _, right = np.linalg.svd(matrix)
        matrix = left @ right
    return matrix


def _rotation(axis: str, angle: Any, qubits: Qubits) -> Iterator[Fixed | _Unbound]:
    if axis in _TO_Z:
        yield Fixed(qubits, _TO_Z[axis])
    if isinstance(angle, ParameterExpression) and angle.parameters:
        yield _Unbound(qubits, angle)
    else:
        yield Fixed(qubits, _unitary(RZGate(float(angle))))
    if axis in _TO_Z:
        yield Fixed(qubits, dagger(_TO_Z[axis]))
