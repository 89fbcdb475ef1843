import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import (
    Operator,
    Pauli,
    SparseObservable,
    SparsePauliOp,
    Statevector,
    random_hermitian,
)

import qiskit_alphagamma as ag
from qiskit_alphagamma import Readout
from tests.oracles.random_objects import povm, pure_states


def probabilities(readout, states):
    return ag.QuantumClassifier(None, QuantumCircuit(3), readout=readout).predict_proba(states)


@pytest.mark.parametrize(
    ("readout", "indices", "classes"),
    [
        (Readout.qubits([2, 0]), [2, 0], [0, 1, 2, 3]),
        (Readout.qubits(1), [1], [0, 1]),
        (Readout.qubits([2, 0], 3), [2, 0], [0, 1, 2, 0]),
        (Readout.parity([0, 2]), [0, 2], [0, 1, 1, 0]),
        (Readout.from_function(lambda b: b == 1, [1, 0]), [1, 0], [0, 1, 0, 0]),
        (Readout.from_function(lambda b: 2 * b, [1], 4), [1], [0, 2]),
    ],
)
def test_classes_of_outcomes(rng, readout, indices, classes):
    (state,) = pure_states(rng, 1, 8)
    expected = np.bincount(classes, Statevector(state).probabilities(indices), readout.num_classes)
    np.testing.assert_allclose(probabilities(readout, state)[0], expected)
    assert str(indices) in repr(readout)


@pytest.mark.parametrize(
    "op",
    [
        Pauli("-YIX"),
        SparsePauliOp(["ZIZ", "IIZ", "III"], [1, -0.4, 0.2]),
        SparsePauliOp(["YXI", "IXZ"], [3, 1]),
        SparsePauliOp(["XIY", "ZII"], [1, 0.5]),
        random_hermitian(8, seed=1),
        Operator(np.diag(np.arange(8.0) - 3)),
    ],
    ids=range(6),
)
def test_observables(rng, op):
    states, matrix = pure_states(rng, 4, 8), op.to_matrix()
    values = np.array([Statevector(state).expectation_value(op).real for state in states])
    expected = (1 + values / np.linalg.norm(matrix, 2)) / 2
    for form in (op, matrix):
        np.testing.assert_allclose(probabilities(Readout.observable(form), states)[:, 1], expected)


def test_other_ways_to_write_an_observable(rng):
    states = pure_states(rng, 2, 8)
    expected = probabilities(Readout.observable(Pauli("XIZ")), states)
    for op in ("XIZ", SparseObservable("XIZ")):
        np.testing.assert_allclose(probabilities(Readout.observable(op), states), expected)


def test_povm_in_single_precision_is_made_exact(rng):
    effects, states = povm(rng, 3, 4), pure_states(rng, 4, 8)
    found = probabilities(Readout.povm(effects.astype(np.complex64), [2, 0]), states)
    expected = [
        [Statevector(s).expectation_value(Operator(e), [2, 0]).real for e in effects]
        for s in states
    ]
    np.testing.assert_allclose(found, expected, atol=1e-6)
    np.testing.assert_allclose(found.sum(axis=1), 1, rtol=0, atol=1e-14)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: Readout.qubits([0, 0]), "only once"),
        (lambda: Readout.qubits([-1]), r"indices\[0\]=-1"),
        (lambda: Readout.qubits([0], 3), "num_classes=3"),
        (lambda: Readout.qubits(range(20)), "memory"),
        (lambda: Readout.parity(range(40)), "40 qubits"),
        (lambda: Readout.from_function(lambda b: 1, [0]), "every outcome"),
        (lambda: Readout.from_function(lambda b: -b, [0]), r"f\(1\)=-1"),
        (lambda: Readout.observable(SparsePauliOp("Z", 1j)), "Hermitian"),
        (lambda: Readout.observable("ZQ"), "op"),
        (lambda: Readout.observable("ZZ", [0]), "2 qubits of op"),
        (lambda: Readout.observable(np.zeros((2, 2))), "zero"),
        (lambda: Readout.observable(np.eye(3)), "shape"),
        (lambda: Readout.observable(SparsePauliOp(["X" * 14, "Z" * 14])), "14 qubits"),
        (lambda: Readout.povm([np.eye(2)]), "two or more"),
        (lambda: Readout.povm([np.eye(2), np.eye(4)]), "one size"),
        (lambda: Readout.povm([np.eye(2), np.eye(2)]), "sum to the identity"),
        (lambda: Readout.povm([np.diag([2, 0]), np.diag([-1, 1])]), "positive"),
        (lambda: probabilities(Readout.qubits([3]), None), "needs 4 qubits"),
        (lambda: probabilities(Readout.observable("IIIZ"), None), "needs 4 qubits"),
    ],
)
def test_mistakes(build, cause):
    with pytest.raises(ValueError, match=cause):
        build()
