"""A circuit with measurements and conditions as one without classical bits, exactly.

A gate that depends on a measured bit becomes a gate that the measured qubit controls. What is left
of the measurement is that the qubit loses its phase. Where the qubit only controls from then on,
that can wait until the end of the circuit, and the state stays pure until then.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import BoxOp, ForLoopOp, Gate, IfElseOp, Instruction, SwitchCaseOp
from qiskit.circuit.library import CXGate, UnitaryGate

from ..operators.arrays import Qubits
from ..operators.limits import require_dense
from ..simulation.flattening import (
    CONDITIONED,
    MEASURED,
    Leaf,
    composite,
    operations,
    refuse_classical,
    to_circuit,
    unwrap,
)
from .conditions import Assignment, branches
from .evolutions import with_evolution

_MAX_UNROLLED = 2**20


def _dephasing() -> Instruction:
    return Instruction("kraus", 1, 0, list(np.eye(2)[:, None] * np.eye(2) + 0j), MEASURED)


#: A loss of phase that commutes with all that follows it in its circuit.
DEFERRABLE = _dephasing()


@dataclass
class _Measurement:
    qubit: int
    #: The last step that depends on the result, and the first that changes the qubit.
    last_read: int | None = None
    first_change: int | None = None
    #: The qubit that holds the result.
    holder: int = field(init=False)


class _Step(NamedTuple):
    operation: Any
    qubits: Qubits
    #: The results, by the places of their measurements among the steps, that it needs to run.
    condition: Assignment


class Unmeasured(NamedTuple):
    """`leaves` on `num_qubits` qubits. Those past the circuit's own keep results for later."""

    leaves: list[Leaf]
    num_qubits: int
    #: The qubit that holds each classical bit at the end; None for one that is lost by then.
    measured: dict[int, int | None]
    #: The classical bits that no condition reads.
    outputs: list[int]


def without_measurements(circuit: QuantumCircuit, evolution: str | None = None) -> Unmeasured:
    """`circuit` without classical bits, and with its evolutions as `evolution` says."""
    walk = _Walk(evolution)
    walk.visit(circuit, None, range(circuit.num_clbits), {})
    width, leaves, idle = circuit.num_qubits, [], walk.idle
    for place, step in enumerate(walk.steps):
        if isinstance(step, _Step):
            controls = {(walk.measurements[m].holder, v) for m, v in step.condition.items()}
            # A qubit that was measured twice gave the same result both times.
            if len(dict(controls)) == len(controls) and place not in idle:
                leaves.append(_controlled(step.operation, step.qubits, dict(sorted(controls))))
            continue
        step.holder = step.qubit
        if step.first_change is None:
            leaves += [] if step.last_read is None else [(DEFERRABLE, (step.qubit,))]
        elif step.last_read is None or step.last_read < step.first_change:
            leaves.append((_dephasing(), (step.qubit,)))
        else:
            step.holder, width = width, width + 1
            copy = composite(to_circuit([(CXGate(), (0, 1))], 2), MEASURED)
            leaves += [(copy, (step.qubit, step.holder)), (DEFERRABLE, (step.holder,))]
    last = {bit: walk.measurements[place] for bit, place in sorted(walk.latest.items())}
    measured = {
        bit: m.holder if m.first_change is None or m.holder != m.qubit else None
        for bit, m in last.items()
    }
    return Unmeasured(leaves, width, measured, [b for b, m in last.items() if m.last_read is None])


class _Walk:
    """Lists a circuit's steps in order, and notes what becomes of each measurement."""

    def __init__(self, evolution: str | None) -> None:
        self._evolution = evolution
        self.steps: list[_Step | _Measurement] = []
        self.measurements: dict[int, _Measurement] = {}
        #: The place of the measurement that last wrote each classical bit.
        self.latest: dict[int, int] = {}
        #: For each qubit, the places of its measurements since it last changed, and later delays.
        self._unchanged: dict[int, list[int]] = {}

    @property
    def idle(self) -> set[int]:
        """The places of the delays that follow a qubit's final measurement."""
        return {place for places in self._unchanged.values() for place in places}

    def visit(
        self, block: QuantumCircuit, wires: Qubits | None, bits: Sequence[int], when: Assignment
    ) -> None:
        index = dict(zip(block.clbits, bits, strict=True))
        for item, (operation, qubits) in zip(block.data, operations(block, wires), strict=True):
            clbits = [index[clbit] for clbit in item.clbits]
            if isinstance(operation, IfElseOp | SwitchCaseOp):
                for body, assignments in branches(operation, index, set(self.latest)):
                    for assignment in assignments:
                        results = {self.latest[bit]: value for bit, value in assignment.items()}
                        if all(when.get(m, value) == value for m, value in results.items()):
                            self.visit(body, qubits, clbits, when | results)
            elif isinstance(operation, ForLoopOp | BoxOp):
                for body in _repetitions(operation):
                    self.visit(body, qubits, clbits, when)
            elif operation.name == "measure" and not when:
                self._measure(qubits[0], clbits[0])
            elif clbits and operation.definition is not None:
                self.visit(operation.definition, qubits, clbits, when)
            elif operation.name not in ("barrier", "global_phase"):
                self._add(operation, qubits, when)

    def _measure(self, qubit: int, bit: int) -> None:
        self.latest[bit] = place = len(self.steps)
        self.measurements[place] = _Measurement(qubit)
        self.steps.append(self.measurements[place])
        self._unchanged.setdefault(qubit, []).append(place)

    def _add(self, operation: Any, qubits: Qubits, when: Assignment) -> None:
        if operation.name == "measure":
            raise _conditioned(operation, qubits)
        refuse_classical(operation, qubits)
        place = len(self.steps)
        self.steps.append(_Step(with_evolution(operation, self._evolution), qubits, when))
        for read in when:
            self.measurements[read].last_read = place
        for qubit in self._unchanged.keys() & qubits:
            if operation.name == "delay":
                self._unchanged[qubit].append(place)
                continue
            for earlier in self.measurements.keys() & self._unchanged.pop(qubit):
                self.measurements[earlier].first_change = place


def _repetitions(operation: Any) -> Iterator[QuantumCircuit]:
    (body,) = operation.blocks
    values, counter = operation.params[:2] if isinstance(operation, ForLoopOp) else ([0], None)
    if len(values) * len(body) > _MAX_UNROLLED:
        raise ValueError(
            f"A 'for_loop' unrolls to {len(values) * len(body)} instructions; the limit is "
            f"{_MAX_UNROLLED}. Use fewer repetitions."
        )
    for value in values:
        yield body if counter is None else body.assign_parameters({counter: value}, strict=False)


def _conditioned(operation: Any, qubits: Qubits) -> ValueError:
    return ValueError(
        f"The instruction '{operation.name}' on qubits {list(qubits)} depends on a measurement. "
        "Only gates may; move it out of the condition."
    )


def _controlled(operation: Any, qubits: Qubits, controls: dict[int, int]) -> Leaf:
    """`operation`, applied where each qubit in `controls` has its value there.

    The controls lose their phases, so the global phase of `operation` does not matter.
    """
    if not controls:
        return operation, qubits
    count = len(controls)
    state = sum(value << place for place, value in enumerate(controls.values()))
    circuit = QuantumCircuit(count + len(qubits))
    for gate, targets in unwrap(operation, tuple(range(count, circuit.num_qubits))):
        if isinstance(gate, UnitaryGate):
            # Qiskit would synthesize this one, to a few digits less.
            require_dense(count + len(targets), "A conditioned unitary")
            matrix = np.eye(2 ** (count + len(targets)), dtype=complex)
            matrix[state :: 2**count, state :: 2**count] = gate.to_matrix()
            circuit.append(UnitaryGate(matrix, check_input=False), [*range(count), *targets])
        elif isinstance(gate, Gate):
            controlled = gate.control(count, ctrl_state=state, annotated=False)
            circuit.append(controlled, [*range(count), *targets])
        elif gate.name != "delay":
            raise _conditioned(gate, qubits)
    return composite(circuit, CONDITIONED), (*controls, *qubits)


def deferred(leaves: list[Leaf]) -> list[Leaf]:
    """`leaves` with each `DEFERRABLE` at the end."""
    return sorted(leaves, key=lambda leaf: leaf[0] is DEFERRABLE)
