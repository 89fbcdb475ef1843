"""Circuits from Qiskit's library, under random noise models and layouts, against Aer."""

import re
from ast import literal_eval

import numpy as np
import pytest
from hypothesis import given
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterVector, Reset, library
from qiskit.quantum_info import (
    Operator,
    SparsePauliOp,
    random_clifford,
    random_quantum_channel,
    random_statevector,
    random_unitary,
)
from qiskit.transpiler import CouplingMap
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, PauliLindbladError, QuantumError, depolarizing_error

import qiskit_alphagamma as ag
from tests.oracles.circuits import STANDARD_GATES, aer_probabilities, bound
from tests.oracles.random_objects import generators

from_circuit = ag.QuantumClassifier.from_circuit
TERMS = [SparsePauliOp(["XIY", "ZZI"], [0.7, 1.1]), SparsePauliOp("IYZ")]
FEATURE_MAPS = [
    lambda: library.z_feature_map(3, reps=1),
    lambda: library.zz_feature_map(3, reps=1, entanglement="linear"),
    lambda: library.pauli_feature_map(3, reps=1, paulis=["Y", "XZ"], entanglement="linear"),
]
ANSATZES = [
    lambda: library.real_amplitudes(3, reps=1),
    lambda: library.efficient_su2(3, reps=1, entanglement="circular"),
    lambda: library.excitation_preserving(3, reps=1, entanglement="linear"),
    lambda: library.pauli_two_design(3, reps=1, seed=0),
    lambda: library.n_local(3, "u", "crx", reps=1),
    lambda: library.evolved_operator_ansatz(TERMS, flatten=False),
    lambda: library.qaoa_ansatz(SparsePauliOp(["ZZI", "IZZ"]), flatten=False),
]
GATES = [
    lambda rng: library.CXGate(ctrl_state=0),
    lambda rng: library.CCXGate(ctrl_state=1),
    lambda rng: library.CPhaseGate(rng.normal(), ctrl_state=0),
    lambda rng: library.CHGate(ctrl_state=0),
    lambda rng: library.RXGate(rng.normal(), label="marked"),
    lambda rng: library.MCPhaseGate(rng.normal(), 2),
    lambda rng: library.RYGate(rng.normal()).control(2, annotated=False),
    lambda rng: library.DiagonalGate(np.exp(1j * rng.normal(size=8))),
    lambda rng: library.PauliGate("XYZ"),
    lambda rng: library.UnitaryGate(random_unitary(4, seed=rng)),
    lambda rng: library.UCRYGate(rng.normal(size=4).tolist()),
    lambda rng: library.StatePreparation(random_statevector(4, seed=rng)),
    lambda rng: library.QFTGate(3),
    lambda rng: library.PermutationGate([2, 0, 1]),
    lambda rng: library.LinearFunction([[1, 1], [0, 1]]),
    lambda rng: library.MCMTGate(library.HGate(), 1, 2),
    lambda rng: library.PauliEvolutionGate(TERMS[0] + TERMS[1], rng.normal()),
    lambda rng: library.HamiltonianGate(TERMS[0].to_matrix(), rng.normal()),
    lambda rng: library.quantum_volume(2, 1, seed=rng).to_gate(),
    lambda rng: random_clifford(2, seed=rng),
    lambda rng: Reset(label="marked"),
    lambda rng: weak_error(rng, 2).to_instruction(),
    lambda rng: standard_gate(rng),
    lambda rng: standard_gate(rng),
]
BASES = [["rz", "sx", "x", "cx"], ["u", "cz"], ["rx", "ry", "rz", "h", "p", "x", "cx", "ccx"]]
WIDTHS = {gate.name: gate.num_qubits for gate in STANDARD_GATES} | {"reset": 1}


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def standard_gate(rng):
    gate = pick(rng, [gate for gate in STANDARD_GATES if gate.num_qubits <= 3])
    return gate.base_class(*rng.normal(size=len(gate.params)))


def weak_error(rng, width):
    channel = QuantumError(random_quantum_channel(2**width, rank=2, seed=rng))
    return QuantumError([(QuantumCircuit(width), 0.9), (channel.circuits[0], 0.1)])


def random_model(rng, basis, wires):
    model = NoiseModel(basis)
    for name in [*basis, "reset"]:
        if rng.random() < 0.5 or name == basis[-1]:
            model.add_all_qubit_quantum_error(weak_error(rng, WIDTHS[name]), name)
        if rng.random() < 0.3:
            on = rng.permutation(wires)[: WIDTHS[name]].tolist()
            model.add_quantum_error(weak_error(rng, WIDTHS[name]), name, on, warnings=False)
    return model


def as_aer_runs_it(circuit):
    """Gates that Aer's density matrix method lacks are opened, or else become ideal matrices."""
    known = {*AerSimulator(method="density_matrix").target.operation_names, "quantum_channel"}
    runnable = circuit.copy_empty_like()
    for item in circuit.data:
        operation = item.operation
        if operation.name.partition("_o")[0] in known or operation.name == "barrier":
            runnable.append(item)
        elif type(operation).__name__ in ("Gate", "Instruction"):
            runnable.compose(as_aer_runs_it(operation.definition), item.qubits, inplace=True)
        else:
            runnable.unitary(Operator(operation), item.qubits, label="ideal")
    return runnable


def aer_outcomes(circuit, parameters, values, wires, model):
    runnable = as_aer_runs_it(bound(circuit, parameters, values))
    return aer_probabilities(runnable, [], [], [[]], [], wires, model)[0]


@given(generators)
def test_each_equals_aer_or_is_refused_by_name(tmp_path, rng):
    encoding, ansatz, basis = pick(rng, FEATURE_MAPS)(), pick(rng, ANSATZES)(), pick(rng, BASES)
    x, w, circuit = list(encoding.parameters), list(ansatz.parameters), encoding.copy()
    for _ in range(3):
        gate = pick(rng, GATES)(rng)
        circuit.append(gate, rng.permutation(3)[: gate.num_qubits].tolist())
    circuit.compose(ansatz, inplace=True)
    read = wires = rng.permutation(3)[:2].tolist()
    is_placed = rng.random() < 0.5 and "quantum_channel" not in circuit.count_ops()
    if is_placed:
        basis = [name for name in basis if name != "ccx"]
        circuit = transpile(
            circuit,
            basis_gates=basis,
            coupling_map=CouplingMap.from_line(5),
            initial_layout=rng.permutation(5)[:3].tolist(),
            optimization_level=int(rng.integers(3)),
            seed_transpiler=0,
        )
        wires = [circuit.layout.final_index_layout()[qubit] for qubit in read]
    model = random_model(rng, basis, circuit.num_qubits)
    row, weights = rng.normal(size=3), rng.normal(size=len(w))
    clf = from_circuit(circuit, x, w, weights, readout=ag.Readout.qubits(read), evolution="exact")
    try:
        noisy = clf.with_noise(model)
    except ValueError as error:
        if "touches no gate" in str(error):
            assert np.allclose(
                clf.predict_proba(row), aer_outcomes(circuit, x + w, [*row, *weights], wires, model)
            )
            return
        assert not is_placed
        names = literal_eval(re.search(r"ideal_gates=(\[.*\])", str(error))[1])
        assert set(names).isdisjoint(basis)
        noisy = clf.with_noise(model, ideal_gates=names)
    expected = aer_outcomes(circuit, x + w, [*row, *weights], wires, model)
    np.testing.assert_allclose(noisy.predict_proba(row)[0], expected, rtol=0, atol=1e-9)
    ag.save(noisy, tmp_path / "noisy.ag")
    found = ag.load(tmp_path / "noisy.ag").predict_proba(row)[0]
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)


x = ParameterVector("x", 4)
ROW = [2.9, 2.7, 2.8, 0.3]


def around(gate):
    circuit = QuantumCircuit(4)
    for qubit in range(4):
        circuit.ry(x[qubit], qubit)
    circuit.append(gate, range(4 - gate.num_qubits, 4))
    circuit.cx(0, 1)
    circuit.h(2)
    return circuit


def coherent_model(rng, **widths):
    """With unitary errors, one run of Aer's statevector method, which has all gates, is exact."""
    model = NoiseModel(["ry", "rz", "h", "x", "cx"])
    for name, width in widths.items():
        error = QuantumError([(library.UnitaryGate(random_unitary(2**width, seed=rng)), 1)])
        model.add_all_qubit_quantum_error(error, name)
    return model


def assert_equals_aer(gate, model, tmp_path, **options):
    circuit, readout = around(gate), ag.Readout.qubits(range(4))
    if gate.name in ("reset", "initialize"):
        circuit.data.insert(0, circuit.data.pop(4))
    clf = from_circuit(circuit, x, [], [], readout=readout)
    run = circuit.assign_parameters(ROW)
    run.save_probabilities()
    simulator = AerSimulator(method="statevector", noise_model=model)
    expected = simulator.run(run, shots=1).result().data()["probabilities"]
    ag.save(clf, tmp_path / "ideal.ag")
    ag.save(clf.with_noise(model, **options), tmp_path / "noisy.ag")
    for noisy in (
        clf.with_noise(model, **options),
        ag.load(tmp_path / "ideal.ag").with_noise(model, **options),
        ag.load(tmp_path / "noisy.ag"),
    ):
        np.testing.assert_allclose(noisy.predict_proba(ROW)[0], expected, rtol=0, atol=1e-9)


WHOLE = {
    "mcx": library.MCXGate(3),
    "mcphase": library.MCPhaseGate(1.3, 3),
    "diagonal": library.DiagonalGate(np.exp(1j * np.arange(8) ** 2)),
    "multiplexer": library.UCGate([random_unitary(2, seed=i).data for i in range(4)]),
    "XXX": library.PauliGate("XXX"),
    "initialize": library.Initialize(random_statevector(4, seed=0)),
}


@pytest.mark.parametrize("key", WHOLE)
def test_gates_that_aer_runs_whole(rng, tmp_path, key):
    gate, model = WHOLE[key], coherent_model(rng, cx=2, x=1, reset=1)
    with pytest.raises(ValueError, match=rf"\['{gate.name}'\] are outside.*ideal_gates"):
        from_circuit(around(gate), x, [], []).with_noise(model)
    assert_equals_aer(gate, model, tmp_path, ideal_gates=[gate.name])
    own = coherent_model(rng, cx=2, x=1, **{key: gate.num_qubits})
    assert_equals_aer(gate, own, tmp_path)


@pytest.mark.parametrize(
    "gate",
    [library.CXGate(ctrl_state=0), library.MCXGate(3, ctrl_state=5), Reset(label="marked")],
    ids=lambda gate: gate.name,
)
def test_open_controls_and_a_labelled_reset(rng, tmp_path, gate):
    assert_equals_aer(gate, coherent_model(rng, cx=2, x=1, mcx=4, reset=1), tmp_path)


@pytest.mark.parametrize("gate", [library.PauliGate("XXX"), library.TGate(), library.SXGate()])
def test_a_gate_whose_translation_is_ideal_too_needs_no_word(rng, tmp_path, gate):
    assert_equals_aer(gate, coherent_model(rng, cx=2), tmp_path)


def test_a_wide_pauli_lindblad_error_in_a_model():
    error = PauliLindbladError(["XIIIIIZ", "IIIYYII", "IIIIIXX", "ZIIIIII"], [0.1, 0.2, 0.3, 0.4])
    encoding, ansatz = ag.angle_encoding(7), QuantumCircuit(7)
    ansatz.pauli("X" * 7, range(7))
    model = NoiseModel(["rx"])
    model.add_all_qubit_quantum_error(error, "X" * 7)
    clf = ag.QuantumClassifier(encoding, ansatz, readout=ag.Readout.qubits([6, 0, 3]))
    row = np.arange(7) / 3
    expected = clf.with_noise(error).predict_proba(row)
    np.testing.assert_allclose(clf.with_noise(model).predict_proba(row), expected, atol=1e-12)


def test_amplitude_encoding_is_not_silently_ideal():
    ansatz, model = QuantumCircuit(3), NoiseModel()
    ansatz.cx(1, 0)
    model.add_all_qubit_quantum_error(depolarizing_error(0.3, 2), "cx")
    clf, X = ag.QuantumClassifier(ag.amplitude_encoding(8), ansatz), [np.arange(8) ** 2]
    with pytest.raises(ValueError, match=r"ideal_gates=\['amplitude_encoding'\]"):
        clf.with_noise(model)
    noisy = clf.with_noise(model, ideal_gates=["amplitude_encoding"])
    np.testing.assert_allclose(noisy.predict_proba(X), 0.7 * clf.predict_proba(X) + 0.15)


def test_a_block_that_one_model_takes_whole_hides_nothing_from_another(rng):
    box = QuantumCircuit(2, name="box").compose(library.CXGate())
    clf = from_circuit(around(box.to_gate()), x, [], []).with_noise(coherent_model(rng, box=2))
    with pytest.raises(ValueError, match=r"\['box'\] are outside"):
        clf.with_noise(coherent_model(rng, cx=2))


@pytest.mark.parametrize(
    ("ideal", "cause"),
    [(["mxc"], "circuit's gates are"), (["cx", "mcx"], "gives errors"), ([3], "names or labels")],
)
def test_wrong_ideal_gates_are_refused(rng, ideal, cause):
    clf = from_circuit(around(library.MCXGate(3)), x, [], [])
    with pytest.raises((ValueError, TypeError), match=cause):
        clf.with_noise(coherent_model(rng, cx=2), ideal_gates=ideal)
    with pytest.raises(ValueError, match="is for a NoiseModel"):
        clf.with_noise(depolarizing_error(0.1, 1), ideal_gates=["mcx"])
