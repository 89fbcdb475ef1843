"""`from_circuit` on circuits that were read from QPY and OpenQASM."""

import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit, qasm2, qasm3, qpy, transpile
from qiskit.circuit import Instruction, ParameterVector
from qiskit.circuit.library import efficient_su2, zz_feature_map
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Statevector, random_statevector

from qiskit_alphagamma import QuantumClassifier, Readout, amplitude_encoding
from tests.oracles.circuits import random_reuploading, statevector_probabilities

READ = [2, 0]


def through_qpy(circuit):
    buffer = io.BytesIO()
    qpy.dump(circuit, buffer)
    return qpy.load(io.BytesIO(buffer.getvalue()))[0]


def through_qasm3(circuit):
    return qasm3.loads(qasm3.dumps(circuit))


def through_qasm2(circuit):
    return qasm2.loads(qasm2.dumps(circuit), custom_instructions=qasm2.LEGACY_CUSTOM_INSTRUCTIONS)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-9)


@pytest.fixture
def source(rng):
    """A circuit with 12 weights, its parameters, inputs, weights and their probabilities."""
    encoding, ansatz = zz_feature_map(3), efficient_su2(3, reps=1)
    parts = encoding.compose(ansatz), list(encoding.parameters), list(ansatz.parameters)
    values = rng.normal(size=(4, 3)), rng.normal(size=12)
    return *parts, *values, statevector_probabilities(*parts, *values, READ)


def on_device(circuit, width):
    line = [[i, i + 1] for i in range(width - 1)]
    backend = GenericBackendV2(width, coupling_map=line, seed=0)
    layout = [width - 1, width - 3, width - 2]
    return transpile(circuit, backend, initial_layout=layout, seed_transpiler=0)


@settings(max_examples=5)
@given(st.integers(0, 2**32))
def test_random_circuits_from_qpy(seed):
    rng = np.random.default_rng(seed)
    circuit, x, w = random_reuploading(rng, 3)
    X, weights = rng.normal(size=(2, 3)), rng.normal(size=4)
    clf = QuantumClassifier.from_circuit(
        through_qpy(circuit), x, w, weights, readout=Readout.qubits(READ)
    )
    assert_close(clf.predict_proba(X), statevector_probabilities(circuit, x, w, X, weights, READ))


@pytest.mark.parametrize("width", [3, 30])
def test_qpy_keeps_the_layout(source, width):
    circuit, x, w, X, weights, expected = source
    loaded = through_qpy(on_device(circuit, width))
    names = [p.name for p in x], [p.name for p in w]
    clf = QuantumClassifier.from_circuit(loaded, *names, weights, readout=Readout.qubits(READ))
    assert_close(clf.predict_proba(X), expected)


def opaque_raw_feature_vector():
    """All that QPY can hold of qiskit-machine-learning's: the name and the parameters."""
    circuit = QuantumCircuit(3)
    circuit.append(Instruction("ParameterizedInitialize", 3, 0, ParameterVector("x", 8)), range(3))
    return circuit


@pytest.mark.parametrize("encoding", [opaque_raw_feature_vector(), amplitude_encoding(8)])
def test_an_amplitude_encoding_from_qpy_is_known_by_its_name(encoding, rng):
    ansatz = efficient_su2(3, reps=1)
    X, weights = rng.normal(size=(3, 8)), rng.normal(size=12)
    loaded = through_qpy(encoding.compose(ansatz))
    clf = QuantumClassifier.from_circuit(loaded, encoding.parameters, ansatz.parameters, weights)
    bound = ansatz.assign_parameters(weights)
    expected = [Statevector(x / np.linalg.norm(x)).evolve(bound).probabilities([0]) for x in X]
    assert_close(clf.predict_proba(X), expected)


def renamed(parameters):
    return [f"_{p.vector.name}_{p.index}_" for p in parameters]


def test_openqasm_3_renames_parameters_so_they_are_passed_by_their_new_names(source):
    circuit, x, w, X, weights, expected = source
    loaded = through_qasm3(circuit)
    assert [p.name for p in loaded.parameters if "θ" in p.name] != renamed(w)
    clf = QuantumClassifier.from_circuit(
        loaded, renamed(x), renamed(w), weights, readout=Readout.qubits(READ)
    )
    assert_close(clf.predict_proba(X), expected)
    with pytest.raises(ValueError, match=r"_x_0_.* are unbound"):
        QuantumClassifier.from_circuit(loaded, x, w, weights)


@pytest.mark.parametrize("width", [5, 30])
def test_a_transpiled_circuit_from_openqasm_3_follows_its_measurement(source, width):
    circuit, x, w, X, weights, expected = source
    measured = QuantumCircuit(3, 1).compose(circuit)
    measured.measure(2, 0)
    loaded = through_qasm3(on_device(measured, width))
    # Transpiling drops the last Z rotations, which no measurement sees.
    present = np.isin(renamed(w), [p.name for p in loaded.parameters])
    names = np.array(renamed(w))[present].tolist()
    clf = QuantumClassifier.from_circuit(loaded, renamed(x), names, weights[present])
    assert_close(clf.predict_proba(X), expected[:, :2] + expected[:, 2:])


@pytest.mark.parametrize("through", [through_qasm2, through_qasm3])
def test_a_bound_circuit_with_custom_gates_classifies_states(through, rng):
    block = efficient_su2(2, reps=1).assign_parameters(rng.normal(size=8))
    circuit = QuantumCircuit(3, 1)
    circuit.append(block.to_gate(), [2, 0])
    circuit.crx(0.4, 0, 1)
    circuit.barrier()
    states = [random_statevector(8, seed=seed) for seed in range(3)]
    expected = [state.evolve(circuit).probabilities([1]) for state in states]
    circuit.measure(1, 0)
    clf = QuantumClassifier.from_circuit(through(circuit), [], [], [])
    assert_close(clf.predict_proba(states), expected)


def test_control_flow_from_openqasm():
    text = 'OPENQASM 2.0; include "qelib1.inc"; qreg q[2]; creg c[1];'
    circuit = qasm2.loads(text + "measure q[0] -> c[0]; if (c == 1) x q[1];")
    clf = QuantumClassifier.from_circuit(circuit, [], [], [], readout=Readout.qubits([1]))
    assert_close(clf.predict_proba([0.6, 0.8, 0, 0]), [[0.36, 0.64]])
