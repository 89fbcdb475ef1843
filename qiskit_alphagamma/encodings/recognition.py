"""Which encoding a circuit is."""

from collections.abc import Sequence

from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

from ..operators.limits import require_circuit_width, require_width
from ..simulation.flattening import AMPLITUDE_NAMES, flatten, parameters_of
from .amplitude import AmplitudeEncoding
from .circuit import CircuitEncoding
from .encoding import Encoding
from .states import StateEncoding


def encoding_of(
    circuit: QuantumCircuit | None,
    features: Sequence[Parameter],
    weights: Sequence[Parameter],
    num_qubits: int,
) -> Encoding:
    """`circuit` as an encoding of `features`, without noise. With none, the inputs are states."""
    require_circuit_width(
        num_qubits, "The circuit", "Use fewer qubits, or features, or amplitude_encoding."
    )
    if circuit is None:
        require_width(num_qubits, "A classifier of states")
        return StateEncoding(num_qubits)
    if any(op.name in AMPLITUDE_NAMES and parameters_of(op) for op, _ in flatten(circuit)):
        require_width(num_qubits, "A circuit with amplitude encoding")
        return AmplitudeEncoding(circuit, features)
    return CircuitEncoding(circuit, features, weights)
