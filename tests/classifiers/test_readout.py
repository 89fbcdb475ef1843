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
from qiskit_aer.noise import ReadoutError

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
        (lambda: Readout.qubits(range(40), 2), "40 qubits"),
        (lambda: Readout.linear(["Z" * 40, "Z" * 39 + "I"]), "40 qubits.*single Pauli string"),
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


@pytest.mark.parametrize(
    "observables",
    [
        ["IIZ", "IZI", "ZII"],
        ["IXZ", SparsePauliOp(["YIZ", "III"], [2, 0.3]), SparseObservable("YXI")],
        ["IXZ", "IZY", Pauli("ZZZ")],
        ["IXZ", np.diag(np.arange(8.0)), Operator.from_label("YIX")],
    ],
    ids=["Z", "one basis", "no common basis", "matrices"],
)
@pytest.mark.parametrize("rows", [1, 2, 4])
def test_a_linear_head_gives_its_scores_and_their_largest(rng, observables, rows):
    weights, bias = rng.normal(size=(rows, 3)), rng.normal(size=rows) / 9
    states = pure_states(rng, 30, 16)
    ops = [Pauli(op) if isinstance(op, str) else op for op in observables]
    ops = [
        SparsePauliOp.from_sparse_observable(op) if isinstance(op, SparseObservable) else op
        for op in ops
    ]
    values = [
        [Statevector(s).expectation_value(Operator(o), [3, 0, 2]) for o in ops] for s in states
    ]
    scores = np.real(values) @ weights.T + bias
    readout = Readout.linear(observables, weights, bias, indices=[3, 0, 2])
    clf = ag.QuantumClassifier(None, QuantumCircuit(4), readout=readout)

    expected = {1: scores[:, 0], 2: scores[:, -1] - scores[:, 0], 4: (scores.T - scores.mean(1)).T}
    np.testing.assert_allclose(clf.decision_function(states), expected[rows], rtol=0, atol=1e-12)
    labels = scores.argmax(axis=1) if rows > 1 else scores[:, 0] > 0
    assert (clf.predict(states) == labels).all()
    # No smaller scale is a measurement.
    assert np.linalg.eigvalsh(readout.effects.matrices).min() == pytest.approx(0, abs=1e-12)


def test_a_linear_head_on_many_qubits_is_measured_qubit_by_qubit(rng):
    observables = [SparsePauliOp.from_sparse_list([("Z", [q], 1)], 14) for q in range(14)]
    weights, X = rng.normal(size=(3, 14)), rng.normal(size=(20, 14))
    clf = ag.QuantumClassifier(ag.angle_encoding(14), readout=Readout.linear(observables, weights))
    misread = clf.with_noise(ReadoutError([[0.9, 0.1], [0.3, 0.7]]))
    assert (clf.predict(X) == (np.cos(X) @ weights.T).argmax(axis=1)).all()
    assert (misread.predict(X) == ((0.6 * np.cos(X) + 0.2) @ weights.T).argmax(axis=1)).all()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("ZZ",), "must be a list"),
        (([],), "must be a list"),
        ((["Z", "IZ"],), r"\[1, 2\] qubits"),
        ((["ZI", "IZ"], np.ones((2, 3))), r"weights has shape \(2, 3\)"),
        ((["ZI", "IZ"], None, [1, 2, 3]), "bias has shape"),
        ((["ZI", "IZ"], [[1, np.nan], [0, 1]]), "nan"),
        ((["ZI", "IZ"], np.ones((3, 2))), "same for every class"),
    ],
)
def test_mistakes_in_a_linear_head(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        Readout.linear(*arguments)


def test_wide_operators_are_refused_before_they_become_matrices():
    halves = [SparsePauliOp(["I" * 20, "X" * 20], [0.5, sign / 2]) for sign in (1, -1)]
    with pytest.raises(ValueError, match=r"20 qubits.*limit is 12"):
        ag.Readout.povm(halves)
    with pytest.raises(ValueError, match=r"20 qubits.*limit is 12"):
        ag.Readout.linear([halves[0], np.eye(2)])
