import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.circuit import AnnotatedOperation, ControlModifier, Gate, Parameter, ParameterVector
from qiskit.circuit.library import (
    HamiltonianGate,
    MCXGate,
    PauliEvolutionGate,
    PermutationGate,
    QFTGate,
    RYGate,
    UnitaryGate,
    efficient_su2,
    real_amplitudes,
    zz_feature_map,
)
from qiskit.quantum_info import (
    SparseObservable,
    SparsePauliOp,
    Statevector,
    random_clifford,
    random_hermitian,
    random_unitary,
)

import qiskit_alphagamma as ag
from tests.oracles.circuits import (
    STANDARD_GATES,
    finite_differences,
    random_reuploading,
    statevector_probabilities,
)
from tests.oracles.random_objects import generators


def assert_matches_qiskit(rng, circuit, x, w, qubits, samples=3):
    X, weights = rng.uniform(-2, 2, (samples, len(x))), rng.uniform(-2, 2, len(w))
    clf = ag.QuantumClassifier.from_circuit(
        circuit, x, w, weights, readout=ag.Readout.qubits(qubits), evolution="exact"
    )
    expected = statevector_probabilities(circuit, x, w, X, weights, qubits)
    np.testing.assert_allclose(clf.predict_proba(X), expected, rtol=0, atol=1e-10)
    y = expected.argmax(axis=1)
    slopes = finite_differences(lambda Z: -np.log(clf.predict_proba(Z)[range(samples), y]), X)
    np.testing.assert_allclose(clf.loss_gradient(X, y), slopes, rtol=1e-5, atol=1e-5)


@given(generators, st.integers(1, 6))
def test_random_circuits(rng, num_qubits):
    qubits = rng.permutation(num_qubits)[: rng.integers(1, 4)].tolist()
    assert_matches_qiskit(rng, *random_reuploading(rng, num_qubits), qubits)


def test_wide_random_circuit(rng):
    assert_matches_qiskit(rng, *random_reuploading(rng, 11, size=60), [9, 0, 4], samples=5)


def sandwich(operation, x):
    """`operation` between layers that make every phase and every qubit count."""
    width = operation.num_qubits
    layer = efficient_su2(width, reps=1)
    layer.assign_parameters(np.arange(layer.num_parameters) * 0.7 + 0.3, inplace=True)
    circuit = layer.copy()
    circuit.rx(x[0], 0)
    circuit.append(operation, np.roll(range(width), 1).tolist())
    return circuit.compose(layer), x, [], list(range(width))


@pytest.mark.parametrize("gate", STANDARD_GATES, ids=lambda gate: gate.name)
def test_every_standard_gate(rng, gate):
    x = ParameterVector("x", 4)
    for values in (x, [0.3, 0.9, -1.2, 2.0]):
        assert_matches_qiskit(rng, *sandwich(gate.base_class(*values[: len(gate.params)]), x))


class MatrixOnly(Gate):
    def __init__(self):
        super().__init__("cx", 3, [])

    def __array__(self, dtype=None, copy=None):
        return np.roll(np.eye(8), 1, axis=0) * 1j ** np.arange(8)


T = Parameter("t")


@pytest.mark.parametrize(
    "operation",
    [
        PauliEvolutionGate(SparsePauliOp(["XIZ", "YIY", "ZII"], [0.3, -1, 0.5]), T),
        PauliEvolutionGate([SparsePauliOp("XZ"), SparsePauliOp("ZZ")], 2 * T),
        PauliEvolutionGate(SparseObservable.from_list([("1+", 0.8)]), T),
        HamiltonianGate(random_hermitian(4, seed=1), T),
        RYGate(T).control(3, ctrl_state=2, annotated=False),
        AnnotatedOperation(RYGate(0.4), ControlModifier(2)),
        random_clifford(3, seed=2),
        MCXGate(5),
        QFTGate(4),
        PermutationGate([2, 0, 1]),
        MatrixOnly(),
    ],
    ids=lambda operation: type(operation).__name__,
)
def test_other_operations(rng, operation):
    assert_matches_qiskit(rng, *sandwich(operation, [T]))


@pytest.mark.parametrize(
    "angle",
    [
        abs(T),
        T.sign() * 0.4,
        (1 / T).sign(),
        (T + 3).log().sign() * T,
        abs((T + 2.5).log()),
        abs((T / 3).arccos() - 1),
        abs((1 / (T + 3)).exp()),
        (T + 3).log().conjugate(),
        T * T / T,
        T**2,
        T * T * T,
        1 / (T + 5),
        T.exp(),
        (T + 3).log(),
        T.arctan(),
        T.tan(),
        (T / 3).arcsin(),
    ],
    ids=str,
)
def test_nonlinear_angles(rng, angle):
    assert_matches_qiskit(rng, *sandwich(RYGate(angle), [T]))


@pytest.mark.parametrize(("angle", "x"), [(1e12 * T + 0.3, 1e-12), ((np.pi * T).sin(), 1e9 + 0.25)])
def test_constants_keep_their_precision(angle, x):
    circuit = QuantumCircuit(1).compose(RYGate(angle))
    expected = statevector_probabilities(circuit, [T], [], [[x]], [], [0])
    found = ag.QuantumClassifier(circuit).predict_proba([x])
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12)


def test_a_nearly_unitary_matrix_keeps_probabilities_summing_to_one():
    ansatz = QuantumCircuit(2)
    ansatz.unitary(random_unitary(4, seed=0).data * (1 + 1e-6), [0, 1])
    clf = ag.QuantumClassifier(ag.angle_encoding(2), ansatz)
    assert clf.predict_proba([0.3, 0.9]).sum() == pytest.approx(1, abs=1e-14)


def test_threads_and_chunks_change_nothing(rng):
    encoding, ansatz = zz_feature_map(10), real_amplitudes(10, reps=2)
    weights, X = rng.normal(size=30), rng.normal(size=(301, 10))
    clf = ag.QuantumClassifier(encoding, ansatz, weights, readout=ag.Readout.parity(range(10)))
    y = np.arange(301) % 2
    together, gradients = clf.predict_proba(X), clf.loss_gradient(X, y)
    for i in (0, 150, 255, 256, 300):
        state = Statevector(
            encoding.assign_parameters(X[i]).compose(ansatz.assign_parameters(weights))
        )
        parity = state.expectation_value(SparsePauliOp("Z" * 10)).real
        assert together[i, 0] - together[i, 1] == pytest.approx(parity, abs=1e-10)
        np.testing.assert_allclose(gradients[i], clf.loss_gradient(X[i], y[i])[0], atol=1e-12)


def test_twenty_qubits(rng):
    ansatz = QuantumCircuit(20)
    for qubit in range(19, 0, -1):
        ansatz.cx(qubit, qubit - 1)
    X = rng.uniform(0, 0.5, (2, 20))
    clf = ag.QuantumClassifier(ag.angle_encoding(20), ansatz)
    np.testing.assert_allclose(clf.predict_proba(X)[:, 0], (1 + np.cos(X).prod(axis=1)) / 2)


def test_angles_outside_their_domain_are_refused():
    x, w = Parameter("x"), Parameter("w")
    circuit = QuantumCircuit(1)
    circuit.ry(x.arccos(), 0)
    circuit.rx(w.log(), 0)
    clf = ag.QuantumClassifier.from_circuit(circuit, [x], [w], [1.0])
    with pytest.raises(ValueError, match=r"1\.5 in feature 0.*acos"):
        clf.predict([[0.2], [1.5]])
    with pytest.raises(ValueError, match="overflows"):
        ag.QuantumClassifier(circuit.copy_empty_like().compose(RYGate(x.exp()))).predict([1e4])
    with pytest.raises(ValueError, match="undefined at these weights"):
        clf.with_weights([-1.0]).predict([[0.2]])


def refused(build):
    circuit = QuantumCircuit(8, 1)
    circuit.rx(T, 0)
    build(circuit)
    ag.QuantumClassifier.from_circuit(circuit, [T], [], [], evolution="exact")


def endless(circuit):
    with circuit.while_loop((0, 0)):
        circuit.x(0)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (endless, "while_loop"),
        (lambda c: c.append(Gate("mystery", 1, []), [0]), "'mystery' has no definition"),
        (lambda c: c.append(ag.DepolarizingChannel(0.1, 1).marker(), [0]), "with_noise"),
        (lambda c: c.rx(np.nan, 0), "NaN"),
        (lambda c: c.rx(1j * T, 0), "complex"),
        (lambda c: c.append(UnitaryGate(np.ones((2, 2)), check_input=False), [0]), "not unitary"),
        (lambda c: c.u(T, np.nan, 0, 0), "NaN"),
        (
            lambda c: c.append(PauliEvolutionGate(SparsePauliOp(["X" * 7, "Z" * 7]), T), range(7)),
            "do not commute",
        ),
    ],
)
def test_what_cannot_be_simulated_is_refused_by_name(build, cause):
    with pytest.raises(ValueError, match=cause):
        refused(build)


def test_a_deep_circuit_of_twelve_qubits_with_weights_on_both_sides(rng):
    ansatz, x, w = ag.strongly_entangling_layers(12, 7), ParameterVector("x", 12), Parameter("w")
    circuit = QuantumCircuit(12)
    for qubit, feature in enumerate(x):
        circuit.rx(w.sin() * qubit, qubit)
        circuit.ry(w * feature + x[0] * x[1], qubit)
    circuit.compose(ansatz, inplace=True)
    trained, X = [*ansatz.parameters, w], rng.normal(size=(2, 12))
    clf = ag.QuantumClassifier.from_circuit(
        circuit, x, trained, None, readout=ag.Readout.qubits([7, 2])
    )
    for weights in rng.normal(size=(2, len(trained))):
        values = [dict(zip([*x, *trained], [*row, *weights], strict=True)) for row in X]
        expected = [Statevector(circuit.assign_parameters(v)).probabilities([7, 2]) for v in values]
        np.testing.assert_allclose(clf.with_weights(weights).predict_proba(X), expected, atol=1e-12)
