"""A realisation transpiled for a device, with the noise of the gates that it uses."""

from __future__ import annotations

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister, transpile
from qiskit.circuit import Barrier, Parameter, ParameterExpression, ParameterVector
from qiskit_aer.noise import NoiseModel

from ...classifier import QuantumClassifier, model_of, specification_of
from ...encodings.encoding import Encoding
from ...operators.arrays import Array, Qubits
from ...operators.product import ProductEffects
from ...operators.registers import positions
from ...simulation.binding import bound_values
from ...simulation.device_noise import DeviceNoise
from ...simulation.flattening import Leaf, is_channel, operations, to_circuit
from ..device import Device
from ..marked_circuit import light_cone, plain_gates
from .realisation import MAX_MEASURED_QUBITS, Realisation, realisations

#: The classical register of the measured bits.
REGISTER = "meas"
# A measurement is refused where the errors of its own gates leave less of a lead than this.
_LEAST_SURVIVAL = 0.25
_BASES = "bases"
_REMEDY = (
    "Fit the channel with bases=4, whose measurement needs no two-qubit gate, or on fewer qubits."
)


@dataclass(frozen=True, eq=False)
class Placement:
    """A device's own gates. Qubit i of `body` and `turns` is `wires[i]` of its `num_wires`."""

    #: Without noise. `body` holds its `features`.
    encoding: Encoding
    body: QuantumCircuit
    #: One-qubit gates that turn to a basis, whose angles are `turn_params`. Empty for one basis.
    turns: QuantumCircuit
    turn_params: tuple[Parameter, ...]
    wires: Qubits
    num_wires: int
    measured: Qubits
    #: The share and the table of each basis, and its angles where there are several.
    effects: ProductEffects
    noise_model: NoiseModel

    @property
    def turn_values(self) -> Array:
        """The values of `turn_params`, for each basis."""
        angles = self.effects.angles
        return angles.reshape(len(angles), -1)[:, : len(self.turn_params)]

    @cached_property
    def noise(self) -> DeviceNoise:
        return DeviceNoise(self.noise_model, self.wires)

    @cached_property
    def circuit(self) -> QuantumCircuit:
        """The measured circuit on the whole device. Never changed."""
        bits = ClassicalRegister(len(self.measured), REGISTER)
        circuit = QuantumCircuit(QuantumRegister(self.num_wires, "q"), bits)
        for part in (self.body, self.turns):
            circuit.compose(part, self.wires, inplace=True)
        circuit.measure([self.wires[qubit] for qubit in self.measured], bits)
        return circuit

    def read_gates(self) -> QuantumCircuit:
        """The gates of `body` that can affect what is measured."""
        return to_circuit(light_cone(list(operations(self.body)), self.measured), len(self.wires))

    @cached_property
    def two_qubit_gates(self) -> int:
        return sum(len(item.qubits) == 2 for item in self.body.data)

    @cached_property
    def log_fidelity(self) -> float:
        """The logarithm of the chance that no gate of `body` fails."""
        errors = [error for leaf in operations(self.body) for error in self.noise.after(*leaf)]
        fidelities = [np.trace(error.matrix).real / len(error.matrix) for error in errors]
        return float(np.log(np.maximum(fidelities, 1e-300)).sum())

    @cached_property
    def fingerprint(self) -> str:
        """The same, in any process, for the same gates and tables."""
        parameters = (*self.encoding.features, *self.turn_params)
        index = {parameter: place for place, parameter in enumerate(parameters)}
        # The second shows the small factors on features that come in large units.
        probes = np.outer([1, 1e6], 0.25 + np.sin(np.arange(len(index))) ** 2 / 2)
        # Gates on different wires commute, and may be listed in any order.
        histories: list[list[object]] = [[] for _ in range(self.num_wires)]
        for operation, wires in operations(self.circuit):
            values = [
                relative_digest(bound_values(v, index, probes))
                if isinstance(v, ParameterExpression)
                else _digest(v)
                for v in operation.params
            ]
            for wire in wires:
                histories[wire].append((operation.name, wires, values))
        read = [self.wires[qubit] for qubit in self.measured]
        arrays = self.turn_values, self.effects.shares, self.effects.tables
        digests = *map(_digest, arrays), *map(relative_digest, self.encoding.constants())
        return hashlib.sha256(repr((histories, read, *digests)).encode()).hexdigest()


def _digest(values: Array) -> str:
    """A name for some numbers, which rounding error does not change."""
    parts = np.array([np.real(values), np.imag(values)], float)
    return hashlib.sha256((parts.round(7) + 0.0).tobytes()).hexdigest()


def relative_digest(values: Array) -> str:
    """`_digest` for numbers in the units of the features, which may be of any size."""
    # The factor moves round numbers off the powers of two, where an exponent changes.
    fractions, exponents = np.frexp(np.pi * np.nan_to_num(values, posinf=1e300, neginf=-1e300))
    return _digest(np.array([fractions, exponents]))


def place_on(device: Device, clf: QuantumClassifier) -> Placement:
    """The realisation of `clf` that suffers least on `device`, unless it would keep no lead."""
    encoding = specification_of(clf).encoding.as_gates()
    if not (options := realisations(clf)):
        raise ValueError(
            "The classifier's noise or readout is a general operation on too many qubits: its "
            f"two-qubit gates grow as 4ⁿ, and the limit is {MAX_MEASURED_QUBITS} qubits. {_REMEDY}"
        )
    options.sort(key=lambda option: option.after.num_qubits)
    device.require_qubits(options[0].after.num_qubits)
    placed = [
        (_transpiled(device, clf, encoding, option), option)
        for option in options
        if option.after.num_qubits <= device.target.num_qubits
    ]
    if options[0].is_free:
        return placed[0][0]
    best, option = min(placed, key=lambda pair: (-pair[0].log_fidelity, pair[0].two_qubit_gates))
    empty = QuantumCircuit(option.after.num_qubits)
    bare = _transpiled(device, clf, encoding, option._replace(before=empty, after=empty))
    if (survival := math.exp(best.log_fidelity - bare.log_fidelity)) < _LEAST_SURVIVAL:
        raise ValueError(
            f"On {device.name}, the classifier's noise or readout takes "
            f"{best.two_qubit_gates - bare.two_qubit_gates} two-qubit gates of its own, whose "
            f"errors would leave about {survival:.0%} of its lead. {_REMEDY}"
        )
    return best


def two_qubit_gates(clf: QuantumClassifier) -> float:
    """The CNOTs in a shot where all qubits are connected; infinite if `deploy` cannot build it."""
    encoding = specification_of(clf).encoding.as_gates()
    circuits = [_gates(clf, encoding, option, []) for option in realisations(clf)]
    compiled = [transpile(each, basis_gates=["u", "cx"], seed_transpiler=0) for each in circuits]
    return min((int(each.count_ops().get("cx", 0)) for each in compiled), default=math.inf)


def _gates(
    clf: QuantumClassifier, encoding: Encoding, option: Realisation, labels: list[str]
) -> QuantumCircuit:
    """All of `option` before its change of basis, at the weights of `clf`."""
    specification = specification_of(clf)
    circuit = QuantumCircuit(option.after.num_qubits, len(option.measured))
    ansatz = [specification.unmeasured_ansatz()] * option.keeps_ansatz
    for part in (encoding.circuit, option.before, *ansatz, option.after):
        for leaf in operations(part):
            for gate, qubits in plain_gates(*leaf, labels):
                if is_channel(gate):
                    raise ValueError(
                        "The circuit holds an error, or a measurement that later gates disturb, "
                        "and deploy has no gates for those. Attach noise with with_noise instead."
                    )
                circuit.append(gate, qubits, copy=False)
    weights = dict(zip(clf.weight_params, model_of(clf).weights, strict=True))
    circuit.assign_parameters(weights, inplace=True, strict=False)
    return circuit


def _transpiled(
    device: Device, clf: QuantumClassifier, encoding: Encoding, option: Realisation
) -> Placement:
    effects = option.effects
    circuit = _gates(clf, encoding, option, device.labels)
    angles, turn_params = effects.angles[0], ()
    if len(effects.shares) > 1:
        turn_params = tuple(ParameterVector("basis_angle", angles.size))
        angles = np.array(turn_params, object).reshape(-1, 2)
        circuit.append(Barrier(len(option.measured), _BASES), option.measured)
    for qubit, (theta, phi) in zip(option.measured, angles, strict=True):
        if turn_params or theta:
            circuit.rz(-phi, qubit)
            circuit.ry(-theta, qubit)
    circuit.measure(option.measured, circuit.clbits)
    transpiled = device.transpile(circuit)

    body: list[Leaf] = []
    turns: list[Leaf] = []
    turning: Qubits = ()
    read: dict[int, int] = {}
    for item, (operation, on) in zip(transpiled.data, operations(transpiled), strict=True):
        if operation.name == "measure":
            read[transpiled.find_bit(item.clbits[0]).index] = on[0]
        elif operation.name == "barrier":
            turning = on if operation.label == _BASES else turning
        else:
            (turns if on[0] in turning else body).append((operation, on))
    measured = tuple(read[bit] for bit in sorted(read))
    wires = tuple(sorted({wire for _, on in body for wire in on}.union(measured)))
    used = device.noise_of(body + turns, measured)
    circuits = [
        to_circuit([(operation, positions(on, wires)) for operation, on in part], len(wires))
        for part in (body, turns)
    ]
    places = wires, transpiled.num_qubits, positions(measured, wires)
    return Placement(encoding, circuits[0], circuits[1], turn_params, *places, effects, used)
