"""The classifiers published with VeriQR and VeriQDP."""

import numpy as np
import pytest
from qiskit import qasm2
from qiskit.quantum_info import Kraus
from qiskit_aer.noise import pauli_error

import qiskit_alphagamma as ag


def read_circuit(path):
    circuit = qasm2.load(path, custom_instructions=qasm2.LEGACY_CUSTOM_INSTRUCTIONS)
    return circuit.remove_final_measurements(inplace=False)


def veriqr(folder, name):
    if name == "qubit":
        arrays = np.load(folder / "qubit.npz")
        readout = ag.Readout.povm([np.eye(2) - arrays["O"], arrays["O"]])
        clf = ag.QuantumClassifier(None, readout=readout).with_noise(Kraus(list(arrays["kraus"])))
    else:
        arrays = np.load(folder / f"{name}_data.npz")
        circuit = read_circuit(folder / f"{name}.qasm")
        clf = ag.QuantumClassifier(None, circuit, readout=ag.Readout.observable(arrays["O"]))
    return clf, arrays["data"].T if name == "tfi4" else arrays["data"], arrays["label"]


@pytest.mark.parametrize(
    ("name", "broken"),
    [
        ("qubit", {0.001: 95, 0.003: 329}),
        ("iris", {0.005: 1, 0.05: 26}),
        ("tfi4", {0.001: 35, 0.005: 85}),
    ],
)
def test_counts_of_states_that_can_be_broken(public_data, name, broken):
    clf, states, labels = veriqr(public_data / "veriqr", name)
    result = ag.certify(clf, states, labels, metric="infidelity")
    assert result.accuracy(0) == 1
    assert {budget: (result.radius <= budget).sum() for budget in broken} == broken
    assert clf.score(result.counterexamples, labels) == 0


@pytest.mark.parametrize(
    ("errors", "kappa"), [(dict.fromkeys("XYZ", 0.01 / 3), 149.0), ({"X": 0.01}, 99.3598)]
)
def test_condition_numbers(public_data, errors, kappa):
    circuit = read_circuit(public_data / "veriqdp" / "hf_8_0_5.qasm")
    clf = ag.QuantumClassifier(None, circuit, readout=ag.Readout.qubits([7]))
    noisy = clf.with_noise(pauli_error([*errors.items(), ("I", 0.99)]), order="pre")
    assert np.exp(ag.privacy_loss(noisy, 1).epsilon) == pytest.approx(kappa, abs=5e-5)
