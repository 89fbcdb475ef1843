"""Whether a `NoiseModel` says, beyond doubt, what becomes of each instruction of a circuit.

Aer runs a gate that a model does not know without error. A device runs its translation into the
model's basis, with the errors of those gates. Where the two differ, the caller must choose.
"""

from __future__ import annotations

from functools import cache
from typing import Any

from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Gate, ParameterVector
from qiskit.transpiler import TranspilerError

from ..aer_private import NATIVE_GATES, quantum_errors
from ..operators.arrays import Qubits
from .device_noise import DeviceNoise
from .flattening import (
    COMPOSITE,
    CONDITIONED,
    MEASURED,
    Leaf,
    is_channel,
    is_standard,
    noise_key,
    standard_classes,
    standard_gates,
    unwrap,
)


def require_coverage(device: DeviceNoise, leaves: list[Leaf], measured: Qubits) -> None:
    """Refuse a model that leaves out noise on `leaves`, or has errors that are meant for none."""
    model, ideal = device.model, set(device.ideal_gates)
    keys = {noise_key(operation) for operation, _ in leaves}
    if unknown := ideal - keys - {operation.name for operation, _ in leaves}:
        raise ValueError(
            f"ideal_gates names {sorted(unknown)}, but the circuit's gates are {sorted(keys)}."
        )
    if both := ideal.intersection(model.noise_instructions):
        raise ValueError(
            f"ideal_gates names {sorted(both)}, to which the noise model gives errors. Leave them "
            "out of one or the other."
        )
    quiet = [leaf for leaf in leaves if not device.after(*leaf)]
    noisy_gates = set(model.noise_instructions) - {"measure"}
    if len(quiet) == len(leaves) and (
        (noisy_gates and not ideal) or not _disturbs_measuring(device, measured)
    ):
        wires = device.wires(tuple(sorted({q for _, qubits in leaves for q in qubits})))
        raise ValueError(
            "The noise model touches no gate of the circuit. It has errors on "
            f"{model.noise_instructions}, and the circuit's gates are {sorted(keys)} on qubits "
            f"{list(wires)}, with {list(device.wires(measured))} measured. Transpile the circuit "
            "for the device and import it with from_circuit, or add errors for these gates."
        )
    if absent := noisy_gates - keys - {*standard_classes(), *_INSTRUCTIONS, *model.basis_gates}:
        raise ValueError(
            f"The noise model's errors on {sorted(absent)} never fire: the circuit's gates are "
            f"known as {sorted(keys)}. A block that mixes features and weights is unwrapped on "
            "import, so give errors to the gates inside it. Otherwise, leave these errors out."
        )
    translation = _Translation(device)
    undeclared = [leaf for leaf in quiet if ideal.isdisjoint((noise_key(leaf[0]), leaf[0].name))]
    if doubtful := sorted({_name(leaf[0]) for leaf in undeclared if translation.adds_noise(*leaf)}):
        raise ValueError(
            f"The gates {doubtful} are outside the noise model's basis {model.basis_gates}, so "
            "they are ideal if they run as they stand, and noisy if they are translated to it. "
            "For the noise, transpile the circuit and import it with from_circuit, or take "
            "deploy(clf, backend).classifier, which also gives amplitude encoding and conditioned "
            f"gates their noise. If they are ideal, pass ideal_gates={sorted({*ideal, *doubtful})}."
        )


# All that Aer looks up by name, besides Qiskit's standard instructions.
_INSTRUCTIONS = (*NATIVE_GATES, "initialize")


def _name(operation: Any) -> str:
    """As the user knows `operation`."""
    is_ours = operation.name in (COMPOSITE, "block", "kraus")
    return noise_key(operation) if is_ours else str(operation.name)


def _disturbs_measuring(device: DeviceNoise, qubits: Qubits) -> bool:
    return bool(device.before_measuring(qubits) or device.misreadings(qubits))


class _Translation:
    """What translating to a noise model's basis does to instructions that have no error."""

    def __init__(self, device: DeviceNoise) -> None:
        self._device, self._basis = device, frozenset(device.model.basis_gates)
        #: The wires on which each instruction has errors; None stands for all.
        self._noisy: dict[str, set[int | None]] = {}
        for key, wires, _ in quantum_errors(device.model):
            self._noisy.setdefault(key, set()).update(wires or [None])

    def adds_noise(self, operation: Any, qubits: Qubits) -> bool:
        key = noise_key(operation)
        if key == MEASURED:
            return _disturbs_measuring(self._device, qubits)
        if key == CONDITIONED:
            return self._any_noisy(self._noisy.keys() - {"measure"}, qubits)
        if operation.name in (*self._basis, "reset", "delay") or is_channel(operation):
            return False
        return any(self._any_noisy(self._gates(op), on) for op, on in unwrap(operation, qubits))

    def _gates(self, leaf: Any) -> frozenset[str]:
        if not isinstance(leaf, Gate) and is_standard(leaf):
            return frozenset([leaf.name])
        if is_standard(leaf):
            return _translated(leaf.name, self._basis)
        general = ("u", "cx")[: leaf.num_qubits]
        return frozenset().union(*(_translated(name, self._basis) for name in general))

    def _any_noisy(self, names: Any, qubits: Qubits) -> bool:
        wires = {None, *self._device.wires(qubits)}
        return any(not wires.isdisjoint(self._noisy.get(name, ())) for name in names)


@cache
def _translated(name: str, basis: frozenset[str]) -> frozenset[str]:
    """The gates of `basis` that the standard gate `name` becomes, at general angles."""
    gates, usable = standard_gates(), sorted(basis.intersection(standard_gates()))
    gate = gates[name].base_class(*ParameterVector("t", len(gates[name].params)))
    circuit = QuantumCircuit(gate.num_qubits).compose(gate)
    try:
        return frozenset(transpile(circuit, basis_gates=usable, optimization_level=0).count_ops())
    except TranspilerError:
        # A basis that is not universal lists only some of a device's gates.
        return frozenset(each for each in usable if gates[each].num_qubits <= gate.num_qubits)
