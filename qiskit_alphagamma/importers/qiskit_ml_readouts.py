"""What a network of qiskit-machine-learning measures, as a readout on its circuit's wires.

Where that package reads other wires than its user meant, so do these readouts: the weights were
trained for what it reads.
"""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import ObservablesArray
from qiskit.quantum_info import SparsePauliOp

from ..classifiers.observables import combine
from ..classifiers.readout import Readout, readout_of
from ..operators.arrays import Array, Qubits
from ..operators.limits import require_width
from .layouts import logical_wires
from .measurements import without_measurements

# The call of from_qiskit_ml, as seen from a helper of this module's functions.
_USERS_FRAME = 7


def sampler_readout(network: Any, *, is_exact: bool) -> Readout:
    """A `SamplerQNN`'s `interpret`, tabulated on the wires that it depends on."""
    bits = _outcome_wires(network.circuit, is_exact)
    wires = list(dict.fromkeys(wire for wire in bits if wire is not None))
    require_width(len(wires), "The model's measurement")
    values, outcomes = np.arange(2 ** len(wires)), np.zeros(2 ** len(wires), int)
    for place, wire in enumerate(bits):
        if wire is not None:
            outcomes |= (values >> wires.index(wire) & 1) << place
    if len(network.output_shape) > 1:
        raise ValueError(
            f"The model has the output shape {network.output_shape}. Give it an interpret that "
            "returns one integer, and reshape its outputs afterwards."
        )
    (count,) = network.output_shape
    classes = np.ravel([network.interpret(outcome) for outcome in outcomes.tolist()]).astype(int)
    if len(classes) != len(values) or not 0 <= classes.min() <= classes.max() < count:
        raise ValueError(
            f"The model's interpret gives the values {np.unique(classes)[:10].tolist()}, but it "
            f"must give each outcome one class from 0 to {count - 1}."
        )
    read = [i for i in range(len(wires)) if (classes != classes[values ^ 1 << i]).any()]
    if not read:
        raise ValueError(
            f"The model gives every input the class {classes[0]}. Either its interpret is "
            "constant, or it reads bits that are never measured, as a VQC with a pass_manager does "
            "when it applies the layout twice. Train it again on a circuit that is not transpiled."
        )
    table = classes[values & ~sum(1 << i for i in read) == 0]
    return Readout.from_function(table.item, [wires[i] for i in read], count)


def _outcome_wires(circuit: QuantumCircuit, is_exact: bool) -> list[int | None]:
    """The wire behind each bit of the integer that `interpret` gets; None where it is always 0."""
    wires: list[int | None] = list(range(circuit.num_qubits))
    if circuit.clbits:
        measured = without_measurements(circuit, "exact").measured
        registers = [r for r in circuit.cregs if r.name == "meas"] or circuit.cregs
        wires = [measured.get(circuit.find_bit(bit).index) for r in registers for bit in r]
        if is_exact:
            # The package's exact sampler closes the gaps that unused bits leave.
            wires = [wire for wire in wires if wire is not None]
    if circuit.layout is None:
        return wires
    layout = circuit.layout.final_index_layout()
    moved = [wires[wire] if wire < len(wires) else None for wire in layout]
    if moved not in (layout, wires):
        warnings.warn(
            f"The model applies its layout {layout} twice, because its circuit was measured before "
            f"it was transpiled: it reads the wires {moved}, not {wires}. The imported classifier "
            "does the same, since the weights were trained that way.",
            stacklevel=_USERS_FRAME,
        )
    return moved


def observables_of(network: Any) -> list[SparsePauliOp]:
    """An `EstimatorQNN`'s observables, as its estimator understands them."""
    observables = [
        SparsePauliOp.from_sparse_observable(ObservablesArray.coerce_observable(each)).simplify(0)
        for each in network.observables
    ]
    _warn_of_ancillas(network.circuit, observables)
    return observables


def _warn_of_ancillas(circuit: QuantumCircuit, observables: list[SparsePauliOp]) -> None:
    layout = logical_wires(circuit)
    if ancillas := sorted(set(_support(observables)) - set(layout)):
        warnings.warn(
            f"The model's observable ignores the layout {list(layout)}: it reads the ancillas "
            f"{ancillas}. The imported classifier does the same, since the weights were trained "
            "that way. Train with observable.apply_layout(circuit.layout) to read the qubits.",
            stacklevel=_USERS_FRAME,
        )


def _support(observables: list[SparsePauliOp]) -> Qubits:
    used = np.any([(each.paulis.x | each.paulis.z).any(axis=0) for each in observables], axis=0)
    return tuple(np.flatnonzero(used).tolist()) or (0,)


def estimator_readout(observables: list[SparsePauliOp], head: Array) -> Readout:
    """The readout whose scores are `head` times the expectations."""
    scores = combine("The model's observable", observables, head, np.zeros(len(head)))
    # With a scale of at least 1, observables that are a POVM stay as they are.
    return readout_of("The model's observable", scores, least_scale=float(len(observables) > 1))


def before_layout(readout: Readout, circuit: QuantumCircuit) -> Readout:
    """A readout of the circuit's wires, in the form in which `split_circuit` takes it."""
    layout = logical_wires(circuit)
    if len(layout) < circuit.num_qubits:
        return replace(readout, width=circuit.num_qubits)
    return replace(readout, indices=tuple(map(layout.index, readout.indices)), width=0)
