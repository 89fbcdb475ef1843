import numpy as np
import pennylane as qml
import pytest

import qiskit_alphagamma as ag


def reference(encoding, num_qubits):
    @qml.qnode(qml.device("default.qubit"))
    def probabilities(x, weights):
        if encoding == "amplitude":
            # PennyLane's first wire is the highest bit.
            wires = range(num_qubits)[::-1]
            qml.AmplitudeEmbedding(x, wires=wires, pad_with=0.0, normalize=True)
        else:
            qml.AngleEmbedding(x, wires=range(num_qubits))
        qml.StronglyEntanglingLayers(weights, wires=range(num_qubits))
        return qml.probs(wires=0)

    return probabilities


@pytest.mark.parametrize(
    ("encoding", "features", "num_qubits"),
    [
        ("amplitude", 3, 2),
        ("amplitude", 8, 3),
        ("amplitude", 100, 7),
        ("angle", 1, 1),
        ("angle", 5, 5),
    ],
)
def test_probabilities_gradients_and_training(rng, encoding, features, num_qubits):
    weights, X, y = rng.normal(size=(3, num_qubits, 3)), rng.normal(size=(3, features)), [0, 1, 1]
    encode = getattr(ag, f"{encoding}_encoding")
    clf = ag.QuantumClassifier(
        encode(features), ag.strongly_entangling_layers(num_qubits, 3), weights
    )
    circuit = reference(encoding, num_qubits)

    def loss(X, weights, shares):
        return -sum(
            share * qml.math.log(circuit(X[i], weights)[y[i]]) for i, share in enumerate(shares)
        )

    np.testing.assert_allclose(clf.predict_proba(X), [circuit(x, weights) for x in X], atol=1e-10)
    expected = qml.grad(lambda X: loss(X, weights, [1, 1, 1]))(qml.numpy.array(X))
    np.testing.assert_allclose(clf.loss_gradient(X, y), expected, rtol=0, atol=1e-10)

    stepped, adam = qml.numpy.array(weights), qml.AdamOptimizer(0.05, beta2=0.999, eps=1e-12)
    for _ in range(3):
        stepped = adam.step(lambda w: loss(X, w, [0.5, 0.25, 0.25]), stepped)
    trained = ag.train(clf, X, y, epochs=3, learning_rate=0.05)
    np.testing.assert_allclose(
        trained.predict_proba(X), [circuit(x, stepped) for x in X], atol=1e-5
    )
