"""Random classifiers of every kind that a certificate has to hold for."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import zz_feature_map
from qiskit.quantum_info import Kraus, random_hermitian, random_quantum_channel
from qiskit_aer import noise

import qiskit_alphagamma as ag
from qiskit_alphagamma.certificates.features.prover import Claims
from qiskit_alphagamma.certificates.features.provers import prover_for
from qiskit_alphagamma.classifier import model_of
from qiskit_alphagamma.classifiers.threat import Threat
from tests.oracles.random_objects import povm, pure_states

READOUTS = {
    "qubit": lambda rng: ag.Readout.qubits([1]),
    "parity": lambda rng: ag.Readout.parity([0, 1]),
    "unequal ranks": lambda rng: ag.Readout.qubits([0, 1], 3),
    "four classes": lambda rng: ag.Readout.qubits([1, 0]),
    "observable": lambda rng: ag.Readout.observable(random_hermitian(4, seed=rng)),
    "povm": lambda rng: ag.Readout.povm(povm(rng, 3, 4)),
}


def _weakened(rng):
    parts = Kraus(random_quantum_channel(2, seed=rng)).data
    return Kraus([np.sqrt(0.7) * np.eye(2), *(np.sqrt(0.3) * part for part in parts)])


def _synthesized(rng, clf, **options):
    count = 2 * clf.num_classes
    if clf.num_features is None:
        X = pure_states(rng, count, 2**clf.num_qubits)
    else:
        X = rng.uniform(0.1, 0.9, (count, clf.num_features))
    y = np.arange(count) % clf.num_classes
    return clf.with_noise(
        ag.AlphaGammaChannel(clf, X, y, alpha=0.9, gamma=0.1, equal_floors=False, **options)
    )


def _retrained(rng, clf):
    return clf.with_weights(rng.uniform(-3, 3, len(clf.weights)))


NOISES = {
    "none": lambda rng, clf: clf,
    "on each qubit": lambda rng, clf: clf.with_noise(noise.depolarizing_error(0.3, 1)),
    "before the ansatz": lambda rng, clf: clf.with_noise(_weakened(rng), order="pre"),
    "on one qubit": lambda rng, clf: clf.with_noise(
        noise.amplitude_damping_error(0.4), order="pre", qubits=[0]
    ),
    "stacked": lambda rng, clf: clf.with_noise(_weakened(rng), order="pre").with_noise(
        noise.depolarizing_error(0.2, 1), qubits=[1]
    ),
    "optimal": _synthesized,
    "optimal on two qubits": lambda rng, clf: _synthesized(rng, clf, qubits=[0, 1]),
    "retrained": lambda rng, clf: _retrained(rng, _synthesized(rng, clf, order="pre")),
}


def classifier(rng, encoding, num_qubits, readout="qubit", noisy="none"):
    ansatz = ag.strongly_entangling_layers(num_qubits, layers=2)
    weights = rng.uniform(-3, 3, ansatz.num_parameters)
    # A general POVM would send synthesis to the Choi SDP, which takes seconds.
    if readout == "povm" and noisy in ("optimal", "optimal on two qubits", "retrained"):
        readout = "four classes"
    clf = ag.QuantumClassifier(encoding, ansatz, weights, readout=READOUTS[readout](rng))
    return NOISES[noisy](rng, clf)


def measured(effects):
    """The classifier of states that has these effects."""
    return ag.QuantumClassifier(None, readout=ag.Readout.povm(np.array(effects)))


def nonlinear_encoding():
    """Defined for |x2| <= 1, with a kink at x1 = 0.5."""
    x, circuit = ParameterVector("x", 3), QuantumCircuit(2)
    circuit.ry(x[0] * x[1] + x[2].arccos(), 0)
    circuit.rx(2 * (3 * x[0]).sin(), 1)
    circuit.crz(abs(x[1] - 0.5), 0, 1)
    circuit.ry((-x[2]).exp() / (x[0] ** 2 + 1), 1)
    return circuit


def paired_encoding():
    """Two clusters of qubits, with a shared feature, joined after the last rotation."""
    x, circuit = ParameterVector("x", 3), QuantumCircuit(3)
    circuit.ry(x[0], 0)
    circuit.cx(0, 1)
    circuit.rx(-2 * x[1], 1)
    circuit.ry(x[0] / 2, 2)
    circuit.rx(x[2], 2)
    circuit.cx(1, 2)
    return circuit


def reuploading(rng, readout="qubit"):
    x, w, circuit = ParameterVector("x", 2), ParameterVector("w", 4), QuantumCircuit(2)
    for layer in range(2):
        circuit.ry(x[0] * w[2 * layer] + x[1], 0)
        circuit.rx(x[1], 1)
        circuit.cx(0, 1)
        circuit.ry(w[2 * layer + 1], 1)
    weights = rng.uniform(-2, 2, 4)
    return ag.QuantumClassifier.from_circuit(circuit, x, w, weights, readout=READOUTS[readout](rng))


def under_device_noise(clf):
    model = noise.NoiseModel(["rx", "ry", "rz", "cx"])
    model.add_all_qubit_quantum_error(noise.amplitude_damping_error(0.05), ["rx", "ry"])
    model.add_all_qubit_quantum_error(noise.depolarizing_error(0.05, 2), "cx")
    return clf.with_noise(model)


ENCODINGS = {
    "amplitude": lambda: ag.amplitude_encoding(4),
    "padded amplitude": lambda: ag.amplitude_encoding(5),
    "angle": lambda: ag.angle_encoding(3),
    "zz": lambda: zz_feature_map(2, reps=1),
    "nonlinear": nonlinear_encoding,
    "paired": paired_encoding,
}
FEATURE_KINDS = [*ENCODINGS, "re-uploading", "noisy encoding"]


def feature_classifier(rng, kind, readout="qubit", noisy="none"):
    if kind == "re-uploading":
        return reuploading(rng, readout)
    if kind == "noisy encoding":
        return under_device_noise(classifier(rng, paired_encoding(), 3, readout))
    encoding = ENCODINGS[kind]()
    return classifier(rng, encoding, encoding.num_qubits, readout, noisy)


def unrefuted_claims(clf, X, goal, norm, bounds=None, scale=None, needs_goal=True):
    """A prover, and claims that no attack weeds out or caps, so that the proof alone decides."""
    model = model_of(clf)
    prover, inputs = prover_for(model), model.check_inputs(X)
    around = prover.neighbourhoods(inputs, Threat.check(model, X, norm, 0, bounds, scale))
    own, goal = clf.predict_proba(X).argmax(axis=1), np.full(len(inputs), goal, float)

    def refute(samples, *_):
        return np.zeros(len(samples), bool)

    samples = np.arange(len(inputs))
    return prover, Claims(around, own, clf.num_classes, 0 * goal, goal, needs_goal, refute, samples)
