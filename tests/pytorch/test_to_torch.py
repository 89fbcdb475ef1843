import copy
import io

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import CHGate, efficient_su2, zz_feature_map
from qiskit.quantum_info import Statevector
from qiskit_aer.noise import amplitude_damping_error

import qiskit_alphagamma as ag

torch = pytest.importorskip("torch")


def reuploading():
    x, w, circuit = ParameterVector("x", 3), ParameterVector("w", 4), QuantumCircuit(3)
    circuit.rx(w[0] * x[0], 0)
    circuit.cry(x[1] + w[1], 0, 1)
    circuit.rx(x[2] * w[2], 1)
    circuit.cx(1, 0)
    circuit.rx(w[3], 0)
    circuit.ry(x[0], 2)
    return ag.QuantumClassifier.from_circuit(circuit, x, w, [0.4, -1, 2, 0.7])


def plain(encoding=None, **options):
    encoding = encoding or zz_feature_map(3, reps=1)
    ansatz = efficient_su2(encoding.num_qubits, reps=1)
    return ag.QuantumClassifier(encoding, ansatz, np.sin(range(ansatz.num_parameters)), **options)


MODELS = {
    "three classes": lambda: plain(readout=ag.Readout.qubits([2, 0], 3)),
    "amplitudes": lambda: plain(ag.amplitude_encoding(3)),
    "noisy": lambda: plain().with_noise(amplitude_damping_error(0.2), order="pre"),
    "re-uploading": reuploading,
    "amplitudes and gates": lambda: plain(ag.amplitude_encoding(3).compose(CHGate())),
}


@pytest.mark.parametrize("name", MODELS)
def test_gradients_in_inputs_and_weights(rng, name):
    module = ag.to_torch(MODELS[name]())
    inputs = torch.tensor(rng.normal(size=(2, 3)), requires_grad=True)
    weight = (module.weight.detach() + 0.3).requires_grad_()
    assert torch.autograd.gradcheck(
        lambda x, w: torch.func.functional_call(module, {"weight": w}, x), (inputs, weight)
    )


def test_a_batch_too_large_to_hold_has_the_gradients_of_its_parts(rng):
    module = ag.to_torch(plain(zz_feature_map(10, reps=1)))
    inputs = torch.tensor(rng.normal(size=(600, 10)), requires_grad=True)

    def gradients(size):
        loss = sum(module(part)[:, 0].sum() for part in inputs.split(size))
        return torch.autograd.grad(loss, (inputs, module.weight))

    torch.testing.assert_close(gradients(600), gradients(50))


def test_outputs_are_qiskits_log_probabilities_in_the_inputs_precision(rng):
    clf, X = plain(ag.angle_encoding(4)), rng.normal(size=(5, 4))
    ansatz = clf.ansatz.assign_parameters(clf.weights)
    states = [Statevector(clf.encoding.assign_parameters(x).compose(ansatz)) for x in X]
    expected, module = np.log([state.probabilities([0]) for state in states]), ag.to_torch(clf)
    np.testing.assert_allclose(module(torch.tensor(X)).detach(), expected, rtol=0, atol=1e-12)
    np.testing.assert_allclose(module(torch.tensor(X[0])).detach(), expected[0], rtol=0, atol=1e-12)

    images = torch.tensor(X.reshape(5, 1, 2, 2), dtype=torch.float32, requires_grad=True)
    outputs = module(images)
    outputs[:, 1].sum().backward()
    assert outputs.dtype == images.grad.dtype == torch.float32
    np.testing.assert_allclose(outputs.detach(), expected, rtol=0, atol=1e-5)
    slopes = -clf.loss_gradient(X, [1] * 5)
    np.testing.assert_allclose(images.grad.flatten(1), slopes, rtol=0, atol=1e-5)


def test_an_untrained_classifier_trains_inside_a_network(rng):
    torch.manual_seed(0)
    layer = ag.to_torch(ag.QuantumClassifier(ag.angle_encoding(2), efficient_su2(2, reps=1)))
    network, first = torch.nn.Sequential(torch.nn.Linear(5, 2), layer), layer.classifier.weights
    X = torch.tensor(rng.normal(size=(40, 5)), dtype=torch.float32)
    y, optimiser = (X[:, 0] > X[:, 3]).long(), torch.optim.Adam(network.parameters(), 0.05)
    for _ in range(60):
        optimiser.zero_grad()
        torch.nn.functional.nll_loss(network(X), y).backward()
        optimiser.step()
    assert layer.classifier.score(network[0](X).detach(), y) >= 0.95
    assert abs(layer.classifier.weights - first).max() > 0.1

    torch.save(network, file := io.BytesIO())
    loaded = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    for other in (loaded, copy.deepcopy(network)):
        assert torch.equal(other(X), network(X))


def test_a_class_that_is_never_reached_has_finite_outputs_and_gradients():
    inputs = torch.zeros(1, 1, requires_grad=True)
    outputs = ag.to_torch(ag.QuantumClassifier(ag.angle_encoding(1)))(inputs)
    outputs.sum().backward()
    assert outputs.isfinite().all()
    assert inputs.grad.isfinite().all()
    assert outputs.exp()[0].tolist() == pytest.approx([1, 0])


def test_mistakes():
    with pytest.raises(ValueError, match="takes states"):
        ag.to_torch(ag.QuantumClassifier(None, QuantumCircuit(1)))
    with pytest.raises(TypeError, match="got str"):
        ag.to_torch("clf")
    with pytest.raises(ValueError, match="3 features"):
        ag.to_torch(plain())(torch.zeros(2, 4))
