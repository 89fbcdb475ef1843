import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Delay
from qiskit.quantum_info import SuperOp
from qiskit_aer import AerSimulator
from qiskit_aer.noise import (
    NoiseModel,
    QuantumError,
    ReadoutError,
    pauli_error,
    thermal_relaxation_error,
)

from qiskit_alphagamma import aer_private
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


def test_the_errors_of_a_noise_model_are_read_as_they_were_added():
    flip, phase = pauli_error([("X", 1)]), pauli_error([("Z", 1)])
    everywhere, local = ReadoutError([[0.9, 0.1], [0, 1]]), ReadoutError([[1, 0], [0.2, 0.8]])
    model = NoiseModel()
    model.add_all_qubit_quantum_error(flip, "h")
    model.add_quantum_error(phase, "h", [2], warnings=False)
    model.add_all_qubit_readout_error(everywhere)
    model.add_readout_error(local, [1], warnings=False)
    assert aer_private.quantum_errors(model) == [("h", None, flip), ("h", (2,), phase)]
    assert [aer_private.quantum_error_for(model, "h", (q,)) for q in (0, 2)] == [flip, phase]
    assert aer_private.readout_errors(model) == (everywhere, {(1,): local})


def test_a_delay_relaxes_as_the_added_pass_says():
    model, arguments = NoiseModel(), {"t1s": [5.0], "t2s": [3.0], "dt": 0.5}
    aer_private.add_delay_relaxation(model, **arguments, excited_state_populations=[0.1])
    (found,) = aer_private.delay_relaxations(model)
    np.testing.assert_equal(found, arguments | {"excited_state_populations": [0.1]})
    (error,) = aer_private.delay_errors(model, Delay(4), 0)
    assert SuperOp(error) == SuperOp(thermal_relaxation_error(5, 3, 2, 0.1))


def test_an_exact_mixture_keeps_probabilities_that_the_constructor_would_rescale():
    circuits, shares = pauli_error([("X", 0.5), ("I", 0.5)]).circuits, [0.25, 0.75 + 1e-12]
    assert list(aer_private.exact_mixture(circuits, shares).probabilities) == shares
