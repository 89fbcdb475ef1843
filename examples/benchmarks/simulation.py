"""Prediction, input gradients and training beside PennyLane, qiskit-machine-learning and Aer.

Every library may use all cores. Peers that go sample by sample are timed on a few samples and
scaled up. Pass workload names (w1, one_sample, qiskit_ml, noisy, …) to run only those.
"""

import sys
import time

import jax
import numpy as np
import pennylane as qml
import workloads
from qiskit import transpile
from qiskit.circuit.library import real_amplitudes, zz_feature_map
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel
from qiskit_ibm_runtime.fake_provider import FakeGuadalupeV2
from qiskit_machine_learning.neural_networks import EstimatorQNN
from timing import report, seconds

import qiskit_alphagamma as ag

jax.config.update("jax_enable_x64", True)
BATCH = 16


def first_call(job):
    start = time.perf_counter()
    result = job()
    return result, time.perf_counter() - start


def our_jobs(load):
    clf = load.classifier()
    jobs = {
        "forward": lambda: clf.predict_proba(load.X)[:, 0],
        "input gradient": lambda: clf.loss_gradient(load.X, load.y),
    }
    if load.samples > 1:
        jobs["epoch"] = lambda: ag.train(clf, load.X, load.y, epochs=1, batch_size=BATCH)
    return jobs


def peer_jobs(load, peer):
    """{job: (function, the share of the samples that it covers)}."""
    device, method = (
        ("lightning.qubit", "adjoint") if peer == "lightning" else ("default.qubit", "backprop")
    )

    @qml.qnode(qml.device(device, wires=load.circuit.num_qubits), diff_method=method)
    def expectation(x, w):
        load.gates(x, w)
        return qml.expval(qml.Z(0))

    # From 12 qubits, default.qubit fails to differentiate a batch.
    one_by_one = peer == "lightning" or (peer == "default.qubit" and load.circuit.num_qubits >= 12)

    def zero(X, w):
        if one_by_one:
            return (1 + qml.math.stack([expectation(x, w) for x in X])) / 2
        return (1 + (jax.vmap(expectation, (0, None)) if peer == "JAX" else expectation)(X, w)) / 2

    def loss(X, w, y):
        return -qml.math.sum(qml.math.log(y + (1 - 2 * y) * zero(X, w)))

    if peer == "JAX":
        array, count = jax.numpy.asarray, load.samples
        forward, in_inputs = jax.jit(zero), jax.jit(jax.grad(loss))
        # Plain descent inside the compiled step, which is less work than our Adam.
        step = jax.jit(lambda X, w, y: w - 0.01 * jax.grad(loss, 1)(X, w, y))
    else:
        count = min(load.samples, BATCH if one_by_one else load.samples)
        array, forward = np.asarray, zero

        def in_inputs(X, w, y):
            return qml.grad(lambda X: loss(X, w, y))(qml.numpy.array(X))

        def step(X, w, y):
            return w - 0.01 * qml.grad(lambda w: loss(X, w, y))(qml.numpy.array(w))

    X, w, y = array(load.X[:count]), array(load.weights), array(load.y[:count])
    starts = range(0, count - BATCH + 1, BATCH)[: None if peer == "JAX" else 1]
    batches = [(X[i : i + BATCH], y[i : i + BATCH]) for i in starts]

    def epoch():
        weights = w
        for features, labels in batches:
            weights = array(step(features, weights, labels))
        return np.asarray(weights)

    return {
        "forward": (lambda: np.asarray(forward(X, w)), count / load.samples),
        "input gradient": (lambda: np.asarray(in_inputs(X, w, y)), count / load.samples),
        "epoch": (epoch, len(batches) * BATCH / load.samples),
    }


def compare(load):
    peers = {peer: peer_jobs(load, peer) for peer in ("default.qubit", "lightning", "JAX")}
    for name, job in our_jobs(load).items():
        ours, our_first = first_call(job)
        times, firsts = {}, {}
        for peer, jobs in peers.items():
            function, share = jobs[name]
            theirs, firsts[peer] = first_call(function)
            if name != "epoch":
                np.testing.assert_allclose(theirs, ours[: len(theirs)], rtol=1e-7, atol=1e-7)
            times[peer] = seconds(function) / share
        best, our_time = min(times, key=times.get), seconds(job)
        detail = (
            f"{1e3 * our_time:.3g} ms, {best} {1e3 * times[best]:.3g} ms; "
            f"first call {our_first:.2g} s, {best} {firsts[best]:.2g} s"
        )
        report(f"{load.name}, {name}", times[best] / our_time, at_least=load.target, detail=detail)


def qiskit_ml():
    for load, target in ((workloads.w2(), 1000), (workloads.w3(), 100)):
        # With the weights bound, it spends no time on their gradient.
        bound = load.circuit.assign_parameters(
            dict(zip(load.parameters, load.weights, strict=True))
        )
        network = EstimatorQNN(
            circuit=bound,
            observables=SparsePauliOp("Z".rjust(bound.num_qubits, "I")),
            input_params=load.features,
            input_gradients=True,
            default_precision=0,
        )
        theirs = seconds(lambda n=network, X=load.X: n.backward(X[:2], None)) * load.samples / 2
        ours = seconds(our_jobs(load)["input gradient"])
        detail = f"{1e3 * ours:.3g} ms, EstimatorQNN {theirs:.3g} s"
        report(
            f"{load.name}, input gradient, qiskit-machine-learning",
            theirs / ours,
            at_least=target,
            detail=detail,
        )


def noisy():
    backend, encoding, ansatz = (
        FakeGuadalupeV2(),
        zz_feature_map(6, entanglement="linear"),
        real_amplitudes(6),
    )
    circuit = transpile(
        encoding.compose(ansatz), backend, initial_layout=[0, 1, 2, 3, 5, 8], seed_transpiler=0
    )
    model = NoiseModel.from_backend(backend, readout_error=False)
    rng = np.random.default_rng(0)
    X, weights = rng.uniform(0, 1.5, (256, 6)), rng.normal(size=ansatz.num_parameters)
    clf = ag.QuantumClassifier.from_circuit(
        circuit, encoding.parameters, ansatz.parameters, weights
    )
    circuit = circuit.assign_parameters(dict(zip(ansatz.parameters, weights, strict=True)))
    circuit.save_probabilities(circuit.layout.final_index_layout()[:1])
    simulator = AerSimulator(method="density_matrix", noise_model=model, max_parallel_experiments=0)
    binds = [dict(zip(encoding.parameters, X.T, strict=True))]
    theirs = seconds(lambda: simulator.run(circuit, parameter_binds=binds, shots=1).result())
    ours = seconds(lambda: clf.with_noise(model).predict_proba(X))
    detail = f"{ours:.3g} s with with_noise, Aer {theirs:.3g} s"
    report("noisy prediction, 6 qubits, 256 samples", theirs / ours, at_least=2, detail=detail)


def main(names=()):
    for build in workloads.ALL:
        if not names or build.__name__ in names:
            compare(build())
    for benchmark in (qiskit_ml, noisy):
        if not names or benchmark.__name__ in names:
            benchmark()


if __name__ == "__main__":
    main(sys.argv[1:])
