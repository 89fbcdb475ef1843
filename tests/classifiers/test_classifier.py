import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import real_amplitudes, zz_feature_map
from qiskit.quantum_info import DensityMatrix, SparsePauliOp, Statevector
from qiskit.transpiler import CouplingMap

import qiskit_alphagamma as ag
from qiskit_alphagamma import QuantumClassifier
from tests.oracles.circuits import finite_differences, statevector_probabilities
from tests.oracles.random_objects import mixed_states, pure_states

ANSATZ = ag.strongly_entangling_layers(2, 2)
WEIGHTS = np.arange(12) * 0.37
CLF = QuantumClassifier(ag.amplitude_encoding(3), ANSATZ, WEIGHTS)
ON_STATES = QuantumClassifier(None, ANSATZ, WEIGHTS)
X = np.array([[1.0, 2, 3], [4, -1, 0], [0, 5, -2], [-3, 1, 1]])
Y = np.array([0, 1, 1, 0])


def test_amplitude_encoding_is_a_circuit_that_qiskit_runs():
    encoding = ag.amplitude_encoding(3)
    x, w = encoding.parameters, ANSATZ.parameters
    expected = statevector_probabilities(encoding.compose(ANSATZ), x, w, X, WEIGHTS, [0])
    np.testing.assert_allclose(CLF.predict_proba(X), expected)
    assert encoding.data[0].operation.definition is None


@pytest.mark.parametrize("features", [3, 100])
def test_amplitudes_on_some_qubits_in_any_order(rng, features):
    encoding = ag.amplitude_encoding(features)
    width, x = encoding.num_qubits + 1, list(encoding.parameters)[::-1]
    circuit = QuantumCircuit(width).compose(encoding, range(width - 1, 0, -1))
    circuit.sx(1)
    circuit.cx(1, 0)
    layers = ag.strongly_entangling_layers(width, 1)
    circuit.compose(layers, inplace=True)
    rows, weights = rng.normal(size=(2, features)), rng.normal(size=3 * width)
    clf = QuantumClassifier.from_circuit(circuit, x, layers.parameters, weights)
    expected = statevector_probabilities(circuit, x, layers.parameters, rows, weights, [0])
    np.testing.assert_allclose(clf.predict_proba(rows), expected, atol=1e-9)
    slopes = finite_differences(lambda Z: -np.log(clf.predict_proba(Z)[:, 1]), rows)
    np.testing.assert_allclose(clf.loss_gradient(rows, [1, 1]), slopes, atol=1e-8)


def test_states_in_every_form(rng):
    vectors, matrices = pure_states(rng, 3, 4), mixed_states(rng, 3, 4, rank=2)
    circuit = ANSATZ.assign_parameters(WEIGHTS)
    for states, kind in ((vectors, Statevector), (matrices, DensityMatrix)):
        expected = [kind(state).evolve(circuit).probabilities([0]) for state in states]
        np.testing.assert_allclose(ON_STATES.predict_proba(states), expected)
        np.testing.assert_allclose(ON_STATES.predict_proba([kind(s) for s in states]), expected)
        np.testing.assert_allclose(ON_STATES.predict_proba(kind(states[0])), expected[:1])
        single = ON_STATES.predict_proba(states.astype(np.complex64))
        np.testing.assert_allclose(single, expected, atol=1e-6)
        np.testing.assert_allclose(single.sum(axis=1), 1, rtol=0, atol=1e-14)
    both = ON_STATES.predict_proba([Statevector(vectors[0]), DensityMatrix(vectors[0])])
    np.testing.assert_allclose(both[0], both[1])


def test_labels_and_ties():
    clf = QuantumClassifier(ag.angle_encoding(1), classes=["b", "a"])
    assert clf.predict([0.1, 3.0, np.pi / 2]).tolist() == ["b", "a", "b"]
    assert clf.score([0.1, 3.0], ["b", "b"]) == 0.5
    assert clf.score([0.1, 3.0], [[1, 0], [0, 1]]) == 1


def test_it_is_immutable_and_pickles():
    ansatz, weights = ANSATZ.copy(), WEIGHTS.copy()
    clf = QuantumClassifier(ag.amplitude_encoding(3), ansatz, weights)
    ansatz.x(0)
    weights[:] = 0
    clf.ansatz.x(0)
    clf.encoding.x(0)
    with pytest.raises(AttributeError):
        clf.weights = weights
    with pytest.raises(ValueError, match="read-only"):
        clf.weights[0] = 1
    rebuilt = QuantumClassifier(clf.encoding, clf.ansatz, clf.weights)
    for same in (clf, rebuilt, pickle.loads(pickle.dumps(CLF))):
        np.testing.assert_array_equal(same.predict_proba(X), CLF.predict_proba(X))
    assert "3 features, 2 qubits, 12 weights" in repr(clf)


def with_value(value):
    rows = X.copy()
    rows[2, 1] = value
    return rows


def measured(circuit):
    return circuit.measure_all(inplace=False)


def twice(circuit):
    return circuit.compose(circuit)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: CLF.predict(with_value(np.nan)), r"X\[2, 1\] is nan"),
        (lambda: CLF.predict(with_value(np.inf)), r"X\[2, 1\] is inf"),
        (lambda: CLF.predict(with_value(1e200)), r"X\[2\] is too small or large"),
        (lambda: CLF.predict([[1, 2, 3], [0, 0, 0]]), r"X\[1\] is a zero vector"),
        (lambda: CLF.predict(X[:, :2]), "takes 3 features"),
        (lambda: CLF.predict([]), "empty"),
        (lambda: CLF.predict([[1, 2, 3], [1]]), "rectangular"),
        (lambda: CLF.predict([["a", 1, 2]]), "numbers"),
        (lambda: CLF.predict(X * 1j), "complex"),
        (lambda: CLF.predict(np.ma.masked_less(X, 0)), "masked"),
        (lambda: CLF.predict(np.ones((1, 3), "datetime64[s]")), "dates"),
        (lambda: CLF.predict(scipy.sparse.csr_array(X)), "sparse"),
        (lambda: CLF.score(X, Y[:3]), "4 samples"),
        (lambda: CLF.score(X, None), "y is None"),
        (lambda: CLF.score(X, 2 * Y - 1), r"labels \[-1\], which the readout cannot produce"),
        (lambda: CLF.score(X, [0, 1, np.nan, 1]), "missing"),
        (lambda: CLF.score(X, pd.Series(["a", None, "b", "a"], dtype="string")), "missing"),
        (lambda: CLF.score(X, np.ones((4, 2))), "one-hot"),
        (lambda: ON_STATES.predict(np.ones((2, 4))), r"X\[0\] has norm 2"),
        (lambda: ON_STATES.predict([np.nan, 0, 0, 0]), "NaN"),
        (lambda: ON_STATES.predict(np.eye(8)), "dimension 4"),
        (lambda: ON_STATES.predict([np.eye(4)]), "trace 4"),
        (lambda: ON_STATES.predict([np.diag([1.5, -0.5, 0, 0])]), "positive"),
        (lambda: ON_STATES.predict([np.triu(np.ones((4, 4))) / 4]), "Hermitian"),
        (lambda: ON_STATES.loss_gradient(np.eye(4), Y), "takes states"),
        (lambda: QuantumClassifier(ag.amplitude_encoding(3), ANSATZ).predict(X), "unbound"),
        (lambda: QuantumClassifier(None, ANSATZ, [1.0]), "12 weight parameters"),
        (lambda: QuantumClassifier(None, ANSATZ, WEIGHTS * np.nan), "weights"),
        (lambda: QuantumClassifier(ag.angle_encoding(3), ANSATZ), "number of qubits"),
        (lambda: QuantumClassifier(ANSATZ, ANSATZ), "share parameters"),
        (lambda: QuantumClassifier(QuantumCircuit(2)), "no parameters"),
        (lambda: QuantumClassifier(QuantumCircuit()), "no qubits"),
        (lambda: QuantumClassifier(None), "unknown"),
        (lambda: QuantumClassifier("amplitude"), "QuantumCircuit"),
        (lambda: QuantumClassifier(None, ANSATZ, readout=0), "Readout"),
        (lambda: QuantumClassifier(None, ANSATZ, classes=[1, 1]), "distinct"),
        (lambda: QuantumClassifier(None, ANSATZ, classes=[1, "a"]), "all numbers or all strings"),
        (lambda: QuantumClassifier(measured(ag.angle_encoding(2)), ANSATZ), "measure"),
        (lambda: QuantumClassifier(twice(ag.amplitude_encoding(4))), "amplitude encoding must"),
        (lambda: QuantumClassifier(None, ag.amplitude_encoding(4)), "not unitary"),
        (lambda: QuantumClassifier(None, QuantumCircuit(40)), "40 qubits"),
        (
            lambda: QuantumClassifier(
                None, transpile(ANSATZ, initial_layout=[1, 0], coupling_map=[[0, 1], [1, 0]])
            ),
            "transpiled",
        ),
        (lambda: QuantumClassifier.from_circuit(ANSATZ, ["θ[0]"], [], []), "unbound"),
        (lambda: QuantumClassifier.from_circuit(ANSATZ, ["z"], [], []), "no parameter"),
        (lambda: QuantumClassifier.from_circuit(ANSATZ, "θ[0]", ANSATZ.parameters, []), "twice"),
        (lambda: ag.angle_encoding(4000), "4000 qubits.*amplitude_encoding"),
        (lambda: ag.strongly_entangling_layers(2, 0), "layers=0"),
        (lambda: ag.amplitude_encoding(2.5), "integer"),
        (lambda: ag.fgsm("model", X, Y, 0.1), "QuantumClassifier"),
    ],
)
def test_mistakes(call, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        call()


@pytest.mark.parametrize("level", range(4))
def test_transpiled_circuits_keep_their_qubit_numbers(rng, level):
    encoding, ansatz = zz_feature_map(3), real_amplitudes(3, entanglement="full", reps=1)
    x, w, circuit = encoding.parameters, ansatz.parameters, encoding.compose(ansatz)
    rows, weights = rng.normal(size=(2, 3)), rng.normal(size=6)
    options = {"coupling_map": CouplingMap.from_line(40), "basis_gates": ["rz", "sx", "cx"]}
    options |= {"optimization_level": level, "initial_layout": [30, 33, 31], "seed_transpiler": 1}
    placed = transpile(circuit, **options)
    observable = SparsePauliOp("XIZ")
    for readout, same in [
        (None, None),
        (ag.Readout.qubits([2, 1]),) * 2,
        (
            ag.Readout.observable(observable.apply_layout(placed.layout)),
            ag.Readout.observable(observable),
        ),
    ]:
        clf = QuantumClassifier.from_circuit(placed, x, w, weights, readout=readout)
        expected = QuantumClassifier(encoding, ansatz, weights, readout=same).predict_proba(rows)
        np.testing.assert_allclose(clf.predict_proba(rows), expected, atol=1e-9)
        assert clf.num_qubits <= 4

    # Without a layout, as after OpenQASM, the measurements say which wire is read.
    placed = transpile(measured(circuit), **options)
    bare = QuantumCircuit(40, 3).compose(placed)
    clf = QuantumClassifier.from_circuit(bare, x, w, weights)
    np.testing.assert_allclose(
        clf.predict_proba(rows), statevector_probabilities(circuit, x, w, rows, weights, [0])
    )
    assert clf.num_qubits <= 4


def test_a_few_idle_qubits_keep_their_numbers():
    encoding = ag.angle_encoding(12)
    circuit = QuantumCircuit(14).compose(encoding, range(2, 14))
    readout = ag.Readout.qubits([2])
    clf = QuantumClassifier.from_circuit(circuit, encoding.parameters, [], [], readout=readout)
    assert clf.num_qubits == 14
    assert clf.predict_proba(np.arange(1.0, 13))[0, 1] == pytest.approx(np.sin(0.5) ** 2)


def test_an_observable_that_fits_either_qubit_order_is_refused():
    encoding, row = ag.angle_encoding(2), [0.3, 1.1]
    placed = transpile(encoding, initial_layout=[1, 0], coupling_map=[[0, 1], [1, 0]])
    arguments = placed, encoding.parameters, [], []
    with pytest.raises(ValueError, match=r"either order.*indices=range\(2\)"):
        QuantumClassifier.from_circuit(*arguments, readout=ag.Readout.observable("IZ"))
    clf = QuantumClassifier.from_circuit(*arguments, readout=ag.Readout.observable("IZ", range(2)))
    assert clf.predict_proba(row)[0] @ [-1, 1] == pytest.approx(np.cos(0.3))


def test_a_wrapped_circuit_is_split_where_its_weights_begin(rng):
    encoding, ansatz = zz_feature_map(2), real_amplitudes(2)
    whole = QuantumCircuit(2, 2)
    whole.append(measured(encoding.compose(ansatz)).to_instruction(), [0, 1], [0, 1])
    wrapped = QuantumCircuit(2).compose(encoding.compose(ansatz).to_gate())
    for circuit in (whole, wrapped):
        clf = QuantumClassifier.from_circuit(
            circuit, encoding.parameters, ansatz.parameters, np.ones(8)
        )
        assert clf.encoding.count_ops() == encoding.count_ops()
        assert clf.ansatz.count_ops() == ansatz.count_ops()


def test_an_encoding_may_start_from_a_prepared_state():
    x = ParameterVector("x", 1)
    circuit = QuantumCircuit(2)
    circuit.rx(x[0], 0)
    circuit.initialize([0.6, 0.8j], 1)
    circuit.cx(1, 0)
    clf = QuantumClassifier.from_circuit(circuit, x, [], [])
    np.testing.assert_allclose(clf.predict_proba([0.0]), [[0.36, 0.64]])
