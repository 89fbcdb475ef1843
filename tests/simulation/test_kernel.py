"""The kernel as plain Python, where an index out of bounds raises instead of corrupting memory."""

import numpy as np
import pytest
from numba.extending import is_jitted

import qiskit_alphagamma as ag
from qiskit_alphagamma.simulation import kernel, statevector
from tests.oracles.circuits import random_reuploading


@pytest.mark.parametrize(("num_qubits", "samples"), [(1, 2), (3, 9), (9, 2)])
def test_interpreted_kernel_agrees_with_the_compiled_one(rng, monkeypatch, num_qubits, samples):
    circuit, x, w = random_reuploading(rng, num_qubits, size=10)
    for qubit in range(num_qubits - 1):
        circuit.cx(qubit + 1, qubit)
        circuit.ry(w[0], qubit)
    X, y = rng.normal(size=(samples, 3)), np.arange(samples) % 2

    def results():
        clf = ag.QuantumClassifier.from_circuit(circuit, x, w, [0.3, 1.1, -0.7, 2.0])
        trained = ag.train(clf, X, y, epochs=1, learning_rate=1e-3, progress=False)
        return clf.predict_proba(X), clf.loss_gradient(X, y), trained.weights

    compiled = results()
    for name, value in vars(kernel).items():
        if is_jitted(value):
            monkeypatch.setattr(kernel, name, value.py_func)
    monkeypatch.setattr(statevector, "_kernel", lambda: kernel.run_tape)
    for found, expected in zip(results(), compiled, strict=True):
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)
