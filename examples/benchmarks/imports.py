"""Gradients of imported models, against those of their sources. Needs the ml and torch extras."""

import numpy as np
import torch
from qiskit.circuit.library import real_amplitudes, zz_feature_map
from qiskit_machine_learning.algorithms import QSVC
from qiskit_machine_learning.connectors import TorchConnector
from qiskit_machine_learning.kernels import FidelityStatevectorKernel
from qiskit_machine_learning.neural_networks import EstimatorQNN
from timing import report, seconds

import qiskit_alphagamma as ag


def compare(name, source, imported):
    theirs, ours = seconds(source, min_runs=1), seconds(imported, budget=0.1)
    detail = f"{1e3 * theirs:.0f} ms against {1e3 * ours:.2f} ms"
    report(name, theirs / ours, at_least=100, detail=detail)


def kernel(qubits, classes, fitted, samples):
    """Forward differences in one batch, on the fastest kernel, which keeps the fitted states."""
    rng = np.random.default_rng(0)
    X, points = rng.random((fitted, qubits)), rng.random((samples, qubits))
    feature_map = zz_feature_map(qubits, entanglement="linear")
    fidelity = FidelityStatevectorKernel(feature_map=feature_map, auto_clear_cache=False)
    model = QSVC(quantum_kernel=fidelity).fit(X, np.arange(fitted) % classes)
    clf = ag.QuantumClassifier.from_qiskit_ml(model)

    def differences():
        # A new step each time, or the kernel would have these states as well.
        shifted = points[:, None] + rng.uniform(1e-7, 1e-6) * np.eye(qubits + 1, qubits)
        return model.decision_function(shifted.reshape(-1, qubits))

    name = f"QSVC, {qubits} qubits, {classes} classes, {fitted} fitted, {samples} gradients"
    compare(name, differences, lambda: clf.loss_gradient(points, [0] * samples))


def hybrid(qubits, batch):
    torch.manual_seed(0)
    encoding, ansatz = zz_feature_map(qubits), real_amplitudes(qubits, reps=1)
    qnn = EstimatorQNN(
        circuit=encoding.compose(ansatz),
        input_params=encoding.parameters,
        weight_params=ansatz.parameters,
        input_gradients=True,
    )
    layers = torch.nn.Linear(64, qubits), TorchConnector(qnn), torch.nn.Linear(1, 2)
    source, inputs = torch.nn.Sequential(*layers), torch.rand(batch, 64)

    def backward(network):
        loss = network(inputs).square().sum()
        return lambda: loss.backward(retain_graph=True)

    name = f"Hybrid network, {qubits} qubits, backward pass of {batch}"
    compare(name, backward(source), backward(ag.from_torch(source).module))


if __name__ == "__main__":
    torch.set_num_threads(1)
    kernel(2, 2, 40, 100)
    kernel(4, 3, 100, 100)
    kernel(8, 2, 100, 50)
    kernel(16, 2, 20, 4)
    hybrid(2, 1)
    hybrid(2, 32)
    hybrid(4, 16)
    hybrid(8, 4)
