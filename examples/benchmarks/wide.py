"""Wide circuits beside TensorCircuit-NG and cotengra, and deep ones beside Qulacs.

Every peer's values and gradients are checked against ours. Pass names of rows to run only those:
JAX takes minutes to compile them all. Set OMP_NUM_THREADS=1 and NUMBA_NUM_THREADS=1, and pin the
process to one core, to compare single threads.
"""

import sys
import time
from functools import partial

import jax
import numpy as np
import wide_peers as peers
import wide_workloads as circuits
from qiskit import transpile
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel
from qiskit_ibm_runtime.fake_provider import FakeGuadalupeV2
from timing import peak_bytes, report, seconds

import qiskit_alphagamma as ag

jax.config.update("jax_enable_x64", True)


def cotengra(*problem):
    return {"cotengra": peers.cotengra_peer(*problem)}


def both_networks(*problem):
    return {"TensorCircuit-NG": peers.tensorcircuit_peer(*problem), **cotengra(*problem)}


def tree_and_qulacs(*problem):
    return {**cotengra(*problem), **peers.qulacs_peers(*problem)}


#: name: (circuits, samples, peers, the least speed-up)
ROWS = {
    "deep-12": (partial(circuits.deep, 12), 64, peers.qulacs_peers, 5),
    "deep-16": (partial(circuits.deep, 16), 4, peers.qulacs_peers, 5),
    "deep-20": (partial(circuits.deep, 20), 1, peers.qulacs_peers, 5),
    "su2-14": (partial(circuits.su2, 14, 10, "full"), 16, peers.qulacs_peers, 5),
    "su2-18": (partial(circuits.su2, 18, 8, "circular"), 2, peers.qulacs_peers, 5),
    "w2": (circuits.w2, 256, lambda *p: {"TensorCircuit-NG": peers.tensorcircuit_peer(*p)}, 2),
    "shallow-20": (circuits.su2, 4, both_networks, 2),
    "brickwork-100": (circuits.brickwork, 64, cotengra, 2),
    "chains-50": (partial(circuits.chains, 50, 3), 64, cotengra, 2),
    "chains-100": (partial(circuits.chains, 100, 4), 16, cotengra, 2),
    "qcnn-64": (circuits.qcnn, 2, cotengra, 2),
    "tutorial-qcnn-16": (partial(circuits.qcnn, 16, on_line=False), 4, tree_and_qulacs, 2),
    "zz-40": (circuits.zz_chain, 64, cotengra, 2),
    "grid-49": (circuits.grid, 64, cotengra, 2),
    "ring-60": (circuits.ring, 64, cotengra, 2),
}


def timed(job):
    start = time.perf_counter()
    return job(), time.perf_counter() - start


def compare(name):
    build, samples, make_peers, target = ROWS[name]
    encoding, ansatz, read = build()
    rng = np.random.default_rng(0)
    # Small angles keep ⟨Z⟩ far from zero, where any two libraries would agree.
    weights = rng.normal(0, 0.15, ansatz.num_parameters)
    X, y = rng.normal(0, 0.3, (samples, encoding.num_parameters)), np.zeros(samples, int)
    readout = ag.Readout.qubits([read])
    clf, built = timed(
        lambda: ag.QuantumClassifier(encoding, ansatz, readout=readout, weights=weights)
    )
    ours = lambda: clf.predict_proba(X), lambda: clf.loss_gradient(X, y)
    (p, first_forward), (loss_gradient, first_gradient) = map(timed, ours)
    expected = 2 * p[:, 0] - 1, -2 * p[:, :1] * loss_gradient
    rivals = make_peers(encoding, ansatz, weights, read)
    for job, label in enumerate(("forward", "input gradient")):
        times, firsts = {}, {}
        for peer, functions in rivals.items():
            theirs, firsts[peer] = timed(partial(functions[job], X))
            np.testing.assert_allclose(theirs, expected[job], rtol=0, atol=1e-10)
            times[peer] = seconds(partial(functions[job], X), budget=0.1)
        best, own = min(times, key=times.get), seconds(ours[job], budget=0.1)
        detail = (
            f"{1e3 * own / samples:.3g} ms a sample, {best} {1e3 * times[best] / samples:.3g}; "
            f"first call {built + (first_forward, first_gradient)[job]:.2g} s, {firsts[best]:.2g}; "
            f"values up to {abs(expected[job]).max():.1g}"
        )
        report(f"{name}, {label}", times[best] / own, at_least=target, detail=detail)


def device_noise():
    """Two strongly entangling layers on 12 qubits of a fake device, beside Aer's density matrix."""
    backend, (encoding, ansatz, _) = FakeGuadalupeV2(), circuits.deep(12, layers=2)
    ring = [1, 2, 3, 5, 8, 11, 14, 13, 12, 10, 7, 4]
    circuit = transpile(encoding.compose(ansatz), backend, initial_layout=ring, seed_transpiler=0)
    model, rng = NoiseModel.from_backend(backend, readout_error=False), np.random.default_rng(0)
    X, weights = rng.normal(0, 0.3, (2, 12)), rng.normal(0, 0.15, ansatz.num_parameters)
    parameters = encoding.parameters, ansatz.parameters
    clf = ag.QuantumClassifier.from_circuit(circuit, *parameters, weights)
    p, ours = timed(lambda: clf.with_noise(model).predict_proba(X[:1]))
    values = zip([*parameters[0], *parameters[1]], [*X[0], *weights], strict=True)
    bound = circuit.assign_parameters(dict(values))
    read = circuit.layout.final_index_layout()[0]
    bound.save_probabilities([read])
    simulator = AerSimulator(method="density_matrix", noise_model=model)
    result, theirs = timed(lambda: simulator.run(bound, shots=1).result())
    np.testing.assert_allclose(result.data()["probabilities"], p[0], rtol=0, atol=1e-10)
    noisy = clf.with_noise(model)
    certify = seconds(lambda: ag.certify(noisy, X[:1], metric="linf", work=0))
    train = peak_bytes(lambda: ag.train(noisy, X, [0, 1], epochs=1))
    detail = (
        f"{ours:.2g} s with its plan, Aer {theirs:.3g} s; a certificate {1e3 * certify:.2g} ms; "
        f"training {train / 2**20:.2g} MiB"
    )
    report("device-noise-12, first prediction", theirs / ours, at_least=5, detail=detail)


def main(names=()):
    # Both kernels come from Numba's cache on disk, which a first call in a process would load.
    for width in 2, 30:
        ansatz = circuits.chains(width, 1)[1]
        weights, readout = np.ones(ansatz.num_parameters), ag.Readout.qubits([width - 1])
        clf = ag.QuantumClassifier(
            ag.angle_encoding(width), ansatz, readout=readout, weights=weights
        )
        clf.predict(np.ones((1, width)))
    for name in names or [*ROWS, "device-noise-12"]:
        if name == "device-noise-12":
            device_noise()
        else:
            compare(name)


if __name__ == "__main__":
    main(sys.argv[1:])
