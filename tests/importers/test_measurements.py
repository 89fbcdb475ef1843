"""Circuits that are not unitary, against each history of results followed in Qiskit."""

import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit import ParameterVector
from qiskit.circuit.classical import expr
from qiskit.circuit.library import XGate
from qiskit.quantum_info import (
    DensityMatrix,
    Operator,
    SparsePauliOp,
    SuperOp,
    random_quantum_channel,
    random_statevector,
    random_unitary,
)
from qiskit_aer import AerSimulator
from qiskit_aer.noise import (
    NoiseModel,
    PauliLindbladError,
    amplitude_damping_error,
    depolarizing_error,
)

import qiskit_alphagamma as ag
from tests.oracles.aer import assert_drawn_from, count_array, exact_outcomes
from tests.oracles.circuits import aer_probabilities, bound, finite_differences

from_circuit = ag.QuantumClassifier.from_circuit
x, w = ParameterVector("x", 4), ParameterVector("w", 4)
WEIGHTS = [0.9, -1.3, 2.1, 0.4]
X = np.random.default_rng(0).uniform(0, 3, (16, 4))


def holds(circuit, condition, bits):
    """Whether Aer takes the branch, once the classical bits are set to `bits`."""
    probe = circuit.copy_empty_like()
    probe.add_register(taken := ClassicalRegister(1))
    for bit in bits:
        probe.x(0)
        probe.measure(0, bit)
        probe.x(0)
    with probe.if_test(condition):
        probe.x(1)
    probe.measure(1, taken)
    return next(iter(AerSimulator().run(probe, shots=1).result().get_counts()))[0] == "1"


def follow(circuit, block, wires, histories):
    """`histories` are the bits that are 1, each with its state, whose trace is its probability."""
    for item in block.data:
        qubits = [wires[block.find_bit(qubit).index] for qubit in item.qubits]
        later = []
        for bits, state in histories:
            if item.name == "measure":
                for results, diagonal in (
                    (bits - {*item.clbits}, [1, 0]),
                    (bits | {*item.clbits}, [0, 1]),
                ):
                    later.append((results, state.evolve(Operator(np.diag(diagonal)), qubits)))
            elif item.name == "if_else":
                bodies = [*item.operation.blocks, QuantumCircuit()]
                body = bodies[not holds(circuit, item.operation.condition, bits)]
                later += follow(circuit, body, qubits, [(bits, state)])
            else:
                later.append((bits, state.evolve(item.operation, qubits)))
        histories = later
    return histories


def final_state(circuit, row, weights=WEIGHTS):
    circuit = bound(circuit, [*x, *w], [*row, *weights])
    start = [(frozenset(), DensityMatrix.from_int(0, 2**circuit.num_qubits))]
    histories = follow(circuit, circuit, range(circuit.num_qubits), start)
    return DensityMatrix(sum(state.data for _, state in histories))


def start():
    circuit = QuantumCircuit(QuantumRegister(4), ClassicalRegister(2, "pool"))
    for qubit in range(4):
        circuit.rx(x[qubit], qubit)
    for qubit in range(4):
        circuit.ry(w[qubit], qubit)
        circuit.cx(qubit, (qubit + 1) % 4)
    return circuit


def pooling(circuit):
    for bit, (measured, kept) in enumerate([(1, 0), (3, 2)]):
        circuit.measure(measured, bit)
        with circuit.if_test((bit, 1)) as otherwise:
            circuit.u(w[0], w[1], 0.3, kept)
        with otherwise:
            circuit.rx(w[2], kept)
    circuit.cx(2, 0)


def register_condition(circuit):
    circuit.measure([1, 3], [0, 1])
    with circuit.if_test((circuit.cregs[0], 2)) as otherwise:
        circuit.unitary(random_unitary(4, seed=0), [2, 0])
    with otherwise:
        circuit.ry(w[1], 0)


def nested_expressions(circuit):
    circuit.measure([1, 3], [0, 1])
    first, second = circuit.clbits
    with circuit.if_test(expr.logic_or(first, expr.logic_not(second))):
        circuit.rzx(w[0], 0, 2)
        with circuit.if_test(expr.less(circuit.cregs[0], 2)):
            circuit.h(0)


def reused_qubit(circuit):
    circuit.measure(1, 0)
    with circuit.if_test((0, 1)):
        circuit.ry(0.8, 0)
    circuit.h(1)
    circuit.cx(1, 0)


def result_outlives_its_qubit(circuit):
    circuit.measure(1, 0)
    circuit.reset(1)
    circuit.cx(2, 1)
    with circuit.if_test((0, 1)):
        circuit.crx(w[3], 1, 0)


def overwritten_bit(circuit):
    for qubit in (1, 3):
        circuit.measure(qubit, 0)
        with circuit.if_test((0, 0)):
            circuit.rx(0.5 * qubit, 0)
    with circuit.if_test((1, 1)):
        circuit.x(0)


def reuploading(circuit):
    pooling(circuit)
    with circuit.if_test((0, 1)):
        circuit.ry(x[0] * w[2], 0)


def errors_between_layers(circuit):
    circuit.append(depolarizing_error(0.2, 2), [2, 0])
    circuit.append(random_quantum_channel(2, seed=0), [1])
    circuit.cx(1, 0)
    circuit.append(ag.DepolarizingChannel(0.1, 2), [0, 3])
    circuit.append(PauliLindbladError(["XIZ", "IYI"], [0.1, 0.2]), [0, 2, 1])
    circuit.reset(2)
    circuit.ry(w[0], 0)


CASES = [
    *(pooling, register_condition, nested_expressions, reused_qubit),
    *(result_outlives_its_qubit, overwritten_bit, reuploading, errors_between_layers),
]


def built(case):
    circuit = start()
    case(circuit)
    return circuit


@pytest.mark.parametrize("case", CASES)
def test_the_whole_state_is_qiskit_s(case, tmp_path):
    """The readout sees the phases of the measured qubits too, as later noise or a channel would."""
    circuit, observable = built(case), SparsePauliOp(["XIXZ", "IZYI", "IIIZ", "XIII"], [0.25] * 4)
    effect = np.eye(16) / 2 + observable.to_matrix() / 2
    clf = from_circuit(
        circuit, x, w, WEIGHTS, readout=ag.Readout.povm([effect, np.eye(16) - effect])
    )
    expected = final_state(circuit, X[0]).expectation_value(Operator(effect)).real
    ag.save(clf, tmp_path / "clf.ag")
    for each in (clf, ag.load(tmp_path / "clf.ag")):
        assert each.predict_proba(X[0])[0, 0] == pytest.approx(expected, abs=1e-10)
    assert exact_outcomes(*ag.to_aer(clf, X[0]))[0] == pytest.approx(expected, abs=1e-9)
    slopes = finite_differences(lambda Z: -np.log(clf.predict_proba(Z)[:, 0]), X[:2])
    np.testing.assert_allclose(clf.loss_gradient(X[:2], [0, 0]), slopes, atol=1e-7)


@pytest.mark.parametrize("case", [pooling, reused_qubit, errors_between_layers])
def test_it_is_trained_attacked_defended_certified_and_saved(case, tmp_path):
    circuit, y = built(case), (X[:, 0] > 1.5).astype(int)
    clf = from_circuit(circuit, x, w, WEIGHTS, readout=ag.Readout.qubits([0]))
    trained = ag.train(clf, X, y, epochs=3, progress=False)
    channel = ag.AlphaGammaChannel(trained, X, y, alpha=0.8, gamma=0.1)
    ag.save(trained.with_noise(channel), tmp_path / "robust.ag")
    robust = ag.load(tmp_path / "robust.ag")
    expected = final_state(circuit, X[0], trained.weights).evolve(SuperOp(channel))
    np.testing.assert_allclose(
        robust.predict_proba(X[0])[0], expected.probabilities([0]), atol=1e-9
    )
    for each in (trained, robust):
        labels, radius = each.predict(X), ag.certify(each, X, metric="linf", work=200).radius
        attack = ag.pgd(each, X, labels, np.median(radius), restarts=2)
        assert (each.predict(attack.inputs) == labels)[radius >= np.median(radius)].all()
        assert ag.pgd(each, X, labels, 4 * np.median(radius), restarts=2).accuracy < 0.75


def test_shots_in_aer_with_a_switch_and_a_loop_and_the_default_readout():
    circuit = start()
    circuit.add_register(result := ClassicalRegister(1, "result"))
    circuit.measure([1, 3], [0, 1])
    with circuit.switch(circuit.cregs[0]) as case:
        with case(0, 3), circuit.for_loop(range(3)) as i:
            circuit.ry(0.4 * i, 2)
        with case(1):
            circuit.cx(0, 2)
        with case(case.DEFAULT):
            circuit.x(2)
    circuit.measure(2, result)
    run = AerSimulator().run(
        bound(circuit, [*x, *w], [*X[0], *WEIGHTS]), shots=8000, seed_simulator=1
    )
    counts = {key.replace(" ", ""): count for key, count in run.result().get_counts().items()}
    found = from_circuit(circuit, x, w, WEIGHTS).predict_proba(X[0])[0]
    assert_drawn_from(count_array(counts, 8).reshape(2, 4).sum(axis=1), found)


def test_pooling_keeps_states_pure_where_no_density_matrix_would_fit(rng):
    encoding, ansatz = ag.angle_encoding(16), QuantumCircuit(16, 15)
    for qubit in range(15, 0, -1):
        ansatz.measure(qubit, qubit - 1)
        with ansatz.if_test((qubit - 1, 1)):
            ansatz.x(qubit - 1)
    rows, readout = rng.uniform(0, 0.5, (2, 16)), ag.Readout.qubits([0])
    clf = ag.QuantumClassifier(encoding, ansatz, readout=readout)
    np.testing.assert_allclose(clf.predict_proba(rows)[:, 0], (1 + np.cos(rows).prod(axis=1)) / 2)


def test_a_wide_pauli_lindblad_error_of_narrow_terms(rng):
    """On a product state, each term that anticommutes with Z₀Z₅ shrinks it by exp(−2·rate)."""
    terms = [(a + b, [q, q + 1], 1) for q in range(39) for a in "IXYZ" for b in "XYZ"]
    paulis = SparsePauliOp.from_sparse_list(terms, 40).paulis
    error, rows = PauliLindbladError(paulis, rng.random(len(paulis)) / 50), rng.random((2, 40))
    parity = SparsePauliOp.from_sparse_list([("ZZ", [0, 5], 1)], 40).paulis[0]
    shrunk = np.exp(-2 * error.rates[paulis.anticommutes(parity)].sum())
    clf = ag.QuantumClassifier(ag.angle_encoding(40), readout=ag.Readout.parity([0, 5]))
    found = clf.with_noise(error).predict_proba(rows) @ [1, -1]
    np.testing.assert_allclose(found, shrunk * np.cos(rows[:, [0, 5]]).prod(axis=1), atol=1e-12)


@pytest.mark.parametrize("is_product", [False, True])
def test_an_error_of_which_one_qubit_is_read(is_product):
    first, second, joint = (random_quantum_channel(d, seed=i) for i, d in enumerate((2, 2, 4)))
    error, circuit = first.tensor(second) if is_product else joint, start()
    clf = from_circuit(circuit, x, w, WEIGHTS, readout=ag.Readout.observable("IIIY"))
    found = clf.with_noise(error, qubits=[2, 0]).predict_proba(X[0])[0] @ [-1, 1]
    state = final_state(circuit, X[0]).evolve(error, [2, 0])
    assert found == pytest.approx(state.expectation_value(SparsePauliOp("IIIY")).real, abs=1e-12)


def test_a_pauli_lindblad_error_equals_aer_s():
    error = PauliLindbladError(["XIIZ", "IYYI", "IIXX", "ZIII", "IIII"], [0.1, 0.2, 0.3, 0.4, 1])
    circuit, readout = start(), ag.Readout.qubits(range(4))
    noisy = from_circuit(circuit, x, w, WEIGHTS, readout=readout).with_noise(error)
    circuit.append(error, range(4))
    expected = aer_probabilities(circuit, x, w, X[:2], WEIGHTS, range(4), None)
    np.testing.assert_allclose(noisy.predict_proba(X[:2]), expected, rtol=0, atol=1e-9)
    alone = (ag.characterize_noise(each, readout).gamma for each in (error, SuperOp(error)))
    assert next(alone) == pytest.approx(next(alone))


def conditioned(instruction):
    def case(circuit):
        circuit.measure(1, 0)
        with circuit.if_test((0, 1)):
            instruction(circuit)

    return case


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        (conditioned(lambda c: c.measure(0, 1)), "'measure' on qubits .* depends on a measurement"),
        (conditioned(lambda c: c.reset(0)), "'reset' on qubits .* depends on a measurement"),
        (
            lambda c: c.for_loop(range(10**9), None, QuantumCircuit(1).compose(XGate()), [0], []),
            "limit",
        ),
        (lambda c: c.add_var("flag", True), "'store'"),
    ],
)
def test_what_has_no_exact_form_here_is_refused_by_name(case, cause):
    with pytest.raises(ValueError, match=cause):
        from_circuit(built(case), x, w, WEIGHTS, readout=ag.Readout.qubits([0]))


def test_what_is_in_doubt_is_refused():
    with pytest.raises(ValueError, match="no final result"):
        from_circuit(built(pooling), x, w, WEIGHTS)
    fixed = bound(built(result_outlives_its_qubit), [*x, *w], [*X[0], *WEIGHTS])
    with pytest.raises(ValueError, match="takes one more qubit"):
        from_circuit(fixed, [], [], [], readout=ag.Readout.qubits([0])).predict(
            random_statevector(16)
        )
    clf, model = (
        from_circuit(built(pooling), x, w, WEIGHTS, readout=ag.Readout.qubits([0])),
        NoiseModel(),
    )
    model.add_all_qubit_quantum_error(amplitude_damping_error(0.1), ["rx", "ry", "measure"])
    with pytest.raises(ValueError, match=r"ideal_gates=\['if_else', 'mid_circuit_measure'\]"):
        clf.with_noise(model)
