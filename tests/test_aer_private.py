import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import SuperOp
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, QuantumError, pauli_error

from qiskit_alphagamma.aer_private import LazyQuantumError, error_location


class Flip(LazyQuantumError):
    def branches(self):
        error = pauli_error([("X", 0.25), ("I", 0.75)])
        return list(zip(error.circuits, error.probabilities, strict=True))


def test_a_lazy_error_lacks_only_the_two_attributes_that_it_computes():
    eager, lazy = pauli_error([("X", 1)]), Flip(1)
    assert set(vars(eager)) - set(vars(lazy)) == {"_circs", "_probs"}


def test_aer_reads_a_lazy_error_through_its_branches():
    lazy, eager = Flip(1), pauli_error([("X", 0.25), ("I", 0.75)])
    assert lazy.to_dict() == eager.to_dict() | {"id": lazy.id}
    assert SuperOp(QuantumError(lazy)) == SuperOp(eager)
    assert lazy.id != Flip(1).id


def test_a_lazy_error_must_give_its_branches():
    with pytest.raises(NotImplementedError):
        LazyQuantumError(1).to_dict()


@pytest.mark.parametrize(("label", "expected"), [("here", [0.75, 0.25]), ("elsewhere", [1, 0])])
def test_an_error_fires_at_the_location_with_its_label(label, expected):
    model = NoiseModel()
    model.add_all_qubit_quantum_error(Flip(1), "here")
    circuit = QuantumCircuit(1)
    circuit.append(error_location(label, 1), [0])
    circuit.save_probabilities()
    result = AerSimulator(method="density_matrix", noise_model=model).run(circuit).result()
    np.testing.assert_allclose(result.data()["probabilities"], expected, atol=1e-12)
