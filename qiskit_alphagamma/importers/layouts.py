"""Which wires of a circuit, transpiled or not, are simulated, and which are read."""

from __future__ import annotations

from dataclasses import replace

from qiskit import QuantumCircuit

from ..classifiers.readout import Readout
from ..classifiers.specification import check_readout, require_readable
from ..operators.arrays import Qubits
from ..operators.limits import MAX_DENSE_QUBITS, MAX_QUBITS
from ..operators.registers import positions
from .measurements import Unmeasured


def _has_layout(circuit: QuantumCircuit) -> bool:
    # OpenQASM 3 with physical qubits gives a layout over loose qubits, which maps nothing.
    return bool(circuit.layout and circuit.qregs)


def logical_wires(circuit: QuantumCircuit) -> list[int]:
    """The wire on which each qubit of the circuit before transpiling ends."""
    wires = (
        circuit.layout.final_index_layout() if _has_layout(circuit) else range(circuit.num_qubits)
    )
    return list(wires)


def require_unmoved(name: str, circuit: QuantumCircuit) -> QuantumCircuit:
    if _has_layout(circuit) and not (
        circuit.layout.initial_index_layout()
        == logical_wires(circuit)
        == [*range(circuit.num_qubits)]
    ):
        raise ValueError(
            f"{name} was transpiled, which moved its qubits. Compose the encoding and the ansatz, "
            "transpile them together, and use QuantumClassifier.from_circuit."
        )
    return circuit


def first_output(unmeasured: Unmeasured) -> int | None:
    """The qubit behind the first classical bit that no condition reads; None without any bit."""
    if not unmeasured.measured:
        return None
    qubit = unmeasured.measured[unmeasured.outputs[0]] if unmeasured.outputs else None
    if qubit is None:
        raise ValueError(
            "The circuit measures in mid-circuit, and its first classical bit is no final result. "
            "Say which qubits give the class at its end, with readout=."
        )
    return qubit


def _default_wire(circuit: QuantumCircuit, unmeasured: Unmeasured) -> int:
    """The wire to read where no readout is given."""
    logical, wire = logical_wires(circuit), first_output(unmeasured)
    if wire is None or wire == logical[0]:
        return logical[0]
    if not _has_layout(circuit) or wire >= circuit.num_qubits:
        return wire
    # Measuring after transpiling numbers the bits by wire, and no longer by qubit.
    wires = [unmeasured.measured[bit] or 0 for bit in unmeasured.outputs]
    by_wire = wires == sorted(wires) and set(logical) <= set(wires)
    if by_wire and wire not in logical:
        return logical[0]
    if by_wire or wire not in logical:
        holds = f"qubit {logical.index(wire)}" if wire in logical else "no qubit"
        raise ValueError(
            f"The circuit was measured after transpiling. Its first classical bit reads wire "
            f"{wire}, which holds {holds}, and qubit 0 is on wire {logical[0]}. Say which qubit "
            "gives the class, numbered as before transpiling: readout=Readout.qubits([0])."
        )
    return wire


def simulated_wires(
    circuit: QuantumCircuit, unmeasured: Unmeasured, readout: Readout | None, has_features: bool
) -> tuple[Qubits, Readout]:
    """The wires to simulate, in the classifier's order, and the readout in that order."""
    logical, is_default = logical_wires(circuit), readout is None
    active = {q for op, qubits in unmeasured.leaves if op.name != "delay" for q in qubits}
    readout = check_readout(readout, _default_wire(circuit, unmeasured) if is_default else 0)
    if is_default and has_features and active and active.isdisjoint(readout.indices):
        raise ValueError(
            f"By default the class is read from wire {readout.indices[0]}, which no gate touches, "
            f"so it would be constant. The gates are on {sorted(active)}. Pass readout=."
        )
    # An observable as wide as the device has had the layout applied to it.
    if is_default or len(logical) < readout.width == circuit.num_qubits:
        read = readout.indices
    else:
        require_readable(readout, len(logical))
        read = tuple(logical[qubit] for qubit in readout.indices)
        if readout.width == circuit.num_qubits and read != readout.indices:
            raise ValueError(
                f"Transpiling moved the qubits to the wires {logical}, and the readout could be "
                "written for either order. Write it for the circuit as it was before, and say so "
                f"by building it with indices=range({readout.width})."
            )
    active.update(read)
    # OpenQASM drops the layout, and leaves a device's worth of idle wires. A circuit with only a
    # few is someone's own, whose numbering must stay.
    is_mostly_idle = len(logical) > min(MAX_QUBITS, max(MAX_DENSE_QUBITS, 2 * len(active) - 1))
    if has_features and not _has_layout(circuit) and is_mostly_idle:
        logical = [wire for wire in logical if wire in active]
    wires = (*logical, *sorted(active - set(logical)))
    return wires, replace(readout, indices=positions(read, wires), width=0)
