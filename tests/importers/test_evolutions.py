"""A PauliEvolutionGate is exact in Statevector, and Trotter steps once transpiled."""

import numpy as np
import pytest
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import AnnotatedOperation, InverseModifier, Parameter
from qiskit.circuit.library import PauliEvolutionGate, real_amplitudes
from qiskit.quantum_info import SparseObservable, SparsePauliOp
from qiskit.synthesis import LieTrotter, MatrixExponential, QDrift, SuzukiTrotter
from qiskit_machine_learning.algorithms import VQC
from qiskit_machine_learning.optimizers import COBYLA

import qiskit_alphagamma as ag
from tests.oracles.circuits import statevector_probabilities

H, T = SparsePauliOp(["XI", "ZZ", "IY"], [0.7, 1.1, 0.4]), Parameter("t")
X = np.random.default_rng(0).uniform(0, 3, (4, 2))


def in_blocks(gate):
    for _ in range(2):
        gate = QuantumCircuit(2).compose(gate).to_gate()
    return gate


def classifier(gate, **options):
    ansatz = QuantumCircuit(2).compose(gate)
    weights = [2.0] * ansatz.num_parameters
    return ag.QuantumClassifier(ag.angle_encoding(2), ansatz, weights, **options)


def reference(gate, *, transpiled):
    encoding = ag.angle_encoding(2)
    circuit = encoding.compose(gate).assign_parameters({T: 2.0}, strict=False)
    if transpiled:
        circuit = transpile(circuit, basis_gates=["u", "cx"], optimization_level=0)
    return statevector_probabilities(circuit, encoding.parameters, [], X, [], [0])


@pytest.mark.parametrize(
    "gate",
    [
        PauliEvolutionGate(H, 2, synthesis=LieTrotter(reps=1)),
        PauliEvolutionGate(H, T, synthesis=SuzukiTrotter(reps=2)),
        PauliEvolutionGate(SparsePauliOp(["IX", "IZ", "IX"], [1, 0.6, -1]), T),
        PauliEvolutionGate(SparseObservable.from_list([("1+", 0.8), ("Xr", 0.5)]), T),
        in_blocks(PauliEvolutionGate(H, T)),
        AnnotatedOperation(PauliEvolutionGate(H, 2), InverseModifier()),
    ],
)
def test_the_caller_chooses_and_a_file_keeps_the_choice(gate, tmp_path):
    with pytest.raises(ValueError, match='evolution="exact" or evolution="synthesized"'):
        classifier(gate)
    exact, synthesized = (reference(gate, transpiled=each) for each in (False, True))
    assert abs(exact - synthesized).max() > 1e-3
    for evolution, expected in (("exact", exact), ("synthesized", synthesized)):
        clf = classifier(gate, evolution=evolution)
        ag.save(clf, tmp_path / "clf.ag")
        whole = transpile(clf.encoding.compose(clf.ansatz), basis_gates=["u", "cx"])
        parts = whole, clf.input_params, clf.weight_params, clf.weights
        for each in (clf, ag.load(tmp_path / "clf.ag"), ag.QuantumClassifier.from_circuit(*parts)):
            np.testing.assert_allclose(each.predict_proba(X), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    "gate",
    [
        PauliEvolutionGate(SparsePauliOp(["XX", "YY", "ZZ"], [0.3, 0.5, 0.9]), T),
        PauliEvolutionGate(H, T, synthesis=MatrixExponential()),
    ],
)
def test_no_choice_is_needed_where_both_agree(gate):
    for transpiled in (False, True):
        expected = reference(gate, transpiled=transpiled)
        np.testing.assert_allclose(classifier(gate).predict_proba(X), expected, atol=1e-9)


def test_a_random_synthesis_and_an_unknown_choice_are_refused():
    gate = PauliEvolutionGate(SparsePauliOp(["ZI", "ZZ"]), 1.0, synthesis=QDrift(seed=0))
    with pytest.raises(ValueError, match="QDrift, which draws"):
        classifier(gate, evolution="synthesized")
    with pytest.raises(ValueError, match="evolution='trotter' is not an option"):
        classifier(gate, evolution="trotter")


def test_an_import_follows_its_source():
    ansatz = real_amplitudes(2, reps=1).compose(PauliEvolutionGate(H, 2))
    model = VQC(feature_map=ag.angle_encoding(2), ansatz=ansatz, optimizer=COBYLA(maxiter=6))
    model.fit(X, np.array([0, 1, 1, 0]))
    found = ag.QuantumClassifier.from_qiskit_ml(model).predict_proba(X)
    np.testing.assert_allclose(found, model.predict_proba(X), rtol=0, atol=1e-8)
